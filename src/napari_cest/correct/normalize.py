"""From raw frames to Z-spectra: find S0, follow its drift, divide, sort and average repeats."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_cest.correct.mask import signal_mask, spectrum_mask
from napari_cest.data.errors import CestError
from napari_cest.data.frames import name_frames, parse_frames
from napari_cest.data.series import CestSeries, Note

_ALWAYS_S0_PPM = 150.0
_POSSIBLY_S0_PPM = 45.0
_ISOLATED = 0.4  # such an offset is S0 only if the next nearer one is below this share of it
_UNSTEADY = 1.05
_DRIFT_SMOOTHING_VOXELS = 4.0
_SAME_OFFSET_DECIMALS = 4
_SAMPLE_VOXELS = 2000


@dataclass(frozen=True, eq=False)
class Normalization:
    """The Z-spectra, and the part that each acquired frame played.

    ``sample`` is every acquired frame's Z in some evenly spread voxels, (frame, voxel).
    ``drift`` is the spread of S0 over the scan as a fraction, or ``None`` where S0 was
    measured only once. ``s0_noise_share`` is the noise of S0 over that of one offset.
    """

    series: CestSeries
    s0_frames: list[int]
    skipped_frames: list[int]
    sample: np.ndarray
    drift: float | None
    reference: str
    s0_noise_share: float

    @property
    def frame_means(self) -> np.ndarray:
        return np.ma.masked_invalid(self.sample).mean(axis=1).filled(np.nan)


def normalize(
    series: CestSeries, *, s0_frames: str | None = None, skip_frames: str = "", drift: bool = True
) -> CestSeries:
    """Z = S/S0, with ascending offsets and NaN outside the mask. Never divides twice.

    Parameters
    ----------
    s0_frames
        Frames counted from 1, like ``"1-2, 51"``, or ``"none"``. Default: found by offset.
    skip_frames
        Frames to leave out.
    drift
        Interpolate S0 in acquisition order; otherwise average it.
    """
    if series.normalized:
        return series
    return normalization(series, s0_frames=s0_frames, skip_frames=skip_frames, drift=drift).series


@np.errstate(over="ignore")  # by an S0 near zero; such values become NaN
def normalization(
    series: CestSeries, *, s0_frames: str | None = None, skip_frames: str = "", drift: bool = True
) -> Normalization:
    """``normalize``, with its working shown."""
    count, offsets = len(series.values), series.offsets_ppm
    skipped = parse_frames(skip_frames, count)
    notes = [Note(f"Left out {name_frames(skipped)}, as asked.")] if skipped else []
    # At water, a frame of zeros may be true.
    away = (frame for frame in range(count) if abs(offsets[frame]) > 1 and frame not in skipped)
    blank = [frame for frame in away if not (series.values[frame] > 0).any()]
    dropped = blank if len(blank) < count / 2 else []
    if dropped:
        notes.append(Note(f"Left out {name_frames(dropped)}: blank.", warning=True))
        skipped = sorted(skipped + dropped)
    looks_normalized = series.s0 is None and _looks_normalized(series.values)
    if s0_frames is None:
        has_reference = series.s0 is not None or looks_normalized
        references = far_frames(offsets, surely=has_reference)
    else:
        references = [] if s0_frames.strip().lower() == "none" else parse_frames(s0_frames, count)
    if series.s0 is None and not looks_normalized and references and {*references} <= {*dropped}:
        raise CestError(
            f"S0 is blank ({name_frames(references)}). Give the reference image (s0), or name "
            "other S0 frames (s0_frames)."
        )
    references = [frame for frame in references if frame not in skipped]
    data = [frame for frame in np.argsort(offsets) if frame not in {*references, *skipped}]
    if len(data) < 2:
        raise CestError(
            "Fewer than two saturated frames are left. Check the offsets and S0 frames."
        )
    came_normalized = series.s0 is None and not references
    if came_normalized and not looks_normalized:
        raise CestError(
            "The frames hold raw intensities, but none is far enough from water to be S0 "
            f"(the farthest is at {np.abs(offsets).max():g} ppm). Give the reference image (s0), "
            "or name the S0 frames (s0_frames)."
        )

    s0_images = series.values[references] if series.s0 is None else series.s0
    series, mask_notes = _with_mask(series, data, None if came_normalized else s0_images)
    z = series.spectra().astype(np.float32, copy=False)
    s0, spread, s0_count = None, None, 1
    if came_normalized:
        reference = "already normalised"
        notes.append(Note("The data are already normalised, so they were not divided by S0."))
    else:
        s0 = s0_images[:, series.inside]
        paired = series.s0 is not None and len(s0) == count
        times = np.array(references if series.s0 is None else range(len(s0)))
        if not paired and (excess := _first_frame_excess(s0, times)) > _UNSTEADY:
            text = f"The first S0 is {excess - 1:.0%} too bright, so not in steady state: left out."
            notes.append(Note(text))
            s0, times = s0[1:], times[1:]
            if series.s0 is None:
                skipped = sorted([*skipped, references.pop(0)])
        s0_count = 1 if paired else len(s0)
        if series.s0 is None:
            at = ", ".join(f"{ppm:g}" for ppm in np.unique(offsets[references].round(1)))
            at = at.replace("-", "−")
            reference = f"S0 at {at} ppm"
            notes.append(Note(f"Took {name_frames(references)} ({at} ppm) as S0."))
            spread = _divide_by_drifting_s0(z, s0, times, series, follow=drift)
        else:
            reference = "one S0 per frame" if paired else "separate S0"
            z /= s0 if paired else s0.mean(axis=0)
            notes.append(Note(f"Divided by the given reference ({reference})."))
            if references:
                notes.append(Note(f"Left out {name_frames(references)}, far off resonance."))

    z[~np.isfinite(z)] = np.nan
    unique_ppm, spectra = _average_repeats(offsets[data], z[data])
    if len(unique_ppm) < len(data):
        notes.append(Note(f"Averaged {len(data)} frames into {len(unique_ppm)} offsets."))
    sample = z[:, :: 1 + z.shape[1] // _SAMPLE_VOXELS].copy()
    result = series.replace(
        *mask_notes,
        *notes,
        values=series.unmask(spectra),
        offsets_ppm=unique_ppm,
        s0=None if s0 is None else _mean_image(s0_images[-len(s0) :]),
        normalized=True,
    )
    s0_share = (len(data) / len(unique_ppm) / s0_count) ** 0.5
    return Normalization(result, references, skipped, sample, spread, reference, s0_share)


def _mean_image(images: np.ndarray) -> np.ndarray:
    return images.mean(axis=0, keepdims=True, dtype=np.float32)


def _looks_normalized(frames: np.ndarray) -> bool:
    """Whether the frames are of order 1, allowing for a background of divided noise."""
    image = np.nan_to_num(frames[:: max(1, len(frames) // 8)], posinf=0, neginf=0).mean(axis=0)
    if not (image > 0).any():
        return False
    typical, high = np.percentile(image[image > 0], [75, 99])
    return bool(typical < 2 and 0.2 < high < 15)


def far_frames(offsets_ppm: np.ndarray, *, surely: bool) -> list[int]:
    """Frames far enough off to be S0. Near 100 ppm, only those that stand apart from the rest."""
    distance = np.abs(offsets_ppm)
    far = distance >= _ALWAYS_S0_PPM
    if not (far.any() or surely) and distance.max() >= _POSSIBLY_S0_PPM:
        outermost = distance > 0.99 * distance.max()
        if distance[~outermost].max(initial=0) < _ISOLATED * distance.max():
            far = outermost
    return np.flatnonzero(far).tolist()


def _with_mask(
    series: CestSeries, data: list[int], s0: np.ndarray | None
) -> tuple[CestSeries, list[Note]]:
    """The series with its given or automatic mask, less the voxels that have no signal."""
    if s0 is None:
        usable = (series.values > 0).any(axis=0)
    else:
        usable = (np.isfinite(s0) & (s0 > 0)).all(axis=0)
    if series.mask is None:
        found = spectrum_mask(series.values[data]) if s0 is None else signal_mask(series.values)
        mask = found & usable
        notes = [Note(f"The automatic mask holds {mask.sum():,} voxels.")]
    else:
        mask = series.mask & usable
        lost = int(series.mask.sum() - mask.sum())
        notes = [Note(f"{lost:,} masked voxels have no signal: left out.")] if lost else []
    if not mask.any():
        raise CestError("No voxel in the mask has signal. Check the scan, or give another mask.")
    return series.replace(mask=mask), notes


def _first_frame_excess(s0: np.ndarray, times: np.ndarray) -> float:
    """The first S0's brightness over what the later ones predict; 1 if they cannot say."""
    levels = s0.mean(axis=1, dtype=float)
    if len(s0) < 2 or times[0] > 0:
        return 1.0
    if times[1] <= 2:
        return float(levels[0] / levels[1])
    if np.ptp(times[1:]) < times[1]:
        return 1.0
    return float(levels[0] / np.polynomial.Polynomial.fit(times[1:], levels[1:], 1)(0))


