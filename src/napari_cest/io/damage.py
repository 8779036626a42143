"""Turning a library's failure on a damaged file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError


@contextmanager
def refusing_damage(path: Path, format_name: str) -> Iterator[None]:
    """Refuse ``path`` if reading it fails, or if its numbers overflow or divide by zero."""
    try:
        with np.errstate(all="raise", under="ignore"):
            yield
    except (CestError, MemoryError):
        raise
    except Exception as error:  # The readers' libraries raise errors of any kind.
        reason = str(error).partition("\n")[0]
        raise CestError(
            f"“{path}” is cut short, damaged or not {format_name} (“{reason}”). "
            "Copy or export it again."
        ) from error
