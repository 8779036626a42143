"""Rigid motion correction of frames in acquisition order."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import affine_transform, binary_dilation, binary_erosion, distance_transform_edt

from napari_cest.correct.registration import ALL_AXES, IN_PLANE, RigidSpace, Target, relative_to
from napari_cest.data.blas import serial_blas
from napari_cest.data.errors import CestError
from napari_cest.data.frames import format_frames
from napari_cest.data.progress import Progress, no_progress, run_in_chunks
from napari_cest.data.series import CestSeries, Note

_VOLUME_SLICES = 8
_MIN_WIDTH = 16
_REFERENCE_FRAMES = 8
_TRUSTED_VOXELS = 0.1  # the largest standard error that counts as a measurement
_MEASURABLE_VOXELS = 0.08  # and the largest that the better frames may have
# Changes of contrast pass for motion more easily in dark frames, and where there is no outline.
_DARK_DOUBT = 2.5
_BLANKED_DOUBT = 2.0
_STILL_VOXELS = 0.15  # below this, interpolation would change more than the motion did
_SIGNIFICANT_ERRORS = 4.0
_IN_PLANE_NEIGHBOURS = np.ones((1, 3, 3), bool)


@dataclass(frozen=True, eq=False)
class Motion:
    """The aligned series, and how far each frame had moved from the first.

    Attributes
    ----------
    shifts_mm
        (frame, 3): of the object's centre, along (slice, y, x).
    rotations_deg
        (frame, 3): about those axes. The first column is the rotation within the slice.
    centre_mm
        The centre of those rotations, from the first voxel.
    """

    series: CestSeries
    shifts_mm: np.ndarray
    rotations_deg: np.ndarray
    centre_mm: np.ndarray
    summary: str


def correct_motion(series: CestSeries, *, progress: Progress = no_progress) -> Motion:
    """Align the frames, and any separate S0 images, with the first frame.

    Frames that did not move are left exactly as they are. In the others, voxels whose tissue
    had left the image become NaN. The motion is 3D from 8 slices on, and otherwise in-plane.

    Parameters
    ----------
    series
        As loaded, before ``normalize``.

    Returns
    -------
    Motion
        The aligned ``series``, a ``summary``, and each frame's ``shifts_mm`` and
        ``rotations_deg``. Both are (frame, 3), for the axes (slice, y, x).

    Examples
    --------
    >>> nc.correct_motion(nc.load("cest.nii.gz")).summary
    'No significant in-plane motion: frames left as they were'
    """
    if series.normalized:
        raise CestError("Motion is corrected in acquisition order. Do it before normalize().")
    if min(series.geometry.shape[1:]) < _MIN_WIDTH:
        raise CestError(
            f"Motion correction needs images at least {_MIN_WIDTH} voxels wide. Switch it off."
        )
    count = len(series.values)
    frames = [*series.values, *([] if series.s0 is None else series.s0)]
    blank = _fixed_blank(series.values)
    levels = np.array([frame.sum(where=np.isfinite(frame), dtype=float) for frame in series.values])
    with serial_blas():
        space, measured, all_errors = _measure(frames, levels, blank, series, progress)

    # Tracks hold the measurable numbers of the poses, in voxels like their errors.
    measurable = (all_errors[:count] < _MEASURABLE_VOXELS).mean(axis=0) > 0.4
    columns = np.array(space.free)[measurable]
    scale = space.voxels_per_unit[columns]
    tracks, errors = measured[:, columns] * scale, all_errors[:, measurable]
    borrowed = _bridge_gaps(tracks[:count], errors[:count])
    _bridge_gaps(tracks[count:], errors[count:])
    poses = np.zeros_like(measured)
    poses[:, columns] = tracks / scale
    unused = (measured - poses)[:count]

    def has_moved(relative: np.ndarray, errors: np.ndarray) -> np.ndarray:
        voxels = np.abs(relative[:, columns]) * scale
        significant = (voxels > _SIGNIFICANT_ERRORS * errors).any(axis=1)
        return significant & (np.linalg.norm(voxels, axis=1) > _STILL_VOXELS)

    # Where the first frame shares its pose with most others, the median measures it better.
    poses = relative_to(poses, np.median(poses[:count], axis=0))
    apart = has_moved(poses, errors)
    if apart[0] or apart.mean() > 0.5:
        poses = relative_to(poses, poses[0])
    moved = np.flatnonzero(has_moved(poses, errors))

    aligned = np.array(frames, np.float32)

    def realign(chunk: slice) -> None:
        for index in moved[chunk]:
            aligned[index] = _realigned(frames[index], poses[index], blank, space)

    run_in_chunks(realign, len(moved), size=1, progress=lambda done: progress(0.7 + 0.3 * done))
    progress(1.0)
    summary, notes = _describe(poses, moved, borrowed, measurable, space)
    if measurable.any():
        notes += _warn_of_missed(unused, all_errors[:count], levels, space)
    s0 = None if series.s0 is None else aligned[count:]
    corrected = series.replace(*notes, values=aligned[:count], s0=s0)
    return Motion(
        corrected, poses[:count, :3], np.degrees(poses[:count, 3:]), space.centre_mm, summary
    )


def _measure(
    frames: list[np.ndarray],
    levels: np.ndarray,
    blank: np.ndarray,
    series: CestSeries,
    progress: Progress,
) -> tuple[RigidSpace, np.ndarray, np.ndarray]:
    """Register to one bright frame, coarse to fine, and then to the mean of several."""
    if not levels.max() > 0:
        raise CestError("The frames hold no signal, so they cannot be aligned. Check the scan.")
    brightest = np.argsort(levels)[::-1][: (levels > 0).sum()]
    bright = brightest[: (len(brightest) + 1) // 2]
    reference = _filled(frames[bright[len(bright) // 2]], blank)  # more typical than S0
    is_volume = len(blank) >= _VOLUME_SLICES
    usable = binary_erosion(~blank, _IN_PLANE_NEIGHBOURS, iterations=2)
    if is_volume:
        usable[[0, -1]] = False
    if series.mask is not None and series.mask.any():
        # The margin takes in the outline, which says most about motion.
        usable &= binary_dilation(series.mask, _IN_PLANE_NEIGHBOURS, iterations=5)
    # Rotations are about the centre of the body in the first bright frame.
    early = _filled(frames[np.argmax(levels > levels.max() / 2)], blank)
    early = early.clip(max=np.percentile(early, 99.9, method="lower"))  # without spikes
    body = ~blank & (early >= early[~blank].mean(dtype=float) - 1e-6 * np.abs(early).max())
    space = RigidSpace(body, series.geometry.voxel_mm, ALL_AXES if is_volume else IN_PLANE)
    poses, errors = np.zeros((len(frames), 6)), np.zeros((len(frames), len(space.free)))

    def register_all(targets: list[Target], done: float, share: float) -> None:
        def register(chunk: slice) -> None:
            index = chunk.start
            frame = _filled(frames[index], blank)
            for target in targets:
                pose, errors[index] = target.register(frame, poses[index])
                # Where the image says nothing, a coarse step would only wander off.
                lost = np.array(space.free)[errors[index] > target.blur / 2]
                pose[lost] = poses[index, lost]
                poses[index] = pose

        run_in_chunks(register, len(frames), size=1, progress=lambda p: progress(done + share * p))

    coarse = max(2.0, min(blank.shape[1:]) / 20)
    rough = Target(reference, usable, space, blur=coarse, degree=1)
    finer = Target(reference, usable, space, blur=coarse**0.5, degree=2)
    register_all([rough, finer], done=0.0, share=0.4)
    best = bright[np.argsort(np.median(errors[bright], axis=1))[:_REFERENCE_FRAMES]]
    reference = np.mean([space.undo(_filled(frames[i], blank), poses[i], order=1) for i in best], 0)
    register_all([Target(reference, usable, space, blur=1.0, degree=3)], done=0.4, share=0.3)
    darkness = np.median(levels) / np.maximum(levels, 1e-6 * levels.max())
    errors[: len(levels)] *= darkness.clip(1, _DARK_DOUBT)[:, None]
    return space, poses, errors * (_BLANKED_DOUBT if blank.any() else 1)


def _bridge_gaps(tracks: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Interpolate doubtful rows of both (frame, number) arrays in time, and return their indices.

    Where the motion is so jerky that the neighbours say less than a doubtful frame's own
    measurement, that one stands, unless it lies far beyond all sure ones.
    """
    worst = errors.max(axis=1, initial=0)
    sure = tracks[worst < _TRUSTED_VOXELS]
    if len(sure) == 0:
        tracks[:] = 0
        return np.arange(len(tracks))
    surprises = np.linalg.norm(np.diff(sure, 2, axis=0), axis=1) / 2
    jerk = np.median(surprises) if len(surprises) else 0.0
    in_range = (tracks > sure.min(axis=0) - jerk) & (tracks < sure.max(axis=0) + jerk)
    trusted = (worst < _TRUSTED_VOXELS) | ((worst < jerk / 3) & in_range.all(axis=1))
    known, gaps = np.flatnonzero(trusted), np.flatnonzero(~trusted)
    for column in (*tracks.T, *errors.T):
        column[gaps] = np.interp(gaps, known, column[known])
    return gaps


