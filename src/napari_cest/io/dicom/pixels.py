"""Decoding and scaling the pixels of a stack."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from pydicom.pixels import pixel_array
from pydicom.pixels.utils import get_expected_length
from pydicom.uid import ImplicitVRLittleEndian

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress
from napari_cest.io.dicom.gaps import EXPORT_AGAIN
from napari_cest.io.dicom.headers import Image
from napari_cest.io.dicom.jpeg import JPEG_SYNTAXES, decode_jpeg
from napari_cest.io.dicom.stack import Stack
from napari_cest.io.dicom.tags import quietly, read_dataset

_PIXEL_TAGS = """
    SamplesPerPixel PhotometricInterpretation NumberOfFrames Rows Columns BitsAllocated BitsStored
    PixelRepresentation ExtendedOffsetTable ExtendedOffsetTableLengths PixelData
"""


def read_pixels(stack: Stack, progress: Progress) -> np.ndarray:
    """float32 (frame, slice, row, column), each image scaled by its own header."""
    frames = np.empty((len(stack.frames), *stack.geometry.shape), np.float32)
    place = {
        image: frames[frame, index]
        for index, column in enumerate(stack.slices)
        for frame, image in enumerate(column)
    }
    original_of = {twin: kept for kept, twin in stack.twins}
    in_file: dict[Path, list[Image]] = defaultdict(list)
    for image in (*place, *original_of):
        in_file[image.path].append(image)
    for done, (path, images) in enumerate(in_file.items()):
        progress(done / len(in_file))
        stored = _decode(path)
        for image in images:
            with np.errstate(over="ignore"):
                values = _cut(stored, image) * image.scale.slope + image.scale.intercept
                values = values.astype(np.float32)
            if image in place:
                place[image][:] = values
            elif not np.array_equal(place[original_of[image]], values):
                raise CestError(
                    f"“{original_of[image].path}” and “{path}” differ, but claim the same place "
                    "and time in one series. Keep each export in a folder of its own."
                )
    return frames


def _decode(path: Path) -> np.ndarray:
    """The stored values, (frame, row, column)."""
    try:
        with quietly():
            dataset = read_dataset(path, _PIXEL_TAGS.split(), pixels=True)
            syntax = dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian).value
            count = int(dataset.get("NumberOfFrames") or 1)
            if syntax in JPEG_SYNTAXES:
                return decode_jpeg(dataset, count)
            if not syntax.is_compressed:
                excess = len(dataset.PixelData) - get_expected_length(dataset)
                if excess not in (0, 1):
                    raise ValueError(f"{excess} bytes too many")
            return pixel_array(dataset).reshape(count, dataset.Rows, dataset.Columns)
    except MemoryError:
        raise
    except NotImplementedError as error:
        raise CestError(
            f"“{path}” is damaged, or compressed in a way that no installed decoder reads. "
            "Export the series uncompressed."
        ) from error
    except Exception as error:  # each decoder has exceptions of its own
        raise CestError(f"The image in “{path}” is cut short or damaged. {EXPORT_AGAIN}") from error


def _cut(stored: np.ndarray, image: Image) -> np.ndarray:
    frame = stored[image.order.frame]
    if image.tile is None:
        return frame
    rows, columns = image.identity.size
    down, across = divmod(image.tile, frame.shape[1] // columns)
    return frame[down * rows : (down + 1) * rows, across * columns : (across + 1) * columns]
