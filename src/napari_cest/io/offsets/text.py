"""Offset lists that are typed, or saved as text or CSV."""

import re
from collections.abc import Iterable

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList, OffsetUnit
from napari_cest.io.offsets.checks import check_count, offset_array
from napari_cest.io.offsets.table import UNIT, Table, parse_number, parse_table

OFFSET_NAME = re.compile(r"offs|freq|ppm|(?<![a-z])hz|Δω", re.IGNORECASE)
_COUNTER_NAME = re.compile(r"(frame|index|image|volume|n[or]?)(?![a-z])", re.IGNORECASE)


def parse_offsets(text: str, source: str, *, file_stem: str = "") -> OffsetList:
    table = parse_table(text, source)
    column = _offset_column(table, source)
    values: list[float] = []
    for number, row in zip(table.line_numbers, table.rows, strict=True):
        place = f"{source}, line {number}" if file_stem else source
        for cell in row if column is None else [cell_at(row, column)]:
            for word in re.split(r"[\s;]+", cell) if len(table.rows) == 1 else [cell]:
                values += _expand(word, place)
                check_count(len(values), source)
    return labelled_list(values, table, column, source, file_stem)


def labelled_list(
    values: list[float], table: Table, column: int | None, source: str, file_stem: str
) -> OffsetList:
    """``values`` with the unit that the table or its file's name states."""
    named = _unit_words([] if column is None else table.names[column : column + 1])
    titled = _unit_words(table.titles)
    # A title that mentions both units says nothing.
    units = named or table.units or (titled if len(titled) == 1 else set())
    offsets = offset_array(values, source)
    if not units and len(in_name := _unit_words([file_stem])) == 1:
        return OffsetList(offsets, _one_unit(in_name, source), f"{source} (unit from its name)")
    return OffsetList(offsets, _one_unit(units, source), source)


def unit_in_name(name: str) -> OffsetUnit | None:
    return _one_unit(_unit_words([name]), name)


def cell_at(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def counts_rows(table: Table) -> bool:
    """Whether the first column only numbers the rows."""
    first = [cell_at(row, 0) for row in table.rows]
    return any(first == [str(start + row) for row in range(len(first))] for start in (0, 1))


def _named_column(table: Table, source: str) -> int | None:
    """The column whose name says that it holds offsets; of ppm and Hz, the one in ppm."""
    columns = [column for column, name in enumerate(table.names) if OFFSET_NAME.search(name)]
    in_ppm = [column for column in columns if "ppm" in table.names[column].lower()]
    with_unit = [column for column in columns if UNIT.search(table.names[column])]
    best = in_ppm or with_unit or columns
    if len(best) > 1:
        names = ", ".join(table.names[column] for column in best[:5])
        raise CestError(f"{source}: several columns may hold the offsets ({names}). Keep one.")
    return best[0] if best else None


def _offset_column(table: Table, source: str) -> int | None:
    """The column that holds the offsets, or ``None`` where they run along the rows."""
    widths = [len(row) for row in table.rows]
    if max(widths) == 1:
        if counts_rows(table) and any(map(_COUNTER_NAME.match, table.names)):
            raise CestError(f"{source} only numbers the frames. Fill in a column of offsets.")
        return 0
    has_ranges = any(":" in cell for row in table.rows for cell in row)
    if len(widths) == 1 or (has_ranges and not table.names):
        return None
    if (column := _named_column(table, source)) is not None:
        return column
    if min(widths[:-1]) > 2 and widths[-1] < widths[0] and not table.names:
        return None  # one long row, wrapped
    if max(widths) == 2 and len(widths) > 2 and counts_rows(table):
        return 1
    line = table.line_numbers[widths.index(max(widths))]
    raise CestError(
        f"{source}: line {line} has {max(widths)} columns, and none is named as the offsets. "
        "Keep one row or one column, or head the right column offset_ppm or offset_hz."
    )


def _unit_words(texts: Iterable[str]) -> set[str]:
    # In "step 0.25 ppm" the word belongs to that number, not to the list.
    without_amounts = (re.sub(r"(?i)[0-9] ?(ppm|k?hz)", "", text) for text in texts)
    return {word.lower() for text in without_amounts for word in UNIT.findall(text)}


def _one_unit(words: set[str], source: str) -> OffsetUnit | None:
    if len(words) > 1 or "khz" in words:
        found = " and ".join(sorted(words)).replace("hz", "Hz")
        raise CestError(f"{source}: the offsets are in {found}. Give them all in ppm or all in Hz.")
    return "ppm" if "ppm" in words else "hz" if words else None


def _expand(word: str, place: str) -> list[float]:
    """A number, or the numbers of ``first:step:last``."""
    if ":" not in word:
        return [parse_number(word, place)]
    if word.count(":") != 2:
        raise CestError(f"{place}: {word[:40]!r} is not a range. Write first:step:last.")
    first, step, last = offset_array(
        [parse_number(part, place) for part in word.split(":")], place
    ).tolist()
    steps = (last - first) / step if step else -1.0
    check_count(steps, place)
    # The tolerance admits a rounded step, such as 0.3333 for a third.
    if steps < 0 or abs(steps - round(steps)) > 0.02:
        raise CestError(
            f"{place}: steps of {step:g} do not lead from {first:g} to {last:g}. "
            "Write first:step:last, like -4:0.25:4 or 4:-0.25:-4."
        )
    return np.linspace(first, last, round(steps) + 1).round(10).tolist()
