"""Patches of masked voxels, as indices into the voxels of the mask, and their averaging."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from scipy.ndimage import distance_transform_edt, find_objects
from scipy.spatial import KDTree

from napari_cest.data.progress import Progress, no_progress, thread_count

_SLICE_SPACING = 3.0  # in voxels: slices are usually thicker than voxels are wide
_CHUNKS_PER_WAVE = 8

PatchFilter = Callable[[slice], tuple[np.ndarray, np.ndarray, np.ndarray]]
"""For some patches: the voxel of each estimate, the estimates (..., channel), and their weights."""


def masked_slices(mask: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """For each slice that holds any: its share of the voxels, and its mask cropped to them."""
    start = 0
    for image in mask[mask.any(axis=(1, 2))]:
        inside = image[find_objects(image.astype(np.uint8))[0]]
        stop = start + int(inside.sum())
        yield slice(start, stop), inside
        start = stop


def square_windows(mask: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """(voxel, width²): the square around each voxel in its slice, and which of it is masked.

    A place outside the mask shows the nearest voxel inside.
    """
    windows = np.empty((np.count_nonzero(mask), width**2), np.int32)
    inside = np.empty(windows.shape, bool)
    for rows, image in masked_slices(mask):
        padded = np.pad(image, width // 2)
        nearest = distance_transform_edt(~padded, return_distances=False, return_indices=True)
        numbers = (rows.start + np.cumsum(padded) - 1).reshape(padded.shape)[tuple(nearest)]
        for table, grid in ((windows, numbers), (inside, padded)):
            squares = np.lib.stride_tricks.sliding_window_view(grid, (width, width))
            table[rows] = squares[image].reshape(-1, width**2)
    return windows, inside


def nearest_finder(mask: np.ndarray, count: int) -> Callable[[np.ndarray], np.ndarray]:
    """A function that gives the ``count`` masked voxels nearest to each of some, itself first."""
    positions = np.argwhere(mask) * [_SLICE_SPACING, 1, 1]
    tree = KDTree(positions)
    return lambda voxels: tree.query(positions[voxels], count)[1].reshape(len(voxels), count)


def covering_centres(
    mask: np.ndarray, stride: int, members: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The voxels on a grid, and further ones wherever the ``members`` of those leave a gap."""
    _, y, x = np.nonzero(mask)
    is_centre = (y % stride == 0) & (x % stride == 0)
    covered = np.zeros(len(y), bool)
    covered[members(np.flatnonzero(is_centre))] = True
    return np.flatnonzero(is_centre | ~covered)


def average_patches(
    patch_filter: PatchFilter,
    count: int,
    shape: tuple[int, ...],
    *,
    size: int,
    progress: Progress = no_progress,
) -> np.ndarray:
    """The weighted mean, of ``shape`` (voxel, channel), of the estimates of ``count`` patches."""
    total, weight = np.zeros(shape, np.float32), np.zeros((shape[0], 1), np.float32)
    chunks = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    # Estimates are summed in order, so results never vary. Waves limit how many wait in memory.
    with ThreadPoolExecutor(thread_count()) as pool:
        for first in range(0, len(chunks), _CHUNKS_PER_WAVE):
            wave = chunks[first : first + _CHUNKS_PER_WAVE]
            for voxels, estimates, weights in pool.map(patch_filter, wave):
                weights = np.broadcast_to(weights, voxels.shape).astype(np.float32).ravel()
                voxels = voxels.astype(np.intp).ravel()
                _add(voxels, estimates.reshape(len(voxels), -1), weights, total, weight)
            progress(wave[-1].stop / count)
    total /= weight
    return total


@njit(cache=True, nogil=True)
def _add(
    voxels: np.ndarray,
    estimates: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    weight: np.ndarray,
) -> None:
    for i in range(len(voxels)):
        weight[voxels[i], 0] += weights[i]
        for channel in range(total.shape[1]):
            total[voxels[i], channel] += weights[i] * estimates[i, channel]
