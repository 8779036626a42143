"""What an image's pixels mean: their kind, their scale and their unit."""

from typing import NamedTuple

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.io.dicom.tags import Tags
from napari_cest.io.maps import unit_named

_GE_KINDS = {1: "phase", 2: "real", 3: "imaginary"}
_KINDS = {"P": "phase", "R": "real", "I": "imaginary"} | {
    kind.upper(): kind for kind in _GE_KINDS.values()
}
_PHILIPS_MAPS = {"B0": "b0map", "T1": "t1map", "T2": "t2map", "R1": "r1map", "R2": "r2map"}
_PHILIPS_UNITS = {"b0map": "Hz", "fieldmap": "Hz", "b1map": "%"}
_STORED_PER_DEGREE = 10
_PLAUSIBLE_PERCENT = (25, 200)


class Scale(NamedTuple):
    """A stored value means ``value * slope + intercept``, in ``unit``."""

    slope: float
    intercept: float
    unit: str
    lacks_philips_scale: bool = False


def kind_of(tags: Tags, words: list[str], vendor: str, *, enhanced: bool) -> str:
    """Magnitude, derived, phase, real, imaginary, or a map such as b0map.

    ``words`` are those of the image's or frame's type.
    """
    if vendor == "ge" and (kind := _GE_KINDS.get(int(tags.number("GeImageType")))):
        return kind
    philips_type = philips_sequence = ""
    if vendor == "philips":
        # Classic files repeat both private elements as their fourth and fifth word.
        repeated = [] if enhanced else words[3:]
        philips_type, philips_sequence, *_ = [*repeated, "", ""]
        philips_type = tags.text("PhilipsImageType") or philips_type
        philips_sequence = tags.text("PhilipsSequence") or philips_sequence
    # Philips files a B1 map as the magnitude of a sequence called B1.
    if philips_type == "B1" or (philips_type, philips_sequence) == ("M", "B1"):
        return "b1map"
    for word in words[2:]:
        if word.endswith("MAP") and not word.startswith("PHASE"):
            return "".join(filter(str.isalnum, word)).lower()
    if philips_type in _PHILIPS_MAPS:
        return _PHILIPS_MAPS[philips_type]
    for word in (*words[2:], tags.text("ComplexImageComponent")):
        if word in _KINDS:
            return _KINDS[word]
    return "derived" if words[:1] == ["DERIVED"] else "magnitude"


def scale_of(tags: Tags, kind: str, vendor: str) -> Scale:
    """The scale that gives a map its unit, or makes signal comparable between series."""
    if tags.values("RescaleSlope") and not tags.number("RescaleSlope"):
        raise ValueError("illegible RescaleSlope")
    slope, intercept = tags.number("RescaleSlope") or 1.0, tags.number("RescaleIntercept")
    unit = next(filter(None, map(unit_named, tags.texts("RescaleType"))), "")
    for mapping in tags.items("RealWorldValueMappingSequence"):
        codes = mapping.items("MeasurementUnitsCodeSequence")
        mapped_unit = unit_named(codes[0].text("CodeValue")) if codes else ""
        if mapped_unit and mapping.number("RealWorldValueSlope"):
            slope = mapping.number("RealWorldValueSlope")
            intercept, unit = mapping.number("RealWorldValueIntercept"), mapped_unit
            break
    if kind == "r1map" and unit in ("", "Hz"):
        unit = "1/s"
    if vendor != "philips" or unit:
        return Scale(slope, intercept, unit)
    if kind.endswith("map"):
        return Scale(slope, intercept, _PHILIPS_UNITS.get(kind, ""))
    # Philips chooses the standard slope for display; only its private one makes series comparable.
    if private := tags.number("PhilipsScaleSlope"):
        return Scale(1 / private, intercept / (slope * private), "")
    return Scale(slope, intercept, "", lacks_philips_scale=True)


def relative_b1_percent(stored: np.ndarray, nominal_degrees: float, name: str) -> np.ndarray:
    """A Siemens or GE map of the flip angle that was reached, in percent of the nominal one.

    Some sequences state the angle of their readout, or scale the map otherwise. The result is
    then several times off, and is refused.
    """
    measured = stored[stored > 0]
    if nominal_degrees > 0 and measured.size:
        to_percent = 100 / _STORED_PER_DEGREE / nominal_degrees
        lowest, highest = _PLAUSIBLE_PERCENT
        if lowest < np.median(measured) * to_percent < highest:
            return stored * np.float32(to_percent)
    raise CestError(
        f"{name} is a flip-angle map whose values do not fit the {nominal_degrees:g}° in its "
        "header. Divide it by the value that stands for the nominal angle, and give it as NIfTI."
    )
