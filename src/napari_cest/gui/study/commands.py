"""What the study dock's menus do."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QInputDialog, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.jobs import Job, guarded
from napari_cest.gui.sample import cache_folder
from napari_cest.gui.study.state import study_of, unnamed_studies
from napari_cest.gui.study.statistics import StatisticsDialog
from napari_cest.gui.study.subjects import SubjectList
from napari_cest.gui.widgets import choose_path, choose_target, reveal
from napari_cest.gui.workspace import Workspace
from napari_cest.pipeline.recipe_file import read_recipe
from napari_cest.study.discovery import with_folder
from napari_cest.study.project import SUFFIX, is_project
from napari_cest.study.study import Study, shared_part
from napari_cest.study.table import study_from_table
from napari_cest.study.tutorial import write_tutorial_study

_MOST_WARNINGS = 3


class Commands:
    """Each may raise ``CestError``. Later refusals go to the study's ``refused``."""

    def __init__(self, workspace: Workspace, subjects: SubjectList) -> None:
        self._session, self._state = workspace.session, study_of(workspace)
        self._subjects = subjects

    def menus(self) -> dict[str, dict[str, Callable[[], Any]]]:
        state, ask = self._state, self._ask
        study = {
            "New": lambda: state.start(Study()),
            "Open a project…": lambda: self._browse("Open a project", state.open_project),
            "Reopen the last unsaved study": self._reopen,
            "The tutorial study (simulated)": self.open_tutorial,
            "Save project…": self.save_project,
            "Use a recipe…": lambda: self._browse("Use a recipe", self._use_recipe),
            "Statistics…": self._edit_statistics,
            "Show the results folder": self._show_folder,
        }
        add = {
            "The open scan": state.add_open_scan,
            "A folder…": lambda: self._browse("Add a folder", self._add_folder, folder=True),
            "A table…": lambda: self._browse("Add a table", self.add_table),
        }
        selected = {
            "Set group…": lambda: ask("group", "Set group", "The group of these subjects."),
            "Set condition…": lambda: ask("condition", "Set condition", "Like a day or a power."),
            "Leave out…": lambda: ask("excluded", "Leave out", "Why? It goes into the report."),
            "Take back in": lambda: self.set_rows(self._selected(), "excluded", ""),
            "Remove from the study": lambda: state.remove(self._selected()),
        }
        return {"Study": study, "Add": add, "Selected": selected}

    def add_table(self, path: str | Path) -> None:
        self._state.runner.require_idle()
        study, table = self._state.study, study_from_table(path)
        known = {row.settings.get("cest") for row in study.rows}
        rows = [row for row in table.rows if row.settings.get("cest") not in known]
        if not rows:
            raise CestError(f"The study has every scan of “{Path(path).name}” already.")
        self._add(replace(study, rows=(*study.rows, *rows), notes=(*study.notes, *table.notes)))

    def open_folder(self, folder: Path) -> None:
        self._state.runner.require_idle()
        self._state.start(Study())
        self._add_folder(folder)

    def open_tutorial(self) -> None:
        def write(job: Job) -> Path:
            folder = cache_folder("tutorial-study")
            return write_tutorial_study(folder, progress=partial(job.progress, "Simulating"))

        self._state.start(Study())
        self._state.runner.start(write, self.add_table, self._state.refused.emit)

    def save_project(self) -> None:
        if path := choose_project(self._subjects, Path("study")):
            self._state.save_as(path)

    def set_rows(self, indices: list[int], name: str, text: str) -> None:
        study = self._state.study
        for index in indices:
            study = study.with_row(index, **{name: text})
        self._state.update(study)

    def answer(self, settings: dict[str, Any]) -> None:
        self._follow_recipe(self._state.study.with_answer(settings))
        self._state.run()

    def _add(self, study: Study) -> None:
        new = study.notes[len(self._state.study.notes) :]
        self._state.add(study)
        warnings = [note.text for note in new if note.warning]
        self._state.warned.emit("\n".join(warnings[:_MOST_WARNINGS]))

    def _add_folder(self, folder: str | Path) -> None:
        self._state.runner.require_idle()
        before = self._state.study

        def find(job: Job) -> Study:
            return with_folder(before, folder, progress=partial(job.progress, "Listing"))

        def add(found: Study) -> None:  # the study may have been edited meanwhile
            now, new_rows = self._state.study, found.rows[len(before.rows) :]
            self._add(replace(now, rows=now.rows + new_rows, notes=found.notes))

        self._state.runner.start(find, add, self._state.refused.emit)

    def _reopen(self) -> None:
        others = set(unnamed_studies().glob(f"*{SUFFIX}")) - {self._state.path}
        if not others:
            raise CestError("There is no earlier unsaved study.")
        self._state.open_project(max(others, key=lambda path: path.stat().st_mtime))

    def _use_recipe(self, path: str) -> None:
        self._follow_recipe(self._state.study.with_recipe(shared_part(read_recipe(path))))

    def _follow_recipe(self, study: Study) -> None:
        """Go on with ``study``, and show its settings on the open scan."""
        self._state.update(study)
        if self._state.current is not None:
            self._state.open_row(self._state.current)

    def _edit_statistics(self) -> None:
        state, analysis = self._state, self._session.analysis
        maps = analysis.maps.items() if analysis else ()
        titles = {name: image.title for name, image in maps if image.role not in ("flag", "error")}
        if state.outcomes.result:
            titles |= state.outcomes.result.titles
        dialog = StatisticsDialog(self._subjects, state.study.options, titles)
        update = guarded(state.update, state.refused.emit)
        dialog.chosen.connect(lambda options: update(replace(state.study, options=options)))
        dialog.open()

    def _ask(self, name: str, title: str, hint: str) -> None:
        """Ask for a line of text, and give it to the selected scans."""
        selected = self._selected()

        def use(text: str) -> None:
            if name == "excluded" and not text.strip():
                raise CestError("A scan is left out only with a reason. Give one.")
            self.set_rows(selected, name, text.strip())

        dialog = QInputDialog(self._subjects, windowTitle=title)
        dialog.setLabelText(hint)
        dialog.setOkButtonText(title)
        dialog.textValueSelected.connect(guarded(use, self._state.refused.emit))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _selected(self) -> list[int]:
        if not self._subjects.selected:
            raise CestError("Select scans in the list first.")
        return self._subjects.selected

    def _browse(self, title: str, use: Callable[[str], None], *, folder: bool = False) -> None:
        if path := choose_path(self._subjects, title, folder=folder):
            use(path)

    def _show_folder(self) -> None:
        if not self._state.out.exists():
            raise CestError("There are no results yet. Press Run first.")
        reveal(self._state.out)


def choose_project(parent: QWidget, name: Path) -> Path | None:
    path = choose_target(parent, "Save project", f"{name}{SUFFIX}", f"Projects (*{SUFFIX})")
    if path is None or is_project(path):
        return path
    if (named := path.with_name(path.name + SUFFIX)).exists():  # the dialog did not ask about it
        raise CestError(f"“{named.name}” exists. Choose it by its full name to replace it.")
    return named
