"""Merging what header, sidecar, list and options state of an acquisition.

No source drops what another states, and a contradiction is refused unless it is overridden.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_cest.data.acquisition import (
    CONDITIONS,
    FACTS,
    REFERENCE_PPM,
    Acquisition,
    Protocol,
    choose_condition,
    levels,
)
from napari_cest.data.errors import Answer, CestError
from napari_cest.data.series import Note

GIVEN = "the settings"
_SAME_OFFSET_PPM, _SAME_OFFSET_SHARE = 0.02, 0.01  # typed lists are rounded


class Contradiction(CestError):
    """Two sources disagree. ``cause`` says so without the remedy, which depends on the caller."""

    def __init__(self, message: str, *answers: Answer, cause: str = "") -> None:
        super().__init__(f"{cause} {message}".strip(), *answers)
        self.cause = cause


@dataclass(frozen=True, eq=False)
class Statement:
    """What one source says. ``columns`` have a value for each frame.

    A frequency that is ``measured`` is the scanner's own, not a nominal or design value.
    """

    source: str
    protocol: Protocol
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    measured: bool = False

    def states(self, name: str) -> bool:
        return name in self.columns or getattr(self.protocol, name, None) is not None


def merge_frequency(
    statements: Sequence[Statement], override: Collection[str]
) -> tuple[float | None, list[Note]]:
    """The frequency in MHz. It is needed first, to turn a list in Hz into ppm.

    The scanner measured its own, so one that is given only fills a gap.
    """
    stating = [statement for statement in statements if statement.protocol.mhz]
    if not stating:
        return None, []
    given = next((each.protocol.mhz for each in stating if each.source == GIVEN), None)
    if "mhz" not in override and any(each.measured for each in stating):
        stating = [each for each in stating if each.source != GIVEN]
        stating.sort(key=lambda statement: not statement.measured)
    mhz, notes = _shared_value("mhz", stating, override)
    if given and not np.isclose(given, mhz, rtol=0.005):
        text = f"The scanner's own {mhz:.7g} MHz is used, not the {given:g} MHz given."
        notes.append(Note(text, warning=not _agree("mhz", given, mhz), unused="frequency"))
    return mhz, notes


def merge(
    offsets_ppm: np.ndarray,
    offsets_source: str,
    statements: Sequence[Statement],
    override: Collection[str] = (),
) -> tuple[Acquisition, list[Note]]:
    """One acquisition from ``statements``, of which the first prevails in an overridden fact.

    Where a fact varies between the frames, a given value chooses among them.
    """
    mhz, notes = merge_frequency(statements, override)
    shared: dict[str, Any] = {"mhz": mhz}
    columns = {"time_s": _shared_column("time_s", statements, len(offsets_ppm), override)}
    for name in ("pulse_count", "duty_cycle", "pulse_shape"):
        shared[name], found = _shared_value(name, statements, override)
        notes += found
    for name in CONDITIONS:
        columns[name], shared[name], found = _condition(name, offsets_ppm, statements, override)
        notes += found
    sources = {"offsets_ppm": offsets_source}
    for name in (*FACTS, "time_s"):
        stating = [each for each in statements if each.states(name)]
        if stating and not (name in FACTS and FACTS[name].option in override):
            stating.sort(key=lambda statement: not statement.measured)
        if stating:
            sources[name] = stating[0].source
    return Acquisition(offsets_ppm, **columns, protocol=Protocol(**shared), sources=sources), notes


def same_offsets(one_ppm: np.ndarray, other_ppm: np.ndarray) -> bool:
    return bool(_same_by_frame(one_ppm, other_ppm).all())


def _same_by_frame(one_ppm: np.ndarray, other_ppm: np.ndarray) -> np.ndarray:
    """Any far offset serves as the label of S0."""
    both_far = np.minimum(np.abs(one_ppm), np.abs(other_ppm)) >= REFERENCE_PPM
    return both_far | np.isclose(one_ppm, other_ppm, _SAME_OFFSET_SHARE, _SAME_OFFSET_PPM)


def check_same_offsets(given_ppm: np.ndarray, own_ppm: np.ndarray, own_source: str) -> None:
    """Refuse a list that contradicts the scan's own."""
    if same_offsets(given_ppm, own_ppm):
        return
    if same_offsets(-given_ppm, own_ppm):
        how = "their sign is the opposite"
    else:
        frame = int(_same_by_frame(given_ppm, own_ppm).argmin())
        how = f"frame {frame + 1} is at {given_ppm[frame]:.4g} ppm, not {own_ppm[frame]:.4g}"
    raise Contradiction(
        "Leave them out (offsets) or, if the scan's own are wrong, say so (override: offsets).",
        Answer("Use the scan's own offsets", {"offsets": None, "unit": None, "flip_sign": False}),
        Answer("Use the given offsets", {"override": "offsets"}),
        cause=f"The given offsets contradict the scan's own, from {own_source}: {how}.",
    )


