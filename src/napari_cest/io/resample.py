"""Bringing maps, masks and labels onto another grid, by position and never by resizing."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import Scan
from napari_cest.data.series import Note
from napari_cest.io.limits import check_size
from napari_cest.io.scans import read_scan

_TOLERANCE_VOXELS = 0.01  # headers round their positions
_MUCH_FINER = 1.5
_MAX_SAMPLES_PER_AXIS = 16
_LABEL_TOLERANCE = 0.01
_MAX_LABEL = 255
_VOXELS_AT_ONCE = 2**15

Samples = Iterator[tuple[np.ndarray, np.ndarray]]


def resample(
    array: np.ndarray, source: Geometry, target: Geometry, *, labels: bool = False, name: str
) -> np.ndarray:
    """Take ([frame,] slice, y, x) from the grid ``source`` to ``target``.

    Values are interpolated linearly and are NaN outside the field of view. Labels come from
    the nearest voxel and are 0 outside. A much finer source is averaged, or decided by
    majority. ``name`` is the image's name in refusals.
    """
    if not labels:
        array = array.astype(np.float32, copy=False)
    if not (source.oriented and target.oriented):
        return _by_index(array, source, target, name)
    if _same_grid(source, target):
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
        raise CestError(
            f"{name} does not overlap the scan: their headers put them in different places. "
            "Choose an image from the same examination, or register it to the scan first."
        )
    return result.reshape(*array.shape[:-3], *target.shape)


def read_map(source: str | Path, onto: Geometry) -> Scan:
    """Read any scan, with its frames resampled onto a grid."""
    scan, name = read_scan(source), Path(source).name
    frames = resample(scan.frames, scan.geometry, onto, name=name)
    notes = (*scan.notes, *grid_notes(scan.geometry, onto, name))
    return replace(scan, frames=frames, geometry=onto, notes=notes)


def read_labels(source: str | Path, onto: Geometry) -> tuple[np.ndarray, tuple[Note, ...]]:
    """Read a label image as uint8 (slice, y, x) on a grid."""
    scan, name = read_scan(source), Path(source).name
    numbers = _whole_numbers(scan.frames, name)
    if numbers.max() > _MAX_LABEL:
        raise CestError(
            f"{name} holds the label {numbers.max():g}. Number the regions from 1 to {_MAX_LABEL}."
        )
    labels, notes = _regions_onto(numbers.astype(np.uint8), scan, onto, name)
    if not numbers.any():
        notes += (Note(f"{name} marks no region: it is 0 or NaN everywhere.", warning=True),)
    return labels, notes


def read_mask(source: str | Path, onto: Geometry) -> tuple[np.ndarray, tuple[Note, ...]]:
    """Read a mask as boolean (slice, y, x) on a grid. Every label counts as inside."""
    scan, name = read_scan(source), Path(source).name
    inside = _whole_numbers(scan.frames, name) > 0
    mask, notes = _regions_onto(inside.astype(np.uint8), scan, onto, name)
    if not mask.any():
        raise CestError(f"The mask {name} marks no voxel of the scan. Choose another mask.")
    return mask > 0, notes


def _whole_numbers(frames: np.ndarray, name: str) -> np.ndarray:
    values = np.nan_to_num(frames, nan=0.0, posinf=-1.0, neginf=-1.0)
    numbers = np.rint(values)
    wrong = (np.abs(values - numbers) > _LABEL_TOLERANCE) | (numbers < 0)
    if wrong.any():
        raise CestError(
            f"{name} holds values such as {frames[wrong][0]:.4g}, so it is not a mask or label "
            "image. Save it with 0 outside and whole positive numbers inside."
        )
    return numbers


def _regions_onto(
    frames: np.ndarray, scan: Scan, onto: Geometry, name: str
) -> tuple[np.ndarray, tuple[Note, ...]]:
    merged, notes = frames.max(axis=0), list(scan.notes)
    if len(frames) > 1:
        if ((frames != merged) & (frames > 0)).any():
            raise CestError(f"The frames of {name} label a voxel differently. Save one 3D image.")
        notes.append(Note(f"The {len(frames)} frames of {name} were merged into one."))
    regions = resample(merged, scan.geometry, onto, labels=True, name=name)
    notes += grid_notes(scan.geometry, onto, name)
    if lost := [str(label) for label in np.setdiff1d(merged[merged > 0], regions)]:
        notes.append(Note(f"Label {', '.join(lost)} of {name} fills no voxel of the scan.", True))
    return np.ascontiguousarray(regions), tuple(notes)


def grid_notes(source: Geometry, target: Geometry, name: str) -> list[Note]:
    """How ``resample`` matches these grids, where that is worth saying."""
    if source.oriented != target.oriented:
        unplaced = "the scan" if source.oriented else "it"
        text = f"{name} was matched voxel by voxel, as {unplaced} states no position."
        return [Note(f"{text} Check that it is not flipped.", warning=True)]
    if not source.oriented:
        return [Note(f"{name} was matched voxel by voxel, as the files state no position.")]
    if _same_grid(source, target):
        return []
    name = f"Scan {name}" if name.isdigit() else name  # as Bruker's folders are
    return [Note(f"{name} was resampled by position from its grid of {_size(source)}.")]


def _size(geometry: Geometry) -> str:
    return " × ".join(str(geometry.shape[axis]) for axis in np.argsort(geometry.file_axes))


def _by_index(array: np.ndarray, source: Geometry, target: Geometry, name: str) -> np.ndarray:
    """Match the files' own axes, since the two may disagree on which is the slice axis."""
    lead = array.ndim - 3
    order = [source.file_axes.index(axis) + lead for axis in target.file_axes]
    for candidate in (array.transpose(*range(lead), *order), array):
        if candidate.shape[-3:] == tuple(target.shape):
            return candidate
    raise CestError(
        f"{name} is {_size(source)} and the scan is {_size(target)}, and they do not both state "
        "a position to resample by. Save it on the scan's grid."
    )


def _same_grid(source: Geometry, target: Geometry) -> bool:
    corners = np.array(list(product(*((-0.5, size - 0.5) for size in target.shape), [1.0]))).T
    moved = np.linalg.solve(source.affine, target.affine @ corners) - corners
    return source.shape == target.shape and bool(np.abs(moved).max() < _TOLERANCE_VOXELS)


def _samples(source: Geometry, target: Geometry, voxels: range) -> Samples:
    """For each sampling point within a target voxel, nearest its centre first: those of
    ``voxels`` for which it lies in the source, and its source coordinates there, (3, voxel)."""
    matrix = np.linalg.solve(source.affine, target.affine)
    linear = matrix[:3, :3]
    indices = np.unravel_index(np.arange(voxels.start, voxels.stop), target.shape)
    centres = linear @ indices + matrix[:3, 3:]
    spans = np.linalg.norm(linear, axis=0)
    counts = np.where(spans < _MUCH_FINER, 1, np.ceil(spans - _TOLERANCE_VOXELS))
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
    if np.abs(points - nearest).max() < _TOLERANCE_VOXELS:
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
        votes[np.arange(len(frames))[:, None], inside, choice] += 2 + (~covered[inside]).view("u1")
        covered[inside] = True
    result = labels[votes.argmax(axis=-1)]
    result[:, ~covered] = 0
    return result, covered
