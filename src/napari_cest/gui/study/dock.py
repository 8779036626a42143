"""The study dock: the scans with their states, beside the tests across subjects."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QDockWidget,
    QMenu,
    QProgressBar,
    QPushButton,
    QSplitter,
    QVBoxLayout,
    QWidget,
)
from superqt import QElidingLabel

from napari_cest.data.errors import CestError
from napari_cest.gui.forms import (
    button,
    choose_path,
    choose_target,
    menu_button,
    reveal,
    row,
    tooltip,
)
from napari_cest.gui.jobs import Job
from napari_cest.gui.sample import cache_folder
from napari_cest.gui.shortcuts import bind
from napari_cest.gui.steps.step import error_label, say
from napari_cest.gui.study.dialogs import StatisticsDialog, TextDialog
from napari_cest.gui.study.results import ResultsPane
from napari_cest.gui.study.state import study_of, unnamed_studies
from napari_cest.gui.study.subjects import SubjectList
from napari_cest.gui.window import main_window
from napari_cest.gui.workspace import Workspace, workspace_of
from napari_cest.io.folder_export import WouldOverwrite
from napari_cest.pipeline.recipe_file import read_recipe
from napari_cest.study.discovery import with_folder
from napari_cest.study.project import SUFFIX, is_project, read_project
from napari_cest.study.study import Study, shared_part
from napari_cest.study.table import study_from_table
from napari_cest.study.tutorial import write_tutorial_study

_REFRESH_MS = 60  # strokes come quicker than the list needs to follow
_MENU_TIPS = {
    "Study": "Open, save and set up the study.",
    "Add": "Add scans to the study.",
    "Selected": "Act on the scans that are selected in the list.",
}
_SHARES, _SHARES_FOR_TEXT = [390, 290], [170, 510]


class StudyDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self._workspace = workspace = workspace_of(napari_viewer)
        self.state = state = study_of(workspace)
        self.subjects, self.results = SubjectList(), ResultsPane(workspace.viewer)
        self.error, self.status, self.progress = error_label(), QElidingLabel(), QProgressBar()
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self._run = self._button("Run", state.run, "Analyse what changed, and test.")
        self._cancel = button("Cancel", state.runner.cancel, "Stop. Finished scans are kept.")
        self._report = button(
            "Report", lambda: reveal(state.out / "report.html"), "Open it in your browser."
        )
        self._answers = row()
        self._build()
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.setInterval(_REFRESH_MS)
        self._soon.timeout.connect(self.refresh)
        state.changed.connect(self._soon.start)
        state.refused.connect(self._refuse)
        state.runner.busy_changed.connect(self.refresh)
        state.runner.progressed.connect(self._show_progress)
        self.subjects.chosen.connect(self._open_row)
        self.subjects.edited.connect(
            lambda index, name, text: self.attempt(partial(self._set, [index], name, text))
        )
        self.results.picked.connect(self._open_subject)
        state.row_opened.connect(self._need_workflow)
        self._answers.hide()
        self.refresh()

    def _build(self) -> None:
        state, ask = self.state, self._ask
        study = {
            "New": lambda: state.start(Study()),
            "Open a project…": lambda: self._browse("Open a project", self.open_project),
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
        no_reason = "Give the reason: it goes into the report."
        selection = {
            "Set group…": partial(ask, "group", "Set group", "The group of these subjects."),
            "Set condition…": partial(ask, "condition", "Set condition", "Like a day or a power."),
            "Leave out…": partial(ask, "excluded", "Leave out", "Why?", if_empty=no_reason),
            "Take back in": lambda: self._set(self._selected(), "excluded", ""),
            "Remove from the study": lambda: state.remove(self._selected()),
        }
        self.menus: dict[str, QMenu] = {}
        menus = [self._menu(*m) for m in (("Study", study), ("Add", add), ("Selected", selection))]
        alone = self.menus["Selected"].addAction("Change settings for the open scan only")
        alone.setCheckable(True)
        alone.toggled.connect(partial(setattr, state, "alone"))
        steps = []
        for arrow, by, key in (("◀", -1, "previous scan"), ("▶", 1, "next scan")):
            step = self._button(arrow, partial(self._step, by), f"Open the {key}.", key)
            bind(main_window(self._workspace.viewer), self, key, step.click)
            steps.append(step)
        self.progress.setRange(0, 100)
        self.progress.setMaximumHeight(20)
        last = self.status, self.progress, self._cancel, self._run, self._report
        toolbar = row(*menus, *steps, *last)
        for stretching in (self.status, self.progress):
            toolbar.layout().setStretchFactor(stretching, 1)
        halves = QSplitter()
        halves.addWidget(self.subjects)
        halves.addWidget(self.results)
        halves.setSizes(_SHARES)
        self.results.view.currentIndexChanged.connect(
            lambda page: halves.setSizes(_SHARES_FOR_TEXT if page else _SHARES)
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 2, 4, 2)
        layout.setSpacing(3)
        for widget in (toolbar, self.error, self._answers, halves):
            layout.addWidget(widget, int(widget is halves))

    def attempt(self, function: Callable[[], Any]) -> None:
        say(self.error, None)
        self._answers.hide()
        self._soon.start()  # also puts a refused entry back to what it was
        try:
            function()
        except CestError as refusal:
            self._refuse(refusal)

    def refresh(self) -> None:
        state, busy = self.state, self.state.runner.busy
        self.subjects.show_study(state)
        # A project finds its scans' results also where their tests were refused.
        result = None if state.result is None or state.result.refusal else state.result
        self.results.show_result(result)
        self.results.setVisible(result is not None and self._answers.isHidden())
        for widget in (self.progress, self._cancel):
            widget.setVisible(busy)
        for widget in (self.status, self._run):
            widget.setVisible(not busy)
        self._run.setEnabled(bool(state.study.rows))
        self._report.setEnabled(bool(result and not result.kept_earlier) and not busy)
        if result and result.kept_earlier:
            text = "⚠ Every scan failed. The earlier results were kept"
        elif state.out_of_date:
            text = "⚠ The results are out of date"
        elif state.result and state.result.failed:
            text = f"⚠ Failed scans: {len(state.result.failed)}"
        elif state.study.rows:
            text = state.path.stem if state.is_named else "Unsaved study, backed up"
        else:
            text = "Add scans, or try the tutorial"
        self.status.setText(text)
        self.status.setToolTip(tooltip(str(state.path)))

    def open_project(self, path: str | Path) -> None:
        if not is_project(path):
            raise CestError(f"“{Path(path).name}” is no project. Choose a {SUFFIX} file.")
        if read_project(path)[1] == "scan":
            raise CestError("This project holds one scan. Open it in the workflow dock.")
        self.state.open_project(Path(path))

    def add_table(self, path: str | Path) -> None:
        self.state.require_idle()
        study, table = self.state.study, study_from_table(path)
        known = {row.settings.get("cest") for row in study.rows}
        if not (rows := [row for row in table.rows if row.settings.get("cest") not in known]):
            raise CestError(f"The study has every scan of “{Path(path).name}” already.")
        self._add(replace(study, rows=(*study.rows, *rows), notes=(*study.notes, *table.notes)))

    def open_folder(self, folder: Path) -> None:
        self.state.require_idle()
        self.state.start(Study())
        self._add_folder(folder)

    def open_tutorial(self) -> None:
        folder = cache_folder("tutorial-study")

        def write(job: Job) -> Path:
            return write_tutorial_study(folder, progress=partial(job.progress, "Simulating"))

        self.state.start(Study())
        self._start(write, self.add_table)

    def save_project(self) -> None:
        if path := choose_project(self, Path("study")):
            self.state.save_as(path)

    def _add(self, study: Study) -> None:
        new = study.notes[len(self.state.study.notes) :]
        self.state.add(study)
        say(self.error, "\n".join([note.text for note in new if note.warning][:3]))

    def _add_folder(self, folder: str | Path) -> None:
        before = self.state.study

        def add(found: Study) -> None:  # the study may have been edited meanwhile
            now = self.state.study
            self._add(
                replace(now, rows=now.rows + found.rows[len(before.rows) :], notes=found.notes)
            )

        self._start(
            lambda job: with_folder(before, folder, progress=partial(job.progress, "Listing")), add
        )

    def _start(self, work: Callable[[Job], Any], then: Callable[[Any], None]) -> None:
        self.state.require_idle()
        self.state.runner.start(
            work, lambda found: self.attempt(partial(then, found)), self._refuse
        )

    def _reopen(self) -> None:
        others = [path for path in unnamed_studies().glob(f"*{SUFFIX}") if path != self.state.path]
        if not others:
            raise CestError("There is no earlier unsaved study.")
        self.open_project(max(others, key=lambda path: path.stat().st_mtime))

    def _use_recipe(self, path: str) -> None:
        self._follow_recipe(self.state.study.with_recipe(shared_part(read_recipe(path))))

    def _follow_recipe(self, study: Study) -> None:
        """Go on with ``study``, and show its settings on the open scan."""
        self.state.update(study)
        if self.state.current is not None:
            self.state.open_row(self.state.current)

    def _edit_statistics(self) -> None:
        result, analysis = self.state.result, self._workspace.session.analysis
        maps = analysis.maps.items() if analysis else ()
        titles = {name: image.title for name, image in maps if image.role not in ("flag", "error")}
        titles |= result.titles if result else {}
        dialog = StatisticsDialog(self, self.state.study.options, titles)
        self._open(dialog, lambda new: self.state.update(replace(self.state.study, options=new)))

    def _ask(self, name: str, title: str, hint: str, *, if_empty: str = "") -> None:
        change = partial(self._set, self._selected(), name)
        self._open(TextDialog(self, title, hint, if_empty=if_empty), change)

    def _open(self, dialog: Any, use: Callable[[Any], None]) -> None:
        dialog.chosen.connect(lambda choice: self.attempt(partial(use, choice)))
        dialog.open()

    def _selected(self) -> list[int]:
        if not self.subjects.selected:
            raise CestError("Select scans in the list first.")
        return self.subjects.selected

    def _set(self, indices: list[int], name: str, text: str) -> None:
        study = self.state.study
        for index in indices:
            study = study.with_row(index, **{name: text})
        self.state.update(study)

    def _step(self, by: int) -> None:
        if count := len(self.state.study.rows):
            current = self.state.current
            self.state.open_row(0 if current is None else (current + by) % count)

    def _open_row(self, index: int) -> None:
        if index != self.state.current:
            self.attempt(partial(self.state.open_row, index))

    def _open_subject(self, *who: str) -> None:
        for index, scan in enumerate(self.state.study.rows):
            if (scan.subject, scan.condition) == who and not scan.excluded:
                self._open_row(index)
                self._workspace.display.show(self.results.map.currentData())
                return

    def _need_workflow(self) -> None:
        from napari_cest.gui.launch import open_docks  # which imports this package

        open_docks(self._workspace.viewer)

    def _browse(self, title: str, use: Callable[[str], None], *, folder: bool = False) -> None:
        if path := choose_path(self, title, folder=folder):
            use(path)

    def _show_folder(self) -> None:
        if not self.state.out.exists():
            raise CestError("There are no results yet. Press Run first.")
        reveal(self.state.out)

    def _button(self, text: str, function: Callable[[], Any], tip: str, *keys: str) -> QPushButton:
        return button(text, partial(self.attempt, function), tip, *keys)

    def _menu(self, title: str, entries: dict[str, Any]) -> QPushButton:
        menu = self.menus[title] = QMenu(self)
        for text, function in entries.items():
            menu.addAction(text, partial(self.attempt, function))
        return menu_button(f"{title} ▾", menu, _MENU_TIPS[title])

    def _refuse(self, refusal: Exception) -> None:
        say(self.error, str(refusal))
        line = self._answers.layout()
        while item := line.takeAt(0):
            item.widget().hide()
            item.widget().deleteLater()
        for label, settings in getattr(refusal, "answers", ()):
            answer = partial(self._answer, settings)
            line.addWidget(self._button(label, answer, "Keep this answer, and run the study."))
        if isinstance(refusal, WouldOverwrite):
            run = partial(self.state.run, overwrite=True)
            tip = "Overwrite the files named above."
            line.addWidget(self._button("Replace them and run", run, tip))
        self._answers.setVisible(bool(line.count()))
        self._soon.start()  # a question takes the place of the results

    def _answer(self, settings: dict[str, Any]) -> None:
        self._follow_recipe(self.state.study.with_answer(settings))
        self.state.run()

    def _show_progress(self, label: str, fraction: float) -> None:
        self.progress.setFormat(f"{label}…")
        self.progress.setValue(round(100 * fraction))


def choose_project(parent: QWidget, name: Path) -> Path | None:
    path = choose_target(parent, "Save project", f"{name}{SUFFIX}", f"Projects (*{SUFFIX})")
    if path is None or is_project(path):
        return path
    if (named := path.with_name(path.name + SUFFIX)).exists():  # the dialog did not ask about it
        raise CestError(f"“{named.name}” exists. Choose it by its full name to replace it.")
    return named


def show_study_dock(workspace: Workspace) -> StudyDock:
    """The viewer's study dock, in front. It shares its place with the spectrum."""
    window = main_window(workspace.viewer)
    if (study := window.findChild(StudyDock)) is None:
        study = StudyDock(workspace.viewer)
        add = workspace.viewer.window.add_dock_widget
        add(study, name="CEST study", area="bottom", tabify=True, add_vertical_stretch=False)
    dock = next(dock for dock in window.findChildren(QDockWidget) if dock.isAncestorOf(study))
    dock.show()
    dock.raise_()
    return study
