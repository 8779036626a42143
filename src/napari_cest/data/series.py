"""A CEST series, and the maps made from it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

import numpy as np

from napari_cest.data.acquisition import Acquisition, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import run_in_chunks

Window = tuple[slice, slice, slice]
"""Part of a grid: slices, rows and columns."""
Role = Literal["contrast", "parameter", "field", "quality", "flag", "error"]
_VALUES_PER_CHUNK = 2**21


@dataclass(frozen=True)
class Note:
    """Something that was inferred or left out. A warning asks the user to look.

    ``unused`` names an input that was given and played no part, like "B1 map". The step's
    header says so. ``code`` tells programs what kind of note it is, and ``option`` names the
    setting that mends it.
    """

    text: str
    warning: bool = False
    unused: str = ""
    code: str = ""
    option: str = ""

    def __str__(self) -> str:
        return f"Warning: {self.text}" if self.warning else self.text


@dataclass(frozen=True, eq=False)
class CestSeries:
    """Frames with their saturation offsets and geometry.

    As loaded, frames are in acquisition order and include any S0. Once ``normalized``, they
    are Z-spectra: offsets ascend without repeats, and voxels outside ``mask`` are NaN.

    Attributes
    ----------
    values
        float32 (offset, slice, y, x).
    offsets_ppm
        One per frame. An unsaturated frame may be labelled with any far offset.
    mask
        Boolean (slice, y, x). ``None`` only before normalisation, which then finds one.
    s0
        (frame, slice, y, x). Before normalisation, reference images given apart from the
        series. After it, the one mean S0 image, or ``None`` if the data came normalised.
    notes
        What each step so far inferred.
    acquisition
        The frames as they were acquired, also once they are Z-spectra. Where it holds several
        saturations, ``protocol`` says which one the Z-spectra are made of.
    names
        Of the spectra of a table. Its voxels are no neighbours, and never affect each other.
    """

    values: np.ndarray
    offsets_ppm: np.ndarray
    geometry: Geometry
    protocol: Protocol = field(default_factory=Protocol)
    mask: np.ndarray | None = None
    s0: np.ndarray | None = None
    normalized: bool = False
    notes: tuple[Note, ...] = ()
    acquisition: Acquisition | None = None
    names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.values.shape != (len(self.offsets_ppm), *self.geometry.shape):
            raise CestError(
                f"Frames of shape {self.values.shape} do not match {len(self.offsets_ppm)} "
                f"offsets on a grid of {self.geometry.shape}. Order the axes (offset, slice, y, x)."
            )

    @property
    def inside(self) -> np.ndarray:
        """The mask, or every voxel where there is none yet."""
        return np.ones(self.geometry.shape, bool) if self.mask is None else self.mask

    @property
    def acquired(self) -> Acquisition | None:
        """``acquisition``, if it has a row for each of these frames."""
        rows = self.acquisition.offsets_ppm if self.acquisition else ()
        return self.acquisition if len(rows) == len(self.values) else None

    def spectra(self) -> np.ndarray:
        """A copy of the masked spectra, (offset, voxel)."""
        frames, voxels = self.values.reshape(len(self.values), -1), np.flatnonzero(self.inside)
        spectra = np.empty((len(frames), len(voxels)), frames.dtype)

        def gather(rows: slice) -> None:  # unless it may clip, take() buffers its output
            frames[rows].take(voxels, axis=1, out=spectra[rows], mode="clip")

        run_in_chunks(gather, len(frames), size=1 + _VALUES_PER_CHUNK // frames.shape[1])
        return spectra

    def unmask(self, masked: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """Put (..., voxel) back on the grid as (..., slice, y, x). Floats become float32."""
        dtype = np.float32 if masked.dtype.kind == "f" else masked.dtype
        inside = self.inside.ravel()
        source = masked.reshape(math.prod(masked.shape[:-1]), masked.shape[-1])
        grid = np.empty((len(source), len(inside)), dtype)

        def scatter(rows: slice) -> None:
            # Row by row is several times faster than one index over all rows.
            for target, values in zip(grid[rows], source[rows], strict=True):
                target.fill(fill)
                target[inside] = values

        run_in_chunks(scatter, len(grid), size=1 + _VALUES_PER_CHUNK // len(inside))
        return grid.reshape(*masked.shape[:-1], *self.geometry.shape)

    def replace(self, *notes: Note, **changes: Any) -> Self:
        """A copy with changed fields and further notes."""
        return replace(self, notes=(*self.notes, *notes), **changes)

    def cut(self, window: Window) -> Self:
        """The voxels in ``window``, for computing with. Their position is not kept."""
        inside = np.ascontiguousarray(self.inside[window])
        values = np.ascontiguousarray(self.values[:, *window])
        s0 = None if self.s0 is None else np.ascontiguousarray(self.s0[:, *window])
        geometry = replace(self.geometry, shape=inside.shape)
        return replace(self, values=values, mask=inside, s0=s0, geometry=geometry)

    def require_normalized(self) -> None:
        if not self.normalized:
            raise CestError("This step needs Z-spectra. Call normalize() on the series first.")


@dataclass(frozen=True, eq=False, kw_only=True)
class MapKind:
    """What a map is. Its colours, figures, error bars and tests follow from this alone.

    Attributes
    ----------
    role
        A ``contrast`` is what a method is after, and gets standard errors. A ``parameter`` of a
        fit is measured and tested as well. A ``field``, like B0, and a ``quality``, like a
        residual, also appear in the overview figure. A ``flag`` has classes and no statistics.
        An ``error`` is never tested.
    main
        Whether a paper would show it. Main maps lead figures, reports, Compare and studies.
    signed
        Whether both signs mean something, so that its colours may diverge from 0.
    long_tailed
        Whether a few voxels, such as fat, can lie far above the rest.
    clinical_limit
        The end of the fixed scale on which clinics read it, in its unit.
    classes
        What a flag's values 1, 2, ... mean.
    """

    role: Role = "contrast"
    main: bool = False
    signed: bool = False
    long_tailed: bool = False
    clinical_limit: float | None = None
    classes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Map(MapKind):
    """One value per voxel. The keywords of ``MapKind`` say what kind of map it is.

    Attributes
    ----------
    values
        (slice, y, x), NaN where there is none.
    label, unit, formula
        Its name for people, its unit or nothing, and how it was computed.

    Examples
    --------
    >>> nc.Map(np.zeros((1, 8, 8)), "MTRasym", "%", "Z(−x) − Z(+x)", signed=True).title
    'MTRasym (%)'
    """

    values: np.ndarray
    label: str
    unit: str
    formula: str
    notes: tuple[Note, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def kind(self) -> MapKind:
        return MapKind(**{item.name: getattr(self, item.name) for item in fields(MapKind)})

    def cut(self, window: Window) -> Self:
        return replace(self, values=np.ascontiguousarray(self.values[window]))


def main_maps(maps: Mapping[str, MapKind]) -> list[str]:
    """The names of the maps that a paper would show."""
    return [name for name, image in maps.items() if image.main]


def some_voxels(mask: np.ndarray, most: int) -> np.ndarray:
    """Up to ``most`` evenly spread voxels of ``mask``, as indices of the flattened grid."""
    voxels = np.flatnonzero(mask)
    return voxels[:: 1 + len(voxels) // most]


def spectra_at(frames: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """``frames`` at those voxels of the flattened grid, (frame, voxel)."""
    return frames.reshape(len(frames), -1)[:, voxels]
