"""Drawing on the canvas: regions, the midline and the mask."""

from contextlib import suppress
from typing import Any

import numpy as np
from napari.layers import Labels, Shapes
from qtpy.QtCore import QObject, Signal

from napari_cest.data.errors import CestError
from napari_cest.gui.display import Display
from napari_cest.gui.drawing import Drawing
from napari_cest.gui.session import Session
from napari_cest.gui.user_layers import rasterise
from napari_cest.gui.widgets import single_shot
from napari_cest.pipeline.loading import Loaded
from napari_cest.roi.mirror import Midline, find_midline, mirror
from napari_cest.roi.statistics import CONTRALATERAL, TUMOUR


class Editor(QObject):
    """Carries strokes from the layers to the drawing and the session, and changes back.

    ``midline`` is the open scan's, once it has been found, moved or restored.
    """

    midline_moved = Signal()

    def __init__(self, session: Session, drawing: Drawing, display: Display) -> None:
        super().__init__()
        self._session, self._drawing, self._display = session, drawing, display
        self._layers = display.layers
        self.midline: Midline | None = None
        self._mirrored: np.ndarray | None = None
        self._mask_shown: np.ndarray | None = None
        # napari announces a stroke before it applies it.
        self._stroke = single_shot(self, self.collect)
        drawing.changed.connect(self._show_regions)
        session.scan_closing.connect(self._forget_midline)
        session.results_changed.connect(self._follow_mask)
        display.viewer.layers.events.removing.connect(self.collect)

    def draw(self, label: int, mode: str) -> None:
        """Start napari's ``polygon``, ``paint`` or ``erase`` tool on the regions."""
        layer = self._regions_layer()
        layer.selected_label = label
        self._activate(layer, mode)

    def paint_mask(self) -> None:
        if self._layers.get("mask") is None:
            self._show_mask(self._mask_in_use())
        self._activate(self._layers.get("mask"), "paint")

    def mirror_tumour(self) -> None:
        """Replace the contralateral region by the tumour's reflection."""
        self.collect()
        layer, geometry = self._regions_layer(), self._loaded().z.geometry
        labels = layer.data.copy()
        if not (labels == TUMOUR).any():
            raise CestError("There is no tumour to mirror yet. Draw it first.")
        midline = self._take_midline(self._midline_layer())
        reflection = mirror(labels == TUMOUR, midline, geometry.upright_voxel_mm)
        labels[labels == CONTRALATERAL] = 0
        self._mirrored = reflection & (labels == 0)
        labels[self._mirrored] = CONTRALATERAL
        self._drawing.edit(geometry.from_upright(labels))
        if not self._mirrored.any():
            raise CestError(
                "The reflection falls on the tumour or off the image. Move the midline."
            )

    def move_midline(self) -> None:
        layer = self._midline_layer()
        self._activate(layer, "direct")
        layer.selected_data = {0}

    def take_selected_layer(self, label: int) -> None:
        """Add what the user drew in a Shapes or Labels layer of their own."""
        source = self._display.viewer.layers.selection.active
        if not isinstance(source, Shapes | Labels) or self._layers.owns(source):
            raise CestError("Select a Shapes or Labels layer of your own in the layer list first.")
        layer, geometry = self._regions_layer(), self._loaded().z.geometry
        drawn = rasterise(source, geometry, label, self._display.current_slice)
        if not drawn.any():
            raise CestError(
                f"The layer “{source.name}” covers no voxel of the scan. Draw on it first."
            )
        self._drawing.edit(geometry.from_upright(np.where(drawn > 0, drawn, layer.data)))

    def collect(self, event: Any = None) -> None:
        """Take over whatever was painted since the last call."""
        self._stroke.stop()
        geometry = self._drawing.geometry
        regions, mask = self._layers.get("rois"), self._layers.get("mask")
        if geometry is None:
            return
        if regions is not None:
            self._drawing.edit(geometry.from_upright(regions.data))
        if mask is not None and self._mask_shown is not None:
            painted = np.array(geometry.from_upright(mask.data > 0), order="C")
            if not np.array_equal(painted, self._mask_shown):
                self._mask_shown = painted
                self._session.paint_mask(painted)

    def _loaded(self) -> Loaded:
        if self._session.loaded is None:
            raise CestError("Open a scan first.")
        return self._session.loaded

    def _activate(self, layer: Any, mode: str) -> None:
        self._display.face_slices()
        self._display.viewer.layers.selection.active = layer
        layer.visible, layer.mode = True, mode

    def _regions_layer(self) -> Any:
        geometry, labels = self._loaded().z.geometry, self._drawing.labels
        assert labels is not None
        return self._layers.get("rois") or self._layers.show_labels(
            "rois", labels, geometry, self._stroke.start
        )

    def _show_regions(self) -> None:
        labels, geometry = self._drawing.labels, self._drawing.geometry
        if labels is not None and geometry and (labels.any() or self._layers.get("rois")):
            self._layers.show_labels("rois", labels, geometry, self._stroke.start)

    def _mask_in_use(self) -> np.ndarray:
        painted = self._session.painted_mask
        return self._loaded().z.inside if painted is None else painted

    def _show_mask(self, mask: np.ndarray) -> None:
        self._mask_shown = mask
        self._layers.show_labels("mask", mask, self._loaded().z.geometry, self._stroke.start)

    def _follow_mask(self) -> None:
        """Only if the mask changed otherwise than by painting: a stroke may be under way."""
        if self._session.loaded and self._layers.get("mask") and self._mask_shown is not None:
            mask = self._mask_in_use()
            if not np.array_equal(mask, self._mask_shown):
                self._show_mask(mask)

    def _midline_layer(self) -> Any:
        layer = self._layers.get("midline")
        if layer is not None and layer.data:
            return layer
        z = self._loaded().z
        geometry, line = z.geometry, self.midline
        if line is None or layer is not None:  # whoever deletes the line gets it found anew
            farthest = z.values[np.abs(z.offsets_ppm).argmax()]
            line = find_midline(
                geometry.upright(z.inside),
                geometry.upright_voxel_mm,
                image=geometry.upright(farthest if z.s0 is None else z.s0[0]),
                vertical_only=geometry.side_labels == ("R", "L"),
            )
        return self._layers.show_midline((line.start, line.end), geometry, self._follow_midline)

    def _take_midline(self, layer: Any) -> Midline:
        start, end = map(tuple, layer.data[0][[0, -1]].tolist())
        self.midline = Midline(start, end)
        self.midline_moved.emit()
        return self.midline

    def _forget_midline(self) -> None:
        self.midline = None

    def _follow_midline(self) -> None:
        """The reflection follows the line, unless the user has edited it since."""
        if (line := self._layers.get("midline")) is not None and line.data:
            self._take_midline(line)
        layer = self._layers.get("rois")
        if layer and np.array_equal(layer.data == CONTRALATERAL, self._mirrored):  # type: ignore[arg-type]
            with suppress(CestError):  # the table then shows that the region is gone
                self.mirror_tumour()
