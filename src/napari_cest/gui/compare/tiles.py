"""Images side by side, with one zoom, one cursor and one colour scale."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.colors import Colormap, to_hex
from qtpy.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from qtpy.QtGui import QColor, QImage, QPainter, QPen, QTransform
from qtpy.QtWidgets import QLabel, QSizePolicy, QWidget
from superqt import QElidingLabel

from napari_cest.comparison.views import TRUTH, Tiles
from napari_cest.gui.widgets import button, row, stack
from napari_cest.report.figures import region_edges
from napari_cest.report.style import series_colour
from napari_cest.report.wording import number

_HEADER_PIXELS, _GAP_PIXELS = 22, 4
_ZOOM_PER_NOTCH = 1.25
_FEWEST_VOXELS = 4


def _coloured(shares: np.ndarray, colours: Colormap) -> QImage:
    """An image of values from 0 to 1, transparent where they are NaN."""
    rgba = np.ascontiguousarray(colours(shares, bytes=True))
    height, width = shares.shape
    return QImage(rgba.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888).copy()


class TileGrid(QWidget):
    """Positions are (column, row) of the upright image, with voxel centres at whole numbers."""

    hovered = Signal(int, int)
    adopted = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.tiles: dict[str, Tile] = {}
        self.box = self._home = QRectF(0, 0, 1, 1)
        self.voxel_aspect = 1.0
        self.cursor_at: QPointF | None = None
        self.outlines: dict[str, list[QLineF]] = {}
        self.sides: tuple[str, ...] = ()
        self.setMinimumSize(360, 200)

    def frame(self, box: QRectF, voxel_aspect: float, sides: tuple[str, ...]) -> None:
        """Say what a double-click shows. The zoom stays unless that changes."""
        if (box, voxel_aspect, sides) != (self._home, self.voxel_aspect, self.sides):
            self.box, self._home, self.voxel_aspect, self.sides = box, box, voxel_aspect, sides

    def show_tiles(self, shown: Tiles | None, index: int = 0) -> None:
        images = shown.images if shown else {}
        for name in self.tiles.keys() - images.keys():
            self.tiles[name].hide()
            self.tiles[name].deleteLater()
        self.tiles = {name: self.tiles.get(name) or Tile(self, name) for name in images}
        if shown is not None:
            low, high = shown.limits
            for name, tile in self.tiles.items():
                tile.title.setText(shown.labels[name])
                tile.title.setToolTip(shown.labels[name])
                shares = (images[name][index] - low) / (high - low)
                tile.picture.image = _coloured(shares, shown.colours)
        self._arrange()

    def mark(self, in_use: str | None, recommended: str | None) -> None:
        for name, tile in self.tiles.items():
            tile.use.setText("In use" if name == in_use else "Use")
            tile.use.setEnabled(name != in_use)
            tile.star.setVisible(name == recommended)

    def outline(self, labels: np.ndarray | None) -> None:
        self.outlines = {}
        for label in [] if labels is None else np.unique(labels[labels > 0]).tolist():
            edges = region_edges(labels == label).reshape(-1, 4).tolist()
            self.outlines[series_colour(label - 1)] = [QLineF(*edge) for edge in edges]
        self.update()

    def look_at(self, box: QRectF | None) -> None:
        self.box = box or self._home
        self.update()

    def zoom(self, about: QPointF, factor: float) -> None:
        width = float(np.clip(self.box.width() / factor, _FEWEST_VOXELS, 2 * self._home.width()))
        shrink = width / self.box.width()
        self.look_at(
            QRectF(about + (self.box.topLeft() - about) * shrink, self.box.size() * shrink)
        )

    def resizeEvent(self, event: Any) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """In as many columns as make the images largest."""
        count = len(self.tiles)
        tallness = self._home.height() * self.voxel_aspect / self._home.width()

        def cell(across: int) -> tuple[int, int]:
            return self.width() // across, self.height() // -(-count // across)

        def image_width(across: int) -> float:
            width, height = cell(across)
            return min(width, (height - _HEADER_PIXELS) / tallness)

        across = max(range(1, count + 1), key=image_width, default=1)
        for place, tile in enumerate(self.tiles.values()):
            width, height = cell(across)
            left, top = place % across * width, place // across * height
            tile.setGeometry(left, top, width - _GAP_PIXELS, height - _GAP_PIXELS)
            tile.show()
        self.update()


class Tile(QWidget):
    def __init__(self, grid: TileGrid, name: str) -> None:
        super().__init__(grid)
        self.title, self.picture = QElidingLabel(), Picture(grid)
        self.title.setTextFormat(Qt.TextFormat.PlainText)
        self.title.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.star, self._stripe = QLabel("★", toolTip="Recommended"), QLabel()
        self._stripe.setFixedHeight(3)
        self.use = button("Use", partial(grid.adopted.emit, name), "Denoise with this method.")
        self.use.setStyleSheet("QPushButton { padding: 1px 5px; min-height: 0 }")
        header = row(self.star, self.title, self.use, grow=[self.title])
        header.setFixedHeight(_HEADER_PIXELS)
        self.use.setVisible(name != TRUTH)
        stack(self, header, self._stripe, self.picture, grow=[self.picture])

    def show_colour(self, colour: str) -> None:
        """That of the method's spectrum, so that the tiles are the plot's legend."""
        if colour not in self._stripe.styleSheet():
            self._stripe.setStyleSheet(f"background: {colour}")


class Picture(QWidget):
    """Painted by Qt, as a dozen matplotlib axes could not follow the mouse."""

    def __init__(self, grid: TileGrid) -> None:
        super().__init__()
        self._grid, self.image = grid, QImage()
        self._grabbed = QPointF()
        self.setMouseTracking(True)

    @property
    def to_pixels(self) -> QTransform:
        box, aspect = self._grid.box, self._grid.voxel_aspect
        scale = max(1e-3, min(self.width() / box.width(), self.height() / box.height() / aspect))
        transform = QTransform.fromTranslate(self.width() / 2, self.height() / 2)
        return transform.scale(scale, scale * aspect).translate(
            -box.center().x(), -box.center().y()
        )

    def paintEvent(self, event: Any) -> None:
        grid = self._grid
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor("black"))
            painter.setTransform(self.to_pixels)
            painter.drawImage(QPointF(-0.5, -0.5), self.image)
            for colour, edges in grid.outlines.items():
                painter.setPen(QPen(QColor(colour), 0))
                painter.drawLines(edges)
            painter.resetTransform()
            painter.setPen(QColor("white"))
            inner, top = self.rect().adjusted(3, 1, -3, 0), Qt.AlignmentFlag.AlignTop
            corners: Iterable[Any] = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
            for corner, side in zip(corners, grid.sides, strict=False):
                painter.drawText(inner, corner | top, side)
            if grid.cursor_at is not None:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(QColor("#FF2D95"), 1.5))
                painter.drawEllipse(self.to_pixels.map(grid.cursor_at), 4.0, 4.0)

    def mousePressEvent(self, event: Any) -> None:
        self._grabbed = self._position(event)

    def mouseMoveEvent(self, event: Any) -> None:
        at = self._position(event)
        if event.buttons() & Qt.MouseButton.LeftButton:
            self._grid.look_at(self._grid.box.translated(self._grabbed - at))
        else:
            self._grid.hovered.emit(round(at.y()), round(at.x()))

    def mouseDoubleClickEvent(self, event: Any) -> None:
        self._grid.look_at(None)
        self._grabbed = self._position(event)

    def wheelEvent(self, event: Any) -> None:
        self._grid.zoom(self._position(event), _ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120))

    def _position(self, event: Any) -> QPointF:
        return self.to_pixels.inverted()[0].map(event.position())


class ColourBar(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._low, self._bar, self._high = QLabel(), QLabel(), QLabel()
        self._bar.setFixedSize(110, 12)
        stack(self, row(self._low, self._bar, self._high))

    def show_scale(self, shown: Tiles) -> None:
        self._low.setText(number(shown.limits[0]))
        self._high.setText(number(shown.limits[1]))
        stops = ", ".join(f"stop: {at} {to_hex(shown.colours(at))}" for at in np.arange(17) / 16)
        self._bar.setStyleSheet(f"background: qlineargradient(x1: 0, x2: 1, {stops})")
