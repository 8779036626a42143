"""Join images, offsets, reference images and a mask into a series."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_cest.data.acquisition import Protocol, PulseShape
from napari_cest.data.errors import CestError, Doubt
from napari_cest.data.frames import format_frames, parse_frames
from napari_cest.data.geometry import Geometry
from napari_cest.data.options import words
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import CEST_OPTIONS, OffsetList, OptionNames, Scan
from napari_cest.data.series import CestSeries, Note
from napari_cest.io.door import Door, door_to
from napari_cest.io.folders import format_of, series_path
from napari_cest.io.offsets.beside import offsets_beside
from napari_cest.io.offsets.checks import given_protocol
from napari_cest.io.offsets.read import OffsetSource, read_offsets
from napari_cest.io.scans import read_scan, split_source
from napari_cest.io.statements import Frames, gather, own_statements

INFERRED_OFFSETS = "inferred-offsets"
"""The code of the note that asks the user to confirm the offsets."""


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
    recovery: float | None = None,
    pulse_count: int | None = None,
    duty_cycle: float | None = None,
    pulse_shape: PulseShape | None = None,
    frames: str | None = None,
    flip_sign: bool = False,
    override: str | None = None,
    match: str | None = None,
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
        The scanner frequency in MHz, where the header has none.
    s0
        Reference images that are not part of the series; any number of frames.
    mask
        An image, resampled by position, or a (slice, y, x) array.
    b1, tsat, recovery
        The saturation's rms amplitude in µT and its length in s, and the time in s from a
        readout to the next saturation. Where one varies between frames, it chooses among them.
    pulse_count, duty_cycle, pulse_shape
        The pulse train. The duty cycle is a share, up to 1.
    frames
        The frames to use, counted from 1, like ``"15-63"``.
    flip_sign
        Negate the offsets.
    override
        The facts in which these arguments prevail over the files, like ``"offsets, b1"``.
        Otherwise a contradiction is refused.
    match
        ``"position"`` or ``"voxel"``, where the header of ``s0`` or ``mask`` disagrees with
        the scan's.
    progress
        Called with the share that is done.

    Returns
    -------
    CestSeries
        Its ``values`` are float32 (frame, slice, y, x). Its ``acquisition`` merges all that
        the header, the sidecar, the list and these arguments state.

    Examples
    --------
    >>> series = nc.load("cest.nii.gz", mask="mask.nii.gz")
    >>> series.values.shape[0], series.protocol.mhz
    (91, 200.0)
    """
    scan = read_scan(source, progress=progress)
    series = series_from_scan(
        scan,
        source,
        given_protocol(
            "Settings",
            mhz=mhz,
            b1_ut=b1,
            tsat_s=tsat,
            recovery_s=recovery,
            pulse_count=pulse_count,
            duty_cycle=duty_cycle,
            pulse_shape=pulse_shape,
        ),
        offsets=offsets,
        unit=unit,
        frames=frames,
        flip_sign=flip_sign,
        override=override,
    )
    door = door_to(series, match)
    if s0 is not None:
        series = attach_s0(series, scan, s0, door, frames=frames, trusted="s0" in words(override))
    return series if mask is None else attach_mask(series, mask, door)


def series_from_scan(
    scan: Scan,
    source: str | Path,
    given: Protocol,
    *,
    offsets: OffsetSource | None = None,
    unit: str | None = None,
    frames: str | None = None,
    flip_sign: bool = False,
    override: str | None = None,
    names: OptionNames = CEST_OPTIONS,
) -> CestSeries:
    """Join a scan that was read from ``source`` with its acquisition. See ``load``.

    Remedies call the settings by ``names``.
    """
    path, _ = split_source(source)
    stacked = _as_one_slice(scan) if _may_stack_offsets(scan, path) else None
    statements, lists = own_statements(scan, path)
    if not lists:
        try:
            lists = [_find_beside(path, len((stacked or scan).frames), frames, names.offsets)]
        except CestError:
            if offsets is None:  # A given list is the remedy for whatever is wrong there.
                raise
    if offsets is not None:
        lists = [read_offsets(offsets), *lists]
    used = lists[0]
    if not used.values.any():
        raise CestError(
            f"All offsets from {used.source} are 0, as in a relaxation measurement. "
            "Choose a CEST scan, or give its offsets."
        )
    notes = [*scan.notes, Note(f"Offsets are from {used.source}.")]
    if stacked and (frames or used.fits(len(stacked.frames))):
        scan = stacked
        text = f"“{path.name}” is 3D: it was read as {len(scan.frames)} frames of a slice."
        notes.append(Note(text))

    count = len(scan.frames)
    chosen = parse_frames(frames or "", count) or list(range(count))
    acquisition, found = gather(
        scan,
        Frames(path.name, count, chosen),
        statements,
        lists,
        given,
        unit=unit,
        flip_sign=flip_sign,
        override=words(override),
        names=names,
    )
    notes += found
    if used.inferred:
        text = f"Confirm the offsets: they were inferred from {used.source}."
        notes.append(Note(text, warning=True, code=INFERRED_OFFSETS, option=names.offsets))

    values, s0 = scan.frames, scan.s0
    if len(chosen) < count:
        notes.append(Note(f"Frames {format_frames(chosen)} of {count} are used."))
        s0 = s0[chosen] if s0 is not None and len(s0) == count else s0
        values = values[chosen]
    return CestSeries(
        values,
        acquisition.offsets_ppm,
        scan.geometry,
        acquisition.protocol,
        s0=s0,
        notes=tuple(notes),
        acquisition=acquisition,
        names=scan.names,
    )


def attach_s0(
    series: CestSeries,
    scan: Scan,
    s0: str | Path,
    door: Door,
    *,
    frames: str | None = None,
    trusted: bool = False,
) -> CestSeries:
    """Add reference images to the series that was made from ``scan`` and ``frames``."""
    reference, frame_count = read_scan(s0), len(scan.frames)
    if series.geometry.shape != scan.geometry.shape:
        # The series came with its frames along the third axis, and so may its references.
        frame_count = len(_as_one_slice(scan).frames)
        reference = _as_one_slice(reference) if len(reference.frames) == 1 else reference
    if (scan.own_scale or reference.own_scale) and not trusted:
        raise Doubt(
            "Philips's private scale slope is absent, so S0 and the frames may be scaled "
            "differently. Export both with private tags kept, or give the gain of S0 (s0_gain).",
            check="s0",
            anyway="Use S0 as it is",
        )
    geometry, notes = door.settle("s0", s0, reference.frames, reference.geometry)
    images = door.bring(reference.frames, geometry, s0)
    if frames and len(images) == frame_count:
        images = images[parse_frames(frames, frame_count)]
    return series.replace(*reference.notes, *notes, s0=images)


def attach_mask(series: CestSeries, mask: str | Path | np.ndarray, door: Door) -> CestSeries:
    if isinstance(mask, str | Path):
        inside, notes = door.mask(mask)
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


def _find_beside(path: Path, count: int, frames: str | None, option: str) -> OffsetList:
    chosen_count = len(parse_frames(frames or "", count)) or count
    if found := offsets_beside(series_path(path), count, chosen_count, option=option):
        return found
    text = (
        f"No saturation offsets were found in “{path.name}” or beside it. Give them ({option}) "
        f"as a file, or as text like -300, -4:0.25:4: one for each frame ({count})."
    )
    if format_of(path) == "matlab":
        text += f" Or name their variable, as “{path.name}#images,offsets”."
    raise MissingOffsets(text, option=option)
