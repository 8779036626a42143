"""Reading MATLAB files. Arrays run (x, y[, slice][, frame]), as in NIfTI."""

import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.names import first_few
from napari_cest.data.scan import OffsetList, Quantity, Scan
from napari_cest.data.series import Note
from napari_cest.io.damage import refusing_damage
from napari_cest.io.limits import MAX_FRAMES, check_size
from napari_cest.io.maps import quantity_named
from napari_cest.io.offsets.checks import header_protocol, offset_array
from napari_cest.io.offsets.columns import OFFSET_NAME
from napari_cest.io.offsets.text import unit_in_name

_S0_NAME = re.compile(r"(?<![a-z])[sm]0(?![0-9])|[SM]0(?![0-9])")

Variables = dict[str, np.ndarray]


def matlab_variables(path: Path) -> dict[str, tuple[int, ...]]:
    """The shape of each numeric array, with the fields of structures as ``name.field``."""
    return {name: array.shape for name, array in _read_variables(path, []).items() if array.ndim}


def read_matlab(
    path: Path, selector: str | None = None, *, quantity: Quantity | None = None
) -> Scan:
    """``selector`` names variables: ``images``, ``images,offsets`` or ``images,offsets,s0``."""
    names = [name.strip() for name in selector.split(",")] if selector else []
    variables = _read_variables(path, names)
    unknown = [name for name in names if name and name not in variables]
    if unknown or len(names) > 3 or names[:1] == [""]:
        cause = f"cannot give “#{selector}”"
        if unknown:
            cause = f"has no numeric variable “{unknown[0]}”"
        raise _choose(path, cause, _read_variables(path, []))
    images, offsets, s0 = [*names, "", "", ""][:3]
    notes = []
    if not selector:
        named_map = _find_map(variables, quantity, path)
        images, s0 = (named_map, "") if named_map else _find_images(variables, path)
        and_s0 = f", and S0 is “{s0}”" if s0 else ""
        notes.append(Note(f"The images are the variable “{images}”{and_s0}."))
    array = variables[images]
    if not array.ndim:
        raise _choose(path, f"has only one number in “{images}”", variables)
    spectra: tuple[str, ...] = ()
    if offsets:
        found: OffsetList | None = _offset_list(variables, offsets, path)
        array = _offsets_last(array, variables[offsets].size)
        if array.ndim > variables[images].ndim:
            spectra = tuple(f"spectrum {number + 1}" for number in range(len(array)))
    else:
        found = _find_offsets(variables, array, path, strict=not selector)
    if array.dtype.kind == "c":
        notes.append(Note(f"“{images}” is complex: its magnitude was taken."))
    frames = _as_frames(array, f"“{images}” in “{path.name}”", one_slice=bool(found or s0))
    reference = None
    if s0:
        reference = _as_frames(
            variables[s0], f"“{s0}” in “{path.name}”", one_slice=frames.shape[1] == 1
        )
        if reference.shape[1:] != frames.shape[1:]:
            raise _choose(path, f"has “{s0}” and “{images}” on different grids", variables)
    # CEST_EVAL saves its protocol as the structure P.
    scalars = {name: value.item() for name, value in variables.items() if value.size == 1}
    protocol = header_protocol(mhz=scalars.get("P.SEQ.FREQ"), b1_ut=scalars.get("P.SEQ.B1"))
    geometry = Geometry.unoriented(frames.shape[1:])
    return Scan(frames, geometry, protocol, found, notes=tuple(notes), s0=reference, names=spectra)


