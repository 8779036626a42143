"""Tooltips, shortcuts, and the fit to a laptop's screen."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from napari._app_model import get_app_model
from napari.utils.shortcuts import default_shortcuts
from qtpy import QtWidgets as qt
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent, QKeySequence
from qtpy.QtTest import QTest

from napari_cest.gui.drawing import _backup_of
from napari_cest.gui.forms import Fold
from napari_cest.gui.launch import open_docks
from napari_cest.gui.shortcuts import KEYS, key_text
from napari_cest.gui.study.dock import StudyDock
from napari_cest.gui.widgets import button

LAPTOP = 1366, 700  # what a task bar and a title bar leave of 1366 × 768
CONTROLS = qt.QPushButton, qt.QCheckBox, qt.QComboBox, qt.QLineEdit, qt.QSlider
TUMOUR = [(26, 14), (26, 24), (37, 24), (37, 14)]


def flaws(top):
    """The controls that have no tooltip, and what is cut off."""
    qt.QApplication.processEvents()
    qt.QApplication.processEvents()
    if top.window().width() > LAPTOP[0] or top.window().height() > LAPTOP[1]:
        yield f"{top.window().windowTitle()} is too large"
    for widget in top.findChildren(qt.QWidget):
        if widget.window() is not top.window():
            continue
        name = f"{type(widget).__name__} {getattr(widget, 'text', widget.objectName)()!r}"
        if isinstance(widget, CONTROLS) and not widget.toolTip():
            yield f"{name} has no tooltip"
        if not widget.isVisible():
            continue
        if isinstance(widget, qt.QScrollArea) and widget.horizontalScrollBar().maximum():
            yield f"{name} is too narrow for its content"
        if isinstance(widget, qt.QAbstractButton) and widget.text():
            if widget.width() < widget.fontMetrics().horizontalAdvance(widget.text()) + 4:
                yield f"{name} is cut off"
        elif type(widget) is qt.QLabel and widget.wordWrap():
            if widget.height() < widget.heightForWidth(widget.width()):
                yield f"{name} is cut off"
        elif isinstance(widget, qt.QTableWidget):
            for column in range(widget.columnCount()):
                if not widget.horizontalHeaderItem(column).toolTip():
                    yield f"{widget.horizontalHeaderItem(column).text()} has no tooltip"


def test_every_control_has_a_tooltip_and_fits_a_laptop(user, simulated):
    user.window.resize(*LAPTOP)
    found = [*flaws(user.dock)]
    user.open(simulated / "cest.nii.gz")
    user.click("Paint mask")
    user.draw_tumour(TUMOUR)
    assert not user.layer("mask").visible
    user.click("Mirror")
    table = user.step("Regions").table
    assert all(table.columnWidth(i) >= table.sizeHintForColumn(i) for i in range(2))
    assert table.viewport().height() >= table.verticalHeader().length()
    for fold in user.dock.findChildren(Fold):
        fold.expand(True)
    for step in user.dock.steps:
        step.reveal()
        found += flaws(user.dock)
    found += flaws(user.spectrum)

    study = user.dock.opener.open_study()
    found += flaws(study)
    for show in (
        lambda: user.click("Offset table…", user.step("Data")),
        lambda: user.click("Edit pools…", user.step("Quantify")),
        lambda: user.open(simulated),
        user.dock.opener.simulate,
        next(a for a in study.menus["Study"].actions() if a.text() == "Statistics…").trigger,
    ):
        show()
        found += flaws(dialog := user.dialog())
        dialog.reject()

    (step := user.step("Denoise")).compare()
    comparer = step.compare_window.comparer
    comparer.ticked = {"none", "pca-median"}
    step.compare_window.resize(*LAPTOP)
    user.qtbot.waitUntil(lambda: not comparer.pending, timeout=60_000)
    found += flaws(step.compare_window)
    step.compare_window.close()
    assert not found, "\n".join(dict.fromkeys(found))


def test_the_shortcuts_are_free_in_napari_and_stand_in_the_manual(viewer):
    taken = [str(key) for keys in default_shortcuts.values() for key in keys]
    taken += [str(binding.keybinding) for binding in get_app_model().keybindings]
    ours = {QKeySequence(key).toString() for key in KEYS.values()}
    assert len(ours) == len(KEYS)
    assert not ours & {QKeySequence(key).toString() for key in taken}
    manual = (Path(__file__).parents[2] / "docs" / "dock.md").read_text("utf-8")
    listed = set(re.findall(r"`([^`]+)`", manual))
    assert {key for name, key in KEYS.items() if not re.fullmatch("step [2-5]", name)} <= listed
    assert key_text("mirror") in button("Mirror", print, "Help.", "mirror").toolTip()


def test_an_analysis_by_keyboard(user, simulated, pick_file, tmp_path):
    def press(name):
        QTest.keySequence(user.window.windowHandle(), QKeySequence(KEYS[name]))
        user.wait()

    user.window.activateWindow()
    user.qtbot.waitUntil(user.window.isActiveWindow)
    press("mirror")  # without a scan, keys do nothing
    pick_file(simulated / "cest.nii.gz")
    press("open")
    first, second, *_ = user.display.choices
    user.pixel(0, 0)[0].setFocus()
    for key, shown in (("next map", second), ("previous map", first), ("previous map", first)):
        press(key)
        assert user.display.shown == shown
    for key, method in (("next denoiser", "pca-median"), ("previous denoiser", "none")):
        press(key)
        assert user.session.recipe.denoise == method
    press("pin")
    assert len(user.spectrum.pins) == 1
    press("unpin")
    assert not user.spectrum.pins

    press("step 4")
    line = user.dock.steps[3].findChild(qt.QLineEdit, "asym_ppm")
    assert line.isVisible()
    line.setFocus()
    line.clear()
    for key in (Qt.Key.Key_3, Qt.Key.Key_Period, Qt.Key.Key_2, Qt.Key.Key_Return):
        QTest.keyClick(user.window.windowHandle(), key)
    user.wait()
    assert (user.session.recipe.asym_ppm, user.display.shown) == ("3.2", first)

    press("mirror")
    assert "no tumour" in user.dock.steps[4].error.text()
    press("draw tumour")
    user.layer("rois").paint_polygon([(0, *corner) for corner in TUMOUR], 1)
    press("mirror")
    assert user.workspace.drawing.labels.max() == 2

    user.dock.steps[5].folder.setText(str(tmp_path / "out"))
    QTest.keySequence(user.window.windowHandle(), QKeySequence(KEYS["export"]))
    assert user.session.file_runner.busy
    QTest.keySequence(user.window.windowHandle(), QKeySequence(KEYS["cancel"]))
    assert not user.session.file_runner.busy

    user.viewer.window.remove_dock_widget(user.dock.parent())
    with user.qtbot.waitSignal(user.dock.destroyed):
        user.dock.deleteLater()
    press("next map")
    assert user.display.shown == first
    user.dock = open_docks(user.viewer)
    press("next map")
    assert user.display.shown == second


def test_a_folder_of_subjects_keeps_each_ones_images_together(user, simulated, tmp_path):
    (folder := tmp_path / "rats").mkdir()
    for number in (1, 2):
        for name in ("cest.nii.gz", "cest.json", "mask.nii.gz"):
            shutil.copy(simulated / name, folder / name.replace(".", f"_{number}.", 1))
    shutil.copy(simulated / "t1.nii.gz", folder / "anatomy_1.nii.gz")
    user.open(simulated / "cest.nii.gz")
    user.open(folder)
    dialog = user.dialog()
    user.click("Open", dialog)
    assert "Mark one scan as CEST" in dialog.error.text()
    names = [dialog.table.item(row, 1).text() for row in range(dialog.table.rowCount())]
    for number, others in ((1, {"anatomy": "anatomy_1.nii.gz"}), (2, {})):
        dialog.table.cellClicked.emit(names.index(f"cest_{number}.nii.gz"), 1)
        chosen = {slot: Path(source).name for slot, source in dialog.choice().items()}
        assert chosen == {slot: f"{slot}_{number}.nii.gz" for slot in ("cest", "mask")} | others

    user.click("Open all as a study", dialog)
    state = user.window.findChild(StudyDock).state
    user.qtbot.waitUntil(lambda: state.current == 0 and not state.runner.busy, timeout=60_000)
    assert [(row.subject, Path(row.settings["mask"]).name) for row in state.study.rows] == [
        ("S01", "mask_1.nii.gz"),
        ("S02", "mask_2.nii.gz"),
    ]
    user.window.activateWindow()
    user.qtbot.waitUntil(user.window.isActiveWindow)
    QTest.keySequence(user.window.windowHandle(), QKeySequence(KEYS["next scan"]))
    assert state.current == 1
    user.wait()

    # An error unfolds and outlines the field that it asks for, and a file can be dropped on that.
    user.choose(user.control("Correct", "b0"), "map")
    line = user.control("Correct", "b0_map")
    assert line.isVisible() and "border" in line.styleSheet()
    (mime := QMimeData()).setUrls([QUrl.fromLocalFile(str(simulated / "b0.nii.gz"))])
    plain = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
    line.parent().dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, mime, *plain))
    user.wait()
    assert user.session.fields.source == "map" and not line.styleSheet()


@pytest.mark.parametrize("first", [0, 1])
def test_scans_with_the_same_plain_first_frame_share_no_regions(first):
    one, other = np.random.default_rng(0).random((2, 3, 1, 8, 8))
    one[0] = other[0] = first
    assert _backup_of(one) != _backup_of(other)
