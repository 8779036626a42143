"""Offset lists that are typed, or saved as text or CSV."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from napari_cest.data.errors import CestError
from napari_cest.data.names import first_few
from napari_cest.data.scan import OffsetList, OffsetUnit
from napari_cest.io.offsets.checks import check_count, offset_array
from napari_cest.io.offsets.columns import UNIT, Table, parse_number
from napari_cest.io.offsets.facts import with_facts
from napari_cest.io.offsets.table import parse_table

_NAMES_IN_SOURCE = 4


def parse_offsets(text: str, source: str, *, file_stem: str = "") -> OffsetList:
    """The offsets in ``text``, with the powers and times that stand beside them in a table."""
    table = parse_table(text, source)
    column = _offset_column(table)
    values: list[float] = []
    row_of_frame: list[int] = []
    rows = table.rows if column is None else [[cell] for cell in table.column(column)]
    for index, (number, row) in enumerate(zip(table.line_numbers, rows, strict=True)):
        place = f"{source}, line {number}" if file_stem else source
        for cell in row:
            for word in re.split(r"[\s;]+", cell) if len(rows) == 1 else [cell]:
                values += _expand(word, place)
                check_count(len(values), source)
        row_of_frame += [index] * (len(values) - len(row_of_frame))
    offsets = labelled_list(values, table, column, file_stem)
    if column is None or table.width == 1:
        return offsets
    facts = {name: fact[row_of_frame] for name, fact in table.read_facts().items()}
    offsets = with_facts(offsets, facts)
    if unread := [f"“{name}”" for name in _unread_columns(table, column)]:
        names = first_few(unread, _NAMES_IN_SOURCE)
        return replace(offsets, source=f"{offsets.source} (columns not read: {names})")
    return offsets


def _unread_columns(table: Table, offset_column: int) -> list[str]:
    """The names of the further columns of numbers. One that may vary the saturation is refused."""
    unread = []
    read = [offset_column, *table.offset_columns]
    first = 1 if table.counts_rows else 0
    for column in range(first, table.width):
        name = table.name(column)
        if column in read or table.is_fact(column) or table.is_counter(column):
            continue
        is_numeric = table.has_numbers(column)
        varies = len(set(table.column(column)) - {""}) > 1
        is_suspect = table.may_be_fact(column) or (is_numeric and not name)
        if (varies and is_suspect) or table.labels_conditions(column, offset_column):
            raise table.unknown_column(column)
        if is_numeric or is_suspect:
            unread.append(name or str(column + 1))
    return unread


def labelled_list(values: ArrayLike, table: Table, column: int | None, stem: str) -> OffsetList:
    """``values`` with the unit that the table states, or else the ``stem`` of its file's name."""
    source = table.source
    named = _unit_words([] if column is None else [table.name(column)])
    titled = _unit_words(table.titles)
    # A title that mentions both units says nothing.
    units = named or table.units or (titled if len(titled) == 1 else set())
    offsets = offset_array(values, source)
    if not units and len(in_name := _unit_words([stem])) == 1:
        return OffsetList(offsets, _one_unit(in_name, source), f"{source} (unit from its name)")
    return OffsetList(offsets, _one_unit(units, source), source)


def unit_in_name(name: str) -> OffsetUnit | None:
    return _one_unit(_unit_words([name]), f"“{name}”")


def _offset_column(table: Table) -> int | None:
    """The column that holds the offsets, or ``None`` where they run along the rows."""
    source, widths = table.source, [len(row) for row in table.rows]
    if table.width == 1:
        if table.counts_rows and table.is_counter(0):
            raise CestError(f"{source} only numbers the frames. Fill in a column of offsets.")
        return 0
    has_ranges = any(":" in cell for row in table.rows for cell in row)
    if (len(widths) == 1 and not table.fact_count) or (has_ranges and not table.names):
        return None
    named = table.best_offset_columns
    if len(named) > 1:
        names = first_few([f"“{table.name(column)}”" for column in named], _NAMES_IN_SOURCE)
        raise CestError(f"{source}: several columns may hold the offsets ({names}). Keep one.")
    if named:
        return named[0]
    if not table.names and min(widths[:-1]) > 2 and widths[-1] < widths[0]:
        return None  # one long row, wrapped
    if table.width == 2 and len(widths) > 2 and table.counts_rows and not table.fact_count:
        return 1
    line = table.line_numbers[widths.index(table.width)]
    raise CestError(
        f"{source}: line {line} has {table.width} columns, and none is named as the offsets. "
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
    if not words:
        return None
    return "ppm" if "ppm" in words else "hz"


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
