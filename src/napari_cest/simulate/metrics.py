"""How far an estimate lies from the truth."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.ndimage import uniform_filter

from napari_cest.data.errors import CestError

_SSIM_C1, _SSIM_C2 = 0.01**2, 0.03**2  # for values scaled to a peak of 1


@dataclass(frozen=True)
class Scores:
    """Errors over ``count`` values; ``missing`` more had a truth but no estimate."""

    mse: float
    mae: float
    psnr_db: float
    ssim: float
    count: int
    missing: int


def score_spectra(
    estimate: np.ndarray,
    truth: np.ndarray,
    mask: np.ndarray | None = None,
    *,
    window: int | None = None,
    peak: float | None = 1.0,
) -> Scores:
    """Score Z-spectra, (offset, voxel) or (offset, slice, y, x), against a ``peak`` of 1.

    Values count where ``mask`` holds and both arrays are finite. SSIM comes from the statistics
    of all of them or, given a ``window``, is the mean over squares of that width in each image.
    """
    if estimate.shape != truth.shape or (
        mask is not None and mask.shape != truth.shape[-mask.ndim :]
    ):
        raise CestError(
            f"Cannot score values of shape {estimate.shape} against a truth of {truth.shape}"
            + ("" if mask is None else f" in a mask of {mask.shape}")
            + ". Give them all on one grid, with the same offsets."
        )
    if window is not None and (window < 3 or window % 2 == 0 or truth.ndim < 2):
        raise CestError("A sliding SSIM needs images, and an odd window of 3 voxels or more.")
    known = np.isfinite(truth) & (True if mask is None else mask.astype(bool))
    used = known & np.isfinite(estimate)
    x, y = estimate[used].astype(float), truth[used].astype(float)
    if not len(y):
        raise CestError("No voxel has both an estimate and a truth. Check the mask.")
    peak = peak or float(np.abs(y).max())
    if peak == 0:
        raise CestError("The truth is zero throughout, so PSNR and SSIM have no scale.")
    error = x - y
    mse, mae = float(error @ error) / len(y), float(np.abs(error).mean())

    def local_mean(values: np.ndarray) -> np.ndarray:
        if window is None:
            return values.mean()
        grid = np.zeros(used.shape)
        grid[used] = values
        return uniform_filter(grid, window, mode="constant", axes=(-2, -1))[used]

    x, y = x / peak, y / peak
    share = local_mean(np.ones(len(y)))  # of each window that lies in the mask
    mean_x, mean_y, xy, squares = (local_mean(v) / share for v in (x, y, x * y, x * x + y * y))
    product, power = mean_x * mean_y, mean_x**2 + mean_y**2
    luminance = (2 * product + _SSIM_C1) / (power + _SSIM_C1)
    structure = (2 * (xy - product) + _SSIM_C2) / (squares - power + _SSIM_C2)
    psnr_db = float(10 * np.log10(peak**2 / mse)) if mse else np.inf
    ssim = float(np.mean(luminance * structure))
    return Scores(mse, mae, psnr_db, ssim, len(y), int(known.sum()) - len(y))


score_map = partial(score_spectra, peak=None)
"""As ``score_spectra``, but the peak of PSNR and SSIM is the truth's largest magnitude."""
