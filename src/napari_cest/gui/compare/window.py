"""Tick methods, see them side by side with their scores, and adopt one."""

from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QApplication, QCheckBox, QFormLayout, QProgressBar, QSplitter, QWidget

from napari_cest.comparison.export import REPORT, export_comparison
from napari_cest.comparison.options import CompareOptions
from napari_cest.comparison.recommendation import recommend
from napari_cest.comparison.trials import BASELINE, Comparison, may_train, method_label
from napari_cest.comparison.views import score_columns, shift_columns
from napari_cest.data.errors import CestError
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui.compare.comparer import Comparer
from napari_cest.gui.compare.scores import ScoreTable
from napari_cest.gui.compare.viewing import Viewing
from napari_cest.gui.forms import Form
from napari_cest.gui.jobs import Job, Runner
from napari_cest.gui.messages import SMALL_STYLE, error_label, say, text_label
from napari_cest.gui.shortcuts import bind
from napari_cest.gui.widgets import (
    button,
    choose_path,
    column,
    reveal,
    row,
    scrolling,
    stack,
    tooltip,
)
from napari_cest.gui.window import main_window
from napari_cest.gui.workspace import Workspace
from napari_cest.io.folder_export import WouldOverwrite

_ADVICE_STYLE = "background: rgba(86, 180, 233, 40); border-left: 3px solid #56B4E9; padding: 4px"
_SIDE_PIXELS = 235


