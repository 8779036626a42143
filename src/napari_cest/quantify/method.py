"""What a quantification method receives, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from napari_cest.data.registry import Entry
from napari_cest.data.series import CestSeries, Map, Note

Voxels = list[int] | np.ndarray | slice
Need = Literal["t1", "b1_ut", "tsat_s", "relative_b1", "powers", "time_course", "fit"]
NEEDS: dict[Need, str] = {
    "t1": "a T1 or R1 map (t1)",
    "b1_ut": "the saturation's amplitude (b1)",
    "tsat_s": "the saturation's duration (tsat)",
    "relative_b1": "a B1 map (b1_map)",
    "powers": "the scan at several powers (b1_scans)",
    "time_course": "each frame's time, in a time_s column of the offsets (offsets)",
    "fit": "a fit of the pools (model)",
}
"""How a user can supply each of the optional fields of ``Measurement``."""


@runtime_checkable
class Fit(Protocol):
    """A model of each masked voxel's spectrum. ``voxels`` index the columns of ``z.spectra()``."""

    def predict(self, offsets_ppm: ArrayLike, voxels: Voxels) -> np.ndarray:
        """The fitted Z, (offset, voxel). NaN where the fit failed."""

    def split(self, offsets_ppm: ArrayLike, voxels: Voxels) -> dict[str, np.ndarray]:
        """How far each pool lowers Z, (offset, voxel), by the pool's name."""


@dataclass(frozen=True, eq=False)
class Measurement:
    """A method's data. It gets the fields from ``t1`` on only if it ``needs`` or ``uses`` them.

    Attributes
    ----------
    z
        The Z-spectra, denoised and corrected. They may be part of the scan, as in a preview, or
        a simulated repeat of it.
    sample
        Some hundred spectra of the whole scan, corrected for B0 but not denoised. A choice that
        rests on them is the same for every preview, repeat and denoiser.
    noise_sd
        The noise that a denoiser took from ``z``, as a fraction of S0; or 0.
    keep_misfits
        Whether to give values also where a model does not explain the spectrum.
    t1, relative_b1
        Maps in seconds, and as a fraction of the nominal B1.
    b1_ut, tsat_s
        The saturation's amplitude and duration. The rest is in ``z.protocol``.
    powers
        The Z-spectra at each of several powers, denoised and corrected for B0.
    time_course
        The frames as acquired, with their times in ``acquisition.time_s``.
    fit
        The Lorentzian fit.
    """

    z: CestSeries
    sample: CestSeries
    noise_sd: float = 0.0
    keep_misfits: bool = False
    t1: Map | None = None
    relative_b1: Map | None = None
    b1_ut: float | None = None
    tsat_s: float | None = None
    powers: tuple[CestSeries, ...] | None = None
    time_course: CestSeries | None = None
    fit: Fit | None = None


@dataclass(frozen=True, eq=False)
class MethodResult:
    """What a method found.

    Attributes
    ----------
    maps
        By file name, in lower-case letters, digits and underscores.
    fit
        If there is one, the spectrum dock draws it.
    summary
        A few words for the step's header. Default: the method's label.
    chosen
        What the method decided for this scan, like ``{"model": "six-pool"}``.
    table
        Rows of text for the report, such as a model's bounds. The first holds the headings.
    """

    maps: dict[str, Map]
    fit: Fit | None = None
    notes: tuple[Note, ...] = ()
    summary: str = ""
    chosen: Mapping[str, str] = field(default_factory=dict)
    table: Sequence[Sequence[str]] = ()


@dataclass(frozen=True)
class Method(Entry):
    """A way from spectra to maps: ``function(Measurement, options, progress) -> MethodResult``.

    Attributes
    ----------
    sentence
        For the methods paragraph. ``{name}`` stands for an option, or for what was ``chosen``.
    needs
        The fields of ``Measurement`` without which it cannot run.
    uses
        Those that it takes if the scan has them.
    """

    sentence: str
    needs: tuple[Need, ...] = ()
    uses: tuple[Need, ...] = ()

    def __post_init__(self) -> None:
        for names in (self.needs, self.uses):
            if not (isinstance(names, tuple) and set(names) <= set(NEEDS)):
                raise self.fault(f"asks for {names!r}, not for a tuple of {', '.join(NEEDS)}")

    @property
    def takes(self) -> tuple[Need, ...]:
        """All that it needs or uses."""
        return (*self.needs, *self.uses)

    def why_unsupported(self, available: Mapping[Need, object]) -> str | None:
        """What it needs and the scan lacks, or ``None``."""
        lacking = [NEEDS[need] for need in self.needs if available.get(need) is None]
        return f"{self.label} needs {' and '.join(lacking)}." if lacking else None
