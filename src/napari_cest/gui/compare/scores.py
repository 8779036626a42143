"""The sortable table of scores."""

import math
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTableWidget, QTableWidgetItem

from napari_cest.comparison.table import cautions
from napari_cest.comparison.trials import Comparison
from napari_cest.comparison.views import Column
from napari_cest.gui.widgets import title_columns, tooltip

_ROW_PIXELS = 19
_VALUE = Qt.ItemDataRole.UserRole


class _Number(QTableWidgetItem):
    def __lt__(self, other: Any) -> bool:
        return bool(self.data(_VALUE) < other.data(_VALUE))


class ScoreTable(QTableWidget):
    """Sorted by estimated error at first. The user's order stays as results arrive."""

    def __init__(self) -> None:
        super().__init__(0, 2)
        self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setStyleSheet("QHeaderView::section { padding: 0 4px }")
        self.setWordWrap(False)
        rows, header = self.verticalHeader(), self.horizontalHeader()
        rows.hide()
        rows.setMinimumSectionSize(_ROW_PIXELS)
        rows.setDefaultSectionSize(_ROW_PIXELS)
        header.hide()
        header.setSortIndicator(1, Qt.SortOrder.AscendingOrder)

    def fill(self, comparison: Comparison | None, columns: list[Column], best: str | None) -> None:
        trials = comparison.trials if comparison else {}
        self.setSortingEnabled(False)
        self.setRowCount(len(trials))
        self.horizontalHeader().setVisible(bool(trials))
        if not trials:
            return
        titles = {column.title.replace(" ", "\n", 1): column.meaning for column in columns}
        title_columns(self, {"Method": "★ is recommended. Point at a ⚠ for its reason.", **titles})
        for line, (name, trial) in enumerate(trials.items()):
            doubts = cautions(trial)
            items = [QTableWidgetItem(trial.label + " ★" * (name == best) + " ⚠" * bool(doubts))]
            items[0].setToolTip(tooltip(" ".join([f"{trial.denoised.summary}.", *doubts])))
            for column in columns:
                value, text = column.cells[name]
                items.append(item := _Number(text))
                item.setData(_VALUE, math.inf if math.isnan(value) else float(value))
                item.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for place, cell in enumerate(items):
                font = cell.font()
                font.setBold(name == best)
                cell.setFont(font)
                self.setItem(line, place, cell)
        self.setSortingEnabled(True)
        for place in range(self.columnCount()):  # Qt's own widths would push columns out of view
            lines = self.horizontalHeaderItem(place).text().splitlines()
            title = max(map(self.fontMetrics().horizontalAdvance, lines))
            self.setColumnWidth(place, max(title + 22, self.sizeHintForColumn(place) + 4))
