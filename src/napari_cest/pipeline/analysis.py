"""The whole analysis of one scan. The dock, the API and the commands all call ``analyse``."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.pipeline.computation import compute
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.preparation import prepare
from napari_cest.pipeline.processing import Processed
from napari_cest.pipeline.quantification import Quantified, in_order
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import require_inputs
from napari_cest.pipeline.uncertainty import bootstrap
from napari_cest.pipeline.work import Work

StepResult = Loaded | Fields | Processed | Quantified
STEP_TITLES = "Data", "Correct", "Denoise", "Quantify"


def headline(summary: str, notes: Iterable[Note]) -> str:
    """A step's result in one line, led by whatever was given and went unused."""
    unused = ", ".join(dict.fromkeys(note.unused for note in notes if note.unused))
    return f"{unused} unused; {summary}" if unused else summary


@dataclass(frozen=True, eq=False)
class Analysis:
    """Each step's result. ``mask_painted`` says that no file holds the mask that was used."""

    recipe: Recipe
    loaded: Loaded
    fields: Fields
    processed: Processed
    quantified: Quantified
    mask_painted: bool = False

    @property
    def z(self) -> CestSeries:
        """The processed Z-spectra."""
        return self.processed.z

    @cached_property
    def maps(self) -> dict[str, Map]:
        """Every map, named like its file."""
        maps = self.quantified.maps | self.fields.maps
        if flags := self.processed.b1_extrapolated:
            maps["b1_extrapolated"] = flags
        return in_order(maps)

    @property
    def steps(self) -> dict[str, StepResult]:
        results = self.loaded, self.fields, self.processed, self.quantified
        return dict(zip(STEP_TITLES, results, strict=True))

    @property
    def headlines(self) -> dict[str, str]:
        return {title: headline(step.summary, step.notes) for title, step in self.steps.items()}

    @property
    def notes(self) -> tuple[Note, ...]:
        """All that was inferred, checked or left out."""
        return tuple(note for step in self.steps.values() for note in step.notes)


def analyse(
    recipe: Recipe,
    *,
    work: Work | None = None,
    mask: np.ndarray | None = None,
    on_step: Callable[[StepResult], None] = lambda result: None,
) -> Analysis:
    """Follow ``recipe``. Pass the same ``work`` again to recompute only what changed.

    ``mask`` takes the place of the recipe's. ``on_step`` receives each step as it finishes.
    """
    require_inputs(recipe)
    work = work or Work()
    work.start_run()
    prepared = prepare(recipe.inputs, work=work, mask=mask, on_step=on_step)
    processed, quantified = compute(prepared, recipe.settings, work=work, on_step=on_step)
    if recipe.uncertainty:
        errors = work("Simulating repeat scans", bootstrap, prepared, recipe.settings)
        quantified = errors.added_to(quantified)
    on_step(quantified)
    loaded, fields = prepared.loaded, prepared.fields
    work.finish_run(loaded.raw.values.nbytes)
    return Analysis(recipe, loaded, fields, processed, quantified, mask is not None)
