"""Step 1: from files to Z-spectra."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_cest.correct.motion import Motion, correct_motion
from napari_cest.correct.normalize import Normalization, normalization
from napari_cest.data.errors import CestError
from napari_cest.data.scan import Scan
from napari_cest.data.series import CestSeries, Note
from napari_cest.io.door import Door, door_to
from napari_cest.io.load import attach_mask, attach_s0
from napari_cest.io.resample import resample
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.checks import check_data
from napari_cest.pipeline.reading import read_series
from napari_cest.pipeline.recipe import DataOptions, Inputs, ScanOptions
from napari_cest.pipeline.references import image_reference
from napari_cest.pipeline.work import Work

_FINEST_ANATOMY = 4


@dataclass(frozen=True, eq=False)
class Loaded:
    """``raw`` holds the frames as acquired, but for motion correction; ``z`` the Z-spectra.

    ``anatomy`` covers the series' field of view, with up to four times finer voxels. Every
    further image enters by the ``door``.
    """

    source: str
    scan: Scan
    door: Door
    raw: CestSeries
    normalization: Normalization
    motion: Motion | None
    anatomy: Scan | None
    checks: tuple[Note, ...]

    @property
    def z(self) -> CestSeries:
        return self.normalization.series

    @cached_property
    def reference(self) -> str:
        """The scan's checksum, by which exports name it."""
        return image_reference(self.scan, "cest", self.source)

    @property
    def notes(self) -> tuple[Note, ...]:
        anatomy = self.anatomy.notes if self.anatomy else ()
        return tuple(dict.fromkeys((*self.z.notes, *anatomy, *self.checks)))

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


def load_step(work: Work, inputs: Inputs, *, mask: np.ndarray | None = None) -> Loaded:
    """``mask``, if given, takes the place of theirs."""
    if not inputs.cest:
        raise CestError("No CEST series was given. Name a file or folder.")
    scan = work("Reading", read_scan, inputs.cest)
    raw = work("Reading", read_series, scan, inputs.cest, inputs.section(ScanOptions))
    if inputs.swap_sides:
        raw = work("Reading", _with_sides_swapped, raw)
    door = work("Reading", door_to, raw, inputs.match)
    if inputs.s0:
        reading = {
            "frames": inputs.frames,
            "trusted": inputs.overrides("s0") or bool(inputs.s0_gain),
        }
        raw = work("Reading S0", attach_s0, raw, scan, inputs.s0, door, **reading)
    moved = work("Correcting motion", correct_motion, raw) if inputs.motion else None
    raw = moved.series if moved else raw
    if (chosen := inputs.mask if mask is None else mask) is not None:
        raw = work("Reading the mask", attach_mask, raw, chosen, door)
    try:
        normalized = normalize_step(work, raw, inputs)
        checks = work(
            "Checking",
            check_data,
            raw.offsets_ppm,
            normalized,
            drift_corrected=inputs.drift,
            override=inputs.override,
            flipped=inputs.flip_sign,
        )
    except CestError as refusal:
        raise refusal.about(f"“{Path(inputs.cest).name}”") from None
    anatomy = None
    if inputs.anatomy:
        anatomy = work("Reading the anatomy", _read_anatomy, door, inputs.anatomy)
    return work(
        "Checking", Loaded, inputs.cest, scan, door, raw, normalized, moved, anatomy, checks
    )


def normalize_step(work: Work, raw: CestSeries, options: DataOptions) -> Normalization:
    return work(
        "Normalising",
        normalization,
        raw,
        s0_frames=options.s0_frames,
        skip_frames=options.skip_frames or "",
        drift=options.drift,
        s0_gain=options.s0_gain,
        trust_s0=options.overrides("s0"),
    )


def _with_sides_swapped(series: CestSeries) -> CestSeries:
    geometry = replace(series.geometry, sides_swapped=True)
    return series.replace(Note("R and L are swapped, as asked."), geometry=geometry)


def _read_anatomy(door: Door, source: str) -> Scan:
    scan, grid = door.read("anatomy", source), door.geometry
    if scan.geometry.oriented and grid.oriented:
        finer = min(grid.voxel_mm[1:]) / min(scan.geometry.voxel_mm)
        grid = grid.refined(int(np.clip(round(finer), 1, _FINEST_ANATOMY)))
    frames = resample(scan.frames[:1], scan.geometry, grid, name=f"“{Path(source).name}”")
    return replace(scan, frames=frames, geometry=grid)
