"""What a researcher would otherwise run. Loops are timed on a sample, and scaled to the scan."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.optimize import curve_fit, minimize_scalar
from skimage.registration import phase_cross_correlation
from skimage.restoration import denoise_nl_means
from timing import seconds

_NOISE_SD = 0.01


def scipy_loop(model, x, data, starts, bounds, **settings):
    """Seconds per voxel, and each voxel's mean squared residual."""
    errors, started = np.full(data.shape[1], np.nan), time.perf_counter()
    for voxel, (y, start) in enumerate(zip(data.T.astype(float), starts, strict=True)):
        try:
            found = curve_fit(model, x, y, start, bounds=bounds, **settings)[0]
        except RuntimeError:
            continue
        errors[voxel] = np.mean((model(x, *found) - y) ** 2)
    return (time.perf_counter() - started) / data.shape[1], errors


def scipy_pools(model, offsets_ppm, spectra):
    """``scipy_loop`` with the starts and bounds of a ``PoolModel``."""
    start, lower, upper = model.table
    free = lower < upper

    def lorentzians(x, *values):
        parameters = start.copy()
        parameters[free] = values
        amplitude, centre, width = parameters[:-1].reshape(-1, 3).T
        return parameters[-1] - (amplitude / (1 + 4 * ((x[:, None] - centre) / width) ** 2)).sum(1)

    starts = [start[free]] * spectra.shape[1]
    return scipy_loop(lorentzians, offsets_ppm, spectra, starts, (lower[free], upper[free]))


def some_spectra(z, count):
    spectra = z.spectra()
    whole = np.flatnonzero(np.isfinite(spectra).all(axis=0))
    return spectra[:, np.random.default_rng(0).choice(whole, count)].astype(float)


def fit_seconds(z, model):
    return scipy_pools(model, z.offsets_ppm, some_spectra(z, 100))[0] * z.inside.sum()


def b0_seconds(z):
    """Maximum symmetry on a spline, then the shift by PCHIP."""
    x, spectra = z.offsets_ppm, some_spectra(z, 100)
    near = np.abs(x) <= 2

    def correct(y):
        spline = CubicSpline(x, y)
        found = minimize_scalar(
            lambda centre: np.mean((y[near] - spline(2 * centre - x[near])) ** 2),
            bounds=(-1, 1),
            options={"xatol": 1e-3},
        )
        return PchipInterpolator(x, y)(x + found.x)

    return seconds(lambda: [correct(y) for y in spectra.T]) / 100 * z.inside.sum()


def motion_seconds(raw):
    """Shifts alone, and without resampling."""
    frames = raw.values.squeeze()
    each = [
        seconds(phase_cross_correlation, frames[0], frame, upsample_factor=20)
        for frame in frames[1:6]
    ]
    return np.median(each) * len(frames)


def svd_seconds(z):
    spectra = np.nan_to_num(z.spectra().T)

    def truncate():
        left, values, right = np.linalg.svd(spectra - spectra.mean(axis=0), full_matrices=False)
        return left[:, :8] * values[:8] @ right[:8]

    return seconds(truncate)


def _on_frames(z, denoise, count):
    frames = np.nan_to_num(z.values[:count, z.geometry.shape[0] // 2])
    return min(seconds(denoise, frame) for frame in frames) * len(z.values) * z.geometry.shape[0]


def nlm_seconds(z):
    return _on_frames(z, lambda f: denoise_nl_means(f, 5, 6, h=_NOISE_SD, sigma=_NOISE_SD), 5)


def bm3d_seconds(z):
    from bm3d import bm3d

    return _on_frames(z, lambda frame: bm3d(frame, _NOISE_SD), 2)


def dcm2niix_seconds(source, folder):
    from dcm2niix import bin_path

    words = [bin_path, "-z", "y", "-o", Path(folder), source]
    return seconds(subprocess.run, words, check=True, stdout=subprocess.DEVNULL, stderr=sys.stderr)
