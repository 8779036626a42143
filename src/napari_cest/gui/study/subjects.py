"""The study's scans, as a table whose names can be edited."""

import os
from pathlib import PurePath

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QTableWidget, QTableWidgetItem, QWidget

from napari_cest.gui import widgets
from napari_cest.gui.study.state import StudyState

_EDITABLE = "subject", "group", "condition"
_WITHOUT_SCROLLING = "Subject", "File", "State", "Condition"  # these columns are shown first
_WIDEST_PIXELS = 120
_COLUMNS = {
    "Subject": "Click a row to open its scan, and double-click a name to change it.",
    "Group": "What differs between subjects, like treated and control.",
    "Condition": "What differs between the scans of a subject, like the day or the power.",
    "ROIs": "Whether the scan has regions. If not, its whole mask is measured.",
    "State": "Point at a state for its reason or warnings.",
    "File": "The CEST scan. Its name reaches no export. Point at it for the whole path.",
}


class SubjectList(QWidget):
    """``edited`` gives rows, the field of ``Row`` and its new text."""

    chosen = Signal(int)
    edited = Signal(list, str, str)

    def __init__(self) -> None:
        super().__init__()
        self.table = table = widgets.table(_COLUMNS)
        table.verticalHeader().hide()
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        header = table.horizontalHeader()
        header.setStretchLastSection(True)
        header.setMinimumSectionSize(30)
        for position, title in enumerate(_WITHOUT_SCROLLING):
            header.moveSection(header.visualIndex(list(_COLUMNS).index(title)), position)
        self._marked: int | None = None
        widgets.stack(self, table)
        table.cellClicked.connect(self._click)
        table.itemChanged.connect(
            lambda item: self.edited.emit([item.row()], _EDITABLE[item.column()], item.text())
        )

    @property
    def selected(self) -> list[int]:
        return sorted({index.row() for index in self.table.selectedIndexes()})

    def show_study(self, state: StudyState) -> None:
        table, rows = self.table, state.study.rows
        if table.state() == QTableWidget.State.EditingState:
            return
        table.blockSignals(True)
        table.setRowCount(len(rows))
        files = _short_paths([row.settings.get("cest") or "" for row in rows])
        states = state.outcomes.row_states(state.study, state.out)
        for line, (row, (word, detail)) in enumerate(zip(rows, states, strict=True)):
            has_regions = "✓" if row.settings.get("rois") else ""
            texts = row.subject, row.group, row.condition, has_regions, word, files[line]
            source = row.settings.get("cest") or ""
            repeat = "It is averaged with its repeats." if row.repeat else ""
            tips = source, "", repeat, "", detail, source
            for column, (text, tip) in enumerate(zip(texts, tips, strict=True)):
                item = QTableWidgetItem(text)
                font = item.font()
                font.setBold(line == state.current)
                font.setStrikeOut(bool(row.excluded) and column == 0)
                item.setFont(font)
                item.setToolTip(widgets.tooltip(tip))
                if column >= len(_EDITABLE):
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                table.setItem(line, column, item)
        for column in range(table.columnCount()):
            table.resizeColumnToContents(column)
            table.setColumnWidth(column, min(table.columnWidth(column), _WIDEST_PIXELS))
        if state.current not in (None, self._marked):
            table.selectRow(state.current)
        self._marked = state.current
        table.blockSignals(False)

    def _click(self, line: int) -> None:
        if QApplication.keyboardModifiers() == Qt.KeyboardModifier.NoModifier:
            self.chosen.emit(line)


def _short_paths(sources: list[str]) -> list[str]:
    """Each path from the first part in which they differ, without a NIfTI ending."""
    parts = [PurePath(source).parts for source in sources]
    shared = len(os.path.commonprefix([own[:-1] for own in parts if own]))  # noqa: RUF071 - by part
    return ["/".join(own[shared:]).removesuffix(".gz").removesuffix(".nii") for own in parts]
