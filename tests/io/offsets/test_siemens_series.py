"""The list of a Siemens protocol, through DICOM series and dcm2niix's sidecar."""

import subprocess

import numpy as np
import pytest
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage

from napari_cest.io.offsets import read_sidecar
from napari_cest.io.scans import read_scan

LISTED = "CESTOffsets=l:|-431|431|ENDCESTOffsets"


def write_run(folder, numbers, b1_ut=1, listed=LISTED):
    """Three volumes of the snapshot GRE, with one block pulse of 5 ms."""
    fields = {"tFree": f'"{listed}"', "adFree[0]": b1_ut}
    fields |= {"alFree[4]": 1, "alFree[5]": 5000, "alFree[12]": 2}
    lines = ["### ASCCONV BEGIN ###", "lRepetitions = 2", 'tSequenceFileName = "gre_cest"']
    lines += [f"sWipMemBlock.{name} = {value}" for name, value in fields.items()]
    text = "\n".join([*lines, "### ASCCONV END ###"])
    for index, number in enumerate(numbers, start=1):
        image = Dataset()
        image.file_meta = FileMetaDataset()
        image.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        image.SOPClassUID = MRImageStorage
        image.set_pixel_data(np.full((4, 4), index, "u2"), "MONOCHROME2", 16)
        image.Modality, image.Manufacturer, image.ImagingFrequency = "MR", "SIEMENS", 123.0
        image.StudyInstanceUID, image.SeriesInstanceUID = "1.2", f"1.2.{number}"
        image.SeriesNumber, image.AcquisitionNumber, image.InstanceNumber = number, index, index
        image.ImagePositionPatient, image.ImageOrientationPatient = [0, 0, 0], [1, 0, 0, 0, 1, 0]
        image.PixelSpacing, image.SliceThickness = [2, 2], 5
        image.add_new(0x00290010, "LO", "TEXT")
        image.add_new(0x00291020, "OB", text.encode().ljust(1000))
        image.save_as(folder / f"{number}-{index}.dcm", enforce_file_format=True)


def test_a_series_for_each_volume_gets_the_list(tmp_path):
    write_run(tmp_path, [7, 8, 9])
    offsets = read_scan(f"{tmp_path}#7+8+9").offsets
    assert (offsets.values.tolist(), offsets.omits_s0) == ([-431, 431], True)
    assert offsets.protocol.b1_ut == 1


def test_joined_runs_keep_their_own_powers(tmp_path):
    write_run(tmp_path, [7] * 3, b1_ut=1)
    write_run(tmp_path, [8] * 3, b1_ut=2)
    scan = read_scan(f"{tmp_path}#7+8")
    assert scan.offsets.values.tolist() == [-36900, -431, 431] * 2
    np.testing.assert_array_equal(scan.offsets.columns["b1_ut"], [np.nan, 1, 1, np.nan, 2, 2])
    assert (scan.protocol.b1_ut, scan.protocol.tsat_s) == (None, 0.005)


def test_volumes_of_different_protocols_get_no_list(tmp_path):
    write_run(tmp_path, [7, 8])
    write_run(tmp_path, [9], listed=LISTED.replace("431", "246"))
    assert read_scan(f"{tmp_path}#7+8+9").offsets is None


def test_an_illegible_list_is_named_and_the_rest_is_kept(tmp_path):
    write_run(tmp_path, [7] * 3, listed=LISTED[:24])
    scan = read_scan(tmp_path)
    assert (scan.offsets, scan.protocol.b1_ut) == (None, 1)
    assert any(note.unused and "cut short" in note.text for note in scan.notes)


def test_the_sidecar_that_dcm2niix_writes_for_a_real_scan(real_data, tmp_path):
    dcm2niix = pytest.importorskip("dcm2niix").bin
    folder = real_data / "siemens-phantom/aptw"
    subprocess.run([dcm2niix, "-b", "o", "-f", "a", "-o", tmp_path, folder], check=True)
    protocol, offsets = read_sidecar(tmp_path / "a.json")
    assert (protocol.mhz, offsets) == (pytest.approx(read_scan(folder).protocol.mhz), None)
