"""Step 1: from files to Z-spectra."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from napari_cest.correct.motion import Motion, correct_motion
from napari_cest.correct.normalize import Normalization, normalization
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import Scan
from napari_cest.data.series import CestSeries, Note
from napari_cest.io.load import attach_mask, attach_s0, series_from_scan
from napari_cest.io.resample import grid_notes, read_map, resample
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.checks import check_data
from napari_cest.pipeline.recipe import DataOptions, ScanOptions
from napari_cest.pipeline.work import Work

_FINEST_ANATOMY = 4


@dataclass(frozen=True, eq=False)
class Loaded:
    """``raw`` holds the frames as acquired, but for motion correction; ``z`` the Z-spectra.

    ``anatomy`` covers the series' field of view, with up to four times finer voxels.
    """

    raw: CestSeries
    normalization: Normalization
    motion: Motion | None
    anatomy: Scan | None
    checks: tuple[Note, ...]

    @property
    def z(self) -> CestSeries:
        return self.normalization.series

    @property
    def notes(self) -> tuple[Note, ...]:
        return (*self.z.notes, *(self.anatomy.notes if self.anatomy else ()), *self.checks)

    @property
    def summary(self) -> str:
        field_t = self.z.protocol.field_t
        field = "field unknown" if field_t is None else f"{round(field_t, 1):g} T"
        return f"{len(self.z.offsets_ppm)} offsets, {field}, {self.normalization.reference}"

    @property
    def background(self) -> np.ndarray:
        """The image to show under maps: the anatomy, else S0, else the brightest frame."""
        if self.anatomy is not None:
            return self.anatomy.frames[0]
        if self.z.s0 is not None:
            return self.z.s0[0]
        return self.raw.values[np.abs(self.raw.offsets_ppm).argmax()]


def load_step(
    work: Work, options: DataOptions, *, motion: bool, mask: np.ndarray | None = None
) -> Loaded:
    """``mask``, if given, takes the place of the options' own."""
    if not options.cest:
        raise CestError("No CEST series was given. Name a file or folder.")
    scan = work.whole("Reading", read_scan, options.cest)
    reading = {name: getattr(options, name) for name in ScanOptions.model_fields if name != "cest"}
    raw = work.whole("Reading", series_from_scan, scan, options.cest, **reading)
    if options.s0:
        raw = work.whole("Reading S0", attach_s0, raw, scan, options.s0, frames=options.frames)
    if options.flip_sign:
        raw = work.whole("Reading", flip_sign, raw)
    moved = work.whole("Correcting motion", correct_motion, raw) if motion else None
    raw = moved.series if moved else raw
    if (chosen := options.mask if mask is None else mask) is not None:
        raw = work.whole("Reading the mask", attach_mask, raw, chosen)
    try:
        normalized = work(
            "Normalising",
            normalization,
            raw,
            s0_frames=options.s0_frames,
            skip_frames=options.skip_frames or "",
            drift=options.drift,
        )
    except CestError as refusal:
        raise CestError(f"{Path(options.cest).name}: {refusal}") from None
    checks = work(
        "Checking", check_data, raw.offsets_ppm, normalized, drift_corrected=options.drift
    )
    anatomy = None
    if options.anatomy:
        anatomy = work.whole("Reading the anatomy", _read_anatomy, options.anatomy, raw.geometry)
    return work("Checking", Loaded, raw, normalized, moved, anatomy, checks)


def flip_sign(series: CestSeries) -> CestSeries:
    note = Note("The offsets' sign was flipped, as asked.")
    return series.replace(note, offsets_ppm=0 - series.offsets_ppm)


def read_volume(source: str, onto: Geometry) -> Scan:
    """A single image on the given grid."""
    scan = read_map(source, onto)
    if len(scan.frames) != 1:
        raise CestError(
            f"{Path(source).name} has {len(scan.frames)} frames, where one map is expected. "
            "Choose a 3D image."
        )
    return scan


def _read_anatomy(source: str, geometry: Geometry) -> Scan:
    scan, name = read_scan(source), Path(source).name
    if scan.geometry.oriented and geometry.oriented:
        finer = min(geometry.voxel_mm[1:]) / min(scan.geometry.voxel_mm)
        geometry = geometry.refined(int(np.clip(round(finer), 1, _FINEST_ANATOMY)))
    frames = resample(scan.frames[:1], scan.geometry, geometry, name=name)
    notes = tuple(grid_notes(scan.geometry, geometry, name))
    return replace(scan, frames=frames, geometry=geometry, notes=notes)
