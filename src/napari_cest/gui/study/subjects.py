"""The study's scans, as a table whose names can be edited."""

import os
from pathlib import PurePath

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from napari_cest.gui import forms
from napari_cest.gui.study.state import StudyState

_EDITABLE = "subject", "group", "condition"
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
    """``edited`` gives a row, the field of ``Row`` and its new text."""

    chosen = Signal(int)
    edited = Signal(int, str, str)

    def __init__(self) -> None:
        super().__init__()
        self.table = table = forms.table(_COLUMNS)
        table.verticalHeader().hide()
        table.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        table.horizontalHeader().setStretchLastSection(True)
        table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        table.horizontalHeader().setMinimumSectionSize(30)
        for position, column in enumerate((5, 4, 2), start=1):  # what must show without scrolling
            table.horizontalHeader().moveSection(
                table.horizontalHeader().visualIndex(column), position
            )
        self._marked: int | None = None
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(table)
        table.cellClicked.connect(self._click)
        table.itemChanged.connect(
            lambda item: self.edited.emit(item.row(), _EDITABLE[item.column()], item.text())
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
        for line, (row, (word, detail)) in enumerate(zip(rows, state.states(), strict=True)):
            texts = (
                row.subject,
                row.group,
                row.condition,
                "✓" * bool(row.settings.get("rois")),
                word,
                files[line],
            )
            source = row.settings.get("cest") or ""
            repeat = "It is averaged with its repeats." if row.repeat else ""
            tips = source, "", repeat, "", detail, source
            for column, (text, tip) in enumerate(zip(texts, tips, strict=True)):
                item = QTableWidgetItem(text)
                font = item.font()
                font.setBold(line == state.current)
                font.setStrikeOut(bool(row.excluded) and column == 0)
                item.setFont(font)
                item.setToolTip(forms.tooltip(tip))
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
