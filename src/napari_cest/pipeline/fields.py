"""Step 2: find the B0 and B1 maps. They are applied after denoising, which needs white noise."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.correct.b0 import WassrMethod, b0_from_spectra, b0_from_wassr, why_no_water_dip
from napari_cest.correct.b0_evidence import (
    B0Unit,
    b0_from_values,
    b0_unit_in,
    check_uncorrected,
    checked_b0,
    unmapped,
)
from napari_cest.correct.b1 import relative_b1_from_values
from napari_cest.correct.normalize import normalize
from napari_cest.correct.reference import far_frames
from napari_cest.correct.wasabi import wasabi_fields
from napari_cest.data.acquisition import FACTS, Protocol
from napari_cest.data.errors import CestError, Doubt
from napari_cest.data.progress import Progress
from napari_cest.data.scan import OptionNames, Scan
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.io.door import Door
from napari_cest.io.load import series_from_scan
from napari_cest.io.merge import Contradiction
from napari_cest.io.neighbours import b0_scan_beside
from napari_cest.io.offsets import read_offsets
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.recipe import Inputs
from napari_cest.pipeline.work import Work

_SOURCE_NAMES = {"wassr": "WASSR", "wasabi": "WASABI", "map": "B0 map", "self": "Self-corrected"}
_RETUNED_PPM = 0.02, 3.0  # a larger difference is the rounding of a typed frequency


@dataclass(frozen=True)
class Fields:
    """``source`` is where B0 came from. Its scan was acquired ``retuned_ppm`` above this one."""

    source: str
    b0: Map | None
    b1: Map | None = None
    notes: tuple[Note, ...] = ()
    retuned_ppm: float = 0.0

    @property
    def maps(self) -> dict[str, Map]:
        return {name: image for name, image in (("b0", self.b0), ("b1", self.b1)) if image}

    @property
    def summary(self) -> str:
        if self.b0 is None:
            return "B0 not corrected"
        low, high = np.nanpercentile(self.b0.values, [2, 98])
        span = f"{low:+.2f} to {high:+.2f} ppm".replace("-", "−")
        return f"{'Given map' if self.source == 'map' else _SOURCE_NAMES[self.source]}, {span}"


def fields_step(work: Work, loaded: Loaded, inputs: Inputs) -> Fields:
    z, door = loaded.z, loaded.door
    given = {
        "wasabi": inputs.wasabi,
        "wassr": inputs.wassr or inputs.wassr_frames,
        "map": inputs.b0_map,
    }
    source: str = inputs.b0
    if source == "auto":
        source = next((name for name in given if given[name]), source)
    if source in given and not given[source]:
        flag = "b0_map" if source == "map" else source
        raise CestError(f"B0 is to come from {source}, but none was given. Give it ({flag}).")
    if source == "auto":
        fields = _find_b0(work, z, door, inputs)
    else:
        fields = _map_b0(work, source, z, door, inputs)
    b1, used = fields.b1, {source}
    if inputs.b1_map:
        b1 = work("Reading the B1 map", _read_b1, door, inputs.b1_map, z)
    elif inputs.wasabi and source != "wasabi":
        b1 = _measure(work, "wasabi", z, door, inputs).b1
        used |= {"wasabi"} if b1 else set()
    unused = [_SOURCE_NAMES[name] for name in given if given[name] and name not in used]
    notes = [Note(f"The {name} went unused (b0).", unused=name) for name in unused]
    if inputs.b1_powers and not inputs.b1_scans:
        notes.append(Note("Powers were given, but no scans at them (b1_scans).", unused="Powers"))
    if b1 and not has_other_powers(z, inputs) and (inputs.b1_map or not inputs.t1):
        text = "B1 is shown but not corrected: that takes the scan at other powers (b1_scans)."
        notes.append(Note(text, unused="B1 map" if inputs.b1_map else ""))
    return work("Checking", _with_notes, fields, b1, z, tuple(notes))


def has_other_powers(z: CestSeries, inputs: Inputs) -> bool:
    """Whether there are spectra at further powers, in other scans or in this one."""
    return bool(inputs.b1_scans or (z.acquisition and len(z.acquisition.levels("b1_ut")) > 1))


def _with_notes(fields: Fields, b1: Map | None, z: CestSeries, more: tuple[Note, ...]) -> Fields:
    notes = [*fields.notes, *(fields.b0.notes if fields.b0 else ()), *(b1.notes if b1 else ())]
    if fields.b0 is not None and (missing := np.isnan(fields.b0.values[z.inside])).any():
        text = (
            f"{missing.sum():,} of {missing.size:,} voxels have no B0, as no water dip was "
            "found or no value given. They are NaN in the spectra and their maps."
        )
        notes.append(Note(text, warning=bool(missing.mean() > 0.25)))
    return replace(fields, b1=b1, notes=(*notes, *more))


def _find_b0(work: Work, z: CestSeries, door: Door, inputs: Inputs) -> Fields:
    """With no source given: a B0 scan beside this one, else the spectra, else nothing."""
    notes = []
    entry = work("Looking for a B0 scan", b0_scan_beside, str(inputs.cest))
    if entry and entry.role:
        name, beside = Path(entry.source).name, inputs.replace(**{entry.role: entry.source})
        try:
            fields = _map_b0(work, entry.role, z, door, beside)
        except CestError as refusal:
            text = f"The B0 scan “{name}” beside this one is unusable: {refusal}"
            notes.append(Note(text, warning=True))
        else:
            text = f"B0 comes from “{name}”, which lies beside this scan and is of its examination."
            return replace(fields, notes=(Note(text), *fields.notes))
    if why_no_water_dip(z.offsets_ppm):
        note = work("Checking", check_uncorrected, z, asked=False)
        return Fields("none", None, notes=(*notes, note))
    return replace(_map_b0(work, "self", z, door, inputs), notes=tuple(notes))


def _map_b0(work: Work, source: str, z: CestSeries, door: Door, inputs: Inputs) -> Fields:
    if source == "none":
        return Fields(source, None, notes=(work("Checking", check_uncorrected, z, asked=True),))
    if source == "self":
        return Fields(source, work("Mapping B0", b0_from_spectra, z))
    trusted = inputs.overrides("b0")
    if source == "map":
        reading = door, str(inputs.b0_map), z, inputs.b0_map_unit, trusted
        fields = work("Reading the B0 map", _read_b0, *reading)
    else:
        fields = _measure(work, source, z, door, inputs)
    return work("Checking", _checked, fields, z, sign=inputs.b0_map_sign, trusted=trusted)


def _checked(fields: Fields, z: CestSeries, **options: Any) -> Fields:
    assert fields.b0 is not None
    if np.isnan(fields.b0.values[z.inside]).all():
        raise CestError(
            f"The {_SOURCE_NAMES[fields.source]} gives no B0 inside the mask. Check that it is the "
            "right scan, and its offsets."
        )
    b0 = checked_b0(fields.b0, z, retuned_ppm=fields.retuned_ppm, **options)
    return replace(fields, b0=b0)


def _read_b0(door: Door, source: str, z: CestSeries, unit: B0Unit | None, trusted: bool) -> Fields:
    scan = door.read_map("b0_map", source)
    unit = unit or b0_unit_in(scan.unit) or b0_unit_in(Path(source).name)
    if scan.unit and unit is None:
        raise CestError(
            f"“{Path(source).name}” is in {scan.unit}, which is no unit of B0. Choose a B0 map, or "
            "give its true unit (b0_map_unit)."
        )
    blank = unmapped(scan.frames[0])
    values = door.bring(np.where(blank, np.nan, scan.frames[0]), scan.geometry, source)
    blank = np.isnan(values) & (door.bring(blank, scan.geometry, source) > 0)
    b0 = b0_from_values(values, z, unit=unit, blank=blank, trusted=trusted)
    return Fields("map", b0, notes=scan.notes)


def _read_b1(door: Door, source: str, z: CestSeries) -> Map:
    scan = door.read_map("b1_map", source)
    values = door.bring_positive(scan.frames[0], scan.geometry, source)
    b1 = relative_b1_from_values(values, z.inside, unit=scan.unit)
    return replace(b1, notes=(*scan.notes, *b1.notes))


def _measure(work: Work, source: str, z: CestSeries, door: Door, inputs: Inputs) -> Fields:
    """B0 from the WASSR or WASABI scan."""
    label, given = f"Reading {_SOURCE_NAMES[source]}", Protocol(z.protocol.mhz)
    reading: dict[str, Any] = {"unit": inputs.unit, "trusted": inputs.overrides(source)}
    if source == "wasabi":
        path, reading["offsets"] = str(inputs.wasabi), inputs.wasabi_offsets
        pulse_s = inputs.wasabi_ms and inputs.wasabi_ms / 1000
        given = replace(given, b1_ut=inputs.wasabi_b1, tsat_s=pulse_s)
    else:
        path, reading["offsets"] = inputs.wassr or str(inputs.cest), inputs.wassr_offsets
        reading["frames"] = inputs.wassr_frames
        if not (inputs.wassr or inputs.wassr_offsets):  # its frames are in the scan's own list
            reading |= {"offsets": inputs.offsets, "flip_sign": inputs.flip_sign}
            reading["trusted"] |= inputs.overrides("offsets")
    scan = work(label, read_scan, path)
    series = work(label, _b0_series, scan, path, source, door, given, **reading)
    method = inputs.wassr_method if source == "wassr" else None
    try:
        return work(
            "Mapping B0", _measured_fields, series, z.inside, method, z.protocol.mhz, z.notes
        )
    except CestError as refusal:
        raise refusal.about(f"“{Path(path).name}”") from None


def _b0_series(
    scan: Scan,
    source: str,
    role: str,
    door: Door,
    given: Protocol,
    *,
    offsets: str | None,
    unit: str | None,
    trusted: bool,
    **reading: Any,
) -> CestSeries:
    """A WASSR or WASABI series on the CEST scan's grid. ``unit`` is that scan's."""
    listed = read_offsets(offsets) if offsets else None
    everything = " ".join(["offsets", "unit", *(FACTS[name].option for name in list(FACTS)[1:])])
    names = OptionNames(
        offsets=f"{role}_offsets",
        unit=f"{role}_offsets: end the list with ppm or Hz",
        override_unit=f"override: {role}",
    )
    try:
        series = series_from_scan(
            scan,
            source,
            given,
            offsets=listed,
            unit=unit if listed and listed.unit is None else None,
            override=everything if trusted else None,
            names=names,
            **reading,
        )
    except Contradiction as found:
        raise Doubt(
            f"{_SOURCE_NAMES[role]}: {found.cause} Check that it is the right scan, and what was "
            "given for it.",
            check=role,
            anyway="Use what was given",
        ) from None
    except CestError as refusal:  # its answers would change the CEST scan's settings
        raise CestError(f"{_SOURCE_NAMES[role]}: {refusal}", option=refusal.option) from None
    series = door.bring_series(role, source, series)
    # The dip's position does not depend on S0, so any bright reference will do.
    s0 = None if far_frames(series.offsets_ppm, surely=False) else series.values.max(axis=0)[None]
    return series.replace(s0=s0)


def _measured_fields(
    series: CestSeries,
    mask: np.ndarray,
    wassr_method: WassrMethod | None,
    scan_mhz: float | None,
    shown: tuple[Note, ...],
    progress: Progress,
) -> Fields:
    """From WASSR by the given method, or else from WASABI. ``shown`` notes are not repeated."""
    z = normalize(series.replace(mask=mask), override="s0")
    if wassr_method:
        source, b0, b1 = "wassr", b0_from_wassr(z, method=wassr_method, progress=progress), None
    else:
        source, (b0, b1) = "wasabi", wasabi_fields(z, progress=progress)
    kept = (note for note in series.notes if not (note.unused or note in shown))
    notes = tuple(replace(note, text=f"{_SOURCE_NAMES[source]}: {note.text}") for note in kept)
    retuned_ppm = 1e6 * (z.protocol.mhz / scan_mhz - 1) if z.protocol.mhz and scan_mhz else 0.0
    is_retuned = _RETUNED_PPM[0] < abs(retuned_ppm) < _RETUNED_PPM[1]
    return Fields(source, b0, b1, notes, retuned_ppm if is_retuned else 0.0)
