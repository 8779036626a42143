"""Reading NIfTI."""

import json
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import Scan
from napari_cest.data.series import Note
from napari_cest.data.text import read_text
from napari_cest.io.damage import refusing_damage
from napari_cest.io.limits import check_size
from napari_cest.io.sides import is_valid_affine

SIMULATED = "simulated"
"""The code of the note on a scan that is no measurement."""
_MM_PER_UNIT_CODE = {1: 1000.0, 3: 0.001}  # metres and microns
_PIECE_BYTES = 2**20
_CLEARLY_THICKER = 1.9


def read_nifti(path: str | Path) -> Scan:
    """The scaled frames of a NIfTI file: its transpose, with the acquired slice axis first."""
    path = Path(path)
    with refusing_damage(path, "NIfTI"):
        image = _open(path)
        geometry, frame_count = _layout(image, path)
        values = _stored_values(image, path)
    unit, notes = _read_sidecar(path)
    if values.dtype.kind == "c":
        values = np.abs(values)
        notes += (Note(f"“{path.name}” is complex: its magnitude was taken."),)
    values = values.reshape(frame_count, *(*image.shape, 1, 1)[2::-1])
    with np.errstate(over="ignore", invalid="ignore"):
        frames = values.transpose(0, *(3 - axis for axis in geometry.file_axes)).astype(
            np.float32, order="C", copy=False
        )
        if (image.dataobj.slope, image.dataobj.inter) != (1, 0):
            frames *= image.dataobj.slope
            frames += image.dataobj.inter
    return Scan(frames, geometry, unit=unit, notes=notes)


def describe_nifti(path: Path) -> tuple[Geometry, int]:
    """The grid and the number of frames, from the header alone."""
    with refusing_damage(path, "NIfTI"):
        return _layout(_open(path), path)


def sidecar_path(path: Path) -> Path:
    """``NAME.json`` for ``NAME.nii`` or ``NAME.nii.gz``."""
    return (path.with_suffix("") if path.suffix.lower() == ".gz" else path).with_suffix(".json")


def _open(path: Path) -> Any:
    image = nibabel.load(path)
    if not isinstance(image, nibabel.Nifti1Image):
        raise ImageFileError(type(image).__name__)
    return image


def _stored_values(image: Any, path: Path) -> np.ndarray:
    dtype = image.get_data_dtype()
    if dtype.kind not in "iufc":
        raise CestError(f"“{path}” holds colours. Export the image as plain numbers.")
    values = np.empty(math.prod(image.shape), dtype)
    with (igzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
        stream.seek(image.dataobj.offset)
        # In pieces, as gzip would otherwise hold a second copy of it all.
        for piece in np.array_split(values.view(np.uint8), 1 + values.nbytes // _PIECE_BYTES):
            if stream.readinto(piece.data) < piece.nbytes:
                raise EOFError("it ends before its last value")
        stream.read(1)  # gzip verifies its checksum only at the end, which nibabel never reaches
    return values


def _layout(image: Any, path: Path) -> tuple[Geometry, int]:
    frame_count = math.prod(image.shape[3:])
    check_size(image.shape, path, frames=frame_count)
    if sum(size > 1 for size in image.shape[3:]) > 1:
        raise CestError(
            f"“{path}” has the shape {image.shape}, with several axes beyond the three of space. "
            "Save one 4D file for each series."
        )
    header = image.header
    shape = (*image.shape, 1, 1)[:3]
    oriented = bool(header["sform_code"] or header["qform_code"])
    affine = image.affine.copy() if oriented else np.diag([*header["pixdim"][1:4], 1.0])
    mm_per_unit = _MM_PER_UNIT_CODE.get(int(header["xyzt_units"]) % 8, 1.0)
    affine[:3] *= mm_per_unit
    if shape[2] == 1 and not affine[:3, 2].any():  # a 2D file need not state a thickness
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1.0)
    if not is_valid_affine(affine):
        raise CestError(f"The voxel sizes or orientation in “{path}” are invalid. Export it again.")
    first = _slice_axis(shape, np.linalg.norm(affine[:3, :3], axis=0), header.get_dim_info()[2])
    y, x = (axis for axis in (2, 1, 0) if axis != first)
    geometry = Geometry(
        (shape[first], shape[y], shape[x]), affine[:, [first, y, x, 3]], oriented, (first, y, x)
    )
    if (qform := _other_transform(header)) is not None:
        qform[:3] *= mm_per_unit
        second = replace(geometry, affine=qform[:, [first, y, x, 3]])
        # A quaternion cannot hold a shear, and rounds coarsely near half a turn.
        if not geometry.is_same_grid(second, within=0.5):
            geometry = replace(geometry, second_affine=second.affine)
    return geometry, frame_count


def _other_transform(header: Any) -> np.ndarray | None:
    """The qform of a file that also has an sform, which nibabel prefers."""
    if not (header["sform_code"] and header["qform_code"]):
        return None
    with suppress(ValueError, HeaderDataError):  # it is no rotation, so no program uses it
        return header.get_qform()
    return None


def _slice_axis(shape: tuple[int, ...], voxel_mm: np.ndarray, stated: int | None) -> int:
    """The file's axis across the acquired slices: the third, unless there is evidence."""
    if shape.count(1) == 1:
        return shape.index(1)
    if stated is not None:
        return stated
    _, middle, thickest = np.argsort(voxel_mm).tolist()
    if shape[2] > 1 and voxel_mm[thickest] > _CLEARLY_THICKER * voxel_mm[middle]:
        return thickest
    return 2


def _read_sidecar(path: Path) -> tuple[str, tuple[Note, ...]]:
    sidecar = sidecar_path(path)
    if not sidecar.is_file():
        return "", ()
    try:
        content = json.loads(read_text(sidecar))
    except (ValueError, RecursionError):
        text = f"“{sidecar.name}” is not valid JSON, so no unit was read from it."
        return "", (Note(text, warning=True),)
    if not isinstance(content, dict):
        return "", ()
    stated = content.get("unit", content.get("Units"))
    unit = stated.strip() if isinstance(stated, str) else ""
    if content.get("simulated"):
        return unit, (Note(f"“{path.name}” is simulated, not measured.", code=SIMULATED),)
    return unit, ()
