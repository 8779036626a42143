"""Choose a phantom and its protocol."""

from pathlib import Path

from qtpy.QtWidgets import QLineEdit, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.dialogs.dialog import Dialog
from napari_cest.gui.forms import Form
from napari_cest.gui.widgets import PathRow, choose_path, tooltip
from napari_cest.pipeline.simulation_options import SimulationOptions


class SimulationDialog(Dialog):
    options = SimulationOptions

    def __init__(self, parent: QWidget) -> None:
        hint = "Writes a scan with its truth, and opens it. Empty fields are the phantom's own."
        super().__init__(parent, "Simulate a phantom", hint, "Simulate", "Write it, and open it.")
        self.form = Form(SimulationOptions)
        self.folder = QLineEdit(toolTip=tooltip("It gets the scan, its offsets and its truth."))
        folder = PathRow(self.folder, self.action("…", self._browse, "Choose the folder."))
        folder.dropped.connect(self.folder.setText)
        self.form.layout().addRow("Folder to write to", folder)
        self.content.addWidget(self.form)
        self.setMinimumWidth(440)

    def choice(self) -> tuple[SimulationOptions, Path]:
        options, folder = SimulationOptions.parse(self.form.values()), self.folder.text().strip()
        if not folder:
            raise CestError("Choose a folder to write the phantom to.")
        return options, Path(folder).expanduser().absolute()

    def _browse(self) -> None:
        if path := choose_path(self, "Folder for the phantom", folder=True):
            self.folder.setText(path)
