"""Describe or convert a scan, with or without its offsets."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.frames import parse_frames
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import Scan
from napari_cest.data.series import Note, Protocol
from napari_cest.io.load import series_from_scan
from napari_cest.io.nifti import sidecar_path
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import read_scan, split_source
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
    scan, offsets_ppm = _with_offsets(scan, source, options)
    return {
        "shape": list(scan.frames.shape),
        "axes": ["frame", "slice", "y", "x"],
        "voxel_mm": list(scan.geometry.voxel_mm),
        "oriented": scan.geometry.oriented,
        **asdict(scan.protocol),
        "offsets_ppm": offsets_ppm,
        "notes": [f"{'Warning: ' * note.warning}{note.text}" for note in scan.notes],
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
            raise CestError(f"{target} is the input. Choose another name for the output.")
        if target.exists() and not overwrite:
            raise CestError(f"{target} exists. Choose another name, or replace it (overwrite).")
    scan, offsets_ppm = _with_offsets(read_scan(source, progress=progress), source, options)
    sidecar = {"format_version": 1, "unit": scan.unit, **asdict(scan.protocol)}
    known = {k: v for k, v in {**sidecar, "offsets_ppm": offsets_ppm}.items() if v is not None}
    write_nifti(out, scan.frames, scan.geometry, sidecar=known)
    return scan.notes


def _with_offsets(scan: Scan, source: str, options: ScanOptions) -> tuple[Scan, list[float] | None]:
    """The chosen frames and their offsets; where none can be found, a note says why."""
    try:
        series = series_from_scan(scan, source, **options.model_dump(exclude={"cest"}))
    except CestError as refusal:
        if options.offsets:
            raise
        chosen = parse_frames(options.frames or "", len(scan.frames)) or slice(None)
        protocol = scan.protocol.filled_from(Protocol(options.mhz, options.b1, options.tsat))
        notes = (*scan.notes, Note(str(refusal), warning=True))
        return Scan(scan.frames[chosen], scan.geometry, protocol, unit=scan.unit, notes=notes), None
    joined = Scan(
        series.values, series.geometry, series.protocol, unit=scan.unit, notes=series.notes
    )
    return joined, series.offsets_ppm.tolist()
