"""A denoiser that follows BOOST's published steps. It is not the authors' solver."""

import numpy as np
from numba import njit

from napari_cest.data.options import Options, option
from napari_cest.data.progress import Progress
from napari_cest.denoisers.components import refuse_excess_components
from napari_cest.denoisers.neighbourhoods import (
    average_patches,
    covering_centres,
    nearest_finder,
    square_windows,
)
from napari_cest.denoisers.spectra import Estimate, Spectra, left_alone
from napari_cest.noise.floor import is_magnitude_noise, remove_noise_floor
from napari_cest.noise.model import NOISELESS_SD

CITATION = "After Chen et al., NMR in Biomedicine, doi:10.1002/nbm.5027"

_PATCH, _STRIDE = 5, 3
_CANDIDATES = 400
_MIN_COMPONENTS = 6
_GROUPS_PER_CHUNK = 32
_NOISE_MARGIN = 1.5  # overlapping patches share noise, which widens its singular values


class BoostOptions(Options):
    components: int | None = option(
        None,
        "Components",
        "The size of the subspace. Left empty, those above the noise and two more, at least 6.",
        ge=1,
        le=1000,
    )
    group: int = option(32, "Group", "Similar patches that are filtered together.", ge=8, le=100)
    iterations: int = option(2, "Iterations", "Each matches the patches anew.", ge=1, le=10)


def boost_like(spectra: Spectra, options: BoostOptions, progress: Progress) -> Estimate:
    """Alternate between low-rank groups of patches and a smooth spectral basis."""
    refuse_excess_components(options.components, len(spectra.values))
    components, noise_sd = spectra.noise.components, spectra.noise.level
    if noise_sd < NOISELESS_SD:
        return left_alone(spectra)
    values, offset_count = spectra.values, len(spectra.values)
    kept = options.components or max(_MIN_COMPONENTS, components.signal_rank + 2)
    kept = min(kept, *values.shape)
    negative_count = int((values < 0).sum())
    data = (values - components.mean).T / np.float32(noise_sd)
    basis = components.vectors[:, :kept]
    groups = _PatchGroups(spectra.mask, options.group)
    scores = data @ basis
    for done in range(options.iterations):
        if done:
            patterns = np.linalg.svd(scores, full_matrices=False)[0]
            basis = np.linalg.qr(_smooth_columns(data.T @ patterns))[0].astype(np.float32)

        def report(fraction: float, done: int = done) -> None:
            progress((done + fraction) / options.iterations)

        scores = groups.filter(data @ basis, guide=scores, progress=report)
    scores -= scores.mean(axis=0, dtype=float)  # filtering must not move the mean spectrum
    np.matmul(basis * np.float32(noise_sd), scores.T, out=values)
    values += components.mean
    sd = np.full(values.shape[1], noise_sd, np.float32)
    if is_magnitude_noise(negative_count, values, sd):
        remove_noise_floor(values, sd)
    detail = f"filtered {kept} of {offset_count} components"
    return Estimate(values, noise_sd, detail, components.eigenvalues, kept)


def _smooth_columns(columns: np.ndarray) -> np.ndarray:
    """Penalise the second differences of (offset, component), whose noise has an SD of 1.

    Each column takes the penalty of least estimated risk, so strong components keep their detail.
    """
    bends = np.diff(np.eye(len(columns)), 2, axis=0)
    roughness, waves = np.linalg.eigh(bends.T @ bends)
    gains = 1 / (1 + np.r_[0, np.logspace(-3, 3, 25)][:, None] * roughness)
    amplitudes = waves.T @ columns
    risks = (1 - gains) ** 2 @ amplitudes**2 + 2 * gains.sum(axis=1, keepdims=True)
    return waves @ (gains[risks.argmin(axis=0)].T * amplitudes)


class _PatchGroups:
    """Gathers, for patches on a grid, the nearby patches that look most alike."""

    def __init__(self, mask: np.ndarray, size: int) -> None:
        self.size = size
        self.windows, self.inside = square_windows(mask, _PATCH)
        self.centres = covering_centres(mask, _STRIDE, lambda at: self.windows[at][self.inside[at]])
        self.nearest = nearest_finder(mask, min(_CANDIDATES, len(self.windows)))

    def filter(self, scores: np.ndarray, *, guide: np.ndarray, progress: Progress) -> np.ndarray:
        """Denoise (voxel, component), whose noise has an SD of 1, matching on ``guide``."""

        def group_filter(chunk: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            candidates = self.nearest(self.centres[chunk])
            order = np.argsort(_distances(guide, self.windows, candidates), kind="stable")
            members = np.take_along_axis(candidates, order[:, : self.size], axis=1)
            voxels = self.windows[members]
            estimates, noise_left = _shrink(scores[voxels].reshape(*members.shape, -1))
            return voxels, estimates, self.inside[members] / noise_left[:, None, None]

        return average_patches(
            group_filter, len(self.centres), scores.shape, size=_GROUPS_PER_CHUNK, progress=progress
        )


def _shrink(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink the singular values of (group, patch, value) after Gavish and Donoho (2017).

    Also returns how many patches' worth of noise is left in each group.
    """
    mean = groups.mean(axis=1, keepdims=True, dtype=float)
    centred = groups - mean
    squares, vectors = np.linalg.eigh(centred @ centred.mT)
    rows, columns = np.sqrt([groups.shape[1] - 1, groups.shape[2]])
    low, high = _NOISE_MARGIN * (columns - rows) ** 2, _NOISE_MARGIN * (columns + rows) ** 2
    squares = squares.clip(high)
    gains = np.sqrt((squares - low) * (squares - high)) / squares
    estimates = (vectors * gains[:, None]) @ vectors.mT @ centred + mean
    return estimates.astype(np.float32), 1 + (gains**2).sum(axis=1)


@njit(cache=True, nogil=True, fastmath=True)
def _distances(guide: np.ndarray, windows: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The squared distance of each candidate's patch from that of the first in its row."""
    distances = np.zeros(candidates.shape, np.float32)
    for row in range(len(candidates)):
        for column in range(1, candidates.shape[1]):
            total = np.float32(0)
            for place in range(windows.shape[1]):
                own = windows[candidates[row, 0], place]
                other = windows[candidates[row, column], place]
                for channel in range(guide.shape[1]):
                    total += (guide[own, channel] - guide[other, channel]) ** 2
            distances[row, column] = total
    return distances
