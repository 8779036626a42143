"""Reading a table of spectra: a column of offsets, then one column per spectrum."""

import re
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import Scan
from napari_cest.data.series import Note
from napari_cest.data.text import read_text
from napari_cest.io.offsets.checks import check_count, offset_array
from napari_cest.io.offsets.columns import NUMBER, UNIT, Table
from napari_cest.io.offsets.facts import with_facts
from napari_cest.io.offsets.table import parse_table
from napari_cest.io.offsets.text import labelled_list


def read_spectra_csv(path: Path) -> Scan:
    """The spectra as the voxels of a 1 × 1 × n image, in the order of their columns.

    A column that is headed as a power or a time describes the frames, and is no spectrum.
    """
    source = f"“{path.name}”"
    table = parse_table(read_text(path), source)
    _check_shape(table)
    offset_column, columns = _columns(table)
    offsets = offset_array(table.numbers(offset_column, gaps=False), source)
    values = np.column_stack([table.numbers(column) for column in columns])
    with np.errstate(over="ignore"):
        frames = values.astype(np.float32)[:, None, None]
    may_be_offsets = _dip_at_zero(offsets, frames) and not table.may_be_fact(offset_column)
    if offset_column not in table.offset_columns and not may_be_offsets:
        raise CestError(
            f"{source}: no column is headed as the offsets, and column {offset_column + 1} is "
            "not plainly offsets about a water dip. Head the right column offset_ppm or offset_hz. "
            "If each row is a spectrum, transpose the table."
        )
    notes = [Note(f"The voxels are the spectra of {source}, from left to right.")]
    others = [n for n in range(len(table.names)) if n not in (offset_column, *columns)]
    doubtful = [n for n in others if table.may_be_fact(n) and not table.is_fact(n)]
    if unread := [f"“{table.name(n)}”" for n in doubtful]:
        notes.append(Note(f"These columns were not read: {', '.join(unread)}."))
    if missing := int((~np.isfinite(frames)).sum()):
        notes.append(Note(f"Cells without a value in {source}: {missing}.", warning=True))
    listed = labelled_list(offsets, table, offset_column, path.stem)
    listed = with_facts(listed, table.read_facts())
    return Scan(
        frames,
        Geometry.unoriented((1, 1, len(columns))),
        offsets=listed,
        notes=tuple(notes),
        names=_unique([table.name(column) or f"column {column + 1}" for column in columns]),
    )


def _check_shape(table: Table) -> None:
    source = table.source
    check_count(len(table.rows), source)
    for number, row in zip(table.line_numbers, table.rows, strict=True):
        if len(row) != len(table.rows[0]):
            raise CestError(
                f"{source}, line {number} has {len(row)} cells, and the first row has "
                f"{len(table.rows[0])}. Complete the row, or save the table again."
            )
    # Spectra may be numbered, but their numbers do not lie on both sides of 0.
    bare_names = (UNIT.sub("", name).strip() for name in table.names)
    headings = [float(name) for name in bare_names if re.fullmatch(NUMBER, name)]
    if len(headings) > 2 and min(headings) < 0 < max(headings):
        raise CestError(
            f"{source} has its offsets in the top row. Transpose the table, so that they stand in "
            "one column, headed offset_ppm or offset_hz."
        )


def _columns(table: Table) -> tuple[int, list[int]]:
    """The column of offsets, and those of the spectra."""
    source, named = table.source, table.offset_columns
    no_spectra = CestError(
        f"{source} is not a table of spectra. Give a column of offsets, then one column for "
        "each spectrum."
    )
    first = 1 if table.counts_rows and 0 not in named else 0
    further = [n for n in range(first, table.width) if not table.is_fact(n)]
    numeric = [column for column in further if table.has_numbers(column)]
    if len(numeric) < 2 or len(table.rows) < 2:
        raise no_spectra
    offsets = (table.best_offset_columns or numeric)[0]
    further = [column for column in further if column != offsets]
    # The same offsets may be there in the other unit too, or again beside each spectrum.
    for column in named:
        if column == offsets or column not in numeric:
            continue
        if _same_offsets(table, column, offsets):
            further.remove(column)
        elif UNIT.search(table.name(column)):
            raise CestError(
                f"{source}: the columns “{table.name(offsets)}” and “{table.name(column)}” hold "
                "different offsets. Save each list with its spectra as a table of its own."
            )
    for column in further:
        if table.may_be_fact(column) and _is_setting(table, column):
            raise table.unknown_column(column)
        if table.labels_conditions(column, offsets):
            raise CestError(
                f"{source} has a column of labels, as if its spectra stood one below another. "
                "Give each spectrum a column of its own, beside the offsets."
            )
    spectra = [n for n in further if n in numeric and not _is_label(table, n, offsets)]
    if not spectra:
        raise no_spectra
    return offsets, spectra


def _same_offsets(table: Table, column: int, other: int) -> bool:
    """Whether two columns are equal, or the same list in ppm and in Hz."""
    one, two = (table.numbers(n, gaps=False) for n in (column, other))
    units = {unit.lower() for n in (column, other) for unit in UNIT.findall(table.name(n))}
    if len(units) > 1:
        return np.array_equal(np.argsort(one, stable=True), np.argsort(two, stable=True))
    return np.array_equal(one, two)


def _is_setting(table: Table, column: int) -> bool:
    """Whether the values change in a few steps, or only rise, as no Z-spectrum does."""
    levels = len(set(table.column(column)))
    if levels == 1 or not table.has_numbers(column):
        return False
    only_rises = (np.diff(table.numbers(column)) >= 0).all()
    return bool(only_rises) or 2 * levels <= len(table.rows)


def _is_label(table: Table, column: int, offsets: int) -> bool:
    """Whether the numbers describe the rows, like a repeat's number or a fixed TR."""
    is_constant = len(set(table.column(column))) == 1
    may_describe = column < offsets or table.may_be_fact(column)
    return table.is_counter(column) or (is_constant and may_describe)


def _dip_at_zero(offsets: np.ndarray, frames: np.ndarray) -> bool:
    """Whether the signal is lowest near 0, with offsets on both sides of it."""
    lowest = np.nan_to_num(frames[:, 0, 0], nan=np.inf).argmin(axis=0)
    dip = np.median(offsets[lowest])
    is_near = abs(dip) < np.median(np.abs(offsets)) / 2
    return bool(is_near and offsets.min() < min(dip, 0) and offsets.max() > max(dip, 0))


def _unique(names: list[str]) -> tuple[str, ...]:
    """Later columns of one name are numbered: tumour, tumour (2)."""
    unique: dict[str, None] = {}
    for name in names:
        candidate, number = name, 1
        while candidate in unique:
            number += 1
            candidate = f"{name} ({number})"
        unique[candidate] = None
    return tuple(unique)
