"""Reading Philips PAR/REC."""

import io
import math
import warnings
from pathlib import Path

import numpy as np
from nibabel import parrec

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import Quantity, RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.data.text import read_text
from napari_cest.io.damage import refusing_damage
from napari_cest.io.limits import MAX_HEADER_MB, check_size
from napari_cest.io.maps import Content, choose_map
from napari_cest.io.sides import is_valid_affine, position_notes

# By the codes in the columns "image_type_mr" and "scanning sequence".
_KINDS = {0: "magnitude", 1: "real", 2: "imaginary", 3: "phase", 4: "real", 6: "t1map", 18: "b0map"}
_PHASE_CONTRAST = 4
_ACQUIRING_SEQUENCES = (0, 1, 2, _PHASE_CONTRAST)
_PHASE_INTERCEPT_MRAD = -3142


def read_parrec(path: Path, *, quantity: Quantity | None = None) -> Scan:
    """The magnitude frames in floating-point units, which compare between scans, or a map."""
    par, rec = (_partner(path, suffix) for suffix in (".par", ".rec"))
    with refusing_damage(par, "PAR/REC", strict=True), warnings.catch_warnings(action="ignore"):
        files = parrec.PARRECImage.make_file_map({"header": _header_text(par), "image": str(rec)})
        image = parrec.PARRECImage.from_file_map(files, scaling="fp", strict_sort=True, mmap=False)
        check_size(image.shape, par, frames=math.prod(image.shape[3:]))
        volumes = np.asarray(image.dataobj).reshape(*image.shape[:3], -1).T
    affine = image.affine[:, [2, 1, 0, 3]]
    if not is_valid_affine(affine):
        raise CestError(f"The voxel sizes or angles in “{par}” are invalid. Export the scan again.")
    general, table = image.header.general_info, _table(image.header)
    held = _contents(image.header)
    contents = list(held)
    if quantity:
        content = contents[choose_map(contents, quantity, str(par))]
    else:
        content = default_content(contents, par)
    kept = held[content]
    frames, rows = volumes[kept], table[kept, 0]
    if content.kind.endswith("map") or (quantity and content.kind == "derived" and len(kept) == 1):
        # A map has its unit in the values that the console displays.
        to_displayed = table["rescale slope"] * table["scale slope"]
        frames = frames * to_displayed[kept, :, None, None]
    notes = []
    if len(contents) > 1:
        notes.append(Note(f"“{par.name}” has several image types: the {content} was taken."))
    if len(set(rows["echo number"])) < (echoes := len(np.unique(table["echo number"]))):
        notes.append(Note(f"The first of {echoes} echoes was taken."))
    if not quantity:
        notes += position_notes(general.get("patient_position", ""))
    return Scan(
        frames.astype(np.float32, order="C"),
        Geometry(volumes.shape[1:], affine),
        relaxation=_relaxation(rows, general),
        unit=content.unit,
        notes=tuple(notes),
        time_s=_times_s(rows),
    )


def describe_parrec(par: Path) -> tuple[tuple[int, ...], list[Content]]:
    """The (slice, y, x) and the kinds of image, from the header alone."""
    with refusing_damage(par, "PAR/REC"), warnings.catch_warnings(action="ignore"):
        header = parrec.PARRECHeader.from_fileobj(_header_text(par), strict_sort=True)
        columns, rows, slices = map(int, header.get_data_shape()[:3])
        return (slices, rows, columns), list(_contents(header))


def _header_text(par: Path) -> io.StringIO:
    """Given a path, nibabel would use the system's encoding."""
    return io.StringIO(read_text(par, max_mb=MAX_HEADER_MB))


def _contents(header: parrec.PARRECHeader) -> dict[Content, np.ndarray]:
    """Each kind of image in the file, with the indices of its volumes."""
    general, rows = header.general_info, _table(header)[:, 0]
    kinds = np.array([_kind(row, general) for row in rows])
    contents = {}
    for kind in dict.fromkeys(kinds.tolist()):
        kept = _first_echo(rows, np.flatnonzero(kinds == kind))
        is_t1_series = _relaxation(rows[kept], general) is not None
        unit = "Hz" if kind == "b0map" else ""
        contents[Content(kind, unit, general["protocol_name"], len(kept), is_t1_series)] = kept
    return contents


def default_content(contents: list[Content], par: Path) -> Content:
    """The magnitude, or the only kind of image."""
    by_kind = {content.kind: content for content in contents}
    if content := by_kind.get("magnitude") or by_kind.get("derived"):
        return content
    if len(contents) == 1:
        return contents[0]
    raise CestError(f"“{par}” has several image types but no magnitude. Export that too.")


def _partner(path: Path, suffix: str) -> Path:
    for candidate in (path.with_suffix(suffix), path.with_suffix(suffix.upper())):
        if candidate.is_file():
            return candidate
    raise CestError(f"“{path}” has no {suffix.upper()} file beside it. Keep the two together.")


def _table(header: parrec.PARRECHeader) -> np.ndarray:
    """The header's row for each (volume, slice)."""
    rows = header.image_defs[header.get_sorted_slice_indices()]
    return rows.reshape(-1, header.get_data_shape()[2])


def _kind(row: np.void, general: dict) -> str:
    code, sequence = int(row["image_type_mr"]), row["scanning sequence"]
    kind = _KINDS.get(code, f"image type {code}")
    if kind == "magnitude" and sequence not in _ACQUIRING_SEQUENCES:
        return "derived"  # as a B1 map is filed
    # Older releases file a B0 map as a velocity map, though nothing encodes a velocity.
    is_scaled = round(row["rescale intercept"]) != _PHASE_INTERCEPT_MRAD
    encodes_flow = np.any(general.get("phase_enc_velocity", 0))
    if kind == "phase" and sequence == _PHASE_CONTRAST and is_scaled and not encodes_flow:
        return "b0map"
    return kind


def _first_echo(rows: np.ndarray, volumes: np.ndarray) -> np.ndarray:
    """Echoes count as frames only if nothing else varies, not even their echo time."""
    echoes = rows["echo number"][volumes]
    if len(set(echoes)) == len(volumes) and len(set(rows["echo_time"][volumes])) == 1:
        return volumes
    return volumes[echoes == echoes.min()]


def _times_s(rows: np.ndarray) -> np.ndarray | None:
    begin_s = rows["dyn_scan_begin_time"]
    # Some CEST sequences keep their offsets in this column.
    are_times = len(rows) > 1 and begin_s[0] >= 0 and (np.diff(begin_s) > 0).all()
    return begin_s - begin_s[0] if are_times else None


def _relaxation(rows: np.ndarray, general: dict) -> RelaxationSeries | None:
    if "Inversion delay" in (rows.dtype.names or ()) and np.ptp(rows["Inversion delay"]) > 0:
        return RelaxationSeries("inversion", rows["Inversion delay"] / 1e3)
    if np.ptp(rows["image_flip_angle"]) > 0:
        tr_s = float(general["repetition_time"][0]) / 1e3
        return RelaxationSeries("flip-angle", rows["image_flip_angle"].copy(), tr_s)
    return None
