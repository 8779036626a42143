"""Recognising a T1 measurement by what varies between its frames."""

import re
from collections.abc import Sequence

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.scan import RelaxationSeries
from napari_cest.data.series import Note
from napari_cest.io.dicom.headers import Image
from napari_cest.io.offsets import read_offsets
from napari_cest.io.offsets.units import times_in_seconds

# No standard element tells these from plain inversion recovery; only the series' name does.
_LOOK_LOCKER = re.compile(r"molli|look.?locker|(?<![a-z])ll(?![a-z])", re.IGNORECASE)
_SATURATION = re.compile(r"sasha|sat(uration)?.?rec", re.IGNORECASE)


def relaxation_of(frames: Sequence[Image]) -> RelaxationSeries | None:
    """The T1 series that these images of one slice form, if they do."""
    inversion_s, repetition_s, trigger_s = (
        np.array([(f.inversion_ms, f.repetition_ms, f.order.trigger_ms) for f in frames]).T / 1000
    )
    flips = np.array([frame.flip_degrees for frame in frames])
    name = frames[0].description
    if _LOOK_LOCKER.search(name):
        for times_s in (inversion_s, trigger_s):
            if _distinct(times_s) >= 3:
                return RelaxationSeries("look-locker", times_s)
    if _distinct(inversion_s) >= 3:
        return RelaxationSeries(
            "saturation" if _SATURATION.search(name) else "inversion", inversion_s
        )
    if inversion_s.any() or not repetition_s.all():
        return None
    if _distinct(repetition_s) >= 3 and _distinct(flips) == 1:
        return RelaxationSeries("saturation", repetition_s)
    if _distinct(flips) >= 2 and _distinct(repetition_s) == 1 and flips.all():
        return RelaxationSeries("flip-angle", flips, float(repetition_s[0]))
    return None


def listed_recovery(frames: Sequence[Image]) -> tuple[RelaxationSeries | None, list[Note]]:
    """The saturation recovery whose times the DKFZ sequence leaves in ``TREC.txt``."""
    file = frames[0].path.with_name("TREC.txt")
    if not file.is_file():
        return None, []
    try:
        times_s, unit = times_in_seconds(read_offsets(file).values)
    except CestError as refusal:
        return None, [Note(str(refusal), warning=True)]
    if len(times_s) != len(frames):  # it may belong to another series in the folder
        return None, []
    note = Note(f"Recovery times are from “{file.name}”, read as {unit}.")
    return RelaxationSeries("saturation", times_s), [note]


def _distinct(values: np.ndarray) -> int:
    return len(set(values.round(5)))
