"""Quick access to the few DICOM elements that matter, wherever a file keeps them."""

import math
import warnings
from collections.abc import Iterable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import pydicom
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.multival import MultiValue
from pydicom.tag import Tag
from pydicom.values import convert_value

# Implicit-VR files do not state the type of private elements, so it is given here.
_PRIVATE = {
    "SiemensMosaicCount": (0x0019100A, "US"),
    "SiemensImageHeader": (0x00291010, "OB"),
    "GeSequence": (0x0019109C, "LO"),
    "GeInternalSequence": (0x0019109E, "LO"),
    "GeSliceCount": (0x0021104F, "SS"),
    "GeImageType": (0x0043102F, "SS"),
    "PhilipsSliceCount": (0x20011018, "SL"),
    "PhilipsFrequency": (0x20011083, "DS"),
    "PhilipsScaleSlope": (0x2005100E, "FL"),
    "PhilipsImageType": (0x20051011, "CS"),
    "PhilipsSequence": (0x2005106E, "CS"),
    "PhilipsDynamicTime": (0x200510A0, "FL"),
    "PhilipsFrameSequence": (0x2005140F, "SQ"),
    "UihTileCount": (0x00651050, "DS"),
    "UihTileSequence": (0x00651051, "SQ"),
}
_PUBLIC = """
    SeriesInstanceUID StudyInstanceUID FrameOfReferenceUID SeriesNumber SeriesDescription
    PatientID ProtocolName Manufacturer ImageType FrameType ComplexImageComponent Rows
    Columns SamplesPerPixel NumberOfFrames ImagePositionPatient ImageOrientationPatient
    PixelSpacing SliceThickness SpacingBetweenSlices MRAcquisitionType TemporalPositionIdentifier
    TemporalPositionIndex NumberOfTemporalPositions ImagesInAcquisition AcquisitionNumber
    AcquisitionDate AcquisitionTime FrameAcquisitionDateTime TriggerTime InstanceNumber
    NominalCardiacTriggerDelayTime DimensionIndexValues EchoTime EffectiveEchoTime InversionTime
    InversionTimes RepetitionTime FlipAngle ImagingFrequency TransmitterFrequency RescaleSlope
    RescaleIntercept RescaleType SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence
    AcquisitionDateTime PatientPosition SliceLocation RealWorldValueMappingSequence
    RealWorldValueSlope RealWorldValueIntercept MeasurementUnitsCodeSequence CodeValue
"""
_FUNCTIONAL_GROUPS = """
    PlanePositionSequence PlaneOrientationSequence PixelMeasuresSequence FrameContentSequence
    PixelValueTransformationSequence MRImageFrameTypeSequence MREchoSequence MRModifierSequence
    MRTimingAndRelatedParametersSequence MRImagingModifierSequence CardiacSynchronizationSequence
"""
_ELEMENTS = {name: (Tag(tag), vr) for name, (tag, vr) in _PRIVATE.items()} | {
    name: (Tag(name), dictionary_VR(name)) for name in (_PUBLIC + _FUNCTIONAL_GROUPS).split()
}
HEADER_TAGS = [tag for tag, _ in _ELEMENTS.values()]

quietly = partial(warnings.catch_warnings, action="ignore", category=UserWarning)
"""Silences pydicom's remarks on the small departures from the standard that scanners make."""


class Tags:
    """The elements of several datasets; the first dataset that has one supplies it."""

    def __init__(self, *datasets: pydicom.Dataset) -> None:
        self._datasets = datasets
        self._elements = {
            int(tag): element for dataset in reversed(datasets) for tag, element in dataset.items()
        }

    def values(self, *names: str) -> tuple[Any, ...]:
        """The values of the first of these elements that has any."""
        for name in names:
            tag, vr = _ELEMENTS[name]
            element = self._elements.get(int(tag))
            if isinstance(element, RawDataElement):
                stated = vr if element.VR in (None, "UN") else element.VR
                found = _decode(stated, element.value or b"", element.is_little_endian)
            else:
                found = () if element is None else _as_tuple(element.value)
            if found:
                return found
        return ()

    def numbers(self, *names: str) -> tuple[float, ...]:
        """The values as finite numbers, or none of them."""
        try:
            numbers = tuple(map(float, self.values(*names)))
        except (TypeError, ValueError):
            return ()
        return numbers if all(map(math.isfinite, numbers)) else ()

    def number(self, *names: str) -> float:
        """The first value, or 0 where there is none."""
        return (*self.numbers(*names), 0.0)[0]

    def text(self, *names: str) -> str:
        return "\\".join(map(str, self.values(*names))).strip()

    def texts(self, name: str) -> list[str]:
        """The element's text in each of the datasets that has it."""
        tag = _ELEMENTS[name][0]
        return [Tags(dataset).text(name) for dataset in self._datasets if tag in dataset]

    def items(self, name: str) -> list["Tags"]:
        """For each item of a sequence, its elements before those that surround it."""
        return [Tags(item, *self._datasets) for item in self._items(name)]

    def frames(self) -> list["Tags"]:
        """For an enhanced file, the elements that apply to each of its frames."""
        shared = self._items("SharedFunctionalGroupsSequence")
        shared = [*_groups(shared), *shared]
        frames = []
        for frame in self._items("PerFrameFunctionalGroupsSequence"):
            # Philips repeats standard elements in its private group with other values.
            private = Tags(frame)._items("PhilipsFrameSequence")
            frames.append(Tags(*_groups([frame]), frame, *shared, *self._datasets, *private))
        return frames

    def _items(self, name: str) -> list[pydicom.Dataset]:
        element: Any = self._elements.get(int(_ELEMENTS[name][0]))
        if element is None or not element.value:
            return []
        if isinstance(element, RawDataElement):
            implicit = element.is_implicit_VR or element.VR == "UN"
            return list(convert_value("SQ", element._replace(is_implicit_VR=implicit)))
        return list(element.value)


def read_dataset(
    file: Path | BinaryIO, tags: list[Any], *, pixels: bool = False
) -> pydicom.FileDataset:
    return pydicom.dcmread(file, stop_before_pixels=not pixels, specific_tags=tags, force=True)


def _groups(holders: Iterable[pydicom.Dataset]) -> list[pydicom.Dataset]:
    return [
        item
        for holder in map(Tags, holders)
        for name in _FUNCTIONAL_GROUPS.split()
        for item in holder._items(name)[:1]
    ]


@lru_cache(maxsize=4096)
def _decode(vr: str, raw: bytes, little_endian: bool) -> tuple[Any, ...]:
    """Converting is pydicom's slowest step, and most values recur in every file of a series."""
    element = RawDataElement(Tag(0), vr, len(raw), raw, 0, False, little_endian)
    return _as_tuple(convert_value(vr, element))


def _as_tuple(value: Any) -> tuple[Any, ...]:
    if isinstance(value, MultiValue | list):
        return tuple(value)
    return () if value is None or value == "" else (value,)
