"""One entry point for offsets in any form."""

import os
import re
from pathlib import Path

from numpy.typing import ArrayLike

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.text import read_text
from napari_cest.io.offsets.bruker import bruker_offsets
from napari_cest.io.offsets.checks import offset_array
from napari_cest.io.offsets.pulseq import pulseq_offsets
from napari_cest.io.offsets.sidecar import read_sidecar
from napari_cest.io.offsets.siemens import ini_offsets, pro_offsets
from napari_cest.io.offsets.text import parse_offsets

OffsetSource = str | Path | OffsetList | ArrayLike

_READERS = {".seq": pulseq_offsets, ".pro": pro_offsets, ".ini": ini_offsets}
_LOOKS_LIKE_A_PATH = re.compile(r"[/\\]|\.[a-zA-Z]{3,4}$|^[^\W\d][\w.-]*$")


def read_offsets(source: OffsetSource) -> OffsetList:
    """Read offsets from a file, from text like ``-300, -4:0.25:4 ppm``, or from numbers.

    The list's ``unit`` is ``None`` unless the source states one.
    """
    if isinstance(source, OffsetList):
        return source
    if not isinstance(source, str | Path):
        return OffsetList(offset_array(source, "The given list"), None, "the given list")
    # Unlike Path.exists, this takes text that is too long to be a file name.
    exists = os.path.exists(name := os.path.expanduser(source))  # noqa: PTH110, PTH111
    if isinstance(source, str) and not exists:
        is_one_line = len(source.splitlines()) == 1
        if not (is_one_line and _LOOKS_LIKE_A_PATH.search(source)):
            return parse_offsets(source, "the typed list")
    if not exists:
        raise CestError(f"The offsets file “{source}” does not exist. Check the path.")
    return _read_file(Path(name))


def _read_file(path: Path) -> OffsetList:
    if path.is_dir() or path.name in ("method", "acqp"):
        if (offsets := bruker_offsets(path if path.is_dir() else path.parent)) is None:
            raise CestError(
                f"“{path}” holds no Bruker offsets under a known name. Give a file that lists them."
            )
        return offsets
    suffix = path.suffix.lower()
    if suffix == ".json":
        if (offsets := read_sidecar(path)[1]) is None:
            raise CestError(f"“{path.name}” holds no offsets. List them under offsets_ppm.")
        return offsets
    if suffix in _READERS:
        return _READERS[suffix](path)
    return parse_offsets(read_text(path), f"“{path.name}”", file_stem=path.stem)
