"""The tiles with their controls, and the spectra of the voxel under the cursor."""

from typing import Any

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt, Signal
from qtpy.QtWidgets import QLabel, QSizePolicy, QSlider, QWidget

from napari_cest.comparison import views
from napari_cest.comparison.trials import Comparison
from napari_cest.gui.compare.spectra import SpectraPlot, method_colour
from napari_cest.gui.compare.tiles import ColourBar, TileGrid
from napari_cest.gui.widgets import Choice, row, stack, tooltip
from napari_cest.report.figures import mask_box, most_telling_slice
from napari_cest.report.wording import offset_text


class Viewing(QWidget):
    """The caller places ``spectra``. Slices count as the viewer shows them."""

    view_changed = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self.view = Choice("What every tile shows.", "next map", "previous map")
        self.grid, self.spectra = TileGrid(), SpectraPlot(viewer)
        self.view.setMinimumContentsLength(20)
        self.frame, self.slice = (QSlider(Qt.Orientation.Horizontal) for _ in range(2))
        self.frame.setToolTip(tooltip("The saturation offset, in ppm."))
        self.slice.setToolTip(tooltip("The slice."))
        self.voxel: tuple[int, ...] = ()
        self._comparison: Comparison | None = None
        self._labels: np.ndarray | None = None
        self._grid_of: tuple[Any, ...] = ()
        self._wanted = ""
        self._bar, self._frame_text, self._slice_text = ColourBar(), QLabel(), QLabel()
        self._frame_text.setMinimumWidth(self.fontMetrics().horizontalAdvance("−100.00 ppm"))
        self._readout = QLabel()
        self._readout.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self._frames = row(self.frame, self._frame_text)
        self._slices = row(self.slice, self._slice_text)
        middle = self._frames, self._slices, self._readout
        self._controls = row(QLabel("Show"), self.view, *middle, self._bar, grow=middle)
        self._controls.setToolTip("On a tile: scroll to zoom, drag to pan, double-click to reset.")
        stack(self, self._controls, self.grid, spacing=3, grow=[self.grid])
        self.view.currentIndexChanged.connect(self._choose_view)
        self.frame.valueChanged.connect(self._draw)
        self.slice.valueChanged.connect(self._change_slice)
        self.grid.hovered.connect(self._hover)
        self.show_comparison(None, None)

    def show_comparison(self, comparison: Comparison | None, labels: np.ndarray | None) -> None:
        self._comparison, self._labels = None, labels  # the sliders must not draw yet
        self._controls.setVisible(comparison is not None)
        if comparison is not None:
            choices = views.view_choices(comparison)
            self.view.offer(
                choices, self._wanted if self._wanted in choices else next(iter(choices))
            )
            self._fit_to(comparison)
        self._comparison = comparison
        self.spectra.show_comparison(comparison, self.voxel)
        self._draw()

    def show_regions(self, labels: np.ndarray | None) -> None:
        self._labels = labels
        self._draw()

    def _fit_to(self, comparison: Comparison) -> None:
        z = comparison.loaded.z
        geometry = z.geometry
        left, top, right, bottom = mask_box(z, margin=0.03)
        _, row_mm, column_mm = geometry.upright_voxel_mm
        box = QRectF(left, top, right - left, bottom - top)
        self.grid.frame(box, row_mm / column_mm, geometry.side_labels or ())
        if (grid_of := (comparison.recipe.cest, z.values.shape)) == self._grid_of:
            return
        self._grid_of, mask = grid_of, geometry.upright(z.inside)
        regions = None if self._labels is None else geometry.upright(self._labels) * mask
        index = most_telling_slice(mask, regions)
        self.frame.setRange(0, len(z.values) - 1)
        self.frame.setValue(comparison.lesion_frame)
        self.slice.setRange(0, len(mask) - 1)
        self.slice.setValue(index)
        self._slices.setVisible(len(mask) > 1)
        inside = np.argwhere(mask[index])
        self._point_at(comparison, *inside[abs(inside - inside.mean(axis=0)).sum(axis=1).argmin()])

    def _choose_view(self) -> None:
        self._wanted = self.view.currentData()
        self._draw()
        self.view_changed.emit()

    def _change_slice(self) -> None:
        if self._comparison is not None and (at := self.grid.cursor_at) is not None:
            self._point_at(self._comparison, round(at.y()), round(at.x()))
            self.spectra.show_voxel(self.voxel)
        self._draw()

    def _draw(self) -> None:
        if (comparison := self._comparison) is None:
            self.grid.show_tiles(None)
            return
        z, view, index = comparison.loaded.z, self.view.currentData(), self.slice.value()
        shown = views.tiles(comparison, view, self.frame.value())
        self.grid.show_tiles(shown, index)
        self.grid.outline(None if self._labels is None else z.geometry.upright(self._labels)[index])
        for name, tile in self.grid.tiles.items():
            tile.show_colour(method_colour(name))
        self._bar.show_scale(shown)
        self._frames.setVisible(view not in comparison.baseline.maps)
        self._frame_text.setText(offset_text(z.offsets_ppm[self.frame.value()]))
        self._slice_text.setText(f"slice {index + 1}/{z.geometry.shape[0]}")

    def _hover(self, row: int, column: int) -> None:
        if (comparison := self._comparison) is not None:
            z = comparison.loaded.z
            voxel = z.geometry.voxel_at_upright((self.slice.value(), row, column))
            if voxel is not None and voxel != self.voxel and z.inside[voxel]:
                self._point_at(comparison, row, column)
                self.spectra.show_voxel(self.voxel)

    def _point_at(self, comparison: Comparison, row: int, column: int) -> None:
        voxel = comparison.loaded.z.geometry.voxel_at_upright((self.slice.value(), row, column))
        assert voxel is not None
        self.voxel, self.grid.cursor_at = voxel, QPointF(column, row)
        self._readout.setText(f"  Spectra at x {voxel[2]}, y {voxel[1]}")
        self.grid.update()
