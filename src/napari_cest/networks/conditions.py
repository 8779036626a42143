"""The protocols and noise levels that a training covers."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from napari_cest.data.acquisition import Protocol

Range = tuple[float, float]

_SAME_OFFSET_PPM = 0.01
_OFFSETS_NEEDED = 0.95  # of a fixed list; the few that are missing are interpolated
_TOLERANCE = 0.05
_NAMES = {"mhz": "frequency", "b1_ut": "B1", "tsat_s": "saturation time", "noise_sd": "noise"}
_UNITS = {"mhz": "MHz", "b1_ut": "µT", "tsat_s": "s", "noise_sd": "of S0"}
_SATURATION = ("mhz", "b1_ut", "tsat_s")


@dataclass(frozen=True)
class Conditions:
    """Ranges, both ends included. ``offsets_ppm`` is one ascending list, or ``None`` for any.

    The defaults are what a scan is taken to lie within where nothing says otherwise.
    """

    offsets_ppm: tuple[float, ...] | None = None
    mhz: Range = (60.0, 720.0)
    b1_ut: Range = (0.15, 6.0)
    tsat_s: Range = (0.3, 10.0)
    noise_sd: Range = (0.002, 0.3)

    @classmethod
    def of(
        cls, offsets_ppm: np.ndarray | None, protocol: Protocol, noise_sd: float | None = None
    ) -> Self:
        """What to train on for a scan. Rounding lets the scans of one protocol share weights."""
        known: dict[str, Any] = {
            name: (float(f"{value:.3g}"),) * 2
            for name in _SATURATION
            if (value := getattr(protocol, name))
        }
        if noise_sd and not cls.noise_sd[0] <= noise_sd <= cls.noise_sd[1]:
            octave = 2.0 ** round(math.log2(noise_sd))
            known["noise_sd"] = (octave / 4, octave * 4)
        if offsets_ppm is not None:
            known["offsets_ppm"] = tuple((np.round(offsets_ppm, 3) + 0.0).tolist())
        return cls(**known)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fields: dict[str, Any] = {k: tuple(v) for k, v in stored.items() if v is not None}
        return cls(**fields)

    def rows_of(self, offsets_ppm: np.ndarray) -> np.ndarray | None:
        """Where each offset stands in this list, or ``None`` if it is another list."""
        own = offsets_ppm if self.offsets_ppm is None else np.array(self.offsets_ppm)
        if len(own) == len(offsets_ppm) and np.abs(own - offsets_ppm).max() <= _SAME_OFFSET_PPM:
            return np.arange(len(own))
        rows = np.abs(offsets_ppm[:, None] - own).argmin(axis=1)
        matches = np.abs(own[rows] - offsets_ppm).max() <= _SAME_OFFSET_PPM
        return rows if matches and len(set(rows)) >= _OFFSETS_NEEDED * len(own) else None

    def misfits(self, offsets_ppm: np.ndarray, protocol: Protocol, noise_sd: float) -> list[str]:
        """What is known of a scan and lies outside these conditions, in words."""
        found = [] if self.rows_of(offsets_ppm) is not None else ["its offsets are other ones"]
        for name, value in (asdict(protocol) | {"noise_sd": noise_sd}).items():
            if name in _NAMES and value:
                low, high = getattr(self, name)
                if not low * (1 - _TOLERANCE) <= value <= high * (1 + _TOLERANCE):
                    found.append(f"its {_NAMES[name]} is {value:.3g}, not {self._span(name)}")
        return found

    def assumptions(self, protocol: Protocol, *, narrow_only: bool = False) -> list[str]:
        """What these conditions hold of the things that ``protocol`` leaves unknown, in words."""
        return [
            f"{_NAMES[name]} {self._span(name)}"
            for name in _SATURATION
            if not getattr(protocol, name)
            and not (narrow_only and getattr(self, name) == getattr(Conditions, name))
        ]

    def _span(self, name: str) -> str:
        ends = " to ".join(f"{end:g}" for end in sorted(set(getattr(self, name))))
        return f"{ends} {_UNITS[name]}"
