"""Puts back the part of what a network removed that cannot have been noise.

No simulation covers every real scan. This bounds the harm where a network meets the unforeseen.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import uniform_filter

from napari_cest.denoisers.neighbourhoods import masked_slices
from napari_cest.noise.components import noise_edge, principal_components
from napari_cest.noise.spatial import on_grid

_VOXELS_PER_NOISE_SAMPLE = 2  # real neighbours share some noise
_VOXEL_LIMIT_SDS = 5.0
# Squares in the order they are levelled: the width, and the standard errors that a mean may move.
_SQUARES = ((33, 0.8), (17, 0.8), (9, 0.8), (17, 0.8), (9, 0.8), (5, 1.5))
_CLASS_FREE_ERRORS = 0.8
_CLASS_COMPONENTS, _CLASS_SPLITS, _FEWEST_TO_SPLIT = 6, 6, 100
_FREE_SHIFT = 0.0005  # of S0
_RICIAN_FLOOR_SDS = 1.25


def restore_signal(
    noisy: np.ndarray, denoised: np.ndarray, mask: np.ndarray, noise_sd: np.ndarray
) -> float:
    """Correct ``denoised``, (offset, voxel), in place. ``noise_sd`` is that of each voxel.

    Returns the share of the removed energy that was put back.
    """
    removed = noisy - denoised
    before = _energy(removed / noise_sd)
    # A shift of all voxels goes first: in units of uneven noise it would look like a pattern.
    weights = noise_sd**-2
    shared = (removed @ (weights / weights.sum()))[:, None]
    removed -= shared
    removed /= noise_sd
    _keep_only_noise(removed, noisy.mean(axis=1))
    removed *= noise_sd
    floor = _rician_floor(noisy, float(np.median(noise_sd)))
    removed += shared.clip(0, floor)
    for voxels, inside in masked_slices(mask):
        _level_regions(removed[:, voxels], denoised[:, voxels], inside, noise_sd[voxels], floor)
    np.subtract(noisy, removed, out=denoised)
    removed /= noise_sd
    return max(0.0, 1 - _energy(removed) / before) if before else 0.0


def _energy(values: np.ndarray) -> float:
    return float(np.einsum("ov,ov->v", values, values).sum(dtype=float))


def _rician_floor(noisy: np.ndarray, sd: float) -> np.ndarray:
    """(offset, 1): how much a network may rightly take off near water."""
    floor = _RICIAN_FLOOR_SDS * sd * np.clip(2 - noisy.mean(axis=1, keepdims=True) / (2 * sd), 0, 1)
    return floor * (noisy.max(axis=1, keepdims=True) < 7 * sd)


def _keep_only_noise(removed: np.ndarray, mean_spectrum: np.ndarray) -> None:
    """Shrink the spectral patterns, and then the voxels, that stand above unit noise."""
    offset_count, voxel_count = removed.shape
    # Noise in S0 scales whole spectra, so more may go along the mean spectrum.
    power = float(mean_spectrum @ mean_spectrum)
    along = np.outer(mean_spectrum, mean_spectrum) / max(power, 1e-12)
    whiten, colour = (np.eye(offset_count) + ((1 + power) ** p - 1) * along for p in (-0.5, 0.5))
    white = whiten.astype(np.float32) @ removed
    components = principal_components(white)
    white -= components.mean
    edge = noise_edge(offset_count, voxel_count / _VOXELS_PER_NOISE_SAMPLE)
    gains = np.where(components.eigenvalues > edge, 1 / components.eigenvalues.clip(1), 1)
    white = (components.vectors * gains.astype(np.float32)) @ components.vectors.T @ white
    energy = np.einsum("ov,ov->v", white, white) / offset_count
    white /= np.where(energy > 1 + _VOXEL_LIMIT_SDS * np.sqrt(2 / offset_count), energy, 1)
    white += components.mean
    np.matmul(colour.astype(np.float32), white, out=removed)


def _level_regions(
    removed: np.ndarray,
    denoised: np.ndarray,
    inside: np.ndarray,
    noise_sd: np.ndarray,
    floor: np.ndarray,
) -> None:
    """Bring the mean of what was removed near zero: in a slice, its squares and its classes."""

    def box(values: np.ndarray, width: int) -> np.ndarray:
        grid = on_grid(values, inside)
        return uniform_filter(grid, width, mode="constant", axes=(-2, -1))[..., inside]

    def excess(mean: np.ndarray, free: np.ndarray | float) -> np.ndarray:
        return mean - mean.clip(-free, free + floor)

    removed -= excess(removed.mean(axis=1, keepdims=True), 0)
    for width, free_errors in _SQUARES:
        cover = box(np.ones_like(noise_sd), width)
        standard_error = np.sqrt(box(noise_sd**2, width).clip(0)) / (cover * width)
        free = _FREE_SHIFT + free_errors * standard_error
        removed -= box(excess(box(removed, width) / cover, free), width) / cover

    # A network errs alike on like spectra, wherever they lie. Classes come from neighbourhoods:
    # those chosen by each voxel's own noise would have that noise put back.
    scores = principal_components(denoised).scores(denoised, _CLASS_COMPONENTS)
    features = box(scores, 3) / box(np.ones_like(noise_sd), 3)
    for members in _classes(features, np.arange(len(noise_sd)), _CLASS_SPLITS):
        standard_error = np.linalg.norm(noise_sd[members]) / len(members)
        free = _FREE_SHIFT + _CLASS_FREE_ERRORS * float(standard_error)
        removed[:, members] -= excess(removed[:, members].mean(axis=1, keepdims=True), free)
    removed -= excess(removed.mean(axis=1, keepdims=True), 0)


def _classes(features: np.ndarray, members: np.ndarray, splits: int) -> Iterator[np.ndarray]:
    """Cut ``members`` in two along their principal axis, and so on. Parts precede their whole."""
    if splits and len(members) >= _FEWEST_TO_SPLIT:
        own = features[:, members]
        above = principal_components(own).scores(own, 1)[0] > 0
        for part in (members[above], members[~above]):
            if len(part):
                yield from _classes(features, part, splits - 1)
                yield part
