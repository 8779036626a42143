"""Arranging the images of a series as frames × slices, on a grid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.dicom.gaps import EXPORT_AGAIN, check_frames, check_spacing
from napari_cest.io.dicom.headers import Image
from napari_cest.io.dicom.order import check_order, in_order
from napari_cest.io.dicom.series import Series, same_plane
from napari_cest.io.dicom.siemens import unpack_mosaics
from napari_cest.io.sides import LPS_TO_RAS

_SAME_SLICE_MM = 0.02


@dataclass(frozen=True, eq=False)
class Stack:
    """``slices[s][f]`` is frame ``f`` of slice ``s``; slices ascend along their normal.

    ``twins`` pairs an image that was kept with one whose header gives it the same place and time.
    """

    slices: list[list[Image]]
    geometry: Geometry
    twins: list[tuple[Image, Image]]

    @property
    def frames(self) -> list[Image]:
        """One image for each frame."""
        return self.slices[0]


def stack_series(chosen: Sequence[Series], name: str) -> Stack:
    """Arrange one series, or several joined, from headers alone. Gaps are refused."""
    for series in chosen:
        _check_plane(series, chosen[0], name)
    parts = [unpack_mosaics(series.images) for series in chosen]
    if _one_run(parts):
        parts = [[image for part in parts for image in part]]
    first = parts[0][0]
    if any(part[0].identity.size != first.identity.size for part in parts):
        raise CestError(f"The series in {name} differ in size. Choose series on one grid.")
    normal = np.cross(first.orientation[:3], first.orientation[3:]) if first.position else None
    slice_of = _slice_indices({image.position for part in parts for image in part}, normal)
    slices: list[list[Image]] = [[] for _ in range(max(slice_of.values()) + 1)]
    twins = []
    for part in parts:
        columns: dict[int, list[Image]] = defaultdict(list)
        for image in in_order(part):
            column = columns[slice_of[image.position]]
            if column and column[-1].order == image.order:
                twins.append((column[-1], image))
            else:
                column.append(image)
        check_frames(columns, name)
        check_order(columns, name)
        for index, column in columns.items():
            slices[index] += column
    if len({len(column) for column in slices}) > 1:
        raise CestError(f"The series in {name} differ in their slices. Choose series on one grid.")
    return Stack(slices, _geometry(slices, normal, name), twins)


def _check_plane(series: Series, reference: Series, name: str) -> None:
    image = series.first
    ours, theirs = image.identity, reference.first.identity
    if (ours.study_uid, ours.subject) != (theirs.study_uid, theirs.subject):
        raise CestError(f"The series in {name} are of different examinations. Choose one of them.")
    if not same_plane(image, reference.first):
        raise CestError(f"The series in {name} lie in different planes. Choose series on one grid.")
    if any(i.mosaic and i.vendor == "uih" for i in series.images):
        raise CestError(
            f"{name} is in United Imaging's tiled format, but its header does not place the "
            "tiles. Export it again with private tags kept, or with a file for each slice."
        )
    if not (image.position or image.mosaic):
        return
    sound = len(image.orientation) == 6 and all(len(i.position) == 3 for i in series.images)
    if sound and len(image.pixel_mm) == 2 and min(image.pixel_mm) > 0:
        axes = np.reshape(image.orientation, (2, 3)).clip(-2, 2)
        if np.allclose(axes @ axes.T, np.eye(2), atol=0.01):
            return
    raise CestError(f"The position or pixel size in “{image.path}” is invalid. {EXPORT_AGAIN}")


def _one_run(parts: Sequence[Sequence[Image]]) -> bool:
    """Whether these are pieces of one run, which its own counters put in order."""
    counters = [{(i.position, i.order.temporal, i.order.acquisition) for i in p} for p in parts]
    numbers = {part[0].identity.number for part in parts}
    return len(numbers) == 1 and len(set().union(*counters)) == sum(map(len, counters))


def _slice_indices(
    positions: set[tuple[float, ...]], normal: np.ndarray | None
) -> dict[tuple[float, ...], int]:
    if normal is None:
        return dict.fromkeys(positions, 0)
    ordered = sorted(positions, key=lambda position: float(normal @ position))
    steps = np.diff(np.array(ordered) @ normal) > _SAME_SLICE_MM
    return dict(zip(ordered, [0, *np.cumsum(steps).tolist()], strict=True))


def _check_one_slice(images: Sequence[Image], name: str) -> None:
    """Images without a position are frames only if the header shows that they are no slices."""
    locations = {image.slice_location_mm for image in images}
    frames = {
        (i.order.temporal, i.order.acquisition, i.inversion_ms, i.repetition_ms, i.flip_degrees)
        for i in images
    }
    are_frames = len(frames) == len(images) or locations != {()}
    if len(locations) > 1 or not are_frames:
        raise CestError(
            f"The images of {name} state no position, so slices cannot be told from frames. "
            "Export the series again with its positions kept."
        )


def _geometry(slices: list[list[Image]], normal: np.ndarray | None, name: str) -> Geometry:
    first = slices[0][0]
    shape = (len(slices), *first.identity.size)
    thickness = abs(first.thickness_mm) or first.spacing_mm or 1.0
    if normal is None:
        _check_one_slice(slices[0], name)
        sized = len(first.pixel_mm) == 2 and min(first.pixel_mm) > 0
        height, width = first.pixel_mm if sized else (1.0, 1.0)
        return Geometry.unoriented(shape, (thickness, height, width))
    positions = np.array([[image.position for image in column] for column in slices])
    if np.abs(positions - positions[:, :1]).max() > min(first.pixel_mm) / 4:
        raise CestError(f"The frames of {name} lie in different places. Choose series on one grid.")
    corners = positions[:, 0]
    check_spacing(corners, first.spacing_mm, name)
    affine = np.eye(4)
    step = (corners[-1] - corners[0]) / (len(slices) - 1) if len(slices) > 1 else normal * thickness
    affine[:3, 0] = step
    affine[:3, 1] = np.multiply(first.orientation[3:], first.pixel_mm[0])
    affine[:3, 2] = np.multiply(first.orientation[:3], first.pixel_mm[1])
    affine[:3, 3] = corners[0]
    return Geometry(shape, LPS_TO_RAS @ affine, disputed_axes=first.vendor == "bruker")
