import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from careless import Lab

from napari_cest.data.errors import CestError
from napari_cest.io.door import read_labels
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.recipe import Recipe
from napari_cest.quantify.pools import PRESETS
from napari_cest.roi.mirror import Midline
from napari_cest.study.inputs import checksums
from napari_cest.study.merging import merged
from napari_cest.study.options import StudyOptions
from napari_cest.study.project import (
    check_inputs,
    read_project,
    save_drawing,
    save_project,
)
from napari_cest.study.study import Row, Study
from napari_cest.study.table import study_from_table
from napari_cest.study.tutorial import write_tutorial_study


@pytest.fixture
def saved(tmp_path):
    study = study_from_table(write_tutorial_study(tmp_path / "lab" / "data", rats=2, size=16))
    path = tmp_path / "lab" / "work" / "my.cest-project"
    geometry = read_scan(study.rows[0].settings["cest"]).geometry
    drawn = save_drawing(path, "rois", np.eye(16, dtype=np.uint8)[None], geometry)
    recipe = Recipe(b1=1, denoise="pca-median", model=PRESETS["four-pool"], offsets=None)
    study = replace(study, recipe=recipe, options=StudyOptions(compare="nlm"))
    study = study.with_settings(0, {"rois": drawn, "b1": None, "skip_frames": "3"}, alone=True)
    study = study.with_row(0, subject="=1+1", group="é", midline=Midline((0, 7.5), (15, 7.25)))
    study = study.with_row(1, excluded="It moved", condition="day 2", repeat="2")
    return save_project(check_inputs(study)[0], path), path


def test_a_project_comes_back_whole(saved):
    study, path = saved
    assert read_project(path) == (study, "study")


@pytest.mark.parametrize("moved", ["lab", "lab/work"])
def test_it_survives_a_move_with_or_without_its_data(saved, tmp_path, moved):
    (tmp_path / "far" / "away").mkdir(parents=True)
    shutil.move(tmp_path / moved, tmp_path / "far" / "away")
    study, _ = read_project(next((tmp_path / "far").rglob("*.cest-project")))
    assert check_inputs(study)[1] == [[], []]
    assert "far" in Path(study.rows[0].settings["rois"]).parts


def test_it_notices_a_changed_sidecar_and_a_missing_file_but_no_new_date(saved):
    study, path = saved
    first, second = (Path(row.settings["cest"]) for row in study.rows)
    second.touch()
    sidecar = json.loads(first.with_name("cest.json").read_text())
    sidecar["offsets_ppm"].reverse()
    first.with_name("cest.json").write_text(json.dumps(sidecar))
    second.with_name("t1.nii.gz").unlink()
    assert check_inputs(read_project(path)[0])[1] == [["cest"], ["t1"]]


def test_a_copy_owns_its_drawings(saved, tmp_path):
    study, path = saved
    copy = save_project(study, tmp_path / "copy.cest-project")
    shutil.rmtree(path.parent)
    geometry = read_scan(study.rows[0].settings["cest"]).geometry
    np.testing.assert_array_equal(
        read_labels(copy.rows[0].settings["rois"], geometry)[0][0], np.eye(16)
    )


@pytest.mark.parametrize("way", ["dots", "linked folder", "linked file"])
def test_a_project_is_the_same_however_it_is_reached(saved, tmp_path, way):
    study, path = saved
    (links := tmp_path / "some" / "where" / "else").mkdir(parents=True)
    if way == "dots":
        reached = path.parent / "my-drawn" / ".." / path.name
    elif way == "linked folder":
        (links / "work").symlink_to(path.parent)
        reached = links / "work" / path.name
    else:
        (reached := links / "other.cest-project").symlink_to(path)
    assert read_project(reached)[0] == study
    renamed = study.with_row(0, subject="new")
    assert save_project(renamed, reached) == read_project(path)[0] == renamed


def test_data_that_was_named_through_a_link_moves_with_its_project(saved, tmp_path):
    (link := tmp_path / "link").symlink_to(tmp_path / "lab")
    save_project(study_from_table(link / "data" / "study.csv"), link / "linked.cest-project")
    (tmp_path / "far").mkdir()
    moved = (tmp_path / "lab").rename(tmp_path / "far" / "lab")
    assert check_inputs(read_project(moved / "linked.cest-project")[0])[1] == [[], []]


def test_a_drawing_that_was_changed_elsewhere_is_neither_replaced_nor_trusted(saved):
    study, path = saved
    geometry = read_scan(study.rows[0].settings["cest"]).geometry
    (file := Path(study.rows[0].settings["rois"])).write_bytes(b"changed")
    again = save_drawing(path, "rois", np.eye(16, dtype=np.uint8)[None], geometry)
    np.testing.assert_array_equal(read_labels(again, geometry)[0][0], np.eye(16))
    assert file.read_bytes() == b"changed"


def test_the_changes_of_two_windows_are_joined():
    def row(scan, subject=None, **settings):
        return Row(subject or scan, {"cest": f"/{scan}.nii", **settings})

    base = Study((row("a"), row("b", rois="/old.nii"), row("c"), row("d")))
    checked = replace(base.rows[1], checksums={"rois": "of old.nii"})
    ours = Study((row("a", "renamed"), checked, row("c", mask="/m.nii"), row("d"), row("e")))
    theirs = Study((row("b", rois="/new.nii"), row("a", rois="/a.nii"), row("c"), row("f")))
    study, places = merged(
        base, replace(ours, recipe=Recipe(mhz=300)), replace(theirs, recipe=Recipe(b1=1))
    )
    assert study.rows == (
        row("b", rois="/new.nii"),
        row("a", "renamed", rois="/a.nii"),
        row("c", mask="/m.nii"),
        row("f"),
        row("e"),
    )
    assert (places, study.recipe) == ([1, 0, 2, None, 4], Recipe(mhz=300, b1=1))


def test_rows_that_share_a_file_keep_their_own_drawings():
    low, high = (Row("a", {"cest": "/a.nii"}, condition=power) for power in ("low", "high"))
    base = Study((low, high))
    drawn = base.with_settings(1, {"rois": "/high.nii"})
    assert merged(base, Study((high,)), drawn)[0].rows == drawn.rows[1:]


def test_an_interrupted_save_leaves_the_last_version(saved, monkeypatch):
    study, path = saved

    def half(self, text, **options):
        self.write_bytes(text[:100].encode())
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "write_text", half)
    with pytest.raises(KeyboardInterrupt):
        save_project(study.with_row(0, subject="other"), path)
    assert read_project(path)[0] == study


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("format_version = 2", "format 2"),
        ("[[scans]]\ngroup = 3", "subject"),
        ('[[scans]]\nsubject = "a"\nsettings = { cest = 3 }', "cest"),
        ('kind = "scan"', "lists 0"),
    ],
)
def test_other_versions_and_damage_are_refused(tmp_path, text, cause):
    (path := tmp_path / "a.cest-project").write_text(text)
    with pytest.raises(CestError, match=cause):
        read_project(path)


def test_a_sidecar_without_offsets_counts_among_the_inputs(tmp_path):
    def sums(mhz):
        scan = Lab(tmp_path).image("cest", np.ones((4, 4, 1, 3)), ImagingFrequency=mhz)
        return checksums(Recipe(cest=scan))

    assert sums(297.2) == sums(297.2) != sums(123.2)
