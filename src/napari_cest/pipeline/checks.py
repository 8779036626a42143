"""Checks on every load. What would make the maps wrong is refused; the rest becomes a note."""

import numpy as np

from napari_cest.correct.normalize import Normalization
from napari_cest.data.errors import Answer, Doubt
from napari_cest.data.frames import format_frames, name_frames
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.options import words
from napari_cest.data.series import Note
from napari_cest.noise.model import MIN_OFFSETS, NOISELESS_SD, NoiseModel, measure_noise

_LOWEST_SNR = 10
_NO_DRIFT = 0.0005
_LARGEST_DRIFT = 0.05
_OUTLIER_Z = 0.03
_OUTLIER_RATIO = 4
# No real peak rises this far above both neighbouring frames, or falls this far below them.
_CORRUPT_STEPS_Z = 0.08, 0.2
_FLAT_Z = 0.02
_LOWEST_Z, _HIGHEST_Z, _HIGHEST_LAST_Z = -0.03, 1.08, 1.04
_WATER_PPM = 1.2


def check_data(
    offsets_ppm: np.ndarray,
    normalized: Normalization,
    *,
    drift_corrected: bool,
    override: str | None = None,
    flipped: bool = False,
) -> tuple[Note, ...]:
    """``offsets_ppm`` are those of the acquired frames, which may have been ``flipped``."""
    unused = [*normalized.s0_frames, *normalized.skipped_frames]
    frames = np.setdiff1d(np.arange(len(offsets_ppm)), unused)
    frames = frames[np.argsort(offsets_ppm[frames], kind="stable")]
    sample = normalized.sample[frames]
    offsets, sample = offsets_ppm[frames], sample[:, np.isfinite(sample).all(axis=0)]
    noise = measure_noise(normalized.series)
    notes = [_noise_level(noise), _drift(normalized.drift, drift_corrected)]
    if sample.size:
        median, overridden = np.median(sample, axis=1), words(override)
        if fault := _misplaced_offsets(offsets, median) or _impossible(frames, median):
            if "spectrum" not in overridden:
                raise Doubt(fault, check="spectrum", anyway="Analyse it as it is")
            notes.append(Note(fault, warning=True))
        else:
            notes.append(_outliers(frames, offsets, sample, trusted="frames" in overridden))
            if "sign" not in overridden:
                b1_ut = normalized.series.protocol.b1_ut
                notes.append(_reversed_sign(offsets, median, b1_ut, flipped=flipped))
    return tuple(note for note in notes if note)


def _noise_level(noise: NoiseModel) -> Note | None:
    if not noise.is_spectral or noise.level < 10 * NOISELESS_SD:
        return None
    text = f"The noise is {100 * noise.level:.2g} % of S0, an SNR of {1 / noise.level:.0f}"
    # A few dark voxels can raise the level alone.
    if 1 / noise.level < _LOWEST_SNR and 1 / np.median(noise.voxel_sd) < _LOWEST_SNR:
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


def _misplaced_offsets(offsets: np.ndarray, median: np.ndarray) -> str | None:
    """The water dip tells whether the list belongs to these frames, and its unit."""
    depth, steps = np.ptp(median), np.abs(np.diff(median))
    # In pairs, so that one corrupt frame is not taken for the dip.
    lowest = offsets[np.maximum(median[1:], median[:-1]).argmin()]
    lowest = min(lowest, offsets[median.argmin()], key=abs)
    dip = offsets[median < median.min() + depth / 2]
    if depth < _FLAT_Z and np.abs(offsets).min() < 0.5:
        return "The spectra have no water dip. Check that this is the CEST scan."
    if np.ptp(offsets) < 0.5 and depth > 0.1:
        cause = f"The offsets span only {np.ptp(offsets):.2g} ppm. Were ppm read as Hz?"
    elif len(dip) > 2 and np.ptp(dip) > 60:
        cause = f"The water dip is {np.ptp(dip):.0f} ppm wide. Were Hz read as ppm?"
    elif np.abs(offsets).min() < 0.5 and abs(lowest) > 1.5:
        cause = f"The signal is lowest at {lowest:+.3g} ppm, not at water. Is the list in order?"
    elif len(offsets) >= MIN_OFFSETS and steps[steps > depth / 10].sum() > 5 * depth > 0.5:
        cause = "The mean spectrum zigzags. Is the list in acquisition order?"
    else:
        return None
    return f"{cause} Check the offsets (offsets) and their unit."


