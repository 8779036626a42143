"""Step 3: denoise, then apply the B0 and B1 corrections."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_cest.correct.b0 import correct_b0
from napari_cest.correct.b1 import correct_b1
from napari_cest.correct.motion import correct_motion
from napari_cest.correct.normalize import Normalization
from napari_cest.correct.reference import far_frames
from napari_cest.data.errors import Answer, CestError, Doubt
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.denoisers.registry import Denoised, run_denoiser
from napari_cest.io.door import Door
from napari_cest.io.merge import Contradiction
from napari_cest.io.offsets import read_offsets
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.loading import Loaded, normalize_step
from napari_cest.pipeline.reading import read_series
from napari_cest.pipeline.recipe import Recipe, ScanOptions
from napari_cest.pipeline.work import Work

DENOISING = "Denoising"


@dataclass(frozen=True, eq=False)
class Processed:
    """``z`` holds the spectra that maps are made from; ``denoised`` those before B0 and B1."""

    z: CestSeries
    denoised: Denoised
    b1_extrapolated: Map | None
    notes: tuple[Note, ...]

    @property
    def summary(self) -> str:
        return self.denoised.summary


def process_step(
    work: Work, scans: Sequence[CestSeries], fields: Fields, recipe: Recipe
) -> Processed:
    """``scans`` are the main scan's Z-spectra, and those at any other powers."""
    if len(scans) > 1 and fields.b1 is None:
        raise CestError(
            "B1 correction needs a B1 map. Give one (b1_map), or a WASABI scan with its pulse's "
            "nominal amplitude (wasabi_b1)."
        )
    if len(scans[0].names) > 1 and recipe.denoise != "none" and not recipe.overrides("columns"):
        raise Doubt(
            "A denoiser would mix the columns of this table, which are separate spectra. "
            "Choose none (denoise).",
            Answer("Do not denoise", {"denoise": "none"}),
            check="columns",
            anyway="They are voxels of one scan",
        )
    denoised = [
        work(DENOISING, run_denoiser, scan, recipe.denoise, recipe.denoise_options)
        for scan in scans
    ]
    z, extrapolated = correct_fields(work, [result.series for result in denoised], fields)
    new_notes = z.notes[len(scans[0].notes) :]
    notes = tuple(note for note in new_notes if denoised[0].summary not in note.text)
    return work("Checking", Processed, z, denoised[0], extrapolated, notes)


def correct_fields(
    work: Work, scans: Sequence[CestSeries], fields: Fields
) -> tuple[CestSeries, Map | None]:
    """The first scan corrected for B0 and, given several powers, B1; and where B1 extrapolated."""
    if fields.b0 is not None:
        scans = [work("Correcting B0", correct_b0, scan, fields.b0) for scan in scans]
    if len(scans) == 1:
        return scans[0], None
    return work("Correcting B1", correct_b1, tuple(scans), fields.b1)


def other_powers(work: Work, loaded: Loaded, fields: Fields, recipe: Recipe) -> list[Normalization]:
    """The Z-spectra for B1 correction: of further scans, and of this scan's other powers."""
    powers_ut = [None] * len(recipe.b1_scans)
    if recipe.b1_powers and recipe.b1_scans:
        powers_ut = read_offsets(recipe.b1_powers).values.tolist()
    if len(powers_ut) != len(recipe.b1_scans):
        raise CestError(
            f"There are {len(recipe.b1_scans)} scans at other powers, but {len(powers_ut)} values "
            "in b1_powers. Give one for each."
        )
    others, raw, mask = [], loaded.raw, loaded.z.inside
    own_ut = raw.acquisition.levels("b1_ut") if raw.acquisition and fields.b1 else []
    for level_ut in own_ut if len(own_ut) > 1 else ():
        if level_ut != raw.protocol.b1_ut:
            at_power = work("Normalising", _at_power, raw, level_ut, mask)
            others.append(normalize_step(work, at_power, recipe))
    for source, power_ut in zip(recipe.b1_scans, powers_ut, strict=True):
        options = recipe.section(ScanOptions).replace(b1=power_ut)
        other = work.whole("Reading another power", _read_power, loaded.door, source, options)
        if recipe.motion:
            other = work.whole("Correcting motion", correct_motion, other).series
        other = work("Normalising", _with_reference, other, raw, mask)
        own = recipe if other.s0 is raw.s0 else recipe.replace(s0_gain=None)
        try:
            others.append(normalize_step(work, other, own))
        except CestError as refusal:
            raise refusal.about(f"“{Path(source).name}”") from None
    return others


def _at_power(raw: CestSeries, power_ut: float, mask: np.ndarray) -> CestSeries:
    return raw.replace(protocol=replace(raw.protocol, b1_ut=power_ut), mask=mask)


def _read_power(door: Door, source: str, options: ScanOptions) -> CestSeries:
    try:
        series = read_series(read_scan(source), source, options)
    except Contradiction as found:  # its answers would change the main scan's settings
        raise CestError(
            f"“{Path(source).name}”: {found.cause} Check the scans at other powers (b1_scans), "
            "and their order (b1_powers)."
        ) from None
    return door.bring_series("b1_scans", source, series)


def _with_reference(other: CestSeries, main: CestSeries, mask: np.ndarray) -> CestSeries:
    """A scan's own S0 shares its gain. Only one that has none borrows the main scan's."""
    has_own = other.s0 is not None or far_frames(other.offsets_ppm, surely=main.s0 is not None)
    return other.replace(mask=mask, s0=other.s0 if has_own else main.s0)
