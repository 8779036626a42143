"""Layers of the user's own, on the scan's grid where they are shown."""

from dataclasses import replace

import numpy as np
from napari.layers import Labels, Layer, Shapes
from nibabel.affines import apply_affine, from_matvec

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.limits import check_labels


def rasterise(layer: Layer, scan: Geometry, label: int, current_slice: int) -> np.ndarray:
    """Any Shapes or Labels layer as labels on the scan's upright grid, where it was drawn.

    Shapes become ``label``. A 2D layer applies to the current slice.
    """
    to_scan = _to_upright_voxels(layer, scan, current_slice)
    if isinstance(layer, Shapes):
        drawn = np.zeros(_upright_shape(scan), np.uint8)
        for vertices, kind in zip(layer.data, layer.shape_type, strict=True):
            points = np.pad(vertices, ((0, 0), (1, 0)))[:, -3:]  # a 2D shape lies in plane 0
            drawn[_shape_mask(apply_affine(to_scan, points), kind, drawn.shape)] = label
        return drawn
    values = _volumes(layer).max(axis=0)
    check_labels(values, f"The layer “{layer.name}”")
    return _nearest(values, to_scan, scan, outside=0).clip(0).astype(np.uint8)


def placed(layer: Layer, scan: Geometry, current_slice: int) -> tuple[np.ndarray, Geometry]:
    """An Image or Labels layer as ([frame,] slice, y, x), and its grid.

    That is the scan's, unless the layer would lose something there. It then keeps its own
    voxels, with their position in the scanner.
    """
    values, is_labels = _volumes(layer), isinstance(layer, Labels)
    if len(values) == 1 or (is_labels and _frames_agree(values)):
        values = values.max(axis=0)
    to_scan = _to_upright_voxels(layer, scan, current_slice)
    was_given_no_scale = np.allclose(_to_world_mm(layer), np.eye(4))
    if was_given_no_scale and values.shape[-3:] == _upright_shape(scan):
        return scan.from_upright(values), scan  # computed from one of our layers

    on_grid = _nearest(values, to_scan, scan, outside=0 if is_labels else np.nan)
    if is_labels:
        keeps_detail = np.isin(np.unique(values[values != 0]), on_grid).all()
    else:
        keeps_detail = np.linalg.norm(to_scan[:3, :3], axis=0).min() > 0.99
    marked = (np.nan_to_num(values) != 0).reshape(-1, *values.shape[-3:]).any(axis=0)
    voxels = np.rint(apply_affine(to_scan, np.argwhere(marked)))
    if keeps_detail and ((voxels >= 0) & (voxels < _upright_shape(scan))).all():
        return scan.from_upright(on_grid), scan
    return values, Geometry(marked.shape, _upright_affine(scan) @ to_scan, scan.oriented)


def _volumes(layer: Layer) -> np.ndarray:
    """The layer's data as (frame, slice, y, x)."""
    values = np.asarray(layer.data[0] if layer.multiscale else layer.data)
    return values.reshape(-1, *(1, *values.shape)[-3:])


def _frames_agree(labels: np.ndarray) -> bool:
    """Over a stack of frames, napari makes a 4D Labels layer, and paints on one frame of it."""
    return not ((labels != labels.max(axis=0)) & (labels != 0)).any()


def _upright_shape(scan: Geometry) -> tuple[int, ...]:
    return scan.upright(np.broadcast_to(0, scan.shape)).shape


def _upright_affine(scan: Geometry) -> np.ndarray:
    """Takes an index of an upright array to RAS millimetres."""
    cube = replace(scan, shape=(2, 2, 2))  # a single slice has no neighbour to show the direction
    origin_and_steps = (0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)
    corners = np.array([cube.voxel_at_upright(at) for at in origin_and_steps])
    steps = (corners[1:] - corners[0]).T
    return scan.affine @ from_matvec(steps, scan.voxel_at_upright((0, 0, 0)))


def _to_world_mm(layer: Layer) -> np.ndarray:
    """The affine of the layer's last three axes: its scale, shift, rotation and unit together."""
    axes = min(layer.ndim, 3)
    origin = np.array(layer.data_to_world(np.zeros(layer.ndim)))
    steps = np.array([layer.data_to_world(step) for step in np.eye(layer.ndim)]) - origin
    matrix = np.eye(4)
    matrix[3 - axes : 3, 3 - axes : 3] = steps.T[-axes:, -axes:]
    matrix[3 - axes : 3, 3] = origin[-axes:]
    for axis, unit in enumerate(layer.units[-axes:], start=3 - axes):
        if unit.is_compatible_with("mm"):
            matrix[axis] *= (1 * unit).m_as("mm")
    return matrix


def _to_upright_voxels(layer: Layer, scan: Geometry, current_slice: int) -> np.ndarray:
    matrix = _to_world_mm(layer) / np.array([*scan.upright_voxel_mm, 1.0])[:, None]
    if layer.ndim == 2:
        matrix[0] = 1, 0, 0, current_slice
    return matrix


def _nearest(
    values: np.ndarray, to_scan: np.ndarray, scan: Geometry, *, outside: float
) -> np.ndarray:
    """For each upright voxel of the scan, the value that is shown at its centre."""
    centres = np.moveaxis(np.indices(_upright_shape(scan)), 0, -1)
    # Rounding first lets a centre on the border of two voxels always fall to the same side.
    index = np.floor(apply_affine(np.linalg.inv(to_scan), centres).round(3) + 0.5).astype(int)
    clipped = index.clip(0, np.array(values.shape[-3:]) - 1)
    found = values[..., *np.moveaxis(clipped, -1, 0)]
    inside = (index == clipped).all(axis=-1)
    return found if inside.all() else np.where(inside, found, outside)


def _shape_mask(points: np.ndarray, kind: str, shape: tuple[int, ...]) -> np.ndarray:
    """Fill a shape in the plane that it was drawn in: a slice, or one of the side views."""
    extent = np.ptp(points, axis=0)
    across = int(extent.argmin())
    if extent[across] >= 0.5:
        raise CestError("A shape lies askew to the scan's voxels. Draw it in a 2D view.")
    mask = np.zeros(shape, bool)
    planes = np.moveaxis(mask, across, 0)
    index = round(points[:, across].mean())
    if 0 <= index < len(planes):
        outline = np.delete(points, across, axis=1)
        planes[index] = Shapes([outline], shape_type=kind).to_masks(planes.shape[1:])[0]
    return mask
