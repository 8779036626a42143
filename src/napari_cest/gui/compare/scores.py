"""The sortable table of scores."""

import math
from typing import Any

from qtpy.QtCore import Qt

from napari_cest.comparison.table import cautions
from napari_cest.comparison.trials import Comparison
from napari_cest.comparison.views import Column
from napari_cest.gui.widgets import Item, Table

_ROW_PIXELS = 19
_VALUE = Qt.ItemDataRole.UserRole


class _Number(Item):
    def __lt__(self, other: Any) -> bool:
        return bool(self.data(_VALUE) < other.data(_VALUE))


class ScoreTable(Table):
    """Sorted by estimated error at first. The user's order stays as results arrive."""

    def __init__(self) -> None:
        super().__init__({"Method": "", "Score": ""}, row_pixels=_ROW_PIXELS)
        self.setSelectionBehavior(Table.SelectionBehavior.SelectRows)
        self.setSelectionMode(Table.SelectionMode.SingleSelection)
        self.horizontalHeader().hide()
        self.horizontalHeader().setSortIndicator(1, Qt.SortOrder.AscendingOrder)

    def fill(self, comparison: Comparison | None, columns: list[Column], best: str | None) -> None:
        trials = comparison.trials if comparison else {}
        self.setSortingEnabled(False)
        self.setRowCount(len(trials))
        self.horizontalHeader().setVisible(bool(trials))
        if not trials:
            return
        titles = {column.title.replace(" ", "\n", 1): column.meaning for column in columns}
        self.title_columns({"Method": "★ is recommended. Point at a ⚠ for its reason.", **titles})
        for line, (name, trial) in enumerate(trials.items()):
            doubts, is_best = cautions(trial), name == best
            label = trial.label + (" ★" if is_best else "") + (" ⚠" if doubts else "")
            tip = " ".join([f"{trial.denoised.summary}.", *doubts])
            self.setItem(line, 0, Item(label, tip, bold=is_best))
            for place, column in enumerate(columns, start=1):
                value, text = column.cells[name]
                item = _Number(text, bold=is_best)
                item.setData(_VALUE, math.inf if math.isnan(value) else float(value))
                item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                self.setItem(line, place, item)
        self.setSortingEnabled(True)
        for place in range(self.columnCount()):  # Qt's own widths would push columns out of view
            lines = self.horizontalHeaderItem(place).text().splitlines()
            title = max(map(self.fontMetrics().horizontalAdvance, lines))
            self.setColumnWidth(place, max(title + 22, self.sizeHintForColumn(place) + 4))
