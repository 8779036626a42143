"""What the headers say of each 2D image, be it a file, a frame or a tile of a mosaic."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    EnhancedMRImageStorage,
    MediaStorageDirectoryStorage,
    MRImageStorage,
)

from napari_cest.data.progress import Progress, no_progress
from napari_cest.io.dicom.tags import HEADER_TAGS, Tags, quietly, read_dataset
from napari_cest.io.dicom.values import Scale, kind_of, scale_of
from napari_cest.io.folders import format_of

_VENDORS = ("siemens", "philips", "bruker", "ge", "uih")
_CLOCK = re.compile(r"(\d\d):?(\d\d)?:?(\d\d(?:\.\d+)?)?")


class Identity(NamedTuple):
    """Images that agree in all of this belong in one array."""

    series_uid: str
    number: int
    kind: str  # magnitude, derived, phase, real, imaginary, or a map such as b0map
    echo_ms: float
    size: tuple[int, int]
    study_uid: str
    reference_uid: str
    subject: int  # a hash, only ever compared

    @property
    def examination(self) -> tuple[str, str, int]:
        return self.study_uid, self.reference_uid, self.subject


class Order(NamedTuple):
    """What orders the images of one slice, most trusted first; 0 or empty where absent."""

    condition: tuple[float, ...]  # Philips's further dimensions, such as control and label
    temporal: float
    acquisition: float
    clock_s: float
    dynamic_s: float  # Philips's time since the run began
    trigger_ms: float
    instance: float
    dimensions: tuple[float, ...]
    frame: int

    @property
    def moment(self) -> tuple:
        """All that outranks the instance number."""
        return self[: self._fields.index("instance")]


@dataclass(frozen=True, eq=False, slots=True)
class Image:
    """Positions are DICOM's: LPS millimetres, of the centre of the first pixel.

    ``slices`` and ``volumes`` are the counts that the header announces, or 0. ``mosaic`` marks a
    file that is yet to be cut into its tiles.
    """

    path: Path
    identity: Identity
    order: Order
    description: str
    vendor: str
    position: tuple[float, ...]
    orientation: tuple[float, ...]
    pixel_mm: tuple[float, ...]
    thickness_mm: float
    spacing_mm: float
    slice_location_mm: tuple[float, ...]
    subject_position: str
    scale: Scale
    says_magnitude: bool
    ge_sequence: str
    mhz: float
    inversion_ms: float
    repetition_ms: float
    flip_degrees: float
    philips_dynamic: float
    slices: int
    volumes: int
    total_images: int
    mosaic: bool
    tile: int | None = None


@dataclass
class Headers:
    """The images in some files, and each damaged file with its series UID, if that is legible."""

    images: list[Image] = field(default_factory=list)
    damaged: dict[Path, str] = field(default_factory=dict)


def read_headers(files: Sequence[Path], *, progress: Progress = no_progress) -> Headers:
    """Read no pixels. Files that are not DICOM, or hold no grey image, are passed over."""
    headers = Headers()
    with quietly():
        for done, path in enumerate(files):
            progress(done / len(files))
            try:
                if format_of(path) == "dicom":
                    _add_file(headers, path)
            except Exception:  # pydicom raises a dozen kinds on damaged files
                headers.damaged.setdefault(path, "")
    headers.images = _with_ge_maps(headers.images)
    return headers


def _add_file(headers: Headers, path: Path) -> None:
    with path.open("rb") as stream:
        dataset = read_dataset(stream, HEADER_TAGS)
        # Reading stops at the pixels, except in a deflated file.
        deflated = dataset.file_meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian
        has_pixels = deflated or bool(stream.read(1))
    tags = Tags(dataset)
    # pydicom reads a file that is cut short without complaint, so it is damaged until shown sound.
    headers.damaged[path] = tags.text("SeriesInstanceUID")
    if not (has_pixels and tags.number("Columns")):
        storage = dataset.file_meta.get("MediaStorageSOPClassUID")
        is_mr = storage in (None, MRImageStorage, EnhancedMRImageStorage)
        if storage == MediaStorageDirectoryStorage or (headers.damaged[path] and not is_mr):
            del headers.damaged[path]
        return
    if tags.number("SamplesPerPixel") <= 1:
        description = str(dataset.get("SeriesDescription") or dataset.get("ProtocolName") or "")
        count = int(tags.number("NumberOfFrames")) or 1
        enhanced = tags.frames()
        if len(enhanced or [tags]) != count:
            if not enhanced:  # a film, whose frames have no positions
                del headers.damaged[path]
            return
        images = [
            _image(path, frame, index, description, enhanced=bool(enhanced))
            for index, frame in enumerate(enhanced or [tags])
        ]
        headers.images += _uih_tiles(images[0], tags) or images
    del headers.damaged[path]


def _uih_tiles(image: Image, tags: Tags) -> list[Image]:
    """The slices of a United Imaging grid, which lists the position of each."""
    if not (image.mosaic and image.vendor == "uih"):
        return []
    tiles = tags.items("UihTileSequence")
    if not tiles or tags.number("UihTileCount") not in (0, len(tiles)):
        return []
    across = math.ceil(math.sqrt(len(tiles)))
    down = math.ceil(len(tiles) / across)
    rows, columns = image.identity.size
    images = [_image(image.path, tile, 0, image.description, enhanced=False) for tile in tiles]
    if rows % down or columns % across or len({i.position for i in images} - {()}) < len(tiles):
        return []
    identity = image.identity._replace(size=(rows // down, columns // across))
    return [replace(i, identity=identity, mosaic=False, tile=n) for n, i in enumerate(images)]


def _with_ge_maps(images: list[Image]) -> list[Image]:
    """GE's B0 and B1 sequences store the map, then its magnitude, and label them alike."""
    places = defaultdict(set)
    for image in images:
        places[image.identity.series_uid].add(image.position)
    labelled = []
    for image in images:
        slice_count = max(image.slices, len(places[image.identity.series_uid]))
        if image.order.instance <= slice_count:
            if "b0map" in image.ge_sequence:
                identity = image.identity._replace(kind="b0map")
                image = replace(image, identity=identity, scale=image.scale._replace(unit="Hz"))
            elif "b1map" in image.ge_sequence:
                image = replace(image, identity=image.identity._replace(kind="flipanglemap"))
        labelled.append(image)
    return labelled


