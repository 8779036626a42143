"""How noise varies over the image, and how much of it neighbouring voxels share.

Arrays hold the voxels of ``mask``, (slice, y, x), along their last axis.
"""

import numpy as np
from scipy.linalg import toeplitz
from scipy.ndimage import find_objects, gaussian_filter, uniform_filter
from scipy.special import polygamma

LAGS = 9  # voxels 0 to 8 apart
_FAR_LAGS = slice(4, None)  # noise does not reach so far
_FEW_PAIRS = 100
_FEWEST_IMAGES, _ENOUGH_VALUES = 8, 500_000  # for a correlation
_LEAST_CORRELATION = 0.03
_MOST_FAINT_SIGNAL = 0.1
_SAMPLES_PER_ESTIMATE = 400  # gives the local SD to 3.5 %


def on_grid(values: np.ndarray, mask: np.ndarray, fill: float = 0.0) -> np.ndarray:
    """From (..., voxel) to (..., slice, y, x)."""
    grid = np.full((*values.shape[:-1], *mask.shape), fill, np.float32)
    for row in np.ndindex(values.shape[:-1]):  # several times faster than one index over all
        grid[row][mask] = values[row]
    return grid


def blur_in_mask(
    rows: np.ndarray, mask: np.ndarray, sd_voxels: float, *, hollow: bool = False
) -> np.ndarray:
    """Blur each row of (image, voxel) within slices, letting nothing in from outside.

    A ``hollow`` blur leaves out the voxel's own value, and with it its noise, unless it is alone.
    """
    own_weight = 0.99 / (2 * np.pi * sd_voxels**2) if hollow else 0

    def blur(row: np.ndarray) -> np.ndarray:
        image = gaussian_filter(on_grid(row, mask), sd_voxels, mode="constant", axes=(1, 2))
        return image[mask] - own_weight * row

    return np.stack([blur(row) for row in rows]) / blur(np.ones_like(rows[0]))


def noise_correlation(residuals: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, float]:
    """The correlation of the noise in (image, voxel), and the share of the variance that it has.

    The correlation is (axis, lag). What is still correlated at long lags is faint signal.
    """
    stride = min(residuals.size // _ENOUGH_VALUES, len(residuals) // _FEWEST_IMAGES)
    rows = residuals[:: max(1, stride)]
    mask = mask[find_objects(mask.astype(np.uint8))[0]]
    images = on_grid(rows, mask)
    variance = max(float(np.mean(rows**2)), 1e-12)
    lags = np.ones((3, LAGS))
    for axis in range(3):
        along, inside = np.moveaxis(images, axis + 1, 0), np.moveaxis(mask, axis, 0)
        for lag in range(1, LAGS):
            pairs = len(rows) * np.count_nonzero(inside[lag:] & inside[:-lag])
            product = np.einsum("aibc,aibc->ai", along[lag:], along[:-lag]).sum()
            lags[axis, lag] = product / (variance * (pairs + _FEW_PAIRS))  # few pairs count little
    faint_signal = float(np.clip(lags[1:, _FAR_LAGS].mean(), 0, _MOST_FAINT_SIGNAL))
    correlation = (lags - faint_signal) / (1 - faint_signal)
    correlation[(abs(correlation) < _LEAST_CORRELATION) | (lags == 0)] = 0
    correlation[:, 1:] = correlation[:, 1:].clip(-0.3, 0.95)
    return correlation, 1 - faint_signal


def voxels_per_sample(correlation: np.ndarray) -> float:
    """How many voxels of this correlation, (axis, lag), count as one independent sample."""
    return float(np.prod(1 + 2 * (correlation[:, 1:] ** 2).sum(axis=1)))


def correlating_matrix(lags: np.ndarray, size: int) -> np.ndarray:
    """The matrix that gives ``size`` values of white noise these correlations."""
    variances, waves = np.linalg.eigh(toeplitz(np.pad(lags, (0, size))[:size]))
    return (waves * np.sqrt(variances.clip(0)) @ waves.T).astype(np.float32)


def smooth_variance(
    variance: np.ndarray,
    freedom: int,
    correlation: np.ndarray,
    mask: np.ndarray,
    s0: np.ndarray | None,
) -> np.ndarray:
    """Smooth each voxel's ``variance``, of ``freedom`` degrees, as far as its scatter calls for.

    Division by S0 prints the anatomy on the noise, so where S0 explains the variance it is
    taken out before smoothing. Noise that was added to Z-spectra does not follow S0.
    """
    voxels_needed = _SAMPLES_PER_ESTIMATE * voxels_per_sample(correlation[1:]) / freedom
    width = np.sqrt(voxels_needed / (4 * np.pi))  # a Gaussian averages 4πσ² voxels
    scales = np.ones((1, len(variance)), np.float32)
    if s0 is not None:
        scales = np.vstack([scales, (s0 / np.median(s0)) ** 2], dtype=np.float32)
    candidates = blur_in_mask(variance * scales, mask, width) / scales
    scatter = np.log(variance / candidates).var(axis=1)
    smooth = candidates[scatter.argmin()]
    by_chance = float(polygamma(1, freedom / 2))  # the variance of the log of a χ² variable
    trust = 1 - by_chance / max(float(scatter.min()), by_chance)
    return smooth * (variance / smooth) ** trust


def measure_s0_share(
    brightness: np.ndarray,
    s0: np.ndarray,
    sd: np.ndarray,
    correlation: np.ndarray,
    mask: np.ndarray,
) -> float:
    """The noise variance of S0 over that of a frame, whose SD is ``sd``.

    Noise that raises S0 lowers the ``brightness`` of the whole spectrum, so the finest details
    of the two images are opposed.
    """

    def corners(values: np.ndarray) -> list[np.ndarray]:
        grid = on_grid(values, mask, np.nan)
        return [grid[:, 1:, 1:], grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, :-1, 1:]]

    detail_sd = sum(corners(sd)) / 2 * np.sqrt(np.prod(1 - correlation[1:, 1]))

    def detail(values: np.ndarray) -> np.ndarray:
        a, b, c, d = corners(np.log(values))
        return (a + b - c - d) / detail_sd

    in_z, in_s0 = detail(brightness.clip(1e-6)), detail(s0)
    known = np.isfinite(in_z + in_s0)
    if known.sum() < _FEW_PAIRS:
        return 0.0
    # Their sum is free of S0's noise, so it shows where anatomy would confound them.
    anatomy = uniform_filter(np.where(known, abs(in_z + in_s0), 0), (1, 2, 2))[known]
    flat = anatomy <= np.median(anatomy)
    return float(np.clip(-np.mean((in_z * in_s0)[known][flat]), 0, 1))
