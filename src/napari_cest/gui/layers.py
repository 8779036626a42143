"""The one module that creates layers. They show upright copies and never own a result."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import Colormap as MplColormap
from matplotlib.colors import to_rgba
from napari.layers import Image, Labels, Layer, Shapes
from napari.utils.colormaps import Colormap, DirectLabelColormap

from napari_cest.data.geometry import Geometry
from napari_cest.gui.window import canvas_widget
from napari_cest.report.style import MapStyle, series_colour

GEOMETRY_KEY, SOURCE_KEY = "napari_cest_geometry", "napari_cest_source"
_AXES = "offset", "slice", "y", "x"
_STACKING = "background", "frames", "map", "mask", "rois", "midline"


def placement(geometry: Geometry, ndim: int, *, refinement: int = 1) -> dict[str, Any]:
    """Scale only: an oblique affine breaks slicing. Every layer needs the same units."""
    _, *in_plane_mm = voxel_mm = geometry.upright_voxel_mm
    return {
        "scale": (1.0, *voxel_mm)[-ndim:],
        "translate": (0.0, 0.0, *((1 - refinement) / 2 * size for size in in_plane_mm))[-ndim:],
        "units": ("pixel", "mm", "mm", "mm")[-ndim:],
        "axis_labels": _AXES[-ndim:],
        "metadata": {GEOMETRY_KEY: geometry},
    }


def _colormap(colours: MplColormap) -> Colormap:
    stepped = colours.N < 16
    samples = colours(np.arange(colours.N))
    return Colormap(samples, name=colours.name, interpolation="zero" if stepped else "linear")


class Layers:
    """Our layers by role. One that the user deleted is made again when it is next needed."""

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self._layers: dict[str, Layer] = {}
        self._sources: dict[str, np.ndarray] = {}

    def get(self, role: str) -> Any:
        layer = self._layers.get(role)
        return layer if layer is not None and layer in self._viewer.layers else None

    def owns(self, layer: Layer) -> bool:
        return any(layer is own for own in self._layers.values())

    def clear(self) -> None:
        for role in reversed(_STACKING):
            self.remove(role)

    def remove(self, role: str) -> None:
        if (layer := self.get(role)) is not None:
            self._viewer.layers.remove(layer)
        self._layers.pop(role, None)
        self._sources.pop(role, None)

    def show_image(
        self,
        role: str,
        style: MapStyle,
        geometry: Geometry,
        *,
        rescale: bool = True,
        refinement: int = 1,
    ) -> None:
        """Without ``rescale``, the layer keeps its colours and contrast as they are."""
        layer, upright = self.get(role), geometry.upright(style.values)
        if layer is not None and layer.data.shape[-3:] != upright.shape[-3:]:
            self.remove(role)
            layer = None
        if layer is None:
            place = placement(geometry, upright.ndim, refinement=refinement)
            layer = Image(upright, name=style.title, rgb=False, contrast_limits=(0, 1), **place)
            self._add(role, layer)
            layer.colorbar.visible = role != "background"
        elif self._sources.get(role) is not style.values:
            layer.data = upright
        self._sources[role] = style.values
        if rescale:
            if layer.colormap.name != style.colours.name:
                layer.colormap = _colormap(style.colours)
            low, high = style.limits
            layer.contrast_limits = low, high
            layer.contrast_limits_range = low - (high - low), high + (high - low)
        layer.name = style.title
        if not layer.visible:  # napari redraws on every assignment
            layer.visible = True

    def hide_image(self, role: str) -> None:
        """Empty it too: no stale result can be switched back on, and no idle slider stays."""
        if (layer := self.get(role)) is not None and self._sources.pop(role, None) is not None:
            layer.visible = False
            layer.data = np.full((1, *layer.data.shape[-3:])[-layer.ndim :], np.nan, np.float32)
            layer.name = f"No {role} shown"

    def show_labels(
        self, role: str, labels: np.ndarray, geometry: Geometry, on_edit: Callable[[], None]
    ) -> Labels:
        """Show ``labels``. A change that replaces what was painted can be undone."""
        upright, layer = np.array(geometry.upright(labels), np.uint8, order="C"), self.get(role)
        if layer is None:
            name, opacity = ("ROIs", 0.75) if role == "rois" else ("Mask", 0.35)
            layer = Labels(upright, name=name, opacity=opacity, **placement(geometry, 3))
            first = 0 if role == "rois" else 2
            colours: Any = {
                label: to_rgba(series_colour(first + label - 1)) for label in range(1, 256)
            }
            layer.colormap = DirectLabelColormap(color_dict=colours | {None: (0, 0, 0, 0)})
            layer.contour = int(role == "rois")
            layer.brush_size = max(2, min(geometry.shape[1:]) // 20)
            # Painting emits paint, undo only set_data, and assignment data.
            for event in (layer.events.paint, layer.events.set_data, layer.events.data):
                event.connect(lambda event: on_edit())
            self._add(role, layer)
        elif (changed := np.nonzero(layer.data != upright))[0].size:
            layer.data_setitem(changed, upright[changed])
        return layer

    def show_midline(
        self, ends: Sequence[Sequence[float]], geometry: Geometry, on_edit: Callable[[], None]
    ) -> Shapes:
        """A line in (y, x) only, so that it shows on every slice."""
        self.remove("midline")
        width = min(geometry.shape[1:]) / 200
        layer = Shapes(
            [np.array(ends)],
            shape_type="line",
            name="Midline",
            edge_color="white",
            edge_width=width,
            **placement(geometry, 2),
        )
        layer.events.data.connect(lambda event: on_edit() if event.action == "changed" else None)
        self._add("midline", layer)
        return layer

    def _add(self, role: str, layer: Layer) -> None:
        layers, active = self._viewer.layers, self._viewer.layers.selection.active
        above = (self.get(other) for other in _STACKING[_STACKING.index(role) + 1 :])
        position = min((layers.index(o) for o in above if o is not None), default=len(layers))
        self._layers[role] = layer
        camera = self._viewer.scene.camera
        view = camera.center, camera.zoom
        # A new slider makes napari paint its half-built scene, which can crash software OpenGL.
        canvas = canvas_widget(self._viewer)
        canvas.setUpdatesEnabled(False)
        try:
            layers.insert(position, layer)
        finally:
            canvas.setUpdatesEnabled(True)
        camera.center, camera.zoom = view  # napari resets it when a layer adds an axis
        if active is not None and (role == "background" or active.mode != "pan_zoom"):
            layers.selection.active = active  # the user may be drawing on it
