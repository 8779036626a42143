"""A study's figures, at the size of a journal's column or page."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_cest.data.series import Map
from napari_cest.report.figures import add_axes, colour_bar, render
from napari_cest.report.style import MapStyle, map_style
from napari_cest.study.report import plots
from napari_cest.study.results import ScanResult, StudyResult
from napari_cest.study.scan import read_slice
from napari_cest.study.sheet import draw_tile, tile_axes
from napari_cest.study.spectra import mean_spectra

_PAGE_INCHES = 7.2
_DPI = 300
_FONT_POINTS = 8
_LEGEND_CHARACTERS = 124  # on a line of the page
_PANELS_PER_FIGURE = 48
_VALUES_FOR_SCALE = 200_000
_SPECTRUM_LABELS = {
    "z": "Z",
    "amide_arex": "Amide AREX (1/s)",
    "noe_arex": "NOE AREX (1/s)",
    "amide_mtrrex": "Amide MTRRex",
    "noe_mtrrex": "NOE MTRRex",
}


def study_figures(
    result: StudyResult, formats: Sequence[str]
) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Each figure's name and its files by format, always with a PNG. One is held at a time."""
    for name, figure in _figures(result):
        if result.is_simulated:
            figure.text(0.995, 0.005, "Simulated", ha="right", va="bottom", size=6, color="grey")
        yield name, {suffix: render(figure, suffix, dpi=_DPI) for suffix in {"png", *formats}}


def _figures(result: StudyResult) -> Iterator[tuple[str, Figure]]:
    for name in result.main_maps:
        yield f"dots_{name}", dot_figure(result, name)
    if result.values:
        yield "spectra", spectra_figure(result)
    for name in result.main_maps:
        for page, figure in enumerate(panel_figures(result, name), start=1):
            yield f"maps_{name}_{page}" if page > 1 else f"maps_{name}", figure


def _axes(figure: Figure, *box_inches: float) -> Axes:
    axes = add_axes(figure, *box_inches)
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=_FONT_POINTS)
    for label in (axes.xaxis.label, axes.yaxis.label):
        label.set_fontsize(_FONT_POINTS + 1)
    return axes


def dot_figure(result: StudyResult, name: str) -> Figure:
    samples = result.samples(name)
    width = 0.85 * max(2, min(len(samples), 24))
    figure = Figure()
    axes = _axes(figure, 0, 0, 1, 1)
    plots.draw_subjects(axes, samples, result.headline_tests(name), result.titles[name])
    lines = max((label.get_text().count("\n") + 1 for label in axes.get_xticklabels()), default=1)
    size = width + 0.9, 2.65 + 0.15 * lines
    figure.set_size_inches(size)
    axes.set_position(tuple(np.divide((0.8, size[1] - 2.4, width, 2.3), size * 2)))
    return figure


def spectra_figure(result: StudyResult) -> Figure:
    spectra = mean_spectra(result.analysed)
    rex = "arex" if "noe_arex" in spectra or "amide_arex" in spectra else "mtrrex"
    kinds = [kind for kind in ("z", f"amide_{rex}", f"noe_{rex}") if kind in spectra]
    cells = list(spectra["z"])
    longest = max(len(", ".join(plots.cell_names(cell, cells))) for cell in cells)
    across = max(1, _LEGEND_CHARACTERS // (longest + 18))
    legend_inches = 0.15 + 0.18 * -(-len(cells) // across)
    figure = Figure((_PAGE_INCHES, 2.4 + legend_inches))
    width = _PAGE_INCHES / len(kinds)
    for column, kind in enumerate(kinds):
        axes = _axes(figure, column * width + 0.7, 0.5, width - 0.78, 1.85)
        plots.draw_mean_spectra(axes, spectra[kind], _SPECTRUM_LABELS[kind])
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="upper center", ncols=across, frameon=False, fontsize=_FONT_POINTS)
    return figure


def panel_figures(result: StudyResult, name: str) -> Iterator[Figure]:
    """Each scan's slice on one colour scale and one length scale, a group after the other."""
    groups = list(dict.fromkeys(scan.row.group for scan in result.scans))
    scans = [scan for scan in result.scans if scan.record and name in scan.record.titles]
    scans.sort(key=lambda scan: groups.index(scan.row.group))
    pooled, extent_mm = [], np.zeros(2)
    for scan in scans:
        found = read_slice(scan.folder, name)
        values = found[f"map_{name}"]
        finite = values[np.isfinite(values)]
        pooled.append(finite[:: 1 + finite.size * len(scans) // _VALUES_FOR_SCALE].copy())
        extent_mm = np.maximum(extent_mm, values.shape * found["voxel_mm"])
    kind = next(record.kinds[name] for _, record in result.analysed if name in record.kinds)
    everyone = Map(np.concatenate(pooled), result.titles[name], "", "", **vars(kind))
    style = map_style(everyone, result.study.recipe.display)
    for start in range(0, len(scans), _PANELS_PER_FIGURE):
        yield _panels(scans[start : start + _PANELS_PER_FIGURE], name, style, extent_mm)


def _panels(scans: list[ScanResult], name: str, style: MapStyle, extent_mm: np.ndarray) -> Figure:
    lines = -(-len(scans) // (6 if len(scans) <= 24 else 8))
    across = -(-len(scans) // lines)
    side = min(_PAGE_INCHES / across, 1.8)
    tall = side * float(np.clip(extent_mm[0] / extent_mm[1], 0.5, 1.3))
    caption = 0.2 + 0.12 * max(bool(s.row.group) + bool(s.row.condition) for s in scans)
    width = max(side * across, 2.6)
    figure = Figure((width, lines * (tall + caption) + 0.65))
    axes = tile_axes(figure)
    for index, scan in enumerate(scans):
        left, top = index % across * side, index // across * (tall + caption) + caption
        box = left + 0.02, top, side - 0.04, tall
        shown = draw_tile(axes, read_slice(scan.folder, name), name, box, style, extent_mm)
        names = scan.row.subject, scan.row.group, scan.row.condition
        title = plots.literal("\n".join(plots.shortened(line, 18) for line in names if line))
        size = 7 if across <= 6 else 6
        axes.text(left + side / 2, top - 0.02, title, size=size, ha="center", va="bottom")
    bar = _axes(figure, width / 2 - 1.1, 0.42, 2.2, 0.11)
    colour_bar(bar, shown, style)
    bar.set_xlabel(style.title, fontsize=_FONT_POINTS, labelpad=2)
    return figure
