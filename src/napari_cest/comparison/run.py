"""Denoisers compared on one scan, from its files: the API's ``compare``, and the command's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.comparison.export import export_comparison, refuse_other_results
from napari_cest.comparison.options import CompareOptions
from napari_cest.comparison.recommendation import Recommendation, recommend
from napari_cest.comparison.table import score_rows
from napari_cest.comparison.trials import (
    BASELINE,
    Comparison,
    Methods,
    default_methods,
    method_label,
    run_trials,
)
from napari_cest.data.errors import CestError
from napari_cest.data.options import words
from napari_cest.data.series import CestSeries, Note
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.pipeline.preparation import prepare
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import combine, require_inputs
from napari_cest.pipeline.work import StageProgress, Work


@dataclass(frozen=True, eq=False)
class Compared:
    """What ``compare`` returns. ``labels`` are the regions, (slice, y, x), if any were given."""

    comparison: Comparison
    labels: np.ndarray | None

    @property
    def scores(self) -> list[dict[str, Any]]:
        """The rows of scores.csv; ``pandas.DataFrame`` takes them as they are."""
        return score_rows(self.comparison, self.labels)

    @property
    def recommendation(self) -> Recommendation:
        return recommend(self.comparison)


def compare(
    cest: str | Path | None = None,
    *,
    out: str | Path | None = None,
    methods: str | Iterable[str] | Methods | None = None,
    recipe: Recipe | str | Path | None = None,
    overwrite: bool = False,
    keep_paths: bool = False,
    progress: StageProgress | None = None,
    **options: Any,
) -> Compared:
    """Score denoisers on one scan and, if ``out`` is given, write the scores and a report there.

    Parameters
    ----------
    methods
        Names, ``"all"``, or a mapping from names to their options. Default: all that are quick
        enough for this scan. The recipe's denoiser runs with the recipe's options.
    options
        The fields of ``Recipe`` and of ``CompareOptions``. The rest is as for ``run``.

    Returns
    -------
    Compared
        Its ``scores`` have a row for each method, and its ``recommendation`` names the best.

    Examples
    --------
    >>> compared = nc.compare("cest.nii.gz", methods="none, pca-median")
    >>> compared.recommendation.method
    'pca-median'
    """
    own = {name: options.pop(name) for name in CompareOptions.model_fields if name in options}
    scoring = CompareOptions.parse(own)
    settings, notes = combine(cest, recipe, options)
    if settings.denoise_options and settings.denoise == BASELINE:
        raise CestError("Options were given for no denoiser. Name the one they are for (denoise).")
    chosen = None if methods is None else _with_options(methods, settings)
    if out is not None:
        refuse_other_results(Path(out).expanduser())
    require_inputs(settings)
    work = Work(progress)
    prepared = prepare(settings.inputs, work=work)
    loaded = prepared.loaded
    labels, doubts = loaded.door.labels(settings.rois) if settings.rois else (None, ())
    notes += doubts
    if chosen is None:
        chosen, note = _by_default(loaded.z, settings)
        notes += note

    def announce(method: str) -> None:
        if progress is not None:
            label = method_label(method, {})
            work.progress = lambda stage, fraction: progress(f"{label}: {stage}", fraction)

    comparison = run_trials(work, settings, prepared, chosen, scoring, on_start=announce)
    if not comparison.trials:
        raise CestError(" ".join(f"{name}: {why}" for name, why in comparison.refusals.items()))
    comparison, work.progress = replace(comparison, notes=(*notes, *comparison.notes)), progress
    if out is not None:
        writing = {"overwrite": overwrite, "keep_paths": keep_paths}
        work("Exporting", export_comparison, comparison, out, labels, **writing)
    return Compared(comparison, labels)


def _by_default(z: CestSeries, recipe: Recipe) -> tuple[Methods, tuple[Note, ...]]:
    names = [*default_methods(z), recipe.denoise]
    slow = ", ".join(name for name in DENOISERS if name not in names)
    text = f"Not tried, as they may take minutes on this scan: {slow}. Name them (methods)."
    return _with_options(names, recipe), (Note(text),) if slow else ()


def _with_options(methods: str | Iterable[str] | Methods, recipe: Recipe) -> Methods:
    """Refuses a misspelt name or option now, not after minutes of work."""
    if isinstance(methods, str):
        methods = DENOISERS.keys() if words(methods) == ["all"] else words(methods)
    if not isinstance(methods, Mapping):
        methods = {n: recipe.denoise_options if n == recipe.denoise else {} for n in methods}
    if not methods:
        raise CestError(f"No method was named. Choose from: {', '.join(DENOISERS)}; or all.")
    for name, options in methods.items():
        DENOISERS.parse(name, options)
    return methods
