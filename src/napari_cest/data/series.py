"""A CEST series, and the maps made from it."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from napari_cest.data.acquisition import Acquisition, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import run_in_chunks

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

    def require_normalized(self) -> None:
        if not self.normalized:
            raise CestError("This step needs Z-spectra. Call normalize() on the series first.")


@dataclass(frozen=True, eq=False)
class Map:
    """One value per voxel, (slice, y, x), NaN where there is none.

    ``label`` names it for people, ``unit`` is empty for a dimensionless map, and ``formula``
    says how it was computed.
    """

    values: np.ndarray
    label: str
    unit: str
    formula: str
    notes: tuple[Note, ...] = ()


def some_voxels(mask: np.ndarray, most: int) -> np.ndarray:
    """Up to ``most`` evenly spread voxels of ``mask``, as indices of the flattened grid."""
    voxels = np.flatnonzero(mask)
    return voxels[:: 1 + len(voxels) // most]


def spectra_at(frames: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """``frames`` at those voxels of the flattened grid, (frame, voxel)."""
    return frames.reshape(len(frames), -1)[:, voxels]
