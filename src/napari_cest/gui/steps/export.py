"""Step 6: write the results."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QLineEdit, QWidget

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.gui.jobs import Job
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import PathRow, choose_path, reveal, row, tooltip
from napari_cest.gui.workspace import Workspace
from napari_cest.io.atomic import atomic_path
from napari_cest.io.folder_export import WouldOverwrite
from napari_cest.pipeline.analysis import Analysis
from napari_cest.pipeline.recipe_file import recipe_toml, require_same_scan
from napari_cest.pipeline.regions import measure
from napari_cest.report.export import MAP_FORMATS, export
from napari_cest.report.figures import FIGURE_FORMATS, map_figure, render
from napari_cest.study.project import is_drawing

_FORMAT_TIPS = {
    "png": "Figures as pictures, for slides.",
    "svg": "Figures whose text and lines can be edited.",
    "pdf": "Figures for a manuscript.",
    "mat": "All maps and spectra in one MATLAB file, besides NIfTI.",
    "dicom": "Each map as a DICOM Parametric Map without patient data, besides NIfTI.",
}


class ExportStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 5, "Export", "Write the results, or keep the work for later.")
        tip = tooltip("It is made if need be. An earlier export of this scan is replaced.")
        self.folder = QLineEdit(placeholderText="Folder for the results", toolTip=tip)
        folder = PathRow(self.folder, self.action("…", self._browse, "Choose the folder."))
        folder.dropped.connect(self.folder.setText)
        self._formats = _boxes(FIGURE_FORMATS, checked=True)
        self._map_formats = _boxes(MAP_FORMATS, checked=False)
        formats = QWidget()
        grid = QGridLayout(formats)
        grid.setContentsMargins(0, 0, 0, 0)
        lines = {"Figures": self._formats, "Maps also as": self._map_formats}
        for line, (title, boxes) in enumerate(lines.items()):
            for column, widget in enumerate((QLabel(title), *boxes.values())):
                grid.addWidget(widget, line, column)
        tip = tooltip("Results name their inputs by checksum, as file names may name patients.")
        self._keep_paths = QCheckBox("Name the input files", toolTip=tip)
        again, tip = partial(self.export, True), "Overwrite the files named above."
        self._replace = self.action("Replace them and export", again, tip)
        self._report = self.action(
            "Open the report", self._open_report, "The last export's report, in your browser."
        )
        self._exported: Path | None = None
        everything = "Write maps, ROIs, tables, figures, the recipe and a report."
        self.add(
            self._replace,
            folder,
            formats,
            self._keep_paths,
            row(self.action("Export", self.export, everything, "export"), self._report),
            row(
                self.action(
                    "Save shown map…", self._save_figure, "A figure of this slice and colour scale."
                ),
                self.action(
                    "Save recipe…", self._save_recipe, "The settings, to drop on another scan."
                ),
            ),
            row(
                self.action("Add to study", self._add_to_study, "For tests across subjects."),
                self.action(
                    "Save project…", self._save_project, "Inputs, recipe and all that was drawn."
                ),
            ),
        )
        self.folder.textChanged.connect(self._replace.hide)
        self.session.scan_closing.connect(self.folder.clear)  # it holds the last scan's results
        workspace.drawing.changed.connect(self.refresh)

    def refresh(self) -> None:
        self._replace.hide()
        self._report.setEnabled(False)
        self.report("Not exported" if self.session.analysis else self.waiting_text, ())

    def _current(self) -> Analysis:
        self.workspace.editor.collect()
        if self.session.analysis is None or self.session.runner.busy:
            raise CestError("The maps are not up to date. Let the steps above finish first.")
        if self.workspace.drawing.is_unreadable:
            raise CestError("The region file is not read. See to it under Regions, or clear it.")
        analysis, rois = self.session.analysis, self.workspace.drawing.source
        return replace(
            analysis,
            recipe=analysis.recipe.replace(rois=None if is_drawing(rois) else rois),
            mask_painted=analysis.mask_painted or is_drawing(analysis.recipe.mask),
        )

    def _add_to_study(self) -> None:
        from napari_cest.gui.study.dock import show_study_dock

        show_study_dock(self.workspace).state.add_open_scan()

    def _save_project(self) -> None:
        """The study, if this scan is one of its rows, and otherwise the scan alone."""
        from napari_cest.gui.study.commands import choose_project
        from napari_cest.gui.study.dock import show_study_dock
        from napari_cest.gui.study.scan_project import scan_saver
        from napari_cest.gui.study.state import study_of

        self.session.file_runner.require_idle()
        if study_of(self.workspace).current is not None:
            show_study_dock(self.workspace).commands.save_project()
        elif path := choose_project(self, self.beside_scan / "scan"):
            self.session.file_runner.start(
                scan_saver(self.workspace, path),
                lambda _: self.report(f"Saved as {path.name}", ()),
                self.refuse,
            )

    def _browse(self) -> None:
        start = self.folder.text() or str(self.beside_scan)
        if path := choose_path(self, "Folder for the results", start, folder=True):
            self.folder.setText(path)

    def export(self, overwrite: bool = False) -> None:
        analysis, drawing = self._current(), self.workspace.drawing
        self.session.file_runner.require_idle()
        if not self.folder.text().strip():
            self._browse()
        if not self.folder.text().strip():
            return
        folder = Path(self.folder.text().strip()).expanduser().absolute()
        labels, notes = drawing.labels, (*self.session.opening_notes, *drawing.notes)
        shown = self.session.analysis
        choices: dict[str, Any] = {
            "figures": [name for name, box in self._formats.items() if box.isChecked()],
            "formats": [name for name, box in self._map_formats.items() if box.isChecked()],
            "keep_paths": self._keep_paths.isChecked(),
        }

        def write(job: Job) -> None:
            if not overwrite:
                require_same_scan(folder, analysis.loaded.reference)
            regions = measure(analysis.z, analysis.maps, labels, *notes)
            progress = partial(job.progress, "Exporting")
            export(analysis, regions, folder, overwrite=overwrite, progress=progress, **choices)

        def done(_: None) -> None:
            self._exported = folder
            self._report.setEnabled(True)
            is_current = self.session.analysis is shown and drawing.labels is labels
            self.report(
                f"{'Written to' if is_current else 'Earlier results are in'} {folder.name}", ()
            )

        self._replace.hide()
        self.session.file_runner.start(write, done, self._failed)

    def _failed(self, refusal: Exception) -> None:
        self.refuse(refusal)
        self._replace.setVisible(isinstance(refusal, WouldOverwrite))

    def _open_report(self) -> None:
        if self._exported is not None:
            reveal(self._exported / "report.html")

    def _save_figure(self) -> None:
        analysis, display = self._current(), self.workspace.display
        layer = display.layers.get("map")
        if display.shown not in analysis.maps or layer is None:
            raise CestError("No map is shown. Choose one under Show.")
        pattern = "Figures (*.png *.svg *.pdf)"
        if (path := self.choose_target("Save figure", f"{display.shown}.png", pattern)) is None:
            return
        if (file_format := path.suffix.lower()[1:]) not in FIGURE_FORMATS:
            raise CestError(f"Let the name {path.name} end in .png, .svg or .pdf.")
        figure = map_figure(
            analysis,
            [display.shown],
            self.workspace.drawing.labels,
            slices=[display.current_slice],
            limits=tuple(layer.contrast_limits),
        )
        with atomic_path(path) as temporary:
            temporary.write_bytes(render(figure, file_format))
        self.report(f"Saved as {path.name}", ())

    def _save_recipe(self) -> None:
        self.session.file_runner.require_idle()
        drawing, keep_paths = self.workspace.drawing, self._keep_paths.isChecked()
        recipe = self.session.recipe.replace(rois=drawing.source)
        if (path := self.choose_target("Save recipe", "recipe.toml", "Recipes (*.toml)")) is None:
            return
        has_strokes = not drawing.source and drawing.labels is not None and drawing.labels.any()
        is_partial = has_strokes or self.session.painted_mask is not None
        text = "A recipe holds no drawn region or painted mask. Save a project to keep those."
        notes = [Note(text, warning=True)] if is_partial else []

        def write(job: Job) -> None:  # the checksums take reading every input
            content = recipe_toml(recipe, path.parent, keep_paths=keep_paths)
            with atomic_path(path) as temporary:
                temporary.write_text(content, encoding="utf-8")

        self.session.file_runner.start(
            write, lambda _: self.report(f"Saved as {path.name}", notes), self.refuse
        )


def _boxes(formats: Iterable[str], *, checked: bool) -> dict[str, QCheckBox]:
    return {
        name: QCheckBox(name.upper(), checked=checked, toolTip=tooltip(_FORMAT_TIPS[name]))
        for name in formats
    }
