"""A study folder as a list of its scans."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.io.dicom.choice import choose_series
from napari_cest.io.dicom.headers import Image, read_headers
from napari_cest.io.dicom.runs import scans_in, volume_sets
from napari_cest.io.dicom.series import Series, group_series
from napari_cest.io.entries import ScanEntry, dicom_entry, file_entry, is_spectra_table
from napari_cest.io.folder_export import MANIFEST, exported_digests
from napari_cest.io.folders import bruker_scan_of, files_under, format_of
from napari_cest.io.roles import MIN_SPECTRUM_FRAMES, names_cest
from napari_cest.io.scans import split_source

_SHARE_OF_DICOM_HEADERS = 0.8
# Simulations and the tutorial have a manifest too, but they are scans.
_KINDS_OF_RESULTS = ("scan", "study", "comparison")


def list_scans(folder: str | Path, *, progress: Progress = no_progress) -> list[ScanEntry]:
    """Every scan in a folder and its subfolders, with a proposed role.

    Parameters
    ----------
    folder
        Only headers are read, but for small MATLAB, FDF and CSV files. Results are passed over.

    Returns
    -------
    list of ScanEntry
        Each has a ``source`` for ``read_scan``, a ``shape`` (slice, y, x), a ``frame_count``,
        and a ``role`` with its ``reason``.

    Examples
    --------
    >>> [scan.source for scan in nc.list_scans(".") if scan.role == "wassr"]
    ['wassr.nii.gz']
    """
    folder = Path(os.path.expanduser(folder))  # noqa: PTH111 - Path's raises for an unknown user
    if not os.path.isdir(folder):  # noqa: PTH112 - Path's raises where access is denied
        raise CestError(f"“{folder}” is not a folder. Check the path.")
    scans, maybe_dicom = _sort_files(_without_results(files_under(folder)))
    share = _SHARE_OF_DICOM_HEADERS if maybe_dicom else 0.0
    headers = read_headers(maybe_dicom, progress=lambda fraction: progress(fraction * share))
    entries = []
    for entry in _dicom_entries(headers.images):
        progress(share)
        entries.append(entry)
    for done, (path, format_name) in enumerate(scans.items()):
        progress(share + (1 - share) * done / len(scans))
        entries.append(file_entry(path, format_name))
    progress(1.0)
    return sorted(entries, key=lambda entry: _natural(entry.source))


def list_sources(
    paths: Sequence[str], *, progress: Progress = no_progress
) -> tuple[list[ScanEntry], list[str]]:
    """The scans among files and folders that a user picked, and the files that are no scan."""
    entries, others, folders = [], [], []
    for source in paths:
        path, selector = split_source(source)
        if not path.exists():
            raise CestError(f"“{path}” does not exist. Check the path.")
        name = format_of(path)
        if selector or (name == "dicom" and len(paths) == 1):
            entries.append(ScanEntry(source, "", (), 0, None, "It was picked by name."))
        elif name == "dicom":
            folders.append(path.parent)
        elif name is None and path.is_dir():
            folders.append(path)
        elif name is None or (name == "spectra_csv" and not is_spectra_table(path)):
            others.append(source)
        elif path.suffix.lower() != ".rec" or len(paths) == 1:
            entries.append(file_entry(path, name))
    for folder in dict.fromkeys(folders):
        if not (found := list_scans(folder, progress=progress)):
            raise CestError(
                f"“{folder}” holds no scan in a format that can be read. Choose another."
            )
        entries += found
    return entries, others


def _without_results(files: Sequence[Path]) -> list[Path]:
    """Only what an export wrote is left out, since it may lie beside its inputs."""
    results = {
        file.parent / name
        for file in files
        if file.name == MANIFEST
        for kind in _KINDS_OF_RESULTS
        for name in exported_digests(file.parent, kind)
    }
    return [file for file in files if file not in results]


def _sort_files(files: Sequence[Path]) -> tuple[dict[Path, str], list[Path]]:
    """The scans in other formats, and the files left for the DICOM reader to look at."""
    bruker = {bruker_scan_of(file) or file.parent for file in files if file.name == "2dseq"}
    scans = dict.fromkeys(sorted(bruker), "bruker")
    # Asked once for each folder, because a folder may hold thousands of files.
    owned = {
        parent
        for parent in {file.parent for file in files}
        if (bruker_scan_of(parent) or parent) in bruker
    }
    maybe_dicom = []
    for file in files:
        with suppress(OSError):
            name = format_of(file)
            if name == "dicom":
                if file.parent not in owned:
                    maybe_dicom.append(file)
            elif name == "fdf":
                scans[file.parent] = name
            elif name == "spectra_csv":
                if is_spectra_table(file):
                    scans[file] = name
            elif name not in (None, "bruker") and file.suffix.lower() != ".rec":
                scans[file] = name
    return scans, maybe_dicom


def _dicom_entries(images: Sequence[Image]) -> Iterator[ScanEntry]:
    found = group_series(images)
    scans = scans_in(found)
    joined = [scan for scan in scans if len(scan) > 1]
    joined += filter(_is_spectrum, volume_sets([scan[0] for scan in scans if len(scan) == 1]))
    members = {series for group in joined for series in group}
    below: dict[Path, list[Image]] = defaultdict(list)
    in_folder: dict[Path, list[Image]] = defaultdict(list)
    for image in images:
        in_folder[image.path.parent].append(image)
    for parent, held in in_folder.items():
        for above in (parent, *parent.parents):
            below[above] += held

    @cache
    def within(folder: Path) -> tuple[list[Series], dict[Image, int], list[Series]]:
        """The folder's series, whose labels depend on what else it holds; each image's index
        among them; and those that are read without a selector."""
        own = group_series(below[folder])
        index_of = {image: index for index, series in enumerate(own) for image in series.images}
        try:
            return own, index_of, choose_series(own, folder, None)[0]
        except CestError:
            return own, index_of, []

    for group in (*joined, *([series] for series in found if series not in members)):
        folder = Path(os.path.commonpath({i.path.parent for s in group for i in s.images}))
        own, index_of, default = within(folder)
        chosen = [own[index] for index in dict.fromkeys(index_of[s.first] for s in group)]
        yield dicom_entry(chosen, folder, alone=chosen == default)


def _is_spectrum(group: Sequence[Series]) -> bool:
    """Whether these look like a series for each offset."""
    named = all(series.rank == 0 and names_cest(series.first.description) for series in group)
    return named and len(group) >= MIN_SPECTRUM_FRAMES


def _natural(text: str) -> list[str]:
    """Sorts scan 9 before scan 10."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", text.lower())]
