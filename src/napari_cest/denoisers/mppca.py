"""Local PCA, with each patch's rank from the Marchenko–Pastur law."""

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options, option
from napari_cest.data.progress import Progress
from napari_cest.data.series import Note
from napari_cest.denoisers.neighbourhoods import average_patches, covering_centres, nearest_finder
from napari_cest.denoisers.spectra import Estimate, Spectra
from napari_cest.noise.model import MIN_OFFSETS

CITATION = "Veraart et al. 2016, NeuroImage 142:394; Olesen et al. 2023, MRM 89:1160"

_VALUES_PER_CHUNK = 2**18
_KEPT_NOISE = Note(
    "MP-PCA removed almost no noise. It takes noise that neighbouring voxels share, as after "
    "zero-filling, for signal. Choose another denoiser for this scan.",
    warning=True,
)


class MppcaOptions(Options):
    window: int = option(
        9,
        "Window",
        "A patch holds as many voxels as a square of this width.",
        unit="voxels",
        ge=4,
        le=21,
    )


def mppca(spectra: Spectra, options: MppcaOptions, progress: Progress) -> Estimate:
    """Keep the components of each patch that noise cannot explain, and average the patches."""
    offset_count, voxel_count = spectra.values.shape
    patch_size = options.window**2
    if voxel_count < patch_size:
        raise CestError(
            f"MP-PCA needs {patch_size} voxels for a patch, but the mask holds {voxel_count}. "
            "Enlarge the mask, or choose a smaller window."
        )
    noise_sd = spectra.noise.level
    known_variance = noise_sd**2 if offset_count < MIN_OFFSETS else None
    by_voxel = np.ascontiguousarray(spectra.values.T)
    nearest = nearest_finder(spectra.mask, patch_size)
    centres = covering_centres(spectra.mask, (options.window + 1) // 3, nearest)
    ranks = np.empty(len(centres), int)

    def patch_filter(chunk: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        voxels = nearest(centres[chunk])
        estimates, ranks[chunk] = truncate_patches(by_voxel[voxels], known_variance)
        return voxels, estimates, 1 / (1 + ranks[chunk, None])

    size = max(1, _VALUES_PER_CHUNK // (patch_size * offset_count))
    values = average_patches(
        patch_filter, len(centres), by_voxel.shape, size=size, progress=progress
    )
    detail = f"kept {ranks.mean():.1f} components per patch of {patch_size} voxels"
    removed_sd = np.std(by_voxel[centres] - values[centres])
    notes = (_KEPT_NOISE,) if removed_sd < 0.25 * noise_sd else ()
    return Estimate(values.T, noise_sd, detail, notes=notes)


def truncate_patches(
    patches: np.ndarray, variance: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The low-rank estimates of (patch, voxel, offset), and their ranks beyond the mean spectrum.

    Without a ``variance``, each candidate rank takes it from the components that it discards.
    """
    mean = patches.mean(axis=1, dtype=float, keepdims=True)
    m, n = patches.shape[1] - 1, patches.shape[2]
    wide = patches - mean if m < n else (patches - mean).mT
    squares, vectors = np.linalg.eigh(wide @ wide.mT)
    p = np.arange(min(m, n))
    squares, vectors = squares[:, ::-1][:, p].clip(0), vectors[..., ::-1]
    discarded = np.cumsum(squares[:, ::-1], axis=1)[:, ::-1] / ((m - p) * (n - p))
    edge = (discarded if variance is None else variance) * (np.sqrt(m) + np.sqrt(n)) ** 2
    kept = np.logical_and.accumulate(squares > edge, axis=1)
    ranks = kept.sum(axis=1)
    basis = vectors[..., : ranks.max()] * kept[:, None, : ranks.max()]
    estimates = basis @ (basis.mT @ wide)
    return np.add(estimates if m < n else estimates.mT, mean, dtype=np.float32, order="C"), ranks
