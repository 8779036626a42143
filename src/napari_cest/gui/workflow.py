"""The workflow dock: six steps, what is shown, and progress."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QLabel, QProgressBar, QWidget

from napari_cest.gui.layers import SOURCE_KEY
from napari_cest.gui.messages import error_label, say, text_label
from napari_cest.gui.opening import Opener
from napari_cest.gui.shortcuts import bind
from napari_cest.gui.spectrum import SpectrumDock, add_spectrum_dock
from napari_cest.gui.steps.correct import CorrectStep
from napari_cest.gui.steps.data import DataStep
from napari_cest.gui.steps.denoise import DenoiseStep
from napari_cest.gui.steps.export import ExportStep
from napari_cest.gui.steps.quantify import QuantifyStep
from napari_cest.gui.steps.regions import RegionsStep
from napari_cest.gui.steps.step import Step
from napari_cest.gui.welcome import Welcome, open_button
from napari_cest.gui.widgets import Choice, button, row, scrolling, single_shot, stack
from napari_cest.gui.window import main_window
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
        self.opener = Opener(workspace, self, lambda refusal: say(self.error, str(refusal)))
        self.steps: list[Step] = [
            step(workspace)
            for step in (DataStep, CorrectStep, DenoiseStep, QuantifyStep, RegionsStep, ExportStep)
        ]
        self.shown = Choice("The map or frames on the canvas.", "next map", "previous map")
        self.error, self.notice = error_label(), text_label()
        self.progress = QProgressBar()
        self._latest_progress = "Starting", 0.0
        self._ticker = QTimer(self, interval=_PROGRESS_MS, timeout=self._draw_progress)
        self._cancel = button("Cancel", session.cancel, "Stop. Finished steps are kept.", "cancel")
        text = "Update the steps that are out of date"
        self._update = button(text, session.update, "A slow denoiser waits for this.", "update")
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
        self._arrival = single_shot(self, self._adopt_layers)
        self._arrival.start()
        add_spectrum_dock(workspace)
        self._bind_keys()

    def _build(self) -> None:
        self._welcome = Welcome(lambda: self.opener)
        self._scroll = scrolling(*self.steps, spacing=2)
        opening = open_button("Open…", lambda: self.opener, self)
        self._toolbar = row(QLabel("Show"), self.shown, opening, grow=[self.shown])
        self._status = row(self.progress, self._cancel)
        policy = self._status.sizePolicy()
        policy.setRetainSizeWhenHidden(True)  # or the steps would jump at each change
        self._status.setSizePolicy(policy)
        middle = self._welcome, self._scroll
        bottom = self._update, self.notice, self._status
        stack(self, self._toolbar, self.error, *middle, *bottom, spacing=6, grow=middle)

    def _bind_keys(self) -> None:
        window, session = main_window(self.workspace.viewer), self._session
        _, _, denoise, _, regions, export = self.steps

        def in_step(step: Step, function: Callable[[], Any] = lambda: None) -> None:
            if session.recipe.cest:
                step.reveal()
                step.attempt(function)

        def in_spectrum(method: Callable[[SpectrumDock], None]) -> None:
            if spectrum := window.findChild(SpectrumDock):
                method(spectrum)

        actions: dict[str, Callable[[], Any]] = {
            "open": self.opener.browse,
            "open folder": lambda: self.opener.browse(folder=True),
            **{f"step {step.index + 1}": partial(in_step, step) for step in self.steps},
            "next map": lambda: self.shown.step(1),
            "previous map": lambda: self.shown.step(-1),
            "next denoiser": lambda: in_step(denoise, lambda: denoise.method.step(1)),
            "previous denoiser": lambda: in_step(denoise, lambda: denoise.method.step(-1)),
            "compare": lambda: in_step(denoise, denoise.compare),
            "draw tumour": lambda: in_step(regions, regions.draw_tumour),
            "mirror": lambda: in_step(regions, self.workspace.editor.mirror_tumour),
            "pin": lambda: in_spectrum(SpectrumDock.pin),
            "unpin": lambda: in_spectrum(SpectrumDock.unpin),
            "export": lambda: in_step(export, export.export),
            "update": lambda: session.update() if session.out_of_date else None,
            "cancel": session.cancel,
        }
        for name, function in actions.items():
            bind(window, self, name, function)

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
        has_scan = bool(session.recipe.cest)
        if session.runner.busy:
            say(self.error, None)
        say(self.notice, _COMPILING if session.warmup.is_compiling else None)
        self._welcome.setVisible(not has_scan)
        self._toolbar.setVisible(has_scan)
        self._scroll.setVisible(has_scan)
        if not (session.runner.busy or session.file_runner.busy):
            self._ticker.stop()
            self._status.hide()
        elif not self._ticker.isActive():
            self._ticker.start()
        self._update.setVisible(session.out_of_date)
