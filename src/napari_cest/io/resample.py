"""Bringing maps, masks and labels onto another grid, by position and never by resizing."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import SAME_PLACE_VOXELS, Geometry
from napari_cest.io.limits import check_size

_MUCH_FINER = 1.5
_MAX_SAMPLES_PER_AXIS = 16
_VOXELS_AT_ONCE = 2**15

Samples = Iterator[tuple[np.ndarray, np.ndarray]]


class NoOverlap(CestError):
    """The headers of two images put them in different places."""


def resample(
    array: np.ndarray, source: Geometry, target: Geometry, *, labels: bool = False, name: str
) -> np.ndarray:
    """Take ([frame,] slice, y, x) from the grid ``source`` to ``target``.

    Values are interpolated linearly and are NaN outside the field of view. Labels come from
    the nearest voxel and are 0 outside. A much finer source is averaged, or decided by
    majority. ``name`` is the image's name in refusals, with its quotes.
    """
    if not labels:
        array = array.astype(np.float32, copy=False)
    if not (source.oriented and target.oriented):
        return _by_index(array, source, target, name)
    if source.is_same_grid(target):
        return array
    frames = array.reshape(-1, *source.shape)
    check_size((len(frames), *target.shape), f"{name}, on the scan's grid,")
    if labels:
        combine = partial(_vote, frames, np.unique(frames))
    elif (known := np.isfinite(frames)).all():
        combine = partial(_average, frames, None)
    else:
        combine = partial(_average, np.where(known, frames, 0), known.astype(np.float32))
    size = math.prod(target.shape)
    result, covered = np.empty((len(frames), size), frames.dtype), np.empty(size, bool)
    for start in range(0, size, _VOXELS_AT_ONCE):
        voxels = range(start, min(start + _VOXELS_AT_ONCE, size))
        part = slice(start, voxels.stop)
        result[:, part], covered[part] = combine(_samples(source, target, voxels), len(voxels))
    if not covered.any():
        raise NoOverlap(
            f"{name} does not overlap the scan: their headers put them in different places. "
            "Choose an image from the same examination, or register it to the scan first."
        )
    return result.reshape(*array.shape[:-3], *target.shape)


def matrix_text(geometry: Geometry) -> str:
    """Like ``64 × 64 × 1``, in the order of the file's axes."""
    return " × ".join(str(geometry.shape[axis]) for axis in np.argsort(geometry.file_axes))


def _by_index(array: np.ndarray, source: Geometry, target: Geometry, name: str) -> np.ndarray:
    """Match the files' own axes, since the two may disagree on which is the slice axis."""
    lead = array.ndim - 3
    order = [source.file_axes.index(axis) + lead for axis in target.file_axes]
    for candidate in (array.transpose(*range(lead), *order), array):
        if candidate.shape[-3:] == tuple(target.shape):
            return candidate
    raise CestError(
        f"{name} is {matrix_text(source)} and the scan is {matrix_text(target)}, and they do not "
        "both state a position to resample by. Save it on the scan's grid."
    )


def _samples(source: Geometry, target: Geometry, voxels: range) -> Samples:
    """For each sampling point within a target voxel, nearest its centre first: those of
    ``voxels`` for which it lies in the source, and its source coordinates there, (3, voxel)."""
    matrix = np.linalg.solve(source.affine, target.affine)
    linear = matrix[:3, :3]
    indices = np.unravel_index(np.arange(voxels.start, voxels.stop), target.shape)
    centres = linear @ indices + matrix[:3, 3:]
    spans = np.linalg.norm(linear, axis=0)
    counts = np.where(spans < _MUCH_FINER, 1, np.ceil(spans - SAME_PLACE_VOXELS))
    steps = [(np.arange(n) + 0.5) / n - 0.5 for n in counts.clip(max=_MAX_SAMPLES_PER_AXIS)]
    last = np.array(source.shape)[:, None] - 1
    for step in sorted(product(*steps), key=lambda step: np.dot(step, step)):
        points = centres + (linear @ step)[:, None]
        inside = np.flatnonzero((np.abs(points - last / 2) <= last / 2 + 0.5 + 1e-6).all(axis=0))
        if len(inside):
            yield inside, points[:, inside].clip(0, last)


def _average(
    filled: np.ndarray, known: np.ndarray | None, samples: Samples, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """``filled`` is 0 where ``known`` is. Without ``known``, every value is."""
    total, weight = np.zeros((2, len(filled), size))
    count = np.zeros(size)
    for inside, points in samples:
        total[:, inside] += _interpolate(filled, points)
        weight[:, inside] += 1.0 if known is None else _interpolate(known, points)
        count[inside] += 1
    result = np.full(total.shape, np.nan, np.float32)
    # A voxel that is mostly unknown stays unknown, so that maps do not grow at their edges.
    np.divide(total, weight, out=result, where=(weight > 0) & (weight >= count / 2))
    return result, count > 0


def _interpolate(frames: np.ndarray, points: np.ndarray) -> np.ndarray:
    nearest = np.rint(points)
    if np.abs(points - nearest).max() < SAME_PLACE_VOXELS:
        return frames[:, *nearest.astype(int)]
    from scipy.ndimage import map_coordinates

    return np.stack([map_coordinates(frame, points, order=1, mode="nearest") for frame in frames])


def _vote(
    frames: np.ndarray, labels: np.ndarray, samples: Samples, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """``labels`` are the distinct values of ``frames``, ascending."""
    votes = np.zeros((len(frames), size, len(labels)), np.uint16)
    covered = np.zeros(size, bool)
    for inside, points in samples:
        choice = np.searchsorted(labels, frames[:, *np.floor(points + 0.5).astype(int)])
        # The first sample is the nearest to the centre, and breaks ties.
        weight = np.where(covered[inside], 2, 3).astype(votes.dtype)
        votes[np.arange(len(frames))[:, None], inside, choice] += weight
        covered[inside] = True
    result = labels[votes.argmax(axis=-1)]
    result[:, ~covered] = 0
    return result, covered
