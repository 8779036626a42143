"""Colours and scales, the same in the dock and in figures."""

from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, ListedColormap

from napari_cest.data.series import Map
from napari_cest.pipeline.recipe import Display

# Okabe and Ito's palette, which colour-blind readers can tell apart.
_PALETTE = "#D55E00", "#56B4E9", "#009E73", "#E69F00", "#CC79A7", "#0072B2", "#C9BC1F"
ACCENT, ALERT, NEUTRAL = _PALETTE[1], _PALETTE[0], "#8C8C8C"
_POOLS = {"water": 0, "amide": 1, "guanidine": 2, "amine": 2, "noe16": 3, "noe": 4, "mt": 5}
_SLACK = 0.9  # or a reach of 10.5 would round up to 20, and leave the map pale
_DIVERGING = "RdYlBu_r"  # a grey or white 0 would pass for the anatomy, seen where a map has gaps
_FLAG_COLOURS = "#0072B2", "#E69F00", "#8C8C8C", "#D81B60", "#009E73", "#56B4E9", "#CC79A7"


@dataclass(frozen=True, eq=False)
class MapStyle:
    """``values`` are floats, NaN where transparent. ``classes`` name a flag map's 1, 2, ..."""

    values: np.ndarray
    title: str
    colours: Colormap
    limits: tuple[float, float]
    classes: tuple[str, ...] = ()


def series_colour(index: int) -> str:
    """The colour of the ``index``-th region or curve, from 0: the tumour's is the first."""
    return _PALETTE[index % len(_PALETTE)]


def pool_colour(pool: str, index: int) -> str:
    """A known pool keeps its colour in every model. Others go by their ``index`` in theirs."""
    return series_colour(1 + _POOLS.get(pool, index))


def map_style(image: Map, display: Display) -> MapStyle:
    """Uniform colours over the bulk of the values; diverging ones, about 0, if signs differ."""
    title, classes = image.title, image.classes
    if image.role == "flag":
        values = np.where(image.values > 0, image.values, np.nan).astype(np.float32)
        palette = list(islice(cycle(_FLAG_COLOURS), len(classes)))
        colours = ListedColormap(palette, f"{len(classes)} classes")
        return MapStyle(values, title, colours, (0.5, len(classes) + 0.5), classes)
    if display.clinical_scale and image.clinical_limit:
        limits = -image.clinical_limit, image.clinical_limit
        return MapStyle(image.values, title, colormaps["turbo"], limits)
    low, high = bulk_range(image.values)
    if image.long_tailed:
        # The tail would hide tissue. But where most voxels have no contrast, as around a
        # phantom's tubes, the tail is what matters.
        median, most = bulk_range(image.values, (50, 90))
        if median > most / 4:
            high = min(high, max(1.6 * most, low + (high - low) / 10))
    has_both_signs = min(-low, high) > 0.1 * (high - low)
    if image.signed and (has_both_signs or image.role == "field"):  # a field's ideal is 0
        reach = _rounded_up(_SLACK * bulk_range(np.abs(image.values), (0, 90))[1])
        return MapStyle(image.values, title, colormaps[_DIVERGING], (-reach, reach))
    return MapStyle(image.values, title, colormaps["viridis"], (low, high))


def _rounded_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten, so that a colour bar's ends carry ticks."""
    power = 10 ** np.floor(np.log10(value))
    return float(power * next((step for step in (1, 2, 5) if step * power >= value), 10))


def bulk_range(values: np.ndarray, percent: tuple[float, float] = (2, 98)) -> tuple[float, float]:
    """Percentiles of the finite values, kept apart so that they can span a colour bar."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return 0.0, 1.0
    low, high = np.percentile(finite[:: 1 + finite.size // 100_000], percent).tolist()
    margin = 0.0 if high - low > 1e-6 * abs(high) else 0.01 * abs(high) or 0.01
    return low - margin, high + margin


def grey_range(image: np.ndarray) -> tuple[float, float]:
    return 0.0, max(bulk_range(image[image > 0], (0, 99.5))[1], 1e-6)
