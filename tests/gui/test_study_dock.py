import shutil
from dataclasses import replace
from pathlib import Path

import napari
import nibabel
import numpy as np
import pandas as pd
import pytest
from platformdirs import user_data_path
from qtpy.QtCore import QPoint, Qt
from scipy import stats

from napari_cest.gui.study.dock import StudyDock
from napari_cest.gui.study.state import study_of
from napari_cest.io.door import Door, read_labels
from napari_cest.pipeline.recipe import Recipe
from napari_cest.study.project import read_project, save_project
from napari_cest.study.table import study_from_table
from napari_cest.study.tutorial import write_tutorial_study

TUMOUR = [(12, 7), (12, 12), (18, 12), (18, 7)]


class Study:
    def __init__(self, user):
        self.user, self.dock = user, user.window.findChild(StudyDock)
        self.state, self.table = self.dock.state, self.dock.subjects
        self.wait()

    def wait(self):
        self.user.qtbot.waitUntil(lambda: not self.state.runner.busy, timeout=300_000)
        self.user.wait()
        self.user.qtbot.wait(100)

    def menu(self, title, start):
        next(a for a in self.dock.menus[title].actions() if a.text().startswith(start)).trigger()
        self.wait()

    def click(self, text):
        self.user.click(text, self.dock)
        self.wait()

    def answer(self, start, text, rows):
        self.table.clearSelection()
        for row in rows:
            self.table.item(row, 0).setSelected(True)
        self.menu("Selected", start)
        dialog = self.user.dialog()
        dialog.setTextValue(text)
        self.user.click(start, dialog)
        self.wait()

    def column(self, index):
        return [self.table.item(row, index).text() for row in range(self.table.rowCount())]


@pytest.fixture
def table(tmp_path):
    return write_tutorial_study(tmp_path / "lab", rats=3, size=32)


def test_draw_step_run_and_reopen_after_a_move(user, table, tmp_path, pick_file):
    pd.read_csv(table).drop(columns="rois").to_csv(table, index=False)
    user.open(table)
    study = Study(user)
    assert study.column(4) == ["Not run"] * 3
    drawn = []
    for _ in range(3):
        user.draw_tumour(TUMOUR)
        user.click("Mirror")
        drawn.append(user.workspace.drawing.labels)
        study.click("▶")
    # Nothing was saved by hand: this is what a killed process leaves.
    for row, labels in zip(read_project(study.state.path)[0].rows, drawn, strict=True):
        saved, _ = read_labels(row.settings["rois"], user.workspace.drawing.geometry)
        np.testing.assert_array_equal(saved, labels)
        assert row.midline is not None

    pick_file(table.with_name("rats"))
    study.menu("Study", "Save project")
    study.dock.state.update(study.state.study.with_row(0, subject="<b>"))
    study.click("Run")
    assert study.column(4) == ["Done"] * 3
    assert study.state.outcomes.result.headline_tests("noe_arex")[0].n == 3

    plot = study.dock.results.plot
    line = next(iter(study.dock.results.dots))
    x, y = plot.axes[0].transData.transform(line.get_xydata())[2]
    at = QPoint(round(x), round(plot.height() - y))
    user.qtbot.mouseClick(plot, Qt.MouseButton.LeftButton, pos=at)
    study.wait()
    assert "simulated-rat-3" in user.session.recipe.cest

    user.draw_tumour([(8, 8), (8, 11), (11, 11)])
    study.wait()
    assert study.column(4) == ["Done", "Done", "Out of date"]
    assert "out of date" in study.dock.status.text()
    study.answer("Leave out", " ", [2])
    assert "with a reason" in study.dock.error.text()
    study.answer("Leave out", "It moved", [2])
    assert study.dock.error.isHidden()
    study.click("Run")
    assert "simulated-rat-3: It moved" in (study.state.out / "report.html").read_text("utf-8")

    moved = shutil.move(table.parent, tmp_path / "moved")
    user.open(f"{moved}/rats.cest-project")
    study.wait()
    assert study.column(4) == ["Done", "Done", "Left out"]
    assert study.state.outcomes.result is not None and "out of date" not in study.dock.status.text()
    np.testing.assert_array_equal(user.workspace.drawing.labels, drawn[0])
    user.type("Quantify", "asym_ppm", "3")
    study.wait()
    assert study.column(4)[:2] == ["Out of date"] * 2

    shutil.copy(f"{moved}/simulated-rat-1/cest.nii.gz", f"{moved}/simulated-rat-2")
    user.open(f"{moved}/rats.cest-project")
    study.wait()
    assert study.column(4)[:2] == ["Out of date", "Inputs changed"]


