"""Everything that belongs to one viewer, whichever of its docks are open."""

from typing import Any

import numpy as np
from qtpy.QtCore import QEvent, QObject, Signal
from qtpy.QtWidgets import QApplication

from napari_cest.gui.display import Display
from napari_cest.gui.drawing import Drawing
from napari_cest.gui.editing import Editor
from napari_cest.gui.painted_mask import PaintedMask
from napari_cest.gui.session import Session
from napari_cest.gui.window import canvas_widget, main_window, viewer_widget


class Workspace(QObject):
    """A child of the viewer's window, so it lives exactly as long.

    ``hovered`` gives the cursor's voxel as an index of the series' arrays. ``picked`` follows
    a shift-click on it.
    """

    hovered = Signal(object)
    picked = Signal()

    def __init__(self, viewer: Any) -> None:
        super().__init__(main_window(viewer))
        self.viewer = viewer
        self.session = session = Session()
        session.scan_closing.connect(self._collect_last_stroke)  # before the others forget the scan
        self.drawing = Drawing(session)
        self.mask = PaintedMask(session)
        self.display = Display(viewer, session)
        self.editor = Editor(session, self.drawing, self.display)
        self.display.changed.connect(self._paint_map)
        for ending in (self.destroyed, QApplication.instance().aboutToQuit):
            ending.connect(session.close)
        viewer_widget(viewer).installEventFilter(self)
        viewer.mouse_move_callbacks.append(self._hover)
        viewer.mouse_drag_callbacks.append(self._click)

    def hand_over(self, project: str) -> None:
        """What was drawn on the open scan has been saved in ``project``, and now belongs to it."""
        self.session.project = project
        for drawn in (self.drawing, self.mask):
            if drawn.backups is not None:
                drawn.backups.hand_over(project)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Close:  # a script's viewer.close() destroys it only later
            self.session.close()
        return False

    def _collect_last_stroke(self) -> None:
        self.editor.collect()

    def _paint_map(self) -> None:
        """At once, or the map would wait for the plots."""
        if self.session.analysis:
            canvas_widget(self.viewer).repaint()

    def _hover(self, viewer: Any, event: Any) -> None:
        loaded = self.session.loaded
        if loaded is not None and viewer.dims.ndisplay == 2 and len(event.position) >= 3:
            geometry = loaded.z.geometry
            upright = np.rint(np.divide(event.position[-3:], geometry.upright_voxel_mm))
            if (voxel := geometry.voxel_at_upright(upright.astype(int).tolist())) is not None:
                self.hovered.emit(voxel)

    def _click(self, viewer: Any, event: Any) -> None:
        if "Shift" in event.modifiers:
            self._hover(viewer, event)
            self.picked.emit()


def workspace_of(viewer: Any) -> Workspace:
    viewer = getattr(viewer, "__wrapped__", viewer)  # through napari's proxy, `is` fails on layers
    return main_window(viewer).findChild(Workspace) or Workspace(viewer)
