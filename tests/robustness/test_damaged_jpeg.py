import contextlib

import imagecodecs
import numpy as np
import pytest
from dicom_files import classic, save, stored_values
from pydicom import uid
from pydicom.encaps import encapsulate

import napari_cest as nc

VALUES = stored_values(1, 1)
ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=1, bitspersample=12
    ),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", bitspersample=12
    ),
}
each_syntax = pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)


def read(folder, syntax, stream, **elements):
    datasets = classic(VALUES, BitsStored=12, HighBit=11, **elements)
    datasets[0, 0].file_meta.TransferSyntaxUID = syntax
    datasets[0, 0].PixelData = encapsulate([bytes(stream)])
    datasets[0, 0]["PixelData"].VR = "OB"
    file = save(folder, datasets)[0, 0]
    try:
        return nc.read_scan(file).frames
    finally:
        file.unlink()


@each_syntax
def test_sound_streams_are_exact(tmp_path, syntax):
    stream = ENCODERS[syntax](VALUES[0, 0])
    np.testing.assert_array_equal(read(tmp_path, syntax, stream), VALUES)
    signed = np.where(VALUES < 2048, VALUES, VALUES - 4096.0)
    np.testing.assert_array_equal(read(tmp_path, syntax, stream, PixelRepresentation=1), signed)


@each_syntax
def test_a_stream_that_is_cut_or_of_another_size_is_refused(tmp_path, syntax):
    encode = ENCODERS[syntax]
    for stream in (encode(VALUES[0, 0])[:-12], encode(VALUES[0, 0].T.copy())):
        with pytest.raises(nc.CestError, match="cut short or damaged"):
            read(tmp_path, syntax, stream)


def test_no_byte_of_a_lossless_header_ends_the_process(tmp_path):
    sound = ENCODERS[uid.JPEGLosslessSV1](VALUES[0, 0])
    for index in range(sound.index(b"\xff\xda") + 10):
        stream = bytearray(sound)
        stream[index] ^= 0x55
        with contextlib.suppress(nc.CestError):
            read(tmp_path, uid.JPEGLosslessSV1, stream)
