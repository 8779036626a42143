"""A table of numbers, and what its columns hold by their names: offsets, powers and times."""

import re
from dataclasses import dataclass

import numpy as np

from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.data.errors import CestError
from napari_cest.io.offsets.checks import given_column
from napari_cest.io.table import Rows

NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
UNIT = re.compile(r"(?<![a-z])(ppm|k?hz)(?![a-z])", re.IGNORECASE)
OFFSET_NAME = re.compile(r"offs|freq|ppm|(?<![a-z])hz|Δω", re.IGNORECASE)

_MISSING = "", "-", "nan", "na", "n/a", "#n/a"
_COUNTER_NAME = (
    r"(frame|index|image|volume|dynamic|n[or]?|rep(eat|etition)?)( ?(n[or]|number|index))?"
)
# Other things in ppm or Hz: a field shift, a concentration, a power, "MTRasym at 3.5 ppm".
_NOT_OFFSETS = re.compile(r"(?i)b0|b1|[wω]1|conc|mhz|[0-9] ?(ppm|hz)")

# A fact's name without its unit, spaces and punctuation.
_FACT_NAMES = {
    "b1_ut": r"(sat(uration)?|rf)?(b1|power|pow|pwr)(sat|rms|cwpe|amp(litude)?|power)*"
    r"|(sat(uration)?|rf)amp(litude)?",
    "tsat_s": r"tsat|sat(uration)?(t|time|dur(ation)?|length)",
    "recovery_s": r"t?rec(overy)?(time|delay)?",
    "time_s": r"t|(acq(uisition)?|elapsed|frame)?time(stamp)?",
}
_MICROTESLA = {"ut": 1, "microtesla": 1, "nt": 1e-3, "hz": 1 / MHZ_PER_TESLA}
_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **dict.fromkeys(("min", "mins", "minutes"), 60.0),
    "us": 1e-6,
}
_LARGEST_BARE_UT = 20  # A larger B1 without a unit may well be in Hz.
_POWER_OR_TIME = re.compile(
    r"b1|pow|pwr|ampl|sat|time|dur|delay|recov|puls|duty|flip|angle|minute|second"
    r"|\b(t[rpds]|trec|dc|fa|[wω]1|[un]t|[mu]s|sec|min|db|deg)\b|. [sw]$"
)


