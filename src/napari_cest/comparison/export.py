"""Writes a comparison: its scores, and a report that needs no other file."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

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
from napari_cest.report.figures import most_telling_slice, outline, render
from napari_cest.report.html import naming, render_page

SCORES, REPORT = "scores.csv", "report.html"
_TILE_INCHES = 1.9
_MOST_ACROSS = 5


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
    z = comparison.loaded.z
    mask = z.geometry.upright(z.inside)
    regions = np.zeros_like(mask, np.uint8) if labels is None else z.geometry.upright(labels)
    index = most_telling_slice(mask, regions)
    left, top, right, bottom = views.mask_box(comparison)
    _, row_mm, column_mm = z.geometry.upright_voxel_mm
    shape = (bottom - top) * row_mm / ((right - left) * column_mm)
    side = _TILE_INCHES - 0.08
    tall, count = side * float(np.clip(shape, 0.4, 1.3)), len(shown.images)
    down = -(-count // _MOST_ACROSS)
    across = -(-count // down)
    width, height = _MOST_ACROSS * _TILE_INCHES, down * (tall + 0.3) + 0.62
    figure, size = Figure((width, height)), np.array([width, height, width, height])
    low, high = shown.limits
    for tile, (name, image) in enumerate(shown.images.items()):
        x, y = tile % across * _TILE_INCHES + 0.04, height - (tile // across + 1) * (tall + 0.3)
        axes = figure.add_axes(tuple([x, y, side, tall] / size), facecolor="black")
        drawn = axes.imshow(
            image[index],
            shown.colours,
            vmin=low,
            vmax=high,
            aspect=row_mm / column_mm,
            interpolation="nearest",
        )
        outline(axes, regions[index])
        axes.set(xticks=[], yticks=[], xlim=(left, right), ylim=(bottom, top))
        label = shown.labels[name]
        axes.set_title(label if len(label) < 28 else f"{label[:26]}…", fontsize=9, y=1.0, pad=3)
        for at, text in zip((0.05, 0.95), z.geometry.side_labels or (), strict=False):
            axes.text(at, 0.96, text, color="w", ha="center", va="top", transform=axes.transAxes)
    bar = figure.add_axes(tuple([0.3, 0.43, 2 * _TILE_INCHES - 0.6, 0.11] / size))
    figure.colorbar(drawn, cax=bar, orientation="horizontal", ticks=MaxNLocator(4))
    where = f", slice {index + 1}/{len(mask)}" if len(mask) > 1 else ""
    bar.set_xlabel(shown.title + where, fontsize=9, labelpad=1)
    bar.tick_params(labelsize=8)
    return figure
