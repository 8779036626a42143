"""Open the workflow dock in a viewer, at once, and load its libraries behind it."""

import gc
from collections.abc import Sequence
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import napari
from qtpy.QtCore import QSize, Signal
from qtpy.QtWidgets import QSizePolicy, QWidget

from napari_cest.gui.welcome import Welcome
from napari_cest.gui.widgets import dropped_paths, single_shot, stack
from napari_cest.gui.window import DOCK_MARGINS, WORKFLOW, main_window

if TYPE_CHECKING:
    from napari_cest.gui.workflow import WorkflowDock

_WINDOW_PIXELS = 1500, 900
# One at a time, with the window answering in between. A thread would race napari's own imports.
_LIBRARIES = "numba", "scipy.ndimage", "pydicom", "matplotlib.figure", "napari_cest.gui.session"
_PAUSE_MS = 50


class CestDock(QWidget):
    """Shows the welcome until the workflow has loaded behind it, or something is opened."""

    loaded = Signal()

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(objectName=WORKFLOW, minimumWidth=390, acceptDrops=True)
        self._viewer, self._libraries = napari_viewer, list(_LIBRARIES)
        self._welcome = Welcome(lambda: self.workflow.opener)
        stack(self, self._welcome)
        self.setContentsMargins(*DOCK_MARGINS)
        # napari pads a dock that does not ask for the whole height.
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self._loading = single_shot(self, self._load_more, _PAUSE_MS)
        self._loading.start()

    @cached_property
    def workflow(self) -> "WorkflowDock":
        from napari_cest.gui.workflow import WorkflowDock

        self._loading.stop()
        workflow = WorkflowDock(self._viewer)
        self._welcome.hide()
        self.layout().addWidget(workflow)
        workflow.show()
        self.loaded.emit()
        return workflow

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(bool(dropped_paths(event)))

    def dropEvent(self, event: Any) -> None:
        self.workflow.open(dropped_paths(event))

    def _load_more(self) -> None:
        if self._libraries:
            import_module(self._libraries.pop(0))
            self._loading.start()
        else:
            _ = self.workflow


def add_dock(viewer: Any) -> CestDock:
    """The viewer's dock, which is added if it is not there."""
    if (dock := main_window(viewer).findChild(CestDock)) is None:
        dock = CestDock(viewer)
        viewer.window.add_dock_widget(dock, name=WORKFLOW)
    return dock


def open_docks(viewer: Any) -> "WorkflowDock":
    """The viewer's workflow, loaded and with the spectrum dock."""
    return add_dock(viewer).workflow


def launch(paths: Sequence[str], *, sample: bool = False) -> None:
    viewer = napari.Viewer(title="napari-cest")
    window = main_window(viewer)
    roomy = QSize(*_WINDOW_PIXELS).boundedTo(window.screen().availableSize())
    window.resize(window.size().expandedTo(roomy))
    dock = add_dock(viewer)
    # napari collects garbage for each layer that it removes. Spare it the libraries' objects.
    dock.loaded.connect(gc.freeze)
    if paths:
        dock.workflow.open(list(paths))
    elif sample:
        dock.workflow.opener.open_sample()
    napari.run()
