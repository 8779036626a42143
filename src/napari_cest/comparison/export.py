"""Writes a comparison: its scores, and a report that needs no other file."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from napari_cest.comparison import views
from napari_cest.comparison.recommendation import recommend
from napari_cest.comparison.table import cautions, region_masks, region_means, score_rows
from napari_cest.comparison.trials import Comparison
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.io.folder_export import MANIFEST, replacing_results
from napari_cest.io.table import write_csv
from napari_cest.pipeline.recipe_file import input_paths
from napari_cest.report.figures import render, tile_figure
from napari_cest.report.html import naming, render_page
from napari_cest.report.style import MapStyle

SCORES, REPORT = "scores.csv", "report.html"


def export_comparison(
    comparison: Comparison,
    folder: str | Path,
    labels: np.ndarray | None = None,
    *,
    overwrite: bool = False,
    keep_paths: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write scores.csv and report.html, in place of an earlier comparison."""
    folder = Path(folder).expanduser()
    refuse_other_results(folder)
    rows, inputs = score_rows(comparison, labels), input_paths(comparison.recipe)
    with replacing_results(
        folder, kind="comparison", inputs=inputs, overwrite=overwrite
    ) as staging:
        names = naming(comparison.recipe, comparison.loaded, keep_paths=keep_paths)
        cells = (
            [names["public"](cell) if isinstance(cell, str) else cell for cell in row.values()]
            for row in rows
        )
        write_csv(staging / SCORES, list(rows[0]), cells)
        page = _report(comparison, labels, names, progress)
        (staging / REPORT).write_text(page, encoding="utf-8")


def refuse_other_results(folder: Path) -> None:
    """An export replaces all of the last one, which must not be a whole analysis."""
    if (folder / MANIFEST).exists() and not (folder / SCORES).exists():
        raise CestError(
            f"“{folder}” holds results other than a comparison, which this would replace. "
            "Choose another folder."
        )


def _report(
    comparison: Comparison, labels: np.ndarray | None, names: dict[str, Any], progress: Progress
) -> str:
    choices, pictures, titles = views.view_choices(comparison), {}, {}
    for done, view in enumerate(choices):
        progress(done / len(choices))
        shown = views.tiles(comparison, view, comparison.lesion_frame)
        pictures[view] = render(_tile_figure(comparison, shown, labels), "png")
        titles[view] = shown.title
    advice, trials = recommend(comparison), comparison.trials
    maps, regions = comparison.baseline.maps, region_masks(comparison, labels)
    return render_page(
        "comparison/report.html.j2",
        pictures,
        **names,
        comparison=comparison,
        advice=advice,
        titles=titles,
        scores=views.score_columns(comparison),
        shifts={name: views.shift_columns(comparison, name, labels) for name in maps},
        means={name: region_means(image.values, regions) for name, image in maps.items()},
        cautions={name: cautions(trial) for name, trial in trials.items()},
        denoisers=DENOISERS,
    )


def _tile_figure(comparison: Comparison, shown: views.Tiles, labels: np.ndarray | None) -> Figure:
    z, styles = comparison.loaded.z, []
    for name, image in shown.images.items():
        label = shown.labels[name]
        title = label if len(label) < 28 else f"{label[:26]}…"
        styles.append(MapStyle(z.geometry.from_upright(image), title, shown.colours, shown.limits))
    figure = tile_figure(z, styles, labels, one_bar=True, across=5, inches=2.1)
    bar = figure.axes[-1]
    bar.text(1.05, 0.5, shown.title, size=9, va="center", transform=bar.transAxes)
    return figure
