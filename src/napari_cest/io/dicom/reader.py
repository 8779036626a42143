"""From a DICOM file or folder to a scan."""

from itertools import islice
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import Quantity, RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.io.dicom.acquisition import read_acquisition
from napari_cest.io.dicom.choice import choose_quantity, choose_series
from napari_cest.io.dicom.gaps import EXPORT_AGAIN, check_announced, check_start
from napari_cest.io.dicom.headers import Headers, read_headers
from napari_cest.io.dicom.order import frame_times_s
from napari_cest.io.dicom.pixels import read_pixels
from napari_cest.io.dicom.relaxation import listed_recovery, relaxation_of
from napari_cest.io.dicom.series import Series, group_series, selector_of
from napari_cest.io.dicom.siemens import ascconv_of
from napari_cest.io.dicom.stack import Stack, stack_series
from napari_cest.io.dicom.values import relative_b1_percent
from napari_cest.io.folders import bruker_scan_of, files_under, format_of
from napari_cest.io.limits import check_size
from napari_cest.io.sides import position_notes

_OWN_SCALE_WARNING = (
    "Philips's private scale slope is absent: the values compare only within this series."
)
_POSITIONS = {
    "HFS": "head first, supine (HFS)",
    "HFP": "head first, prone (HFP)",
    "FFS": "feet first, supine (FFS)",
    "FFP": "feet first, prone (FFP)",
}


def read_dicom(
    path: Path,
    selector: str | None = None,
    *,
    quantity: Quantity | None = None,
    progress: Progress = no_progress,
) -> Scan:
    """Read the series in a folder and its subfolders, or the series of one file.

    Frames are (frame, slice, row, column), with slices ascending along their normal.
    """
    is_folder = path.is_dir()
    folder = path if is_folder else path.parent
    files = files_under(folder, recursive=is_folder)
    if not is_folder and path not in files:
        files.append(path)
    headers = read_headers(files, progress=lambda fraction: progress(fraction / 2))
    found = group_series(headers.images)
    if not (is_folder or selector):
        found = _series_of_file(found, path, with_maps=bool(quantity))
    if not found:
        _refuse_empty(path, files, headers)
    if quantity:
        chosen, notes = choose_quantity(found, folder, selector, quantity)
    else:
        chosen, notes = choose_series(found, folder, selector)
    name = f"“{folder}#{selector_of(chosen)}”"
    _refuse_damage(chosen, headers)
    stack = stack_series(chosen, name)
    check_size((len(stack.frames), *stack.geometry.shape), name, frames=len(stack.frames))
    notes += _count_notes(stack, headers, name, selected=bool(selector)) + _header_notes(stack)
    if own_scale := _has_own_scale(stack, name):
        notes.append(Note(_OWN_SCALE_WARNING, warning=True))
    stated = read_acquisition(stack)
    relaxation, relaxation_notes = _relaxation(stack, name, for_fit=quantity == "t1")
    first = stack.frames[0]
    frames = read_pixels(stack, lambda fraction: progress(0.5 + fraction / 2))
    unit = first.scale.unit
    if quantity and first.identity.kind == "flipanglemap" and not unit:
        frames, unit = relative_b1_percent(frames, first.flip_degrees, name), "%"
        notes.append(Note(f"B1 is the flip-angle map over the nominal {first.flip_degrees:g}°."))
    if stack.geometry.oriented and not quantity:
        notes += position_notes(_POSITIONS.get(first.subject_position, first.subject_position))
    return Scan(
        frames,
        stack.geometry,
        stated.protocol,
        stated.offsets,
        relaxation,
        unit,
        (*notes, *stated.notes, *relaxation_notes),
        time_s=frame_times_s(stack.slices),
        b1_ut=stated.b1_ut,
        own_scale=own_scale,
    )


def _series_of_file(found: list[Series], path: Path, *, with_maps: bool) -> list[Series]:
    """With ``with_maps``, a file of magnitudes stands for the maps stored with them too."""
    own = [series for series in found if any(image.path == path for image in series.images)]
    uids = {s.first.identity.series_uid for s in own if s.rank == 0 and with_maps}
    maps = [s for s in found if s.rank > 0 and s.first.identity.series_uid in uids]
    return own + [series for series in maps if series not in own]


