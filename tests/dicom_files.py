"""Small DICOM series with known values, for the tests."""

import shutil

import numpy as np
import pydicom
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import (
    EnhancedMRImageStorage,
    ExplicitVRLittleEndian,
    MRImageStorage,
    generate_uid,
)

AXIAL = (1, 0, 0, 0, 1, 0)


def stored_values(frames=4, slices=3, seed=0):
    return np.random.default_rng(seed).integers(1, 4000, (frames, slices, 6, 5), np.uint16)


def image(pixels, storage=MRImageStorage, **elements):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.SOPClassUID = storage
    dataset.set_pixel_data(pixels, "MONOCHROME2", 16)
    defaults = {
        "Modality": "MR",
        "Manufacturer": "SIEMENS",
        "PatientID": "subject-1",
        "StudyInstanceUID": "1.2.3",
        "FrameOfReferenceUID": "1.2.4",
        "ImageType": ["ORIGINAL", "PRIMARY", "M"],
        "ImagingFrequency": 123.25,
        "EchoTime": 2,
        "RepetitionTime": 4,
        "FlipAngle": 6,
    }
    for name, value in (defaults | elements).items():
        setattr(dataset, name, value)
    return dataset


def position(index, orientation=AXIAL, step_mm=4.0):
    normal = np.cross(orientation[:3], orientation[3:])
    return np.round((-10, 20, 30) + index * step_mm * normal, 6).tolist()


def classic(values, *, number=1, orientation=AXIAL, step_mm=4.0, **elements):
    """Datasets by (frame, slice). An element may be a function of the two."""
    uid = generate_uid()
    datasets = {}
    for frame, index in np.ndindex(values.shape[:2]):
        own = {
            "SeriesInstanceUID": uid,
            "SeriesNumber": number,
            "AcquisitionNumber": frame + 1,
            "InstanceNumber": frame * values.shape[1] + index + 1,
            "ImagePositionPatient": position(index, orientation, step_mm),
            "ImageOrientationPatient": np.round(orientation, 8).tolist(),
            "PixelSpacing": [1.5, 2.0],
            "SliceThickness": 3,
            "SpacingBetweenSlices": abs(step_mm),
        }
        for name, value in elements.items():
            own[name] = value(frame, index) if callable(value) else value
        datasets[frame, index] = image(values[frame, index], **own)
    return datasets


def enhanced(values, slopes, **elements):
    """One dataset, its frames stored in reverse, with a slope for each time point."""

    def group(**content):
        item = Dataset()
        item.update(content)
        return item

    places = list(np.ndindex(values.shape[:2]))[::-1]
    dataset = image(np.stack([values[p] for p in places]), EnhancedMRImageStorage, **elements)
    dataset.SharedFunctionalGroupsSequence = [
        group(
            PlaneOrientationSequence=[group(ImageOrientationPatient=list(AXIAL))],
            PixelMeasuresSequence=[group(PixelSpacing=[1.5, 2.0], SliceThickness=3)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence=[group(ImagePositionPatient=position(index))],
            FrameContentSequence=[group(TemporalPositionIndex=frame + 1)],
            PixelValueTransformationSequence=[
                group(RescaleSlope=slopes[frame], RescaleIntercept=0)
            ],
        )
        for frame, index in places
    ]
    return {0: dataset}


def save(folder, *series, implicit=False):
    """Write under names that say nothing of the order. Returns the paths of the last series."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(len(list(folder.iterdir())))
    for datasets in series:
        paths = {key: folder / f"{rng.integers(10**12)}" for key in datasets}
        for key, dataset in datasets.items():
            if implicit:
                dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
            dataset.save_as(paths[key], enforce_file_format=True)
    return paths


def writable_copy(source, target):
    target.mkdir(parents=True)
    return [shutil.copyfile(file, target / file.name) for file in sorted(source.iterdir())]


def with_private(datasets, group, creator, element, vr, value):
    """Add a private element to each dataset. ``value`` may be a function of (frame, slice)."""
    for key, dataset in datasets.items():
        block = dataset.private_block(group, creator, create=True)
        block.add_new(element, vr, value(*key) if callable(value) else value)
    return datasets


def with_protocol(datasets, *lines):
    """Add Siemens's protocol text."""
    text = "\n".join(["### ASCCONV BEGIN ###", *lines, "### ASCCONV END ###"])
    padded = text.encode().ljust(len(text) + len(text) % 2)
    return with_private(datasets, 0x0029, "SIEMENS CSA HEADER", 0x20, "OB", padded)


def united_imaging_grids(values, *, across, step_mm=4.0):
    """A file for each frame, its slices side by side, ``across`` in a row."""
    frames, slices, rows, columns = values.shape
    tiles = np.pad(values, ((0, 0), (0, -slices % across), (0, 0), (0, 0)))
    grids = tiles.reshape(frames, -1, across, rows, columns).swapaxes(2, 3)
    words = ["ORIGINAL", "PRIMARY", "M", "VFRAME"]
    grids = grids.reshape(frames, 1, -1, across * columns)
    datasets = classic(grids, Manufacturer="UIH", ImageType=words)
    items = [Dataset() for _ in range(slices)]
    for index, item in enumerate(items):
        item.ImagePositionPatient = position(index, step_mm=step_mm)
    for dataset in datasets.values():
        del dataset.ImagePositionPatient
    with_private(datasets, 0x0065, "Image Private Header", 0x50, "DS", slices)
    return with_private(datasets, 0x0065, "Image Private Header", 0x51, "SQ", items)
