"""The Bloch–McConnell equations solved by matrix exponentials, for any pulse train.

The state is a constant 1, then Mx, My and Mz of each liquid pool, then the semisolid's Mz, each
as a share of its pool's equilibrium. Pools of size zero are left out.
"""

import numpy as np
from numba import njit

from napari_cest.physics.small_matrices import (
    BLOCK_ROWS,
    aligned_rows,
    blend,
    copy,
    exponentiate,
    multiply,
    padded,
)

_WATER_Z = 3


def delay_readout(pools: np.ndarray, delay_s: float) -> np.ndarray:
    """(tissue, pool): the part of each pool's saturation that water shows after a delay."""
    readout = np.zeros(pools.shape[:2])
    if delay_s == 0:
        readout[:, 0] = 1
    else:
        _fill_readout(pools, float(delay_s), readout)
    return readout


@njit(cache=True, nogil=True)
def _fill_readout(pools: np.ndarray, delay_s: float, readout: np.ndarray) -> None:
    length = padded(3 * pools.shape[1] - 1) ** 2
    work, scratch = aligned_rows(2, length), aligned_rows(3, length)
    for t in range(len(pools)):
        size = _write_rates(pools[t], 0.0, 0.0, 0.0, work[0])
        exponentiate(work[0], delay_s, work[1], size, scratch)
        z = 0
        for p in range(pools.shape[1]):
            if pools[t, p, 1] > 0:
                z = min(z + 3, size - 1)
                readout[t, p] = work[1, _WATER_Z * padded(size) + z]


@njit(cache=True, nogil=True)
def propagate(
    pools: np.ndarray,
    offsets: np.ndarray,
    absorption_s: np.ndarray,
    omega1: np.ndarray,
    readout: np.ndarray,
    nodes: np.ndarray,
    weights: np.ndarray,
    pulse_count: int,
    pulse_s: float,
    pause_s: float,
    spoiled: bool,
) -> np.ndarray:
    """Water's Mz, (tissue, offset), after a train.

    ``pools`` is (tissue, pool, property) with the properties shift, f, k, R2 and R1. Water comes
    first and the semisolid last. Shifts and ``offsets`` are in rad/s. ``nodes`` and ``weights``
    describe one pulse, as ``amplitude_nodes`` gives them.
    """
    result = np.ones((len(pools), len(offsets)))
    length, steps = padded(3 * pools.shape[1] - 1) ** 2, len(weights)
    whole_blocks = np.zeros((steps + BLOCK_ROWS, len(nodes)))
    for step in range(steps):
        for n in range(len(nodes)):
            whole_blocks[step, n] = weights[step, n]
    at_nodes, at_steps = aligned_rows(len(nodes), length), aligned_rows(BLOCK_ROWS, length)
    scratch, work = aligned_rows(3, length), aligned_rows(7, length)
    rates, pause, pulse, cycle, spare = work[0], work[1], work[2], work[3], work[4]
    state, before = work[5], work[6]

    for t in range(len(pools)):
        tissue = pools[t]
        # Each pulse takes up the phase at which the last ended, so pauses pass at offset zero.
        size = _write_rates(tissue, 0.0, 0.0, 0.0, rates)
        exponentiate(rates, pause_s, pause, size, scratch)
        for i in range(size * padded(size)):
            if spoiled and not _is_longitudinal(i // padded(size), size):
                pause[i] = 0
        for o in range(len(offsets)):
            for n in range(len(nodes)):
                _write_rates(tissue, offsets[o], omega1[t] * nodes[n], absorption_s[t, o], rates)
                out = at_nodes[n] if steps > 1 else pulse
                exponentiate(rates, pulse_s / steps, out, size, scratch)
            for step in range(steps if steps > 1 else 0):
                if step % BLOCK_ROWS == 0:
                    blend(whole_blocks[step:], at_nodes, at_steps, size)
                if step == 0:
                    copy(at_steps[0], pulse, size)
                else:
                    multiply(at_steps[step % BLOCK_ROWS], pulse, spare, size)
                    pulse, spare = spare, pulse

            for i in range(size):
                state[i] = _is_longitudinal(i, size)
            _apply(pulse, state, before, size)
            remaining = pulse_count - 1
            if remaining:
                multiply(pulse, pause, cycle, size)
            while remaining:
                if remaining % 2:
                    _apply(cycle, state, before, size)
                remaining //= 2
                if remaining:
                    multiply(cycle, cycle, spare, size)
                    cycle, spare = spare, cycle
            z = 0
            for p in range(len(tissue)):
                if tissue[p, 1] > 0:
                    z = min(z + 3, size - 1)
                    result[t, o] += readout[t, p] * (state[z] - 1)
    return result


@njit(inline="always")
def _is_longitudinal(index: int, size: int) -> bool:
    """True of the constant too."""
    return index % 3 == 0 or index == size - 1


@njit(cache=True, nogil=True)
def _write_rates(
    pools: np.ndarray, offset: float, omega1: float, absorption_s: float, out: np.ndarray
) -> int:
    """Fill the matrix of the equations, and return its size."""
    semisolid, size = len(pools) - 1, 1
    for p in range(len(pools)):
        if pools[p, 1] > 0:
            size += 1 if p == semisolid else 3
    width = padded(size)
    for i in range(width * width):
        out[i] = 0
    first = 1
    for p in range(len(pools)):
        shift, f, k, r2, r1 = pools[p, 0], pools[p, 1], pools[p, 2], pools[p, 3], pools[p, 4]
        if f == 0:
            continue
        if p == semisolid:
            z = first
            out[z * width + z] = -(omega1**2) * absorption_s
        else:
            x, y, z = first, first + 1, first + 2
            out[x * width + x] = out[y * width + y] = -r2
            out[x * width + y], out[y * width + x] = shift - offset, offset - shift
            out[y * width + z], out[z * width + y] = omega1, -omega1
        out[z * width + z] -= r1
        out[z * width] = r1
        for own in range(first, z + 1):  # water's own k is 0
            water = own - z + _WATER_Z
            out[own * width + own] -= k
            out[own * width + water] += k
            out[water * width + water] -= f * k
            out[water * width + own] += f * k
        first = z + 1
    return size


@njit(cache=True, nogil=True, fastmath=True)
def _apply(matrix: np.ndarray, state: np.ndarray, before: np.ndarray, size: int) -> None:
    width = padded(size)
    for i in range(size):
        before[i] = state[i]
    for i in range(size):
        total = 0.0
        for j in range(size):
            total += matrix[np.uintp(i * width + j)] * before[j]  # unsigned skips the wraparound
        state[i] = total
