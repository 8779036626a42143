"""Multilinear SVD: a truncated basis for the offsets, and then one for each axis of space."""

from itertools import product

import numpy as np
from scipy.ndimage import find_objects, gaussian_filter

from napari_cest.data.options import option
from napari_cest.data.progress import Progress
from napari_cest.denoisers.components import refuse_excess_components
from napari_cest.denoisers.pca import PcaOptions, rank_above_noise
from napari_cest.denoisers.spectra import Estimate, Spectra
from napari_cest.noise.model import MIN_OFFSETS
from napari_cest.noise.spatial import on_grid

CITATION = "Chen et al. 2020, Magnetic Resonance in Medicine, doi:10.1002/mrm.28380"

_FILL_ROUNDS = 4
_TILE = 6


class MlsvdOptions(PcaOptions):
    spatial_rank: int | None = option(
        None,
        "Spatial rank",
        "The most vectors to keep along each axis. Left empty, those above the noise.",
        ge=1,
        le=1024,
    )


def mlsvd(spectra: Spectra, options: MlsvdOptions, progress: Progress) -> Estimate:
    """Sequentially truncate the tensor (offset, slice, y, x)."""
    offset_count = len(spectra.values)
    refuse_excess_components(options.components, len(spectra.values))
    components, noise_sd = spectra.noise.components, spectra.noise.level
    kept = options.components or rank_above_noise(spectra.noise)

    scores = components.scores(spectra.values, kept)
    inside = spectra.mask[find_objects(spectra.mask.astype(np.uint8))[0]]
    core = _extend_smoothly(scores, inside)
    if offset_count < MIN_OFFSETS and options.spatial_rank is None:
        core[:, inside] = scores
        core = _truncate_tiles(core, inside, noise_sd, progress)
        in_space = f"truncated tiles {_TILE} voxels wide"
    else:
        # The box around the mask must be full. Its estimate fills it without costing rank.
        rounds = 1 if inside.all() else _FILL_ROUNDS
        for done in range(1, rounds + 1):
            core[:, inside] = scores
            core, ranks = _truncate_space(core, inside, noise_sd, options.spatial_rank)
            progress(done / rounds)
        in_space = f"{' × '.join(map(str, ranks))} in space"
    values = components.rebuild(core[:, inside].astype(np.float32), out=spectra.values)
    detail = f"kept {kept} of {offset_count} components, and {in_space}"
    return Estimate(values, noise_sd, detail, components.eigenvalues, kept)


def _extend_smoothly(scores: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """(component, slice, y, x): local means of the masked voxels, fading to zero far from them."""
    cover = gaussian_filter(inside.astype(np.float32), 2, axes=(1, 2))
    return gaussian_filter(on_grid(scores, inside), 2, axes=(2, 3)) / (cover + 1e-3)


def _truncate_tiles(
    images: np.ndarray, inside: np.ndarray, noise_sd: float, progress: Progress
) -> np.ndarray:
    """Average the truncations of overlapping tiles, each less its mean.

    A few offsets have little to spare, and a whole image seldom has low rank. Its parts do.
    """
    total, weights = np.zeros(images.shape), np.zeros(inside.shape)
    half = _TILE // 2
    corners = list(product(*(range(0, max(1, side - half), half) for side in inside.shape[1:])))
    for done, (y, x) in enumerate(corners, start=1):
        tile = np.s_[..., y : y + _TILE, x : x + _TILE]
        if inside[tile].any():
            mean = images[tile].mean(axis=(1, 2, 3), keepdims=True)
            truncated, _ = _truncate_space(images[tile] - mean, inside[tile], noise_sd, None)
            total[tile] += mean + truncated
            weights[tile] += 1
        progress(done / len(corners))
    return total / weights.clip(1)


def _truncate_space(
    images: np.ndarray, inside: np.ndarray, noise_sd: float, fixed_rank: int | None
) -> tuple[np.ndarray, tuple[int, ...]]:
    """Project each axis in turn on its singular vectors above the Marchenko–Pastur edge."""
    core, bases = images.astype(float), []
    for _ in range(3):
        core = np.moveaxis(core, 1, -1)
        unfolded = core.reshape(-1, core.shape[-1])
        squares, vectors = np.linalg.eigh(unfolded.T @ unfolded)
        # Only the masked share of the box holds noise.
        edge = noise_sd**2 * inside.mean() * np.sqrt(unfolded.shape).sum() ** 2
        rank = fixed_rank or max(1, int((squares > edge).sum()))
        bases.append(vectors[:, -rank:])
        core = (unfolded @ bases[-1]).reshape(*core.shape[:-1], -1)
    ranks = core.shape[1:]
    for basis in bases:
        core = np.tensordot(core, basis, (1, 1))
    return core, ranks