def _warn_of_missed(
    unused: np.ndarray, errors: np.ndarray, levels: np.ndarray, space: RigidSpace
) -> list[Note]:
    """Name the bright frames that evidently moved, but whose measurement was too rough to use."""
    voxels = np.abs(unused - np.median(unused, axis=0)) * space.voxels_per_unit
    evident = (voxels[:, space.free] > np.maximum(1, _SIGNIFICANT_ERRORS * errors)).any(axis=1)
    missed = np.flatnonzero(evident & (levels > 0.75 * np.median(levels)))
    text = (
        f"Frames {format_frames(missed.tolist())} seem to have moved by more than a voxel, but "
        "too far or too unevenly to correct. Look at them, and leave them out if so."
    )
    return [Note(text, warning=True)] if len(missed) else []


def _fixed_blank(values: np.ndarray) -> np.ndarray:
    """The voxels that an earlier mask blanked. Its edge stays put however the tissue moves."""
    share_filled = (np.isfinite(values) & (values != 0)).mean(axis=0)
    blank = share_filled == 0
    edge = binary_dilation(blank, _IN_PLANE_NEIGHBOURS) & ~blank
    is_fixed = edge.any() and share_filled[edge].mean() > 0.95
    return blank if is_fixed else np.zeros_like(blank)


