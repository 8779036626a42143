"""Writing files so that an interruption never leaves half of one."""

import errno
import glob
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_cest.data.errors import CestError

_NO_SPACE = errno.ENOSPC, errno.EDQUOT, errno.EFBIG
_TOKEN_BYTES = 4


class CannotWrite(CestError):
    """The system refused a write. Its ``__cause__`` is the ``OSError``."""


def cannot_write(path: Path, error: OSError) -> CannotWrite:
    if error.errno in _NO_SPACE:
        remedy = "Free some space, or choose another disk."
    else:
        remedy = "Choose a folder that you can write to, and close any program that has it open."
    reason = error.strerror or f"“{error}”"
    return CannotWrite(f"Cannot write “{path}”: {reason}. {remedy}")


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a temporary sibling with the same suffixes, which replaces ``path`` on success.

    Missing folders are made, and what a killed write of ``path`` left is removed.
    """
    path = Path(path)
    # Not mkstemp, whose files only their owner can read.
    temporary = path.parent / f".{secrets.token_hex(_TOKEN_BYTES)}-{path.name}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for left in path.parent.glob(f".{'[0-9a-f]' * 2 * _TOKEN_BYTES}-{glob.escape(path.name)}"):
            with suppress(OSError):
                left.unlink()
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
