"""Tables as spreadsheets save them, and CSV files that spreadsheets open."""

import csv
import io
import math
import re
import warnings
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from napari_cest.data.errors import CestError
from napari_cest.data.text import read_text
from napari_cest.io.damage import refusing_damage

SEPARATORS = ",;\t"
_MAX_ROWS = 10_000
_MAX_COLUMNS = 200
_MAX_UNPACKED_MB = 128
_WORKBOOK_SUFFIXES = ".xlsx", ".xlsm"
TEXT_SUFFIXES = ".txt", ".csv", ".tsv"
_GLANCE_CHARACTERS = 4096
_FORMULA_STARTS = "=", "+", "-", "@", "\t", "\r"

Rows = list[list[str]]


def column_name(heading: str) -> str:
    """``b0_map`` for ``B0 map`` or ``--b0-map``."""
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def split_cells(lines: Iterable[str], separator: str, source: str) -> Rows:
    """The cells of delimited text, whose quotes may hold separators and line ends."""
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return list(islice(rows, 2 * _MAX_ROWS))  # Spreadsheets save empty rows too.
    except csv.Error as error:
        raise CestError(f"{source} is not a table (“{error}”). Save it as CSV.") from None


def may_be_table(path: Path, *, required: Collection[str]) -> bool:
    """Whether a file is a workbook, or text that names these columns near its start."""
    if path.suffix.lower() not in TEXT_SUFFIXES:
        return path.suffix.lower() in _WORKBOOK_SUFFIXES
    try:
        grids = _split_each_way(read_text(path)[:_GLANCE_CHARACTERS], path)
    except CestError:
        return False
    return any(_header_of(grid, required) is not None for grid in grids)


def read_table(path: Path, *, required: Collection[str]) -> dict[int, dict[str, str]]:
    """The filled cells of a CSV or XLSX file, by row number and column name.

    The header is the first row that names the ``required`` columns. A column without a heading
    is named like ``unnamed_3``.
    """
    is_workbook = path.suffix.lower() in _WORKBOOK_SUFFIXES
    grids = _sheets(path) if is_workbook else _split_each_way(read_text(path, has_names=True), path)
    tables = [
        _rows_under(header, grid, path.name, required)
        for grid in grids
        if (header := _header_of(grid, required)) is not None
    ]
    if not tables:
        raise CestError(
            f"“{path.name}” has no row that names the columns {' and '.join(required)}. "
            "Add that header, and save the table as CSV UTF-8 or XLSX."
        )
    if sum(map(bool, tables)) > 1:
        raise CestError(
            f"“{path.name}” has such a table on several sheets. Put all rows on one sheet, or "
            "save the right one as CSV."
        )
    return max(tables, key=len)


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Missing numbers are empty. Text that a spreadsheet would compute gets an apostrophe."""

    def cell(value: Any) -> Any:
        if isinstance(value, float):
            return f"{value:.10g}" if math.isfinite(value) else ""
        is_formula = isinstance(value, str) and value.startswith(_FORMULA_STARTS)
        return f"'{value}" if is_formula else value

    stream = io.StringIO()
    csv.writer(stream).writerows(map(cell, row) for row in (columns, *rows))
    text = stream.getvalue()
    # Excel needs the byte-order mark for anything but ASCII; some other readers trip over it.
    path.write_text(text, encoding="ascii" if text.isascii() else "utf-8-sig", newline="")


def _split_each_way(text: str, path: Path) -> list[Rows]:
    """The text cut at each of the separators. Only the right one gives the required header."""
    return [split_cells(io.StringIO(text), each, f"“{path.name}”") for each in SEPARATORS]


def _sheets(path: Path) -> list[Rows]:
    from openpyxl import load_workbook

    def cells(*, computed: bool) -> list[list[tuple[Any, ...]]]:
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
            sheets = load_workbook(stream, read_only=True, data_only=computed).worksheets
            return [
                list(islice(sheet.iter_rows(max_col=_MAX_COLUMNS, values_only=True), 2 * _MAX_ROWS))
                for sheet in sheets
            ]

    def text(value: Any, typed: Any) -> str:
        value = typed if value is None else value  # no spreadsheet has computed this formula
        if isinstance(value, datetime):
            return value.isoformat(" ").removesuffix(" 00:00:00")
        if isinstance(value, float):
            return f"{value:.15g}"
        return "" if value is None else str(value)

    with refusing_damage(path, "XLSX"):
        with ZipFile(path) as archive:
            unpacked_mb = sum(member.file_size for member in archive.infolist()) / 2**20
        if unpacked_mb > _MAX_UNPACKED_MB:
            raise CestError(
                f"“{path.name}” unpacks to more than the limit of {_MAX_UNPACKED_MB} MB. "
                "Save it as CSV."
            )
        return [
            [list(map(text, *rows)) for rows in zip(*sheets, strict=True)]
            for sheets in zip(cells(computed=True), cells(computed=False), strict=True)
        ]


def _header_of(grid: Rows, required: Collection[str]) -> int | None:
    for index, cells in enumerate(grid):
        if set(required) <= set(map(column_name, cells)):
            return index
    return None


def _rows_under(
    header: int, grid: Rows, name: str, required: Collection[str]
) -> dict[int, dict[str, str]]:
    columns = list(map(column_name, grid[header]))
    if twice := sorted({column for column in columns if column and columns.count(column) > 1}):
        raise CestError(f"“{name}” has the column {', '.join(twice)} twice. Keep one.")
    names = [column or f"unnamed_{number}" for number, column in enumerate(columns, start=1)]
    rows = {}
    for number, cells in enumerate(grid[header + 1 :], start=header + 2):
        if list(map(column_name, cells)) == columns:
            continue
        if any(cell.strip() for cell in cells[len(columns) :]):
            raise CestError(
                f"Row {number} of “{name}” has more cells than the header. Put a cell that holds "
                "the separator, such as a list of offsets, in quotes."
            )
        if any("\n" in cell for cell, c in zip(cells, columns, strict=False) if c in required):
            raise CestError(f"Row {number} of “{name}” runs over several lines. Close its quote.")
        named = zip(names, map(str.strip, cells), strict=False)
        if row := {column: cell for column, cell in named if cell}:
            rows[number] = row
    if len(rows) > _MAX_ROWS:
        raise CestError(f"“{name}” has more than {_MAX_ROWS:,} rows. Split it.")
    return rows
