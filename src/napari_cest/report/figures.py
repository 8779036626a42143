"""Figures of an analysis, for the report and for papers."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from io import BytesIO
from itertools import product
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

from napari_cest.data.series import CestSeries, main_maps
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
_LETTERS_PER_INCH = 14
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
    height = 2.2 + inches / 5
    figure = Figure((inches * len(panels), height))
    for column, draw in enumerate(panels):
        axes = add_axes(figure, column * inches + 0.75, 0.55, inches - 0.85, height - 0.85)
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
    return figure


def add_axes(figure: Figure, *box_inches: float) -> Axes:
    """At left, bottom, width and height. matplotlib's layout engines would triple the time."""
    return figure.add_axes(tuple(np.divide(box_inches, np.tile(figure.get_size_inches(), 2))))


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
    styles = [map_style(analysis.maps[name], analysis.recipe.display) for name in names]
    styles = [replace(style, limits=limits or style.limits) for style in styles]
    under, one_bar = analysis.loaded.background, len(names) == 1
    return tile_figure(analysis.z, styles, labels, slices=slices, under=under, one_bar=one_bar)


def tile_figure(
    z: CestSeries,
    styles: Sequence[MapStyle],
    labels: np.ndarray | None,
    *,
    one_bar: bool,
    slices: Sequence[int] | None = None,
    under: np.ndarray | None = None,
    across: int | None = None,
    inches: float = _PANEL_INCHES,
) -> Figure:
    """A tile for each image and slice, over the grey image ``under`` and cut to the mask of ``z``.

    ``across`` tiles stand in a row, each ``inches`` wide. With ``one_bar`` they share a colour bar.
    """
    upright, mask = z.geometry.upright, z.geometry.upright(z.inside)
    regions = np.zeros_like(mask, np.uint8) if labels is None else upright(labels)
    tiles = list(product(styles, slices or [most_telling_slice(mask, regions)]))
    count = len(tiles)
    across = across or (4 if count in (4, 7, 8) or count > 9 else min(count, _COLUMNS))
    left, top, right, bottom = mask_box(z, margin=0.06)
    _, row_mm, column_mm = z.geometry.upright_voxel_mm
    tallness = (bottom - top) * row_mm / ((right - left) * column_mm)
    side = inches - 0.3
    tall = side * float(np.clip(tallness, 0.4, 1.2))
    bar_inches = 0.0 if one_bar else _BAR_INCHES
    row_inches = _TITLE_INCHES + tall + bar_inches
    width, height = across * inches, -(-count // across) * row_inches + _BAR_INCHES - bar_inches
    figure = Figure((width, height))
    extent = (-0.5, mask.shape[2] - 0.5, mask.shape[1] - 0.5, -0.5)  # anatomy has finer voxels
    greys = None if under is None else grey_range(upright(under))
    for tile, (style, index) in enumerate(tiles):
        x = tile % across * inches + 0.15
        y = height - (tile // across + 1) * row_inches + bar_inches
        axes = add_axes(figure, x, y, side, tall)
        axes.xaxis.set_visible(False)
        axes.yaxis.set_visible(False)
        show = partial(axes.imshow, extent=extent, aspect=row_mm / column_mm, interpolation="none")
        if under is not None:
            show(upright(under)[index], "gray", clim=greys)
        shown = show(upright(style.values)[index], style.colours, clim=style.limits)
        outline(axes, regions[index], linewidth=1.2)
        axes.set(xlim=(left, right), ylim=(bottom, top), facecolor="black")
        where = f", slice {index + 1}/{len(mask)}" if len(mask) > 1 else ""
        title = textwrap.fill(style.title + where, round(_LETTERS_PER_INCH * inches))
        axes.set_title(title, fontsize=9, y=1.0, pad=4, linespacing=1.0)
        for at, text in zip((0.04, 0.96), z.geometry.side_labels or (), strict=False):
            axes.text(at, 0.95, text, color="w", ha="center", va="top", transform=axes.transAxes)
        if not one_bar or tile == count - 1:
            x = (width - side) / 2 if one_bar else x
            colour_bar(add_axes(figure, x + 0.1, y - 0.18, side - 0.2, 0.11), shown, style)
    return figure


def mask_box(z: CestSeries, *, margin: float) -> tuple[float, float, float, float]:
    """Left, top, right and bottom of the upright mask, with a share of its size as ``margin``."""
    voxels = np.argwhere(z.geometry.upright(z.inside).any(axis=0))
    border = 0.5 + margin * np.ptp(voxels, axis=0).max()  # voxel centres are whole numbers
    (top, left), (bottom, right) = voxels.min(axis=0) - border, voxels.max(axis=0) + border
    return left, top, right, bottom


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


def colour_bar(axes: Axes, shown: matplotlib.image.AxesImage, style: MapStyle) -> None:
    bar = axes.figure.colorbar(shown, cax=axes, orientation="horizontal", ticks=MaxNLocator(4))
    if style.classes:
        bar.set_ticks(range(1, len(style.classes) + 1), labels=style.classes)
    axes.tick_params(labelsize=8)
    axes.yaxis.set_visible(False)


def outline(axes: Axes, labels: np.ndarray, **style: Any) -> None:
    for label in np.unique(labels[labels > 0]).tolist():
        # One line, broken after each edge: a line for each would take far longer to write.
        edges = region_edges(labels == label)
        x, y = np.pad(edges, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2).T
        colour = series_colour(label - 1)
        axes.add_artist(Line2D(x, y, color=colour, solid_capstyle="round", **style))


def region_edges(region: np.ndarray) -> np.ndarray:
    """The voxels' own outer edges, (edge, end, (x, y)), which show exactly what was measured."""
    region = np.pad(region, 1)
    tops = np.argwhere(np.diff(region, axis=0))[:, None, ::-1] + [[-1.5, -0.5], [-0.5, -0.5]]
    sides = np.argwhere(np.diff(region, axis=1))[:, None, ::-1] + [[-0.5, -1.5], [-0.5, -0.5]]
    return np.concatenate([tops, sides])
