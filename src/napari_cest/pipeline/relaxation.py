"""The T1 map that a recipe asks for."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_cest.correct.mask import signal_mask
from napari_cest.data.errors import Answer, CestError, Doubt
from napari_cest.data.progress import Progress
from napari_cest.data.scan import RelaxationSeries, Scan
from napari_cest.data.series import CestSeries, Map, Note, some_voxels, spectra_at
from napari_cest.io.door import Door
from napari_cest.io.offsets import read_offsets
from napari_cest.io.offsets.units import times_in_seconds
from napari_cest.io.resample import resample
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.recipe import Inputs, T1Options
from napari_cest.pipeline.work import Work
from napari_cest.quantify.t1 import fit_t1, t1_from_map

_RATE_UNITS = "1/s", "s-1", "s^-1", "/s", "hz", "1/ms", "ms-1", "ms^-1"
_TIME_UNITS = "s", "sec", "seconds", "ms", "msec", "milliseconds"
_NAMED_WEIGHTED = re.compile(r"t1.?w|mprage")
_FEWEST_AIR_VOXELS = 50
_SAMPLE_VOXELS = 2000
_TISSUE_Z = 0.96  # near 5 ppm, MT takes at least the rest
_SWAPPABLE = 0.2, 5.0  # values that could be T1 in s as well as R1 in 1/s


def t1_step(work: Work, loaded: Loaded, relative_b1: Map | None, inputs: Inputs) -> Map | None:
    """The T1 map in seconds, if ``inputs`` name one."""
    if inputs.t1 and inputs.r1:
        raise CestError("Both T1 and R1 were given. Leave one out: (t1) or (r1).", option="t1")
    if not (inputs.t1 or inputs.r1):
        return None
    options, trusted = inputs.section(T1Options), inputs.overrides("t1")
    try:
        return work("Mapping T1", _read_t1, loaded.door, loaded.z, options, relative_b1, trusted)
    except CestError as refusal:
        raise CestError(str(refusal), *refusal.answers, option="t1") from None


def _read_t1(
    door: Door,
    z: CestSeries,
    options: T1Options,
    relative_b1: Map | None,
    trusted: bool,
    progress: Progress,
) -> Map:
    """T1 on the grid and mask of ``z``, from a T1 map, an R1 map or a series."""
    source, rate = str(options.t1 or options.r1), bool(options.r1)
    method, times, tr_ms = options.t1_method, options.t1_times, options.t1_tr
    scan = door.read("r1" if rate else "t1", source, progress=progress)
    try:
        if len(scan.frames) == 1:
            t1 = _from_map(door, scan, source, z, rate=rate, trusted=trusted)
            if method or times:
                text = "T1 is a map already, so the settings of a T1 series went unused."
                t1 = replace(t1, notes=(*t1.notes, Note(text, unused="T1 times")))
        elif rate:
            raise CestError(f"It has {len(scan.frames)} frames. Give a series as T1, not as R1.")
        else:
            relaxation, stated = _relaxation(scan, method, times, tr_ms, trusted=trusted)
            b1 = None
            if relative_b1 is not None and relaxation.method == "flip-angle":
                b1 = resample(relative_b1.values, z.geometry, scan.geometry, name="The B1 map")
            mask = signal_mask(scan.frames)
            t1 = fit_t1(scan.frames, relaxation, mask, relative_b1=b1, progress=progress)
            values = door.bring(t1.values, scan.geometry, source)
            t1 = replace(t1, values=np.where(z.inside, values, np.nan), notes=(*stated, *t1.notes))
            if np.isnan(t1.values).all():
                raise CestError("No voxel in the mask gives a T1. Check the series and its times.")
    except CestError as refusal:
        raise refusal.about(f"“{Path(source).name}”") from None
    return replace(t1, notes=(*scan.notes, *t1.notes))


def _from_map(
    door: Door, scan: Scan, source: str, z: CestSeries, *, rate: bool, trusted: bool
) -> Map:
    """Whether a map holds times or rates is settled from its header, its name and its values."""
    image, unit, name = scan.frames[0], scan.unit.lower(), Path(source).name.lower()
    is_stated = unit in (*_RATE_UNITS, *_TIME_UNITS)
    swap = {"t1": source, "r1": None} if rate else {"t1": None, "r1": source}
    kind, other = ("R1", "T1") if rate else ("T1", "R1")
    remedy = f"If it is a map of {other}, give it as such ({other.lower()})."
    notes = []
    if is_stated and not trusted and rate != (unit in _RATE_UNITS):
        rate = not rate
        notes.append(Note(f"The {kind} map states the unit {scan.unit}, so it holds {other}."))
    doubt = None
    if not (is_stated or trusted):
        if (_NAMED_WEIGHTED.search(name) and "map" not in name) or _has_dark_air(image):
            raise Doubt(
                f"It looks like an ordinary MR image, not a map of {kind}. Give a {kind} map, or "
                "the series to fit (t1).",
                check="t1",
                anyway=f"It is a map of {kind}",
            )
        if _is_named(other, name) and not _is_named(kind, name):
            doubt = f"Its name says {other}."
    values = door.bring_positive(image, scan.geometry, source)
    t1 = t1_from_map(values, z.inside, rate=rate)
    median_s = float(np.nanmedian(t1.values))
    # A phantom may have any T1, so there the name or the size of the values settles it.
    is_unclear = not _is_named(kind, name) and _SWAPPABLE[0] < np.nanmedian(values) < _SWAPPABLE[1]
    is_short = not (is_stated or trusted) and median_s < _shortest_t1_s(z)
    if is_short and (is_unclear or _shows_mt(z)):
        doubt = f"It gives a T1 of {median_s:.2g} s, shorter than that of any tissue at this field."
    if doubt:
        swapped = Answer(f"It is a map of {other}", swap)
        raise Doubt(f"{doubt} {remedy}", swapped, check="t1", anyway=f"It is a map of {kind}")
    return replace(t1, notes=(*notes, *t1.notes))


def _is_named(kind: str, file_name: str) -> bool:
    return bool(re.search(rf"(?i)(?<![a-z]){kind}(?![a-z\d])|{kind}map", file_name))


def _has_dark_air(image: np.ndarray) -> bool:
    """An acquired image has faint noise in the air. A map has nothing there, or wild values."""
    body = signal_mask(image[None])
    air = np.nan_to_num(image[~body])
    if air.size < _FEWEST_AIR_VOXELS or not body.any():
        return False
    faint, typical = np.percentile(air, [25, 50])
    # A map may fill its background with one small number.
    return bool(0 < faint < 0.9 * typical and typical < 0.1 * np.nanmedian(image[body]))


def _shows_mt(z: CestSeries) -> bool:
    far = (np.abs(z.offsets_ppm) > 4.4) & (np.abs(z.offsets_ppm) < 12)
    sample = spectra_at(z.values, some_voxels(z.inside, _SAMPLE_VOXELS))[far]
    return bool((np.median(np.nan_to_num(sample, nan=1), axis=1) < _TISSUE_Z).any())


def _shortest_t1_s(z: CestSeries) -> float:
    """A fifth below white matter's T1."""
    return 0.55 * ((z.protocol.field_t or 3) / 1.5) ** 0.34


def _relaxation(
    scan: Scan, method: str | None, times: str | None, tr_ms: float | None, *, trusted: bool
) -> tuple[RelaxationSeries, list[Note]]:
    header, notes = scan.relaxation, []
    kind = method or (header.method if header else None)
    values = read_offsets(times).values if times else header.values if header else None
    if kind is None or values is None:
        raise CestError(
            f"It has {len(scan.frames)} frames, but no header says how they differ. Give the kind "
            "of series (t1_method) and its times or angles (t1_times)."
        )
    if times and kind != "flip-angle":
        values, unit = times_in_seconds(values)
        notes.append(Note(f"Read the T1 times as {unit}."))
    stated = header.values if header and not trusted else values
    if stated.shape == values.shape and not np.allclose(values, stated, rtol=0.02, atol=1e-3):
        raise Doubt(
            "The given times or angles are not those of its header. Leave them out (t1_times).",
            Answer("Use the header's", {"t1_times": None}),
            check="t1",
            anyway="Use the given ones",
        )
    tr_s = tr_ms / 1000 if tr_ms else header.tr_s if header else None
    return RelaxationSeries(kind, values, tr_s), notes  # type: ignore[arg-type]
