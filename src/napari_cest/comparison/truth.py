"""The spectra that a phantom or a reference scan offers as the truth."""

from functools import partial
from pathlib import Path

import numpy as np

from napari_cest.correct.normalize import normalize
from napari_cest.data.errors import CestError
from napari_cest.data.names import file_sha256
from napari_cest.data.series import CestSeries, Note
from napari_cest.io.door import Door
from napari_cest.io.folder_export import exported_digests
from napari_cest.io.load import MissingOffsets, load
from napari_cest.pipeline.recipe import DataOptions

_SAME_OFFSET_PPM = 0.005
_TRUTH_FILE = "truth_z.nii.gz"


def find_truth(
    source: str | None, z: CestSeries, data: DataOptions, door: Door
) -> tuple[CestSeries | None, tuple[Note, ...]]:
    """The truth that was named or, if none was, the one simulated with this very scan."""
    if source:
        truth = _read_truth(source, z, data, door)
        text = (
            f"True errors are measured against “{Path(source).name}”. Any noise in it, and any "
            "movement between the scans, adds to them."
        )
        return truth, (Note(text), *truth.notes)
    if (simulated := _simulated_truth(Path(str(data.cest)).expanduser())) is None:
        return None, ()
    try:
        truth = _read_truth(str(simulated), z, data, door)
    except CestError as refusal:
        return None, (Note(f"The simulation's truth went unused. {refusal}"),)
    return truth, (Note(f"The scan is simulated: true errors are against {_TRUTH_FILE}."),)


def _simulated_truth(scan: Path) -> Path | None:
    def is_unchanged(file: Path) -> bool:
        return file.is_file() and file_sha256(file) == digests.get(file.name)

    if scan.name != "cest.nii.gz":
        return None
    truth, digests = scan.parent / _TRUTH_FILE, exported_digests(scan.parent, "simulation")
    return truth if is_unchanged(truth) and is_unchanged(scan) else None


def _read_truth(source: str, z: CestSeries, data: DataOptions, door: Door) -> CestSeries:
    """Z-spectra on the grid, mask and offsets of ``z``. Without a list, it shares the scan's."""
    name, read = f"“{Path(source).name}”", partial(load, unit=data.unit, mhz=z.protocol.mhz)
    try:
        series = read(source)
    except MissingOffsets:
        if not data.offsets:
            raise
        series = read(source, offsets=data.offsets, flip_sign=data.flip_sign)
    placed = door.bring_series("truth", source, series)
    try:
        truth = normalize(placed.replace(mask=z.mask))
    except CestError as refusal:
        raise refusal.about(name) from None
    distance = np.abs(z.offsets_ppm[:, None] - truth.offsets_ppm)
    if (missing := z.offsets_ppm[distance.min(axis=1) > _SAME_OFFSET_PPM]).size:
        raise CestError(
            f"{name} lacks {missing.size} of the scan's offsets, such as {missing[0]:g} ppm. "
            "Give a truth with the same offsets."
        )
    notes = placed.notes[len(series.notes) :]
    values = truth.values[distance.argmin(axis=1)]
    return CestSeries(values, z.offsets_ppm, z.geometry, z.protocol, z.mask, None, True, notes)
