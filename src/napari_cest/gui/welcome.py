"""The empty dock. It needs none of the numerical libraries, so it appears at once."""

from collections.abc import Callable
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QTimer, Signal
from qtpy.QtWidgets import QLabel, QMenu, QPushButton, QVBoxLayout, QWidget

from napari_cest.gui.forms import button, dropped_paths, menu_button

if TYPE_CHECKING:
    from napari_cest.gui.opening import Opener
    from napari_cest.gui.workflow import WorkflowDock

MARGINS = 4, 2, 4, 2
_GREETING = (
    "<h3>CEST analysis</h3><p>Drop a scan or a study folder here: DICOM, NIfTI, Bruker, "
    "PAR/REC, FDF, MATLAB or CSV.</p>"
)
# One at a time, with the window answering in between. A thread would race napari's own imports.
_LIBRARIES = "numba", "scipy.ndimage", "pydicom", "matplotlib.figure", "napari_cest.gui.session"
_PAUSE_MS = 50


def open_button(text: str, opener: Callable[[], "Opener"], parent: QWidget) -> QPushButton:
    menu = QMenu(parent)
    menu.addAction("File, recipe or project…", lambda: opener().browse())
    menu.addAction("Folder…", lambda: opener().browse(folder=True))
    menu.addAction("A study of many scans", lambda: opener().open_study())
    menu.addSeparator()
    menu.addAction("The tumour phantom", lambda: opener().open_sample())
    menu.addAction("The tutorial study", lambda: opener().open_tutorial_study())
    menu.addAction("Simulate a phantom…", lambda: opener().simulate())
    tip = "A scan, a folder, a recipe, a project or a study."
    return menu_button(text, menu, tip, "open", "open folder")


class Welcome(QWidget):
    def __init__(self, opener: Callable[[], "Opener"]) -> None:
        super().__init__()
        greeting = QLabel(_GREETING)
        greeting.setWordWrap(True)
        about = "A simulated rat brain, with WASSR, T1 and anatomy."
        layout = QVBoxLayout(self)
        layout.addWidget(greeting)
        layout.addWidget(open_button("Open data", opener, self))
        layout.addWidget(button("Try the tumour phantom", lambda: opener().open_sample(), about))
        layout.addStretch()


class CestDock(QWidget):
    """Shows the welcome until the workflow has loaded behind it, or something is opened."""

    loaded = Signal()

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._viewer, self._libraries = napari_viewer, list(_LIBRARIES)
        self._welcome = Welcome(lambda: self.workflow.opener)
        self._welcome.setContentsMargins(*MARGINS)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self._welcome)
        self.setMinimumWidth(390)
        self.setAcceptDrops(True)
        self._loading = QTimer(self)
        self._loading.setSingleShot(True)
        self._loading.timeout.connect(self._load_more)
        self._loading.start(_PAUSE_MS)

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
            self._loading.start(_PAUSE_MS)
        else:
            _ = self.workflow
