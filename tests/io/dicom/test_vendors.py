"""Real series, and dcm2niix as the oracle."""

import re
import subprocess

import nibabel
import numpy as np
import pydicom
import pytest
from dicom_files import (
    classic,
    save,
    stored_values,
    united_imaging_grids,
    with_private,
    writable_copy,
)
from scipy.spatial.transform import Rotation

from napari_cest.data.errors import CestError
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import read_scan

MOSAIC = "vendor-dicom/siemens-mosaic/ax_asc_35sl_6"


def assert_converts_like(folder, reference, tmp_path, quantity=None):
    scan = read_scan(folder, quantity=quantity)
    write_nifti(tmp_path / "ours.nii", scan.frames, scan.geometry)
    ours, theirs = (
        nibabel.as_closest_canonical(nibabel.load(path))
        for path in (tmp_path / "ours.nii", reference)
    )
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
    expected = theirs.get_fdata().reshape(ours.shape)
    # dcm2niix scales a Philips map by the private slope, which is rounded.
    np.testing.assert_allclose(ours.get_fdata(), expected, rtol=1e-6, atol=0.01 if quantity else 0)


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
        "siemens-mosaic-reversed/dicom",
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
        assert export.time_s is None  # every frame has the scan's start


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


@pytest.mark.parametrize(("slices", "across", "step_mm"), [(4, 2, 4), (5, 3, 4), (10, 4, -4)])
def test_united_imaging_grids_equal_dcm2niix(tmp_path, slices, across, step_mm):
    values = stored_values(3, slices)
    save(tmp_path / "in", united_imaging_grids(values, across=across, step_mm=step_mm))
    np.testing.assert_array_equal(read_scan(tmp_path / "in").frames, values[:, :: step_mm // 4])
    assert_converts_like(tmp_path / "in", dcm2niix(tmp_path / "in", tmp_path), tmp_path)


def test_united_imaging_grid_without_its_private_header_is_refused(tmp_path):
    datasets = united_imaging_grids(stored_values(2, 4), across=2)
    for dataset in datasets.values():
        dataset.remove_private_tags()
    save(tmp_path, datasets)
    with pytest.raises(CestError, match="United Imaging's tiled format"):
        read_scan(tmp_path)


def test_philips_field_map_equals_dcm2niix(real_data, tmp_path):
    folder = real_data / "vendor-dicom/philips-field-map/dicom"
    dcm2niix(folder, tmp_path)
    (reference,) = tmp_path.glob("*fieldmaphz.nii")
    assert_converts_like(folder, reference, tmp_path, "b0")
    assert read_scan(folder, quantity="b0").unit == "Hz"


def test_ge_field_map_equals_dcm2niix(tmp_path):
    stated = {"Manufacturer": "GE MEDICAL SYSTEMS", "ImagesInAcquisition": 6}
    datasets = classic(stored_values(2), AcquisitionNumber=1, **stated)
    with_private(datasets, 0x0019, "GEMS_ACQU_01", 0x9E, "LO", "B0map")
    save(tmp_path / "in", with_private(datasets, 0x0021, "GEMS_RELA_01", 0x4F, "SS", 3))
    dcm2niix(tmp_path / "in", tmp_path)
    assert_converts_like(tmp_path / "in", tmp_path / "theirs_fieldmaphz.nii", tmp_path, "b0")
    assert read_scan(tmp_path / "in", quantity="b0").unit == "Hz"


@pytest.mark.parametrize(
    ("series", "first_times_s"),
    [
        ("siemens-phantom/aptw", [0, 7.5475, 15.095]),
        ("vendor-dicom/philips-classic", [0, 2, 4]),
        ("vendor-dicom/siemens-xa10-enhanced", [0, 0.5, 1]),
    ],
)
def test_times_of_real_frames(real_data, series, first_times_s):
    np.testing.assert_allclose(read_scan(real_data / series).time_s[:3], first_times_s, atol=0.01)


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
    assert (offsets.source, offsets.inferred) == ("“20230131_WASABI_3T_001.seq”", False)
