"""The parts of napari's window that have no public name, and how our docks sit in it."""

from typing import Any

DOCK_MARGINS = 4, 2, 4, 2
WORKFLOW = "CEST workflow"  # the dock's name in the manifest, and its Qt object name


def main_window(viewer: Any) -> Any:
    return viewer.window._qt_window


def viewer_widget(viewer: Any) -> Any:
    return main_window(viewer)._qt_viewer


def canvas_widget(viewer: Any) -> Any:
    return viewer_widget(viewer).canvas.native
