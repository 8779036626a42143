"""Describing one scan of a study from its header."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList, RelaxationSeries
from napari_cest.io.dicom.acquisition import read_acquisition
from napari_cest.io.dicom.choice import content_of
from napari_cest.io.dicom.relaxation import relaxation_of
from napari_cest.io.dicom.series import Series, selector_of
from napari_cest.io.dicom.stack import Stack, stack_series
from napari_cest.io.maps import Content
from napari_cest.io.nifti import describe_nifti
from napari_cest.io.offsets.beside import offsets_beside
from napari_cest.io.offsets.bruker import bruker_offsets
from napari_cest.io.parrec import default_content, describe_parrec
from napari_cest.io.roles import (
    MIN_SPECTRUM_FRAMES,
    Proposal,
    Role,
    map_role,
    scanner_volume_role,
    series_role,
    volume_role,
)
from napari_cest.io.scans import read_scan

_SMALL_BYTES = 2**24


@dataclass(frozen=True)
class ScanEntry:
    """One scan in a folder.

    Attributes
    ----------
    source
        What to pass to ``read_scan``.
    shape
        (slice, y, x). It is empty, and ``frame_count`` 0, where the header does not tell.
    role, reason
        The proposed use and why. A scan that cannot be read has no role, and the refusal as
        its reason.
    """

    source: str
    description: str
    shape: tuple[int, ...]
    frame_count: int
    role: Role | None
    reason: str


def file_entry(path: Path, format_name: str) -> ScanEntry:
    """The entry for a file or folder of any format but DICOM."""
    describers = {"nifti": _nifti, "bruker": _bruker, "parrec": _parrec}
    try:
        return describers.get(format_name, _read_if_small)(path)
    except (CestError, OSError) as refusal:
        return ScanEntry(str(path), path.name, (), 0, None, str(refusal))


def dicom_entry(chosen: Sequence[Series], folder: Path, *, alone: bool) -> ScanEntry:
    """The entry for one series, or several joined. ``alone``: the folder needs no selector."""
    first, selector = chosen[0].first, selector_of(chosen)
    source = str(folder) if alone else f"{folder}#{selector}"
    kind = first.identity.kind
    description = first.description or f"Series {selector}"
    if len(chosen) > 1:
        description += f" and {len(chosen) - 1} more"
    elif kind != "magnitude":
        description += f" ({kind})"
    try:
        stack = stack_series(chosen, f"“{folder}#{selector}”")
    except CestError as refusal:
        return ScanEntry(source, description, (), 0, None, str(refusal))
    proposal = _dicom_role(stack, content_of(chosen), folder, alone=alone)
    return ScanEntry(source, description, stack.geometry.shape, len(stack.frames), *proposal)


def _dicom_role(stack: Stack, content: Content, folder: Path, *, alone: bool) -> Proposal:
    first, count = stack.frames[0], len(stack.frames)
    kind = first.identity.kind
    if mapped := map_role(content):
        return mapped
    if kind in ("phase", "real", "imaginary"):
        return None, f"It holds {kind} images."
    if count == 1:
        name = kind if kind.endswith("map") else first.description or folder.name
        return scanner_volume_role(content, name, acquired=kind == "magnitude")
    if relaxation := relaxation_of(stack.frames):
        return _t1_role(relaxation)
    offsets = read_acquisition(stack).offsets
    proposal = _series_role(first.description, folder if alone else None, count, offsets)
    if proposal[0] is None and alone:
        return series_role(folder.name, None, from_header=False)
    return proposal


def _series_role(
    name: str, path: Path | None, count: int, header_offsets: OffsetList | None = None
) -> Proposal:
    if header_offsets:
        return series_role(name, header_offsets, from_header=True)
    named = series_role(name, None, from_header=False)
    if named[0] or path is None:
        return named
    return series_role(name, _fitting_list(path, count), from_header=False)


def _fitting_list(path: Path, count: int) -> OffsetList | None:
    try:
        offsets = offsets_beside(path, count) if count >= MIN_SPECTRUM_FRAMES else None
    except CestError:
        return None
    return offsets if offsets and offsets.fits(count) else None


def _nifti(path: Path) -> ScanEntry:
    geometry, count = describe_nifti(path)
    name = Path(path.name.lower().removesuffix(".gz")).stem
    proposal = _series_role(name, path, count) if count > 1 else volume_role(name, acquired=False)
    slices = geometry.shape[0]
    if count == 1 and proposal[0] is None and _fitting_list(path, slices):
        proposal = _series_role(name, path, slices)  # offsets along the third axis
    return ScanEntry(str(path), path.name, geometry.shape, count, *proposal)


def _bruker(folder: Path) -> ScanEntry:
    from napari_cest.io.bruker import bruker_contents, describe_bruker

    description, shape, count = describe_bruker(folder)
    first, *others = bruker_contents(folder)
    if count == 1:
        proposal = scanner_volume_role(first, description, acquired=True)
    else:
        proposal = _series_role(description, folder, count, bruker_offsets(folder))
    if first.is_t1_series and proposal[0] is None:
        proposal = "t1", "Its frames form a T1 measurement."
    maps = [(content, role) for content in (first, *others) if (role := map_role(content))]
    if len(maps) != 1 or first.is_t1_series or proposal[0] in ("cest", "wassr", "wasabi"):
        return ScanEntry(str(folder), description, shape, count, *proposal)
    number, proposal = maps[0][0].selector, maps[0][1]
    source = str(folder) if number == first.selector else f"{folder}#{number}"
    return ScanEntry(source, description, describe_bruker(folder, number)[1], 1, *proposal)


def _parrec(path: Path) -> ScanEntry:
    shape, contents = describe_parrec(path)
    maps = [content for content in contents if map_role(content)]
    has_spectrum = any(content.frame_count >= MIN_SPECTRUM_FRAMES for content in contents)
    content = maps[0] if maps and not has_spectrum else default_content(contents, path)
    name, count = content.name, content.frame_count
    if count > 1:
        proposal = _series_role(name, path, count)
    else:
        proposal = scanner_volume_role(content, name, acquired=content.kind == "magnitude")
    return ScanEntry(str(path), name or path.name, shape, count, *proposal)


def _read_if_small(path: Path) -> ScanEntry:
    """For the formats that have no header which tells what they hold."""
    size = sum(file.stat().st_size for file in (path.iterdir() if path.is_dir() else [path]))
    if size > _SMALL_BYTES:
        return ScanEntry(str(path), path.name, (), 0, *_series_role(path.stem, None, 0))
    scan = read_scan(path)
    count = len(scan.frames)
    if scan.relaxation:
        proposal = _t1_role(scan.relaxation)
    elif count > 1:
        proposal = _series_role(path.stem, path, count, scan.offsets)
    else:
        proposal = volume_role(path.stem, acquired=path.is_dir())
    return ScanEntry(str(path), path.name, scan.geometry.shape, count, *proposal)


def _t1_role(relaxation: RelaxationSeries) -> Proposal:
    return "t1", f"Its frames form a T1 measurement ({relaxation.method})."


def is_spectra_table(path: Path) -> bool:
    """Most tables in a study are results or lists. One of spectra has offsets about water."""
    try:
        offsets = read_scan(path).offsets
    except CestError:
        return False
    return bool(offsets and offsets.values.min() < 0 < offsets.values.max())
