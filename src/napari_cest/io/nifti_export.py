"""Writing NIfTI."""

import json
from pathlib import Path

import nibabel
import numpy as np
from isal import igzip

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.atomic import atomic_path
from napari_cest.io.nifti import sidecar_path


def write_nifti(
    path: str | Path, array: np.ndarray, geometry: Geometry, *, sidecar: dict | None = None
) -> None:
    """Write an image in the axis order, and with the affine, of the scan's own file.

    Parameters
    ----------
    path
        A name that ends in ``.nii`` or ``.nii.gz``.
    array
        (slice, y, x) or (frame, slice, y, x). Floats become float32, and booleans uint8.
    geometry
        The grid of the scan that ``array`` was made from.
    sidecar
        Saved beside the image, as ``NAME.json``.

    Examples
    --------
    >>> t1 = nc.read_scan("t1.nii.gz")
    >>> nc.write_nifti("t1_ms.nii.gz", 1000 * t1.frames, t1.geometry, sidecar={"unit": "ms"})
    >>> nc.read_scan("t1_ms.nii.gz").unit
    'ms'
    """
    path = Path(path)
    if not path.name.endswith((".nii", ".nii.gz")):
        raise CestError(f"Cannot write “{path}” as NIfTI. End its name in .nii.gz or .nii.")
    if array.ndim not in (3, 4) or array.shape[-3:] != tuple(geometry.shape):
        raise CestError(
            f"Cannot write “{path}”: an array of shape {array.shape} is not on the grid "
            f"{geometry.shape}. Order its axes (frame, slice, y, x)."
        )
    stored = geometry.to_file(_storable(array))
    # NIfTI-1 counts voxels in 16 bits.
    kind = nibabel.Nifti1Image if max(stored.shape) < 2**15 else nibabel.Nifti2Image
    image = kind(stored, None, dtype=stored.dtype)
    image.set_qform(geometry.file_affine, code=int(geometry.oriented))
    image.set_sform(geometry.file_affine, code=int(geometry.oriented))
    sizes = np.linalg.norm(geometry.file_affine[:3, :3], axis=0)
    image.header["pixdim"][1:4] = sizes
    image.header.set_xyzt_units("mm")
    image.header.set_dim_info(slice=geometry.file_axes[0])
    with atomic_path(path) as temporary:
        with temporary.open("wb") as file:
            if path.suffix == ".gz":  # ISA-L packs as tightly as zlib does, eight times faster
                with igzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                    image.to_stream(packed)
            else:
                image.to_stream(file)
        if sidecar is not None:
            text = json.dumps(sidecar, indent=2, default=lambda value: value.tolist())
            with atomic_path(sidecar_path(path)) as temporary_sidecar:
                temporary_sidecar.write_text(text + "\n", encoding="utf-8")


def _storable(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind == "b":
        return array.astype(np.uint8)
    if array.dtype.kind == "f":
        return array.astype(np.float32, copy=False)
    if array.dtype.itemsize == 8:  # few programs read 64-bit integers
        narrow = array.astype(np.int32)
        return narrow if np.array_equal(narrow, array) else array
    return array
