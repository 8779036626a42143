"""Telling the spectra that a fit explains from those that it does not."""

import numpy as np

_WATER_PPM = 1.4  # nearer, no sum of Lorentzians is exact, and no solute is read
_SPOILING_Z = 0.015  # about half of amide's line in tissue
_SPOILING_WATER_Z = 0.04
_CLEAR_OF_NOISE = 1.5
_STEP_PER_SD = 2 / np.sqrt(np.pi)  # the mean distance between two draws of noise
_FAT_Z = 0.3


def away_from_water(offsets_ppm: np.ndarray) -> np.ndarray:
    """The offsets at which solutes are read, or all if there are too few of those."""
    away = np.abs(offsets_ppm) > _WATER_PPM
    return away if away.sum() >= 8 else np.ones_like(away)


def may_be_spoiled(rmse: np.ndarray, offsets_ppm: np.ndarray) -> np.ndarray:
    """The voxels whose residual is large enough for ``is_spoiled`` to be worth asking."""
    return rmse > _SPOILING_Z * np.sqrt(away_from_water(offsets_ppm).mean())


def is_spoiled(offsets_ppm: np.ndarray, residuals: np.ndarray, noise_sd: float = 0.0) -> np.ndarray:
    """Which of ``residuals`` (offset, voxel) are large in themselves, and more than noise.

    A misfit changes slowly from offset to offset, and noise does not. Steps over two offsets
    measure the noise, since B0 correction makes neighbours share it. A denoiser leaves smooth
    noise, so the scan's ``noise_sd`` before it sets a floor.
    """
    away = residuals[away_from_water(offsets_ppm)]
    noise = np.maximum(_mean(np.abs(away[2:] - away[:-2])) / _STEP_PER_SD, noise_sd / 2)
    flanks, overall = _mean(away**2), _mean(residuals**2)
    at_solutes = (flanks > _SPOILING_Z**2 + noise**2) & (flanks > (_CLEAR_OF_NOISE * noise) ** 2)
    at_water = (overall > _SPOILING_WATER_Z**2) & (overall > (2 * _CLEAR_OF_NOISE * noise) ** 2)
    return at_solutes | at_water


def is_fat(z_at_water: np.ndarray, water: np.ndarray, noe: np.ndarray) -> np.ndarray:
    """Fat keeps its signal when water is saturated, and its own dip passes for a huge NOE."""
    return (z_at_water > _FAT_Z) & (noe > water / 2)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the offsets that have a value."""
    known = np.isfinite(values)
    return np.where(known, values, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
