"""The comparison behind the window. It holds results for the session's present settings only."""

from dataclasses import replace
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cest.comparison.options import CompareOptions
from napari_cest.comparison.trials import (
    Comparison,
    Methods,
    default_methods,
    method_label,
    quickest_first,
    run_trials,
)
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui.jobs import Job, Runner
from napari_cest.gui.session import Session
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.recipe import Display, Recipe
from napari_cest.pipeline.work import Work


class Comparer(QObject):
    """Works from ``resume`` until ``pause``, and follows the session's settings meanwhile.

    A method runs with the options that it last had in the Denoise step.
    """

    changed = Signal()

    def __init__(self, session: Session, method_options: Methods) -> None:
        super().__init__()
        self._session = session
        self.runner = Runner()
        self.options = CompareOptions()
        self.ticked: set[str] = set()
        self.running: str | None = None
        self.error: str | None = None
        self.is_paused = True
        self._method_options = dict(method_options)
        self._settings: tuple[Recipe, np.ndarray | None] = Recipe(), None
        self._inputs: Prepared | None = None
        self._known: Comparison | None = None
        self._work = Work()
        self._worked_on: Loaded | None = None
        session.scan_closing.connect(self._forget_scan)
        session.recipe_changed.connect(self._follow_recipe)
        session.results_changed.connect(self._follow_results)
        self._follow_recipe()
        self._follow_results()

    @property
    def comparison(self) -> Comparison | None:
        """The ticked methods that have finished, in the order of the list."""
        if (known := self._known) is None:
            return None
        names = [name for name in DENOISERS if name in self.ticked]
        return replace(
            known,
            recipe=known.recipe.replace(**dict(self._session.recipe.display)),
            trials={name: known.trials[name] for name in names if name in known.trials},
            refusals={name: known.refusals[name] for name in names if name in known.refusals},
        )

    @property
    def pending(self) -> Methods:
        done = {*self._known.trials, *self._known.refusals} if self._known else set()
        names = (name for name in DENOISERS if name in self.ticked - done)
        return {name: self._method_options.get(name, {}) for name in names}

    def tick(self, name: str, ticked: bool) -> None:
        self.ticked = self.ticked | {name} if ticked else self.ticked - {name}
        if name == self.running or (self._known and name in self._known.refusals):
            self._drop(name)  # so that ticking it again tries again
        self.is_paused &= not ticked
        self._proceed()

    def change(self, **changes: Any) -> None:
        """Change how methods are scored. Raises ``CestError`` for invalid options."""
        self.options = self.options.replace(**changes)
        self._discard()
        self.resume()

    def resume(self) -> None:
        self.is_paused, self.error = False, None
        self._proceed()

    def pause(self) -> None:
        self.is_paused = True
        self._halt()
        self.changed.emit()

    def adopt(self, name: str) -> None:
        if (known := self._known) and (trial := {"none": known.baseline, **known.trials}.get(name)):
            self._session.adopt(name, trial.options, known.loaded.z, trial.denoised)

    def _forget_scan(self) -> None:
        self.options, self.ticked = self.options.replace(truth=None), set()
        self._inputs, self._worked_on, self._work = None, None, Work()
        self._discard()
        self.changed.emit()

    def _follow_recipe(self) -> None:
        recipe, mask = self._session.recipe, self._session.painted_mask
        shared = recipe.replace(denoise="none", denoise_options={}, rois=None, **dict(Display()))
        if shared != self._settings[0] or mask is not self._settings[1]:
            self._settings, self._inputs = (shared, mask), None
            self._discard()
        if recipe.denoise_options != self._method_options.get(recipe.denoise, {}):
            self._method_options[recipe.denoise] = recipe.denoise_options
            self._drop(recipe.denoise)
        self._proceed()

    def _follow_results(self) -> None:
        if self._inputs is None and (prepared := self._session.prepared):
            self._inputs, loaded = prepared, prepared.loaded
            if self._worked_on is None:
                self.ticked = {*default_methods(loaded.z), self._session.recipe.denoise}
            if self._worked_on is None or self._worked_on.z is not loaded.z:
                self._worked_on, self._work = loaded, Work()
        self._proceed()

    def _drop(self, name: str) -> None:
        if name == self.running:
            self._halt()
        if known := self._known:
            trials = {key: trial for key, trial in known.trials.items() if key != name}
            refusals = {key: why for key, why in known.refusals.items() if key != name}
            self._known = replace(known, trials=trials, refusals=refusals)

    def _discard(self) -> None:
        self._known = self.error = None
        self._halt()

    def _halt(self) -> None:
        self.running = None
        self.runner.cancel()

    def _proceed(self) -> None:
        """Start the next method. One job for each lets ticks change without losing work."""
        is_free = not (self.is_paused or self.error or self.running)
        if is_free and self._inputs and self.pending:
            self._start(self._inputs)
        self.changed.emit()

    def _start(self, prepared: Prepared) -> None:
        name = self.running = quickest_first(self.pending)[0]
        methods, label = {name: self.pending[name]}, method_label(name, {})
        work, recipe, options = self._work, self._settings[0], self.options
        is_first, run_bytes = self._known is None, prepared.z.values.nbytes * len(self.ticked)

        def run(job: Job) -> Comparison:
            if is_first:  # of these settings: the results of older ones may go
                work.finish_run(run_bytes)
                work.start_run()
            work.progress = lambda stage, fraction: job.progress(f"{label}: {stage}", fraction)
            return run_trials(work, recipe, prepared, methods, options)

        self.runner.start(run, self._arrive, self._fail)

    def _arrive(self, new: Comparison) -> None:
        old = self._known or new
        trials, refusals = old.trials | new.trials, old.refusals | new.refusals
        self._known, self.running = replace(new, trials=trials, refusals=refusals), None
        self._proceed()

    def _fail(self, refusal: Exception) -> None:
        self.error, self.running = str(refusal), None
        self.changed.emit()