class CompareWindow(QWidget):
    """A window of its own: tiles need room, and the viewer's layers stay as they are."""

    def __init__(self, workspace: Workspace, comparer: Comparer) -> None:
        super().__init__(main_window(workspace.viewer), Qt.WindowType.Window)
        self.setWindowTitle("Compare denoisers")
        self._workspace, self.comparer, self.export_runner = workspace, comparer, Runner()
        self._shown: Comparison | None = None
        self._best: str | None = None
        self._folder, self._refusal = Path(), ""
        self.boxes = {name: self._box(name) for name in DENOISERS}
        self.form, self.viewing = Form(CompareOptions), Viewing(workspace.viewer)
        self.table, self.progress = ScoreTable(), QProgressBar()
        self.advice, self.error = text_label(_ADVICE_STYLE), error_label()
        self.notes = text_label(SMALL_STYLE)
        self._use = button("Use ★", self._use_best, "Denoise with the recommended method.")
        self._cancel = button("Cancel", self._stop, "Stop. Finished methods are kept.", "cancel")
        self._continue = button("Continue", comparer.resume, "Try the methods that are left.")
        self._export = button("Export…", self._choose_folder, "Write scores.csv and a report.")
        again, tip = partial(self._write, True), "Overwrite the files named above."
        self._replace = button("Replace them and export", again, tip)
        self._report = button(
            "Open the report", lambda: reveal(self._folder / REPORT), "In your browser."
        )
        self._build()

        comparer.changed.connect(self._refresh)
        for runner in (comparer.runner, self.export_runner):
            runner.progressed.connect(self._show_progress)
            runner.busy_changed.connect(self._show_state)
            self.destroyed.connect(runner.cancel)
            QApplication.instance().aboutToQuit.connect(runner.cancel)
        self.form.edited.connect(self._edit_option)
        self.viewing.view_changed.connect(self._fill_table)
        self.viewing.grid.adopted.connect(comparer.adopt)
        workspace.drawing.changed.connect(self._follow_regions)
        bind(self, self, "next map", partial(self.viewing.view.step, 1))
        bind(self, self, "previous map", partial(self.viewing.view.step, -1))
        bind(self, self, "cancel", self._stop)
        QShortcut(QKeySequence.StandardKey.Close, self).activated.connect(self.close)

    def _box(self, name: str) -> QCheckBox:
        box = QCheckBox(method_label(name, {}), styleSheet="QCheckBox { padding: 0 }")
        training = "On a new protocol, it first trains for minutes. " if may_train(name) else ""
        box.setToolTip(tooltip(training + (DENOISERS[name].citation or "The scan as it is.")))
        box.clicked.connect(partial(self.comparer.tick, name))
        return box

    def _build(self) -> None:
        self.form.layout().setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
        self.form.setContentsMargins(0, 6, 0, 0)
        choices = scrolling(*self.boxes.values(), self.form, self.notes, spacing=1)
        self._status = row(self.progress, self._cancel)
        side = column(choices, self._status, self._continue, spacing=6, grow=[choices])
        side.setFixedWidth(_SIDE_PIXELS)
        panes = QSplitter(Qt.Orientation.Vertical)
        for pane, share in ((self.viewing, 300), (self.viewing.spectra, 130), (self.table, 150)):
            panes.addWidget(pane)
            panes.setStretchFactor(panes.count() - 1, share)
        panes.setSizes([320, 130, 170])
        buttons = self._use, self._replace, self._report, self._export
        footer = row(self.advice, *buttons, grow=[self.advice])
        main = column(self.error, panes, footer, spacing=6, grow=[panes])
        stack(self, row(side, main, grow=[main]))
        self.setContentsMargins(6, 6, 6, 6)
        self._replace.hide()
        self._report.hide()
        screen = self.screen().availableGeometry()
        self.resize(min(1500, screen.width() - 20), min(950, screen.height() - 50))

    def open(self) -> None:
        self.showNormal()
        self.raise_()
        self.activateWindow()
        self.comparer.resume()
        self._follow_regions()

    def closeEvent(self, event: Any) -> None:
        self.comparer.pause()

    def _refresh(self) -> None:
        comparer, comparison = self.comparer, self.comparer.comparison
        self.form.show_values(comparer.options)
        for name, box in self.boxes.items():
            box.setChecked(name in comparer.ticked)
            failed = comparison is not None and name in comparison.refusals
            state = " …" if name in comparer.pending else " ✖" if failed else ""
            box.setText(method_label(name, {}) + state)
        if _content(comparison) != _content(self._shown):
            self._shown, self._refusal = comparison, ""
            self._best = recommend(comparison).method if comparison else None
            self._replace.hide()
            self._report.hide()
            self.viewing.show_comparison(comparison, self._workspace.drawing.labels)
            self._fill_table()
        self.viewing.grid.mark(self._workspace.session.recipe.denoise, self._best)
        self._show_words()
        self._show_state()

    def _show_words(self) -> None:
        comparison, left = self._shown, len(self.comparer.pending)
        failures = comparison.refusals.items() if comparison else ()
        problems = [f"{method_label(name, {})} did not run: {why}" for name, why in failures]
        errors = filter(None, [self._refusal, self.comparer.error, *problems])
        say(self.error, "\n".join(errors), CompareOptions)
        if comparison is None:
            session = self._workspace.session
            text = "Results appear here as they finish." if left else "Tick the methods to compare."
            is_stuck = not (session.prepared or session.runner.busy)
            say(self.advice, "First answer what the steps ask." if is_stuck else text)
            say(self.notes, None)
            return
        warnings = [f"⚠ {note.text}" for note in comparison.notes if note.warning]
        so_far = f"So far, with {left} to come: " if left else ""
        reason = so_far + recommend(comparison).reason
        has_rival = comparison.trials.keys() - {BASELINE}
        say(
            self.advice,
            "\n".join([reason if has_rival else "No denoiser has a result yet.", *warnings]),
        )
        say(self.notes, "\n".join(f"• {n.text}" for n in comparison.notes if not n.warning))

    def _show_state(self) -> None:
        comparer = self.comparer
        busy = comparer.runner.busy or self.export_runner.busy
        self._status.setVisible(busy)
        self._continue.setVisible(comparer.is_paused and bool(comparer.pending) and not busy)
        self._use.setEnabled(self._best not in (None, self._workspace.session.recipe.denoise))
        self._export.setEnabled(bool(self._shown and self._shown.trials))

    def _show_progress(self, label: str, fraction: float) -> None:
        self.progress.setFormat(label.partition(":")[0])
        self.progress.setToolTip(label)
        self.progress.setValue(round(100 * fraction))

    def _fill_table(self) -> None:
        comparison, columns = self._shown, []
        if comparison is not None:
            columns, maps = score_columns(comparison), comparison.baseline.maps
            view = self.viewing.view.currentData()
            if name := view if view in maps else next(iter(maps), None):
                columns[5:5] = shift_columns(comparison, name, self._workspace.drawing.labels)
        self.table.fill(comparison, columns, self._best)

    def _follow_regions(self) -> None:
        self._report.hide()
        if self.isVisible():
            self.viewing.show_regions(self._workspace.drawing.labels)
            self._fill_table()

    def _edit_option(self, name: str, value: Any) -> None:
        self._refusal = ""
        try:
            self.comparer.change(**{name: value})
        except CestError as refusal:
            self._refuse(refusal)

    def _refuse(self, refusal: Exception) -> None:
        self._refusal = str(refusal)
        self._replace.setVisible(isinstance(refusal, WouldOverwrite))
        self._refresh()

    def _stop(self) -> None:
        self.export_runner.cancel()
        self.comparer.pause()

    def _use_best(self) -> None:
        if self._best is not None:
            self.comparer.adopt(self._best)

    def _choose_folder(self) -> None:
        if path := choose_path(self, "Folder for the comparison", folder=True):
            self._folder = Path(path)
            self._write(False)

    def _write(self, overwrite: bool) -> None:
        comparison, folder, labels = self._shown, self._folder, self._workspace.drawing.labels
        if comparison is None:
            return

        def write(job: Job) -> None:
            progress = partial(job.progress, "Exporting")
            export_comparison(comparison, folder, labels, overwrite=overwrite, progress=progress)

        def done(_: None) -> None:
            is_current = comparison is self._shown and labels is self._workspace.drawing.labels
            self._report.setVisible(is_current)

        self._refusal = ""
        self._replace.hide()
        self._show_words()
        self.export_runner.start(write, done, self._refuse)


def _content(comparison: Comparison | None) -> tuple[Any, ...]:
    """Equal for two comparisons that show the same."""
    if comparison is None:
        return ()
    return comparison.baseline, comparison.trials, comparison.refusals, comparison.recipe.display
