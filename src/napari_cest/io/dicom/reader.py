"""From a DICOM file or folder to a scan."""

from itertools import islice
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.io.dicom.acquisition import read_acquisition
from napari_cest.io.dicom.gaps import EXPORT_AGAIN, check_announced, check_start
from napari_cest.io.dicom.headers import Headers, read_headers
from napari_cest.io.dicom.pixels import read_pixels
from napari_cest.io.dicom.relaxation import listed_recovery, relaxation_of
from napari_cest.io.dicom.series import Series, choose_series, group_series, selector_of
from napari_cest.io.dicom.siemens import announced_counts, protocol_text
from napari_cest.io.dicom.stack import Stack, stack_series
from napari_cest.io.folders import bruker_scan_of, files_under, format_of
from napari_cest.io.limits import check_size


def read_dicom(
    path: Path, selector: str | None = None, *, progress: Progress = no_progress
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
        found = [series for series in found if any(i.path == path for i in series.images)]
    if not found:
        _refuse_empty(path, files, headers)
    chosen, notes = choose_series(found, folder, selector)
    name = f"Series {selector_of(chosen)} of {folder}"
    _refuse_damage(chosen, headers)
    stack = stack_series(chosen, name)
    check_size((len(stack.frames), *stack.geometry.shape), name, frames=len(stack.frames))
    notes += _count_notes(stack, headers, name) + _header_notes(stack, name)
    protocol, offsets, protocol_notes = read_acquisition(stack)
    relaxation, relaxation_notes = _relaxation(stack)
    return Scan(
        read_pixels(stack, lambda fraction: progress(0.5 + fraction / 2)),
        stack.geometry,
        protocol,
        offsets,
        relaxation,
        stack.frames[0].unit,
        (*notes, *protocol_notes, *relaxation_notes),
    )


def _refuse_empty(path: Path, files: list[Path], headers: Headers) -> None:
    damaged = [file for file in headers.damaged if path.is_dir() or file == path]
    if damaged:
        raise CestError(f"{damaged[0]} is cut short, damaged or not DICOM. {EXPORT_AGAIN}")
    if path.is_dir():
        scans = (file for file in files if format_of(file) not in (None, "dicom", "spectra_csv"))
        examples = [str(bruker_scan_of(file) or file) for file in islice(scans, 3)]
        advice = f", such as {' or '.join(dict.fromkeys(examples))}" if examples else ""
        raise CestError(
            f"{path} holds no DICOM images. Choose a scan's own file or folder{advice}."
        )
    raise CestError(f"{path} holds no MR image in grey values. Choose a file of the series itself.")


def _refuse_damage(chosen: list[Series], headers: Headers) -> None:
    uids = {series.first.identity.series_uid for series in chosen}
    folders = {image.path.parent for series in chosen for image in series.images}
    others = {image.identity.series_uid for image in headers.images} - uids
    for path, uid in headers.damaged.items():
        if (uid and uid in uids) or (uid not in others and path.parent in folders):
            raise CestError(
                f"{path} is cut short or damaged. {EXPORT_AGAIN} If the file is no part of it, "
                "move it away."
            )


def _count_notes(stack: Stack, headers: Headers, name: str) -> list[Note]:
    first, frame_count, slice_count = stack.frames[0], len(stack.frames), len(stack.slices)
    if first.identity.kind not in ("magnitude", "phase", "real", "imaginary"):
        return []  # a computed image keeps the counts of the scan that it was made from
    slices, volumes = announced_counts(protocol_text(first))
    # Scanners can save each repetition as a series, though never as a mosaic.
    alone = frame_count == 1 and not first.mosaic
    notes = check_announced(frame_count, volumes or first.volumes, "frames", name, lenient=alone)
    uids = {image.identity.series_uid for column in stack.slices for image in column}
    related = [image for image in headers.images if image.identity.series_uid in uids]
    image_count = len({(image.position, image.order, image.identity) for image in related})
    notes += check_announced(image_count, first.total_images, "images", name)
    if len({image.identity.number for image in stack.frames}) == 1:
        notes += check_start(stack.frames, related)
    slices = slices or first.slices
    # Never refused: users export chosen slices, and scanners discard a slab's outer ones.
    if slice_count < slices:
        text = f"The series has {slice_count} of the {slices} slices that its header announces."
        notes.append(Note(text, warning=2 * slice_count >= slices))
    return notes


def _header_notes(stack: Stack, name: str) -> list[Note]:
    notes = []
    if stack.twins:
        copies = len({twin.path for _, twin in stack.twins})
        notes.append(Note(f"Left out {copies} duplicate file{'s' * (copies > 1)}."))
    if len({image.order.condition for image in stack.frames}) > 1:
        notes.append(Note("Frames are grouped by the header's further dimension, then by time."))
    unscaled = {image.lacks_philips_scale for column in stack.slices for image in column}
    if len(unscaled) > 1:
        raise CestError(f"{name} has Philips's scale slope in only some images. {EXPORT_AGAIN}")
    if True in unscaled:
        text = "Philips's private scale slope is absent: do not compare values between series."
        notes.append(Note(text, warning=True))
    if not stack.geometry.oriented:
        text = "The DICOM images state no position, so each was taken as a frame of one slice."
        notes.append(Note(text, warning=True))
    return notes


def _relaxation(stack: Stack) -> tuple[RelaxationSeries | None, list[Note]]:
    timings = {tuple(image.inversion_ms for image in column) for column in stack.slices}
    if len(timings) == 1 and (stated := relaxation_of(stack.frames)):
        return stated, []
    return listed_recovery(stack.frames)
