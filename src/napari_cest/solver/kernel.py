"""Bounded Levenberg–Marquardt, with one voxel in each SIMD lane.

Bounds are handled from the inside, after Coleman and Li (1996): a parameter is damped by its
gradient over its distance to the bound ahead, and goes at most part of the way there. Simply
clipping to the bound lets a weak pool's amplitude hit zero early, after which its centre and
width have no gradient and the fit stays in a poorer minimum.

A lane that finishes takes the next voxel at once, so slow voxels hold up no others.
"""

from typing import Any

import numpy as np
from numba import njit

from napari_cest.solver import lanes
from napari_cest.solver.lanes import LANES, Rows, absolute, maximum, minimum, rows, splat, where

MAX_ITERATIONS = 300
_TOLERANCE = 1e-4  # the predicted fall in cost, relative, that counts as none
_COST_FLOOR = 1e-12  # rounding of float32 data of order 1
_FIRST_DAMPING = 1e-2
_WAY_TO_BOUND = 0.6
_BLOCK = 16  # points whose Jacobian is held at once, so that it stays in the L1 cache

# Rows of the per-lane state.
_COST, _DAMPING, _PREDICTED, _ITERATIONS, _CALM_STEPS, _FINISHED, _STATE_ROWS = range(7)


def layout(parameters: int, points: int) -> np.ndarray:
    """The row at which each part of the workspace starts, and lastly its length."""
    stride = (parameters + 4) // 4 * 4  # the residual is one more column; tiles are 4 wide
    vectors, matrices = [stride] * 3, [stride * stride] * 3
    parts = [_STATE_ROWS, *vectors, points, points, _BLOCK * stride, *matrices]
    return np.cumsum([0, *parts], dtype=np.intp)


@njit(inline="always")
def _four(source: Rows, at: int) -> Any:
    return source[at], source[at + 1], source[at + 2], source[at + 3]


@njit(inline="always")
def _store_four(target: Rows, at: int, values: Any) -> None:
    target[at], target[at + 1], target[at + 2], target[at + 3] = values


@njit(inline="always")
def _add_scaled(sums: Any, factor: Any, values: Any) -> Any:
    return (
        sums[0] + factor * values[0],
        sums[1] + factor * values[1],
        sums[2] + factor * values[2],
        sums[3] + factor * values[3],
    )


@njit(cache=True)
def _add_gram(jacobian: Rows, points: int, stride: int, gram: Rows) -> None:
    """Add [J r]ᵀ[J r] to the lower triangle: JᵀJ, then the gradient and cost in its last row."""
    for i in range(0, stride, 2):  # taller tiles would not fit the 16 registers of AVX2
        for j in range(0, i + 1, 4):
            corner = i * stride + j
            a, b = _four(gram, corner), _four(gram, corner + stride)
            for row in range(0, points * stride, stride):
                right = _four(jacobian, row + j)
                a = _add_scaled(a, jacobian[row + i], right)
                b = _add_scaled(b, jacobian[row + i + 1], right)
            _store_four(gram, corner, a)
            _store_four(gram, corner + stride, b)


@njit(cache=True, error_model="numpy")
def _solve(gram: Rows, count: int, stride: int, factor: Rows, step: Rows) -> Any:
    """Solve (JᵀJ + diag(step))·step = Jᵀr by Cholesky; return the decrement stepᵀJᵀr."""
    for i in range(count + 1):  # the gradient's row comes out forward-substituted
        for j in range(min(i + 1, count)):
            total = gram[i * stride + j]
            for k in range(j):
                total -= factor[i * stride + k] * factor[j * stride + k]
            if i == j:
                factor[i * stride + i] = 1 / lanes.sqrt(total + step[i])
            else:
                factor[i * stride + j] = total * factor[j * stride + j]
    decrement = splat(0)
    for i in range(count - 1, -1, -1):
        total = factor[count * stride + i]
        decrement += total * total
        for k in range(i + 1, count):
            total -= factor[k * stride + i] * step[k]
        step[i] = total * factor[i * stride + i]
    return decrement


@njit(cache=True, error_model="numpy")
def _accept_if_better(
    state: Rows, best: Rows, trial: Rows, gram: Rows, trial_gram: Rows, count: int, stride: int
) -> None:
    """Keep the trial where it lowers the cost, and adapt the damping as Nielsen (1999) does."""
    cost = trial_gram[count * stride + count]
    better = cost < state[_COST]
    agreement = 2 * minimum((state[_COST] - cost) / state[_PREDICTED], 1) - 1
    change = where(better, maximum(1 / 3, 1 - agreement * agreement * agreement), 4)
    state[_DAMPING] = maximum(state[_DAMPING] * change, 1e-9)
    state[_COST] = where(better, cost, state[_COST])
    for i in range(count):
        best[i] = where(better, trial[i], best[i])
    for i in range(count + 1):
        for at in range(i * stride, i * stride + i + 1):
            gram[at] = where(better, trial_gram[at], gram[at])


