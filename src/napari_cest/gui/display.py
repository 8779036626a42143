"""Keeps the canvas showing the chosen view of the session's results."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from napari.components.overlays import TextOverlay
from qtpy.QtCore import QObject, Signal

from napari_cest.data.series import Map
from napari_cest.gui import views
from napari_cest.gui.layers import Layers
from napari_cest.gui.session import Session
from napari_cest.pipeline.loading import Loaded
from napari_cest.report.figures import most_telling_slice
from napari_cest.report.style import MapStyle, bulk_range, grey_range, map_style
from napari_cest.report.wording import offset_text

_OVERLAYS = {"title": "top_left", "left": "middle_left", "right": "middle_right"}
_FIRST_FRAME_PPM = 3.5


class Display(QObject):
    """``shown`` names a map, a stack of frames, or the background alone."""

    changed = Signal()

    def __init__(self, viewer: Any, session: Session) -> None:
        super().__init__()
        self.viewer, self._session = viewer, session
        self.layers = Layers(viewer)
        self.shown = views.BACKGROUND
        self._wanted: str | None = None
        self._wanted_method: str | None = None
        self._title = ""
        self._scale_key: Any = None
        self._offsets_ppm: np.ndarray | None = None
        self._frame_ppm = _FIRST_FRAME_PPM
        session.scan_closing.connect(self._forget)
        session.results_changed.connect(self.refresh)
        session.previewed.connect(self._show_preview)
        for event in ("current_step", "order", "ndisplay"):
            getattr(viewer.dims.events, event).connect(self._annotate)

    @property
    def choices(self) -> dict[str, str]:
        """The name and label of everything that can be shown now."""
        maps, frames = views.available_maps(self._session), views.available_frames(self._session)
        previewed = self._session.preview.maps if self._session.preview else {}
        titles = {name: image.title for name, image in (previewed | maps).items()}
        if self._session.loaded is None:
            return titles
        return {
            **titles,
            views.BACKGROUND: views.background(self._session.loaded, maps.get("t1"))[0],
            **{name: stack.label for name, stack in frames.items()},
        }

    @property
    def measured(self) -> tuple[str, Map] | None:
        """The map that regions are measured on: the one shown, or else the main contrast."""
        maps = self._session.analysis.maps if self._session.analysis else {}
        names = [name for name in (self.shown, *maps) if name in maps]
        return next(((n, maps[n]) for n in names if maps[n].role != "flag"), None)

    @property
    def current_slice(self) -> int:
        loaded = self._session.loaded
        if loaded is None or self.viewer.dims.ndim < 3:
            return 0
        geometry = loaded.z.geometry
        index = round(self.viewer.dims.point[-3] / geometry.upright_voxel_mm[0])
        return int(np.clip(index, 0, geometry.shape[0] - 1))

    def show(self, name: str) -> None:
        self._wanted, self._wanted_method = name, None
        self.refresh()

    def show_method(self, name: str | None) -> None:
        """Show this quantification method's first map, once it has one."""
        self._wanted_method = name

    def face_slices(self) -> None:
        """Undo rolled axes and 3D, in which a polygon would cut across the slices."""
        self.viewer.dims.ndisplay = 2
        self.viewer.dims.order = tuple(range(self.viewer.dims.ndim))

    def refresh(self) -> None:
        session, choices = self._session, self.choices
        applied = session.analysis.quantified.applied if session.analysis else {}
        if self._wanted_method in applied:
            self._wanted = next(iter(applied[str(self._wanted_method)].result.maps))
            self._wanted_method = None
        has_maps = session.analysis or session.preview
        main = next(iter(choices), views.BACKGROUND) if has_maps else views.BACKGROUND
        self.shown = self._wanted if self._wanted is not None and self._wanted in choices else main
        self._title = choices.get(self.shown, "")
        if session.loaded is None:
            self.layers.hide_image("frames")
            self._show_map()
        else:
            is_new = self._scale_key is None
            self._show_background(session.loaded)
            self._show_frames(session.loaded)
            self._show_map()
            if is_new:
                self._scale_key = self._scale_key or ()
                self._frame_the_mask(session.loaded)
        self._annotate()
        self.changed.emit()

    def _show_preview(self) -> None:
        """The map alone: tables and plots wait for the whole volume."""
        if self._session.preview and self.shown in self._session.preview.maps:
            self._show_map()
            self._annotate()
        elif self._session.analysis is None:
            self.refresh()

    def _forget(self) -> None:
        self._scale_key = self._wanted = self._offsets_ppm = None
        self.layers.clear()

    def _show_background(self, loaded: Loaded) -> None:
        geometry = loaded.anatomy.geometry if loaded.anatomy else loaded.z.geometry
        name, image = views.background(loaded, views.available_maps(self._session).get("t1"))
        layer = self.layers.get("background")
        if layer is None or not np.shares_memory(layer.data, image):
            style = MapStyle(image, name, colormaps["gray"], grey_range(image))
            refinement = geometry.shape[2] // loaded.z.geometry.shape[2]
            self.layers.show_image("background", style, geometry, refinement=refinement)

    def _show_frames(self, loaded: Loaded) -> None:
        stack = views.available_frames(self._session).get(self.shown)
        if (stack is None) != (self._offsets_ppm is None):
            self.layers.get("background").visible = stack is None
        self._offsets_ppm = None
        if stack is None:
            self.layers.hide_image("frames")
            return
        values, colours = stack.values(), colormaps["gray"]
        frame = int(np.abs(stack.offsets_ppm - self._frame_ppm).argmin())
        if self.shown == views.ACQUIRED:
            limits = grey_range(values[np.abs(stack.offsets_ppm).argmax()])
        elif self.shown == views.REMOVED:
            reach = bulk_range(np.abs(values[frame]))[1]
            limits, colours = (-reach, reach), colormaps["coolwarm"]
        else:  # one scale for before and after
            limits = bulk_range(loaded.z.values[frame], (0.5, 99.5))
        style = MapStyle(values, stack.label, colours, limits)
        self.layers.show_image("frames", style, loaded.z.geometry)
        self.viewer.dims.set_point(self.viewer.dims.ndim - 4, frame)
        self._offsets_ppm = stack.offsets_ppm

    def _show_map(self) -> None:
        session, name = self._session, self.shown
        preview, image = session.preview, views.available_maps(session).get(name)
        # Beside an analysis, a preview is the newer; beside a finished B0 map, the smaller.
        if preview and name in preview.maps and (session.analysis or image is None):
            image, geometry = preview.on_grid(name), preview.geometry
        elif image is not None and session.loaded:
            preview, geometry = None, session.loaded.z.geometry
        else:
            self.layers.hide_image("map")
            return
        style = map_style(image, session.recipe.display)
        # The scale stays while only the denoiser changes, or the comparison would mislead.
        key: Any = name, session.recipe.replace(denoise="none", denoise_options={})
        if preview and self._scale_key and self._scale_key[0] == name:
            key = self._scale_key  # one slice is a poor guide to the volume's scale
        elif preview:
            key = name, None
        rescale = key != self._scale_key or self.layers.get("map") is None
        self._scale_key, self._title = key, style.title
        if style.classes:
            legend = ", ".join(f"{code} {kind}" for code, kind in enumerate(style.classes, 1))
            self._title += f": {legend}"
        if preview:
            self._title += ", coarse preview" if preview.step > 1 else ", preview of one slice"
        self.layers.show_image("map", style, geometry, rescale=rescale)

    def _frame_the_mask(self, loaded: Loaded) -> None:
        geometry, viewer = loaded.z.geometry, self.viewer
        mask, voxel_mm = geometry.upright(loaded.z.inside), np.array(geometry.upright_voxel_mm)
        self.face_slices()
        viewer.dims.set_point(viewer.dims.ndim - 3, most_telling_slice(mask) * voxel_mm[0])
        viewer.reset_view()
        corners = np.percentile(np.argwhere(mask.any(axis=0)), [0, 100], axis=0)
        viewer.scene.camera.center = (0, *(corners.mean(axis=0) * voxel_mm[1:]))
        extent_mm = (
            np.maximum(corners[1] - corners[0] + 1, np.divide(mask.shape[1:], 3)) * voxel_mm[1:]
        )
        viewer.scene.camera.zoom = 0.72 * min(np.array(viewer.canvas.size) / extent_mm)
        viewer.canvas.overlays.scale_bar.visible = geometry.oriented

    def _annotate(self, event: Any = None) -> None:
        dims, loaded, title = self.viewer.dims, self._session.loaded, self._title
        if loaded is not None:
            voxel = loaded.z.geometry.voxel_at_upright((self.current_slice, 0, 0))
            self._session.shown_slice = voxel[0] if voxel else 0
        if self._offsets_ppm is not None and dims.ndim >= 4:
            frame = int(np.clip(round(dims.point[-4]), 0, len(self._offsets_ppm) - 1))
            offset_ppm = float(self._offsets_ppm[frame])
            label = offset_text(offset_ppm)
            dims.set_axis_label(dims.ndim - 4, label)
            title = f"{title}, {label}"
            if offset_ppm != self._frame_ppm:
                self._frame_ppm = offset_ppm
                self._follow_frame_contrast(frame)
        faces_slices = tuple(dims.displayed) == (dims.ndim - 2, dims.ndim - 1)
        sides = (loaded.z.geometry.side_labels if loaded and faces_slices else None) or ("", "")
        overlays = self.viewer.canvas.overlays
        for (name, position), text in zip(_OVERLAYS.items(), (title, *sides), strict=True):
            key = f"napari_cest_{name}"
            if key not in overlays:
                overlays[key] = TextOverlay(position=position, font_size=12)
            overlays[key].text, overlays[key].visible = text, bool(text)

    def _follow_frame_contrast(self, frame: int) -> None:
        """Z spans a narrow range at each offset, and another at the next."""
        loaded, layer = self._session.loaded, self.layers.get("frames")
        if loaded and layer and self.shown in (views.BEFORE, views.AFTER, views.PROCESSED):
            layer.contrast_limits = bulk_range(loaded.z.values[frame], (0.5, 99.5))
