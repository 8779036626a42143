"""Checks on every load. Each gives a note, which is a warning if something looks wrong."""

import numpy as np

from napari_cest.correct.b0 import remaining_shift_ppm
from napari_cest.correct.normalize import Normalization
from napari_cest.data.frames import name_frames
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.denoisers.components import principal_components

_LOWEST_SNR = 10
_FEWEST_FOR_SNR = 12
_NO_DRIFT = 0.0005
_LARGEST_DRIFT = 0.05
_LARGEST_SHIFT_PPM = 0.1
_OUTLIER_Z = 0.03
_OUTLIER_RATIO = 4
_LOWEST_Z = -0.03
_WATER_PPM = 1.2


def check_data(
    offsets_ppm: np.ndarray, normalized: Normalization, *, drift_corrected: bool
) -> tuple[Note, ...]:
    """``offsets_ppm`` are those of the acquired frames."""
    unused = [*normalized.s0_frames, *normalized.skipped_frames]
    frames = np.setdiff1d(np.arange(len(offsets_ppm)), unused)
    frames = frames[np.argsort(offsets_ppm[frames], kind="stable")]
    sample = normalized.sample[frames]
    offsets, sample = offsets_ppm[frames], sample[:, np.isfinite(sample).all(axis=0)]
    notes = [_snr(sample), _drift(normalized.drift, drift_corrected)]
    if sample.size:
        median = np.median(sample, axis=1)
        misplaced = _misplaced_offsets(offsets, median)
        notes += [misplaced] if misplaced else [_outliers(frames, offsets, sample)]
        notes += [None if misplaced else _reversed_sign(offsets, median), _negative(median)]
    return tuple(note for note in notes if note)


def check_water_shift(series: CestSeries, b0: Map | None) -> tuple[Note, ...]:
    """Where the water dip lies once ``b0`` is applied."""
    shift_ppm = remaining_shift_ppm(series, b0)
    if shift_ppm is None:
        return ()
    text = f"Water lies {shift_ppm:.3f} ppm from 0 {'after' if b0 else 'without'} B0 correction"
    if shift_ppm <= _LARGEST_SHIFT_PPM:
        return (Note(f"{text} (median)."),)
    remedy = "Check the sign, unit and origin of the B0 source." if b0 else "Correct B0."
    return (Note(f"{text}, which distorts MTRasym. {remedy}", warning=True),)


def _snr(sample: np.ndarray) -> Note | None:
    """From what is left of each spectrum outside the signal's principal components."""
    if min(sample.shape) < _FEWEST_FOR_SNR:
        return None
    components = principal_components(sample)
    rank = components.signal_rank
    noise = components.scores(sample, len(sample))[rank:]
    noise_sd = np.median(np.sqrt((noise**2).mean(axis=0) / (1 - rank / sample.shape[1])))
    if noise_sd < 1e-5:
        return None
    text = f"A typical voxel has an SNR of {1 / noise_sd:.0f} in each frame"
    if 1 / noise_sd < _LOWEST_SNR:
        return Note(f"{text}: too low to trust single voxels. Denoise, or use ROI means.", True)
    return Note(f"{text}.")


def _drift(drift: float | None, corrected: bool) -> Note | None:
    if drift is None:
        return None
    if drift < _NO_DRIFT:
        return Note("S0 does not drift.")
    text = f"S0 drifts by {100 * drift:.1f} %, which was {'' if corrected else 'not '}corrected."
    if drift > _LARGEST_DRIFT:
        return Note(f"{text} That is much: look for motion, or an unsteady S0 frame.", True)
    return Note(text)


def _misplaced_offsets(offsets: np.ndarray, median: np.ndarray) -> Note | None:
    """The water dip tells whether the list belongs to these frames, and its unit."""
    depth = np.ptp(median)
    # In pairs, so that one corrupt frame is not taken for the dip.
    lowest = offsets[np.maximum(median[1:], median[:-1]).argmin()]
    lowest = min(lowest, offsets[median.argmin()], key=abs)
    dip = offsets[median < median.min() + depth / 2]
    if np.ptp(offsets) < 0.5 and depth > 0.1:
        cause = f"The offsets span only {np.ptp(offsets):.2g} ppm. Were ppm read as Hz?"
    elif len(dip) > 2 and np.ptp(dip) > 60:
        cause = f"The water dip is {np.ptp(dip):.0f} ppm wide. Were Hz read as ppm?"
    elif np.abs(offsets).min() < 0.5 and abs(lowest) > 1.5:
        cause = f"The signal is lowest at {lowest:+.3g} ppm, not at water. Is the list in order?"
    elif len(offsets) >= 12 and np.abs(np.diff(median)).sum() > 5 * depth > 0.5:
        cause = "The mean spectrum zigzags. Is the list in acquisition order?"
    else:
        return None
    return Note(f"{cause} Check the offsets.", warning=True)


def _negative(median: np.ndarray) -> Note | None:
    if median.min() > _LOWEST_Z:
        return None
    return Note(
        f"The typical spectrum falls to {median.min():.2f}, and magnitude images cannot be "
        "negative. Check the file's intercept, or export the magnitude.",
        warning=True,
    )


def _outliers(frames: np.ndarray, offsets: np.ndarray, sample: np.ndarray) -> Note | None:
    """Frames that lie outside both their neighbours in a quarter of the voxels."""
    if len(frames) < 8:
        return None
    # An end frame may be brighter than its one neighbour, but not darker.
    bright = np.full_like(sample[:1], 1.05)
    before, after = np.vstack([bright, sample[:-1]]), np.vstack([sample[1:], bright])
    beyond = np.maximum(np.minimum(before, after) - sample, sample - np.maximum(before, after))
    excess = np.percentile(beyond, 75, axis=1)
    away = np.abs(offsets) > max(_WATER_PPM, np.abs(offsets).min() + 0.01)
    odd = frames[away & (excess > max(_OUTLIER_Z, _OUTLIER_RATIO * np.median(excess)))]
    if not odd.size:
        return Note("No frame is an outlier.")
    text = f"Unlike the offsets on either side: {name_frames(odd)}."
    return Note(f"{text} Look, and leave out what is corrupt (skip_frames).", warning=True)


def _reversed_sign(offsets: np.ndarray, median: np.ndarray) -> Note | None:
    """In tissue, NOE and MT darken the negative side, more at 4.5 ppm than at 2 ppm."""
    unique, firsts = np.unique(offsets, return_index=True)
    far_minus, near_minus, near_plus, far_plus = sample_spectra(
        unique, median[firsts, None], [-4.5, -2, 2, 4.5]
    )[:, 0]
    if far_minus - far_plus > max(0.015, 0.8 * (near_minus - near_plus)):
        return Note(
            "The broad, darker side of the spectrum is at positive offsets, where tissue has it "
            "at negative ones. If the list's sign is reversed, flip it (flip_sign).",
            warning=True,
        )
    return None
