"""Naming inputs by checksum, as exports do, and finding them again.

The paths stay in the user's data folder. On another machine, inputs are looked for nearby.
"""

import hashlib
import math
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_data_path

from napari_cest.data.errors import CestError
from napari_cest.data.scan import Scan
from napari_cest.io.atomic import atomic_path
from napari_cest.io.door import read_input
from napari_cest.io.folder_export import file_sha256
from napari_cest.io.folders import files_under
from napari_cest.io.scans import split_source

_PREFIX = "sha256:"
_UNREADABLE = f"{_PREFIX}unreadable:0"
_MOST_FILES_SEARCHED = 10_000


def is_reference(text: object) -> bool:
    return isinstance(text, str) and text.startswith(_PREFIX)


def image_reference(scan: Scan) -> str:
    """Like ``sha256:9f86…:4096``: the checksum of the values and their grid, and the voxels.

    It is the same for a renamed or recompressed copy, and holds nothing of the header's text.
    """
    digest = hashlib.sha256(np.ascontiguousarray(scan.frames).data)
    digest.update((scan.geometry.affine.round(3) + 0.0).tobytes())
    return f"{_PREFIX}{digest.hexdigest()}:{np.prod(scan.geometry.shape)}"


def reference_to(source: str, role: str | None) -> str:
    """The reference to the image that plays ``role`` or, without one, to a plain file."""
    try:
        if role:
            return image_reference(read_input(role, source))
        path = Path(source).expanduser()
        path = path / "method" if path.is_dir() else path  # a Bruker scan as an offset list
        return f"{_PREFIX}{file_sha256(path)}:{path.stat().st_size}"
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
    """Whether two sources hold the same scan."""
    return reference_to(one, "cest") == reference_to(other, "cest") != _UNREADABLE


class Surroundings:
    """The two folders above a path, in which inputs are looked for. Each is listed once."""

    def __init__(self, path: Path) -> None:
        self._folders = path.parents[:2]
        self._sizes: dict[tuple[Path, bool], dict[str, int]] = {}

    def find(self, reference: str, role: str | None) -> str | None:
        size = reference.rpartition(":")[2]
        for folder in self._folders if reference != _UNREADABLE else ():
            key = folder, role is not None
            if key not in self._sizes:
                self._sizes[key] = _sizes_in(*key)
            for source, own_size in self._sizes[key].items():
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
