"""The workflow dock: six steps, what is shown, and progress."""

from functools import partial
from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QLabel, QProgressBar, QScrollArea, QVBoxLayout, QWidget

from napari_cest.gui.forms import Choice, button, row
from napari_cest.gui.layers import SOURCE_KEY
from napari_cest.gui.opening import Opener
from napari_cest.gui.shortcuts import install_shortcuts
from napari_cest.gui.spectrum import add_spectrum_dock
from napari_cest.gui.steps.correct import CorrectStep
from napari_cest.gui.steps.data import DataStep
from napari_cest.gui.steps.denoise import DenoiseStep
from napari_cest.gui.steps.export import ExportStep
from napari_cest.gui.steps.quantify import QuantifyStep
from napari_cest.gui.steps.regions import RegionsStep
from napari_cest.gui.steps.step import Step, error_label, say, text_label
from napari_cest.gui.welcome import MARGINS, Welcome, open_button
from napari_cest.gui.workspace import workspace_of

_PROGRESS_MS = 250  # each step of the bar redraws the window, which would slow the work
_COMPILING = (
    "Compiling the fits for this computer. That is needed once after installing, and takes "
    "about 15 seconds. You can open a scan meanwhile."
)


class WorkflowDock(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.workspace = workspace = workspace_of(napari_viewer)
        self._session = session = workspace.session
        self.opener = Opener(workspace, self, self._refuse)
        self.steps: list[Step] = [
            step(workspace)
            for step in (DataStep, CorrectStep, DenoiseStep, QuantifyStep, RegionsStep, ExportStep)
        ]
        self.shown = Choice("The map or frames on the canvas.", "next map", "previous map")
        self.error, self.notice = error_label(), text_label()
        self.progress = QProgressBar()
        self.progress.setRange(0, 100)
        self._latest_progress = "Starting", 0.0
        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._draw_progress)
        self._cancel = button("Cancel", session.cancel, "Stop. Finished steps are kept.", "cancel")
        self._update = button(
            "Update the steps that are out of date",
            session.update,
            "A slow denoiser waits for this.",
            "update",
        )
        self._build()

        self.shown.currentIndexChanged.connect(self._choose_view)
        for step in self.steps:
            step.toggled.connect(partial(self._toggle, step))
            step.refresh()
        for runner in (session.runner, session.file_runner):
            runner.progressed.connect(self._note_progress)
            runner.busy_changed.connect(self._show_state)
        session.results_changed.connect(self._show_state)
        session.warmup.changed.connect(self._show_state)
        session.results_changed.connect(self._reveal_failure)
        workspace.display.changed.connect(self._show_views)
        workspace.viewer.layers.events.inserted.connect(self._adopt_soon)
        self._show_state()
        self._toggle(self.steps[0])
        workspace.display.changed.emit()
        self._arrival = QTimer(self)
        self._arrival.setSingleShot(True)
        self._arrival.timeout.connect(self._adopt_layers)
        self._arrival.start()
        add_spectrum_dock(workspace)
        install_shortcuts(self)

    def _build(self) -> None:
        self._welcome = Welcome(lambda: self.opener)
        steps = QWidget()
        column = QVBoxLayout(steps)
        column.setContentsMargins(0, 0, 2, 0)
        column.setSpacing(2)
        for step in self.steps:
            column.addWidget(step)
        column.addStretch()
        self._scroll = QScrollArea()
        self._scroll.setWidget(steps)
        self._scroll.setWidgetResizable(True)
        self._scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._scroll.setFrameShape(QScrollArea.Shape.NoFrame)

        opening = open_button("Open…", lambda: self.opener, self)
        self._toolbar = row(QLabel("Show"), self.shown, opening)
        self._toolbar.layout().setStretch(1, 1)
        self._status = row(self.progress, self._cancel)
        policy = self._status.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # or the steps would jump at each change
        self._status.setSizePolicy(policy)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(*MARGINS)
        for widget in (self._toolbar, self.error, self._welcome, self._scroll, self._update):
            layout.addWidget(widget, int(widget in (self._welcome, self._scroll)))
        layout.addWidget(self.notice)
        layout.addWidget(self._status)

    def open(self, paths: list[str]) -> None:
        say(self.error, None)
        self.opener.open(paths)

    def _adopt_soon(self, event: Any) -> None:
        if SOURCE_KEY in event.value.metadata:
            self._arrival.start()

    def _adopt_layers(self) -> None:
        """Take over the last scan that our reader or the sample menu added as a plain layer."""
        layers = self.workspace.viewer.layers
        if plain := [layer for layer in layers if SOURCE_KEY in layer.metadata]:
            inputs = plain[-1].metadata[SOURCE_KEY]
            layers.remove(plain[-1])
            self._session.open_scan(**inputs)

    def _refuse(self, refusal: Exception) -> None:
        say(self.error, str(refusal))

    def _toggle(self, chosen: Step) -> None:
        """One step is open at a time, so that it fits a laptop's screen."""
        for step in self.steps:
            step.expand(step is chosen and step.body.isHidden())

    def _reveal_failure(self) -> None:
        for step in self.steps:
            if step.has_failed and step.body.isHidden():
                self._toggle(step)

    def _choose_view(self) -> None:
        self.workspace.display.show(self.shown.currentData())

    def _show_views(self) -> None:
        self.shown.offer(self.workspace.display.choices, self.workspace.display.shown)

    def _note_progress(self, label: str, fraction: float) -> None:
        self._latest_progress = label, fraction

    def _draw_progress(self) -> None:
        label, fraction = self._latest_progress
        self.progress.setFormat(f"{label}…")
        self.progress.setValue(round(100 * fraction))
        self._status.show()

    def _show_state(self) -> None:
        session = self._session
        has_scan, busy = bool(session.recipe.cest), session.runner.busy or session.file_runner.busy
        if session.runner.busy:
            say(self.error, None)
        say(self.notice, _COMPILING if session.warmup.is_compiling else None)
        self._welcome.setVisible(not has_scan)
        self._toolbar.setVisible(has_scan)
        self._scroll.setVisible(has_scan)
        if not busy:
            self._ticker.stop()
            self._status.hide()
        elif not self._ticker.isActive():
            self._ticker.start(_PROGRESS_MS)
        self._update.setVisible(session.out_of_date)
