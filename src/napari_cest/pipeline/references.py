"""Naming inputs by checksum, as exports do, and finding them again.

The paths stay in the user's data folder. On another machine, inputs are looked for nearby.
"""

import hashlib
import math
import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from platformdirs import user_data_path

from napari_cest.data.errors import CestError
from napari_cest.data.names import CHECKSUM, file_sha256, is_reference
from napari_cest.data.scan import Scan
from napari_cest.io.atomic import atomic_path
from napari_cest.io.door import read_input
from napari_cest.io.folders import files_under, series_path
from napari_cest.io.offsets.beside import offsets_beside
from napari_cest.io.scans import split_source

SERIES = "cest", "wassr", "wasabi", "b1_scans"
_UNREADABLE = f"{CHECKSUM}unreadable:0"
_MOST_FILES_SEARCHED = 10_000


def image_reference(scan: Scan, role: str, source: str) -> str:
    """Like ``sha256:9f86…:4096``: the checksum of the values and their grid, and the voxels.

    A series adds that of its offsets, after a +. It is the same for a renamed or recompressed
    copy, and holds nothing of the header's text.
    """
    digest = hashlib.sha256(np.ascontiguousarray(scan.frames).data)
    digest.update((scan.geometry.affine.round(3) + 0.0).tobytes())
    text = digest.hexdigest()
    if offsets := with_offsets(scan, role, source).offsets:
        text += "+" + hashlib.sha256((offsets.values.round(3) + 0.0).tobytes()).hexdigest()[:8]
    return f"{CHECKSUM}{text}:{np.prod(scan.geometry.shape)}"


def with_offsets(scan: Scan, role: str, source: str) -> Scan:
    """For a series, with the offsets that it would be given."""
    if scan.offsets is None and role.rstrip("+") in SERIES:
        place = series_path(split_source(source)[0])
        with suppress(CestError):
            offsets = offsets_beside(place, len(scan.frames), *scan.geometry.shape)
            return replace(scan, offsets=offsets)
    return scan


def reference_to(source: str, role: str | None) -> str:
    """The reference to the image that plays ``role`` or, without one, to a plain file."""
    try:
        if role:
            return image_reference(read_input(role, source), role, source)
        path = Path(source).expanduser()
        path = path / "method" if path.is_dir() else path  # a Bruker scan as an offset list
        return f"{CHECKSUM}{file_sha256(path)}:{path.stat().st_size}"
    except (CestError, OSError):
        return _UNREADABLE


def remember(reference: str, source: str, recipe_folder: Path) -> None:
    """Keep where the input of the recipe in that folder lies. A recipe works without this."""
    path, selector = split_source(source)
    place = os.fsencode(path.absolute()) + os.fsencode(f"#{selector}" if selector else "")
    with suppress(CestError), atomic_path(_memory(reference, recipe_folder)) as temporary:
        temporary.write_bytes(place)


def remembered(reference: str, role: str | None, recipe_folder: Path) -> str | None:
    """Where this machine has seen the input, and still has it. This recipe's own place is first."""
    own = _memory(reference, recipe_folder)
    for file in sorted(own.parent.glob("*.txt"), key=lambda file: file != own):
        with suppress(OSError):
            source = os.fsdecode(file.read_bytes())
            if reference_to(source, role) == reference != _UNREADABLE:
                return source
    return None


def are_copies(one: str, other: str) -> bool:
    """Whether two sources, or references to them, hold the same images, with whichever offsets."""
    first, second = (
        re.sub(r"\+\w+", "", text if is_reference(text) else reference_to(text, "cest"))
        for text in (one, other)
    )
    return first == second != _UNREADABLE


class Surroundings:
    """The two folders above a path, in which inputs are looked for. Each is listed once."""

    def __init__(self, path: Path) -> None:
        self._folders = path.parents[:2]
        self._sizes_in = cache(_sizes_in)

    def find(self, reference: str, role: str | None) -> str | None:
        size = reference.rpartition(":")[2]
        for folder in self._folders if reference != _UNREADABLE else ():
            for source, own_size in self._sizes_in(folder, role is not None).items():
                if str(own_size) in (size, "0") and reference_to(source, role) == reference:
                    return source
        return None


def _sizes_in(folder: Path, of_images: bool) -> dict[str, int]:
    """The voxels of each image, or 0 if its header does not say; or the bytes of each file."""
    from napari_cest.io.listing import list_scans

    try:
        files = files_under(folder, limit=_MOST_FILES_SEARCHED)
        if not of_images:
            return {str(file): file.stat().st_size for file in files if file.is_file()}
        return {scan.source: math.prod(scan.shape or [0]) for scan in list_scans(folder)}
    except (CestError, OSError):  # too large a folder is no place to look
        return {}


def _memory(reference: str, recipe_folder: Path) -> Path:
    names = (os.fsencode(text) for text in (reference, recipe_folder.resolve()))
    of_input, of_recipe = (hashlib.sha256(name).hexdigest()[:32] for name in names)
    return user_data_path("napari-cest", False) / "inputs" / of_input / f"{of_recipe}.txt"