def _refuse_empty(path: Path, files: list[Path], headers: Headers) -> None:
    damaged = [file for file in headers.damaged if path.is_dir() or file == path]
    if damaged:
        raise CestError(f"“{damaged[0]}” is cut short, damaged or not DICOM. {EXPORT_AGAIN}")
    if path.is_dir():
        scans = (file for file in files if format_of(file) not in (None, "dicom", "spectra_csv"))
        examples = [f"“{bruker_scan_of(file) or file}”" for file in islice(scans, 3)]
        advice = f", such as {' or '.join(dict.fromkeys(examples))}" if examples else ""
        raise CestError(
            f"“{path}” holds no DICOM images. Choose a scan's own file or folder{advice}."
        )
    raise CestError(
        f"“{path}” holds no MR image in grey values. Choose a file of the series itself."
    )


def _refuse_damage(chosen: list[Series], headers: Headers) -> None:
    uids = {series.first.identity.series_uid for series in chosen}
    folders = {image.path.parent for series in chosen for image in series.images}
    others = {image.identity.series_uid for image in headers.images} - uids
    for path, uid in headers.damaged.items():
        if (uid and uid in uids) or (uid not in others and path.parent in folders):
            raise CestError(
                f"“{path}” is cut short or damaged. {EXPORT_AGAIN} If the file is no part of "
                "it, move it away."
            )


def _count_notes(stack: Stack, headers: Headers, name: str, *, selected: bool) -> list[Note]:
    first, frame_count, slice_count = stack.frames[0], len(stack.frames), len(stack.slices)
    if first.identity.kind not in ("magnitude", "phase", "real", "imaginary"):
        return []  # a computed image keeps the counts of the scan that it was made from
    ascconv = ascconv_of(first)
    volumes = ascconv.volume_count if ascconv else first.volumes
    slices = (ascconv and ascconv.slice_count) or first.slices
    # Scanners can save each repetition as a series, though never as a mosaic.
    alone = frame_count == 1 and not first.mosaic
    notes = check_announced(frame_count, volumes, "frames", name, lenient=alone)
    uids = {image.identity.series_uid for column in stack.slices for image in column}
    related = [image for image in headers.images if image.identity.series_uid in uids]
    image_count = len({(image.position, image.order, image.identity) for image in related})
    notes += check_announced(image_count, first.total_images, "images", name)
    is_excerpt = bool(notes)
    is_one_series = len({image.identity.number for image in stack.frames}) == 1
    # Whoever joins series by their numbers has chosen where to start.
    if is_one_series or (is_excerpt and not selected):
        notes += check_start(stack.frames, related, name, is_excerpt=is_excerpt)
    # Never refused: users export chosen slices, and scanners discard a slab's outer ones.
    if slice_count < slices:
        text = f"The series has {slice_count} of the {slices} slices that its header announces."
        notes.append(Note(text, warning=2 * slice_count >= slices))
    return notes


def _header_notes(stack: Stack) -> list[Note]:
    notes = []
    if stack.twins:
        copies = len({twin.path for _, twin in stack.twins})
        files = "file" if copies == 1 else "files"
        notes.append(Note(f"Left out {copies} duplicate {files}."))
    if len({image.order.condition for image in stack.frames}) > 1:
        notes.append(Note("Frames are grouped by the header's further dimension, then by time."))
    if not stack.geometry.oriented:
        notes.append(Note("The DICOM images state no position: left and right are not known."))
    return notes


def _has_own_scale(stack: Stack, name: str) -> bool:
    """Without Philips's private slope, only images that were scaled alike can be compared."""
    images = [image for column in stack.slices for image in column]
    if not any(image.scale.lacks_philips_scale for image in images):
        return False
    if len({(image.identity.series_uid, image.scale) for image in images}) > 1:
        raise CestError(
            f"The images of {name} are scaled apart, and lack Philips's private scale slope that "
            "makes them comparable. Export them again with private tags kept."
        )
    return True


def _relaxation(
    stack: Stack, name: str, *, for_fit: bool
) -> tuple[RelaxationSeries | None, list[Note]]:
    inversion_ms = [[image.inversion_ms for image in column] for column in stack.slices]
    slices_agree = np.allclose(inversion_ms, inversion_ms[0], rtol=0.01)
    if for_fit and len(stack.frames) > 1 and not slices_agree:
        raise CestError(
            f"The inversion times of {name} differ from slice to slice, and the fit needs one "
            "list for all. Export one slice, or give a T1 map."
        )
    if slices_agree and (stated := relaxation_of(stack.frames)):
        return stated, []
    return listed_recovery(stack.frames)
