"""Real series, and dcm2niix as the oracle."""

import re
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
from dicom_files import classic, save, stored_values, writable_copy
from scipy.spatial.transform import Rotation

from napari_cest.data.errors import CestError
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import read_scan

MOSAIC = "vendor-dicom/siemens-mosaic/ax_asc_35sl_6"


def assert_converts_like(folder, reference, tmp_path):
    scan = read_scan(folder)
    write_nifti(tmp_path / "ours.nii", scan.frames, scan.geometry)
    ours, theirs = (
        nibabel.as_closest_canonical(nibabel.load(path))
        for path in (tmp_path / "ours.nii", reference)
    )
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
    np.testing.assert_allclose(ours.get_fdata(), theirs.get_fdata(), rtol=1e-6)


def dcm2niix(folder, tmp_path):
    program = pytest.importorskip("dcm2niix").bin
    subprocess.run(
        [program, "-f", "theirs", "-o", tmp_path, folder], check=True, capture_output=True
    )
    return tmp_path / "theirs.nii"


@pytest.mark.parametrize(
    "series",
    [
        "ge-classic/dicom",
        "philips-classic/dicom",
        "philips-enhanced/dicom",
        "siemens-mosaic/ax_asc_35sl_6",
        "siemens-mosaic/fMRI_MB_asc_25",
        "siemens-mosaic/fMRI_MB_int_26",
        "siemens-xa10-enhanced/dicom",
    ],
)
def test_vendor_series_equal_dcm2niix(real_data, tmp_path, series):
    folder = real_data / "vendor-dicom" / series
    (reference,) = folder.parent.glob("*.nii*" if folder.name == "dicom" else f"{folder.name}.nii")
    assert_converts_like(folder, reference, tmp_path)


@pytest.mark.parametrize("step_mm", [4, -4])
@pytest.mark.parametrize("degrees", [(0, 0, 0), (90, 0, 0), (0, 90, 90), (160, 25, -70)])
def test_any_orientation_and_order_equals_dcm2niix(tmp_path, degrees, step_mm):
    orientation = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().T[:2].ravel()
    save(tmp_path / "in", classic(stored_values(), orientation=orientation, step_mm=step_mm))
    assert_converts_like(tmp_path / "in", dcm2niix(tmp_path / "in", tmp_path), tmp_path)


def test_siemens_phantom(real_data, tmp_path):
    folder = real_data / "siemens-phantom/aptw"
    assert_converts_like(folder, dcm2niix(folder, tmp_path), tmp_path)
    scan = read_scan(next(folder.iterdir()))
    assert (scan.frames.shape, scan.protocol.mhz) == ((34, 3, 224, 184), 123.259473)
    assert not any(note.warning for note in scan.notes)


def test_inversion_times_in_four_series_read_as_the_magnitude_frames(real_data):
    folder = real_data / "t1-ir-phantom"
    scan = read_scan(folder)
    assert scan.relaxation.method == "inversion"
    assert scan.relaxation.values.tolist() == [2.5, 0.05, 1.1, 0.4]
    for frame, file in zip(scan.frames, sorted(folder.glob("dicom/*0001.dcm")), strict=True):
        np.testing.assert_array_equal(frame[0], pydicom.dcmread(file).pixel_array)


@pytest.mark.parametrize("number", ["3", "4"])
def test_bruker_export_equals_the_raw_scan(real_data, number):
    folder = real_data / "bruker-mouse-tumour" / number
    raw, export = read_scan(folder), read_scan(folder / "pdata/1/dicom")
    np.testing.assert_allclose(export.frames, raw.frames, rtol=1e-5)
    np.testing.assert_allclose(export.geometry.affine, raw.geometry.affine, atol=1e-3)
    if number == "4":
        np.testing.assert_array_equal(export.offsets.values, raw.offsets.values)
        assert export.protocol.b1_ut == 3.5


@pytest.mark.parametrize("lost", [0, 1, -1])
@pytest.mark.parametrize(
    "series", [MOSAIC, "vendor-dicom/philips-classic/dicom", "bruker-mouse-tumour/4/pdata/1/dicom"]
)
def test_real_series_without_one_file_is_refused(real_data, tmp_path, series, lost):
    writable_copy(real_data / series, tmp_path / "in")[lost].unlink()
    with pytest.raises(CestError, match="incomplete"):
        read_scan(tmp_path / "in")


def test_mosaic_without_its_private_header_is_refused(real_data, tmp_path):
    for file in writable_copy(real_data / MOSAIC, tmp_path / "in"):
        dataset = pydicom.dcmread(file)
        dataset.remove_private_tags()
        dataset.save_as(file)
    with pytest.raises(CestError, match="mosaic without its private header"):
        read_scan(tmp_path / "in")


def test_mosaic_numbered_in_reverse_lies_in_the_same_place(real_data, tmp_path):
    original = read_scan(real_data / MOSAIC)
    for file in writable_copy(real_data / MOSAIC, tmp_path / "in"):
        dataset = pydicom.dcmread(file)
        tiles = dataset.pixel_array.reshape(6, 64, 6, 64).swapaxes(1, 2).reshape(36, 64, 64)
        tiles = tiles[[*range(34, -1, -1), 35]].reshape(6, 6, 64, 64).swapaxes(1, 2)
        dataset.PixelData = tiles.tobytes()
        to_last = 34 * original.geometry.affine[:3, 0] * (-1, -1, 1)
        dataset.ImagePositionPatient = (dataset.ImagePositionPatient + to_last).round(6).tolist()
        dataset.save_as(file)
    reverse = read_scan(tmp_path / "in")
    np.testing.assert_array_equal(reverse.frames, original.frames)
    np.testing.assert_allclose(reverse.geometry.affine, original.geometry.affine, atol=1e-3)


@pytest.mark.parametrize("series", ["fMRI_MB_asc_25", "fMRI_MB_int_26"])
def test_truncated_compressed_file_is_refused(real_data, tmp_path, series):
    file = writable_copy(real_data / "vendor-dicom/siemens-mosaic" / series, tmp_path / "in")[1]
    file.write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(CestError, match=re.escape(file.name)):
        read_scan(tmp_path / "in")


def test_the_sequence_file_that_the_header_names_gives_the_offsets(real_data, tmp_path):
    writable_copy(real_data / "siemens-phantom/wasabi", tmp_path / "7")
    sequence = (real_data / "siemens-phantom/wasabi.seq").read_bytes()
    (tmp_path / "20230131_WASABI_3T_001.seq").write_bytes(sequence)
    offsets = read_scan(tmp_path / "7").offsets
    assert (offsets.source, offsets.inferred) == ("20230131_WASABI_3T_001.seq", False)
