"""Step 2: find the B0 and B1 maps. They are applied after denoising, which needs white noise."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.correct.b0 import (
    WassrMethod,
    b0_from_spectra,
    b0_from_values,
    b0_from_wassr,
    why_no_water_dip,
)
from napari_cest.correct.b1 import relative_b1_from_values
from napari_cest.correct.normalize import far_frames, normalize
from napari_cest.correct.wasabi import fit_wasabi
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import Progress
from napari_cest.data.scan import OffsetUnit, Scan
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.io.load import series_from_scan
from napari_cest.io.neighbours import b0_scan_beside
from napari_cest.io.offsets import read_offsets
from napari_cest.io.offsets.text import unit_in_name
from napari_cest.io.resample import grid_notes, resample
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.checks import check_water_shift
from napari_cest.pipeline.loading import flip_sign, read_volume
from napari_cest.pipeline.recipe import CorrectOptions, DataOptions
from napari_cest.pipeline.work import Work

_SOURCE_NAMES = {"wassr": "WASSR", "wasabi": "WASABI", "map": "Given map", "self": "Self-corrected"}
_RETUNED_PPM = 0.02


@dataclass(frozen=True)
class Fields:
    """``source`` is where B0 came from; of its notes, ``checks`` locate the corrected water."""

    source: str
    b0: Map | None
    b1: Map | None = None
    notes: tuple[Note, ...] = ()
    checks: tuple[Note, ...] = ()

    @property
    def maps(self) -> dict[str, Map]:
        return {name: image for name, image in (("b0", self.b0), ("b1", self.b1)) if image}

    @property
    def summary(self) -> str:
        if self.b0 is None:
            return "B0 not corrected"
        low, high = np.nanpercentile(self.b0.values, [2, 98])
        return f"{_SOURCE_NAMES[self.source]}, " + f"{low:+.2f} to {high:+.2f} ppm".replace(
            "-", "−"
        )


def fields_step(work: Work, z: CestSeries, data: DataOptions, options: CorrectOptions) -> Fields:
    given = {
        "wasabi": options.wasabi,
        "wassr": options.wassr or options.wassr_frames,
        "map": options.b0_map,
    }
    source: str = options.b0
    if source == "auto":
        source = next((name for name in given if given[name]), source)
    if source in given and not given[source]:
        flag = "b0_map" if source == "map" else source
        raise CestError(f"B0 is to come from {source}, but none was given. Give it ({flag}).")
    if source == "auto":
        fields = _find_b0(work, z, data, options)
    else:
        fields = _map_b0(work, source, z, data, options)
    b1 = fields.b1
    if options.b1_map:
        b1 = work.whole("Reading the B1 map", _read_b1, options.b1_map, z)
    elif options.wasabi and source != "wasabi":
        b1 = _map_b0(work, "wasabi", z, data, options).b1
    return work("Checking", _checked, fields, b1, z)


def _checked(fields: Fields, b1: Map | None, z: CestSeries) -> Fields:
    notes = [*fields.notes, *(fields.b0.notes if fields.b0 else ()), *(b1.notes if b1 else ())]
    if fields.b0 is not None:
        missing = _voxels_without_b0(fields, z)
        if missing.any():
            text = (
                f"{missing.sum():,} of {missing.size:,} voxels have no B0, as no water dip was "
                "found or no value given. They are NaN in the spectra and their maps."
            )
            notes.append(Note(text, warning=bool(missing.mean() > 0.25)))
    checks = () if fields.source == "self" else check_water_shift(z, fields.b0)
    return replace(fields, b1=b1, notes=(*notes, *checks), checks=checks)


def _voxels_without_b0(fields: Fields, z: CestSeries) -> np.ndarray:
    """Which masked voxels have no B0. A source that serves none of them is refused."""
    assert fields.b0 is not None
    missing = np.isnan(fields.b0.values[z.inside])
    if missing.all():
        raise CestError(
            f"The {fields.source} scan gives no B0 inside the mask. Check that it is the right "
            "scan, and its offsets."
        )
    return missing


def _find_b0(work: Work, z: CestSeries, data: DataOptions, options: CorrectOptions) -> Fields:
    """With no source given: a B0 scan beside this one, else the spectra, else nothing."""
    notes = []
    entry = work.whole("Looking for a B0 scan", b0_scan_beside, str(data.cest))
    if entry and entry.role:
        name, beside = Path(entry.source).name, options.replace(**{entry.role: entry.source})
        try:
            fields = _map_b0(work, entry.role, z, data, beside)
            work("Checking", _voxels_without_b0, fields, z)
        except CestError as refusal:
            notes.append(Note(f"The B0 scan {name} beside this one is unusable: {refusal}", True))
        else:
            text = f"B0 comes from {name}, which lies beside this scan and is of its examination."
            return replace(fields, notes=(Note(text), *fields.notes))
    if reason := why_no_water_dip(z.offsets_ppm):
        text = f"B0 was not corrected: {reason}. Give a WASSR or WASABI scan, or a B0 map."
        return Fields("none", None, notes=(*notes, Note(text, warning=True)))
    return replace(_map_b0(work, "self", z, data, options), notes=tuple(notes))


def _map_b0(
    work: Work, source: str, z: CestSeries, data: DataOptions, options: CorrectOptions
) -> Fields:
    if source == "none":
        return Fields(source, None, notes=(Note("B0 was not corrected, as asked."),))
    if source == "self":
        return Fields(source, work("Mapping B0", b0_from_spectra, z))
    if source == "map":
        path = str(options.b0_map)
        scan = work.whole("Reading the B0 map", read_volume, path, z.geometry)
        unit = options.b0_map_unit or unit_in_name(scan.unit) or unit_in_name(Path(path).name)
        b0 = work("Mapping B0", _given_b0, scan.frames, z, unit or "ppm")
        return Fields(source, b0, notes=scan.notes)
    if source == "wassr":
        path = options.wassr or str(data.cest)
        offsets = options.wassr_offsets or (None if options.wassr else data.offsets)
        reading: dict[str, Any] = {"frames": options.wassr_frames}
    else:
        path, offsets = str(options.wasabi), options.wasabi_offsets
        reading = {"b1": options.wasabi_b1, "tsat": options.wasabi_ms and options.wasabi_ms / 1000}
    label = f"Reading {_SOURCE_NAMES[source]}"
    scan = work.whole(label, read_scan, path)
    reading |= {"offsets": offsets, "unit": data.unit, "mhz": z.protocol.mhz}
    series = work.whole(label, _b0_series, scan, path, z.geometry, **reading)
    if data.flip_sign:
        series = work.whole(label, flip_sign, series)
    method = options.wassr_method if source == "wassr" else None
    try:
        return work("Mapping B0", _measured_fields, series, z.inside, method)
    except CestError as refusal:
        raise CestError(f"{Path(path).name}: {refusal}") from None


def _given_b0(frames: np.ndarray, z: CestSeries, unit: OffsetUnit) -> Map:
    return b0_from_values(frames[0], z, unit=unit)


def _b0_series(
    scan: Scan,
    source: str,
    onto: Geometry,
    *,
    offsets: str | None,
    unit: str | None,
    mhz: float | None,
    **reading: Any,
) -> CestSeries:
    """A WASSR or WASABI series on the CEST scan's grid. ``unit`` and ``mhz`` are that scan's."""
    name, listed = Path(source).name, read_offsets(offsets) if offsets else None
    series = series_from_scan(
        scan,
        source,
        offsets=listed,
        unit=unit if listed and listed.unit is None else None,
        mhz=scan.protocol.mhz or mhz,
        **reading,
    )
    notes = grid_notes(series.geometry, onto, name)
    if scan.protocol.mhz and mhz:
        retuned_ppm = 1e6 * (scan.protocol.mhz / mhz - 1)
        if abs(retuned_ppm) > _RETUNED_PPM:
            text = (
                f"The scanner's frequency differs by {retuned_ppm:+.2f} ppm from the CEST scan's."
            )
            notes.append(Note(f"{text} The B0 map may be off by as much.", warning=True))
    values = resample(series.values, series.geometry, onto, name=name)
    # The dip's position does not depend on S0, so any bright reference will do.
    s0 = None if far_frames(series.offsets_ppm, surely=False) else values.max(axis=0)[None]
    return series.replace(*notes, values=values, geometry=onto, s0=s0)


def _measured_fields(
    series: CestSeries, mask: np.ndarray, wassr_method: WassrMethod | None, progress: Progress
) -> Fields:
    """From WASSR by the given method, or without one from WASABI."""
    z = normalize(series.replace(mask=mask))
    if wassr_method:
        source, b0, b1 = "wassr", b0_from_wassr(z, method=wassr_method, progress=progress), None
    else:
        source, (b0, b1) = "wasabi", fit_wasabi(z, progress=progress)
    notes = (replace(note, text=f"{_SOURCE_NAMES[source]}: {note.text}") for note in series.notes)
    return Fields(source, b0, b1, tuple(notes))


def _read_b1(source: str, z: CestSeries) -> Map:
    scan = read_volume(source, z.geometry)
    b1 = relative_b1_from_values(scan.frames[0], z.inside)
    return replace(b1, notes=(*scan.notes, *b1.notes))
