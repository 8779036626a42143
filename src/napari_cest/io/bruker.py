"""Reading Bruker ParaVision reconstructions (2dseq)."""

import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from brukerapi.dataset import LOAD_STAGES, Dataset

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import Quantity, RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.io.damage import refusing_damage
from napari_cest.io.limits import check_header_file, check_size
from napari_cest.io.maps import Content, choose_map, quantity_named, unit_named
from napari_cest.io.offsets.bruker import Parameters, bruker_offsets, bruker_protocol
from napari_cest.io.scans import read_scan
from napari_cest.io.sides import LPS_TO_RAS, is_valid_affine, position_notes

# In milliseconds. Inversion times come first, since such scans may vary the repetition time too.
_RELAXATION_TIMES: dict[str, Literal["inversion", "saturation"]] = {
    "VisuAcqInversionTime": "inversion",
    "PVM_FairTIR_Arr": "inversion",
    "VisuAcqRepetitionTime": "saturation",
    "MultiRepTime": "saturation",
}
_KINDS = {
    "MAGNITUDE_IMAGE": "magnitude",
    "PHASE_IMAGE": "phase",
    "IMAGINARY_IMAGE": "imaginary",
    "FIELD_MAP": "fieldmap",
}
_NO_UNIT = ("", "a.u.", "au", "1")


class Part(NamedTuple):
    """Some of a reconstruction's frames. A parameter's name is its title in the header."""

    content: Content
    frames: np.ndarray


def read_bruker(
    path: Path, selector: str | None = None, *, quantity: Quantity | None = None
) -> Scan:
    """Read a scan folder, its ``pdata/N`` or the ``2dseq``. ``selector`` is that ``N``."""
    folder = _reconstruction(path, selector)
    if not (folder / "2dseq").is_file() and (folder / "dicom").is_dir():
        return read_scan(folder / "dicom", quantity=quantity)
    if quantity is None:
        return _read(folder)
    offered = _offered(folder, search=selector is None and (path / "pdata").is_dir())
    chosen = offered[choose_map([part.content for part in offered], quantity, str(path))]
    return _read(folder.with_name(chosen.content.selector), chosen)


def bruker_contents(folder: Path) -> list[Content]:
    """What a scan's reconstructions hold, from their headers alone; the first one's come first."""
    return [part.content for part in _offered(_reconstruction(folder, None), search=True)]


def _read(folder: Path, chosen: Part | None = None) -> Scan:
    scan_folder = folder.parent.parent
    with refusing_damage(folder, "Bruker", strict=True):
        geometry = _geometry(_header(folder), folder)
        dataset = Dataset(folder / "2dseq", combine_complex=False)
        frames, notes = _frames(dataset, geometry.shape)
    parts = _parts(folder)
    if chosen is None:
        notes += position_notes(_position(folder))
    protocol = bruker_protocol(scan_folder)
    if len(parts) == 1:
        offsets, relaxation = bruker_offsets(scan_folder), _relaxation(folder, len(frames))
        unit = unit_named(parts[0].content.unit)
        return Scan(frames, geometry, protocol, offsets, relaxation, unit, tuple(notes))
    # The times and offsets in the header are those of the series that these maps were made from.
    if chosen is None:
        titles = ", ".join(part.content.name or "unnamed" for part in parts)
        notes.append(Note(f"The frames are no series, but maps: {titles}."))
        return Scan(frames, geometry, protocol, notes=tuple(notes))
    values = frames[chosen.frames]
    for part in parts:
        if part.content.name.lower() == "fit valid":
            values[frames[part.frames] == 0] = np.nan
    title = chosen.content.name or f"the one in {chosen.content.unit}"
    notes.append(Note(f"Of the {len(parts)} maps in the reconstruction, read: {title}."))
    unit = unit_named(chosen.content.unit)
    return Scan(values, geometry, protocol, unit=unit, notes=tuple(notes))


def _offered(folder: Path, *, search: bool) -> list[Part]:
    """The parts of a reconstruction and, with ``search``, the maps in the later ones."""
    parts = _parts(folder)
    if not search:
        return parts
    for number in _numbers(folder.parent)[1:]:
        with suppress(CestError):  # named with #, it is refused with the cause
            parts += [p for p in _parts(folder.with_name(number)) if p.content.frame_count == 1]
    return parts


def _position(folder: Path) -> str:
    """Like "Head_Prone, Quadruped". The header's orientation already follows it."""
    visu = Parameters(folder / "visu_pars")
    position, subject = visu.value("VisuSubjectPosition"), visu.value("VisuSubjectType")
    return f"{position}, {subject}" if position and subject else str(position or "")


