"""Reading Bruker ParaVision reconstructions (2dseq)."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from brukerapi.dataset import LOAD_STAGES, Dataset

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.io.limits import check_header_file, check_size
from napari_cest.io.offsets.bruker import Parameters, bruker_offsets, bruker_protocol
from napari_cest.io.scans import read_scan

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
# In milliseconds. Inversion times come first, since such scans may vary the repetition time too.
_RELAXATION_TIMES: dict[str, Literal["inversion", "saturation"]] = {
    "VisuAcqInversionTime": "inversion",
    "PVM_FairTIR_Arr": "inversion",
    "VisuAcqRepetitionTime": "saturation",
    "MultiRepTime": "saturation",
}


def read_bruker(path: Path, selector: str | None = None) -> Scan:
    """Read a scan folder, its ``pdata/N`` or the ``2dseq``. ``selector`` is that ``N``."""
    folder = _reconstruction(path, selector)
    scan_folder = folder.parent.parent
    if not (folder / "2dseq").is_file() and (folder / "dicom").is_dir():
        return read_scan(folder / "dicom")
    with _refusing_damage(folder):
        header = _header(folder)
        geometry = _geometry(header, folder)
        dataset = Dataset(folder / "2dseq", combine_complex=False)
        frames, notes = _frames(dataset, geometry.shape)
    return Scan(
        frames,
        geometry,
        bruker_protocol(scan_folder),
        bruker_offsets(scan_folder),
        _relaxation(folder, len(frames)),
        notes=notes,
    )


def describe_bruker(folder: Path) -> tuple[str, tuple[int, int, int], int]:
    """A scan's name, its (slice, y, x) and its number of frames, from the headers alone."""
    folder = _reconstruction(folder, None)
    with _refusing_damage(folder):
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
    numbers = sorted((item.name for item in pdata.glob("*") if item.name.isdecimal()), key=int)
    if not numbers:
        raise CestError(f"{path} has no images under pdata. Copy the whole scan folder.")
    if selector is not None and selector not in numbers:
        raise CestError(f"{path} has no reconstruction {selector}. Choose {' or '.join(numbers)}.")
    return pdata / (selector or numbers[0])


@contextmanager
def _refusing_damage(folder: Path) -> Iterator[None]:
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except (CestError, MemoryError):
        raise
    except Exception as error:  # brukerapi's errors have no common base
        raise CestError(
            f"{folder} is incomplete or damaged ({error}). Copy the scan from the scanner again."
        ) from error


def _header(folder: Path) -> Dataset:
    if missing := [name for name in ("2dseq", "visu_pars") if not (folder / name).is_file()]:
        raise CestError(f"{folder} lacks {' and '.join(missing)}. Copy the whole scan folder.")
    for file in (folder / "visu_pars", folder / "reco", folder.parent.parent / "method"):
        check_header_file(file)
    header = Dataset(folder / "2dseq", load=LOAD_STAGES["properties"])
    kinds = list(header.dim_type[: header.encoded_dim])
    if len(kinds) < 2 or set(kinds) != {"spatial"}:
        raise CestError(f"{folder} holds spectroscopy, not images. Choose an imaging scan.")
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
    return without_echoes or groups


def _frames(dataset: Dataset, shape: tuple[int, int, int]) -> tuple[np.ndarray, tuple[Note, ...]]:
    data, kinds, notes = dataset.data, list(dataset.dim_type), []
    if "FG_COMPLEX" in kinds:
        data = np.linalg.norm(data, axis=kinds.index("FG_COMPLEX"), keepdims=True)
        notes.append(Note("The images are complex: their magnitude was taken."))
    kept = [*reversed(_frame_groups(dataset)), *_slice_axes(dataset), 1, 0]
    others = [axis for axis in range(data.ndim) if axis not in kept]
    if (echoes := math.prod(data.shape[axis] for axis in others)) > 1:
        notes.append(Note(f"The first of {echoes} echoes was taken."))
    ordered = data.transpose(*others, *kept)[(0,) * len(others)]
    return ordered.astype(np.float32, order="C").reshape(-1, *shape), tuple(notes)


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
            f"The slices of {folder} are not parallel and evenly spaced, as in a localiser. "
            "Choose a scan with one slice package."
        )
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise ValueError("its orientation or voxel size is invalid")
    return Geometry(shape, (_LPS_TO_RAS @ affine)[:, [2, 1, 0, 3]])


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
