"""Reading Philips PAR/REC."""

import math
import warnings
from pathlib import Path

import numpy as np
from nibabel import parrec

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.io.limits import check_header_file, check_size

_MAGNITUDE = 0


def read_parrec(path: Path, selector: str | None = None) -> Scan:
    """The magnitude frames in floating-point units, which compare between scans."""
    if selector:
        raise CestError(f"{path} holds one series. Leave out #{selector}.")
    par, rec = (_partner(path, suffix) for suffix in (".par", ".rec"))
    check_header_file(par)
    try:
        with (
            par.open(encoding="latin-1") as text,  # nibabel would use the system's encoding
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="raise", under="ignore"),
        ):
            files = parrec.PARRECImage.make_file_map({"header": text, "image": str(rec)})
            image = parrec.PARRECImage.from_file_map(
                files, scaling="fp", strict_sort=True, mmap=False
            )
            check_size(image.shape, par, frames=math.prod(image.shape[3:]))
            volumes = np.asarray(image.dataobj).reshape(*image.shape[:3], -1).T
    except (CestError, MemoryError):
        raise
    except Exception as error:  # nibabel fails in many ways on a damaged header
        raise CestError(
            f"{par} and its REC file are incomplete or damaged "
            f"({str(error).partition(chr(10))[0]}). Export the scan again."
        ) from error
    affine = image.affine[:, [2, 1, 0, 3]]
    if not np.isfinite(affine).all() or np.linalg.matrix_rank(affine[:3, :3]) < 3:
        raise CestError(f"The voxel sizes or angles in {par} are invalid. Export the scan again.")
    # One row of the header's table for each volume.
    rows = image.header.image_defs[image.header.get_sorted_slice_indices()][:: image.shape[2]]
    kept, notes = _wanted_volumes(rows, par)
    return Scan(
        volumes[kept].astype(np.float32, order="C"),
        Geometry(volumes.shape[1:], affine),
        relaxation=_relaxation(rows[kept], image.header.general_info["repetition_time"][0]),
        notes=notes,
    )


def _partner(path: Path, suffix: str) -> Path:
    for candidate in (path.with_suffix(suffix), path.with_suffix(suffix.upper())):
        if candidate.is_file():
            return candidate
    raise CestError(f"{path} has no {suffix.upper()} file beside it. Keep the two together.")


def _wanted_volumes(rows: np.ndarray, par: Path) -> tuple[np.ndarray, tuple[Note, ...]]:
    kept, notes = np.ones(len(rows), bool), []
    if len(np.unique(rows["image_type_mr"])) > 1:
        kept = rows["image_type_mr"] == _MAGNITUDE
        if not kept.any():
            raise CestError(f"{par} has several image types but no magnitude. Export that too.")
        notes.append(Note(f"{par.name} has several image types: the magnitude was taken."))
    echoes = np.unique(rows["echo number"][kept])
    if 1 < len(echoes) < kept.sum():
        kept &= rows["echo number"] == echoes[0]
        notes.append(Note(f"The first of {len(echoes)} echoes was taken."))
    return kept, tuple(notes)


def _relaxation(rows: np.ndarray, tr_ms: float) -> RelaxationSeries | None:
    if "Inversion delay" in (rows.dtype.names or ()) and np.ptp(rows["Inversion delay"]) > 0:
        return RelaxationSeries("inversion", rows["Inversion delay"] / 1e3)
    if np.ptp(rows["image_flip_angle"]) > 0:
        return RelaxationSeries("flip-angle", rows["image_flip_angle"].copy(), float(tr_ms) / 1e3)
    return None