def describe_bruker(
    folder: Path, selector: str | None = None
) -> tuple[str, tuple[int, int, int], int]:
    """A scan's name, its (slice, y, x) and its number of frames, from the headers alone."""
    folder = _reconstruction(folder, selector)
    with refusing_damage(folder, "Bruker", strict=True):
        header = _header(folder)
        shape, groups = _shape(header), _frame_groups(header)
    visu, acqp = Parameters(folder / "visu_pars"), Parameters(folder.parent.parent / "acqp")
    names = [acqp.value("ACQ_scan_name"), visu.value("VisuAcquisitionProtocol")]
    description = next((name for name in names if isinstance(name, str) and name), "Bruker scan")
    return str(description), shape, math.prod(groups.values())


def _reconstruction(path: Path, selector: str | None) -> Path:
    folder = (path.parent if path.is_file() else path).resolve()
    if (folder / "2dseq").is_file() and selector is None:
        return folder
    pdata = folder.parent if (folder / "2dseq").is_file() else folder / "pdata"
    numbers = _numbers(pdata)
    if not numbers:
        raise CestError(f"“{path}” has no images under pdata. Copy the whole scan folder.")
    if selector is not None and selector not in numbers:
        raise CestError(
            f"“{path}” has no reconstruction “{selector}”. Choose {' or '.join(numbers)}."
        )
    return pdata / (selector or numbers[0])


def _numbers(pdata: Path) -> list[str]:
    return sorted((item.name for item in pdata.glob("*") if item.name.isdecimal()), key=int)


def _header(folder: Path) -> Dataset:
    if missing := [name for name in ("2dseq", "visu_pars") if not (folder / name).is_file()]:
        raise CestError(f"“{folder}” lacks {' and '.join(missing)}. Copy the whole scan folder.")
    for file in (folder / "visu_pars", folder / "reco", folder.parent.parent / "method"):
        check_header_file(file)
    header = Dataset(folder / "2dseq", load=LOAD_STAGES["properties"])
    kinds = list(header.dim_type[: header.encoded_dim])
    if len(kinds) < 2 or set(kinds) != {"spatial"}:
        raise CestError(f"“{folder}” holds spectroscopy, not images. Choose an imaging scan.")
    if any(header.dim_type[axis] == "FG_COIL" for axis in _frame_groups(header)):
        raise CestError(
            f"“{folder}” holds an image for each coil element. Reconstruct it with them combined."
        )
    check_size(header.shape_final, folder, frames=math.prod(_frame_groups(header).values()))
    return header


def _shape(header: Dataset) -> tuple[int, int, int]:
    sizes = [int(size) for size in header.shape_final]
    return math.prod(sizes[axis] for axis in _slice_axes(header)), sizes[1], sizes[0]


def _slice_axes(header: Dataset) -> list[int]:
    slabs = [axis for axis, kind in enumerate(header.dim_type) if kind == "FG_SLICE"]
    return [*slabs, 2] if header.encoded_dim == 3 else slabs


def _frame_groups(header: Dataset) -> dict[int, int]:
    """The length of each axis along which frames follow one another, the fastest first."""
    groups = {
        axis: int(size)
        for axis, (kind, size) in enumerate(zip(header.dim_type, header.shape_final, strict=True))
        if kind not in ("spatial", "FG_SLICE", "FG_COMPLEX") and size > 1
    }
    without_echoes = {axis: n for axis, n in groups.items() if header.dim_type[axis] != "FG_ECHO"}
    # Some methods file their offsets as echoes, all with one echo time.
    has_echoes = "VisuAcqEchoTime" in header and np.ptp(header["VisuAcqEchoTime"].value) > 0
    return without_echoes if without_echoes or has_echoes else groups


def _frames(dataset: Dataset, shape: tuple[int, int, int]) -> tuple[np.ndarray, list[Note]]:
    data, kinds, notes = dataset.data, list(dataset.dim_type), []
    if "FG_COMPLEX" in kinds:
        data = np.linalg.norm(data, axis=kinds.index("FG_COMPLEX"), keepdims=True)
        notes.append(Note("The images are complex: their magnitude was taken."))
    kept = [*reversed(_frame_groups(dataset)), *_slice_axes(dataset), 1, 0]
    others = [axis for axis in range(data.ndim) if axis not in kept]
    if (echoes := math.prod(data.shape[axis] for axis in others)) > 1:
        notes.append(Note(f"The first of {echoes} echoes was taken."))
    ordered = data.transpose(*others, *kept)[(0,) * len(others)]
    return ordered.astype(np.float32, order="C").reshape(-1, *shape), notes


