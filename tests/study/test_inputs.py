import json
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from napari_cest.pipeline.recipe import Recipe
from napari_cest.study import inputs
from napari_cest.study.inputs import changed_inputs, checksums, renewed
from napari_cest.study.study import Row, Study

SIDECAR = {"offsets_ppm": [-2, -1, 0, 1, 2], "mhz": 300, "b1_ut": 1}
SCAN = "792943be86755021b7e2ccddf553f2b123a6a8d2690f686a0f9eae86e513b3b8"
STORED_BY_0_2_0 = {
    "cest: Doe.nii": SCAN,
    "offsets: list.txt": "7dfba0c9b054cd9396905f37a5c67943a297ab443aebdddfa6cea12bc9334279",
    "b1_scans: Doe.nii": SCAN,
    "b1_scans: Doe.nii+": SCAN,
}


@pytest.fixture
def recipe(tmp_path):
    values = np.arange(20, dtype=np.float32).reshape(2, 2, 1, 5)
    nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), scan := tmp_path / "Doe.nii")
    (tmp_path / "Doe.json").write_text(json.dumps(SIDECAR))
    (tmp_path / "list.txt").write_bytes(b"-2 -1 0 1 2")
    return Recipe(cest=scan, offsets=tmp_path / "list.txt", b1_scans=[scan] * 2)


def changed(stored, recipe):
    return changed_inputs(
        renewed(Row("a", {}, checksums=stored).checksums, recipe), checksums(recipe)
    )


def read_more(monkeypatch, **facts):
    def read(source, real=inputs.read_scan):
        scan = real(source)
        return replace(scan, protocol=replace(scan.protocol, **facts))

    monkeypatch.setattr(inputs, "read_scan", read)
    monkeypatch.setattr(inputs, "read_input", lambda role, source: read(source))


def test_checksums_of_0_2_0_hold_though_more_of_a_header_is_read(recipe, monkeypatch):
    assert changed(STORED_BY_0_2_0, recipe) == []
    read_more(monkeypatch, tsat_s=2.0, duty_cycle=0.5)
    assert changed(STORED_BY_0_2_0, recipe) == []


@pytest.mark.parametrize("change", [{"b1_ut": 2}, {"offsets_ppm": [2, 1, 0, -1, -2]}])
def test_a_changed_sidecar_shows_in_old_and_new_checksums(recipe, tmp_path, change):
    new = checksums(recipe)
    (tmp_path / "Doe.json").write_text(json.dumps(SIDECAR | change))
    for stored in (STORED_BY_0_2_0, new):
        assert changed(stored, recipe) == ["cest", "b1_scans", "b1_scans+"]


def test_a_new_fact_changes_a_new_checksum(recipe, monkeypatch):
    new = checksums(recipe)
    read_more(monkeypatch, recovery_s=3.0)
    assert "cest" in changed(new, recipe)


def test_another_shared_file_is_no_changed_input():
    sums = {"cest": "1", "offsets": "2"}
    rows = Row("a", {}, checksums=sums), Row("b", {}, checksums=sums)
    rows += (Row("c", {"offsets": "own.txt"}, checksums=sums),)
    study = Study(rows, Recipe(offsets="old.txt")).with_settings(0, {"offsets": "new.txt"})
    assert [list(row.checksums) for row in study.rows] == [["cest"], ["cest"], ["cest", "offsets"]]
