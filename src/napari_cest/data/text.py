"""The one way in which text files are read."""

import io
from pathlib import Path

from napari_cest.data.errors import CestError

MAX_TEXT_MB = 16


def read_text(
    path: Path, *, max_mb: int = MAX_TEXT_MB, start_only: bool = False, has_names: bool = False
) -> str:
    """The text of a file in UTF-8, with a newline ending each line.

    With ``start_only``, a file of more than ``max_mb`` is cut instead of refused. A stray byte in
    a heading or comment does no harm, but a file that ``has_names`` is refused for one.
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
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text or (has_names and "\ufffd" in text):
        raise CestError(f"“{path.name}” is not text in UTF-8. Save it as UTF-8 text or CSV UTF-8.")
    return io.StringIO(text, newline=None).read()


def cannot_read(path: Path, error: OSError) -> CestError:
    """The refusal of a file that the system would not open."""
    reason = error.strerror or f"“{error}”"
    return CestError(
        f"Cannot read “{error.filename or path}”: {reason}. Check the path and its permissions."
    )