def test_a_scan_is_saved_whole_and_added_to_a_study(user, table, tmp_path, pick_file):
    user.open(table.parent / "simulated-rat-1" / "cest.nii.gz")
    user.draw_tumour(TUMOUR)
    user.click("Move midline")
    user.layer("midline").data = [np.array([[2.0, 15.0], [30.0, 17.0]])]
    user.click("Mirror")
    user.workspace.editor.paint_mask()
    user.layer("mask").paint((0, 16, 16), 0)
    user.wait()
    user.type("Quantify", "asym_ppm", "3")
    labels, before = user.workspace.drawing.labels, user.session.analysis
    pick_file(tmp_path / "recipe.toml")
    user.click("Save recipe…", step := user.step("Export"))
    assert "no drawn region" in step.warnings.text()
    pick_file(project := table.with_name("one.cest-project"))
    user.click("Save project…")
    user.click("Add to study")
    study = Study(user)
    (row,) = study.state.study.rows
    assert (row.subject, study.state.study.recipe.asym_ppm) == ("S01", "3")
    np.testing.assert_array_equal(
        Door(before.z.geometry).mask(row.settings["mask"])[0], before.z.inside
    )

    moved = shutil.move(table.parent, tmp_path / "moved")
    user.open(f"{moved}/{project.name}")
    assert study.state.current is None
    np.testing.assert_array_equal(
        user.session.analysis.maps["mtrasym"].values, before.maps["mtrasym"].values
    )
    np.testing.assert_array_equal(user.workspace.drawing.labels, labels)
    user.step("Regions")
    user.click("Move midline")
    np.testing.assert_allclose(user.layer("midline").data[0], [[2, 15], [30, 17]])


def test_six_controls_against_three_als_rats(user, real_data, pick_file):
    user.viewer.window.add_plugin_dock_widget("napari-cest", "CEST study")
    study = Study(user)
    pick_file(real_data / "rat-muscle-4p7t")
    study.menu("Add", "A folder")
    user.type("Data", "mhz", 200)
    study.answer("Set group", "ALS", range(3))
    study.answer("Set group", "control", range(3, 9))
    study.menu("Study", "Statistics")
    (dialog := user.dialog()).boxes["maps"]["noe_arex"].setChecked(True)
    user.click("Use", dialog)
    study.click("Run")
    assert study.state.outcomes.result.main_maps == ["noe_arex"]
    assert study.column(5)[2:4] == ["als3_z", "control1_z"]
    means = pd.read_csv(study.state.out / "subjects.csv").query("map == 'noe_arex'")["mean"]
    wanted = stats.ttest_ind(means[:3], means[3:], equal_var=False).pvalue
    test = study.state.outcomes.result.headline_tests("noe_arex")[0]
    assert test.outcome.p == pytest.approx(wanted)
    assert means.iloc[0] == pytest.approx(np.nanmean(user.session.analysis.maps["noe_arex"].values))
    user.choose(study.dock.results.map, "noe_arex")
    assert study.dock.results.tests.item(1, 2).text() == f"{wanted:.3f}"


class Rater:
    """A window on a project. Each stroke is 3 × 5 voxels, from the row ``top`` of the image."""

    def __init__(self, user, project):
        self.user, self.workspace, self.state = user, user.workspace, study_of(user.workspace)
        self.messages = []
        self.state.refused.connect(lambda refusal: self.messages.append(str(refusal)))
        self.state.open_project(Path(project))
        self.wait()

    def wait(self):
        self.user.qtbot.waitUntil(lambda: not self.state.runner.busy, timeout=60_000)
        self.user.wait()
        self.user.wait()

    def open_row(self, index):
        self.state.open_row(index)
        self.wait()
        return self.workspace.drawing.labels

    def draw(self, top, label=1):
        self.workspace.editor.draw(label, "paint")
        self._paint("rois", top, label)

    def cut_mask(self, top):
        self.workspace.editor.paint_mask()
        self._paint("mask", top, 0)

    def _paint(self, role, top, label):
        corners = (0, top, 12), (0, top, 16), (0, top + 2, 16), (0, top + 2, 12)
        self.user.layer(role).paint_polygon(corners, label)
        self.wait()


@pytest.fixture
def project(table):
    """Three scans without regions, and nothing to fit."""
    pd.read_csv(table)[["subject", "cest"]].to_csv(table, index=False)
    study = replace(study_from_table(table), recipe=Recipe(model="none", b0="none"))
    save_project(study, path := table.with_name("rats.cest-project"))
    return path


