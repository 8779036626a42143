"""The one way in which text files are read."""

import io
import math
from pathlib import Path

from charset_normalizer import from_bytes

from napari_cest.data.errors import CestError

MAX_TEXT_MB = 16
# Latin-1 takes the five bytes that Windows-1252 leaves undefined.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]


def read_text(path: Path, *, max_mb: int = MAX_TEXT_MB, start_only: bool = False) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with a newline ending each line.

    With ``start_only``, a file of more than ``max_mb`` is cut instead of refused.
    """
    max_bytes = max_mb * 2**20
    try:
        with path.open("rb") as file:
            content = file.read(max_bytes + 1)
    except OSError as error:
        raise cannot_read(path, error) from None
    if len(content) > max_bytes and not start_only:
        raise CestError(
            f"“{path.name}” is larger than the limit of {max_mb} MB. Choose the right file."
        )
    # The library would also judge how much each reading looks like prose, and so take some tables
    # in UTF-8 for Windows-1252. With one character to judge, it takes the first that decodes.
    readings = from_bytes(
        content,
        cp_isolation=_ENCODINGS,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    )
    text = str(readings[0])
    if "\0" in text:
        raise CestError(f"“{path.name}” is not plain text. Save it as UTF-8 text or CSV.")
    return io.StringIO(text, newline=None).read()


def cannot_read(path: Path, error: OSError) -> CestError:
    """The refusal of a file that the system would not open."""
    reason = error.strerror or f"“{error}”"
    return CestError(
        f"Cannot read “{error.filename or path}”: {reason}. Check the path and its permissions."
    )
