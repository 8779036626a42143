"""A scan's noise, measured in the scan: its map, its correlation, and the part that S0 adds."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter
from scipy.special import polygamma

from napari_cest.denoisers.components import Components, estimate_noise_sd
from napari_cest.denoisers.noise_rank import FEW_OFFSETS
from napari_cest.denoisers.spectra import Estimate, Spectra

NOISELESS_SD = 1e-6  # the rounding of float32
_SAMPLES_PER_ESTIMATE = 400  # gives the local SD to 3.5 %
_CORRELATION_FRAMES = 8
_FEW_PAIRS = 100
_MOST_FAINT_SIGNAL = 0.1  # as a share of what the components leave
_VOXELS_PER_CHUNK = 8192


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of Z-spectra.

    Attributes
    ----------
    sd
        For each voxel, as a fraction of its S0.
    correlation
        Between voxels 1 and 2 apart along y, then along x. Zero-filling causes it.
    s0_share
        The noise variance of S0 over that of one frame: 1 for a single S0 frame, and 0 for an
        exact or unknown one.
    """

    sd: np.ndarray
    correlation: np.ndarray
    s0_share: float


def left_alone(spectra: Spectra, noise_sd: float) -> Estimate:
    """What a denoiser returns for a scan whose noise is below ``NOISELESS_SD``."""
    return Estimate(spectra.values, noise_sd, "found no noise to remove")


def measure_noise(spectra: Spectra, components: Components) -> NoiseModel:
    """Measure the noise in what the signal's components leave of each spectrum."""
    offset_count, voxel_count = spectra.values.shape
    if min(offset_count, voxel_count) < FEW_OFFSETS:
        sd = np.full(voxel_count, estimate_noise_sd(spectra, components), np.float32)
        return NoiseModel(sd.clip(NOISELESS_SD / 2), np.zeros(4), 0.0)
    rank = min(components.signal_rank, 2 * min(offset_count, voxel_count) // 3)
    frames = np.linspace(0, offset_count - 1, _CORRELATION_FRAMES).astype(int)
    energy = np.empty(voxel_count, np.float32)
    samples = np.empty((len(frames), voxel_count), np.float32)
    signal = components.vectors[:, :rank]
    for start in range(0, voxel_count, _VOXELS_PER_CHUNK):
        chunk = slice(start, start + _VOXELS_PER_CHUNK)
        rest = spectra.values[:, chunk] - components.mean
        rest -= signal @ (signal.T @ rest)
        energy[chunk], samples[:, chunk] = np.einsum("ov,ov->v", rest, rest), rest[frames]
    freedom = offset_count - rank
    variance = energy * (voxel_count / (voxel_count - 1 - rank) / freedom)
    variance = variance.clip(max(NOISELESS_SD**2 / 4, 1e-4 * float(np.median(variance))))
    near, far = np.split(_correlation(samples / np.sqrt(variance), spectra.mask), 2, axis=1)
    faint_signal = float(np.clip(far.mean(), 0, _MOST_FAINT_SIGNAL))  # noise does not reach so far
    correlation = np.clip((near.ravel() - faint_signal) / (1 - faint_signal), -0.3, 0.95)
    sd = np.sqrt(_variance_map(variance * (1 - faint_signal), freedom, correlation, spectra))
    return NoiseModel(sd, correlation, _s0_share(spectra, components, sd, correlation))


def _on_grid(values: np.ndarray, mask: np.ndarray, fill: float = 0.0) -> np.ndarray:
    grid = np.full(mask.shape, fill, np.float32)
    grid[mask] = values
    return grid


def _correlation(samples: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(axis, lag) of (frame, voxel): along y and x, at two short lags and two long ones."""
    images = np.stack([_on_grid(sample, mask) for sample in samples])
    power = max(float(np.mean(samples**2)), 1e-12)
    lags = []
    for frames, inside in ((images.swapaxes(2, 3), mask.swapaxes(1, 2)), (images, mask)):
        for lag in (1, 2, 4, 5):
            pairs = len(images) * np.count_nonzero(inside[..., lag:] & inside[..., :-lag])
            product = np.einsum("fsyx,fsyx->fsy", frames[..., lag:], frames[..., :-lag]).sum()
            lags.append(product / (power * (pairs + _FEW_PAIRS)))
    return np.reshape(lags, (2, -1))


def _variance_map(
    variance: np.ndarray, freedom: int, correlation: np.ndarray, spectra: Spectra
) -> np.ndarray:
    """Smooth each voxel's ``variance``, but no more than its own scatter calls for.

    Division by S0 prints the anatomy on the noise, so where S0 explains the variance it is
    taken out before smoothing. Noise that was added to Z-spectra does not follow S0.
    """
    mask = spectra.mask
    shared_voxels = np.prod(1 + 2 * (correlation.reshape(2, 2) ** 2).sum(axis=1))
    width = np.sqrt(_SAMPLES_PER_ESTIMATE * shared_voxels / (4 * np.pi * freedom))

    def blur(values: np.ndarray) -> np.ndarray:
        return gaussian_filter(_on_grid(values, mask), (0, width, width), mode="constant")[mask]

    cover = blur(np.ones_like(variance))
    shapes = [1.0] if spectra.s0 is None else [1.0, (spectra.s0 / np.median(spectra.s0)) ** 2]
    fits = [blur(variance * shape) / (cover * shape) for shape in shapes]
    spreads = [float(np.var(np.log(variance / fit))) for fit in fits]
    smooth = fits[int(np.argmin(spreads))]
    by_chance = float(polygamma(1, freedom / 2))
    trust = 1 - by_chance / max(min(spreads), by_chance)
    return smooth * (variance / smooth) ** trust


def _s0_share(
    spectra: Spectra, components: Components, sd: np.ndarray, correlation: np.ndarray
) -> float:
    """Noise that raises S0 lowers the whole spectrum, so their finest details are opposed."""
    if spectra.s0 is None:
        return 0.0
    mask = spectra.mask

    def corners(values: np.ndarray) -> list[np.ndarray]:
        grid = _on_grid(values, mask, np.nan)
        return [grid[:, 1:, 1:], grid[:, :-1, :-1], grid[:, 1:, :-1], grid[:, :-1, 1:]]

    level = (components.mean[:, 0] @ spectra.values).clip(1e-6)
    unit = sum(corners(sd)) / 2 * np.sqrt((1 - correlation[0]) * (1 - correlation[2]))
    in_z, in_s0 = (
        (a + b - c - d) / unit for a, b, c, d in map(corners, np.log([level, spectra.s0]))
    )
    known = np.isfinite(in_z + in_s0)
    if known.sum() < _FEW_PAIRS:
        return 0.0
    # Their sum is free of S0's noise, so it shows where anatomy would confound them.
    anatomy = uniform_filter(np.where(known, abs(in_z + in_s0), 0), (1, 2, 2))[known]
    flat = anatomy <= np.median(anatomy)
    return float(np.clip(-np.mean((in_z * in_s0)[known][flat]), 0, 1))