def _geometry(header: Dataset, folder: Path) -> Geometry:
    shape, packages = _shape(header), header.slice_packages_index()
    affine, *others = (header.affine_of_package(package) for package in range(len(packages)))
    # A position belongs to a slice, or to a slab of a 3D scan.
    depth = int(header.shape_final[2]) if header.encoded_dim == 3 else 1
    positions = np.reshape(header["VisuCorePosition"].value, (-1, 3))[: shape[0] // depth]
    steps = np.diff(positions, axis=0) / depth
    if others and packages[0][1] == 1 and depth == 1:  # one slice does not tell the spacing
        affine[:3, 2] = others[0][:3, 3] - affine[:3, 3]
    is_parallel = all(np.allclose(other[:, :2], affine[:, :2], atol=1e-4) for other in others)
    is_even = any(np.allclose(sign * steps, affine[:3, 2], atol=0.01) for sign in (1, -1))
    if not (is_parallel and is_even):
        raise CestError(
            f"The slices of “{folder}” are not parallel and evenly spaced, as in a localiser. "
            "Choose a scan with one slice package."
        )
    if not is_valid_affine(affine):
        raise ValueError("its orientation or voxel size is invalid")
    return Geometry(shape, (LPS_TO_RAS @ affine)[:, [2, 1, 0, 3]], disputed_axes=True)


def _relaxation(folder: Path, frame_count: int) -> RelaxationSeries | None:
    visu, method = Parameters(folder / "visu_pars"), Parameters(folder.parent.parent / "method")
    for name, kind in _RELAXATION_TIMES.items():
        times_ms = (visu if name.startswith("Visu") else method).numbers(name)
        if len(np.unique(times_ms)) < 2:
            continue
        repeats = int(method.first("PVM_NRepetitions") or 1)
        if frame_count not in (len(times_ms), len(times_ms) * repeats):
            return None
        return RelaxationSeries(kind, np.resize(times_ms, frame_count) / 1e3)
    return None


def _parts(folder: Path) -> list[Part]:
    """What a reconstruction holds: one part for all frames, or one for each parameter of a fit."""
    with refusing_damage(folder, "Bruker", strict=True):
        return _parts_of(_header(folder), folder)


def _parts_of(header: Dataset, folder: Path) -> list[Part]:
    groups, visu = _frame_groups(header), Parameters(folder / "visu_pars")
    titles, units = _texts(visu, "VisuFGElemComment"), _texts(visu, "VisuCoreDataUnits")
    frames = np.arange(math.prod(groups.values())).reshape([*groups.values()][::-1])
    are_maps = len(set(units)) > 1 or len(set(map(_kind_in, titles))) > 1
    for position, (axis, count) in enumerate(reversed(groups.items())):
        if header.dim_type[axis] == "FG_ISA" or (are_maps and count in (len(titles), len(units))):
            titles = titles if len(titles) == count else [""] * count
            units = units if len(units) == count else [""] * count
            chosen = [frames.take(index, position).ravel() for index in range(count)]
            return list(map(partial(_parameter, folder.name), titles, units, chosen))
    types = set(_texts(visu, "VisuCoreFrameType"))
    kind = _KINDS.get(types.pop(), "derived") if len(types) == 1 else "derived"
    name = " ".join(_texts(visu, "VisuAcqSequenceName") + titles[:1])  # like Bruker:FieldMap
    unit = _unit(units[0]) if units else ""
    is_t1_series = _relaxation(folder, frames.size) is not None
    content = Content(kind, unit, name, frames.size, is_t1_series, selector=folder.name)
    return [Part(content, frames.ravel())]


def _parameter(selector: str, title: str, unit: str, frames: np.ndarray) -> Part:
    content = Content(_kind_in(title), _unit(unit), title, len(frames), selector=selector)
    return Part(content, frames)


def _kind_in(title: str) -> str:
    quantity = quantity_named(title)
    return f"{quantity}map" if quantity in ("b0", "b1", "t1") else "parameter"


def _unit(text: str) -> str:
    """A unit that we do not know is kept, so that its map is never taken for another."""
    return "" if text.lower() in _NO_UNIT else unit_named(text) or text


def _texts(visu: Parameters, name: str) -> list[str]:
    return [str(text).strip("<> ") for text in np.ravel(visu.value(name, []))]