def _impossible(frames: np.ndarray, median: np.ndarray) -> str | None:
    if median.min() < _LOWEST_Z:
        return (
            f"The typical spectrum falls to {median.min():.2f}, and magnitude images cannot be "
            "negative. Check the file's intercept, or export the magnitude."
        )
    # The second highest, as one frame may be corrupt.
    if (top := np.sort(median)[-2:][0]) > _HIGHEST_Z:
        return (
            f"The typical spectrum rises to {top:.2f}, so S0 is darker than saturated frames. "
            "Check which frames are S0 (s0_frames), or give a reference image (s0)."
        )
    if (last := median[frames.argmax()]) > max(_HIGHEST_LAST_Z, top + _OUTLIER_Z):
        return (
            f"The last frame is {last:.2f} times as bright as S0, as if it were the true S0. "
            "Check that the offsets are in acquisition order (offsets)."
        )
    return None


def _outliers(
    frames: np.ndarray, offsets: np.ndarray, sample: np.ndarray, *, trusted: bool
) -> Note | None:
    """Frames that lie outside both their neighbours in a quarter of the voxels."""
    if len(frames) < 8:
        return None
    # An end frame may be brighter than its one neighbour, but not darker.
    bright = np.full_like(sample[:1], 1.05)
    before, after = np.vstack([bright, sample[:-1]]), np.vstack([sample[1:], bright])
    brighter = np.percentile(sample - np.maximum(before, after), 75, axis=1)
    darker = np.percentile(np.minimum(before, after) - sample, 75, axis=1)
    excess = np.maximum(brighter, darker)
    away = np.abs(offsets) > max(_WATER_PPM, np.abs(offsets).min() + 0.01)
    odd = away & (excess > max(_OUTLIER_Z, _OUTLIER_RATIO * np.median(excess)))
    if not odd.any():
        return Note("No frame is an outlier.")
    corrupt = odd & ((brighter > _CORRUPT_STEPS_Z[0]) | (darker > _CORRUPT_STEPS_Z[1]))
    if corrupt.any() and not trusted:
        named = name_frames(frames[corrupt])
        raise Doubt(
            f"Far unlike the offsets on either side, and so probably corrupt: {named}. Leave out "
            "what is corrupt (skip_frames).",
            Answer(f"Leave out {named}", {"skip_frames": format_frames(frames[corrupt])}),
            check="frames",
            anyway="Keep all frames",
        )
    text = f"Unlike the offsets on either side: {name_frames(frames[odd])}."
    return Note(f"{text} Unless that is a narrow peak, leave it out (skip_frames).", warning=True)


def _reversed_sign(
    offsets: np.ndarray, median: np.ndarray, b1_ut: float | None, *, flipped: bool
) -> Note | None:
    """In tissue, NOE and MT darken the negative side, more at 4.5 ppm than at 2 ppm.

    A solute can do that to the positive side, but not over the whole range, on a base of MT.
    """
    unique, firsts = np.unique(offsets, return_index=True)
    z = sample_spectra(unique, median[firsts, None], [-4.5, -3.5, -3, -2, 2, 3, 3.5, 4.5])[:, 0]
    at_2, at_3, at_3p5, at_4p5 = z[3::-1] - z[4:]
    is_broad = at_4p5 > 0.45 * at_3p5 and at_3 > 0.7 * at_4p5
    if not (is_broad and at_4p5 > max(0.015, 0.8 * at_2)):
        return None
    text = (
        "The broad, darker side of the spectrum is at positive offsets, where tissue has it at "
        "negative ones. If the list's sign is reversed, flip it (flip_sign)."
    )
    # Strong saturation hides NOE, and then amines and amides do outweigh it, but only a little.
    if (0.5 < z[0] < 0.97 and (b1_ut or 0) < 1.5) or (z[0] < 0.9 and at_4p5 > 0.04):
        flip = Answer("Flip the sign", {"flip_sign": not flipped})
        raise Doubt(text, flip, check="sign", anyway="Keep the sign")
    return Note(text, warning=True, option="flip_sign")
