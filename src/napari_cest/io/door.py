"""The one door for every further image: it is read, placed, and checked against the scan."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_cest.data.errors import Answer, CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import Quantity, Scan
from napari_cest.data.series import CestSeries, Note
from napari_cest.io.limits import check_labels
from napari_cest.io.placement import (
    WAYS_TO_MATCH,
    fits_as_it_lies,
    foreground,
    header_conflict,
    parse_match,
    same_matrix,
)
from napari_cest.io.resample import NoOverlap, matrix_text, resample
from napari_cest.io.scans import read_scan

_QUANTITIES: dict[str, Quantity] = {"b0_map": "b0", "b1_map": "b1", "t1": "t1", "r1": "t1"}
_WITHOUT_OUTLINE = "b0_map", "b1_map", "anatomy"  # they may have values in air, or show more
_OUTSIDE = 0.1  # the share of an image that must lie in air for it to count as flipped
_REGIONS_OUTSIDE = 0.6  # a region may reach into air on purpose
_LABEL_TOLERANCE = 0.01


@dataclass(frozen=True, eq=False)
class Door:
    """Brings images onto the grid of a scan. Their ``role`` is the option that names them.

    Attributes
    ----------
    body
        The scan's voxels with signal, by which a flipped image can be told.
    match
        The user's word where headers disagree: ``position`` or ``voxel`` for all images, or
        like ``rois=voxel, t1=position``.
    """

    geometry: Geometry
    body: np.ndarray | None = None
    match: str | None = None

    def read(self, role: str, source: str | Path, *, progress: Progress = no_progress) -> Scan:
        """An image on its own grid, which is settled, so that ``resample`` places it rightly."""
        scan = read_input(role, source, progress=progress)
        geometry, notes = self.settle(role, source, scan.frames, scan.geometry)
        return replace(scan, geometry=geometry, notes=(*scan.notes, *notes))

    def read_map(self, role: str, source: str | Path) -> Scan:
        """A single image, like ``read``."""
        scan = self.read(role, source)
        if len(scan.frames) != 1:
            raise CestError(
                f"{_name(source)} has {len(scan.frames)} frames, where one map is expected. "
                "Choose a 3D image."
            )
        return scan

    def bring(self, values: np.ndarray, geometry: Geometry, source: str | Path) -> np.ndarray:
        """``values`` from a settled ``geometry`` onto the scan's grid."""
        return resample(values, geometry, self.geometry, name=_name(source))

    def bring_positive(
        self, values: np.ndarray, geometry: Geometry, source: str | Path
    ) -> np.ndarray:
        """``bring`` for a map whose background of 0 must not be averaged into its edge."""
        return self.bring(np.where(values > 0, values, np.nan), geometry, source)

    def bring_series(self, role: str, source: str | Path, series: CestSeries) -> CestSeries:
        """Another series of the examination, with its S0, on the scan's grid."""
        geometry, notes = self.settle(role, source, series.values, series.geometry)
        values = self.bring(series.values, geometry, source)
        s0 = None if series.s0 is None else self.bring(series.s0, geometry, source)
        return series.replace(*notes, values=values, s0=s0, geometry=self.geometry)

    def labels(self, source: str | Path) -> tuple[np.ndarray, tuple[Note, ...]]:
        """A label image as uint8 (slice, y, x)."""
        labels, notes = self._regions("rois", source)
        if not labels.any():
            notes += (Note(f"{_name(source)} marks no region of the scan.", True, unused="ROIs"),)
        return labels, notes

    def mask(self, source: str | Path) -> tuple[np.ndarray, tuple[Note, ...]]:
        """A mask as boolean (slice, y, x). Every label counts as inside."""
        mask, notes = self._regions("mask", source)
        if not mask.any():
            raise CestError(f"The mask {_name(source)} marks no voxel of the scan. Choose another.")
        return mask > 0, notes

    def settle(
        self, role: str, source: str | Path, frames: np.ndarray, geometry: Geometry
    ) -> tuple[Geometry, list[Note]]:
        """The grid on which ``frames`` lie. It states no position if they match voxel by voxel.

        Where neither the headers nor the outline of the image can tell, the user is asked.
        """
        name, ways = _name(source), parse_match(self.match)
        chosen = ways.get(role, ways.get(""))
        by_voxel = replace(geometry, oriented=False)
        both_placed = geometry.oriented and self.geometry.oriented
        if both_placed and chosen != "voxel":
            if chosen is None:
                self._check_position(role, name, frames, geometry)
            if geometry.is_same_grid(self.geometry):
                return geometry, []
            text = f"{name} was resampled by position from its grid of {matrix_text(geometry)}."
            return geometry, [Note(text)]
        if chosen != "voxel":
            fits = self._fits(role, self._brightest(name, frames, by_voxel))
            if fits is False:
                raise self._ask(role, f"{name} fits the scan only when flipped or turned", "voxel")
            if fits is None and (_has_origin(geometry) or _has_origin(self.geometry)):
                unplaced = "The scan" if geometry.oriented else name
                doubt = f"{unplaced} states no position, so {name} may be flipped or transposed"
                raise self._ask(role, doubt, "voxel")
        return by_voxel, [Note(f"{name} was matched to the scan voxel by voxel.")]

    def _check_position(self, role: str, name: str, frames: np.ndarray, geometry: Geometry) -> None:
        ways = ["voxel"] if same_matrix(geometry, self.geometry) else []
        conflict = header_conflict(geometry, self.geometry)
        try:
            image = self._brightest(name, frames, geometry)
        except NoOverlap:
            conflict = conflict or "does not overlap the scan: their headers disagree"
            raise self._ask(role, f"{name} {conflict}", *ways) from None
        if conflict:
            raise self._ask(role, f"{name} {conflict}", *ways, "position")
        # Regions whose header agrees with the scan's may lie anywhere.
        if role != "rois" and self._fits(role, image) is False:
            raise self._ask(role, f"{name} fits the scan only when flipped or turned", "position")

    def _brightest(self, name: str, frames: np.ndarray, geometry: Geometry) -> np.ndarray:
        """The brightest of ``frames``, on the scan's grid."""
        levels = np.nan_to_num(frames[:, :, ::4, ::4]).sum(axis=(1, 2, 3), dtype=float)
        brightest = frames[levels.argmax()]
        is_labels = frames.dtype.kind == "u"
        return resample(brightest, geometry, self.geometry, labels=is_labels, name=name)

    def _fits(self, role: str, image: np.ndarray) -> bool | None:
        body = None if role in _WITHOUT_OUTLINE else self.body
        return fits_as_it_lies(image, body, margin=_REGIONS_OUTSIDE if role == "rois" else _OUTSIDE)

    @staticmethod
    def _ask(role: str, doubt: str, *ways: str) -> CestError:
        choices = " or ".join(f"{role}={way}" for way in ways)
        or_match = f", or say how to match this one (match: {choices})" if ways else ""
        return CestError(
            f"{doubt}. Give an image of this examination that is registered to the scan{or_match}.",
            *(Answer(WAYS_TO_MATCH[way], {"match": f"{role}={way}"}) for way in ways),
            option="match" if ways else role,
        )

    def _regions(self, role: str, source: str | Path) -> tuple[np.ndarray, tuple[Note, ...]]:
        scan, name = read_scan(source), _name(source)
        numbers, notes = _whole_numbers(scan.frames, name), list(scan.notes)
        if role == "mask":
            numbers = numbers > 0
        else:
            check_labels(numbers, name)
        frames = numbers.astype(np.uint8)
        merged = frames.max(axis=0)
        if len(frames) > 1:
            if ((frames != merged) & (frames > 0)).any():
                raise CestError(f"The frames of {name} label a voxel differently. Save one image.")
            notes.append(Note(f"The {len(frames)} frames of {name} were merged into one."))
        geometry, placed = self.settle(role, source, merged[None], scan.geometry)
        regions = resample(merged, geometry, self.geometry, labels=True, name=name)
        if lost := [str(label) for label in np.setdiff1d(merged[merged > 0], regions)]:
            text = f"Label {', '.join(lost)} of {name} fills no voxel of the scan."
            placed.append(Note(text, warning=True, unused=f"label {', '.join(lost)}"))
        return np.ascontiguousarray(regions), (*notes, *placed)