@dataclass(frozen=True)
class Table:
    """Rows of cells, whose numbers have decimal points.

    ``names`` has one entry per column or none. ``titles`` are the other lines and comments, and
    ``units`` the unit words that stood among the numbers.
    """

    source: str
    rows: Rows
    line_numbers: list[int]
    names: list[str]
    titles: list[str]
    units: set[str]

    @property
    def width(self) -> int:
        return max(map(len, self.rows))

    @property
    def counts_rows(self) -> bool:
        """Whether the first column only numbers the rows, from 0 or from 1."""
        numbers = [str(number) for number in range(len(self.rows) + 1)]
        return self.column(0) in (numbers[:-1], numbers[1:])

    def name(self, index: int) -> str:
        return self.names[index] if index < len(self.names) else ""

    def column(self, index: int) -> list[str]:
        """The cells of a column, empty where a row ends before it."""
        return [row[index] if index < len(row) else "" for row in self.rows]

    def has_numbers(self, index: int) -> bool:
        """False for a column of remarks."""
        return any(re.fullmatch(NUMBER, cell) for cell in self.column(index))

    def numbers(self, index: int, *, gaps: bool = True) -> np.ndarray:
        """The numbers of a column. An empty cell is NaN if it may have ``gaps``, else refused."""
        numbers = np.full(len(self.rows), np.nan)
        for row, cell in enumerate(self.column(index)):
            if not (gaps and cell.lower() in _MISSING):
                numbers[row] = parse_number(cell, f"{self.source}, line {self.line_numbers[row]}")
        return numbers

    @property
    def offset_columns(self) -> list[int]:
        """The columns whose names say that they hold offsets."""
        named = [n for n, name in enumerate(self.names) if OFFSET_NAME.search(name)]
        return [n for n in named if not (_NOT_OFFSETS.search(self.name(n)) or self.is_fact(n))]

    @property
    def best_offset_columns(self) -> list[int]:
        """Of those, the ones in ppm, or else the ones that state a unit, or else all."""
        named = self.offset_columns
        in_ppm = [column for column in named if "ppm" in self.name(column).lower()]
        with_unit = [column for column in named if UNIT.search(self.name(column))]
        return in_ppm or with_unit or named

    @property
    def fact_count(self) -> int:
        return sum(map(self.is_fact, range(len(self.names))))

    def is_counter(self, column: int) -> bool:
        """Whether a column is headed as the number of a frame or a repeat."""
        return bool(re.fullmatch(_COUNTER_NAME, _plain(self.name(column))))

    def is_fact(self, column: int) -> bool:
        """Whether a column is headed as a power or a time that is read."""
        return _fact_of(self.name(column)) is not None

    def may_be_fact(self, column: int) -> bool:
        """Whether a column's name speaks of a power or a time. "2 µT" names a spectrum instead."""
        plain = _plain(self.name(column))
        return bool(_POWER_OR_TIME.search(plain)) and not re.search(r"(?<![bwωt])[0-9]", plain)

    def read_facts(self) -> dict[str, np.ndarray]:
        """The columns that are headed as powers and times, in µT and s: a value for each row."""
        facts, source = {}, self.source
        for column, name in enumerate(self.names):
            if (found := _fact_of(name)) is None:
                continue
            fact, unit = found
            if fact in facts:
                raise CestError(f"{source}: several columns may hold {fact}. Keep one.")
            values = self.numbers(column)
            if np.isnan(values).all():
                continue
            if fact == "b1_ut" and not unit and "b1" in name.lower():
                unit = "ut" if np.nanmax(values) <= _LARGEST_BARE_UT else ""
            scale = (_MICROTESLA if fact == "b1_ut" else _SECONDS).get(unit)
            if scale is None:
                example = "b1_ut or B1 (Hz)" if fact == "b1_ut" else f"{fact} or {fact[:-1]}ms"
                raise CestError(
                    f"{source}: the unit of the column “{name}” is not clear. "
                    f"Head it like {example}."
                )
            scaled = (values.clip(-1e15, 1e15) * scale).round(9).tolist()
            facts[fact] = given_column(fact, scaled, len(values), source)
        return facts

    def labels_conditions(self, column: int, offset_column: int) -> bool:
        """Whether the offsets come again and again, each time with a new label in ``column``."""
        labels, offsets = self.column(column), self.column(offset_column)
        if 2 * len(set(labels)) > len(labels) or self.is_counter(column):
            return False
        return len(set(zip(labels, offsets, strict=True))) >= 1.5 * len(set(offsets))

    def unknown_column(self, column: int) -> CestError:
        """The refusal of a column that varies, and may be part of the saturation."""
        return CestError(
            f"{self.source}: the column “{self.name(column) or column + 1}” changes from frame "
            "to frame, and may be a power or a time. Head it b1_ut (the root mean square), "
            "tsat_s, recovery_s or time_s, or else remove it."
        )


def parse_number(cell: str, place: str) -> float:
    if not re.fullmatch(NUMBER, cell):
        found = repr(cell[:40]) if cell else "an empty cell"
        raise CestError(
            f"{place}: {found} is not a number. Write numbers like -3.5, "
            "and a far offset such as -300 ppm for an S0 frame."
        )
    return float(cell)


def _plain(name: str) -> str:
    """Lower-case words, with u for µ, also where an earlier conversion has lost the µ."""
    name = re.sub("[µμ\ufffd]", "u", name.lower()).replace("₁", "1")
    return " ".join(re.findall(r"[^\W_]+|%", name))


def _fact_of(name: str) -> tuple[str, str] | None:
    """The fact that a column's name stands for, and its unit, which may be empty."""
    words = [word for word in _plain(name).split() if word != "in"]
    joined = "".join(words)
    if joined in ("ut", "microtesla"):
        return "b1_ut", joined
    for fact, pattern in _FACT_NAMES.items():
        units = "|".join(_MICROTESLA if fact == "b1_ut" else _SECONDS)
        found = re.fullmatch(f"(?:{pattern})(?P<unit>{units})?", joined)
        # A bare t needs its unit apart: TS and Tmin mean other things.
        if found and not (joined.removesuffix(found["unit"] or "") == "t" and len(words) == 1):
            return fact, found["unit"] or ""
    return None
