"""The floor that magnitude noise leaves under spectra, and its removal."""

from functools import cache

import numpy as np
from scipy.special import i0e, i1e, ndtr

from napari_cest.noise.spatial import blur_in_mask

_NEAR_SDS = 5.0
_SAMPLED_VOXELS = 1000
_FAR_LIMIT = 0.001  # of S0
_ESTIMATE_ERROR_SDS = 0.15
_DARK_SDS, _DARK_BLUR_VOXELS = 1.5, 3.0


def is_magnitude_noise(negative_count: int, denoised: np.ndarray, sd: np.ndarray) -> bool:
    """Whether the noisy values fell below zero far less often than Gaussian noise would make them.

    Interpolation leaves a few negative values in magnitude images, so a few are allowed.
    """
    if negative_count == 0:
        return True
    step = max(1, len(sd) // _SAMPLED_VOXELS)
    expected = step * float(ndtr(-denoised[:, ::step] / sd[::step]).sum())
    return negative_count < 0.1 * expected


def floor_and_variance(
    values: np.ndarray, smoothed: np.ndarray, mask: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The floor under each of (offset, voxel), and its variance as a share of ``sd`` squared.

    Near zero the mean magnitude says little of the signal, so a wider mean of squares is used.
    """
    signal = np.sqrt(((smoothed / sd) ** 2 - 1).clip(0))
    dark = np.flatnonzero((signal < _DARK_SDS).any(axis=1))
    if dark.size:
        squares = blur_in_mask((values[dark] / sd) ** 2 - 2, mask, _DARK_BLUR_VOXELS, hollow=True)
        wide = np.sqrt(squares.clip(0))
        signal[dark] = np.where(wide < _DARK_SDS, wide, signal[dark])
    table = np.linspace(0, 20, 81)
    mean = _rice_mean(table)
    floor = sd * np.interp(signal, table, mean - table, right=0)
    variance = np.interp(signal, table, 2 + table**2 - mean**2, right=1)
    return floor.astype(np.float32), variance.astype(np.float32)


def remove_noise_floor(denoised: np.ndarray, sd: np.ndarray) -> None:
    """Turn mean magnitudes (offset, voxel) into the signals behind them, in place.

    Above 5 SDs, its own or the scan's median, no value moves by more than 0.001. So there a
    region's mean spectrum stays comparable with that of the raw data.
    """
    magnitudes, signals = _inverse_table()
    unit = np.minimum(sd, np.median(sd))
    for frame in denoised:
        near = np.flatnonzero(frame < _NEAR_SDS * unit)
        ratio = frame[near] / sd[near]
        lift = sd[near] * (ratio - np.interp(ratio, magnitudes, signals))
        far_lift = np.minimum(sd**2 / (2 * np.maximum(frame, sd)), _FAR_LIMIT)
        blend = (_NEAR_SDS - frame[near] / unit[near]).clip(max=1)  # over the last SD
        far_lift[near] += (lift - far_lift[near]) * blend
        frame -= far_lift


def _rice_mean(signal: np.ndarray) -> np.ndarray:
    """The mean magnitude of a signal in complex noise, both in SDs."""
    x = signal**2 / 4
    return np.sqrt(np.pi / 2) * ((1 + 2 * x) * i0e(x) + 2 * x * i1e(x))


@cache
def _inverse_table() -> tuple[np.ndarray, np.ndarray]:
    """The expected signal for each estimated mean magnitude, both in SDs.

    The Rice mean is flat at zero, so its plain inverse would amplify the estimate's error.
    """
    signal = np.linspace(0, _NEAR_SDS + 2, 400)
    magnitudes = np.linspace(0, _NEAR_SDS, 100)
    errors = (magnitudes[:, None] - _rice_mean(signal)) / _ESTIMATE_ERROR_SDS
    likelihood = np.exp(-0.5 * errors**2)
    return magnitudes, likelihood @ signal / likelihood.sum(axis=1)