def _divide_by_drifting_s0(
    z: np.ndarray, s0: np.ndarray, times: np.ndarray, series: CestSeries, *, follow: bool
) -> float | None:
    """Divide ``z`` in place by S0 at each frame's time, and return the drift.

    The drift is smoothed in space. Taken voxel by voxel, the noise of single S0 frames would
    tilt each spectrum, and so reach MTRasym in a form that no denoiser can remove.
    """
    mean_s0 = s0.mean(axis=0)
    z /= mean_s0
    groups = np.split(np.arange(len(times)), np.flatnonzero(np.diff(times) > 1) + 1)
    if len(groups) < 2:
        return None
    anchors = np.stack([s0[group].mean(axis=0) for group in groups])
    if follow:
        sigma = (0, 0, _DRIFT_SMOOTHING_VOXELS, _DRIFT_SMOOTHING_VOXELS)
        smooth = ndimage.gaussian_filter(series.unmask(np.vstack([mean_s0, anchors]), 0), sigma)
        gains = smooth[1:, series.inside] / smooth[0, series.inside]
        anchor_times = [times[group].mean() for group in groups]
        positions = np.interp(range(len(z)), anchor_times, range(len(groups)))
        for frame, position in zip(z, positions.tolist(), strict=True):
            before = min(int(position), len(groups) - 2)
            frame /= gains[before] + (position - before) * (gains[before + 1] - gains[before])
    return float(np.ptp(anchors.mean(axis=1)) / mean_s0.mean())


def _average_repeats(offsets_ppm: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average the frames that share an offset; both arguments are sorted by it."""
    _, firsts = np.unique(offsets_ppm.round(_SAME_OFFSET_DECIMALS), return_index=True)
    if len(firsts) < len(z):
        z = np.stack([repeats.mean(axis=0) for repeats in np.split(z, firsts[1:])])
    return offsets_ppm[firsts], z