def _read_variables(path: Path, wanted: list[str]) -> Variables:
    """The numeric arrays. If some are ``wanted``, other large ones are not read."""
    from pymatreader import read_mat, whosmat

    roots = {name.partition(".")[0] for name in wanted}
    # The warnings are about MATLAB objects, which are not needed.
    with refusing_damage(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        shapes = {name: shape for name, shape, kind in whosmat(path) if kind != "sparse"}
        counts = {name: math.prod(shape) for name, shape in shapes.items()} | _nested(path)
        names = [n for n in shapes if not roots or n in roots or counts[n] <= MAX_FRAMES]
        check_size([max(1, sum(counts[name] for name in names))], path)
        content = read_mat(path, variable_names=names)
    variables = dict(_flatten(content, ""))
    for name, shape in shapes.items():  # pymatreader drops axes of length 1
        if name in variables and len(shape) > 2 and variables[name].size == math.prod(shape):
            variables[name] = variables[name].reshape(shape)
    return variables


def _nested(path: Path) -> dict[str, int]:
    """The values in each structure. Only version 7.3 states them; older ones end at 4 GiB."""
    import h5py

    def count(item: Any) -> int:
        return sum(map(count, item.values())) if isinstance(item, h5py.Group) else item.size

    if not h5py.is_hdf5(path):
        return {}
    with h5py.File(path) as file:
        return {name: count(item) for name, item in file.items() if isinstance(item, h5py.Group)}


def _flatten(content: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in content.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray | np.number | int | float) and not name.startswith("__"):
            array = np.asarray(value)
            if array.dtype.kind in "biufc" and array.size:
                yield prefix + name, array


def _choose(path: Path, cause: str, variables: Variables) -> CestError:
    arrays = sorted((n for n in variables if variables[n].ndim), key=lambda n: -variables[n].size)
    listed = first_few([f"“{n}” ({' × '.join(map(str, variables[n].shape))})" for n in arrays])
    return CestError(
        f"“{path}” {cause}. Its arrays are: {listed or 'none'}. Name the variables after the "
        f"path, as “{path.name}#images” or “{path.name}#images,offsets,s0”."
    )


def _find_map(variables: Variables, quantity: Quantity | None, path: Path) -> str:
    """The only image that is named for ``quantity``, if there is one."""
    named = [n for n in variables if variables[n].ndim >= 2 and quantity_named(n) == quantity]
    if len(named) > 1:
        raise _choose(path, f"has several arrays that may give {str(quantity).upper()}", variables)
    return "".join(named)


def _find_images(variables: Variables, path: Path) -> tuple[str, str]:
    """The only stack that is not named as S0, and its S0 if there is just one."""
    pictures = [name for name, array in variables.items() if array.ndim >= 2]
    stacks = [name for name in pictures if variables[name].ndim >= 3] or pictures
    candidates = [name for name in stacks if not _S0_NAME.search(name)] or stacks
    if len(candidates) != 1:
        cause = "several arrays that may be the images" if candidates else "no images"
        raise _choose(path, f"has {cause}", variables)
    images = variables[candidates[0]]
    references = [
        name
        for name in pictures
        if name not in candidates
        and images.ndim >= 3
        and _S0_NAME.search(name)
        and variables[name].shape[:2] == images.shape[:2]
        # Z-spectra saved beside the S0 that they were divided by must not be divided again.
        and _mean_size(images) > 0.15 * _mean_size(variables[name])
    ]
    if len(references) > 1:
        raise _choose(path, "has several arrays that may be S0", variables)
    return candidates[0], "".join(references)


def _mean_size(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).sum(dtype=float)) / array.size


def _offset_list(variables: Variables, name: str, path: Path) -> OffsetList:
    source = f"the variable “{name}” of “{path.name}”"
    values = offset_array(variables[name], source)
    return OffsetList(values, unit_in_name(name), source)


def _find_offsets(
    variables: Variables, images: np.ndarray, path: Path, *, strict: bool
) -> OffsetList | None:
    """The vector named as offsets that fits the frames. Unless ``strict``, doubt gives ``None``."""
    vectors = [
        name
        for name, array in variables.items()
        if images.ndim >= 3 and array.shape == images.shape[-1:] and np.isfinite(array).all()
    ]
    named = [name for name in vectors if OFFSET_NAME.search(name) or name.rpartition(".")[2] == "w"]
    candidates = [name for name in named if "ppm" in name.lower()] or named
    if not candidates:
        return None
    if all(np.array_equal(variables[name], variables[candidates[0]]) for name in candidates):
        return _offset_list(variables, candidates[0], path)
    if strict:
        raise _choose(path, "has several vectors that may be the offsets", variables)
    return None


def _offsets_last(array: np.ndarray, count: int) -> np.ndarray:
    if array.shape[-1] != count and array.shape.count(count) == 1:
        array = np.moveaxis(array, array.shape.index(count), -1)
    # A matrix with offsets along one axis is a row of spectra.
    return array.reshape(-1, 1, count) if array.ndim < 3 and array.shape[-1] == count else array


def _as_frames(array: np.ndarray, name: str, *, one_slice: bool) -> np.ndarray:
    """(frame, slice, y, x). The third axis of a 3D array is frames if ``one_slice``."""
    if array.ndim > 4:
        raise CestError(f"{name} has {array.ndim} axes. Save it as (x, y, slice, offset).")
    if array.ndim == 3 and one_slice:
        array = array[:, :, None]
    check_size(array.shape, name, frames=math.prod(array.shape[3:]))
    array = np.abs(array) if array.dtype.kind == "c" else array
    with np.errstate(over="ignore"):
        return array.reshape(*array.shape, *(1,) * (4 - array.ndim)).T.astype(np.float32, order="C")
