"""The offset table, beside the mean spectrum."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QTableWidgetItem, QWidget

from napari_cest.data.frames import format_frames
from napari_cest.gui.canvas import Canvas
from napari_cest.gui.dialogs.dialog import TALL_ROW_PIXELS, Dialog, cell_number
from napari_cest.gui.widgets import Table, choose_target
from napari_cest.gui.workspace import Workspace
from napari_cest.io.load import INFERRED_OFFSETS
from napari_cest.io.offsets import write_offsets
from napari_cest.report.plots import draw_frames
from napari_cest.report.style import ALERT

_OFFSET, _USE, _S0 = range(3)
_COLUMNS = {
    "Offset (ppm)": "The frame's saturation offset. Double-click to change it.",
    "Use": "Untick a frame to leave it out.",
    "S0": "Ticked frames are the unsaturated reference.",
}


class FramesDialog(Dialog):
    def __init__(self, workspace: Workspace, parent: QWidget) -> None:
        hint = "In acquisition order. Click a point to find its frame; untick Use to leave it out."
        super().__init__(parent, "Offsets and frames", hint, "Confirm", "Analyse with this table.")
        assert workspace.session.loaded is not None
        self._session, self._loaded = workspace.session, workspace.session.loaded
        offsets, roles = self._loaded.raw.offsets_ppm, self._loaded.normalization
        self.table = Table(
            _COLUMNS, len(offsets), row_pixels=TALL_ROW_PIXELS, editable=True, headed=True
        )
        self.table.horizontalHeader().setStretchLastSection(True)
        for frame, offset in enumerate(offsets):
            self.table.setItem(frame, _OFFSET, QTableWidgetItem(f"{offset:.8g}"))
            ticks = {_USE: frame not in roles.skipped_frames, _S0: frame in roles.s0_frames}
            for column, ticked in ticks.items():
                item = QTableWidgetItem()
                item.setFlags(Qt.ItemFlag.ItemIsUserCheckable | Qt.ItemFlag.ItemIsEnabled)
                item.setCheckState(Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)
                self.table.setItem(frame, column, item)
        self.table.setColumnWidth(_USE, 50)
        self.table.setColumnWidth(_S0, 50)
        self.table.setFixedWidth(260)
        self._plot = Canvas(workspace.viewer, height=300)
        self._plot.plot(self._draw)
        self._plot.mpl_connect("button_press_event", self._find_frame)
        self.table.currentCellChanged.connect(lambda *cells: self._plot.replot())
        self.content.addWidget(self.table)
        self.content.addWidget(self._plot, 1)
        tip = "Save these offsets, to drop on other scans of this protocol."
        self.buttons.insertWidget(0, self.action("Save protocol…", self._save_protocol, tip))
        self.chosen.connect(lambda changes: self._session.change(**changes))
        self.resize(820, 480)

    def choice(self) -> dict[str, Any]:
        """The settings that differ from what was loaded. Inferred offsets become typed ones."""
        roles, offsets = self._loaded.normalization, self._offsets_ppm()
        changes: dict[str, Any] = {}
        inferred = any(note.code == INFERRED_OFFSETS for note in self._loaded.notes)
        if inferred or not np.allclose(offsets, self._loaded.raw.offsets_ppm, rtol=1e-7):
            listed = 0 - offsets if self._session.recipe.flip_sign else offsets
            changes |= {"offsets": "; ".join(f"{x:.8g}" for x in listed) + " ppm", "unit": None}
            changes |= self._session.recipe.answered({"override": "offsets"})
        skipped, s0 = self._frames(_USE, ticked=False), self._frames(_S0, ticked=True)
        if skipped != roles.skipped_frames or s0 != roles.s0_frames:
            changes["skip_frames"] = format_frames(skipped) or None
        if s0 != roles.s0_frames:
            changes["s0_frames"] = format_frames(s0) or "none"
        return changes

    def _offsets_ppm(self) -> np.ndarray:
        return np.array([cell_number(self.table, i, _OFFSET) for i in range(self.table.rowCount())])

    def _frames(self, column: int, *, ticked: bool) -> list[int]:
        states = (self.table.item(i, column).checkState() for i in range(self.table.rowCount()))
        return [i for i, state in enumerate(states) if (state == Qt.CheckState.Checked) == ticked]

    def _draw(self, axes: Axes) -> None:
        draw_frames(axes, self._loaded)
        if (frame := self.table.currentRow()) >= 0:
            at = self._loaded.raw.offsets_ppm[frame], self._loaded.normalization.frame_means[frame]
            axes.plot(*at, "o", markersize=10, markerfacecolor="none", color=ALERT)

    def _find_frame(self, click: Any) -> None:
        if click.inaxes is not None:
            points = np.c_[self._loaded.raw.offsets_ppm, self._loaded.normalization.frame_means]
            pixels = click.inaxes.transData.transform(points) - (click.x, click.y)
            self.table.setCurrentCell(int(np.nanargmin(np.hypot(*pixels.T))), _OFFSET)

    def _save_protocol(self) -> None:
        if path := choose_target(self, "Save protocol", "protocol.json", "Protocols (*.json)"):
            raw = self._loaded.raw
            columns = raw.acquisition.columns if raw.acquisition else {}
            columns.pop("time_s", None)  # the times are this scan's alone
            write_offsets(path, self._offsets_ppm(), raw.protocol, columns)
