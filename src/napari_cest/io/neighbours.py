"""Finding the B0 scan that lies beside a CEST scan."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.io.dicom.acquisition import read_acquisition
from napari_cest.io.dicom.choice import choose_series
from napari_cest.io.dicom.headers import Image, read_headers
from napari_cest.io.dicom.runs import scans_in
from napari_cest.io.dicom.series import Series, group_series
from napari_cest.io.dicom.stack import stack_series
from napari_cest.io.entries import ScanEntry, dicom_entry, file_entry
from napari_cest.io.folders import bruker_scan_of, files_under, format_of, is_bruker_scan
from napari_cest.io.offsets.bruker import Parameters, bruker_offsets, bruker_protocol
from napari_cest.io.roles import series_role
from napari_cest.io.scans import split_source

_B0_ROLES = ("wasabi", "wassr")
_MAX_NEIGHBOURS = 200
_MAX_FILES = 5000
_FILES_PEEKED_AT = 8
_SAME_FREQUENCY_PPM = 0.02


def b0_scan_beside(source: str | Path) -> ScanEntry | None:
    """The one WASABI or WASSR scan next to ``source`` that is of the same examination.

    For DICOM, study, frame of reference and patient must agree; for Bruker, the study. The
    scanner's frequency must agree too, since a B0 map is relative to it. Where there are
    several, or more neighbours than can be looked at quickly, the answer is ``None``.
    """
    try:
        path, selector = split_source(source)
        path = Path(os.path.abspath(path))  # noqa: PTH100 - a link's own neighbours are meant
        if scan := bruker_scan_of(path):
            entries = list(_bruker_neighbours(scan))
        elif format_of(path) == "dicom" or (path.is_dir() and format_of(path) is None):
            entries = list(_dicom_neighbours(path, selector))
        else:
            return None
    except (CestError, OSError):
        return None
    entries = [entry for entry in entries if entry.role in _B0_ROLES]
    return entries[0] if len(entries) == 1 else None


def _siblings(folder: Path) -> list[Path]:
    with os.scandir(folder.parent) as items:
        folders = [Path(item) for item in islice(items, _MAX_FILES) if item.is_dir()]
    if len(folders) > _MAX_NEIGHBOURS:
        return []
    return [other for other in folders if other != folder and not other.name.startswith(".")]


def _same_frequency(one_mhz: float | None, other_mhz: float | None) -> bool:
    return not (one_mhz and other_mhz) or abs(one_mhz / other_mhz - 1) * 1e6 < _SAME_FREQUENCY_PPM


def _bruker_neighbours(scan: Path) -> Iterator[ScanEntry]:
    study, mhz = _bruker_study(scan), bruker_protocol(scan).mhz
    for other in _siblings(scan) if study else []:
        with suppress(CestError, OSError):
            if not (is_bruker_scan(other) and (offsets := bruker_offsets(other))):
                continue
            if _same_frequency(mhz, offsets.protocol.mhz) and _bruker_study(other) == study:
                yield file_entry(other, "bruker")


def _bruker_study(scan: Path) -> str:
    files = (scan / "visu_pars", scan / "pdata" / "1" / "visu_pars")
    uids = (str(Parameters(file).value("VisuStudyUid", "")).strip("<>") for file in files)
    return next(filter(None, uids), "")


def _dicom_neighbours(path: Path, selector: str | None) -> Iterator[ScanEntry]:
    folder = path if path.is_dir() else path.parent
    if path == folder and not selector:  # a folder that reads as it is holds one scan
        own = _peek(folder)
        found = []
    else:
        found = _series_in(folder, recursive=path == folder)
        named = choose_series(found, folder, selector)[0] if selector else []
        images = (i for series in named or found for i in series.images if named or i.path == path)
        own = next(images, None)
    if own is None or not (own.identity.study_uid and own.identity.reference_uid):
        return
    yield from _matching(found, folder, own)
    for other in _siblings(folder):
        with suppress(CestError, OSError):
            image = _peek(other)
            if image and _belongs(image, own) and _may_map_b0(image, other):
                yield from _matching(_series_in(other, recursive=True), other, own)


def _series_in(folder: Path, *, recursive: bool) -> list[Series]:
    files = files_under(folder, recursive=recursive, limit=_MAX_FILES)
    return group_series(read_headers(files).images)


def _peek(folder: Path, depth: int = 2) -> Image | None:
    """An image from among the first few items of a folder."""
    with os.scandir(folder) as items:
        paths = [Path(item) for item in islice(items, _FILES_PEEKED_AT)]
    for path in paths:
        if path.is_file() and (images := read_headers([path]).images):
            return images[0]
    inner = [path for path in paths if path.is_dir()]
    return _peek(inner[0], depth - 1) if depth and len(inner) == 1 else None


def _belongs(image: Image, own: Image) -> bool:
    return (
        image.identity.examination == own.identity.examination
        and image.identity.series_uid != own.identity.series_uid
        and _same_frequency(image.mhz, own.mhz)
    )


def _may_map_b0(image: Image, folder: Path) -> bool:
    offsets = read_acquisition(stack_series([Series("", [image])], f"“{folder}”")).offsets
    name = f"{image.description} {folder.name}"
    return series_role(name, offsets, from_header=True)[0] in _B0_ROLES


def _matching(found: list[Series], folder: Path, own: Image) -> Iterator[ScanEntry]:
    scans = scans_in(found)
    for scan in scans:
        if all(series.rank == 0 and _belongs(series.first, own) for series in scan):
            yield dicom_entry(scan, folder, alone=len(scans) == 1)
