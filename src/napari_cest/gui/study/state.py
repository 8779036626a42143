"""The open study. It follows what is drawn and set on the open scan, and saves every change."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_data_path
from qtpy.QtCore import QObject, Signal
from qtpy.QtWidgets import QApplication

from napari_cest.data.errors import CestError
from napari_cest.gui.jobs import Runner, guarded
from napari_cest.gui.study.outcomes import Outcomes, earlier_result
from napari_cest.gui.study.project_file import ProjectFile
from napari_cest.gui.study.scan_project import with_drawings
from napari_cest.gui.widgets import single_shot
from napari_cest.gui.workspace import Workspace
from napari_cest.io.door import Door
from napari_cest.pipeline.recipe import Recipe
from napari_cest.study.project import SUFFIX, is_project, read_project, real_path, save_drawing
from napari_cest.study.results import StudyResult
from napari_cest.study.run import run_study
from napari_cest.study.scan import scan_tasks
from napari_cest.study.study import Row, Study

_FEWEST_FOR_A_CLUSTER = 10  # fewer scans are done before its workers have paid off


def unnamed_studies() -> Path:
    """Where a study is kept until the user saves it under a name."""
    return real_path(user_data_path("napari-cest", False) / "studies")


class StudyState(QObject):
    """``current`` is the row that the workflow dock has open, if it has one.

    With ``alone``, settings that are changed there apply to that row only. Before each save,
    the study takes in what other windows have saved to its project.
    """

    changed = Signal()
    row_opened = Signal()
    refused = Signal(object)
    warned = Signal(str)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        self._workspace, self._session = workspace, workspace.session
        self.runner = Runner()
        self.alone = False
        self._seen = Recipe()
        self._unsaved: dict[str, Any] = {}  # what was drawn on the open row, as it was before
        self._is_behind = False  # whether another window has changed the open row
        self._catching_up = single_shot(self, self._reopen_row)
        self.current: int | None = None
        self.start(Study())
        self._session.scan_closing.connect(self._leave_row)
        self._session.recipe_changed.connect(self._follow)
        workspace.drawing.edited.connect(partial(self._follow_edit, "rois"))
        workspace.mask.edited.connect(partial(self._follow_edit, "mask"))
        workspace.editor.midline_moved.connect(partial(self._follow_edit, "midline"))
        for ending in (workspace.destroyed, QApplication.instance().aboutToQuit):
            ending.connect(self.runner.cancel)

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def out(self) -> Path:
        return self.path.with_name(f"{self.path.stem}-results")

    @property
    def is_named(self) -> bool:
        return self.path.parent != unnamed_studies()

    def start(self, study: Study, path: Path | None = None) -> None:
        """Take up another study, as read from ``path``. The last one is on disk as it was."""
        self._workspace.editor.collect()
        self.runner.cancel()
        self.study, self.current, self._unsaved = study, None, {}
        unnamed = unnamed_studies() / f"{datetime.now():%Y-%m-%d-%H%M%S-%f}{SUFFIX}"
        self._file = ProjectFile(path, study) if path else ProjectFile(unnamed)
        self.outcomes = Outcomes()
        self.changed.emit()

    def open_project(self, path: str | Path) -> None:
        if not is_project(path):
            raise CestError(f"“{Path(path).name}” is no project. Choose a {SUFFIX} file.")
        study, kind = read_project(path)
        if kind == "scan":
            raise CestError("This project holds one scan. Open it in the workflow dock.")
        self.start(study, Path(path))
        self.check()
        if self.study.rows:
            self.open_row(0)

    def update(self, study: Study) -> list[int | None]:
        """Save ``study``, and return where its rows are now. It is kept even if saving fails."""
        self.study = study
        self.changed.emit()
        return self._save()

    def save_as(self, path: Path) -> None:
        self.runner.require_idle()
        self._workspace.editor.collect()
        with suppress(CestError):  # saving anew is the way out when the old file is gone
            self._take_other_windows()
        file = ProjectFile(path)
        self.study = file.save(self.study)
        self._file, self.outcomes = file, Outcomes()
        if self.current is not None:
            self._workspace.hand_over(self._name)
        self._save()  # what the old place did not take
        self.check()

    def add(self, study: Study) -> None:
        """Go on with ``study``, which has further rows, and open the first of those."""
        first = len(self.study.rows)
        place = self.update(study)[first]
        self.check()
        if place is not None:
            self.open_row(place)

    def add_open_scan(self) -> None:
        session, drawing = self._session, self._workspace.drawing
        self.runner.require_idle()
        self._workspace.editor.collect()
        if session.loaded is None:
            raise CestError("Open a scan first.")
        self._take_other_windows()
        recipe = session.recipe.replace(rois=drawing.source)
        for row in self.study.rows:
            if row.settings.get("cest") == recipe.cest:
                raise CestError(f"This scan is in the study already, as “{row.title}”.")
        study = self.study.with_scan(self.study.unused_subject(), recipe)
        study = with_drawings(study, len(study.rows) - 1, self._workspace, self.path)
        self._workspace.hand_over(self._name)
        self.add(study)

    def remove(self, indices: list[int]) -> None:
        if self.current is not None:
            before = sum(index < self.current for index in indices)
            self.current = None if self.current in indices else self.current - before
        rows = (row for index, row in enumerate(self.study.rows) if index not in indices)
        self.update(replace(self.study, rows=tuple(rows)))

    def open_row(self, index: int) -> None:
        """Show exactly what the project holds for this row. Looking saves nothing."""
        self._workspace.editor.collect()
        place: int | None = index
        try:
            # A stroke that could not be saved gets a last try.
            places = self._save() if self._unsaved else self._take_other_windows()
            place = places[index]
        except CestError as refusal:
            self.refused.emit(refusal)
        if place is None:
            self.refused.emit(CestError("Another window has removed that scan from the study."))
            return
        row, display = self.study.rows[place], self._workspace.display
        shown = display.shown if self.current is not None and self._session.analysis else None
        self._session.open_recipe(self.study.recipe_of(row), project=self._name)
        if shown:  # regions are drawn on the same image in every subject
            display.show(shown)
        self._seen, self._unsaved, self._is_behind = self._session.recipe, {}, False
        self._workspace.editor.midline, self.current = row.midline, place
        self.row_opened.emit()
        self.changed.emit()

    def check(self) -> None:
        """Look for changed inputs, and for the results of earlier runs."""
        study, out = self.study, self.out

        def done(found: tuple[StudyResult, dict[str, list[str]]]) -> None:
            earlier, changed_inputs = found
            self.outcomes.take_earlier(earlier, changed_inputs)
            self._adopt_checksums(earlier.study.rows)

        self.runner.start(partial(earlier_result, study, out), done, self.refused.emit)

    def run(self, *, overwrite: bool = False) -> None:
        self._workspace.editor.collect()
        self._save()
        study, out = self.study, self.out
        workers = None if self.outcomes.count_to_run(study, out) >= _FEWEST_FOR_A_CLUSTER else 0
        analyse = partial(run_study, study, out=out, workers=workers, overwrite=overwrite)

        def done(result: StudyResult) -> None:
            self.outcomes.take_run(result, scan_tasks(study, out))
            self._adopt_checksums(
                replace(scan.row, checksums=scan.record.checksums) if scan.record else scan.row
                for scan in result.scans
            )

        self.runner.start(lambda job: analyse(progress=job.progress), done, self.refused.emit)

    def _adopt_checksums(self, checked: Iterable[Row]) -> None:
        """The study may have been edited since, so rows are known by their settings."""
        sums = {repr(row.settings): row.checksums for row in checked}
        rows = tuple(
            replace(row, checksums=sums.get(repr(row.settings), row.checksums))
            for row in self.study.rows
        )
        if rows == self.study.rows:
            self.changed.emit()
        else:
            self.update(replace(self.study, rows=rows))

    def _leave_row(self) -> None:
        self.current, self._unsaved = None, {}
        self.changed.emit()

    @property
    def _name(self) -> str:
        return self.path.stem if self.is_named else "unsaved study"

    def _follow_edit(self, kind: str, before: np.ndarray | None = None) -> None:
        if self.current is not None:
            self._unsaved.setdefault(kind, before)
            self._follow()

    def _follow(self) -> None:
        if self.current is not None:
            guarded(self._save, self.refused.emit)()
            self.changed.emit()

    def _save(self) -> list[int | None]:
        """Save what changed here beside what other windows saved. Returns each row's new index."""
        with self._file.locked():
            places = self._take_other_windows()
            if self.current is not None:
                self._take_recipe(self.current)
                self._take_drawings(self.current)
            self.study = self._file.save(self.study)
        return places

    def _take_other_windows(self) -> list[int | None]:
        """Take in what they have saved, and return where each row is now."""
        before, index = self.study, self.current
        self.study, places = self._file.merge(before)
        if self.study is before:
            return places
        if index is not None:
            recipe_before = before.recipe_of(before.rows[index])
            self.current = place = places[index]
            if place is None:
                text = "Another window has removed the open scan. To keep it, add it again."
                self.refused.emit(CestError(text))
            elif self.study.recipe_of(self.study.rows[place]) != recipe_before:
                self._is_behind = True
                self._catching_up.start()  # not in the middle of a stroke's signals
        self.changed.emit()
        return places

    def _reopen_row(self) -> None:
        if self._is_behind and self.current is not None:
            self.open_row(self.current)
            text = "Another window has changed this scan too. You now see the changes of both."
            self.refused.emit(CestError(text))

    def _take_recipe(self, index: int) -> None:
        recipe = self._session.recipe
        changes = {name: value for name, value in recipe if value != getattr(self._seen, name)}
        if "denoise" in changes:
            changes["denoise_options"] = recipe.denoise_options
        alone = self.alone or self._session.is_answering
        self.study = self.study.with_settings(index, changes, alone=alone)
        self._seen = recipe

    def _take_drawings(self, index: int) -> None:
        """Only what was edited here: all else may be older than what the project holds."""
        if "midline" in self._unsaved:
            self.study = self.study.with_row(index, midline=self._workspace.editor.midline)
        if "rois" in self._unsaved:
            self.study = self.study.with_settings(index, {"rois": self._regions_file(index)})
        if "mask" in self._unsaved:
            self.study = self.study.with_settings(index, {"mask": self._mask_file(index)})
        self._unsaved = {}

    def _regions_file(self, index: int) -> str | None:
        drawing = self._workspace.drawing
        labels, geometry = drawing.labels, drawing.geometry
        assert labels is not None and geometry is not None
        if self._is_behind:  # our strokes go on top of theirs
            file = self.study.rows[index].settings.get("rois")
            theirs = Door(geometry).labels(file)[0] if file else 0
            labels = np.where(labels != self._unsaved["rois"], labels, theirs)
        elif drawing.source:
            return drawing.source
        return save_drawing(self.path, "rois", labels, geometry) if labels.any() else None

    def _mask_file(self, index: int) -> str | None:
        mask, geometry = self._session.painted_mask, self._workspace.mask.geometry
        file = self.study.rows[index].settings.get("mask")
        if mask is None or geometry is None:
            return self._session.recipe.mask
        if self._is_behind and file:
            mask = np.where(mask != self._unsaved["mask"], mask, Door(geometry).mask(file)[0])
        # With an empty mask, the scan could not be opened again.
        return save_drawing(self.path, "mask", mask, geometry) if mask.any() else file


def study_of(workspace: Workspace) -> StudyState:
    return workspace.findChild(StudyState) or StudyState(workspace)
