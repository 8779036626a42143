"""Maps as DICOM Parametric Map objects (PS3.3 A.75), with float pixels and no patient."""

from collections.abc import Mapping
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.tag import Tag
from pydicom.uid import ExplicitVRLittleEndian, ParametricMapStorage, generate_uid
from pydicom.valuerep import DSfloat

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import Map
from napari_cest.io.sides import LPS_TO_RAS

_UCUM = {"": "1", "1/s": "/s", "ppm": "[ppm]"}
_IMAGE_TYPE = ["DERIVED", "PRIMARY", "VOLUME", "QUANTITY"]
_LEFT_EMPTY = (
    "PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime StudyID "
    "ReferringPhysicianName AccessionNumber PositionReferenceIndicator"
)


def write_parametric_maps(folder: Path, maps: Mapping[str, Map], geometry: Geometry) -> None:
    """Write ``NAME.dcm`` for each map: a series each, in one new study and frame of reference."""
    shared = {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid()}
    folder.mkdir(exist_ok=True)
    for number, (name, image) in enumerate(maps.items(), start=1):
        dataset = _parametric_map(name, image, geometry)
        dataset.update(_item(SeriesNumber=number, **shared))
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.save_as(folder / f"{name}.dcm", enforce_file_format=True)


def _item(**attributes: Any) -> Dataset:
    """A dataset. An attribute that is a dataset becomes a sequence of that one item."""
    dataset = Dataset()
    for keyword, value in attributes.items():
        setattr(dataset, keyword, [value] if isinstance(value, Dataset) else value)
    return dataset


def _decimals(values: Any) -> list[DSfloat]:
    return [DSfloat(round(float(value), 8) + 0.0, auto_format=True) for value in values]


def _parametric_map(name: str, image: Map, geometry: Geometry) -> Dataset:
    slice_step, row_step, column_step, origin = (LPS_TO_RAS @ geometry.affine)[:3].T
    slice_mm, row_mm, column_mm = geometry.voxel_mm
    across, down = column_step / column_mm, row_step / row_mm
    if abs(across @ down) > 1e-3:
        raise CestError("DICOM cannot hold this scan's sheared slices. Use the NIfTI maps.")
    # Readers stack frames along the normal of the rows and columns.
    spacing_mm = float(np.cross(across, down) @ slice_step)
    order = range(geometry.shape[0])[:: 1 if spacing_mm > 0 else -1]
    frames = [
        _item(
            FrameContentSequence=_item(DimensionIndexValues=[number]),
            PlanePositionSequence=_item(ImagePositionPatient=_decimals(origin + at * slice_step)),
        )
        for number, at in enumerate(order, start=1)
    ]
    groups = _value_groups(name, image)
    groups.PixelMeasuresSequence = [
        _item(
            PixelSpacing=_decimals([row_mm, column_mm]),
            SliceThickness=_decimals([slice_mm]),
            SpacingBetweenSlices=_decimals([abs(spacing_mm)]),
        )
    ]
    groups.PlaneOrientationSequence = [_item(ImageOrientationPatient=_decimals([*across, *down]))]
    now, dimensions = datetime.now(), generate_uid()
    return _item(
        **dict.fromkeys(_LEFT_EMPTY.split(), ""),
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=ParametricMapStorage,
        SOPInstanceUID=generate_uid(),
        SeriesInstanceUID=generate_uid(),
        SeriesDescription=image.label[:60],
        Modality="MR",
        InstanceNumber=1,
        ImageType=_IMAGE_TYPE,
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        ContentLabel=name.upper()[:16],
        ContentDescription=image.label[:60],
        ContentCreatorName="",
        ContentQualification="RESEARCH",
        Manufacturer="napari-cest",
        ManufacturerModelName="napari-cest",
        DeviceSerialNumber="0",
        SoftwareVersions=version("napari-cest"),
        BurnedInAnnotation="NO",
        RecognizableVisualFeatures="YES",  # it may be a head
        LossyImageCompression="00",
        PresentationLUTShape="IDENTITY",
        AcquisitionContextSequence=[],
        DimensionOrganizationSequence=_item(DimensionOrganizationUID=dimensions),
        DimensionIndexSequence=_item(
            DimensionOrganizationUID=dimensions,
            DimensionIndexPointer=Tag("ImagePositionPatient"),
            FunctionalGroupPointer=Tag("PlanePositionSequence"),
        ),
        SharedFunctionalGroupsSequence=groups,
        PerFrameFunctionalGroupsSequence=frames,
        NumberOfFrames=len(frames),
        Rows=geometry.shape[1],
        Columns=geometry.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=32,
        FloatPixelData=image.values[list(order)].astype("<f4").tobytes(),
    )


def _value_groups(name: str, image: Map) -> Dataset:
    """The functional groups that say what the pixels mean, and how to show them."""
    finite = image.values[np.isfinite(image.values)].astype(float)
    least, low, high, most = np.percentile(finite if finite.size else [0, 1], [0, 2, 98, 100])
    unit = _item(
        CodeValue=_UCUM.get(image.unit, image.unit),
        CodingSchemeDesignator="UCUM",
        CodeMeaning=image.unit or "no units",
    )
    return _item(
        ParametricMapFrameTypeSequence=_item(FrameType=_IMAGE_TYPE),
        PixelValueTransformationSequence=_item(
            RescaleIntercept=0, RescaleSlope=1, RescaleType="US"
        ),
        FrameVOILUTSequence=_item(
            WindowCenter=_decimals([(low + high) / 2]),
            WindowWidth=_decimals([max(high - low, 1e-6)]),
            VOILUTFunction="LINEAR_EXACT",
        ),
        RealWorldValueMappingSequence=_item(
            LUTLabel=name[:16],
            LUTExplanation=image.label[:60],
            MeasurementUnitsCodeSequence=unit,
            DoubleFloatRealWorldValueFirstValueMapped=float(least),
            DoubleFloatRealWorldValueLastValueMapped=float(most),
            RealWorldValueIntercept=0.0,
            RealWorldValueSlope=1.0,
        ),
    )
