"""Figures of an analysis, for the report and for papers."""

import textwrap
from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from napari_cest.data.series import main_maps
from napari_cest.pipeline.analysis import Analysis
from napari_cest.pipeline.regions import Regions
from napari_cest.report import plots
from napari_cest.report.style import MapStyle, grey_range, map_style, series_colour

FIGURE_FORMATS = "png", "svg", "pdf"
_PANEL_INCHES = 2.7
_DPI = 200
_MOST_SLICES = 12
_COLUMNS = 3
_CONTEXT_ROLES = "field", "quality", "flag"
_TITLE_LETTERS = 38
_FILE_OPTIONS: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}}
_TITLE_INCHES, _BAR_INCHES = 0.4, 0.45
# DejaVu Sans cut to Latin-1, the dash and the minus. Embedding from the whole font takes longer
# than drawing the figure.
_LATIN_FONT = FontEntry(str(Path(__file__).parent / "font/DejaVuSans-Latin.ttf"), name="CEST Latin")
fontManager.ttflist.append(_LATIN_FONT)


def standard_figures(analysis: Analysis, regions: Regions) -> dict[str, Figure]:
    """The figures that every export holds, by file name."""
    contrasts = main_maps(analysis.maps)
    others = [name for name, image in analysis.maps.items() if image.role in _CONTEXT_ROLES]
    others = [name for name in others if name not in contrasts]
    figures = {}
    if contrasts or others:
        figures["maps"] = map_figure(analysis, contrasts + others, regions.labels)
    occupied = np.flatnonzero(analysis.z.geometry.upright(analysis.z.inside).any(axis=(1, 2)))
    if contrasts and len(occupied) > 1:
        slices = occupied[:: -(-len(occupied) // _MOST_SLICES)].tolist()
        figures["slices"] = map_figure(analysis, contrasts[:1], regions.labels, slices=slices)
    curves = plots.draw_roi_spectra, plots.draw_roi_asymmetry
    figures["spectra"] = plot_figure([partial(c, spectra=regions.spectra) for c in curves], 4.5)
    if contrasts and regions.labels.any():
        draw = partial(plots.draw_roi_values, labels=regions.labels)
        figures["regions"] = plot_figure([partial(draw, image=analysis.maps[n]) for n in contrasts])
    return figures


def quality_figure(analysis: Analysis) -> Figure:
    panels: list[Callable[[Axes], None]] = [partial(plots.draw_frames, loaded=analysis.loaded)]
    if analysis.processed.denoised.eigenvalues is not None:
        panels.append(partial(plots.draw_eigenvalues, denoised=analysis.processed.denoised))
    if analysis.loaded.motion is not None:
        panels.append(partial(plots.draw_motion, motion=analysis.loaded.motion))
    return plot_figure(panels, 3.6)


def plot_figure(panels: Sequence[Callable[[Axes], None]], inches: float = _PANEL_INCHES) -> Figure:
    # Fixed margins: matplotlib's layout engines would triple the time.
    width, height = inches * len(panels), 2.2 + inches / 5
    figure = Figure((width, height))
    for column, draw in enumerate(panels):
        box = np.array([column * inches + 0.75, 0.55, inches - 0.85, height - 0.85])
        axes = figure.add_axes(tuple(box / (width, height, width, height)))
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
    return figure


def map_figure(
    analysis: Analysis,
    names: Sequence[str],
    labels: np.ndarray | None = None,
    *,
    slices: Sequence[int] | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """Maps over the anatomy, each with its colour bar, and the regions in outline.

    Parameters
    ----------
    analysis
        From the result of ``run``.
    names
        Of its maps.
    labels
        The regions, (slice, y, x).
    slices
        Counted from 0 as the viewer shows them. Default: the one with the most labelled voxels,
        or else the one at the middle of the mask.
    limits
        Of the colours, in the maps' unit. Default: the bulk of each map's values.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> nc.map_figure(nc.run("cest.nii.gz").analysis, ["mtrasym"]).savefig("mtrasym.png")
    """
    geometry = analysis.z.geometry
    mask = geometry.upright(analysis.z.inside)
    regions = np.zeros_like(mask, np.uint8) if labels is None else geometry.upright(labels)
    slices = slices or [most_telling_slice(mask, regions)]
    background = geometry.upright(analysis.loaded.background)
    rows, columns = (np.flatnonzero(mask.any(axis=axes)) for axes in ((0, 2), (0, 1)))
    margin = 0.5 + 0.06 * max(np.ptp(rows), np.ptp(columns))
    _, row_mm, column_mm = geometry.upright_voxel_mm
    aspect = (np.ptp(rows) + 2 * margin) * row_mm / ((np.ptp(columns) + 2 * margin) * column_mm)

    count = len(names) * len(slices)
    across = 4 if count in (4, 7, 8) or count > 9 else min(count, _COLUMNS)
    side = _PANEL_INCHES - 0.3
    tall = side * float(np.clip(aspect, 0.4, 1.2))
    # The slices of one map share its colour bar.
    bar_inches = 0.0 if len(names) == 1 else _BAR_INCHES
    row_inches = _TITLE_INCHES + tall + bar_inches
    width = across * _PANEL_INCHES
    height = -(-count // across) * row_inches + _BAR_INCHES - bar_inches
    figure = Figure((width, height))
    size = np.array([width, height, width, height])
    extent = (-0.5, mask.shape[2] - 0.5, mask.shape[1] - 0.5, -0.5)
    greys = grey_range(background)
    styles = [map_style(analysis.maps[name], analysis.recipe.display) for name in names]
    for panel, (style, index) in enumerate((s, index) for s in styles for index in slices):
        left = panel % across * _PANEL_INCHES + 0.15
        bottom = height - (panel // across + 1) * row_inches + bar_inches
        axes = figure.add_axes(tuple([left, bottom, side, tall] / size), facecolor="black")
        axes.xaxis.set_visible(False)
        axes.yaxis.set_visible(False)
        show = partial(axes.imshow, extent=extent, aspect=row_mm / column_mm, interpolation="none")
        show(background[index], "gray", vmin=greys[0], vmax=greys[1])
        low, high = limits or style.limits
        shown = show(geometry.upright(style.values)[index], style.colours, vmin=low, vmax=high)
        outline(axes, regions[index])
        axes.set_xlim(columns[0] - margin, columns[-1] + margin)
        axes.set_ylim(rows[-1] + margin, rows[0] - margin)
        where = f", slice {index + 1}/{len(mask)}" if len(mask) > 1 else ""
        title = textwrap.fill(style.title + where, _TITLE_LETTERS)
        axes.set_title(title, fontsize=9, y=1.0, pad=4, linespacing=1.0)
        for x, side_label in zip((0.04, 0.96), geometry.side_labels or (), strict=False):
            axes.text(
                x, 0.95, side_label, color="w", ha="center", va="top", transform=axes.transAxes
            )
        if bar_inches or panel == count - 1:
            left = left if bar_inches else (width - side) / 2
            bar = figure.add_axes(tuple([left + 0.1, bottom - 0.18, side - 0.2, 0.11] / size))
            _colour_bar(bar, shown, style)
    return figure


def most_telling_slice(mask: np.ndarray, labels: np.ndarray | None = None) -> int:
    if labels is not None and labels.any():
        return int((labels > 0).sum(axis=(1, 2)).argmax())
    return int(np.searchsorted(np.cumsum(mask.sum(axis=(1, 2))), mask.sum() / 2))


def render(figure: Figure, file_format: str, *, dpi: int = _DPI) -> bytes:
    """The figure as a file, with text that drawing programs can edit."""
    stream, options = BytesIO(), _FILE_OPTIONS.get(file_format, {})
    texts = figure.findobj(Text) if file_format == "pdf" else []
    families = {text: text.get_fontfamily() for text in texts if _is_plain(text)}
    for text, family in families.items():
        text.set_fontfamily([_LATIN_FONT.name, *family])
    with matplotlib.rc_context({"svg.fonttype": "none", "pdf.fonttype": 42}):
        figure.savefig(stream, format=file_format, dpi=dpi, facecolor="white", **options)
    for text, family in families.items():
        text.set_fontfamily(family)
    return stream.getvalue()


def _is_plain(text: Text) -> bool:
    return text.get_fontweight() == text.get_fontstyle() == "normal"


def _colour_bar(axes: Axes, shown: matplotlib.image.AxesImage, style: MapStyle) -> None:
    bar = axes.figure.colorbar(shown, cax=axes, orientation="horizontal", ticks=MaxNLocator(4))
    if style.classes:
        bar.set_ticks(range(1, len(style.classes) + 1), labels=style.classes)
    axes.tick_params(labelsize=8)
    axes.yaxis.set_visible(False)


def outline(axes: Axes, labels: np.ndarray) -> None:
    for label in np.unique(labels[labels > 0]).tolist():
        # One line, broken after each edge: a line for each would take far longer to write.
        edges = np.pad(
            region_edges(labels == label), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan
        )
        x, y = edges.reshape(-1, 2).T
        colour = series_colour(label - 1)
        axes.add_artist(Line2D(x, y, color=colour, linewidth=1.2, solid_capstyle="round"))


def region_edges(region: np.ndarray) -> np.ndarray:
    """The voxels' own outer edges, (edge, end, (x, y)), which show exactly what was measured."""
    region = np.pad(region, 1)
    tops = np.argwhere(np.diff(region, axis=0))[:, None, ::-1] + [[-1.5, -0.5], [-0.5, -0.5]]
    sides = np.argwhere(np.diff(region, axis=1))[:, None, ::-1] + [[-0.5, -1.5], [-0.5, -0.5]]
    return np.concatenate([tops, sides])
