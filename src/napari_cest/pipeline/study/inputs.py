"""The files that settings name: where they are, and whether they have changed."""

import hashlib
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.io.folder_export import file_sha256
from napari_cest.io.neighbours import b0_scan_beside
from napari_cest.io.offsets.beside import offsets_beside
from napari_cest.io.scans import format_of, read_scan
from napari_cest.pipeline.recipe import Recipe, file_fields

UNREADABLE = "unreadable"
_SERIES = "cest", "wassr", "wasabi", "b1_scans"


def with_paths(settings: Mapping[str, Any], change: Callable[[str, bool], str]) -> dict[str, Any]:
    """Apply ``change`` to what may be a path. It is told whether the text surely is one."""
    changed, images = dict(settings), file_fields("scan")
    for name in settings.keys() & file_fields("scan", "text"):
        if isinstance(value := settings[name], list | tuple):
            changed[name] = tuple(change(item, True) for item in value)
        elif value and isinstance(value, str):
            changed[name] = change(value, name in images)
    return changed


def exists(source: str | Path) -> bool:
    """Whether a file or folder is there, with or without a ``#selector``."""
    return any(map(os.path.exists, (source, str(source).rpartition("#")[0])))


def located(settings: Mapping[str, Any], *folders: Path) -> dict[str, Any]:
    """Absolute paths: each from the first of ``folders`` that has it, or else from the first."""

    def locate(text: str, is_path: bool) -> str:
        typed = os.path.expanduser(text)  # noqa: PTH111 - never raises
        spellings = typed, typed.replace("\\", "/")
        places = [os.path.normpath(folder / s) for folder in folders for s in spellings]
        there = filter(exists if is_path else os.path.isfile, places)
        return next(there, places[1] if is_path else text)

    return with_paths(settings, locate)


def checksums(recipe: Recipe) -> dict[str, str]:
    """A SHA-256 for each input, under a name like ``t1: t1_map.nii.gz``.

    Images count as they are read, so that sidecars, offset lists beside them and the other
    files of a series count too, and dates and copies do not.
    """
    found: dict[str, str] = {}
    images = file_fields("scan")
    named = {name: getattr(recipe, name) for name in file_fields("scan", "text")}
    if recipe.cest and recipe.b0 == "auto" and not (recipe.wassr or recipe.wasabi or recipe.b0_map):
        named["wassr"] = (entry := b0_scan_beside(recipe.cest)) and entry.source
    for name, value in (*named.items(), *recipe.denoise_options.items()):
        for source in value if isinstance(value, tuple) else [value]:
            is_image = name in images
            if source and isinstance(source, str) and (is_image or os.path.isfile(source)):  # noqa: PTH113
                key = f"{name}: {Path(source).name}"
                key += "+" * sum(other.rstrip("+") == key for other in found)
                found[key] = _checksum(source, is_image=is_image, is_series=name in _SERIES)
    return found


def changed_inputs(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Inputs that cannot be read, or whose content is no longer what it was."""
    return [
        name for name in now if now[name] == UNREADABLE or before.get(name) not in (None, now[name])
    ]


def without_folders(message: str, recipe: Recipe, *others: Path) -> str:
    """``message`` with only the last part of each path: folders are often named after patients."""
    folders = {*map(str, others)}

    def collect(text: str, is_path: bool) -> str:
        if is_path or Path(text).is_absolute():
            folders.add(str(Path(text).parent))
        return text

    with_paths(dict(recipe), collect)
    for folder in sorted(folders - {".", os.sep}, key=len, reverse=True):
        message = message.replace(folder + os.sep, "").replace(folder, "its folder")
    return message


def _checksum(source: str, *, is_image: bool, is_series: bool) -> str:
    try:
        if not is_image:
            return file_sha256(Path(source))
        scan = read_scan(source)
    except (CestError, OSError):
        return UNREADABLE
    offsets = scan.offsets
    if is_series and offsets is None:
        path = Path(source if os.path.exists(source) else source.rpartition("#")[0])  # noqa: PTH110
        place = path.parent if path.is_file() and format_of(path) in ("dicom", "fdf") else path
        with suppress(CestError):
            offsets = offsets_beside(place, len(scan.frames), *scan.geometry.shape)
    digest = hashlib.sha256()
    for frame in scan.frames:
        digest.update(frame.tobytes())
    if scan.s0 is not None:
        digest.update(scan.s0.tobytes())
    relaxation = scan.relaxation and scan.relaxation.values.tolist()
    grid = scan.frames.shape, scan.geometry.affine.round(6).tolist()
    digest.update(repr((grid, scan.unit, scan.protocol, relaxation, _listed(offsets))).encode())
    return digest.hexdigest()


def _listed(offsets: OffsetList | None) -> Any:
    return offsets and (offsets.values.tolist(), offsets.unit, offsets.protocol)
