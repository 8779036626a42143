"""What the docks share: the recipe and its results. Layers and widgets only display them."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cest.data.errors import Answer, Cancelled, CestError
from napari_cest.data.series import CestSeries, Note
from napari_cest.denoisers.registry import DENOISERS, Denoised, run_denoiser
from napari_cest.gui.backups import digest
from napari_cest.gui.jobs import Job, Runner
from napari_cest.gui.warmup import warmup
from napari_cest.gui.widgets import single_shot
from napari_cest.io.scans import read_scan
from napari_cest.pipeline.analysis import STEP_TITLES, Analysis, StepResult, analyse
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.preparation import Prepared, prepare
from napari_cest.pipeline.preview import Preview, preview, worth_previewing
from napari_cest.pipeline.processing import DENOISING, Processed
from napari_cest.pipeline.recipe import DenoiseOptions, Display, Recipe
from napari_cest.pipeline.recipe_file import require_inputs
from napari_cest.pipeline.work import Work

_PATIENCE_MS = 400  # old results stay this long while new ones are computed, to avoid flicker
_GATHERING_MS = 200  # steps that finish within this time are shown together
_HEAD_START_S = 0.1  # for the window to draw a preview before every core is taken
# Preferences outlive a scan. What describes an acquisition does not, lest it mislabel the next.
_PREFERENCES = "denoise", "denoise_options", "asym_ppm", "fluid_suppression", "clinical_scale"


class Session(QObject):
    """``results`` holds the finished steps in order; ``error`` says why ``failed_step`` failed.

    ``answers`` are the ways out of that error. While a large scan is being computed, ``preview``
    holds the maps of its slice ``shown_slice``. ``project`` names the project that the scan is
    open in, if any. ``frame_digests`` identify the scan by its frames as the file holds them.
    ``scan_read`` gives the first step's result before anything is shown.
    """

    recipe_changed = Signal()
    results_changed = Signal()
    previewed = Signal()
    scan_read = Signal(object)
    scan_closing = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.recipe = Recipe()
        self.results: list[StepResult] = []
        self.analysis: Analysis | None = None
        self.prepared: Prepared | None = None
        self.preview: Preview | None = None
        self.shown_slice = 0
        self.error: str | None = None
        self.failed_step = 0
        self.answers: tuple[Answer, ...] = ()
        self.is_answering = False
        self.painted_mask: np.ndarray | None = None
        self.project = ""
        self.resumes_drawing = False
        self.frame_digests: tuple[str, ...] = ()
        self.opening_notes: tuple[Note, ...] = ()
        self.warmup = warmup()
        self.runner = Runner()
        self.file_runner = Runner()  # so that a change of setting cancels no export
        self._work = Work()
        self._arrived: list[StepResult] = []
        self._arrived_preview: Preview | None = None
        self._arrived_prepared: Prepared | None = None
        self._patience = single_shot(self, self._show_arrived)

    @property
    def loaded(self) -> Loaded | None:
        return self._result(Loaded)

    @property
    def fields(self) -> Fields | None:
        return self._result(Fields)

    @property
    def processed(self) -> Processed | None:
        return self._result(Processed)

    @property
    def out_of_date(self) -> bool:
        return bool(self.recipe.cest) and not (self.analysis or self.error or self.runner.busy)

    def open_scan(self, cest: str, **inputs: Any) -> None:
        kept = {name: getattr(self.recipe, name) for name in _PREFERENCES}
        self.open_recipe(Recipe.parse({**kept, **inputs, "cest": cest}), resume=True)

    def open_recipe(
        self, recipe: Recipe, *notes: Note, project: str = "", resume: bool | None = None
    ) -> None:
        """Start afresh, reading every file again.

        With ``resume``, the regions and the mask return as they were last drawn on these inputs.
        By default they do, unless there is a ``project`` or the recipe names regions or a mask.
        """
        self.scan_closing.emit()
        self.recipe, self.opening_notes, self.project = recipe, notes, project
        is_exact = bool(project or recipe.rois or recipe.mask)
        self.resumes_drawing = not is_exact if resume is None else resume
        self.painted_mask, self.frame_digests, self._work = None, (), Work()
        self._arrived, self._arrived_preview, self._arrived_prepared = [], None, None
        self.error, self.answers = None, ()
        self._show_arrived()
        self.recipe_changed.emit()
        self.update(wait_if_slow=True)

    def change(self, **changes: Any) -> None:
        """Change settings and follow them. Raises ``CestError`` for invalid ones."""
        if "cest" in changes:
            if changes["cest"] and changes["cest"] != self.recipe.cest:
                self.open_scan(**changes)
            return
        recipe = self.recipe.with_inputs(**changes)
        if recipe == self.recipe and not ("mask" in changes and self.painted_mask is not None):
            return
        if "mask" in changes:
            self.painted_mask = None
        self.recipe = recipe
        self.recipe_changed.emit()
        if changes.keys() <= Display.model_fields.keys():
            self.analysis = self._as_displayed(self.analysis)
            self.results_changed.emit()
            return
        self.update(wait_if_slow=changes.keys().isdisjoint(DenoiseOptions.model_fields))

    def answer(self, settings: dict[str, Any]) -> None:
        """Change the settings of an ``Answer``. Meanwhile, ``is_answering`` is set."""
        self.is_answering = True
        try:
            self.change(**self.recipe.answered(settings))
        finally:
            self.is_answering = False

    def adopt(self, name: str, options: dict[str, Any], z: CestSeries, denoised: Denoised) -> None:
        """Change to a denoiser whose result for ``z`` is already known."""
        self._work.remember(denoised, run_denoiser, z, name, options)
        self.change(denoise=name, denoise_options=options)

    def paint_mask(self, mask: np.ndarray) -> None:
        self.painted_mask = mask
        self.recipe_changed.emit()
        self.update(wait_if_slow=True)

    def update(self, *, wait_if_slow: bool = False) -> None:
        """Compute what is missing. With ``wait_if_slow``, stop before a slow denoiser."""
        recipe, work, mask = self.recipe, self._work, self.painted_mask
        if not recipe.cest:
            return
        index = self.shown_slice if self.loaded else None  # else no slice is shown yet
        is_identified = bool(self.frame_digests)
        denoiser = DENOISERS.get(recipe.denoise)
        must_wait = wait_if_slow and denoiser is not None and not denoiser.quick

        def run(job: Job) -> Analysis:
            def progress(label: str, fraction: float) -> None:
                if must_wait and label == DENOISING:
                    raise Cancelled
                job.progress(label, fraction)

            self.warmup.wait(job)
            work.progress, arrive = progress, partial(job.post, self._arrive)
            require_inputs(recipe)
            if not is_identified:
                scan = work("Reading", read_scan, recipe.cest)  # the analysis reuses it
                job.post(setattr, self, "frame_digests", tuple(map(digest, scan.frames)))
            prepared = prepare(recipe.inputs, work=work, mask=mask, on_step=arrive)
            job.post(setattr, self, "_arrived_prepared", prepared)
            if index is not None and worth_previewing(prepared.z, index):
                with suppress(Cancelled):  # the whole run stops there too, and keeps its steps
                    if first := preview(prepared, recipe.settings, work, index, on_step=arrive):
                        job.post(self._show_preview, first)
                        job.cancelled.wait(_HEAD_START_S)
            return analyse(recipe, work=work, mask=mask, on_step=arrive)

        self._arrived, self._arrived_preview, self._arrived_prepared = [], None, None
        self.error, self.answers = None, ()
        self._patience.start(_PATIENCE_MS)
        self.runner.start(run, self._finish, self._stop)

    def cancel(self) -> None:
        self.file_runner.cancel()
        if self.runner.busy:
            self.runner.cancel()
            self._stop(Cancelled())

    def close(self) -> None:
        """Stop without showing anything more, as the viewer is going."""
        self._patience.stop()
        self.file_runner.cancel()
        self.runner.cancel()

    def _result(self, kind: type) -> Any:
        return next((result for result in self.results if isinstance(result, kind)), None)

    def _arrive(self, result: StepResult) -> None:
        if any(result is earlier for earlier in self._arrived):
            return
        self._arrived.append(result)
        if isinstance(result, Loaded):
            self.scan_read.emit(result)
        if not self._patience.isActive():
            self._patience.start(_GATHERING_MS)

    def _show_preview(self, first: Preview) -> None:
        self.preview = self._arrived_preview = first
        self.previewed.emit()

    def _finish(self, analysis: Analysis) -> None:
        self._arrived_preview = None
        self._show_arrived(self._as_displayed(analysis))

    def _as_displayed(self, analysis: Analysis | None) -> Analysis | None:
        """With the present display options, which may have changed since it was computed."""
        if analysis is None or analysis.recipe.display == self.recipe.display:
            return analysis
        return replace(analysis, recipe=analysis.recipe.replace(**dict(self.recipe.display)))

    def _stop(self, reason: Exception) -> None:
        self.error = None if isinstance(reason, Cancelled) else str(reason)
        self.failed_step = len(self._arrived)
        if getattr(reason, "option", "") in ("t1", "quantify"):  # refused ahead of their step
            self.failed_step = STEP_TITLES.index("Quantify")
        self.answers = reason.answers if isinstance(reason, CestError) else ()
        self._arrived_preview = None
        self._show_arrived()

    def _show_arrived(self, analysis: Analysis | None = None) -> None:
        self._patience.stop()
        self.results, self.analysis = list(self._arrived), analysis
        self.prepared, self.preview = self._arrived_prepared, self._arrived_preview
        self.results_changed.emit()
