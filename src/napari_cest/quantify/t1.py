"""T1 in seconds, from a T1 map, an R1 map or a series."""

from functools import partial

import numpy as np
from scipy import ndimage

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import RelaxationSeries
from napari_cest.data.series import Map, Note
from napari_cest.solver.least_squares import (
    Solution,
    best_solution,
    closest_curve,
    least_squares,
    predict,
)
from napari_cest.solver.tracing import Model

_T1_RANGE_S = 0.01, 20.0
_TYPICAL_T1_S = 0.05, 10.0  # a map's median; a thousandfold apart, s and ms cannot overlap
_POSSIBLE_T1_S = 0.1, 10.0  # fat has 0.25 s or more, and pure water 5 s or less
_LONE_RATIO = 4
_WORST_RESIDUAL = 0.1  # of the peak signal
_ROUNDING = 0.005
_CHECKED_VOXELS = 200
_R1_GRID = 1 / np.geomspace(*_T1_RANGE_S, 48)
_R1_BOUNDS = _R1_GRID.min(), _R1_GRID.max()
_FORMULAS = {
    "inversion": "inversion recovery, |c·(1 − r·exp(−TI/T1))|",
    "saturation": "saturation recovery, c·(1 − r·exp(−t/T1))",
    "look-locker": "Look-Locker, T1*·(r − 1) from |c·(1 − r·exp(−t/T1*))|",
    "flip-angle": "variable flip angle, c·sin θ·(1 − E)/(1 − E·cos θ) with E = exp(−TR/T1)",
}


def t1_from_map(values: np.ndarray, mask: np.ndarray, *, rate: bool = False) -> Map:
    """T1 from a T1 map in s or ms or, with ``rate``, an R1 map in 1/s or 1/ms.

    Parameters
    ----------
    values, mask
        Both (slice, y, x). The unit follows from the median in the mask.

    Returns
    -------
    Map
        In seconds. NaN outside the mask, and where T1 is impossible.

    Examples
    --------
    >>> t1_ms = np.full((1, 4, 4), 1500.0)
    >>> nc.t1_from_map(t1_ms, mask=t1_ms > 0).values.max().item()
    1.5
    """
    name = "R1" if rate else "T1"
    given = np.where(mask & np.isfinite(values) & (values > 0), values, np.nan).astype(np.float32)
    if np.isnan(given).all():
        raise CestError(f"The {name} map has no positive value inside the mask. Check the file.")
    median = float(np.nanmedian(given))
    times, typical = (1 / given.astype(float), 1 / median) if rate else (given, median)
    for unit, per_second in (("s", 1), ("ms", 1000)):
        if _TYPICAL_T1_S[0] <= typical / per_second <= _TYPICAL_T1_S[1]:
            read_as = f"1/{unit}" if rate else unit
            note = Note(f"Read the {name} map as {read_as} (median {median:.4g}).")
            t1_s, dropped = _possible(times / per_second)
            return Map(
                t1_s, "T1", "s", "1/R1" if rate else "as given", (note, *dropped), role="field"
            )
    units = "1/s nor 1/ms" if rate else "s nor ms"
    raise CestError(
        f"The {name} map's median is {median:.4g}, which is plausible in neither {units}. "
        "Rescale it, or check that it is the right file."
    )


def _possible(t1_s: np.ndarray) -> tuple[np.ndarray, list[Note]]:
    """NaN where a fit has failed: one T1 near 0 would outweigh a whole region's AREX."""
    known = np.isfinite(t1_s)
    if not known.any():
        return t1_s.astype(np.float32), []
    typical_s = np.median(t1_s[known])
    # Tissue with a short T1 spans several voxels, so compare with the second shortest of 3 × 3.
    filled, window = np.where(known, t1_s, typical_s), (1, 3, 3)[-t1_s.ndim :]
    around = ndimage.rank_filter(filled, 1, window, mode="constant", cval=typical_s)
    is_lone = t1_s < np.minimum(around, typical_s) / _LONE_RATIO
    shortest_s, longest_s = _POSSIBLE_T1_S
    impossible = is_lone | (t1_s < min(shortest_s, typical_s / 2)) | (t1_s > longest_s)
    notes = [Note(f"Voxels with an impossible T1 are NaN: {impossible.sum():,}.")]
    return np.where(impossible, np.nan, t1_s).astype(np.float32), notes if impossible.any() else []


