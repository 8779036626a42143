"""The midline of a brain, and the mirror image of a region across it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from napari_cest.data.errors import CestError

_MAX_TILT_DEG = 30
_STEP_DEG = 3
_MAX_POINTS = 1500
_IMAGE_WEIGHT = 0.1  # low, because a lesion makes the image lopsided but not the outline


@dataclass(frozen=True)
class Midline:
    """A line through two (y, x) points in voxel coordinates, the same in every slice."""

    start: tuple[float, float]
    end: tuple[float, float]


def mirror(region: np.ndarray, midline: Midline, voxel_mm: Sequence[float]) -> np.ndarray:
    """Reflect a region across the midline. What falls off the grid is lost.

    Parameters
    ----------
    region
        Boolean (slice, y, x).
    midline
        From ``find_midline``.
    voxel_mm
        The voxel's size, ending in (y, x).

    Returns
    -------
    ndarray
        Boolean, of the region's shape.

    Examples
    --------
    >>> midline = nc.find_midline(np.ones((1, 9, 5), bool), (1, 1), vertical_only=True)
    >>> nc.mirror(np.array([[[1, 1, 0, 0, 0]]], bool), midline, (1, 1)).astype(int)
    array([[[0, 0, 0, 1, 1]]])
    """
    scale = np.array(voxel_mm[-2:], float)[:, None]
    start, end = (np.reshape(point, (2, 1)) * scale for point in (midline.start, midline.end))
    if not 0 < np.linalg.norm(end - start) < np.inf:
        raise CestError("The midline has no direction. Drag its two ends apart.")
    along_y, along_x = (end - start).ravel()
    normal = _normal(np.arctan2(along_x, along_y))
    plane = region.shape[-2:]
    # Each voxel asks where it came from, which leaves no holes.
    source = _reflect(np.indices(plane).reshape(2, -1) * scale, start, normal) / scale
    source += 1e-6  # so that ties all round one way
    slices = np.asarray(region, bool).reshape(-1, *plane)
    mirrored = [map_coordinates(image, source, order=0, mode="grid-constant") for image in slices]
    return np.reshape(mirrored, region.shape)


def find_midline(
    mask: np.ndarray,
    voxel_mm: Sequence[float],
    *,
    image: np.ndarray | None = None,
    vertical_only: bool,
) -> Midline:
    """The axis about which ``mask``, and ``image`` inside it, are most symmetric.

    Parameters
    ----------
    mask, image
        (slice, y, x).
    voxel_mm
        The voxel's size, ending in (y, x).
    vertical_only
        Keep the line within about 30 degrees of the y axis.

    Returns
    -------
    Midline
        Its ``start`` and ``end`` are (y, x) in voxels, at the mask's extremes.

    Examples
    --------
    >>> nc.find_midline(np.ones((1, 9, 5), bool), (1, 1), vertical_only=True)
    Midline(start=(-0.5, 2.0), end=(8.5, 2.0))
    """
    if not mask.any():
        raise CestError("The mask is empty, so it has no midline. Paint or load a mask first.")
    if image is not None and image.shape != mask.shape:
        raise CestError(f"The image has shape {image.shape}, the mask {mask.shape}. Use one grid.")
    scale = np.array(voxel_mm[-2:], float)[:, None]
    depth = mask.reshape(-1, *mask.shape[-2:]).sum(axis=0)
    voxels = np.argwhere(depth).T
    centre = np.average(voxels, axis=1, weights=depth[depth > 0])[:, None] * scale
    sample = voxels[:, np.random.default_rng(0).permutation(voxels.shape[1])[:_MAX_POINTS]]
    outline = gaussian_filter(depth / depth.max(), 1.0, mode="constant")
    shading = None if image is None else _shading(image, mask)

    def asymmetry(angle: float, shift_mm: float) -> float:
        normal = _normal(angle)
        opposite = _reflect(sample * scale, centre + shift_mm * normal, normal) / scale
        here = outline[tuple(sample)]
        there = map_coordinates(outline, opposite, order=1, mode="grid-constant")
        cost = np.mean(np.abs(here - there))
        if shading is not None:
            mirrored = map_coordinates(shading, opposite, order=1, mode="nearest")
            unlike = np.abs(shading[tuple(sample)] - mirrored)
            cost += _IMAGE_WEIGHT * np.mean(unlike * here * there)
        return float(cost + 1e-4 * np.sin(angle) ** 2)  # a tie goes to the vertical

    limit = _MAX_TILT_DEG if vertical_only else 90
    angles = np.radians(np.arange(-limit, limit + 1, _STEP_DEG))
    angle, shift_mm = min(((angle, 0.0) for angle in angles), key=lambda line: asymmetry(*line))
    for step in (1, 1 / 2, 1 / 4, 1 / 8):
        turns = np.radians(_STEP_DEG / 2) * step * np.array([0, -1, 1])
        moves = scale.min() * step * np.array([0, -1, 1])
        nearby = [(angle + turn, shift_mm + move) for turn in turns for move in moves]
        angle, shift_mm = min(nearby, key=lambda line: asymmetry(*line))

    direction = np.array([[np.cos(angle)], [np.sin(angle)]])
    along = direction.T @ (voxels * scale - centre)
    reach = np.array([along.min() - scale.min() / 2, along.max() + scale.min() / 2])
    start, end = ((centre + shift_mm * _normal(angle) + direction * reach) / scale).T.tolist()
    return Midline((start[0], start[1]), (end[0], end[1]))


def _normal(angle: float) -> np.ndarray:
    """The unit (y, x) column across a line that is turned by ``angle`` from the y axis."""
    return np.array([[-np.sin(angle)], [np.cos(angle)]])


def _reflect(points_mm: np.ndarray, on_line_mm: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return points_mm - 2 * normal * (normal.T @ (points_mm - on_line_mm))


def _shading(image: np.ndarray, mask: np.ndarray) -> np.ndarray | None:
    """The image's fine structure in the mask, averaged over slices, on a scale of about 1."""
    known = (mask.astype(bool) & np.isfinite(image)).reshape(-1, *mask.shape[-2:])
    if not known.any():
        return None
    total = np.where(known, image.reshape(known.shape), 0).sum(axis=0, dtype=float)
    count = known.sum(axis=0, dtype=float)
    seen = count > 0
    # Coil shading and large lesions are lopsided, so the slow variation is taken out.
    fine, slow = (
        gaussian_filter(total, sigma) / np.maximum(gaussian_filter(count, sigma), 1e-9)
        for sigma in (0.7, max(1.5, np.sqrt(seen.sum()) / 12))
    )
    spread = np.percentile(np.abs(fine - slow)[seen], 90)
    if spread <= 1e-6 * np.abs(fine[seen]).max():
        return None
    return np.clip((fine - slow) / spread, -1, 1) * seen
