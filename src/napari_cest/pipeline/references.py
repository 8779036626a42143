"""Naming inputs by checksum, as exports do, and finding them again.

The paths stay in the user's data folder. On another machine, inputs are looked for nearby.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator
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
_MOST_FILES_SEARCHED = 20_000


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


def search(reference: str, role: str | None, folders: Iterable[Path]) -> str | None:
    """The input, if it lies in or below one of ``folders``."""
    size = reference.rpartition(":")[2]
    for folder in dict.fromkeys(folders):
        with suppress(CestError, OSError):  # too large a folder is no place to look
            for source in _candidates(folder, size, is_image=role is not None):
                if reference_to(source, role) == reference != _UNREADABLE:
                    return source
    return None


def _candidates(folder: Path, size: str, *, is_image: bool) -> Iterator[str]:
    from napari_cest.io.listing import list_scans

    files = files_under(folder, limit=_MOST_FILES_SEARCHED)
    if not is_image:
        yield from (str(f) for f in files if f.is_file() and str(f.stat().st_size) == size)
        return
    for entry in list_scans(folder):
        if not entry.shape or str(np.prod(entry.shape)) == size:
            yield entry.source


def _memory(reference: str, recipe_folder: Path) -> Path:
    names = (os.fsencode(text) for text in (reference, recipe_folder.resolve()))
    of_input, of_recipe = (hashlib.sha256(name).hexdigest()[:32] for name in names)
    return user_data_path("napari-cest", False) / "inputs" / of_input / f"{of_recipe}.txt"
