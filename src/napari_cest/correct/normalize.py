"""From raw frames to Z-spectra: find S0, follow its drift, divide, sort and average repeats."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_cest.correct.drift import divide_by_drifting_s0, first_frame_excess
from napari_cest.correct.frame_roles import frame_roles
from napari_cest.correct.mask import signal_mask, spectrum_mask, without_air
from napari_cest.correct.reference import check_s0, is_normalized, is_of_order_one
from napari_cest.data.errors import Answer, CestError
from napari_cest.data.frames import name_frames, parse_frames
from napari_cest.data.geometry import Geometry
from napari_cest.data.options import words
from napari_cest.data.series import CestSeries, Note

_UNSTEADY = 1.05
_SAME_OFFSET_DECIMALS = 4
_SAMPLE_VOXELS = 2000
ALREADY_NORMALISED = "already normalised"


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
    series: CestSeries,
    *,
    s0_frames: str | None = None,
    skip_frames: str = "",
    drift: bool = True,
    s0_gain: float | None = None,
    override: str | None = None,
) -> CestSeries:
    """Turn frames into Z-spectra, Z = S/S0. Data that are already Z are not divided again.

    Parameters
    ----------
    series
        The frames, (frame, slice, y, x). If they differ in saturation, its protocol says which
        to take.
    s0_frames
        Frames counted from 1, like ``"1-2, 51"``, or ``"none"``. Default: found by offset.
    skip_frames
        Frames to leave out, in the same form.
    drift
        Interpolate S0 in time; otherwise average it.
    s0_gain
        The receiver gain of a separate S0 over that of the frames, as a factor.
    override
        With ``"s0"``, a separate S0 is used even if its gain seems to differ.

    Returns
    -------
    CestSeries
        Z as a fraction of S0, (offset, slice, y, x), and NaN outside the mask. Its offsets, in
        ppm, ascend: repeats are averaged, and the S0 frames are gone.

    Examples
    --------
    >>> series = nc.load("cest.nii.gz")
    >>> z = nc.normalize(series)
    >>> len(series.offsets_ppm), len(z.offsets_ppm)
    (91, 89)
    """
    if series.normalized:
        return series
    return normalization(
        series,
        s0_frames=s0_frames,
        skip_frames=skip_frames,
        drift=drift,
        s0_gain=s0_gain,
        trust_s0="s0" in words(override),
    ).series


def normalization(series: CestSeries, **options: Any) -> Normalization:
    """``normalize``, with its working shown."""
    if not series.names:
        return _of_image(series, **options)
    one_voxel, parts = Geometry.unoriented((1, 1, 1)), []
    for index, name in enumerate(series.names):
        column = np.s_[..., index : index + 1]
        alone = series.replace(
            values=series.values[column],
            s0=None if series.s0 is None else series.s0[column],
            geometry=one_voxel,
            mask=np.ones(one_voxel.shape, bool),
        )
        try:
            parts.append(_of_image(alone, **options))
        except CestError as refusal:
            remedy = " If it is no spectrum, delete the column." if parts else ""
            raise CestError(f"The column “{name}”: {refusal}{remedy}", *refusal.answers) from None
    return _side_by_side(series, parts)


def _side_by_side(table: CestSeries, parts: list[Normalization]) -> Normalization:
    """The columns of a table, each normalised by itself, as one series again."""
    offsets_ppm = np.unique(np.concatenate([part.series.offsets_ppm for part in parts]))
    values = np.full((len(offsets_ppm), *table.geometry.shape), np.nan, np.float32)
    for index, part in enumerate(parts):
        rows = np.searchsorted(offsets_ppm, part.series.offsets_ppm)
        values[rows, 0, 0, index] = part.series.values.ravel()
    values[:, ~table.inside] = np.nan
    notes = tuple(dict.fromkeys(note for part in parts for note in part.series.notes))
    z = replace(
        table,
        values=values,
        offsets_ppm=offsets_ppm,
        mask=table.inside,
        s0=None,
        normalized=True,
        notes=notes,
    )
    drift = max((part.drift for part in parts if part.drift is not None), default=None)
    sample = np.hstack([part.sample for part in parts])
    return replace(parts[0], series=z, sample=sample, drift=drift)


@np.errstate(over="ignore")  # by an S0 near zero; such values become NaN
def _of_image(
    series: CestSeries,
    *,
    s0_frames: str | None = None,
    skip_frames: str = "",
    drift: bool = True,
    s0_gain: float | None = None,
    trust_s0: bool = False,
) -> Normalization:
    count, offsets = len(series.values), series.offsets_ppm
    without_s0 = series.s0 is None and (s0_frames or "").strip().lower() == "none"
    normalized = is_of_order_one(series.values) if without_s0 else is_normalized(series)
    if series.s0 is not None and is_of_order_one(series.s0):
        normalized = False  # both were scaled alike
    shown_s0 = series.s0 if normalized else None
    if shown_s0 is not None:
        text = "The data are already normalised, so the S0 that came with them only shows anatomy."
        series = series.replace(Note(text, unused="S0"), s0=None)
    elif series.s0 is not None and s0_gain:
        series = series.replace(Note(f"Divided S0 by {s0_gain:g}."), s0=series.s0 / s0_gain)
    elif s0_gain:
        text = "A gain was given for a separate S0, but there is none."
        series = series.replace(Note(text, unused="S0 gain"))
    references, data, skipped, notes = frame_roles(
        series, s0_frames, parse_frames(skip_frames, count), normalized=normalized
    )
    came_normalized = series.s0 is None and not references
    if came_normalized and not normalized:
        is_small = is_of_order_one(series.values)
        is_percent = not is_small and is_of_order_one(series.values[:: 1 + count // 8] / 100)
        scaled = " that were scaled to about 1" if is_small else ""
        raise CestError(
            f"The frames hold raw intensities{scaled}, but "
            f"none is far enough from water to be S0 (the farthest is at {np.abs(offsets).max():g} "
            "ppm). Give the reference image (s0), or name the S0 frames (s0_frames)."
            + (" If they are normalised after all, name none." if is_small else "")
            + (" If they are Z in percent, divide them by 100." if is_percent else ""),
            *([Answer("They are already normalised", {"s0_frames": "none"})] if is_small else []),
        )

    s0_images = series.values[references] if series.s0 is None else series.s0
    series, mask_notes = _with_mask(series, data, None if came_normalized else s0_images)
    z = series.spectra().astype(np.float32, copy=False)
    s0, spread, s0_count = None, None, 1
    if came_normalized:
        reference = ALREADY_NORMALISED
        notes.append(Note("The data are already normalised, so they were not divided by S0."))
    else:
        s0 = s0_images[:, series.inside]
        paired = series.s0 is not None and len(s0) == count
        times = np.array(references if series.s0 is None else range(len(s0)))
        if not paired and (excess := first_frame_excess(s0, times)) > _UNSTEADY:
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
            spread = divide_by_drifting_s0(z, s0, times, series, follow=drift)
        else:
            reference = "one S0 per frame" if paired else "separate S0"
            z /= s0 if paired else s0.mean(axis=0)
            notes.append(Note(f"Divided by the given reference ({reference})."))
            if not trust_s0:
                some = np.ma.masked_invalid(z[:, :: 1 + z.shape[1] // _SAMPLE_VOXELS])
                median_z = np.ma.median(some, axis=1).filled(np.nan)
                median_z[skipped] = np.nan
                check_s0(series, s0_images[-len(s0) :], median_z, s0_gain or 1.0)
            if references:
                notes.append(Note(f"Left out {name_frames(references)}, far off resonance."))

    z[~np.isfinite(z)] = np.nan
    unique_ppm, spectra = _average_repeats(offsets[data], z[data])
    if len(unique_ppm) < len(data):
        notes.append(Note(f"Averaged {len(data)} frames into {len(unique_ppm)} offsets."))
    sample = z[:, :: 1 + z.shape[1] // _SAMPLE_VOXELS].copy()
    background = shown_s0 if s0 is None else s0_images[-len(s0) :]
    result = series.replace(
        *mask_notes,
        *notes,
        values=series.unmask(spectra),
        offsets_ppm=unique_ppm,
        s0=None if background is None else background.mean(axis=0, dtype=np.float32)[None],
        normalized=True,
    )
    s0_share = (len(data) / len(unique_ppm) / s0_count) ** 0.5
    return Normalization(result, references, skipped, sample, spread, reference, s0_share)


def _with_mask(
    series: CestSeries, data: list[int], s0: np.ndarray | None
) -> tuple[CestSeries, list[Note]]:
    """The series with its given or automatic mask, less the voxels that have no signal."""
    if s0 is None:
        usable = (series.values > 0).any(axis=0)
    else:
        usable = (np.isfinite(s0) & (s0 > 0)).all(axis=0)
    found = spectrum_mask(series.values[data]) if s0 is None else signal_mask(series.values)
    if series.mask is None:
        mask = found & usable
        notes = [Note(f"The automatic mask holds {mask.sum():,} voxels.")]
    else:
        mask = without_air(series.mask & usable, found, series.values, data)
        lost = int(series.mask.sum() - mask.sum())
        notes = [Note(f"{lost:,} masked voxels have no signal: left out.")] if lost else []
    if not mask.any():
        raise CestError("No voxel in the mask has signal. Check the scan, or give another mask.")
    return series.replace(mask=mask), notes


def _average_repeats(offsets_ppm: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average the frames that share an offset; both arguments are sorted by it."""
    _, firsts = np.unique(offsets_ppm.round(_SAME_OFFSET_DECIMALS), return_index=True)
    if len(firsts) < len(z):
        z = np.stack([repeats.mean(axis=0) for repeats in np.split(z, firsts[1:])])
    return offsets_ppm[firsts], z
