"""The T1 map that a recipe asks for."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_cest.correct.mask import signal_mask
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress
from napari_cest.data.scan import RelaxationSeries, Scan
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.io.offsets import read_offsets
from napari_cest.io.offsets.units import times_in_seconds
from napari_cest.io.resample import grid_notes, resample
from napari_cest.io.scans import read_scan
from napari_cest.quantify.t1 import fit_t1, t1_from_map


def read_t1(
    source: str,
    z: CestSeries,
    *,
    rate: bool,
    method: str | None,
    times: str | None,
    tr_ms: float | None,
    relative_b1: Map | None,
    progress: Progress,
) -> Map:
    """T1 in seconds on the grid and mask of ``z``, from a T1 map, an R1 map or a series."""
    scan, name = read_scan(source, progress=progress), Path(source).name
    notes = [*scan.notes, *grid_notes(scan.geometry, z.geometry, name)]
    try:
        if len(scan.frames) == 1:
            # Maps mark their background with 0, which must not be averaged into the edge.
            known = np.where(scan.frames[0] > 0, scan.frames[0], np.nan)
            values = resample(known, scan.geometry, z.geometry, name=name)
            t1 = t1_from_map(values, z.inside, rate=rate)
        elif rate:
            raise CestError(f"It has {len(scan.frames)} frames. Give a series as T1, not as R1.")
        else:
            relaxation, stated = _relaxation(scan, method, times, tr_ms)
            b1 = None
            if relative_b1 is not None and relaxation.method == "flip-angle":
                b1 = resample(relative_b1.values, z.geometry, scan.geometry, name="The B1 map")
            mask = signal_mask(scan.frames)
            t1 = fit_t1(scan.frames, relaxation, mask, relative_b1=b1, progress=progress)
            values = resample(t1.values, scan.geometry, z.geometry, name=name)
            t1 = replace(t1, values=np.where(z.inside, values, np.nan), notes=(*stated, *t1.notes))
            if np.isnan(t1.values).all():
                raise CestError("No voxel in the mask gives a T1. Check the series and its times.")
    except CestError as refusal:
        raise CestError(f"{name}: {refusal}") from None
    return replace(t1, notes=(*notes, *t1.notes))


def _relaxation(
    scan: Scan, method: str | None, times: str | None, tr_ms: float | None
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
    tr_s = tr_ms / 1000 if tr_ms else header.tr_s if header else None
    return RelaxationSeries(kind, values, tr_s), notes  # type: ignore[arg-type]
