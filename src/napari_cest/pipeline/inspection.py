"""Describe or convert a scan, with or without its offsets."""

from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.data.acquisition import Acquisition
from napari_cest.data.errors import CestError
from napari_cest.data.frames import parse_frames
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import Scan
from napari_cest.data.series import Note
from napari_cest.io.merge import Contradiction
from napari_cest.io.nifti import sidecar_path
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.offsets.sidecar import protocol_json
from napari_cest.io.scans import read_scan, split_source
from napari_cest.io.statements import own_statements
from napari_cest.pipeline.reading import read_series, stated_protocol
from napari_cest.pipeline.recipe import ScanOptions


def describe(source: str, options: ScanOptions, progress: Progress = no_progress) -> dict[str, Any]:
    """What one scan holds or, under ``scans``, the scans of a folder that holds several."""
    try:
        scan = read_scan(source, progress=progress)
    except CestError:
        from napari_cest.io.listing import list_scans

        entries = list_scans(source, progress=progress) if Path(source).is_dir() else []
        if len(entries) < 2:
            raise
        return {"scans": [asdict(entry) for entry in entries]}
    scan, acquisition = _with_offsets(scan, source, options)
    columns = acquisition.columns if acquisition else {}
    return {
        "shape": list(scan.frames.shape),
        "axes": ["frame", "slice", "y", "x"],
        "voxel_mm": list(scan.geometry.voxel_mm),
        "oriented": scan.geometry.oriented,
        **asdict(scan.protocol),
        "offsets_ppm": acquisition.offsets_ppm.tolist() if acquisition else None,
        **{name: [None if np.isnan(x) else x for x in c.tolist()] for name, c in columns.items()},
        **({"spectra": list(scan.names)} if scan.names else {}),
        "sources": acquisition.sources if acquisition else {},
        "notes": [str(note) for note in scan.notes],
    }


def convert(
    source: str,
    out: Path,
    options: ScanOptions,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> tuple[Note, ...]:
    """Write the scaled frames as NIfTI, with a sidecar that ``load`` reads back."""
    for target in (out, sidecar_path(out)):
        if target.exists() and split_source(source)[0].resolve() == target.resolve():
            raise CestError(f"“{target}” is the input. Choose another name for the output.")
        if target.exists() and not overwrite:
            raise CestError(f"“{target}” exists. Choose another name, or replace it (overwrite).")
    scan, acquisition = _with_offsets(read_scan(source, progress=progress), source, options)
    sidecar = {name: value for name, value in asdict(scan.protocol).items() if value is not None}
    if acquisition:
        sidecar = protocol_json(acquisition.offsets_ppm, scan.protocol, acquisition.columns)
    sidecar = {"format_version": 1, "unit": scan.unit, **sidecar}
    write_nifti(out, scan.frames, scan.geometry, sidecar=sidecar)
    return scan.notes


def _with_offsets(scan: Scan, source: str, options: ScanOptions) -> tuple[Scan, Acquisition | None]:
    """The chosen frames and their acquisition; where no offsets are found, a note says why."""
    try:
        series = read_series(scan, source, options)
    except CestError as refusal:
        if options.offsets or isinstance(refusal, Contradiction):
            raise
        chosen = parse_frames(options.frames or "", len(scan.frames)) or slice(None)
        protocol = scan.protocol
        with suppress(CestError):
            protocol = protocol.filled_from(own_statements(scan, Path(source))[0][-1].protocol)
        return replace(
            scan,
            frames=scan.frames[chosen],
            protocol=protocol.filled_from(stated_protocol(options)),
            notes=(*scan.notes, Note(str(refusal), warning=True)),
        ), None
    joined = replace(
        scan,
        frames=series.values,
        geometry=series.geometry,
        protocol=series.protocol,
        notes=series.notes,
    )
    return joined, series.acquisition
