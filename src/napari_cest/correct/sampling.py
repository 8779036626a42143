"""Blurring and interpolation for registration, which spends most of its time on them.

They give what ``scipy.ndimage`` gives with ``mode="nearest"``. With SciPy's own, motion
correction of a large scan takes 1.7 times as long.
"""

import numpy as np
from numba import njit

_REACH_SDS = 3


def blurred(image: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    """A Gaussian blur in float32, with one SD in voxels for each axis."""
    image = np.ascontiguousarray(image, np.float32)
    for axis, sigma in enumerate(sigmas):
        if radius := int(_REACH_SDS * sigma + 0.5):
            weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
            blocks = image.reshape(int(np.prod(image.shape[:axis])), -1)
            stride = blocks.shape[1] // image.shape[axis]
            blocks = _convolve(blocks, stride, (weights / weights.sum()).astype(np.float32))
            image = blocks.reshape(image.shape)
    return image


@njit(cache=True, nogil=True, fastmath=True)
def _convolve(blocks: np.ndarray, stride: int, weights: np.ndarray) -> np.ndarray:
    """Within each block, neighbours lie ``stride`` apart."""
    size, margin = blocks.shape[1], len(weights) // 2 * stride
    result = np.zeros_like(blocks)
    padded = np.empty(size + 2 * margin, np.float32)
    for index in range(len(blocks)):
        block, total, middle = blocks[index], result[index], padded[margin:]
        for i in range(size):
            middle[i] = block[i]
        for start in range(0, margin, stride):
            for i in range(stride):
                padded[start + i], middle[size + start + i] = block[i], block[size - stride + i]
        for tap in range(len(weights)):
            shifted, weight = padded[tap * stride :], weights[tap]
            for i in range(size):
                total[i] += weight * shifted[i]
    return result


@njit(cache=True, nogil=True)
def sample(
    image: np.ndarray, points: np.ndarray, matrix: np.ndarray, offset: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Trilinear values at ``matrix @ point + offset``, and whether that is within the image."""
    values, within = np.empty(len(points)), np.empty(len(points), np.bool_)

    def locate(index: int, axis: int) -> tuple[int, int, float, bool]:
        at, last = offset[axis], image.shape[axis] - 1
        for other in range(3):
            at += matrix[axis, other] * points[index, other]
        clipped = min(max(at, 0.0), last)
        below = min(max(int(clipped), 0), last)  # also if the pose is not finite
        return below, min(below + 1, last), clipped - below, abs(at - clipped) < 0.01

    for index in range(len(points)):
        z0, z1, dz, in_z = locate(index, 0)
        y0, y1, dy, in_y = locate(index, 1)
        x0, x1, dx, in_x = locate(index, 2)
        value = 0.0
        for z, z_share in ((z0, 1 - dz), (z1, dz)):
            for y, y_share in ((y0, 1 - dy), (y1, dy)):
                value += z_share * y_share * ((1 - dx) * image[z, y, x0] + dx * image[z, y, x1])
        values[index], within[index] = value, in_z and in_y and in_x
    return values, within
