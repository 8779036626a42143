"""The one entry for every image format."""

import os
from importlib import import_module
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import Quantity, Scan
from napari_cest.data.text import cannot_read
from napari_cest.io.folders import format_of

_FORMAT_NAMES = "NIfTI, DICOM, Bruker, PAR/REC, FDF, MATLAB or a CSV of spectra"
_FILES_GLANCED_AT = 200


def read_scan(
    source: str | Path, *, quantity: Quantity | None = None, progress: Progress = no_progress
) -> Scan:
    """Read images of any format, with what their header states.

    Parameters
    ----------
    source
        A file or folder. One DICOM file stands for its series. A ``#selector`` after the path
        names DICOM series (``study#7+8``), a Bruker reconstruction or MATLAB variables.
    quantity
        ``"b0"``, ``"b1"`` or ``"t1"`` picks that map, or a T1 series, from the images stored
        with it. Images that the header shows to be something else are refused.
    progress
        Called with the share that is done.

    Returns
    -------
    Scan
        Its ``frames`` are float32 (frame, slice, y, x), in its ``unit`` if the file states one.

    Examples
    --------
    >>> t1 = nc.read_scan("t1.nii.gz")
    >>> len(t1.frames), t1.unit
    (1, 's')
    """
    path, selector = split_source(source)
    try:
        if not path.exists():
            raise CestError(f"“{path}” does not exist. Check the path.")
        scan = _read(path, selector, quantity, progress)
    except OSError as error:
        raise cannot_read(path, error) from error
    except MemoryError:
        raise CestError(
            f"“{path}” does not fit in the free memory. Close other programs, or crop it."
        ) from None
    progress(1.0)
    return scan


def split_source(source: str | Path) -> tuple[Path, str | None]:
    """The path and the selector. A path that exists as typed is taken literally."""
    text = os.path.expanduser(source)  # noqa: PTH111 - Path's raises for an unknown user
    if not text.strip():
        raise CestError(f"No path was given. Choose a scan: {_FORMAT_NAMES}.")
    before, _, selector = text.rpartition("#")
    if os.path.lexists(text) or not os.path.lexists(before):
        return Path(text), None
    return Path(before), selector.strip() or None


def is_readable(path: str | Path) -> bool:
    """Whether ``path`` looks like a scan or a folder of scans, from a glance at it."""
    try:
        path, _ = split_source(path)
        if not path.is_dir():
            return path.is_file() and format_of(path) is not None
        budget = _FILES_GLANCED_AT
        for folder, _, names in os.walk(path):
            if any(format_of(Path(folder, name)) for name in names[:budget]):
                return True
            budget -= len(names) + 1
            if budget <= 0:
                break
    except (OSError, CestError):
        pass
    return False


def _read(path: Path, selector: str | None, quantity: Quantity | None, progress: Progress) -> Scan:
    name = format_of(path)
    if name == "dicom" or (name is None and path.is_dir()):
        from napari_cest.io.dicom.reader import read_dicom

        return read_dicom(path, selector, quantity=quantity, progress=progress)
    if name is None:
        raise CestError(f"“{path}” is in no format that can be read. Give {_FORMAT_NAMES}.")
    # Each format's library is imported only when such a file is read.
    reader = getattr(import_module(f"napari_cest.io.{name}"), f"read_{name}")
    if name in ("bruker", "matlab"):
        return reader(path, selector, quantity=quantity)
    if selector:
        raise CestError(f"“{path}” holds one scan. Leave out “#{selector}”.")
    return reader(path, quantity=quantity) if name == "parrec" else reader(path)
