"""Plots across subjects, which the dock and the figures share."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from napari_cest.report.plots import offset_limits, region_colour
from napari_cest.report.style import NEUTRAL, series_colour
from napari_cest.report.wording import p_text
from napari_cest.roi.statistics import RoiSpectrum
from napari_cest.study.comparisons import Cell, StudyTest

_MOST_BRACKETS = 6
_LONGEST_NAME = 26
_LINE_LENGTH = 13


def literal(text: str) -> str:
    """Text that matplotlib will not read as mathematics."""
    return text.replace("$", r"\$")


def shortened(text: str, length: int) -> str:
    """Cut in the middle, since names often differ only at their end."""
    return text if len(text) <= length else f"{text[: length - 6]}…{text[-5:]}"


def cell_names(cell: Cell, cells: Sequence[Cell]) -> list[str]:
    """Only what tells this cell from the others."""
    varying = [part for i, part in enumerate(cell) if len({other[i] for other in cells}) > 1]
    return [literal(shortened(part, _LONGEST_NAME)) for part in varying if part] or [cell.roi]


def cell_colour(cell: Cell, cells: Sequence[Cell]) -> str:
    if len({other.roi for other in cells}) > 1:
        return region_colour(cell.roi)
    return series_colour((5, 0, 2, 4, 3, 1, 6)[cells.index(cell) % 7])


def draw_subjects(
    axes: Axes, samples: Mapping[Cell, Mapping[str, float]], tests: Sequence[StudyTest], title: str
) -> dict[Line2D, list[tuple[str, Cell]]]:
    """A dot for each subject, joined where paired, beside the mean ± SD and under the raw p.

    Returns whose dots each artist holds.
    """
    cells, dots = list(samples), {}
    places = {cell: _spread(samples[cell], x) for x, cell in enumerate(cells)}
    for left, right in pairwise(cells):
        if left.group == right.group and (
            left.condition == right.condition or left.roi == right.roi
        ):
            for subject in filter(samples[right].__contains__, samples[left]):
                ends = [(places[c][subject], samples[c][subject]) for c in (left, right)]
                axes.plot(*zip(*ends, strict=True), color=NEUTRAL, linewidth=0.6, alpha=0.7)
    for x, (cell, sample) in enumerate(samples.items()):
        values, colour = np.array([*sample.values()]), cell_colour(cell, cells)
        size = 5 if len(values) < 15 else 3.5
        (line,) = axes.plot([*places[cell].values()], values, "o", color=colour, markersize=size)
        dots[line] = [(subject, cell) for subject in sample]
        sd = values.std(ddof=1) if len(values) > 1 else None
        beside = x + (0.3 if x % 2 else -0.3)
        axes.errorbar(beside, values.mean(), sd, marker="_", color=colour, linewidth=1, capsize=2)
    _draw_brackets(axes, cells, tests)
    labels = [
        "\n".join(
            fill(line, _LINE_LENGTH) for line in (*cell_names(cell, cells), f"n = {len(own)}")
        )
        for cell, own in samples.items()
    ]
    axes.set_xticks(range(len(cells)), labels)
    axes.set(xlim=(-0.6, len(cells) - 0.4), ylabel=literal(title))
    return dots


def _spread(sample: Mapping[str, float], x: float) -> dict[str, float]:
    """Neighbours in value step sideways, so that no dot hides another."""
    ranks = {subject: rank for rank, subject in enumerate(sorted(sample, key=sample.__getitem__))}
    steps = (0, -0.06, 0.06) if len(sample) < 15 else (0, -0.06, 0.12, -0.12, 0.06)
    return {subject: x + steps[ranks[subject] % len(steps)] for subject in sample}


def _draw_brackets(axes: Axes, cells: list[Cell], tests: Sequence[StudyTest]) -> None:
    spans = [
        (*sorted(map(cells.index, (test.comparison.first, test.comparison.second))), test.outcome.p)
        for test in tests
    ]
    if len(spans) > _MOST_BRACKETS:  # then only those between neighbours
        spans = [span for span in spans if span[1] - span[0] == 1]
    low, high = axes.get_ylim()
    step, levels = 0.13 * (high - low), list[set[int]]()
    for left, right, p in sorted(spans, key=lambda span: span[1] - span[0]):
        covered = set(range(int(left), int(right) + 1))
        level = next((i for i, taken in enumerate(levels) if not taken & covered), len(levels))
        levels[level : level + 1] = [covered.union(*levels[level : level + 1])]
        y = high + (level + 0.25) * step
        corners = [left, left, right, right], [y - step / 6, y, y, y - step / 6]
        axes.plot(*corners, color=NEUTRAL, linewidth=0.8)
        axes.text((left + right) / 2, y, p_text(p), ha="center", va="bottom", fontsize=8)
    axes.set_ylim(low, high + (len(levels) + 0.2) * step)


def draw_mean_spectra(axes: Axes, spectra: Mapping[Cell, RoiSpectrum], label: str) -> None:
    """Means in a band of one SD, at the offsets that all of a cell's subjects share."""
    cells = list(spectra)
    designs = list(dict.fromkeys(cell[:2] for cell in cells))
    by_region = len({cell.roi for cell in cells}) > 1
    for cell, spectrum in spectra.items():
        shared, colour = spectrum.n == spectrum.n.max(), cell_colour(cell, cells)
        x, mean, sd = spectrum.offsets_ppm[shared], spectrum.mean[shared], spectrum.sd[shared]
        style = ("-", "--", ":", "-.")[designs.index(cell[:2]) % 4 if by_region else 0]
        name = f"{', '.join(cell_names(cell, cells))} (n = {spectrum.n.max()})"
        axes.fill_between(x, mean - sd, mean + sd, color=colour, alpha=0.22, linewidth=0)
        axes.plot(x, mean, style, color=colour, linewidth=1.1, label=f" {name}")
    offsets = np.unique(np.concatenate([spectrum.offsets_ppm for spectrum in spectra.values()]))
    axes.set(xlim=offset_limits(offsets), xlabel="Offset (ppm)", ylabel=label)
