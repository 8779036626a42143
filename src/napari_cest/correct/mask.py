"""The automatic mask."""

import numpy as np
from scipy import ndimage

from napari_cest.data.series import some_voxels, spectra_at
from napari_cest.noise.model import MAD_PER_SD, MIN_OFFSETS

_SIGNAL_FRACTION = 0.15  # of the way from the background to bright tissue
_DARKEST_OBJECT = 0.3  # an image with no darker voxels than this has no background
_SPECK_FRACTION = 0.005  # of the largest piece
_FILL_VALUE_RATIO = 1000  # a few voxels this much brighter than the rest are fill values
_LOWEST_MEAN_Z = 0.1
_TISSUE_NOISE = 0.05, 0.2  # in Z: less is always tissue, and more never
_BEND_PER_SD = MAD_PER_SD * 6**0.5  # the median size of white noise's second difference
_MEAN_PER_SD = 0.8
_SAMPLE_VOXELS = 2000


def signal_mask(frames: np.ndarray) -> np.ndarray:
    """The voxels of raw ``frames`` that stand clear of the background.

    The threshold is low, unlike Otsu's, to keep tissue far from a surface coil.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        image = frames.sum(axis=0)
    if not np.isfinite(image).all():  # the masked sum is several times slower
        image = frames.sum(axis=0, where=np.isfinite(frames), dtype=float)
    top = np.percentile(image, 99.9, method="lower")
    if 0 < top < image.max() / _FILL_VALUE_RATIO:
        image = np.minimum(image, top)
    bright = (
        np.percentile(image[image >= image.mean(dtype=float) * (1 - 1e-6)], 95)
        if image.max() > 0
        else np.inf
    )
    background = max(np.percentile(image, 5), 0)
    if background > _DARKEST_OBJECT * bright:
        background = 0
    return _without_specks(image > background + _SIGNAL_FRACTION * (bright - background))


def spectrum_mask(z: np.ndarray) -> np.ndarray:
    """The voxels of ``z``, sorted by offset, that hold a spectrum and not a ratio of noise.

    Ghosts give air a dip too, but its spectra are far rougher than those of the best tissue.
    """
    z = np.nan_to_num(z, posinf=0, neginf=0)
    mask = z.mean(axis=0) > _LOWEST_MEAN_Z
    if not mask.any() or len(z) < 3:
        return _without_specks(mask)
    roughness = _roughness(z[:, mask])
    if len(z) < MIN_OFFSETS:  # a clean spectrum is then rough too, but like its neighbours
        unlike = np.abs(z - ndimage.median_filter(z, (1, 1, 3, 3)))[:, mask]
        roughness = np.minimum(roughness, unlike.mean(axis=0) / _MEAN_PER_SD)
    limit = np.clip(np.percentile(roughness, 5) / _SIGNAL_FRACTION, *_TISSUE_NOISE)
    mask[mask] = roughness < limit
    return _without_specks(mask)


def without_air(
    mask: np.ndarray, automatic: np.ndarray, frames: np.ndarray, by_offset: list[int]
) -> np.ndarray:
    """A given ``mask``, less the voxels that hold only noise, whose SD is half its mean.

    Those of the ``automatic`` mask all stay. ``by_offset`` orders the saturated ``frames``.
    """
    doubtful = np.flatnonzero(mask & ~automatic)
    if len(by_offset) < MIN_OFFSETS or not doubtful.size:
        return mask

    def roughness(voxels: np.ndarray) -> np.ndarray:
        spectra = np.nan_to_num(spectra_at(frames, voxels)[by_offset])
        return _roughness(spectra) / np.abs(spectra).mean(axis=0).clip(min=1e-30)

    best = np.percentile(roughness(some_voxels(mask, _SAMPLE_VOXELS)), 5)
    tissue = mask.copy()
    tissue.flat[doubtful] = roughness(doubtful) <= max(_TISSUE_NOISE[1], 3 * best)
    return tissue


def _roughness(spectra: np.ndarray) -> np.ndarray:
    """The SD of the white noise that would bend each spectrum as much."""
    return np.median(np.abs(np.diff(spectra, 2, axis=0)), axis=0) / _BEND_PER_SD


def _without_specks(mask: np.ndarray) -> np.ndarray:
    pieces, count = ndimage.label(mask)
    if count < 2:
        return mask
    sizes = np.bincount(pieces.ravel())
    return mask & (sizes >= _SPECK_FRACTION * sizes[1:].max())[pieces]
