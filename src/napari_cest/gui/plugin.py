"""The reader, writer and sample of the manifest. They work with or without the docks."""

import sys
from typing import Any

import napari
import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.gui.layers import GEOMETRY_KEY, SOURCE_KEY, placement
from napari_cest.gui.sample import sample_inputs
from napari_cest.gui.user_layers import placed
from napari_cest.gui.window import main_window
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import is_readable, read_scan, split_source
from napari_cest.report.style import grey_range
from napari_cest.study.project import is_project
from napari_cest.study.table import is_study_table

LayerData = tuple[Any, ...]


def get_reader(path: str | list[str]) -> Any:
    paths = [path] if isinstance(path, str) else path
    ours = (is_readable(one) or is_project(one) or is_study_table(one) for one in paths)
    return read if all(ours) else None


def read(path: str | list[str]) -> list[LayerData]:
    """A layer for each scan. Where the workflow dock is open, it takes the files instead."""
    paths = [path] if isinstance(path, str) else path
    workflow = _workflow(create=False)
    if workflow is None:
        try:
            return [_scan_layer({"cest": source}) for source in paths]
        except CestError:  # the dock can list a study folder, or ask for what is missing
            if (workflow := _workflow(create=True)) is None:
                raise
    workflow.open(paths)
    return [(None,)]


def tumour_sample() -> list[LayerData]:
    layer = _scan_layer(sample_inputs(), name="Simulated rat brain")
    _workflow(create=True)
    return [layer]


def write(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save a layer as NIfTI, so that it lies on its scan as it does in the viewer."""
    if attributes.get("rgb"):
        raise CestError("A colour image cannot be saved as NIfTI. Choose another format.")
    values = np.asarray(data[0] if attributes.get("multiscale") else data)
    values = values.reshape((1,) * (3 - values.ndim) + values.shape)
    geometry = attributes.get("metadata", {}).get(GEOMETRY_KEY)
    # A layer that was cropped from one of ours still has its metadata.
    if geometry is not None and geometry.from_upright(values).shape[-3:] == geometry.shape:
        values = geometry.from_upright(values)
    elif (over_scan := _over_its_scan(data)) is not None:
        values, geometry = over_scan
    else:
        voxel_mm = (1.0, *attributes.get("scale", (1.0, 1.0)))[-3:]
        geometry = Geometry.unoriented(values.shape[-3:], voxel_mm)  # type: ignore[arg-type]
    write_nifti(path, values, geometry)
    return [path]


def _over_its_scan(data: Any) -> tuple[np.ndarray, Geometry] | None:
    """The layer that holds ``data``, placed by the scan in its viewer, if there is one."""
    for viewer in napari.Viewer._instances:  # a writer is not told which viewer
        layer = next((layer for layer in viewer.layers if layer.data is data), None)
        if layer is not None and (scan := _scan_grid(viewer, layer)) is not None:
            index = round(viewer.dims.point[-3] / scan.upright_voxel_mm[0])
            return placed(layer, scan, int(np.clip(index, 0, scan.shape[0] - 1)))
    return None


def _scan_grid(viewer: Any, layer: Any) -> Geometry | None:
    """That of the docks' scan, or else of the uppermost scan that shows beside ``layer``."""
    from napari_cest.gui.workspace import Workspace

    workspace = main_window(viewer).findChild(Workspace)
    if workspace is not None and workspace.drawing.geometry is not None:
        return workspace.drawing.geometry
    scans = [scan for scan in viewer.layers if scan is not layer and GEOMETRY_KEY in scan.metadata]
    scans.sort(key=lambda scan: scan.visible)
    return scans[-1].metadata[GEOMETRY_KEY] if scans else None


def _scan_layer(inputs: dict[str, str], *, name: str | None = None) -> LayerData:
    scan = read_scan(inputs["cest"])
    frames = scan.geometry.upright(scan.frames if len(scan.frames) > 1 else scan.frames[0])
    options = placement(scan.geometry, frames.ndim)
    if len(scan.frames) > 1:
        options["metadata"][SOURCE_KEY] = inputs
    name = name or split_source(inputs["cest"])[0].name
    options |= {"name": name, "rgb": False, "contrast_limits": grey_range(frames)}
    return frames, options, "image"


def _workflow(*, create: bool) -> Any:
    """The workflow dock of the current window, if there is a window."""
    if "qtpy.QtWidgets" not in sys.modules:
        return None
    from napari_cest.gui.launch import CestDock, open_docks

    if (viewer := napari.current_viewer()) is None:
        return None
    viewer = getattr(viewer, "__wrapped__", viewer)
    return open_docks(viewer) if create or main_window(viewer).findChild(CestDock) else None
