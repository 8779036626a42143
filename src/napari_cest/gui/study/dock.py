"""The study dock: the scans with their states, beside the tests across subjects."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDockWidget, QHBoxLayout, QMenu, QProgressBar, QSplitter, QWidget
from superqt import QElidingLabel

from napari_cest.gui.jobs import guarded
from napari_cest.gui.messages import Answers, error_label, say
from napari_cest.gui.shortcuts import bind
from napari_cest.gui.study.commands import Commands
from napari_cest.gui.study.results import ResultsPane
from napari_cest.gui.study.state import study_of
from napari_cest.gui.study.subjects import SubjectList
from napari_cest.gui.widgets import button, menu_button, reveal, row, single_shot, stack, tooltip
from napari_cest.gui.window import DOCK_MARGINS, WORKFLOW, main_window
from napari_cest.gui.workspace import Workspace, workspace_of
from napari_cest.io.folder_export import WouldOverwrite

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
        self.commands = Commands(workspace, self.subjects)
        self.error, self._answers = error_label(), Answers(QHBoxLayout)
        self.status, self.progress = QElidingLabel(), QProgressBar(maximumHeight=20)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        run = partial(self.attempt, state.run)
        self._run = button("Run", run, "Analyse what changed, and test.")
        again = partial(self.attempt, partial(state.run, overwrite=True))
        self._replace = button("Replace them and run", again, "Overwrite the files named above.")
        self._cancel = button("Cancel", state.runner.cancel, "Stop. Finished scans are kept.")
        self._report = button(
            "Report", lambda: reveal(state.out / "report.html"), "Open it in your browser."
        )
        self._soon = single_shot(self, self.refresh, _REFRESH_MS)
        self._build()
        state.changed.connect(self._soon.start)
        state.refused.connect(self._show_message)
        state.warned.connect(self._show_message)
        state.row_opened.connect(self._need_workflow)
        state.runner.busy_changed.connect(self.refresh)
        state.runner.progressed.connect(self._show_progress)
        self._answers.chosen.connect(partial(self.attempt, self.commands.answer))
        self.subjects.chosen.connect(self._open_row)
        self.subjects.edited.connect(partial(self.attempt, self.commands.set_rows))
        self.results.picked.connect(self._open_subject)
        self._replace.hide()
        self.refresh()

    def _build(self) -> None:
        self.menus: dict[str, QMenu] = {}
        buttons = []
        for title, entries in self.commands.menus().items():
            menu = self.menus[title] = QMenu(self)
            for text, function in entries.items():
                menu.addAction(text, partial(self.attempt, function))
            buttons.append(menu_button(f"{title} ▾", menu, _MENU_TIPS[title]))
        alone = self.menus["Selected"].addAction("Change settings for the open scan only")
        alone.setCheckable(True)
        alone.toggled.connect(partial(setattr, self.state, "alone"))
        for arrow, by, key in (("◀", -1, "previous scan"), ("▶", 1, "next scan")):
            step = button(arrow, partial(self.attempt, self._step, by), f"Open the {key}.", key)
            bind(main_window(self._workspace.viewer), self, key, step.click)
            buttons.append(step)
        middle = self.status, self.progress
        toolbar = row(*buttons, *middle, self._cancel, self._run, self._report, grow=middle)
        halves = QSplitter()
        halves.addWidget(self.subjects)
        halves.addWidget(self.results)
        halves.setSizes(_SHARES)
        self.results.view.currentIndexChanged.connect(
            lambda page: halves.setSizes(_SHARES_FOR_TEXT if page else _SHARES)
        )
        question = self.error, self._answers, self._replace
        stack(self, toolbar, *question, halves, spacing=3, grow=[halves])
        self.setContentsMargins(*DOCK_MARGINS)

    def attempt(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._show_message("")
        guarded(function, self._show_message)(*arguments)

    def refresh(self) -> None:
        state, busy = self.state, self.state.runner.busy
        self.subjects.show_study(state)
        result = state.outcomes.result
        if result and result.refusal:  # its scans' results were found, but it has no tests
            result = None
        self.results.show_result(result)
        is_asking = not (self._answers.isHidden() and self._replace.isHidden())
        self.results.setVisible(result is not None and not is_asking)
        for widget in (self.progress, self._cancel):
            widget.setVisible(busy)
        for widget in (self.status, self._run):
            widget.setVisible(not busy)
        self._run.setEnabled(bool(state.study.rows))
        self._report.setEnabled(bool(result and not result.kept_earlier) and not busy)
        self.status.setText(self._status_text())
        self.status.setToolTip(tooltip(str(state.path)))

    def _status_text(self) -> str:
        state, result = self.state, self.state.outcomes.result
        if result and result.kept_earlier and not result.refusal:
            return "⚠ Every scan failed. The earlier results were kept"
        if state.outcomes.is_out_of_date(state.study):
            return "⚠ The results are out of date"
        if result and result.failed:
            return f"⚠ Failed scans: {len(result.failed)}"
        if not state.study.rows:
            return "Add scans, or try the tutorial"
        return state.path.stem if state.is_named else "Unsaved study, backed up"

    def _step(self, by: int) -> None:
        if count := len(self.state.study.rows):
            current = self.state.current
            self.state.open_row(0 if current is None else (current + by) % count)

    def _open_row(self, index: int) -> None:
        if index != self.state.current:
            self.attempt(self.state.open_row, index)

    def _open_subject(self, subject: str, condition: str) -> None:
        for index, scan in enumerate(self.state.study.rows):
            if (scan.subject, scan.condition) == (subject, condition) and not scan.excluded:
                self._open_row(index)
                self._workspace.display.show(self.results.map.currentData())
                return

    def _need_workflow(self) -> None:
        """An open scan needs the workflow dock, which napari adds as its Plugins menu does."""
        viewer = self._workspace.viewer
        if main_window(viewer).findChild(QWidget, WORKFLOW) is None:
            _, workflow = viewer.window.add_plugin_dock_widget("napari-cest", WORKFLOW)
            workflow.loaded.connect(partial(show_study_dock, self._workspace))  # over the spectrum

    def _show_message(self, message: Exception | str) -> None:
        say(self.error, str(message))
        self._answers.offer(getattr(message, "answers", ()))
        self._replace.setVisible(isinstance(message, WouldOverwrite))
        self._soon.start()  # a question hides the results, and a refused entry goes back

    def _show_progress(self, label: str, fraction: float) -> None:
        self.progress.setFormat(f"{label}…")
        self.progress.setValue(round(100 * fraction))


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
