"""Fit a model to many voxels at once."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import ArrayLike

from napari_cest.data.blas import serial_blas
from napari_cest.data.progress import Progress, no_progress, run_in_chunks
from napari_cest.solver import kernel
from napari_cest.solver.lanes import allocate
from napari_cest.solver.tracing import SIGNATURE, Model, compile_for_lanes, jacobian, trace

_CHUNK_VOXELS = 1024
_NEAR_BOUND = 1e-3  # of the span; the solver nears a bound without landing on it
_VALUES_PER_CHUNK = 2**16
_PRODUCTS_PER_CHUNK = 2**19


@dataclass(frozen=True, eq=False)
class Solution:
    """``parameters`` and ``at_bound`` are (parameter, voxel). A failed voxel is NaN.

    ``rmse`` is in the data's unit, without weights or priors. ``covariance`` is (parameter,
    parameter, voxel): 0 for a fixed parameter, and huge for one that nothing determines. It
    knows nothing of the bounds, so it does not hold for a parameter that is ``at_bound``.
    """

    parameters: np.ndarray
    rmse: np.ndarray
    at_bound: np.ndarray
    covariance: np.ndarray | None = None

    @property
    def standard_error(self) -> np.ndarray:
        """(parameter, voxel)."""
        if self.covariance is None:
            raise ValueError("Standard errors need a fit with covariance=True.")
        return np.sqrt(np.diagonal(self.covariance).T)


def least_squares(
    model: Model,
    x: ArrayLike,
    data: np.ndarray,
    *,
    start: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    weights: ArrayLike | None = None,
    prior: tuple[ArrayLike, ArrayLike] | None = None,
    covariance: bool = False,
    progress: Progress = no_progress,
) -> Solution:
    """Minimise each voxel's Σ (weight·residual)² + Σ ((parameter − mean)/SD)².

    A voxel fails if it does not converge, or has fewer points and priors than free parameters.

    Parameters
    ----------
    data
        (point, voxel), of order 1, and NaN where a point is missing.
    start
        (parameter,) or (parameter, voxel).
    lower, upper
        (parameter,), finite. A parameter whose bounds coincide is fixed at its start.
    weights
        1/σ of the noise: one number, (point,) or (point, voxel). 0 or NaN leaves a point out.
    prior
        The mean and SD of Gaussian priors, each shaped like ``start``; they need ``weights``.
        An infinite SD, or NaN, is no prior.
    covariance
        Also estimate that. Without ``weights``, σ comes from each voxel's residuals.
    """
    if prior is not None and (weights is None or np.less_equal(prior[1], 0).any()):
        raise ValueError("Priors need positive SDs, and the data's weights (1/σ) to compare with.")
    if weights is not None and np.less(weights, 0).any():
        raise ValueError("Weights are 1/σ, and cannot be negative.")
    x, lower, upper = _float32(x), _float32(lower), _float32(upper)
    free = lower < upper
    count, voxels = len(lower), data.shape[1]
    parameters = _by_voxel(start, voxels, count).copy()
    np.clip(parameters, np.where(free, lower, -np.inf), np.where(free, upper, np.inf), parameters)
    rmse = np.empty(voxels, np.float32)
    covariances = np.empty((count, count, voxels), np.float32) if covariance else None
    minimize, function = _compile_kernel(), compile_for_lanes(trace(model, free))
    weights = None if weights is None else _by_voxel(weights, voxels, len(x))
    priors = [_by_voxel(values, voxels, count) for values in prior or ()]

    @np.errstate(all="ignore")  # a voxel without data gives 0/0, and fails
    def fit_chunk(chunk: slice) -> None:
        measured, fitted, cost = _float32(data[:, chunk].T), parameters[chunk], rmse[chunk]
        weight = relative = np.empty((0, 0), np.float32)
        if weights is not None:
            weight = weights[chunk]
            if priors:  # a prior is one more measurement, of the parameter itself
                mean, sd = (values[chunk] for values in priors)
                measured, weight = np.hstack([measured, mean]), np.hstack([weight, free / sd])
            measured = _float32(np.where(weight > 0, measured, np.nan))
            weight = np.where(np.isnan(measured), 0, weight)
            # The kernel's damping and tolerances suit weights of order 1.
            relative = _float32(weight / weight[:, : len(x)].mean(axis=1, keepdims=True))
        layout = kernel.layout(count, measured.shape[1])
        workspace = allocate(layout[-1])
        minimize(function, x, measured, relative, lower, upper, workspace, layout, fitted, cost)

        known = ~np.isnan(measured)
        points = known[:, : len(x)].sum(axis=1)
        spare_points = (known.sum(axis=1) if priors else points) - free.sum()
        failed = ~np.isfinite(cost) | (spare_points < 0)
        fitted[failed] = np.nan
        if weights is not None:  # the kernel's cost holds the weights and priors
            cost = np.nansum((measured[:, : len(x)] - predict(model, x, fitted.T).T) ** 2, axis=1)
        if covariances is not None:
            if weights is None:
                variance = np.where(spare_points > 0, cost / spare_points, np.nan)
                weight = known / np.sqrt(np.maximum(variance, 1e-20))[:, None]
            covariances[..., chunk] = _covariance(model, x, fitted, weight, free)
        rmse[chunk] = np.where(failed, np.nan, np.sqrt(cost / np.maximum(points, 1)))

    run_in_chunks(fit_chunk, voxels, size=_CHUNK_VOXELS, progress=progress)
    margin = _NEAR_BOUND * (upper - lower)
    at_bound = free & ((parameters < lower + margin) | (parameters > upper - margin))
    return Solution(parameters.T, rmse, at_bound.T, covariances)


def _covariance(
    model: Model, x: np.ndarray, parameters: np.ndarray, weight: np.ndarray, free: np.ndarray
) -> np.ndarray:
    """(JᵀW²J)⁻¹, in float64. The arguments have a row for each voxel, and priors after points."""
    slopes = jacobian(model, x, parameters.T).T
    if weight.shape[1] > len(x):
        slopes = np.hstack([slopes, np.tile(np.eye(len(free)), (len(slopes), 1, 1))])
    slopes = np.where(weight[..., None] == 0, 0, weight[..., None] * slopes)[..., free]
    information = slopes.mT @ slopes
    # A trace of information keeps the inverse finite where a parameter is undetermined.
    information += np.eye(free.sum()) * (1e-13 * information + 1e-30)
    covariance = np.zeros((len(free), len(free), len(parameters)))
    covariance[np.ix_(free, free)] = np.linalg.inv(information).T
    return np.where(np.isnan(parameters[:, 0]), np.nan, covariance)


def best_solution(solutions: list[Solution]) -> Solution:
    """For each voxel, the solution with the smallest ``rmse``."""
    rmse = np.stack([solution.rmse for solution in solutions])
    best = np.nan_to_num(rmse, nan=np.inf).argmin(axis=0)
    fields = zip(*(vars(solution).values() for solution in solutions), strict=True)
    chosen: list[Any] = [None if field[0] is None else np.choose(best, field) for field in fields]
    return Solution(*chosen)


@np.errstate(all="ignore")
def predict(model: Model, x: ArrayLike, parameters: np.ndarray) -> np.ndarray:
    """The model's float32 values (point, voxel) at ``parameters`` (parameter, voxel)."""
    x, parameters = np.array(x, np.float32), np.array(parameters, np.float32, order="C")
    values = np.empty((len(x), parameters.shape[1]), np.float32)
    size = 1 + _VALUES_PER_CHUNK // (1 + len(x))  # NumPy's temporaries then stay in the cache
    for first in range(0, parameters.shape[1], size):
        chunk = slice(first, first + size)
        values[:, chunk] = model(x[:, None], *parameters[:, chunk])
    return values


