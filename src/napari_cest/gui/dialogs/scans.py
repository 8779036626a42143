"""The scans of a folder, and the role that each is to play."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QTableWidget, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.dialogs.dialog import TALL_ROW_PIXELS, Dialog
from napari_cest.gui.widgets import Choice, Item, Table
from napari_cest.io.entries import ScanEntry
from napari_cest.pipeline.recipe import Recipe, file_fields
from napari_cest.study.discovery import owner_of, slot_of

_LISTED_ROLE = "b1_scans"
_COLUMNS = {
    "Use as": "The scan's part in the analysis.",
    "Scan": "Its file or series. Click it to give it the proposed role.",
    "Frames": "How many images it has of each slice.",
    "Voxels": "Columns × rows × slices.",
    "Proposed": "The likely role, and why.",
}


class ScansDialog(Dialog):
    """``study_wanted`` gives the ``folder``, if the user would rather open all of its scans."""

    study_wanted = Signal(object)

    def __init__(
        self, entries: Sequence[ScanEntry], parent: QWidget, *, has_scan: bool, folder: Path | None
    ) -> None:
        self._entries, self._slots = entries, [slot_of(entry) for entry in entries]
        count = self._slots.count("cest")
        hint = "Check the proposed roles. Where several scans could play one, click the one to use."
        if count > 1:
            hint = f"There are {count} CEST scans. Click the one to open, and check the roles."
        elif not (count or has_scan):
            hint = "None looks like a CEST series. Mark the one that is, or open that scan first."
        super().__init__(parent, "Scans", hint, "Open", "Analyse the scans that have a role.")
        self.accept_button.setDefault(True)
        # Images that came with another CEST scan must not end up with the open one.
        self._needs_cest = bool(count) or not has_scan
        self._owners = [owner_of(entry, folder or Path(entry.source).parent) for entry in entries]
        titles = {name: str(Recipe.model_fields[name].title) for name in file_fields("scan")}
        self.table = Table(_COLUMNS, len(entries), row_pixels=TALL_ROW_PIXELS)
        self.table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.menus: list[Choice] = []
        for row, (entry, slot) in enumerate(zip(entries, self._slots, strict=True)):
            name = Path(entry.source).name
            menu = Choice(_COLUMNS["Use as"])
            self.menus.append(menu)
            menu.offer({None: "–", **titles}, slot if self._slots.count(slot) == 1 else None)
            menu.currentIndexChanged.connect(partial(self._follow_role, row))
            self.table.setCellWidget(row, 0, menu)
            cells = (
                name if entry.description in name else f"{name}: {entry.description}",
                str(entry.frame_count or ""),
                " × ".join(map(str, entry.shape[::-1])),
                f"{titles[slot]}. {entry.reason}" if slot else entry.reason,
            )
            for column, text in enumerate(cells, start=1):
                tip = f"{text}\n{entry.source}" if column == 1 else text
                self.table.setItem(row, column, Item(text, tip))
        for column, width in enumerate((120, 300, 65, 115)):
            self.table.setColumnWidth(column, width)
        self.table.cellClicked.connect(lambda row, column: self._give(row, self._slots[row]))
        self.content.addWidget(self.table)
        if count > 1 and folder is not None:
            tip = "List every scan with its images, for tests across subjects."
            study = self.action("Open all as a study", partial(self._want_study, folder), tip)
            self.buttons.insertWidget(0, study)
        self.resize(1060, min(600, 150 + TALL_ROW_PIXELS * len(entries)))

    def choice(self) -> dict[str, Any]:
        slots: dict[str, Any] = {}
        for menu, entry in zip(self.menus, self._entries, strict=True):
            slot = menu.currentData()
            if slot == _LISTED_ROLE:
                slots.setdefault(slot, []).append(entry.source)
            elif slot:
                slots[slot] = entry.source
        if "cest" not in slots and self._needs_cest:
            raise CestError("Mark one scan as CEST.")
        return slots

    def _want_study(self, folder: Path) -> None:
        self.reject()
        self.study_wanted.emit(folder)

    def _give(self, row: int, slot: str | None) -> None:
        self.menus[row].setCurrentIndex(max(0, self.menus[row].findData(slot)))

    def _follow_role(self, row: int, _: int) -> None:
        """One scan plays each role, and a CEST scan brings the images of its subject."""
        slot = self.menus[row].currentData()
        if slot in (None, _LISTED_ROLE):
            return
        for other, menu in enumerate(self.menus):
            if other != row and menu.currentData() == slot:
                self._give(other, None)
        if slot != "cest":
            return
        own = self._owners[row]
        proposals = list(zip(self._slots, self._owners, strict=True))
        for other, (role, owner) in enumerate(proposals):
            if other == row or role in (None, "cest"):
                continue
            if owner != own and ("cest", owner) in proposals:  # it came with another CEST scan
                self._give(other, None)
            elif owner == own and proposals.count((role, own)) == 1:
                self._give(other, role)
