"""Every method's spectrum under the cursor."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from napari_cest.comparison.trials import BASELINE, Comparison
from napari_cest.comparison.views import TRUTH
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui.canvas import Canvas
from napari_cest.report.plots import label_spectrum
from napari_cest.report.style import NEUTRAL

_REACH_SDS, _USUAL_REACH = 3, 0.03
_COLOURS = (
    *("#D55E00", "#56B4E9", "#009E73", "#E69F00", "#CC79A7", "#2F7FD1", "#B5A91B", "#9467BD"),
    *("#17BECF", "#E8384F", "#6FBF3B", "#A9745B", "#F08FC0", "#7F8FF4", "#4F9D8F"),
)


def method_colour(name: str) -> str:
    """The same in the list, on the tiles and in the plot, whichever others are ticked."""
    if name == BASELINE or name not in DENOISERS:
        return NEUTRAL
    return _COLOURS[(list(DENOISERS).index(name) - 1) % len(_COLOURS)]


class SpectraPlot(Canvas):
    """Z, and beside it Z less the truth or the methods' mean, in which they differ visibly."""

    def __init__(self, viewer: Any) -> None:
        super().__init__(viewer, height=130, columns=2)
        self.curves: dict[str, tuple[Line2D, Line2D]] = {}
        self._values: dict[str, np.ndarray] = {}
        self._reference: list[str] = []
        self._voxel: Any = ()
        self.on_top = self._draw_curves

    def show_comparison(self, comparison: Comparison | None, voxel: tuple[int, ...]) -> None:
        self.curves, self._voxel = {}, voxel
        self.plot(partial(self._prepare, comparison) if comparison else None)

    def show_voxel(self, voxel: tuple[int, ...]) -> None:
        self._voxel = voxel
        self.redraw_on_top()

    def _prepare(self, comparison: Comparison, whole: Axes, detail: Axes) -> None:
        z, trials = comparison.loaded.z, {BASELINE: comparison.baseline, **comparison.trials}
        self._values = {name: trial.denoised.series.values for name, trial in trials.items()}
        self._values |= {TRUTH: comparison.truth.values} if comparison.truth else {}
        denoised = [name for name in trials if name != BASELINE] or [BASELINE]
        self._reference = [TRUTH] if comparison.truth else denoised
        reach = _REACH_SDS * comparison.noise_sd if comparison.noise_sd > 0 else _USUAL_REACH
        styles: dict[str, dict[str, Any]] = {
            BASELINE: {"linestyle": "", "marker": ".", "markersize": 3},
            TRUTH: {"linestyle": "--", "color": self.text_colour},
        }
        self.curves = {}
        for name in self._values:
            style = {"color": method_colour(name), "linewidth": 1, **styles.get(name, {})}
            one, other = (
                axes.plot(z.offsets_ppm, z.offsets_ppm, animated=True, **style)[0]
                for axes in (whole, detail)
            )
            self.curves[name] = one, other
        for axes in (whole, detail):
            label_spectrum(axes, z.offsets_ppm)
        whole.set_ylim(0, 1.05)
        detail.set(
            ylim=(-reach, reach), ylabel="Z − truth" if comparison.truth else "Z − their mean"
        )

    def _draw_curves(self) -> None:
        if not self.curves:
            return
        spectra = {name: values[:, *self._voxel] for name, values in self._values.items()}
        reference = np.mean([spectra[name] for name in self._reference], axis=0)
        for name, lines in self.curves.items():
            spectrum = spectra[name]
            for line, values in zip(lines, (spectrum, spectrum - reference), strict=True):
                line.set_ydata(values)
                self.figure.draw_artist(line)
