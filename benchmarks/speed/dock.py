"""The docks in a real window, timed until the screen shows the result."""

import gc
import time

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication

from napari_cest.gui.launch import open_docks
from napari_cest.gui.spectrum import SpectrumDock
from napari_cest.gui.window import canvas_widget, main_window


class Dock:
    def __init__(self):
        self.dock = open_docks(napari.Viewer())
        gc.freeze()  # as the command does
        self.workspace = self.dock.workspace
        self.session, self.window = self.workspace.session, main_window(self.workspace.viewer)
        self.window.resize(1366, 740)
        self._old, self._map_painted_at = (), None
        canvas_widget(self.workspace.viewer).frameSwapped.connect(self._note_paint)

    def timed(self, action, *args, **kwargs):
        """The seconds until a new map is on the screen, and until all work is done and drawn."""
        self._old = self.session.preview, self.session.analysis
        self._map_painted_at = None
        started = time.perf_counter()
        action(*args, **kwargs)
        loop = QEventLoop()
        self.session.runner.busy_changed.connect(loop.quit)
        while self.session.runner.busy:
            loop.exec()
        self.session.runner.busy_changed.disconnect(loop.quit)
        for _ in range(3):
            QApplication.processEvents()
        finished = time.perf_counter()
        assert not self.session.error, self.session.error
        return (self._map_painted_at or finished) - started, finished - started

    def rest(self):
        loop = QEventLoop()
        QTimer.singleShot(300, loop.quit)
        loop.exec()

    def open(self, inputs):
        self.timed(self.session.change, denoise="none")
        return self.timed(self.session.open_scan, **inputs)

    def change(self, **settings):
        """Time a change of settings, then take it back."""
        before = {name: getattr(self.session.recipe, name) for name in settings}
        self.rest()
        times = self.timed(self.session.change, **settings)
        self.timed(self.session.change, **before)
        return times

    def cursor_seconds(self):
        spectrum = self.window.findChild(SpectrumDock)
        voxels = np.argwhere(self.session.loaded.z.mask)
        self.rest()
        some = voxels[:: len(voxels) // 30].tolist()
        return np.median([self.timed(spectrum.show_voxel, tuple(voxel))[1] for voxel in some])

    def stroke_seconds(self):
        self.timed(self.dock.steps[4].reveal)
        layer = self.workspace.display.layers.get("rois")
        tumour = np.argwhere(layer.data == 1)

        def stroke(voxel):
            layer.paint(voxel, 0)
            self.workspace.editor.collect()

        self.rest()
        return np.median([self.timed(stroke, voxel)[1] for voxel in tumour[:: len(tumour) // 7]])

    def _note_paint(self):
        shown = self.session.preview, self.session.analysis
        if (
            any(result and result not in self._old for result in shown)
            and self._map_painted_at is None
        ):
            self._map_painted_at = time.perf_counter()
