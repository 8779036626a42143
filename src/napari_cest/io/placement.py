"""Telling when a further image and the scan disagree about where its voxels lie."""

from dataclasses import replace
from itertools import compress, product

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.options import words

WAYS_TO_MATCH = {"voxel": "Match voxel by voxel", "position": "Match by position"}
_WRONG_SCALE = 4.0  # no examination has fields of view that differ so much
_SHIFTED = 0.25  # of the field of view
_FOREGROUND = 0.15  # of a bright voxel's value
_CLEARLY = 3.0


def parse_match(text: str | None) -> dict[str, str]:
    """The way to match each image, by its role, from text like ``rois=voxel, t1=position``.

    A way without a role is for all other images, and has the key ``""``.
    """
    ways = {}
    for word in words(text):
        role, _, way = word.replace("-", "_").rpartition("=")
        if way not in WAYS_TO_MATCH:
            raise CestError(
                f"Cannot match images by {way!r}. Write position, voxel, or like rois=voxel.",
                option="match",
            )
        ways[role] = way
    return ways


def same_matrix(image: Geometry, scan: Geometry) -> bool:
    """Whether the two can be matched voxel by voxel."""
    in_file = [np.take(each.shape, np.argsort(each.file_axes)).tolist() for each in (image, scan)]
    return image.shape == scan.shape or in_file[0] == in_file[1]


def header_conflict(image: Geometry, scan: Geometry) -> str | None:
    """Why the positions in two headers cannot both be believed, or ``None`` if they can."""
    if image.is_same_grid(scan):
        return None
    if image.second_affine is not None:
        return "holds two transforms that put it in different places"
    if scan.second_affine is not None and image.is_same_grid(
        replace(scan, affine=scan.second_affine), within=0.5
    ):
        return "lies where the second of the scan's two transforms says, not the first"
    scale = _width_mm(image) / _width_mm(scan)
    if not 1 / _WRONG_SCALE < scale < _WRONG_SCALE and (same_matrix(image, scan) or scale > 8):
        return f"is {scale:.3g} times as wide as the scan, as if its voxel size were scaled"
    if not same_matrix(image, scan):
        return None
    if any(np.allclose(np.abs(each.file_affine), np.eye(4)) for each in (image, scan)):
        return "has the scan's matrix, but one of the two headers is a blank: 1 mm voxels at 0"
    if not np.allclose(sorted(image.voxel_mm), sorted(scan.voxel_mm), rtol=0.01):
        return None
    if _same_voxels(image, scan) and not (image.disputed_axes or scan.disputed_axes):
        return None  # the same place, stored in another order
    to_scan = np.linalg.solve(scan.affine, image.affine)
    if np.diag(to_scan)[:3].min() < np.cos(np.pi / 4):
        return "has the scan's matrix and voxel size, but other axes, as another converter's would"
    if (np.abs(to_scan[1:3, 3]) > _SHIFTED * np.array(scan.shape[1:])).any():
        return "has the scan's matrix and voxel size, but lies far to one side of it"
    return None


def foreground(image: np.ndarray) -> np.ndarray:
    """Roughly, the voxels that hold something."""
    values = np.nan_to_num(image, posinf=0, neginf=0)
    if image.dtype.kind == "u" or not (values > 0).any():  # every label counts
        return values > 0
    return values > _FOREGROUND * np.percentile(values[values > 0], 90)


def fits_as_it_lies(image: np.ndarray, body: np.ndarray | None, *, margin: float) -> bool | None:
    """Whether an image is the right way round, judged by how much of it lies outside ``body``.

    It is held against its flipped and transposed copies. A share of ``margin`` of its voxels
    decides; ``None`` means that the outline cannot tell.
    """
    image, filled = np.nan_to_num(image, posinf=0, neginf=0), foreground(image)
    differ = [not np.allclose(other, image, rtol=0.02) for other in _turned(image)]
    if not any(differ):
        return True
    if body is None:
        return None
    outside, enough = np.count_nonzero(filled & ~body), margin * filled.sum()
    least = min(np.count_nonzero(other & ~body) for other in compress(_turned(filled), differ))
    if outside > _CLEARLY * least + enough:
        return False
    return True if least > _CLEARLY * outside + enough / 4 else None


def _turned(image: np.ndarray) -> list[np.ndarray]:
    is_square = image.shape[1] == image.shape[2]
    starts = [image, image.swapaxes(1, 2)] if is_square else [image]
    return [np.flip(start, axes) for start in starts for axes in ((), 1, 2, (1, 2))][1:]


def _width_mm(geometry: Geometry) -> float:
    return float(np.multiply(geometry.shape, geometry.voxel_mm)[1:].max())


def _same_voxels(image: Geometry, scan: Geometry) -> bool:
    """Whether the corner voxels of both lie at the same points, in whichever order."""

    def corners(geometry: Geometry) -> np.ndarray:
        indices = np.array(list(product(*((0, size - 1) for size in geometry.shape), [1])))
        return indices @ geometry.affine.T

    distances = np.linalg.norm(corners(image)[:, None] - corners(scan), axis=-1)
    return bool(distances.min(axis=1).max() < min(scan.voxel_mm) / 2)
