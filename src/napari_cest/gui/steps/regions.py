"""Step 5: draw regions, and read their statistics on the map that is shown."""

from functools import partial

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from napari_cest.data.errors import CestError
from napari_cest.gui.canvas import Canvas
from napari_cest.gui.forms import Choice, choose_path, choose_target, row
from napari_cest.gui.steps.step import Step, say, text_label
from napari_cest.gui.workspace import Workspace
from napari_cest.io.nifti_export import write_nifti
from napari_cest.pipeline.regions import measure
from napari_cest.pipeline.uncertainty import ERROR_SUFFIXES
from napari_cest.report.plots import draw_roi_values
from napari_cest.report.style import map_title
from napari_cest.report.wording import number, p_value
from napari_cest.roi.comparison import RoiTest
from napari_cest.roi.statistics import TUMOUR, RoiStats, roi_name

_ROWS = "n (failed)", "Mean ± SD", "Median", "Quartiles", "Voxel SE", "Noise bias"
_ROW_PIXELS = 20
_OFFERED_LABELS = 12


class RegionsStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 4, "Regions")
        editor = workspace.editor
        self.label = Choice()
        self.label.offer({n: roi_name(n) for n in range(1, _OFFERED_LABELS + 1)}, TUMOUR)
        self.label.setToolTip("The region that the tools beside it draw.")
        self.table = QTableWidget(len(_ROWS), 0)
        self.table.setVerticalHeaderLabels(_ROWS)
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.verticalHeader().setMinimumSectionSize(_ROW_PIXELS)
        self.table.verticalHeader().setDefaultSectionSize(_ROW_PIXELS)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setMinimumSectionSize(118)
        self.table.setStyleSheet("QHeaderView::section { padding: 0 4px }")
        self.test = text_label()
        self.plot = Canvas(workspace.viewer, height=125)
        self.add(
            row(
                self.action(
                    "Draw tumour", self._draw_tumour, "Click its corners; double-click to close."
                ),
                self.action("Mirror", editor.mirror_tumour, "Copy the tumour across the midline."),
                self.action("Move midline", editor.move_midline, "Drag the line or its ends."),
            ),
            row(
                self.label,
                self.action("Polygon", partial(self._draw, "polygon")),
                self.action("Brush", partial(self._draw, "paint"), "[ and ] change its size."),
                self.action("Erase", partial(self._draw, "erase")),
            ),
            row(
                self.action("Import…", self._import, "A label image; it is resampled if need be."),
                self.action("From layer", self._take_layer, "Use the selected Shapes or Labels."),
                self.action("Save…", self._save),
                self.action("Clear", self._clear, "Ctrl+Z on the ROIs layer brings them back."),
            ),
            self.table,
            self.test,
            self.plot,
        )
        workspace.drawing.changed.connect(self._measure)
        workspace.display.changed.connect(self._measure)

    def refresh(self) -> None:
        """The display announces new results too, once it knows which map it shows."""

    def _measure(self) -> None:
        drawing, measured = self.workspace.drawing, self.workspace.display.measured
        analysis, labels = self.session.analysis, drawing.labels
        if analysis is None or measured is None or labels is None:
            self._fill_table([], [])
            say(self.test, None)
            self.plot.hide()
            self.report(self.waiting_text, drawing.notes)
            return
        name, image = measured
        regions = measure(analysis.z, {name: image}, labels, *drawing.notes)
        errors = {
            n: analysis.maps[n] for end in ERROR_SUFFIXES if (n := name + end) in analysis.maps
        }
        self._fill_table(regions.stats, measure(analysis.z, errors, labels).stats)
        test, is_drawn = regions.tests.get(name), bool(labels.any())
        say(self.test, _describe(test, map_title(image)) if test else map_title(image))
        self.plot.setVisible(is_drawn)
        self.plot.plot(partial(draw_roi_values, image=image, labels=labels))
        if test:
            summary = f"{image.label}: {number(test.difference)} {image.unit}, {_p(test)}"
        else:
            summary = ", ".join(row.roi for row in regions.stats) if is_drawn else "None drawn"
        self.report(summary, regions.notes)

    def _fill_table(self, stats: list[RoiStats], errors: list[RoiStats]) -> None:
        shown_rows = len(_ROWS) - len(ERROR_SUFFIXES) * (not errors)
        for line in range(len(_ROWS)):
            self.table.setRowHidden(line, line >= shown_rows)
        self.table.setVisible(bool(stats))
        self.table.setColumnCount(len(stats))
        self.table.setHorizontalHeaderLabels([region.roi for region in stats])
        for column, region in enumerate(stats):
            cells = (
                f"{region.n:,} ({region.n_failed:,})",
                f"{number(region.mean)} ± {number(region.sd)}",
                number(region.median),
                f"{number(region.q1)} to {number(region.q3)}",
                *(number(error.mean) for error in errors if error.roi == region.roi),
            )
            for line, text in enumerate(cells):
                item = QTableWidgetItem(text)
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                self.table.setItem(line, column, item)
        self.table.setFixedHeight((shown_rows + 1 + (len(stats) > 2)) * _ROW_PIXELS + 6)

    def _draw_tumour(self) -> None:
        self.label.setCurrentIndex(self.label.findData(TUMOUR))
        self._draw("polygon")

    def _draw(self, mode: str) -> None:
        self.workspace.editor.draw(self.label.currentData(), mode)

    def _take_layer(self) -> None:
        self.workspace.editor.take_selected_layer(self.label.currentData())

    def _import(self) -> None:
        if path := choose_path(self, "Import regions"):
            self.workspace.drawing.load(path)

    def _save(self) -> None:
        self.workspace.editor.collect()
        drawing = self.workspace.drawing
        if drawing.labels is None or drawing.geometry is None or not drawing.labels.any():
            raise CestError("There is no region to save yet. Draw one first.")
        if path := choose_target(self, "Save regions", "rois.nii.gz", "NIfTI (*.nii.gz *.nii)"):
            write_nifti(path, drawing.labels, drawing.geometry)

    def _clear(self) -> None:
        drawing = self.workspace.drawing
        if drawing.labels is not None:
            drawing.edit(np.zeros_like(drawing.labels))


def _p(test: RoiTest) -> str:
    text = p_value(test.p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def _describe(test: RoiTest, title: str) -> str:
    return (
        f"{title}, tumour − contralateral: {number(test.difference)} (95\u00a0%\u00a0CI "
        f"{number(test.ci_low)} to {number(test.ci_high)}), {_p(test)}, effective n "
        f"{test.n_effective:.0f} of {test.n_tumour + test.n_contralateral}. {test.scope}"
    )