def _image(path: Path, tags: Tags, index: int, description: str, *, enhanced: bool) -> Image:
    maker = tags.text("Manufacturer").lower()
    words = [str(word).upper() for word in tags.values("FrameType", "ImageType")]
    is_uih = "VFRAME" in words or "united imaging" in maker
    vendor = "uih" if is_uih else next((v for v in _VENDORS if maker.startswith(v)), "")
    position = tags.numbers("ImagePositionPatient")
    identity = Identity(
        tags.text("SeriesInstanceUID"),
        int(tags.number("SeriesNumber")),
        kind_of(tags, words, vendor, enhanced=enhanced),
        round(tags.number("EffectiveEchoTime", "EchoTime"), 2),
        (int(tags.number("Rows")), int(tags.number("Columns"))),
        tags.text("StudyInstanceUID"),
        tags.text("FrameOfReferenceUID"),
        hash(tags.text("PatientID")),
    )
    dimensions = tags.numbers("DimensionIndexValues")
    dynamic = tags.number("PhilipsDynamicTime") if vendor == "philips" else 0.0
    order = Order(
        dimensions[:2:-1] if vendor == "philips" else (),
        tags.number("TemporalPositionIndex", "TemporalPositionIdentifier"),
        tags.number("AcquisitionNumber"),
        _clock_s(tags),
        dynamic,
        tags.number("NominalCardiacTriggerDelayTime", "TriggerTime"),
        tags.number("InstanceNumber"),
        dimensions,
        index,
    )
    thickness = tags.number("SliceThickness")
    contiguous = thickness if tags.text("MRAcquisitionType") == "3D" else 0.0
    slice_count = {"philips": ["PhilipsSliceCount"], "ge": ["GeSliceCount"]}.get(vendor, [])
    tile_count = {"siemens": ["SiemensMosaicCount"], "uih": ["UihTileCount"]}.get(vendor, [])
    is_tiled = "MOSAIC" in words or "VFRAME" in words or tags.number(*tile_count) > 1
    ge_names = ("GeSequence", "GeInternalSequence") if vendor == "ge" else ()
    return Image(
        path=path,
        identity=identity,
        order=order,
        description=description.strip(),
        vendor=vendor,
        position=position,
        orientation=tags.numbers("ImageOrientationPatient") if position else (),
        pixel_mm=tags.numbers("PixelSpacing"),
        thickness_mm=thickness,
        spacing_mm=abs(tags.number("SpacingBetweenSlices")) or contiguous,
        slice_location_mm=tags.numbers("SliceLocation"),
        subject_position=tags.text("PatientPosition"),
        scale=scale_of(tags, identity.kind, vendor),
        says_magnitude="M" in words or "MAGNITUDE" in words,
        ge_sequence=" ".join(map(tags.text, ge_names)).lower(),
        mhz=tags.number("ImagingFrequency", "TransmitterFrequency", "PhilipsFrequency"),
        inversion_ms=tags.number("InversionTimes", "InversionTime"),
        repetition_ms=tags.number("RepetitionTime"),
        flip_degrees=tags.number("FlipAngle"),
        philips_dynamic=dynamic,
        slices=int(tags.number(*slice_count)),
        volumes=int(tags.number("NumberOfTemporalPositions")),
        total_images=int(tags.number("ImagesInAcquisition")) if vendor == "bruker" else 0,
        # Some enhanced files keep the word, though each of their frames is one slice.
        mosaic=is_tiled and not enhanced,
    )


def _clock_s(tags: Tags) -> float:
    """When the image was acquired, in seconds from a midnight; 0 where that is not stated."""
    day, time = tags.text("AcquisitionDate"), tags.text("AcquisitionTime")
    if tags.text("FrameAcquisitionDateTime") or not time:
        stamp = tags.text("FrameAcquisitionDateTime", "AcquisitionDateTime")
        day, time = stamp[:8], stamp[8:]
    clock = _CLOCK.match(time)
    if not clock:
        return 0.0
    try:
        days = date.fromisoformat(day).toordinal()
    except ValueError:
        days = 1
    hours, minutes, seconds = map(float, clock.groups("0"))
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
