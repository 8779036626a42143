"""A matplotlib canvas in the viewer's theme."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from napari.utils.theme import get_theme

from napari_cest.gui.widgets import single_shot

_FONT_POINTS = 8
_PAUSE_MS = 100
_LEGEND_PIXELS = 84
_MARGINS = 50, 34, 10, 8  # left, bottom, right, top, in pixels


class Canvas(FigureCanvasQTAgg):
    """Axes side by side. ``plot`` takes a function that draws on them, called once in view.

    ``on_top`` draws animated curves over that. ``redraw_on_top`` is far quicker than a new plot.
    """

    def __init__(self, viewer: Any, *, height: int, columns: int = 1) -> None:
        super().__init__(Figure(dpi=96))
        self._viewer = viewer
        self._draw: Callable[..., None] | None = None
        self.on_top: Callable[[], None] = lambda: None
        self._backdrop: Any = None
        self._is_stale = False
        self._columns = columns
        self.setMinimumSize(170 * columns, height)
        self._pause = single_shot(self, self.replot, _PAUSE_MS)
        viewer.events.theme.connect(self.replot)

    @cached_property
    def axes(self) -> list[Axes]:
        """Made when first drawn on, as that takes longer than all the rest of a step."""
        return [self.figure.add_axes((0, 0, 1, 1)) for _ in range(self._columns)]

    @property
    def text_colour(self) -> str:
        return get_theme(self._viewer.theme).text.as_hex()

    def sizeHint(self) -> Any:
        return self.minimumSize()

    def wheelEvent(self, event: Any) -> None:
        event.ignore()

    def plot(self, draw: Callable[..., None] | None, *, after_pause: bool = False) -> None:
        """``after_pause`` waits for calls to cease, so that a plot does not hold up the brush."""
        self._draw = draw
        if after_pause:
            self._pause.start()
        else:
            self.replot()

    def replot(self, event: Any = None) -> None:
        self._pause.stop()
        self._is_stale = True
        if self.isVisible():
            self.draw_idle()

    def showEvent(self, event: Any) -> None:
        super().showEvent(event)
        self.draw_idle()

    def draw(self) -> None:
        self.figure.set_facecolor(get_theme(self._viewer.theme).background.as_hex())
        if self._draw is None and not self.figure.axes:
            super().draw()
            return
        if self._is_stale:
            self._is_stale = False
            for axes in self.axes:
                axes.clear()
                axes.set_visible(self._draw is not None)
            if self._draw is not None:
                self._draw(*self.axes)
        self._arrange()
        super().draw()
        self._backdrop = self.copy_from_bbox(self.figure.bbox)
        self.on_top()

    def redraw_on_top(self) -> None:
        if self._backdrop is not None and not self._is_stale:
            self.restore_region(self._backdrop)
            self.on_top()
            self.update()  # blit() would compose the whole window once more

    def _arrange(self) -> None:
        """Styled artist by artist: matplotlib's global settings also reach exported figures."""
        text, size = self.text_colour, (max(self.width(), 120), max(self.height(), 90))
        left, bottom, right, top = _MARGINS
        left += 8 * (len(self.axes) == 1)
        legend = self.axes[-1].get_legend()
        is_beside = legend is not None and legend.get_bbox_to_anchor().width == 0
        width = (size[0] - _LEGEND_PIXELS * is_beside) / len(self.axes)
        for column, axes in enumerate(self.axes):
            below, above = bottom - 12 * (not axes.get_xlabel()), top + 12 * bool(axes.get_title())
            legend = axes.get_legend()
            box = column * width + left, below, width - left - right, size[1] - below - above
            axes.set_position(np.divide(box, (*size, *size)).tolist())
            axes.set_facecolor("none")
            axes.spines[["top", "right"]].set_visible(False)
            axes.xaxis.labelpad = axes.yaxis.labelpad = 2
            axes.spines[:].set_color(text)
            axes.tick_params(colors=text, labelsize=_FONT_POINTS, length=2, pad=2)
            labels = axes.xaxis.label, axes.yaxis.label, axes.yaxis.get_offset_text(), axes.title
            for label in (*labels, *(legend.get_texts() if legend else ())):
                label.set(color=text, fontsize=_FONT_POINTS)
