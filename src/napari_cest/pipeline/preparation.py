"""``prepare`` reads and checks every file of one examination. Nothing after it reads a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_cest.correct.motion import correct_motion
from napari_cest.correct.normalize import Normalization
from napari_cest.correct.reference import far_frames
from napari_cest.data.blas import serial_blas
from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Map, Window
from napari_cest.io.door import Door
from napari_cest.io.merge import Contradiction
from napari_cest.io.offsets import read_offsets
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.fields import Fields, fields_step
from napari_cest.pipeline.loading import Loaded, load_step, normalize_step
from napari_cest.pipeline.reading import read_series
from napari_cest.pipeline.recipe import Inputs, ScanOptions
from napari_cest.pipeline.relaxation import t1_step
from napari_cest.pipeline.work import Work
from napari_cest.quantify.choice import sample_of
from napari_cest.quantify.method import Need


@dataclass(frozen=True, eq=False)
class Prepared:
    """One examination in memory, ready for ``compute``.

    Attributes
    ----------
    loaded, fields
        The results of the first two steps, for showing. They always cover the whole scan.
    powers
        The scan's Z-spectra, and those at any other powers.
    b0, b1, t1
        In ppm, as a fraction of the nominal B1, and in seconds.
    time_course, sample, keep_misfits
        As in ``Measurement``.
    has_other_scans
        Whether scans at other powers were given, so that they must not go unused.
    mixes_columns
        Whether a denoiser may treat the columns of a table as voxels of one scan.
    """

    loaded: Loaded
    fields: Fields
    powers: tuple[Normalization, ...]
    b0: Map | None
    b1: Map | None
    t1: Map | None
    time_course: CestSeries | None
    sample: CestSeries
    keep_misfits: bool
    has_other_scans: bool
    mixes_columns: bool

    @property
    def z(self) -> CestSeries:
        return self.powers[0].series

    @property
    def available(self) -> dict[Need, Any]:
        """What the files offer to quantification methods."""
        return {
            "t1": self.t1,
            "relative_b1": self.b1,
            "b1_ut": self.z.protocol.b1_ut,
            "tsat_s": self.z.protocol.tsat_s,
            "time_course": self.time_course,
            "powers": self.powers[1:] or None,
        }

    def with_spectra(self, spectra: list[CestSeries], **changes: Any) -> Self:
        """A copy with other Z-spectra at each power."""
        pairs = zip(self.powers, spectra, strict=True)
        return replace(self, powers=tuple(replace(old, series=z) for old, z in pairs), **changes)

    def cut(self, window: Window) -> Self:
        """The same for some of the voxels."""
        images = {"b0": self.b0, "b1": self.b1, "t1": self.t1, "time_course": self.time_course}
        parts = {name: image.cut(window) for name, image in images.items() if image is not None}
        return self.with_spectra([power.series.cut(window) for power in self.powers], **parts)


@serial_blas()
def prepare(
    inputs: Inputs,
    *,
    work: Work,
    mask: np.ndarray | None = None,
    on_step: Callable[[Loaded | Fields], None] = lambda result: None,
) -> Prepared:
    """Read and check ``inputs``. ``mask`` takes the place of theirs."""
    loaded = load_step(work, inputs, mask=mask)
    on_step(loaded)
    fields = fields_step(work, loaded, inputs)
    own_powers = _own_powers(work, loaded, inputs, needed=fields.b1 is not None)
    other_scans = _other_scans(work, loaded, inputs)
    on_step(fields)
    has_times = loaded.raw.acquired and np.isfinite(loaded.raw.acquired.time_s).all()
    return work(
        "Checking",
        Prepared,
        loaded,
        fields,
        powers=(loaded.normalization, *own_powers, *other_scans),
        b0=fields.b0,
        b1=fields.b1,
        t1=t1_step(work, loaded, fields.b1, inputs),
        time_course=loaded.raw if has_times else None,
        sample=work("Checking", sample_of, loaded.z, fields.b0),
        keep_misfits=inputs.overrides("fit"),
        has_other_scans=bool(other_scans),
        mixes_columns=inputs.overrides("columns"),
    )


def _own_powers(work: Work, loaded: Loaded, inputs: Inputs, *, needed: bool) -> list[Normalization]:
    """The scan's frames at its other powers. Unless ``needed``, unusable ones are left out."""
    raw, found = loaded.raw, []
    powers_ut = raw.acquisition.levels("b1_ut") if raw.acquisition else []
    for power_ut in powers_ut:
        if len(powers_ut) > 1 and power_ut != raw.protocol.b1_ut:
            at_power = work("Normalising", _at_power, raw, power_ut, loaded.z.inside)
            try:
                found.append(normalize_step(work, at_power, inputs))
            except CestError:
                if needed:
                    raise
    return found


def _other_scans(work: Work, loaded: Loaded, inputs: Inputs) -> list[Normalization]:
    powers_ut = [None] * len(inputs.b1_scans)
    if inputs.b1_powers and inputs.b1_scans:
        powers_ut = read_offsets(inputs.b1_powers).values.tolist()
    if len(powers_ut) != len(inputs.b1_scans):
        raise CestError(
            f"There are {len(inputs.b1_scans)} scans at other powers, but {len(powers_ut)} values "
            "in b1_powers. Give one for each."
        )
    found = []
    for source, power_ut in zip(inputs.b1_scans, powers_ut, strict=True):
        options = inputs.section(ScanOptions).replace(b1=power_ut)
        other = work("Reading another power", _read_power, loaded.door, source, options)
        if inputs.motion:
            other = work("Correcting motion", correct_motion, other).series
        other = work("Normalising", _with_reference, other, loaded.raw, loaded.z.inside)
        own = inputs if other.s0 is loaded.raw.s0 else inputs.replace(s0_gain=None)
        try:
            found.append(normalize_step(work, other, own))
        except CestError as refusal:
            raise refusal.about(f"“{Path(source).name}”") from None
    return found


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
