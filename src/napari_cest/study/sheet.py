"""A scan at a glance. Its maps share one axes, as making axes is what takes matplotlib long."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D

from napari_cest.pipeline.analysis import Analysis
from napari_cest.pipeline.regions import Regions
from napari_cest.report import plots
from napari_cest.report.figures import most_telling_slice, outline, render
from napari_cest.report.style import MapStyle, map_style
from napari_cest.report.wording import number

_MOST_VOXELS = 256
_WIDTH, _HEIGHT, _TILE_HEIGHT = 9.0, 4.0, 1.25
_DPI = 90
_RAMP = np.linspace(0, 1, 64)[None]


def telling_slice(analysis: Analysis, regions: Regions) -> dict[str, np.ndarray]:
    """One upright slice, cut to the mask: ``map_NAME``, ``labels``, ``voxel_mm`` and ``sides``."""
    geometry = analysis.z.geometry
    mask, labels = geometry.upright(analysis.z.inside), geometry.upright(regions.labels)
    spans = [np.flatnonzero(mask.any(axis=axes)) for axes in ((0, 2), (0, 1))]
    step = 1 + max(map(np.ptp, spans)) // _MOST_VOXELS
    box: Any = (most_telling_slice(mask, labels), *(slice(s[0], s[-1] + 1, step) for s in spans))
    return {
        **{f"map_{n}": geometry.upright(image.values)[box] for n, image in analysis.maps.items()},
        "labels": labels[box],
        "voxel_mm": np.multiply(geometry.upright_voxel_mm[1:], step),
        "sides": np.array(geometry.side_labels or ("", "")),
    }


def tile_axes(figure: Figure) -> Axes:
    """Invisible axes over the whole figure, in inches from its top left."""
    axes, (width, height) = figure.add_axes((0, 0, 1, 1)), figure.get_size_inches()
    axes.set(xlim=(0, width), ylim=(height, 0), autoscale_on=False)
    axes.set_axis_off()
    return axes


def draw_tile(
    axes: Axes,
    found: dict[str, np.ndarray],
    name: str,
    box: tuple[float, float, float, float],
    style: MapStyle,
    extent_mm: np.ndarray,
) -> AxesImage:
    """A map of ``telling_slice`` in a box (left, top, width, height) that spans ``extent_mm``."""
    values, corner, size = found[f"map_{name}"], np.array(box[:2]), np.array(box[2:])
    voxel = found["voxel_mm"][::-1] * min(size / extent_mm[::-1]) / 1.08
    start = corner + (size - voxel * values.shape[::-1]) / 2
    end = start + voxel * values.shape[::-1]
    axes.add_artist(Rectangle(box[:2], *box[2:], facecolor="black", zorder=-1))
    shown = AxesImage(axes, cmap=style.colours, interpolation="none")
    shown.set(data=values, clim=style.limits, extent=(start[0], end[0], end[1], start[1]))
    axes.add_image(shown)
    to_inches = Affine2D().translate(0.5, 0.5).scale(*voxel).translate(*start)
    outline(axes, found["labels"], linewidth=0.9, transform=to_inches + axes.transData)
    if side := str(found["sides"][0]):
        axes.text(box[0] + 0.03, box[1] + 0.03, side, color="w", size=6, va="top")
    return shown


def quality_sheet(analysis: Analysis, regions: Regions, found: dict[str, np.ndarray]) -> bytes:
    """A PNG of the main maps, B0, the residual, the regions' spectra and the acquired frames."""
    figure = Figure((_WIDTH, _HEIGHT))
    names = [
        name
        for name, image in analysis.maps.items()
        if image.main or image.role in ("field", "quality")
    ]
    axes, step = tile_axes(figure), _WIDTH / max(len(names), 4)
    extent_mm = found["voxel_mm"] * found["labels"].shape
    for column, name in enumerate(names):
        image, left, width = analysis.maps[name], column * step + 0.05, step - 0.1
        shown = replace(image, values=found[f"map_{name}"], label=image.label.partition(" at ")[0])
        style = map_style(shown, analysis.recipe.display)
        box, below = (left, 0.25, width, _TILE_HEIGHT), 0.3 + _TILE_HEIGHT
        draw_tile(axes, found, name, box, style, extent_mm)
        axes.text(left + width / 2, 0.19, style.title, ha="center", size=9)
        ends = left, left + width
        axes.imshow(_RAMP, style.colours, aspect="auto", extent=(*ends, below + 0.08, below))
        for x, side, limit in zip(ends, ("left", "right"), style.limits, strict=True):
            axes.text(x, below + 0.12, number(limit), ha=side, va="top", size=8)
    spectra, frames = (figure.add_axes((left, 0.115, 0.41, 0.37)) for left in (0.075, 0.585))
    plots.draw_roi_spectra(spectra, regions.spectra)
    plots.draw_frames(frames, analysis.loaded)
    frames.set_ylabel("Mean Z, as acquired")
    for plot in (spectra, frames):
        plot.spines[["top", "right"]].set_visible(False)
        plot.locator_params(nbins=4)
    return render(figure, "png", dpi=_DPI)
