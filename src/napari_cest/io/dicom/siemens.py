"""Siemens's private headers: the protocol text, and the layout of mosaics."""

import math
import mmap
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.io.ascconv import Ascconv, parse_ascconv
from napari_cest.io.dicom.headers import Image
from napari_cest.io.dicom.tags import HEADER_TAGS, Tags, quietly, read_dataset

_MAX_TILES = 1024


def protocol_text(image: Image) -> str:
    """The ASCCONV block, or nothing. It is found by its markers, as its element varies."""
    if image.vendor != "siemens":
        return ""
    with (
        image.path.open("rb") as stream,
        mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        blocks = re.findall(rb"### ASCCONV BEGIN[^\0]*?### ASCCONV END(?: ###)?", content)
    return max(blocks, key=len, default=b"").decode("latin-1")


def ascconv_of(image: Image) -> Ascconv | None:
    """The protocol in the image's file."""
    return parse_ascconv(protocol_text(image))


def unpack_mosaics(images: Sequence[Image]) -> list[Image]:
    """The images of one series, with each mosaic replaced by its slices."""
    first = next((image for image in images if image.mosaic), None)
    if first is None:
        return list(images)
    count, normal = _mosaic_header(first.path)
    per_side = math.ceil(math.sqrt(count))
    rows, columns = first.identity.size
    spacing = first.spacing_mm or first.thickness_mm
    if rows % per_side or columns % per_side or not spacing:
        raise CestError(
            f"“{first.path}” is a mosaic whose {count} slices do not fit its header. "
            "Export it again."
        )
    size = rows // per_side, columns // per_side
    # The stated position is the corner of the whole mosaic, centred on its first slice.
    along_row, along_column = np.reshape(first.orientation, (2, 3))
    to_tile = along_column * first.pixel_mm[0] * (rows - size[0]) / 2
    to_tile += along_row * first.pixel_mm[1] * (columns - size[1]) / 2
    step = normal * spacing
    return [
        replace(
            image,
            identity=image.identity._replace(size=size),
            position=tuple((image.position + to_tile + tile * step).tolist()),
            tile=tile,
        )
        for image in images
        for tile in range(count)
    ]


def _mosaic_header(path: Path) -> tuple[int, np.ndarray]:
    """The number of slices, and the direction in which the tiles follow each other.

    Where the images are numbered in reverse, the scanner has already turned that direction.
    """
    try:
        with quietly():
            from nibabel.nicom import csareader

            header = csareader.read(
                *Tags(read_dataset(path, HEADER_TAGS)).values("SiemensImageHeader")
            )
        count, normal = csareader.get_n_mosaic(header), csareader.get_slice_normal(header)
        if 1 <= count <= _MAX_TILES and abs(np.linalg.norm(normal) - 1) < 0.01:
            return count, normal
    except Exception:  # nibabel raises many kinds on a header that is absent or damaged
        pass
    raise CestError(
        f"“{path}” is a Siemens mosaic without its private header, so its slices cannot be "
        "placed. Export it again with private tags kept."
    )
