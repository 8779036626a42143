"""Finding and recognising files in folders as scanners leave them."""

import os
from pathlib import Path

from napari_cest.data.errors import CestError

MAX_FILES = 200_000
_FORMAT_OF_ENDING = {
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".par": "parrec",
    ".rec": "parrec",
    ".fdf": "fdf",
    ".mat": "matlab",
    ".csv": "spectra_csv",
    ".tsv": "spectra_csv",
    ".dcm": "dicom",
    ".ima": "dicom",
}


def files_under(folder: Path, *, recursive: bool = True, limit: int = MAX_FILES) -> list[Path]:
    """The files in a stable order, without hidden ones. Linked folders are entered once."""
    files: list[Path] = []
    entered, seen = set(), 0
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in entered:
            folders.clear()
            continue
        entered.add(real)
        folders[:] = sorted(filter(_is_visible, folders)) if recursive else []
        seen += len(names) + len(folders)
        if seen > limit:
            raise CestError(
                f"“{folder}” holds more than {limit:,} files. Choose a folder within it."
            )
        files += [Path(parent, name) for name in sorted(filter(_is_visible, names))]
    return files


def format_of(path: Path) -> str | None:
    """The name of the module that reads this file or folder. DICOM folders give ``None``."""
    if path.is_dir():
        if is_bruker_scan(path) or (path / "2dseq").is_file():
            return "bruker"
        return "fdf" if any(item.suffix.lower() == ".fdf" for item in path.iterdir()) else None
    if path.name == "2dseq":
        return "bruker"
    for ending, name in _FORMAT_OF_ENDING.items():
        if path.name.lower().endswith(ending):
            return name
    if not path.is_file():  # opening a pipe would block
        return None
    with path.open("rb") as stream:
        return "dicom" if stream.read(132)[128:] == b"DICM" else None


def bruker_scan_of(path: Path) -> Path | None:
    """The Bruker scan folder that ``path`` is, or in whose ``pdata`` it lies."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 - resolve() would follow links elsewhere
    above = [parent.parent for parent in (path, *path.parents)[:4] if parent.name == "pdata"]
    return next((folder for folder in (path, *above) if is_bruker_scan(folder)), None)


def is_bruker_scan(folder: Path) -> bool:
    return (folder / "method").is_file() or (folder / "acqp").is_file()


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def series_path(path: Path) -> Path:
    """One DICOM or FDF file stands for the series in its folder."""
    return path.parent if path.is_file() and format_of(path) in ("dicom", "fdf") else path
