"""Join images, offsets, reference images and a mask into a series."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.frames import format_frames, parse_frames
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import OffsetList, Scan
from napari_cest.data.series import CestSeries, Note, Protocol
from napari_cest.io.folders import format_of
from napari_cest.io.offsets.beside import offsets_beside
from napari_cest.io.offsets.checks import S0_PPM, given_protocol
from napari_cest.io.offsets.read import OffsetSource, read_offsets
from napari_cest.io.offsets.units import to_ppm
from napari_cest.io.resample import read_map, read_mask, resample
from napari_cest.io.scans import read_scan, split_source


class MissingOffsets(CestError):
    """No offsets were given, and none are in the header or beside the scan."""


def load(
    source: str | Path,
    *,
    offsets: OffsetSource | None = None,
    unit: str | None = None,
    mhz: float | None = None,
    s0: str | Path | None = None,
    mask: str | Path | np.ndarray | None = None,
    b1: float | None = None,
    tsat: float | None = None,
    frames: str | None = None,
    progress: Progress = no_progress,
) -> CestSeries:
    """Read a CEST series: every frame in acquisition order, not yet normalised.

    Parameters
    ----------
    source
        A file or folder, optionally followed by ``#selector``.
    offsets
        A file, text like ``"-300, -4:0.25:4"``, or numbers: one per frame. By default they come
        from the header, or else from a list beside the scan.
    unit
        ``"ppm"`` or ``"hz"``, for a list that does not say.
    mhz
        The scanner frequency, where the header has none.
    s0
        Reference images that are not part of the series; any number of frames.
    mask
        An image, resampled by position, or a (slice, y, x) array.
    b1, tsat
        Saturation amplitude in µT and time in s. They take the place of the header's.
    frames
        The frames to use, counted from 1, like ``"15-63"``.
    """
    scan = read_scan(source, progress=progress)
    series = series_from_scan(
        scan, source, offsets=offsets, unit=unit, mhz=mhz, b1=b1, tsat=tsat, frames=frames
    )
    if s0 is not None:
        series = attach_s0(series, scan, s0, frames=frames)
    return series if mask is None else attach_mask(series, mask)


def series_from_scan(
    scan: Scan,
    source: str | Path,
    *,
    offsets: OffsetSource | None = None,
    unit: str | None = None,
    mhz: float | None = None,
    b1: float | None = None,
    tsat: float | None = None,
    frames: str | None = None,
) -> CestSeries:
    """Join a scan that was read from ``source`` with its offsets. See ``load``."""
    path, _ = split_source(source)
    given = given_protocol(path.name, mhz=mhz, b1_ut=b1, tsat_s=tsat)
    stacked = _as_one_slice(scan) if _may_stack_offsets(scan, path) else None
    found = scan.offsets if offsets is None else read_offsets(offsets)
    from_header = offsets is None and found is not None
    found = found or _find_beside(scan, stacked, path, frames)
    notes = [*scan.notes, Note(f"Offsets are from {found.source}.")]
    if stacked and (frames or len(stacked.frames) - len(found.values) in (0, found.omits_s0)):
        scan = stacked
        notes.append(
            Note(f"{path.name} is 3D: it was read as {len(scan.frames)} frames of a slice.")
        )
    if not found.values.any():
        raise CestError(
            f"All offsets from {found.source} are 0, as in a relaxation measurement. "
            "Choose a CEST scan, or give its offsets."
        )
    protocol, protocol_notes = _join_protocols(given, scan, found)
    chosen = _chosen_frames(frames, len(scan.frames))
    ppm, unit_notes = to_ppm(found, unit=unit, mhz=protocol.mhz)
    ppm, count_notes = _one_per_frame(ppm, found, len(scan.frames), chosen, from_header, path)
    notes += protocol_notes + unit_notes + count_notes
    if found.inferred:
        text = f"Confirm the offsets: they were inferred from {found.source}."
        notes.append(Note(text, warning=True))
    values, s0 = scan.frames, scan.s0
    if len(chosen) < len(values):
        notes.append(Note(f"Frames {format_frames(chosen)} of {len(values)} are used."))
        s0 = s0[chosen] if s0 is not None and len(s0) == len(values) else s0
        values = values[chosen]
    return CestSeries(values, ppm, scan.geometry, protocol, s0=s0, notes=tuple(notes))


def attach_s0(
    series: CestSeries, scan: Scan, s0: str | Path, *, frames: str | None = None
) -> CestSeries:
    """Add reference images to the series that was made from ``scan`` and ``frames``."""
    frame_count = len(scan.frames)
    if series.geometry.shape == scan.geometry.shape:
        reference = read_map(s0, series.geometry)
    else:  # The series came with its frames along the third axis, and so may its references.
        frame_count = len(_as_one_slice(scan).frames)
        reference = read_scan(s0)
        if len(reference.frames) == 1:
            reference = _as_one_slice(reference)
        moved = resample(reference.frames, reference.geometry, series.geometry, name=Path(s0).name)
        reference = replace(reference, frames=moved)
    images = reference.frames
    if frames and len(images) == frame_count:
        images = images[_chosen_frames(frames, frame_count)]
    return series.replace(*reference.notes, s0=images)


def attach_mask(series: CestSeries, mask: str | Path | np.ndarray) -> CestSeries:
    if isinstance(mask, str | Path):
        inside, notes = read_mask(mask, series.geometry)
        return series.replace(*notes, mask=inside)
    array, shape = np.asarray(mask), series.geometry.shape
    if array.dtype.kind not in "biuf" or (1,) * (3 - array.ndim) + array.shape != shape:
        raise CestError(
            f"The mask is {array.dtype} of shape {array.shape}. Give a boolean array of the "
            f"scan's shape, {shape} as (slice, y, x)."
        )
    if not (inside := array.reshape(shape) > 0).any():
        raise CestError("The mask marks no voxel. Give another mask, or none.")
    return series.replace(mask=inside)


def _may_stack_offsets(scan: Scan, path: Path) -> bool:
    """Whether the file is a 3D array, whose last axis could be slices or offsets."""
    is_volume = len(scan.frames) == 1 and scan.geometry.to_file(scan.frames[0]).shape[2] > 1
    return is_volume and format_of(path) in ("nifti", "matlab")


def _as_one_slice(scan: Scan) -> Scan:
    frames = np.ascontiguousarray(scan.geometry.to_file(scan.frames[0]).T[:, None])
    affine = scan.geometry.file_affine[:, [2, 1, 0, 3]]
    geometry = Geometry(frames.shape[1:], affine, scan.geometry.oriented)
    return replace(scan, frames=frames, geometry=geometry)


def _chosen_frames(frames: str | None, count: int) -> list[int]:
    return parse_frames(frames or "", count) or list(range(count))


def _find_beside(scan: Scan, stacked: Scan | None, path: Path, frames: str | None) -> OffsetList:
    count = len((stacked or scan).frames)
    # One file of these formats stands for the series in its folder.
    place = path.parent if path.is_file() and format_of(path) in ("dicom", "fdf") else path
    found = offsets_beside(place, count, len(_chosen_frames(frames, count)))
    if found is None:
        variable = f" Or name their variable, as {path.name}#images,offsets."
        variable = variable if format_of(path) == "matlab" else ""
        raise MissingOffsets(
            f"No saturation offsets were found in {path.name} or beside it. Give them (offsets) "
            f"as a file, or as text like -300, -4:0.25:4: one for each frame ({count}).{variable}"
        )
    return found


def _join_protocols(given: Protocol, scan: Scan, found: OffsetList) -> tuple[Protocol, list[Note]]:
    header = scan.protocol.filled_from(scan.offsets.protocol if scan.offsets else Protocol())
    # The scanner measured its frequency. That of a list is a design value, or another scanner's.
    measured = Protocol(mhz=header.mhz)
    protocol = measured.filled_from(given).filled_from(header).filled_from(found.protocol)
    notes = []
    if given.mhz and header.mhz and not math.isclose(given.mhz, header.mhz, rel_tol=0.005):
        text = f"The header's {header.mhz:.7g} MHz is used, not the {given.mhz:g} MHz given."
        notes.append(Note(text, warning=True))
    listed = found.protocol.mhz
    if listed and protocol.mhz and not math.isclose(listed, protocol.mhz, rel_tol=0.1):
        text = f"The offsets were made for {listed:.4g} MHz, and the scan is at {protocol.mhz:.4g}."
        notes.append(Note(f"{text} Check that they belong to it.", warning=True))
    for name, label, unit in (("b1_ut", "B1", "µT"), ("tsat_s", "saturation time", "s")):
        used, stated = getattr(given, name), getattr(header, name)
        if used and stated and not math.isclose(used, stated, rel_tol=0.01):
            text = f"The {label} given, {used:g} {unit}, replaces the header's {stated:g} {unit}."
            notes.append(Note(text))
    return protocol, notes


def _one_per_frame(
    ppm: np.ndarray, found: OffsetList, count: int, chosen: list[int], from_header: bool, path: Path
) -> tuple[np.ndarray, list[Note]]:
    """The offsets of the chosen frames, from a list for all ``count`` or for the chosen."""
    notes = []
    if found.omits_s0 and len(ppm) not in (count, len(chosen)):
        if len(ppm) + 1 in (count, len(chosen)):
            ppm = np.r_[S0_PPM, ppm]
            text = f"The list leaves out S0: it is taken to be the first frame, at {S0_PPM:g} ppm."
            notes.append(Note(text))
    elif from_header and count > len(ppm) and count % len(ppm) == 0:
        notes.append(Note(f"The scan repeats its {len(ppm)} offsets {count // len(ppm)} times."))
        ppm = np.tile(ppm, count // len(ppm))
    if len(ppm) == count:
        return ppm[chosen], notes
    if len(ppm) == len(chosen):
        return ppm, notes
    selected = f", of which {len(chosen)} are chosen" if len(chosen) < count else ""
    raise CestError(
        f"{path.name} has {count} frame{'s' * (count != 1)}{selected}, but there are {len(ppm)} "
        f"offsets in {found.source}. Give one offset for each frame, S0 frames included, "
        "or choose the frames that the list describes (frames)."
    )