def closest_curve(
    data: np.ndarray, curves: np.ndarray, *, progress: Progress = no_progress
) -> tuple[np.ndarray, np.ndarray]:
    """Grid search: each voxel's best of ``curves`` (point, curve), and the scale that fits it."""
    norms = np.linalg.norm(curves, axis=0)
    unit_curves = _float32(curves / norms)
    index, products = np.empty(data.shape[1], np.intp), np.empty(data.shape[1], np.float32)

    def search_chunk(chunk: slice) -> None:
        measured = _float32(data[:, chunk].T)
        measured = np.where(np.isfinite(measured), measured, 0)
        index[chunk] = (measured @ unit_curves).argmax(axis=1)
        products[chunk] = np.einsum("vp,vp->v", measured, unit_curves.T[index[chunk]])

    size = 1 + _PRODUCTS_PER_CHUNK // len(norms)
    with serial_blas():
        run_in_chunks(search_chunk, len(index), size=size, progress=progress)
    return index, products / norms[index]


def _float32(values: ArrayLike) -> np.ndarray:
    return np.require(values, np.float32, ["C", "W"])


def _by_voxel(values: ArrayLike, voxels: int, count: int) -> np.ndarray:
    """One number, (count,) or (count, voxel), as (voxel, count)."""
    return np.broadcast_to(np.asarray(values, np.float32).T, (voxels, count))


@cache
def _compile_kernel() -> Any:
    """Models arrive as function pointers, so one cached kernel serves them all."""
    vector, matrix, layout = types.float32[::1], types.float32[:, ::1], types.intp[::1]
    arguments = vector, matrix, matrix, vector, vector, matrix, layout, matrix, vector
    signature = types.void(types.FunctionType(SIGNATURE), *arguments)
    return njit(signature, cache=True, nogil=True, error_model="numpy")(kernel.minimize)
