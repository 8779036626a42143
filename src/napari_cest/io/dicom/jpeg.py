"""Decoding the JPEG family.

Not through pydicom's plug-ins: GDCM ends the process on some damaged streams, and libjpeg's is
under the GPL.
"""

import struct

import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

JPEG_SYNTAXES = {
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
}
_END_OF_IMAGE = b"\xff\xd9"
_JPEG_2000_START = b"\xff\x4f\xff\x51"


def decode_jpeg(dataset: Dataset, frame_count: int) -> np.ndarray:
    """The stored values, (frame, row, column). A stream must be of the size in the header."""
    import imagecodecs

    syntax, bits = dataset.file_meta.TransferSyntaxUID, dataset.BitsStored
    stored = np.empty(
        (frame_count, dataset.Rows, dataset.Columns), f"u{dataset.BitsAllocated // 8}"
    )
    streams = generate_frames(dataset.PixelData, number_of_frames=frame_count)
    for stream, frame in zip(streams, stored, strict=True):
        if _END_OF_IMAGE not in stream:  # libjpeg would invent the rest
            raise ValueError("the stream is cut short")
        if syntax in uid.JPEGTransferSyntaxes:
            imagecodecs.jpeg8_decode(stream, out=frame)
        elif syntax in uid.JPEGLSTransferSyntaxes:
            imagecodecs.jpegls_decode(stream, out=frame)
        else:
            bits = _jpeg_2000_bits(stream, frame.shape)
            frame[:] = imagecodecs.jpeg2k_decode(stream)
    if dataset.PixelRepresentation:
        stored = stored.view(f"i{stored.itemsize}")
    unused = dataset.BitsAllocated - bits
    return stored << unused >> unused  # extends the sign


def _jpeg_2000_bits(stream: bytes, shape: tuple[int, ...]) -> int:
    """The precision. The size is checked first, as OpenJPEG allocates whatever a stream claims."""
    width, height, left, top, components, depth = struct.unpack_from(
        ">8x4I16xHB", stream, stream.index(_JPEG_2000_START)
    )
    if (height - top, width - left, components) != (*shape, 1):
        raise ValueError("the stream is not of the header's size")
    return depth % 128 + 1
