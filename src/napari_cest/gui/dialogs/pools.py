"""Edit, save and load a pool model."""

from qtpy.QtWidgets import QHeaderView, QTableWidgetItem, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.dialogs.dialog import TALL_ROW_PIXELS, Dialog, cell_number
from napari_cest.gui.widgets import Table, choose_path, choose_target
from napari_cest.io.atomic import atomic_path
from napari_cest.quantify.pools import PoolModel, pool_model

_PARAMETERS = {
    "amplitude": ("Amplitude", "The peak's depth, as a fraction of S0"),
    "centre_ppm": ("Centre", "The peak's offset from water, in ppm"),
    "width_ppm": ("Width", "Its full width at half maximum, in ppm"),
}
_PARTS = {
    "start": "the fit's first guess",
    "lower": "the least allowed",
    "upper": "the most allowed",
}
_NEW_POOL = "new", (0.01, 0, 0.2), (4.2, 4, 4.5), (1, 0.3, 3)


class PoolsDialog(Dialog):
    def __init__(self, model: PoolModel, parent: QWidget) -> None:
        hint = (
            "Centres and full widths are in ppm. Equal bounds fix a parameter. The APT and NOE "
            "maps come from the pools named amide and noe."
        )
        super().__init__(parent, "Pools", hint, "Fit", "Fit the scan with these pools.")
        columns = {"Pool": "Its name, which its maps take."} | {
            f"{title}\n{part}": f"{meaning}: {role}."
            for title, meaning in _PARAMETERS.values()
            for part, role in _PARTS.items()
        }
        self.table = Table(columns, row_pixels=TALL_ROW_PIXELS, editable=True, headed=True)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.content.addWidget(self.table)
        actions = (
            ("Add pool", lambda: self._append(*_NEW_POOL), "Add a row, for you to edit."),
            ("Remove pool", self._remove, "Remove the selected row."),
            ("Load…", self._load, "Read a pool file."),
            ("Save…", self._save, "Write a pool file, for other scans and for --model."),
        )
        for position, action in enumerate(actions):
            self.buttons.insertWidget(position, self.action(*action))
        self._show(model)
        self.resize(860, 380)

    def choice(self) -> PoolModel:
        def bounded(row: int, parameter: int) -> list[float]:
            return [cell_number(self.table, row, 1 + 3 * parameter + part) for part in range(3)]

        pools = [
            {"name": self.table.item(row, 0).text().strip().lower()}
            | {name: bounded(row, index) for index, name in enumerate(_PARAMETERS)}
            for row in range(1, self.table.rowCount())
        ]
        settings = {"name": self._model.name, "baseline": bounded(0, 0), "pools": pools}
        model = PoolModel.parse(settings, source="Pools")
        return model if model == self._model else model.replace(name="custom")

    def _show(self, model: PoolModel) -> None:
        self._model = model
        self.table.setRowCount(0)
        self._append("(baseline)", model.baseline)
        for pool in model.pools:
            self._append(pool.name, *pool.parameters)

    def _append(self, name: str, *parameters: tuple[float, ...]) -> None:
        row = self.table.rowCount()
        self.table.insertRow(row)
        for column, text in enumerate([name, *(f"{x:.12g}" for part in parameters for x in part)]):
            self.table.setItem(row, column, QTableWidgetItem(text))

    def _remove(self) -> None:
        if self.table.currentRow() < 1:
            raise CestError("Select a pool first. The baseline stays.")
        self.table.removeRow(self.table.currentRow())

    def _load(self) -> None:
        if path := choose_path(self, "Load a pool file"):
            self._show(pool_model(path))

    def _save(self) -> None:
        model = self.choice()
        if path := choose_target(self, "Save the pools", "pools.toml", "Pool files (*.toml)"):
            with atomic_path(path) as temporary:
                temporary.write_text(model.to_toml(), encoding="utf-8")
