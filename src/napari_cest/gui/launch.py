"""Open the docks in a viewer."""

import gc
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import napari
from qtpy.QtCore import QSize

from napari_cest.gui.welcome import CestDock
from napari_cest.gui.window import main_window

if TYPE_CHECKING:
    from napari_cest.gui.workflow import WorkflowDock

_WINDOW_PIXELS = 1500, 900


def add_dock(viewer: Any) -> CestDock:
    """The viewer's dock, which is added if it is not there."""
    if (dock := main_window(viewer).findChild(CestDock)) is None:
        dock = CestDock(viewer)
        viewer.window.add_dock_widget(dock, name="CEST workflow", add_vertical_stretch=False)
    return dock


def open_docks(viewer: Any) -> "WorkflowDock":
    """The viewer's workflow, loaded and with the spectrum dock."""
    return add_dock(viewer).workflow


def launch(paths: Sequence[str], *, sample: bool = False) -> None:
    viewer = napari.Viewer(title="napari-cest")
    window = main_window(viewer)
    roomy = QSize(*_WINDOW_PIXELS).boundedTo(window.screen().availableSize())
    window.resize(window.size().expandedTo(roomy))
    dock = add_dock(viewer)
    # napari collects garbage for each layer that it removes. Spare it the libraries' objects.
    dock.loaded.connect(gc.freeze)
    if paths:
        dock.workflow.open(list(paths))
    elif sample:
        dock.workflow.opener.open_sample()
    napari.run()
