"""Reading Varian / Agilent FDF images with their ``procpar``."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import OffsetList, RelaxationSeries, Scan
from napari_cest.data.series import Note
from napari_cest.data.text import read_text
from napari_cest.io.damage import refusing_damage
from napari_cest.io.limits import check_size
from napari_cest.io.offsets.checks import header_protocol, offset_array
from napari_cest.io.offsets.columns import NUMBER
from napari_cest.io.offsets.text import unit_in_name

_MAX_HEADER_BYTES = 2**16
_FIELD = re.compile(r"^\w+ +\*?(\w+)(?:\[\])? *= *(.*);", re.MULTILINE)
_PARAMETER = re.compile(r"^(\w+)(?: +\S+){10} *\n[0-9]+ +(.*)", re.MULTILINE)
_OFFSET_NAME = re.compile(r"off|frq|freq|ppm", re.IGNORECASE)
_MM_PER_CM = 10
# For each storage word: NumPy's kind, and the sizes in bits that it can have, the default first.
_STORAGE = {
    "float": ("f", (32, 64)),
    "double": ("f", (64,)),
    "integer": ("i", (32, 8, 16, 64)),
    "int": ("i", (32, 8, 16, 64)),
    "short": ("i", (16,)),
}


@dataclass(frozen=True)
class _Image:
    """The header of one file: a slice, or a 3D slab. ``shape`` is (slice, y, x)."""

    path: Path
    header_bytes: int
    dtype: np.dtype
    shape: tuple[int, int, int]
    voxel_mm: tuple[float, float, float]
    position_mm: float
    frame: int
    echo: int
    slice_count: int
    frame_count: int


def read_fdf(path: Path) -> Scan:
    """Read a ``.img`` folder. One file stands for the folder that it lies in."""
    folder = path if path.is_dir() else path.parent
    files = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() == ".fdf")
    if not files:
        raise CestError(f"“{folder}” holds no FDF files. Choose the scan's .img folder.")
    images = [_read_header(file) for file in files]
    notes = [Note("FDF images are shown as stored: left and right are not known.")]
    echoes = sorted({image.echo for image in images})
    if len(echoes) > 1:
        images = [image for image in images if image.echo == echoes[0]]
        notes.append(Note(f"The first of {len(echoes)} echoes was taken."))
    images.sort(key=lambda image: (image.frame, image.position_mm))
    geometry, frame_count = _layout(images, len(echoes), folder)
    check_size((frame_count, *geometry.shape), folder, frames=frame_count)
    frames = np.stack([_read_values(image) for image in images]).reshape(-1, *geometry.shape)
    parameters, arrayed = _read_procpar(folder / "procpar", frame_count)
    return Scan(
        frames,
        geometry,
        header_protocol(mhz=next(iter(parameters.get("sfrq", [])), None)),
        _offsets(arrayed),
        _relaxation(arrayed, parameters),
        notes=tuple(notes),
    )


def _numbers(text: str) -> list[float]:
    return [float(word) for word in re.findall(NUMBER, text)]


def _damaged(path: Path, cause: str) -> CestError:
    return CestError(f"“{path}” {cause}. Copy the scan from the scanner again.")


def _read_header(path: Path) -> _Image:
    with path.open("rb") as file:
        text, end, _ = file.read(_MAX_HEADER_BYTES).partition(b"\0")
    fields = dict(_FIELD.findall(text.decode("latin-1")))

    def integer(name: str, default: int = 1) -> int:
        return int(_numbers(fields[name])[0]) if name in fields else default

    with refusing_damage(path, "FDF"):
        columns, rows, slices = [*map(int, _numbers(fields["matrix"])), 1][:3]
        check_size((columns, rows, slices), path)
        width, height, depth = (_MM_PER_CM * size for size in _numbers(fields["roi"]))
        stored = _stored_type(fields, integer("bits", 0), path)
        dtype = stored.newbyteorder(">" if integer("bigendian") else "<")
        position_mm = round(_MM_PER_CM * _numbers(fields.get("location", "0 0 0"))[2], 4)
        voxel_mm = (depth / slices, height / rows, width / columns)
        if not (end and all(0 < size < math.inf for size in voxel_mm)):
            raise ValueError("no valid FDF header")
        return _Image(
            path,
            len(text) + 1,
            dtype,
            (slices, rows, columns),
            voxel_mm,
            position_mm,
            frame=integer("array_index"),
            echo=integer("echo_no"),
            slice_count=integer("slices") if slices == 1 else 1,
            frame_count=integer("array_dim"),
        )


def _stored_type(fields: dict[str, str], bits: int, path: Path) -> np.dtype:
    storage, content = fields["storage"].strip('" ').lower(), fields.get("type", "").lower()
    kind, sizes = _STORAGE.get(storage, ("", ()))
    if not kind or bits not in (0, *sizes) or "complex" in content:
        stated = f"complex {storage}" if "complex" in content else storage
        size = f" of {bits} bits" if bits else ""
        raise CestError(
            f"“{path}” stores its values as {stated}{size}, which cannot be read. "
            "Save the images as magnitudes in float, double or integer."
        )
    if kind == "i" and "absval" in content:
        kind = "u"  # a magnitude has no sign bit
    return np.dtype(f"{kind}{(bits or sizes[0]) // 8}")


def _read_values(image: _Image) -> np.ndarray:
    size = math.prod(image.shape) * image.dtype.itemsize
    padding = image.path.stat().st_size - image.header_bytes - size
    fits = 0 <= padding < _MAX_HEADER_BYTES
    stored = image.path.read_bytes()[image.header_bytes :] if fits else b""
    if not fits or stored[:padding].strip(b"\0\n "):
        raise _damaged(image.path, "is not of the length that its header states")
    with np.errstate(over="ignore"):
        return np.frombuffer(stored, image.dtype, offset=padding).astype(np.float32)


def _layout(images: list[_Image], echo_count: int, folder: Path) -> tuple[Geometry, int]:
    first = images[0]
    positions = sorted({image.position_mm for image in images})
    places = {(image.frame, image.position_mm) for image in images}
    if len(places) < len(images) or len({(each.shape, each.voxel_mm) for each in images}) > 1:
        raise CestError(
            f"“{folder}” mixes FDF files of several series. Keep each in its own folder."
        )
    slice_count = max(first.slice_count, len(positions))
    frame_count = images[-1].frame - min(first.frame, 1) + 1
    # Some reconstructions count slices or echoes in array_dim.
    if first.frame_count not in (frame_count * slice_count, frame_count * echo_count):
        frame_count = max(frame_count, first.frame_count)
    if len(images) != frame_count * slice_count:
        wanted = f"{frame_count} frames of {slice_count} slices"
        raise _damaged(folder, f"has {len(images)} FDF images where {wanted} were acquired")
    thickness, height, width = first.voxel_mm
    if slice_count > 1:
        steps = np.diff(positions) / first.shape[0]
        if not np.allclose(steps, steps[0], atol=0.01):
            raise CestError(
                f"The slices of “{folder}” are unevenly spaced. Convert them one by one."
            )
        thickness = float(steps[0])
    shape = (slice_count * first.shape[0], *first.shape[1:])
    return Geometry.unoriented(shape, (thickness, height, width)), frame_count


def _read_procpar(
    path: Path, frame_count: int
) -> tuple[dict[str, list[float]], dict[str, np.ndarray]]:
    """The numeric parameters, and those among them that vary from frame to frame."""
    lines = dict(_PARAMETER.findall(read_text(path))) if path.is_file() else {}
    parameters = {name: _numbers(line) for name, line in lines.items() if '"' not in line}
    # Entries with image < 1 are reference scans, which leave no file.
    is_image = np.array(parameters.get("image", [])) >= 1
    arrayed = {}
    for name in re.findall(r"\w+", lines.get("array", "")):
        values = np.array(parameters.get(name, []))
        if len(values) == len(is_image) > frame_count:
            values = values[is_image]
        if len(values) == frame_count > 1 and values.min() < values.max():
            arrayed[name] = values
    return parameters, arrayed


def _offsets(arrayed: dict[str, np.ndarray]) -> OffsetList | None:
    """Every site names the parameter differently, so the list needs confirming."""
    names = [name for name in arrayed if _OFFSET_NAME.search(name)]
    if len(names) != 1:
        return None
    source = f"the arrayed parameter “{names[0]}” in procpar"
    unit = "ppm" if "ppm" in names[0].lower() else unit_in_name(names[0])
    return OffsetList(offset_array(arrayed[names[0]], source), unit, source, inferred=True)


def _relaxation(
    arrayed: dict[str, np.ndarray], parameters: dict[str, list[float]]
) -> RelaxationSeries | None:
    if "ti" in arrayed:
        return RelaxationSeries("inversion", arrayed["ti"])
    if "tr" in arrayed:
        return RelaxationSeries("saturation", arrayed["tr"])
    if "flip1" in arrayed and parameters.get("tr"):
        return RelaxationSeries("flip-angle", arrayed["flip1"], parameters["tr"][0])
    return None
