"""The empty dock. It needs none of the numerical libraries, so it appears at once."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from qtpy.QtWidgets import QLabel, QMenu, QPushButton, QVBoxLayout, QWidget

from napari_cest.gui.widgets import button, menu_button

if TYPE_CHECKING:
    from napari_cest.gui.opening import Opener

_GREETING = (
    "<h3>CEST analysis</h3><p>Drop a scan or a study folder here: DICOM, NIfTI, Bruker, "
    "PAR/REC, FDF, MATLAB or CSV.</p>"
)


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
        about = "A simulated rat brain, with WASSR, T1 and anatomy."
        layout = QVBoxLayout(self)
        layout.addWidget(QLabel(_GREETING, wordWrap=True))
        layout.addWidget(open_button("Open data", opener, self))
        layout.addWidget(button("Try the tumour phantom", lambda: opener().open_sample(), about))
        layout.addStretch()