def _filled(frame: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """``frame`` as float32, with the nearest value in the slice wherever it has none."""
    filled = np.nan_to_num(frame.astype(np.float32), copy=False, posinf=0, neginf=0)
    for image, gaps in zip(filled, blank | ~np.isfinite(frame), strict=True):
        if gaps.any() and not gaps.all():
            nearest = distance_transform_edt(gaps, return_distances=False, return_indices=True)
            image[:] = image[tuple(nearest)]
    return filled


def _realigned(
    frame: np.ndarray, pose: np.ndarray, blank: np.ndarray, space: RigidSpace
) -> np.ndarray:
    filled = _filled(frame, blank)
    aligned = space.undo(filled, pose, order=3).clip(min(0, filled.min()))  # splines overshoot
    known = (np.isfinite(frame) & ~blank).astype(np.uint8)
    arrived = affine_transform(known, *space.voxel_map(pose), order=0, mode="grid-constant")
    return np.where(blank, frame, np.where(arrived, aligned, np.nan))


def _describe(
    poses: np.ndarray,
    moved: np.ndarray,
    borrowed: np.ndarray,
    measurable: np.ndarray,
    space: RigidSpace,
) -> tuple[str, list[Note]]:
    kind = "3D" if space.free == ALL_AXES else "in-plane"
    if len(moved):
        shift_mm = np.linalg.norm(poses[moved, :3], axis=1).max()
        turn = np.linalg.norm(poses[moved, 3:], axis=1).max()
        summary = (
            f"Realigned {len(moved)} of {len(poses)} frames ({kind}): "
            f"up to {shift_mm:.2f} mm and {np.degrees(turn):.1f}°"
        )
    elif measurable.any():
        summary = f"No significant {kind} motion: frames left as they were"
    else:
        summary = "Motion could not be measured: frames left as they were"
    notes = [Note(f"{summary}.")]
    if not measurable.all():
        names = ["shift across slices", "shift along y", "shift along x", "in-plane rotation"]
        names += ["tilt about y", "tilt about x"]
        missing = ", ".join(names[column] for column in np.array(space.free)[~measurable])
        text = f"Most frames have too little structure to measure, and so to correct: {missing}."
        notes.append(Note(text, warning=True))
    if len(borrowed):
        notes.append(
            Note(
                f"Frames {format_frames(borrowed.tolist())} are too dark or unlike the rest to "
                "register. Their motion was interpolated from their neighbours in time."
            )
        )
    return summary, notes
