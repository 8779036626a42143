"""How S0 changes over a scan."""

import numpy as np
from scipy import ndimage

from napari_cest.data.series import CestSeries

_DRIFT_SMOOTHING_VOXELS = 4.0


def first_frame_excess(s0: np.ndarray, times: np.ndarray) -> float:
    """The first S0's brightness over what the later ones predict; 1 if they cannot say."""
    levels = s0.mean(axis=1, dtype=float)
    if len(s0) < 2 or times[0] > 0:
        return 1.0
    if times[1] <= 2:
        return float(levels[0] / levels[1])
    if np.ptp(times[1:]) < times[1]:
        return 1.0
    return float(levels[0] / np.polynomial.Polynomial.fit(times[1:], levels[1:], 1)(0))


def divide_by_drifting_s0(
    z: np.ndarray, s0: np.ndarray, times: np.ndarray, series: CestSeries, *, follow: bool
) -> float | None:
    """Divide ``z`` in place by S0 at each frame's time, and return the drift.

    The drift is smoothed in space. Taken voxel by voxel, the noise of single S0 frames would
    tilt each spectrum, and so reach MTRasym in a form that no denoiser can remove.
    """
    mean_s0 = s0.mean(axis=0)
    z /= mean_s0
    groups = np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > 1) + 1)
    if len(groups) < 2:
        return None
    anchors = np.stack([s0[group].mean(axis=0) for group in groups])
    if follow:
        sigma = (0, 0, _DRIFT_SMOOTHING_VOXELS, _DRIFT_SMOOTHING_VOXELS)
        smooth = ndimage.gaussian_filter(series.unmask(np.vstack([mean_s0, anchors]), 0), sigma)
        gains = smooth[1:, series.inside] / smooth[0, series.inside]
        clock = _clock(series)
        anchor_times = [clock[times[group]].mean() for group in groups]
        positions = np.interp(clock, anchor_times, range(len(groups)))
        for frame, position in zip(z, positions.tolist(), strict=True):
            before = min(int(position), len(groups) - 2)
            frame /= gains[before] + (position - before) * (gains[before + 1] - gains[before])
    return float(np.ptp(anchors.mean(axis=1)) / mean_s0.mean())


def _clock(series: CestSeries) -> np.ndarray:
    """Each frame's time if the files state it, and otherwise its place in the order."""
    acquisition = series.acquired
    if acquisition and (np.diff(acquisition.time_s) > 0).all():
        return acquisition.time_s
    return np.arange(len(series.values))
