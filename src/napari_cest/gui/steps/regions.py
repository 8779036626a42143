"""Step 5: draw regions, and read their statistics on the map that is shown."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.gui.canvas import Canvas
from napari_cest.gui.messages import SMALL_STYLE, say, text_label
from napari_cest.gui.shortcuts import key_text
from napari_cest.gui.steps.earlier import Earlier
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import ROW_PIXELS, Choice, Item, Table, choose_path, row
from napari_cest.gui.workspace import Workspace
from napari_cest.io.nifti_export import write_nifti
from napari_cest.pipeline.quantification import ERRORS
from napari_cest.pipeline.regions import measure
from napari_cest.report.plots import draw_roi_values
from napari_cest.report.wording import number, p_text
from napari_cest.roi.comparison import RoiTest
from napari_cest.roi.statistics import TUMOUR, RoiStats, roi_name

_ROWS = {
    "n (failed)": "Voxels with a value, and in brackets those whose fit failed.",
    "Mean ± SD": "Over the region's voxels, in the map's unit.",
    "Median": "In the map's unit.",
    "Quartiles": "Half of the voxels lie between these.",
    "Voxel SE": "The mean standard error of one voxel, not that of the region's mean.",
    "Noise bias": "How far noise moves the region's mean. It is not corrected.",
}
_TOOLS = {
    "polygon": "Click the corners on the image, and double-click to close.",
    "paint": "Drag over the image. [ and ] change the brush's size.",
    "erase": "Drag over the image to erase. [ and ] change the eraser's size.",
}
_OFFERED_LABELS = 12


class RegionsStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 4, "Regions", "Draw regions, and measure the map in them.")
        editor = workspace.editor
        self.label = Choice("The region that the tools beside it draw.")
        self.label.offer({n: roi_name(n) for n in range(1, _OFFERED_LABELS + 1)}, TUMOUR)
        self.table = Table({}, len(_ROWS), headed=True)
        for line, (title, tip) in enumerate(_ROWS.items()):
            self.table.setVerticalHeaderItem(line, Item(title, tip))
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalScrollBar().rangeChanged.connect(self._fit_table)
        self.test, self.hint = text_label(), text_label(f"{SMALL_STYLE}; font-style: italic")
        self.plot = Canvas(workspace.viewer, height=125)
        undo = f"{key_text('Ctrl+Z')} on the ROIs layer brings them back."
        self.earlier_regions = Earlier(self, workspace.drawing, "regions")
        self.earlier_mask = Earlier(self, workspace.mask, "mask")
        self.add(
            row(
                self.action("Draw tumour", self.draw_tumour, _TOOLS["polygon"], "draw tumour"),
                self.action(
                    "Mirror",
                    editor.mirror_tumour,
                    "Reflect the tumour across the midline, as the contralateral region.",
                    "mirror",
                ),
                self.action("Move midline", editor.move_midline, "Drag the line or its ends."),
            ),
            row(
                self.label,
                *(
                    self.action(text, partial(self._draw, mode), _TOOLS[mode])
                    for text, mode in zip(("Polygon", "Brush", "Erase"), _TOOLS, strict=True)
                ),
            ),
            row(
                self.action("Import…", self._import, "A label image; it is resampled if need be."),
                self.action(
                    "From layer", self._take_layer, "Use your selected Shapes or Labels layer."
                ),
                self.action("Save…", self._save, "As a NIfTI label image on the scan's grid."),
                self.action("Clear", self._clear, f"Remove all regions. {undo}"),
            ),
            self.earlier_regions,
            self.earlier_mask,
            self.hint,
            self.table,
            self.test,
            self.plot,
        )
        workspace.drawing.changed.connect(self._follow_stroke)
        workspace.drawing.asked.connect(self._ask)
        workspace.display.changed.connect(self._measure)

    def refresh(self) -> None:
        """The display announces new results too, once it knows which map it shows."""

    @property
    def question(self) -> CestError | None:
        return self.workspace.drawing.question

    def _ask(self) -> None:
        self._measure()
        self.reveal()

    def _follow_stroke(self) -> None:
        self.hint.hide()
        self.refuse(None)
        self._measure(by_stroke=True)

    def _measure(self, *, by_stroke: bool = False) -> None:
        drawing, measured = self.workspace.drawing, self.workspace.display.measured
        analysis, labels = self.session.analysis, drawing.labels
        if analysis is None or measured is None or labels is None:
            self._fill_table([], [])
            say(self.test, None)
            self.plot.hide()
            self.report(self.waiting_text, (*drawing.notes, *self._backup_failures()))
            return
        name, image = measured
        regions = measure(analysis.z, {name: image}, labels, *drawing.notes)
        errors = analysis.quantified.errors_of(name)
        self._fill_table(regions.stats, measure(analysis.z, errors, labels).stats)
        test, is_drawn = regions.tests.get(name), bool(labels.any())
        title = image.title  # the plot has it too
        say(self.test, _describe(test, title) if test else None if is_drawn else title)
        after_pause = by_stroke and self.plot.isVisible()
        self.plot.setVisible(is_drawn)
        self.plot.plot(
            partial(draw_roi_values, image=image, labels=labels), after_pause=after_pause
        )
        if test:
            label = image.label.partition(" at ")[0]
            summary = f"Δ {label} {number(test.difference)} {image.unit}".rstrip()
            summary += f", {p_text(test.p)}"
        else:
            summary = ", ".join(row.roi for row in regions.stats) if is_drawn else "None drawn"
        if drawing.question:
            summary = "✖ Needs your attention"
        elif drawing.is_unreadable:
            summary = "The file cannot be read"
        if self.earlier_regions.offer or self.earlier_mask.offer:
            summary += "; a backup is offered"
        self.report(summary, (*regions.notes, *self._backup_failures()))

    def _backup_failures(self) -> list[Note]:
        kept = self.workspace.drawing.backups, self.workspace.mask.backups
        return [
            Note(f"What you draw has no backup, so save a project. {backups.failure}", warning=True)
            for backups in kept
            if backups and backups.failure
        ]

    def _fill_table(self, stats: list[RoiStats], errors: list[RoiStats]) -> None:
        shown_rows = len(_ROWS) - len(ERRORS) * (not errors)
        for line in range(len(_ROWS)):
            self.table.setRowHidden(line, line >= shown_rows)
        self.table.setVisible(bool(stats))
        tip = "Its voxels inside the mask, in all slices."
        self.table.title_columns({region.roi: tip for region in stats})
        for column, region in enumerate(stats):
            cells = (
                f"{region.n:,} ({region.n_failed:,})",
                f"{number(region.mean)} ± {number(region.sd)}",
                number(region.median),
                f"{number(region.q1)} to {number(region.q3)}",
                *(number(error.mean) for error in errors if error.roi == region.roi),
            )
            for line, text in enumerate(cells):
                item = Item(text)
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
                self.table.setItem(line, column, item)
        widest = max(map(self.table.sizeHintForColumn, range(len(stats))), default=0)
        self.table.horizontalHeader().setMinimumSectionSize(max(widest, 90))
        self._fit_table()

    def _fit_table(self) -> None:
        """As tall as its rows, and its scroll bar if the regions need one."""
        bar, rows = self.table.horizontalScrollBar(), self.table.verticalHeader().length()
        self.table.setFixedHeight(rows + ROW_PIXELS + bar.sizeHint().height() * bool(bar.maximum()))

    def draw_tumour(self) -> None:
        self.label.setCurrentIndex(self.label.findData(TUMOUR))
        self._draw("polygon")

    def _draw(self, mode: str) -> None:
        self.workspace.editor.draw(self.label.currentData(), mode)
        say(self.hint, _TOOLS[mode])

    def _take_layer(self) -> None:
        self.workspace.editor.take_selected_layer(self.label.currentData())

    def _import(self) -> None:
        if path := choose_path(self, "Import regions", str(self.beside_scan)):
            self.workspace.drawing.load(path)

    def _save(self) -> None:
        self.workspace.editor.collect()
        drawing = self.workspace.drawing
        if drawing.labels is None or drawing.geometry is None or not drawing.labels.any():
            raise CestError("There is no region to save yet. Draw one first.")
        if path := self.choose_target("Save regions", "rois.nii.gz", "NIfTI (*.nii.gz *.nii)"):
            write_nifti(path, drawing.labels, drawing.geometry)

    def _clear(self) -> None:
        self.workspace.editor.collect()
        self.workspace.drawing.clear()


def _describe(test: RoiTest, title: str) -> str:
    return (
        f"{title}, tumour − contralateral: {number(test.difference)} (95\u00a0%\u00a0CI "
        f"{number(test.ci_low)} to {number(test.ci_high)}), {p_text(test.p)}, effective n "
        f"{test.n_effective:.0f} of {test.n_tumour + test.n_contralateral}. {test.scope}"
    )
