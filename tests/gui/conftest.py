"""A real viewer with the docks, driven by its controls."""

import gc

import napari
import pytest
from napari.qt import get_qapp
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QApplication, QDialog, QFileDialog, QPushButton, QWidget

from napari_cest.gui.launch import open_docks
from napari_cest.gui.spectrum import SpectrumDock
from napari_cest.gui.window import main_window


class Researcher:
    def __init__(self, qtbot, viewer):
        self.qtbot, self.viewer, self.window = qtbot, viewer, main_window(viewer)
        self.dock = open_docks(viewer)
        self.workspace = self.dock.workspace
        self.session, self.display = self.workspace.session, self.workspace.display
        self.spectrum = self.window.findChild(SpectrumDock)

    def wait(self):
        runners = self.session.runner, self.session.file_runner
        self.qtbot.wait(10)
        self.qtbot.waitUntil(lambda: not any(runner.busy for runner in runners), timeout=180_000)

    def open(self, *paths):
        self.dock.open([str(path) for path in paths])
        self.wait()

    def step(self, title):
        step = next(step for step in self.dock.steps if step.header.accessibleName() == title)
        if step.body.isHidden():
            self.qtbot.mouseClick(step.header, Qt.MouseButton.LeftButton)
        return step

    def click(self, text, within=None):
        buttons = (within or self.dock).findChildren(QPushButton)
        (button,) = (b for b in buttons if b.text() == text and b.isVisible() and b.isEnabled())
        self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        self.wait()

    def control(self, step, name):
        return self.step(step).findChild(QWidget, name)

    def type(self, step, name, text):
        line = self.control(step, name)
        line.setText(str(text))
        self.qtbot.keyClick(line, Qt.Key.Key_Return)
        self.wait()

    def choose(self, menu, value):
        assert menu.findData(value) >= 0
        menu.setCurrentIndex(menu.findData(value))
        self.wait()

    def dialog(self):
        (dialog,) = (d for d in self.window.findChildren(QDialog) if d.isVisible())
        return dialog

    def layer(self, role):
        return self.display.layers.get(role)

    def draw_tumour(self, corners):
        """``corners`` are (row, column) on the screen."""
        self.step("Regions")
        self.click("Draw tumour")
        layer = self.layer("rois")
        assert (layer.mode, self.viewer.layers.selection.active) == ("polygon", layer)
        index = self.display.current_slice
        layer.paint_polygon([(index, *corner) for corner in corners], layer.selected_label)
        self.wait()

    def pixel(self, row, column):
        """The canvas and the position on it of a voxel, as the screen shows it."""
        canvas, camera = self.window._qt_viewer.canvas.native, self.viewer.scene.camera
        _, height_mm, width_mm = self.session.loaded.z.geometry.upright_voxel_mm
        x = canvas.width() / 2 + (column * width_mm - camera.center[-1]) * camera.zoom
        y = canvas.height() / 2 + (row * height_mm - camera.center[-2]) * camera.zoom
        return canvas, QPoint(round(x), round(y))

    def export(self, folder):
        step = self.step("Export")
        step.folder.setText(str(folder))
        self.click("Export")
        return step


@pytest.fixture(scope="session")
def qapp():
    """napari's own application, which knows where its icons are."""
    gc.freeze()  # as launch() does
    return get_qapp()


@pytest.fixture
def viewer(qtbot):
    viewer = napari.Viewer()
    main_window(viewer).resize(1366, 740)
    yield viewer
    viewer.close()
    QApplication.processEvents()


@pytest.fixture
def user(qtbot, viewer):
    researcher = Researcher(qtbot, viewer)
    yield researcher
    researcher.session.cancel()


@pytest.fixture
def small_previews(monkeypatch):
    """Preview volumes of any size."""
    monkeypatch.setattr("napari_cest.pipeline.preview._FEWEST_VOXELS", 0)
    monkeypatch.setattr("napari_cest.pipeline.preview._POOLED_VOXELS", 0)


@pytest.fixture
def pick_file(monkeypatch):
    """Answer the next file dialogs with a path."""

    def pick(path):
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *args: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *args: str(path))

    return pick
