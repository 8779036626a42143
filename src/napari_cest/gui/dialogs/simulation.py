"""Choose a phantom and its protocol."""

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.dialogs.dialog import Dialog
from napari_cest.gui.forms import Form, PathLine, choose_path, row, tooltip
from napari_cest.pipeline.simulation_options import SimulationOptions


class SimulationDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        hint = "Writes a scan with its truth, and opens it. Empty fields are the phantom's own."
        super().__init__(parent, "Simulate a phantom", hint, "Simulate", "Write it, and open it.")
        self._options = SimulationOptions()
        self.form, self.folder = Form(SimulationOptions), PathLine()
        self.form.show_values(self._options)
        self.form.edited.connect(self._edit)
        self.folder.setPlaceholderText("Folder to write to")
        self.folder.setToolTip(tooltip("It gets the scan, its offsets and its truth."))
        self.folder.dropped.connect(self.folder.setText)
        column = QVBoxLayout()
        column.addWidget(self.form)
        column.addWidget(
            row(self.folder, self.action("Choose…", self._browse, "Choose the folder."))
        )
        self.content.addLayout(column)
        self.setMinimumWidth(440)

    def choice(self) -> tuple[SimulationOptions, Path]:
        if not self.folder.text().strip():
            raise CestError("Choose a folder to write the phantom to.")
        return self._options, Path(self.folder.text().strip()).expanduser().absolute()

    def _edit(self, name: str, value: Any) -> None:
        self.attempt(partial(self._change, **{name: value}))
        self.form.show_values(self._options)

    def _change(self, **changes: Any) -> None:
        self._options = self._options.replace(**changes)

    def _browse(self) -> None:
        if path := choose_path(self, "Folder for the phantom", folder=True):
            self.folder.setText(path)