def read_input(role: str, source: str | Path, *, progress: Progress = no_progress) -> Scan:
    """Of all that a file may hold, the images that can play ``role``."""
    return read_scan(source, quantity=_QUANTITIES.get(role), progress=progress)


def door_to(series: CestSeries, match: str | None = None) -> Door:
    """The door for the images that go with ``series``."""
    farthest = series.values[np.abs(series.offsets_ppm).argmax()]
    return Door(series.geometry, foreground(farthest), match)


def read_labels(
    source: str | Path, onto: Geometry, *, match: str | None = None
) -> tuple[np.ndarray, tuple[Note, ...]]:
    """Read a label image onto a grid.

    Parameters
    ----------
    source
        The image: 0 outside, and the numbers 1 to 255 inside the regions.
    onto
        The scan's grid.
    match
        ``"position"`` or ``"voxel"``, where the two headers disagree.

    Returns
    -------
    labels : numpy.ndarray
        uint8 (slice, y, x).
    notes : tuple of Note
        How it was placed.

    Examples
    --------
    >>> labels, notes = nc.read_labels("rois.nii.gz", nc.load("cest.nii.gz").geometry)
    >>> np.unique(labels).tolist()
    [0, 1, 2]
    """
    return Door(onto, match=match).labels(source)


def _has_origin(geometry: Geometry) -> bool:
    """Scripts and viewers give a bare array a header at 0, which says no more than none."""
    return geometry.oriented and bool(geometry.affine[:3, 3].any())


def _name(source: str | Path) -> str:
    return f"“{Path(source).name}”"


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