@njit(cache=True, error_model="numpy")
def _propose(
    state: Rows,
    best: Rows,
    trial: Rows,
    gram: Rows,
    factor: Rows,
    step: Rows,
    lower: np.ndarray,
    upper: np.ndarray,
    stride: int,
) -> None:
    """Choose the next trial, and mark the lanes that have nothing left to gain."""
    count = len(lower)
    gradient = count * stride
    for i in range(count):
        span = upper[i] - lower[i]
        room = where(gram[gradient + i] > 0, upper[i] - best[i], best[i] - lower[i])
        damping = state[_DAMPING] / (span * span) + absolute(gram[gradient + i]) / room
        damping += 1e-6 * gram[i * stride + i]  # keeps the factorisation positive in float32
        step[i] = minimum(damping, 1e18)  # NaN and infinity too: held, or on its bound
    decrement = _solve(gram, count, stride, factor, step)

    predicted = splat(0)
    for i in range(count):
        ahead = minimum(step[i], _WAY_TO_BOUND * (upper[i] - best[i]))
        ahead = maximum(ahead, _WAY_TO_BOUND * (lower[i] - best[i]))
        step[i] = ahead if lower[i] < upper[i] else splat(0)
        trial[i] = best[i] + step[i]
        slope = gram[gradient + i] - 0.5 * gram[i * stride + i] * step[i]
        for j in range(i):
            slope -= gram[i * stride + j] * step[j]
        predicted += 2 * slope * step[i]
    state[_PREDICTED] = maximum(predicted, 1e-20)

    calm = decrement < _TOLERANCE * state[_COST] + _COST_FLOOR
    state[_CALM_STEPS] = where(calm, state[_CALM_STEPS] + 1, 0)
    state[_ITERATIONS] += 1
    hopeless = (state[_ITERATIONS] >= MAX_ITERATIONS) | (state[_COST] == np.inf)
    state[_FINISHED] = where((state[_CALM_STEPS] >= 2) | hopeless, 1, 0)


def minimize(
    model: Any,
    x: np.ndarray,
    data: np.ndarray,
    weights: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    workspace: np.ndarray,
    at: np.ndarray,
    parameters: np.ndarray,
    cost: np.ndarray,
) -> None:
    """Fit ``data`` (voxel, point). ``parameters`` hold the starts, and then the results.

    Points beyond those of ``x`` are priors: they measure the parameters themselves, in order.
    ``weights`` are shaped like ``data``, or empty. ``at`` is the workspace's ``layout``.
    ``cost`` receives the weighted squares' sum, or infinity where the fit did not converge.
    """
    count, points, stride = len(lower), data.shape[1], at[2] - at[1]
    state, best, trial = rows(workspace, at[0]), rows(workspace, at[1]), rows(workspace, at[2])
    step, measured, weight = rows(workspace, at[3]), rows(workspace, at[4]), rows(workspace, at[5])
    jacobian, gram = rows(workspace, at[6]), rows(workspace, at[7])
    trial_gram, factor = rows(workspace, at[8]), rows(workspace, at[9])

    weighted = weights.size > 0
    has_gaps = np.zeros(points, np.bool_)
    lane_voxel = np.full(LANES, -1)
    waiting, running = 0, 0
    state[_FINISHED] = splat(1)
    while True:
        for lane in range(LANES):
            if workspace[_FINISHED, lane] == 0:
                continue
            voxel = lane_voxel[lane]
            if voxel >= 0:
                for i in range(count):
                    parameters[voxel, i] = workspace[at[1] + i, lane]
                converged = workspace[_CALM_STEPS, lane] >= 2
                cost[voxel] = workspace[_COST, lane] if converged else np.inf
                lane_voxel[lane] = -1
                running -= 1
            if waiting < len(data):
                for i in range(count):
                    workspace[at[2] + i, lane] = parameters[waiting, i]
                for i in range(points):
                    workspace[at[4] + i, lane] = data[waiting, i]
                    if weighted:
                        workspace[at[5] + i, lane] = weights[waiting, i]
                    has_gaps[i] |= np.isnan(data[waiting, i])
                workspace[_COST, lane], workspace[_DAMPING, lane] = np.inf, _FIRST_DAMPING
                workspace[_PREDICTED, lane] = 1
                workspace[_ITERATIONS, lane] = workspace[_CALM_STEPS, lane] = 0
                lane_voxel[lane] = waiting
                waiting += 1
                running += 1
        if running == 0:
            return

        for i in range(stride * stride):
            trial_gram[i] = splat(0)
        for first in range(0, points, _BLOCK):
            last = min(points, first + _BLOCK)
            model(x[first:last], trial, jacobian, stride)
            for point in range(first, last):
                row, value = (point - first) * stride, measured[point]
                if point >= len(x):
                    for i in range(count):
                        jacobian[row + i] = splat(i == point - len(x))
                    jacobian[row + count] = trial[point - len(x)]
                jacobian[row + count] = value - jacobian[row + count]
                if weighted or has_gaps[point]:
                    scale = weight[point] if weighted else splat(1)
                    for i in range(row, row + count + 1):
                        jacobian[i] = where(value == value, scale * jacobian[i], 0)
            _add_gram(jacobian, last - first, stride, trial_gram)
        _accept_if_better(state, best, trial, gram, trial_gram, count, stride)
        _propose(state, best, trial, gram, factor, step, lower, upper, stride)
