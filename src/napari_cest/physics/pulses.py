"""Pulse trains, and their envelopes as steps of constant amplitude."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.polynomial import chebyshev

from napari_cest.data.errors import CestError

_SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "block": np.ones_like,
    "gaussian": lambda t: np.exp(-((6 * t) ** 2) / 2),
    "sinc-gaussian": lambda t: np.sinc(2 * t) * np.exp(-((4 * t) ** 2) / 2),
}
"""Envelopes over a time from -0.5 to 0.5."""
_MOST_PULSES = 100_000
_FEWEST_STEPS = 64
_MOST_STEPS = 8192  # by then a staircase's sidebands are too weak to matter
_STEP_RADIANS = 2.0
_BLEND_ERROR = 1e-9


@dataclass(frozen=True, eq=False)
class PulseTrain:
    """Equal pulses that span the saturation time, from the first's start to the last's end.

    Attributes
    ----------
    duty_cycle
        A pulse's share of one pulse and one pause.
    shape
        ``gaussian`` has an SD of a sixth of the pulse. An array gives the amplitudes of equal
        steps, on any scale.
    b1_measure
        What B1 states: the root mean square or the mean over a pulse and a pause, or the peak.
    spoiled
        Whether gradients destroy transverse magnetisation between the pulses.
    """

    count: int = 1
    duty_cycle: float = 1.0
    shape: Literal["block", "gaussian", "sinc-gaussian"] | np.ndarray = "block"
    b1_measure: Literal["rms", "mean", "peak"] = "rms"
    spoiled: bool = False

    def __post_init__(self) -> None:
        is_whole = self.count % 1 == 0
        if not (is_whole and 1 <= self.count <= _MOST_PULSES and 0 < self.duty_cycle <= 1):
            raise CestError(
                f"Give 1 to {_MOST_PULSES:,} pulses, and a duty cycle above 0 and at most 1."
            )
        if self.b1_measure not in ("rms", "mean", "peak"):
            raise CestError(f"B1 is stated as rms, mean or peak, not as {self.b1_measure!r}.")
        if isinstance(self.shape, str):
            if self.shape not in _SHAPES:
                raise CestError(
                    f"There is no pulse shape {self.shape!r}. Choose {', '.join(_SHAPES)}."
                )
        elif not (
            np.ndim(self.shape) == 1 and np.isrealobj(self.shape) and 0 < sum(self.shape) < np.inf
        ):
            raise CestError(
                "Give a pulse's shape as a list of real amplitudes with a positive sum."
            )

    @property
    def continuous(self) -> bool:
        unbroken = self.duty_cycle == 1 and (self.count == 1 or not self.spoiled)
        return unbroken and isinstance(self.shape, str) and self.shape == "block"

    def timing_s(self, tsat_s: float) -> tuple[float, float]:
        """The length of a pulse, and of a pause."""
        period_s = tsat_s / (self.count - 1 + self.duty_cycle)
        return period_s * self.duty_cycle, period_s * (1 - self.duty_cycle)

    def envelope(self, steps: int = 1024) -> np.ndarray:
        """Amplitudes relative to the stated B1, in at least ``steps`` equal steps."""
        if isinstance(self.shape, str):
            samples = _SHAPES[self.shape]((np.arange(steps) + 0.5) / steps - 0.5)
        else:
            samples = np.repeat(self.shape, math.ceil(steps / len(self.shape))).astype(float)
        stated = {
            "rms": np.sqrt(np.mean(samples**2) * self.duty_cycle),
            "mean": abs(samples).mean() * self.duty_cycle,
            "peak": 1.0 if isinstance(self.shape, str) else abs(samples).max(),
        }
        return samples / stated[self.b1_measure]

    def steps_needed(self, pulse_s: float, omega1: float, detuning_hz: np.ndarray) -> np.ndarray:
        """How finely to cut the pulse, for each largest distance between it and a pool."""
        if isinstance(self.shape, str) and self.shape == "block":
            return np.ones(len(detuning_hz), int)
        for_nutation = omega1 * np.ptp(self.envelope()) * pulse_s / _STEP_RADIANS
        if not for_nutation < 8 * _MOST_STEPS:
            raise CestError(
                f"Cannot simulate shaped pulses of {pulse_s:.3g} s at this power. "
                "Use more pulses, a higher duty cycle or a lower B1."
            )
        if not isinstance(self.shape, str):
            return np.full(len(detuning_hz), min(_MOST_STEPS, math.ceil(for_nutation + 1)))
        # A staircase has sidebands at its step rate, which must lie beyond every pool.
        wanted = np.maximum(for_nutation, 1.25 * detuning_hz * pulse_s + 16)
        return np.ceil(wanted.clip(_FEWEST_STEPS, _MOST_STEPS) / 32).astype(int) * 32


def amplitude_nodes(envelope: np.ndarray, step_radians: float) -> tuple[np.ndarray, np.ndarray]:
    """A few amplitudes, and the weights (step, node) that blend their propagators into each step's.

    A short step's propagator is nearly a polynomial in the amplitude, so Chebyshev interpolation
    spares most exponentials. ``step_radians`` is the nutation in one step of amplitude 1.
    """
    levels, level_of_step = np.unique(envelope, return_inverse=True)
    middle, half = (levels[-1] + levels[0]) / 2, (levels[-1] - levels[0]) / 2
    count, error = 0, 2.0
    while error > _BLEND_ERROR and count < len(levels):
        count += 1
        error *= half * step_radians / 2 / count
    if count == len(levels):
        return levels, np.eye(count)[level_of_step]
    nodes = chebyshev.chebpts1(count)
    at_nodes = chebyshev.chebvander(nodes, count - 1)
    at_steps = chebyshev.chebvander((envelope - middle) / half, count - 1)
    return middle + half * nodes, at_steps @ np.linalg.inv(at_nodes)


CONTINUOUS = PulseTrain()