def recovery(time_s: np.ndarray, level: float, depth: float, r1: float) -> np.ndarray:
    """The signed signal after a saturation (``depth`` 1) or an inversion (``depth`` 2)."""
    return level * (1 - depth * np.exp(-time_s * r1))


def spoiled_gradient_echo(nominal: np.ndarray, level: float, log_q: float, b1: float) -> np.ndarray:
    """The signal at ``nominal`` flip angles in radians, with q = E/(1 − E) and E = exp(−TR/T1)."""
    angle = nominal * b1
    one_minus_cos = 2 * np.sin(angle / 2) ** 2  # 1 − cos would lose its digits at small angles
    return level * np.sin(angle) / (1 + np.exp(log_q) * one_minus_cos)


def fit_t1(
    frames: np.ndarray,
    relaxation: RelaxationSeries,
    mask: np.ndarray,
    *,
    relative_b1: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> Map:
    """Fit T1 to a series of recovery times or flip angles.

    Parameters
    ----------
    frames
        Magnitudes (frame, slice, y, x), on any scale.
    relaxation
        The kind of series, with each frame's time in seconds or angle in degrees.
    mask, relative_b1
        (slice, y, x). B1, as a fraction of the nominal, corrects flip angles.

    Returns
    -------
    Map
        In seconds. NaN outside the mask, where the fit fails, and where T1 is impossible.

    Examples
    --------
    >>> times_s = np.array([0.1, 0.5, 1, 2, 5])
    >>> frames = abs(1 - 2 * np.exp(-times_s / 1.5)).reshape(5, 1, 1, 1)
    >>> t1 = nc.fit_t1(frames, nc.RelaxationSeries("inversion", times_s), mask=frames[0] > 0)
    >>> round(t1.values.item(), 2)
    1.5
    """
    method = relaxation.method
    if len(relaxation.values) != len(frames):
        raise CestError(
            f"The T1 series has {len(frames)} frames but {len(relaxation.values)} times or "
            "angles. Give one for each frame."
        )
    needed = 3 if method in ("inversion", "look-locker") else 2
    if len(np.unique(relaxation.values)) < needed or np.min(relaxation.values) < 0:
        raise CestError(
            f"This T1 fit needs at least {needed} different, positive times or angles. "
            "Check the list (t1_times)."
        )

    listed, signal = np.asarray(relaxation.values), np.abs(frames[:, mask])
    peak = signal.max(axis=0)
    signal = signal / np.where(np.isfinite(peak) & (peak > 0), peak, np.nan)
    b1 = np.ones(signal.shape[1]) if relative_b1 is None else relative_b1[mask]

    def fit(x: np.ndarray, voxels: slice, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(x)
        x, ordered = x[order], signal[order, voxels]
        if method == "flip-angle":
            return _fit_flip_angles(x, ordered, relaxation.tr_s, b1[voxels], progress)
        return _fit_recovery(x, ordered, method, progress)

    t1_s, rmse = fit(listed, slice(None), progress)
    residual = _typical(rmse)
    some = slice(None, None, 1 + len(rmse) // _CHECKED_VOXELS)
    other_orders = listed[::-1], np.sort(listed), np.sort(listed)[::-1]
    least = min(_typical(fit(x, some, no_progress)[1]) for x in other_orders)
    if np.isfinite(residual) and residual > min(_WORST_RESIDUAL, 2 * least + _ROUNDING):
        better = " and fits in another order" if least < residual / 2 else ""
        raise CestError(
            f"The T1 fit misses a typical voxel's frames by {residual:.0%} of their peak{better}. "
            "Check the kind of series (t1_method), and that its times are in the frames' order "
            "(t1_times)."
        )
    notes = [Note(f"Fitted T1 to {len(listed)} frames of {_FORMULAS[method].split(',')[0]}.")]
    if method == "flip-angle" and relative_b1 is None:
        notes.append(Note("Without a B1 map, a 10 % error in B1 is 20 % in T1.", warning=True))
    found = (t1_s > _T1_RANGE_S[0]) & (t1_s < 0.99 * _T1_RANGE_S[1])
    values = np.full(mask.shape, np.nan, np.float32)
    values[mask] = np.where(found & (rmse < max(_WORST_RESIDUAL, 3 * residual)), t1_s, np.nan)
    values, dropped = _possible(values)
    return Map(values, "T1", "s", _FORMULAS[method], (*notes, *dropped), role="field")


def _typical(rmse: np.ndarray) -> float:
    return float(np.median(rmse[np.isfinite(rmse)])) if np.isfinite(rmse).any() else np.inf


def _fit_recovery(
    times_s: np.ndarray, signal: np.ndarray, method: str, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """T1 in seconds, and the RMS residual."""
    fit = partial(_fit_from_grid, recovery, times_s, progress=progress)
    if method == "saturation":
        # A pulse seldom saturates fully, and it takes a third time to measure by how much.
        least, most = (0.5, 1.2) if len(np.unique(times_s)) > 2 else (1, 1)
        bounds = (0, least, _R1_BOUNDS[0]), (100, most, _R1_BOUNDS[1])
        solution = fit(signal, [1.0], _R1_GRID, *bounds)
        return 1 / solution.parameters[2], solution.rmse
    # Magnitudes hide the sign, and the darkest point may lie on either side of the null.
    position = np.arange(len(times_s))[:, None] - np.nan_to_num(signal).argmin(axis=0)
    depths = [1.6, 2.0] if method == "inversion" else [2.0, 3.0, 5.0]
    bounds = (0, 0.5, _R1_BOUNDS[0]), (10, 3 if method == "inversion" else 20, _R1_BOUNDS[1])
    best = best_solution(
        [
            fit(np.where(position < last, -signal, signal), depths, _R1_GRID, *bounds)
            for last in (0, 1)
        ]
    )
    _, depth, rate = best.parameters
    return (1 if method == "inversion" else depth - 1) / rate, best.rmse


def _fit_flip_angles(
    angles_deg: np.ndarray,
    signal: np.ndarray,
    tr_s: float | None,
    relative_b1: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    if not tr_s:
        raise CestError("A variable flip angle series needs its repetition time (t1_tr).")
    log_ratios = -np.log(np.expm1(np.minimum(tr_s * _R1_GRID, 20)))
    solution = _fit_from_grid(
        spoiled_gradient_echo,
        np.radians(angles_deg),
        signal,
        log_ratios,
        [1.0],
        (0, log_ratios.min(), 1),
        (500, log_ratios.max(), 1),
        held=relative_b1,
        progress=progress,
    )
    return tr_s / np.log1p(np.exp(-solution.parameters[1])), solution.rmse


def _fit_from_grid(
    model: Model,
    x: np.ndarray,
    signal: np.ndarray,
    seconds: np.ndarray | list[float],
    thirds: np.ndarray | list[float],
    lower: tuple[float, ...],
    upper: tuple[float, ...],
    *,
    held: np.ndarray | None = None,
    progress: Progress,
) -> Solution:
    """Fit a model whose first parameter is its scale, from a grid over the other two."""
    grid = np.reshape(np.meshgrid([1.0], seconds, thirds), (3, -1))
    index, scale = closest_curve(signal, predict(model, x, grid))
    start = np.stack([scale, grid[1, index], grid[2, index] if held is None else held])
    return least_squares(model, x, signal, start=start, lower=lower, upper=upper, progress=progress)
