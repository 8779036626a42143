"""The whole analysis of one scan. The dock, the API and the commands all call ``analyse``."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from napari_cest.data.blas import serial_blas
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.pipeline.fields import Fields, fields_step
from napari_cest.pipeline.loading import Loaded, load_step
from napari_cest.pipeline.processing import Processed, other_powers, process_step
from napari_cest.pipeline.quantification import Quantified, basis_step, quantify_step
from napari_cest.pipeline.recipe import Recipe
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
        flags = self.processed.b1_extrapolated
        return (
            self.quantified.maps | self.fields.maps | ({"b1_extrapolated": flags} if flags else {})
        )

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


@serial_blas()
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
    work = work or Work()
    work.start_run()
    loaded = load_step(work, recipe, mask=mask)
    on_step(loaded)
    fields = fields_step(work, loaded, recipe)
    on_step(fields)
    scans = loaded.normalization, *other_powers(work, loaded, fields, recipe)
    processed = process_step(work, [scan.series for scan in scans], fields, recipe)
    on_step(processed)
    basis = basis_step(work, loaded, fields, recipe)
    quantified = quantify_step(work, processed, basis, recipe)
    if recipe.uncertainty:
        errors = work("Simulating repeat scans", bootstrap, scans, fields, basis, recipe)
        maps = quantified.maps | errors.where_known(quantified.maps)
        notes = quantified.notes + errors.notes
        quantified = replace(quantified, maps=maps, notes=notes, z_se=errors.z_se)
    on_step(quantified)
    work.finish_run(loaded.raw.values.nbytes)
    return Analysis(recipe, loaded, fields, processed, quantified, mask is not None)
