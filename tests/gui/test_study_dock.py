import shutil

import numpy as np
import pandas as pd
import pytest
from qtpy.QtCore import QPoint, Qt
from scipy import stats

from napari_cest.gui.study.dock import StudyDock
from napari_cest.io.resample import read_labels, read_mask
from napari_cest.pipeline.study.project import read_project
from napari_cest.pipeline.study.tutorial import write_tutorial_study

TUMOUR = [(12, 7), (12, 12), (18, 12), (18, 7)]


class Study:
    def __init__(self, user):
        self.user, self.dock = user, user.window.findChild(StudyDock)
        self.state, self.table = self.dock.state, self.dock.subjects.table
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
        dialog.line.setText(text)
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
    assert study.state.result.headline_tests("noe_arex")[0].n == 3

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
    study.answer("Leave out", "It moved", [2])
    study.click("Run")
    assert "simulated-rat-3: It moved" in (study.state.out / "report.html").read_text("utf-8")

    moved = shutil.move(table.parent, tmp_path / "moved")
    user.open(f"{moved}/rats.cest-project")
    study.wait()
    assert study.column(4) == ["Done", "Done", "Left out"]
    assert study.state.result is not None and not study.state.out_of_date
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
        read_mask(row.settings["mask"], before.z.geometry)[0], before.z.inside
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
    assert study.state.result.main_maps == ["noe_arex"]
    assert study.column(0)[2:4] == ["als3", "control1"]
    means = pd.read_csv(study.state.out / "subjects.csv").query("map == 'noe_arex'")["mean"]
    wanted = stats.ttest_ind(means[:3], means[3:], equal_var=False).pvalue
    assert study.state.result.headline_tests("noe_arex")[0].outcome.p == pytest.approx(wanted)
    assert means.iloc[0] == pytest.approx(np.nanmean(user.session.analysis.maps["noe_arex"].values))
    user.choose(study.dock.results.map, "noe_arex")
    assert study.dock.results.tests.item(1, 2).text() == f"{wanted:.3f}"
