"""Products and exponentials of matrices so small that calling BLAS would take most of the time.

A matrix is a flat float64 array of ``size`` rows, each padded with zeros to ``padded(size)``.
Plain numba loops are three to five times slower than the intrinsic here, and the solver's lanes
hold only float32.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

BLOCK_ROWS = 4
_BLOCK_COLUMNS = 8
_TAYLOR = tuple(1 / math.factorial(order) for order in range(9))
_TAYLOR_RADIUS = 0.25  # the series is then good to 1e-11


def _type_block(
    typing: Any, a: Any, b: Any, out: Any, row: Any, column: Any, depth: Any, width: Any, step: Any
) -> Any:
    """One block of ``out``, summed in SIMD registers. Rows of ``a`` lie ``step`` apart."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, result = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
        )
        top, first, inner, stride, left_stride = arguments[3:]
        vector = ir.VectorType(ir.DoubleType(), _BLOCK_COLUMNS)
        everywhere = ir.VectorType(ir.IntType(32), _BLOCK_COLUMNS)(None)

        def at(data: Any, i: Any, spacing: Any, j: Any) -> Any:
            return builder.gep(data, [builder.add(builder.mul(i, spacing), j)])

        def strip(data: Any, i: Any) -> Any:
            return builder.bitcast(at(data, i, stride, first), vector.as_pointer())

        sums = [
            (builder.add(top, top.type(n)), cgutils.alloca_once_value(builder, vector(None)))
            for n in range(BLOCK_ROWS)
        ]
        with cgutils.for_range(builder, inner) as loop:
            values = builder.load(strip(right, loop.index), align=8)
            for i, total in sums:
                factor = builder.load(at(left, i, left_stride, loop.index))
                lane = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
                spread = builder.shuffle_vector(lane, lane, everywhere)
                term = builder.fmul(spread, values, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        for i, total in sums:
            builder.store(builder.load(total), strip(result, i), align=8)

    return types.void(a, b, out, *[types.intp] * 5), build


_multiply_block: Any = intrinsic(_type_block)


@njit(inline="always")
def padded(size: int) -> int:
    return -(-size // _BLOCK_COLUMNS) * _BLOCK_COLUMNS


@njit(cache=True, nogil=True)
def aligned_rows(count: int, length: int) -> np.ndarray:
    """Zeros (count, length) that start on a cache line; unaligned loads take twice as long."""
    storage = np.zeros(count * length + 8)
    skip = -np.intp(storage.ctypes.data) % 64 // 8
    return storage[skip : skip + count * length].reshape(count, length)


@njit(cache=True, nogil=True)
def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, size: int) -> None:
    """``out = a @ b``, where ``out`` is neither."""
    width = padded(size)
    for row in range(0, size, BLOCK_ROWS):
        for column in range(0, width, _BLOCK_COLUMNS):
            _multiply_block(a, b, out, row, column, size, width, width)


@njit(cache=True, nogil=True)
def blend(weights: np.ndarray, matrices: np.ndarray, out: np.ndarray, size: int) -> None:
    """``BLOCK_ROWS`` weighted sums of ``matrices``, whose rows are as long as those of ``out``."""
    count = weights.shape[1]
    for column in range(0, size * padded(size), _BLOCK_COLUMNS):
        _multiply_block(weights, matrices, out, 0, column, count, out.shape[1], count)


@njit(cache=True, nogil=True, fastmath=True)
def copy(source: np.ndarray, out: np.ndarray, size: int) -> None:
    for i in range(size * padded(size)):
        out[i] = source[i]


@njit(cache=True, nogil=True, fastmath=True)
def exponentiate(
    rates: np.ndarray, seconds: float, out: np.ndarray, size: int, scratch: np.ndarray
) -> None:
    """``out = exp(rates * seconds)``, by scaling and squaring. ``scratch`` holds three matrices."""
    width = padded(size)
    norm = 0.0
    for row in range(size):
        total = 0.0
        for column in range(size):
            total += abs(rates[np.uintp(row * width + column)])  # unsigned skips the wraparound
        norm = max(norm, total)
    squarings = max(0, math.frexp(norm * seconds / _TAYLOR_RADIUS)[1])
    scale = math.ldexp(seconds, -squarings)
    scaled, square, spare = scratch[0], scratch[1], scratch[2]
    for i in range(size * width):
        scaled[i] = scale * rates[i]
    multiply(scaled, scaled, square, size)
    # Each product lands in the other buffer, and the last must land in out.
    current, other = (out, spare) if squarings % 2 else (spare, out)
    for i in range(size * width):
        current[i] = _TAYLOR[8] * square[i]
    for order in range(6, -1, -2):  # Horner's rule in the square
        even, odd = _TAYLOR[order], _TAYLOR[order + 1]
        for i in range(size * width):
            current[i] += odd * scaled[i]
        for row in range(size):
            current[row * width + row] += even
        if order:
            multiply(current, square, other, size)
            current, other = other, current
    for _ in range(squarings):
        multiply(current, current, other, size)
        current, other = other, current
