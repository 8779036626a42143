"""The study's scans, as a table whose names can be edited."""

import os
from pathlib import PurePath

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QApplication

from napari_cest.gui.study.state import StudyState
from napari_cest.gui.widgets import Item, Table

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


class SubjectList(Table):
    """``edited`` gives rows, the field of ``Row`` and its new text."""

    chosen = Signal(int)
    edited = Signal(list, str, str)

    def __init__(self) -> None:
        super().__init__(_COLUMNS, editable=True)
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setSelectionBehavior(Table.SelectionBehavior.SelectRows)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setMinimumSectionSize(30)
        for position, title in enumerate(_WITHOUT_SCROLLING):
            header.moveSection(header.visualIndex(list(_COLUMNS).index(title)), position)
        self._marked: int | None = None
        self.cellClicked.connect(self._click)
        self.itemChanged.connect(
            lambda item: self.edited.emit([item.row()], _EDITABLE[item.column()], item.text())
        )

    @property
    def selected(self) -> list[int]:
        return sorted({index.row() for index in self.selectedIndexes()})

    def show_study(self, state: StudyState) -> None:
        rows = state.study.rows
        if self.state() == Table.State.EditingState:
            return
        self.blockSignals(True)
        self.setRowCount(len(rows))
        files = _short_paths([row.settings.get("cest") or "" for row in rows])
        states = state.outcomes.row_states(state.study, state.out)
        for line, (row, (word, detail)) in enumerate(zip(rows, states, strict=True)):
            has_regions = "✓" if row.settings.get("rois") else ""
            texts = row.subject, row.group, row.condition, has_regions, word, files[line]
            source = row.settings.get("cest") or ""
            repeat = "It is averaged with its repeats." if row.repeat else ""
            tips = source, "", repeat, "", detail, source
            for column, (text, tip) in enumerate(zip(texts, tips, strict=True)):
                item = Item(text, tip, bold=line == state.current)
                if row.excluded and column == 0:
                    font = item.font()
                    font.setStrikeOut(True)
                    item.setFont(font)
                if column >= len(_EDITABLE):
                    item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                self.setItem(line, column, item)
        for column in range(self.columnCount()):
            self.resizeColumnToContents(column)
            self.setColumnWidth(column, min(self.columnWidth(column), _WIDEST_PIXELS))
        if state.current not in (None, self._marked):
            self.selectRow(state.current)
        self._marked = state.current
        self.blockSignals(False)

    def _click(self, line: int) -> None:
        if QApplication.keyboardModifiers() == Qt.KeyboardModifier.NoModifier:
            self.chosen.emit(line)


def _short_paths(sources: list[str]) -> list[str]:
    """Each path from the first part in which they differ, without a NIfTI ending."""
    parts = [PurePath(source).parts for source in sources]
    shared = len(os.path.commonprefix([own[:-1] for own in parts if own]))  # noqa: RUF071 - by part
    return ["/".join(own[shared:]).removesuffix(".gz").removesuffix(".nii") for own in parts]