def _condition(
    name: str, offsets_ppm: np.ndarray, statements: Sequence[Statement], override: Collection[str]
) -> tuple[np.ndarray, float | None, list[Note]]:
    """A fact that may vary: its value in each frame, and the one that the Z-spectra are to have."""
    column = _shared_column(name, statements, len(offsets_ppm), override)
    saturated = (np.abs(offsets_ppm) < REFERENCE_PPM) & ((column != 0) | (name == "recovery_s"))
    choices = levels(column[saturated])
    by_frame = next((each for each in statements if name in each.columns), None)
    if by_frame and len(choices) > 1:
        return column, _chosen_level(name, choices, statements, by_frame, override), []
    if by_frame and choices:  # a column that does not vary is one more statement
        fact: dict[str, Any] = {name: choices[0]}
        constant = replace(by_frame, protocol=replace(by_frame.protocol, **fact))
        statements = [constant if each is by_frame else each for each in statements]
    value, notes = _shared_value(name, statements, override)
    return column if value is None else np.where(saturated, value, column), value, notes


def _agree(name: str, one: Any, other: Any) -> bool:
    if isinstance(one, str):
        return one == other
    # Small absolute differences, as between a recovery of 0 and a spoiler's 1 ms, are rounding.
    close = np.isclose(one, other, rtol=FACTS[name].tolerance, atol=0.01 * (name == "recovery_s"))
    return bool((close | np.isnan(one) | np.isnan(other)).all())


def _shared_value(
    name: str, statements: Sequence[Statement], override: Collection[str]
) -> tuple[Any, list[Note]]:
    stating = [each for each in statements if getattr(each.protocol, name) is not None]
    if not stating:
        return None, []
    fact, first = FACTS[name], stating[0]
    value = getattr(first.protocol, name)
    for other in stating[1:]:
        stated = getattr(other.protocol, name)
        if _agree(name, value, stated):
            continue
        cause = (
            f"The {fact.label} is {fact.text(value)} in {first.source}, but {fact.text(stated)} "
            f"in {other.source}."
        )
        if fact.option in override:
            return value, [Note(f"{cause} The first is used, as asked.")]
        raise Contradiction(
            f"Correct one of them, or give the right one ({fact.option}) and let it prevail "
            f"(override: {fact.option}).",
            *(
                Answer(f"Use {fact.text(each)}", {fact.option: each, "override": fact.option})
                for each in (value, stated)
            ),
            cause=cause,
        )
    return value, []


def _shared_column(
    name: str, statements: Sequence[Statement], count: int, override: Collection[str]
) -> np.ndarray:
    stating = [each for each in statements if name in each.columns]
    column = stating[0].columns[name].astype(float) if stating else np.full(count, np.nan)
    if name == "time_s" or FACTS[name].option in override:  # clocks differ in their origin
        return column
    for other in stating[1:]:
        if not _agree(name, column, other.columns[name]):
            raise _differing_frames(name, stating[0], other)
        column = np.where(np.isnan(column), other.columns[name], column)
    return column


def _chosen_level(
    name: str,
    choices: list[float],
    statements: Sequence[Statement],
    varying: Statement,
    override: Collection[str],
) -> float | None:
    """Of a fact that varies between frames, the value that the user has chosen, if any."""
    fact, chosen = FACTS[name], None
    for statement in statements:
        if (value := getattr(statement.protocol, name)) is None:
            continue
        nearest = min(choices, key=lambda choice: abs(choice - value))
        if statement.source == GIVEN and not _agree(name, value, nearest):
            raise choose_condition(name, choices, f"No frame has {fact.text(value)}. ")
        if statement.source == GIVEN:
            chosen = nearest
        elif not _agree(name, value, nearest) and fact.option not in override:
            raise _differing_frames(name, varying, statement)
    return chosen


def _differing_frames(name: str, first: Statement, other: Statement) -> Contradiction:
    fact = FACTS[name]
    return Contradiction(
        f"Correct one of them, or let the first prevail (override: {fact.option}).",
        Answer(f"Follow {first.source}", {"override": fact.option}),
        cause=f"The frames' {fact.label} differs between {first.source} and {other.source}.",
    )