@pytest.fixture
def colleague(user, qtbot):
    viewer = napari.Viewer()
    yield type(user)(qtbot, viewer)
    viewer.close()


def voxels(project, kind="rois"):
    """For each row, how many voxels its file marks."""
    files = [row.settings.get(kind) for row in read_project(project)[0].rows]
    return [int(np.count_nonzero(nibabel.load(file).dataobj)) if file else 0 for file in files]


def test_drawings_outlast_dots_copies_and_save_as(user, project, tmp_path, monkeypatch):
    monkeypatch.chdir(project.with_name("simulated-rat-1"))
    rater = Rater(user, "../rats.cest-project")
    rater.open_row(1)
    rater.draw(10)
    rater.cut_mask(14)
    mask = user.session.loaded.z.inside
    copy = shutil.copy(project, project.with_name("copy.cest-project"))
    rater.draw(14)
    rater.open_row(2)
    rater.open_row(1)
    assert (voxels(project), voxels(copy)) == ([0, 30, 0], [0, 15, 0])

    rater.state.save_as(new := tmp_path / "new.cest-project")
    rater.wait()
    rater.draw(18)
    assert (voxels(project), voxels(new)) == ([0, 30, 0], [0, 45, 0])
    shutil.rmtree(project.with_name("rats-drawn"))
    assert rater.open_row(1).sum() == 45
    np.testing.assert_array_equal(user.session.loaded.z.inside, mask)


def test_one_raters_drawings_reach_no_other_place_unasked(user, project, pick_file):
    other = shutil.copy(project, project.with_name("other.cest-project"))
    rater = Rater(user, project)
    rater.draw(10)
    rater.cut_mask(14)
    Rater(user, other)
    assert voxels(other) == voxels(other, "mask") == [0, 0, 0]
    assert "“rats”" in user.step("Regions").earlier_regions.offered.text()
    user.click("Restore the regions")
    assert voxels(other) == [15, 0, 0]

    scan = user.session.recipe.cest
    user.open(scan)
    assert not user.workspace.drawing.labels.any() and user.session.painted_mask is None
    rater.draw(18)
    pick_file(project.with_name("one.cest-project"))
    user.click("Save project…", user.step("Export"))
    user.open(scan)
    assert not user.workspace.drawing.labels.any()
    assert voxels(project.with_name("one.cest-project")) == [15]


def test_two_windows_lose_none_of_each_others_work(user, colleague, project):
    first, second = Rater(user, project), Rater(colleague, project)
    first.open_row(1)
    first.draw(10)
    written = project.stat().st_mtime_ns
    assert second.open_row(1).sum() == 15
    second.open_row(2)
    assert project.stat().st_mtime_ns == written

    first.draw(14)
    second.draw(10)
    first.state.update(first.state.study.with_row(0, subject="renamed"))
    assert voxels(project) == [0, 30, 15] and not first.messages + second.messages

    second.open_row(1)
    whole = colleague.session.loaded.z.inside.sum()
    first.draw(18, label=2)
    first.cut_mask(10)
    second.cut_mask(14)
    assert "Another window" in second.messages[0]
    second.draw(22, label=3)
    first.draw(6, label=4)
    assert voxels(project) == [0, 75, 15] and voxels(project, "mask") == [0, whole - 30, 0]
    assert np.bincount(user.workspace.drawing.labels.ravel())[1:].tolist() == [30, 15, 15, 15]

    first.state.remove([0])
    second.draw(2)
    assert voxels(project) == [90, 15] and second.state.current == 0


def test_an_unreadable_drawing_stays_within_reach(user, project):
    rater = Rater(user, project)
    rater.draw(10)
    shutil.rmtree(user_data_path("napari-cest"))  # as on another computer
    file = Path(rater.state.study.rows[0].settings["rois"])
    away = file.rename(project.with_name("away"))
    assert not rater.open_row(0).any()
    assert read_project(project)[0].rows[0].settings["rois"] == str(file)
    rater.draw(14, label=2)
    away.rename(file)
    (backup,) = user.workspace.drawing.backups.others(user.workspace.drawing.labels)
    user.workspace.drawing.restore(backup)
    assert read_project(project)[0].rows[0].settings["rois"] == str(file)


def test_a_project_that_moved_while_open_is_not_made_anew(user, project, tmp_path):
    rater = Rater(user, project)
    project.rename(project.with_name("moved.cest-project"))
    rater.draw(10)
    assert "Nothing is saved" in rater.messages[0] and not project.exists()
    rater.state.save_as(new := tmp_path / "new.cest-project")
    rater.wait()
    assert voxels(new) == [15, 0, 0]
