from pathlib import Path

import numpy as np
import pytest
from dicom_files import classic, save, stored_values

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import is_readable, read_scan, split_source


def test_a_path_that_exists_is_literal(tmp_path):
    folder = tmp_path / "rat#2"
    (tmp_path / "rat").mkdir()
    folder.mkdir()
    assert split_source(folder) == (folder, None)
    assert split_source(f"{folder}#7+8") == (folder, "7+8")
    assert split_source("~") == (Path.home(), None)


def test_what_is_readable(tmp_path):
    (tmp_path / "notes.txt").write_text("no image")
    assert not any(map(is_readable, (tmp_path, tmp_path / "notes.txt", tmp_path / "no.nii", "")))
    file = save(tmp_path / "study" / "scan", classic(stored_values()))[0, 0]
    assert all(map(is_readable, (tmp_path, file, f"{file.parent}#1")))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.nii", "does not exist"),
        ("notes.txt", "no format"),
        ("z.nii#3", "Leave out “#3”"),
        ("", r"no DICOM images.*z\.nii"),
    ],
)
def test_refusals(tmp_path, name, cause):
    (tmp_path / "notes.txt").write_text("no image")
    write_nifti(tmp_path / "z.nii", np.ones((1, 2, 2)), Geometry.unoriented((1, 2, 2)))
    with pytest.raises(CestError, match=cause):
        read_scan(tmp_path / name)
