"""What a denoiser got wrong and what it removed, judged against the scan's own noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_cest.data.series import CestSeries
from napari_cest.noise.model import NoiseModel
from napari_cest.noise.spatial import blur_in_mask

_STEPS = 0.2, -0.04  # of the noise; small steps are drowned by the many jumps of patch matching
_JUMP = 2.0  # a smooth method's response has less energy than the noise that it passes
_LEAST_SHARE_OF_PASSED = 0.5  # the noise that passes is error, whatever else is
_ROUGH_BELOW, _ROUGH_SCATTERS = 0.01, 4
_STRUCTURE_BLUR_VOXELS = 1.5
_FLOOR_SDS = 0.15

Rerun = Callable[[CestSeries], CestSeries]
"""The denoiser under test."""


@dataclass(frozen=True)
class ErrorEstimate:
    """``is_rough`` says that the error hardly exceeds the doubt in the noise's variance."""

    mse: float
    is_rough: bool


def estimate_error(
    z: CestSeries, denoised: CestSeries, noise: NoiseModel, rerun: Rerun
) -> ErrorEstimate:
    """Monte-Carlo SURE (Ramani, Blu and Unser 2008), for noise of any covariance.

    The error is the energy removed, less the noise's, plus twice the noise that passes. Every
    method meets the same probe, so that chance moves their scores together. A probe that tips a
    method into keeping another number of components measures that jump, so a smaller one follows.
    """
    probe, in_s0 = noise.draw(np.random.default_rng(0))
    output = noise.select(denoised.values)
    responses = []
    for step in _STEPS:
        nudged = noise.add(z, step * probe, step * in_s0)
        response = (noise.select(rerun(nudged).values) - output) / step
        energy, passed = (float(np.mean(response * v, dtype=float)) for v in (response, probe))
        responses.append((energy, passed))
        if energy <= _JUMP * passed:
            break
    _, passed = min(responses)
    removed = float(np.mean((noise.select(z.values) - noise.floor - output) ** 2, dtype=float))
    mse, least = removed - noise.variance + 2 * passed, _LEAST_SHARE_OF_PASSED * abs(passed)
    doubt = max(least, _ROUGH_BELOW * noise.variance, _ROUGH_SCATTERS * _s0_scatter(noise))
    return ErrorEstimate(max(mse, least), mse < doubt)


def _s0_scatter(noise: NoiseModel) -> float:
    """The SD between scans of S0's part in the noise's variance: it is one draw for each voxel."""
    parts = np.mean((noise.smoothed * noise.s0_sd) ** 2, axis=0, dtype=float)
    return float(np.sqrt(2 * np.mean(parts**2) / noise.independent_voxels))


def residual_structure(z: CestSeries, denoised: CestSeries, noise: NoiseModel) -> float:
    """The strongest smooth pattern in what was removed, over the strongest in pure noise."""
    scale = np.median(noise.value_sd, axis=0)
    # Noise in S0 lies along the spectrum, where it would hide every other pattern.
    along = noise.smoothed.mean(axis=1) * np.median(noise.s0_sd / scale)
    power = float(along @ along)
    shrink = (1 - (1 + power) ** -0.5) / max(power, 1e-12)
    counts = noise.floor < _FLOOR_SDS * scale  # taking the noise floor off is no fault

    def strongest(rows: np.ndarray) -> float:
        smooth = blur_in_mask(counts * rows / scale, noise.mask, _STRUCTURE_BLUR_VOXELS)
        smooth -= shrink * np.outer(along, along @ smooth)
        return float(np.sqrt(np.linalg.eigvalsh(smooth @ smooth.T)[-1]))

    by_chance = strongest(noise.draw(np.random.default_rng(1))[0])
    return strongest(noise.select(z.values - denoised.values)) / by_chance if by_chance else np.nan
