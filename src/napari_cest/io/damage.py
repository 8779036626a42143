"""Turning a library's failure on a damaged file into a refusal."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.text import cannot_read


@contextmanager
def refusing_damage(path: Path, format_name: str, *, strict: bool = False) -> Iterator[None]:
    """Refuse ``path`` if reading it fails or, if ``strict``, overflows or divides by zero."""
    try:
        with np.errstate(all="raise" if strict else "ignore", under="ignore"):
            yield
    except (CestError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise cannot_read(path, error) from error
    except Exception as error:  # The readers' libraries raise errors of any kind.
        reason = str(error).partition("\n")[0]
        raise CestError(
            f"“{path}” is cut short, damaged or not {format_name} (“{reason}”). "
            "Copy or export it again."
        ) from error
