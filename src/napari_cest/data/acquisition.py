"""How a scan was acquired: the saturation of each frame, and what all frames share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from napari_cest.data.errors import Answer, CestError

MHZ_PER_TESLA = 42.5764
PulseShape = Literal["gaussian", "sinc-gaussian", "block", "spin-lock"]
REFERENCE_PPM = 45.0
"""A frame at least this far from water may be S0, and so be acquired unlike the others."""
ALWAYS_S0_PPM = 150.0
"""A frame at least this far from water is S0."""
S0_PPM = -300.0
"""The label of an unsaturated frame that has no offset of its own."""


class Fact(NamedTuple):
    """How a fact of the acquisition is called, and how far two statements of it may differ."""

    option: str
    label: str
    unit: str
    tolerance: float

    def text(self, value: float | str) -> str:
        shown = value if isinstance(value, str) else f"{value:.4g}"
        return f"{shown} {self.unit}".strip()


FACTS = {
    # A "3 T" scanner runs at 123.2 or 127.7 MHz, and people type either.
    "mhz": Fact("mhz", "frequency", "MHz", 0.1),
    "b1_ut": Fact("b1", "B1", "µT", 0.05),
    "tsat_s": Fact("tsat", "saturation time", "s", 0.05),
    "recovery_s": Fact("recovery", "recovery time", "s", 0.05),
    "pulse_count": Fact("pulse_count", "pulse count", "", 0),
    "duty_cycle": Fact("duty_cycle", "duty cycle", "", 0.05),
    "pulse_shape": Fact("pulse_shape", "pulse shape", "", 0),
}
CONDITIONS = "b1_ut", "tsat_s", "recovery_s"
"""The facts that may differ between frames. Frames that differ in one are never averaged."""
COLUMNS = (*CONDITIONS, "time_s")
_SAME_CONDITION = 0.01
_MOST_CHOICES = 8


@dataclass(frozen=True)
class Protocol:
    """The scanner's frequency and one kind of saturation; ``None`` where nothing says.

    Attributes
    ----------
    mhz
        The proton frequency.
    b1_ut
        The root mean square of B1, over a pulse and its pause.
    tsat_s
        The length of the whole saturation, pauses included.
    pulse_count, duty_cycle, pulse_shape
        The pulse train. The duty cycle is a pulse's length over that of a pulse and a pause.
    recovery_s
        The time from a readout to the next saturation.
    """

    mhz: float | None = None
    b1_ut: float | None = None
    tsat_s: float | None = None
    pulse_count: int | None = None
    duty_cycle: float | None = None
    pulse_shape: PulseShape | None = None
    recovery_s: float | None = None

    @property
    def field_t(self) -> float | None:
        return None if self.mhz is None else self.mhz / MHZ_PER_TESLA

    def filled_from(self, other: Self) -> Self:
        """This protocol, with its gaps taken from ``other``."""
        gaps = [item.name for item in fields(self) if getattr(self, item.name) is None]
        return replace(self, **{name: getattr(other, name) for name in gaps})


@dataclass(frozen=True, eq=False)
class Acquisition:
    """A row for each frame, in the order of acquisition. NaN stands for what nothing states.

    Attributes
    ----------
    time_s
        When each frame was acquired, from any origin.
    protocol
        The frequency, the pulse train, and whatever the saturated frames have in common.
    sources
        For each fact that is known, where it was read.
    """

    offsets_ppm: np.ndarray
    b1_ut: np.ndarray
    tsat_s: np.ndarray
    recovery_s: np.ndarray
    time_s: np.ndarray
    protocol: Protocol = field(default_factory=Protocol)
    sources: dict[str, str] = field(default_factory=dict)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The columns that say more than ``protocol`` does."""
        known = {name: getattr(self, name) for name in COLUMNS}
        return {name: column for name, column in known.items() if len(levels(column)) > 1}

    @property
    def unsaturated(self) -> np.ndarray:
        """Which frames had no saturation at all, whatever their offset."""
        return (self.b1_ut == 0) | (self.tsat_s == 0)

    def levels(self, name: str, frames: Sequence[int] | slice = slice(None)) -> list[float]:
        """The values that one of ``CONDITIONS`` takes among those frames that cannot be S0."""
        saturated = (np.abs(self.offsets_ppm) < REFERENCE_PPM) & ~self.unsaturated
        return levels(getattr(self, name)[frames][saturated[frames]])

    def under(self, protocol: Protocol) -> np.ndarray:
        """Which frames were saturated as ``protocol`` says, in the facts that vary."""
        chosen = np.ones(len(self.offsets_ppm), bool)
        for name in CONDITIONS:
            wanted = getattr(protocol, name)
            if wanted is not None and len(self.levels(name)) > 1:
                chosen &= np.isclose(getattr(self, name), wanted, rtol=_SAME_CONDITION)
        return chosen


def choose_condition(name: str, choices: list[float], cause: str = "") -> CestError:
    """The question which of a scan's several saturations to analyse."""
    fact = FACTS[name]
    listed = ", ".join(f"{value:.4g}" for value in choices[:_MOST_CHOICES])
    listed += ", ..." if len(choices) > _MOST_CHOICES else ""
    answers = [Answer(f"Use {fact.text(value)}", {fact.option: value}) for value in choices]
    return CestError(
        f"{cause}The frames differ in their {fact.label} ({listed} {fact.unit}), so they are not "
        f"one Z-spectrum. Choose the one to analyse ({fact.option}).",
        *answers[:_MOST_CHOICES],
    )


def levels(values: np.ndarray) -> list[float]:
    """The distinct known values, ascending. Those that differ only by rounding are one."""
    distinct: list[float] = []
    for value in np.unique(values[np.isfinite(values)]).tolist():
        if not distinct or value > distinct[-1] * (1 + _SAME_CONDITION):
            distinct.append(value)
    return distinct
