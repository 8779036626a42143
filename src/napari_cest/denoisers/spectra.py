"""What a denoiser receives and what it returns."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from napari_cest.data.acquisition import Protocol
from napari_cest.data.series import Note
from napari_cest.noise.model import NoiseModel


@dataclass(frozen=True, eq=False)
class Spectra:
    """Finite float32 Z-spectra, (offset, voxel), of the voxels of ``mask``, (slice, y, x).

    ``values`` is the denoiser's own copy, which it may overwrite. ``s0`` is each voxel's
    reference intensity, or ``None`` if the data came normalised.
    """

    values: np.ndarray
    offsets_ppm: np.ndarray
    mask: np.ndarray
    protocol: Protocol = field(default_factory=Protocol)
    s0: np.ndarray | None = None

    @cached_property
    def noise(self) -> NoiseModel:
        """It is measured in ``values``, so take what is needed before overwriting them."""
        return NoiseModel(self.values, self.mask, self.s0)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Denoised (offset, voxel), with what the method found on the way.

    ``noise_sd`` is that of the input, as a fraction of S0: ``spectra.noise.level``.
    ``detail`` is a few words for the summary. ``eigenvalues`` descend, and ``kept`` counts
    the spectral components that were kept.
    """

    values: np.ndarray
    noise_sd: float
    detail: str
    eigenvalues: np.ndarray | None = None
    kept: int | None = None
    notes: tuple[Note, ...] = ()


def left_alone(spectra: Spectra) -> Estimate:
    """What a denoiser returns for a scan whose noise is below ``NOISELESS_SD``."""
    return Estimate(spectra.values, spectra.noise.level, "found no noise to remove")


def fill_gaps(values: np.ndarray, known: np.ndarray) -> None:
    """Fill (offset, voxel) in place where it is not ``known``; no row or column is all gaps.

    A gap takes the mean spectrum, moved by the voxel's distance from it at the nearest offset.
    """
    mean = values.mean(axis=1, where=known, keepdims=True)
    gappy = np.flatnonzero(~known.all(axis=0))
    rows = np.arange(len(values), dtype=np.int32)[:, None]
    far = 2 * len(values)
    before = np.maximum.accumulate(np.where(known[:, gappy], rows, -far))
    after = np.minimum.accumulate(np.where(known[:, gappy], rows, far)[::-1])[::-1]
    nearest = np.where(rows - before <= after - rows, before, after)
    values[:, gappy] = values[nearest, gappy] + (mean - mean[nearest, 0])
