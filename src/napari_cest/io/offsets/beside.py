"""Find the offset list that lies beside a scan."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import combinations
from pathlib import Path

import numpy as np

from napari_cest.data.acquisition import CONDITIONS
from napari_cest.data.errors import Answer, CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.text import read_text
from napari_cest.io.offsets.facts import s0_frames
from napari_cest.io.offsets.read import read_offsets
from napari_cest.io.offsets.sidecar import read_sidecar
from napari_cest.io.offsets.table import parse_table
from napari_cest.io.offsets.units import plausible_unit, sampled_sizes
from napari_cest.io.table import TEXT_SUFFIXES

_LIST_SUFFIXES = (".json", ".seq", *TEXT_SUFFIXES, ".ini", ".pro")
_MAX_LIST_BYTES = 2**18
_IMAGE_SUFFIXES = (".nii", ".nii.gz", ".mat", ".par", ".img", ".fdf")
_LIST_NAME = re.compile(r"offset|freq|ppm|(?<![a-z])hz|^list$|^cest_meta$|wassr|wasab")
_B0_SCAN_REACH = {"ppm": 2.0, "hz": 450.0}


def offsets_beside(
    path: Path, frame_count: int, *other_counts: int, option: str = "offsets"
) -> OffsetList | None:
    """The list that belongs to the scan at ``path``, which has ``frame_count`` frames.

    A list of one of ``other_counts`` entries fits too. The scan's own sidecar, or the only list
    there is, is returned even if it does not fit, so that the refusal can give both counts.
    Remedies name ``option`` as the setting that takes a list.
    """
    path = path.absolute()
    own, around = _list_files(path.parent, path)
    if path.is_dir():
        own_inside, inside = _list_files(path, path)
        own += own_inside
        shared = inside + [file for file in around if file.name.lower() == "offsetlist.txt"]
    else:
        shared = around
    counts = {frame_count, *other_counts}
    named_alike = _read_lists(own, path, counts, own=True)
    found = named_alike or _read_lists(shared, path, counts, own=False)
    if not found and path.is_dir():
        _ask_about_sequences(around, path, counts, option)
    fitting = {file: offsets for file, offsets in found.items() if _fits(offsets, counts)}
    if not fitting and len(found) > 1:
        listed = ", ".join(f"“{file.name}” has {len(found[file].values)}" for file in found)
        raise CestError(
            f"“{path.name}” has {frame_count} frames, but no list beside it has as many offsets "
            f"({listed}). Give the offsets ({option}).",
            option=option,
        )
    lists = sorted((fitting or found).values(), key=lambda offsets: offsets.unit != "ppm")
    if not all(_agree(first, second) for first, second in combinations(lists, 2)):
        names = ", ".join(f"“{file.name}”" for file in fitting)
        raise CestError(
            f"Several lists beside “{path.name}” could be its offsets, and they differ: {names}. "
            f"Give the right one ({option}).",
            *_choices(fitting, option),
            option=option,
        )
    return replace(reduce(_filled, lists), shared=not named_alike) if lists else None


def _choices(files: Iterable[Path], option: str) -> list[Answer]:
    return [Answer(f"Use {file.name}", {option: str(file)}) for file in files]


def _filled(first: OffsetList, second: OffsetList) -> OffsetList:
    """``first``, with what only ``second`` says of the same frames."""
    protocol = first.protocol.filled_from(second.protocol)
    return replace(first, protocol=protocol, columns=second.columns | first.columns)


def _ask_about_sequences(files: list[Path], scan: Path, counts: set[int], option: str) -> None:
    """Refuse to guess at Pulseq files next to a DICOM folder: only the count ties them to it."""
    found: dict[Path, OffsetList] = {}
    for file in files:
        if file.suffix.lower() == ".seq":
            with suppress(CestError):
                found |= _read_lists([file], scan, counts, own=False)
    if fitting := [file for file, offsets in found.items() if _fits(offsets, counts)]:
        names = " or ".join(f"“{file.name}”" for file in fitting)
        raise CestError(
            f"The header of “{scan.name}” gives no offsets. {names} has as many as it has frames, "
            f"but nothing shows that it was played. Give the right list ({option}).",
            *_choices(fitting, option),
            option=option,
        )


def _is_plain_list(file: Path) -> bool:
    """False for tables of results, such as exported spectra, whose offsets may have been sorted."""
    if file.stat().st_size > _MAX_LIST_BYTES:
        return False
    table = parse_table(read_text(file), f"“{file.name}”")
    others = table.width - table.fact_count
    if table.fact_count and table.counts_rows:
        others -= 1
    return len(table.rows) == 1 or others == 1


def _stem(path: Path) -> str:
    name = path.name.lower().removesuffix(".gz")
    has_suffix = not path.is_dir() or name.endswith(".img")
    return Path(name).stem if has_suffix else name


def _list_files(folder: Path, scan: Path) -> tuple[list[Path], list[Path]]:
    """The lists in ``folder`` that are named like ``scan``, and those named like no scan.

    It goes by names, as a study's listing asks this for each scan in the folder.
    """
    try:
        names = {name: name.lower() for name in os.listdir(folder)}  # noqa: PTH208
    except OSError:
        return [], []
    taken, scan_stem = set(names.values()), _stem(scan)
    own, free = [], []
    for suffix in _LIST_SUFFIXES:
        for name in sorted(name for name, lower in names.items() if lower.endswith(suffix)):
            stem = names[name].removesuffix(suffix)
            if stem == scan_stem:
                own.append(name)
            elif not any(stem + ending in taken for ending in ("", *_IMAGE_SUFFIXES)):
                free.append(name)

    def files(names: list[str]) -> list[Path]:
        visible = (folder / name for name in names if not name.startswith("."))
        return [file for file in visible if file != scan and file.is_file()]

    return files(own), files(free)


def _read_lists(
    files: list[Path], scan: Path, counts: set[int], *, own: bool
) -> dict[Path, OffsetList]:
    """Those of ``files`` that evidently are offset lists for this kind of scan."""
    found, refusals = {}, []
    for file in files:
        suffix = file.suffix.lower()
        named = bool(_LIST_NAME.search(file.stem.lower()))
        if not own and _kinds(file.stem) - {"cest"} - _scan_kinds(scan):
            continue
        try:
            if suffix in TEXT_SUFFIXES and not named and not _is_plain_list(file):
                continue
            offsets = read_sidecar(file)[1] if suffix == ".json" else read_offsets(file)
        except CestError as refusal:
            if named or (own and suffix in (".json", ".seq")):
                refusals.append(refusal)
            continue
        if offsets is None or not (own or named or offsets.unit):
            continue
        if own or _suits(offsets, file, scan):
            found[file] = offsets
    if refusals and not any(_fits(offsets, counts) for offsets in found.values()):
        raise refusals[0]
    return found


def _kinds(name: str) -> set[str]:
    return set(re.findall("wassr|wasab|cest", name.lower().replace("apt", "cest")))


def _scan_kinds(scan: Path) -> set[str]:
    return _kinds(scan.name) or _kinds(scan.parent.name) - {"cest"}


def _suits(offsets: OffsetList, file: Path, scan: Path) -> bool:
    """False for a CEST list beside a B0 scan, and the reverse, whatever the list is called."""
    kinds = _scan_kinds(scan)
    unit = offsets.unit or plausible_unit(offsets.values)
    if len(kinds) != 1 or unit is None or kinds & _kinds(file.stem):
        return True
    is_narrow = sampled_sizes(offsets.values).max(initial=0) <= _B0_SCAN_REACH[unit]
    if kinds == {"cest"}:
        return not is_narrow or unit == "hz"  # ±448 Hz is also amide at 3 T
    return is_narrow


def _fits(offsets: OffsetList, counts: set[int]) -> bool:
    return any(map(offsets.fits, counts))


def _agree(first: OffsetList, second: OffsetList) -> bool:
    """Whether two lists are the same, but for rounding and for being in ppm and in Hz."""
    if first.values.shape != second.values.shape:
        return False
    for name in CONDITIONS:
        facts = [item.columns.get(name, getattr(item.protocol, name)) for item in (first, second)]
        stated = [np.asarray(fact, float) for fact in facts]  # None becomes NaN, which passes
        differs = np.abs(stated[0] - stated[1]) > 0.02 * stated[0]
        if (differs & ~s0_frames(first.values)).any():
            return False
    one, other = first.values, second.values
    units = {offsets.unit or plausible_unit(offsets.values) for offsets in (first, second)}
    if units == {"ppm", "hz"} and one.any() and other.any():
        other = other * np.abs(one).max() / np.abs(other).max()
    typical = np.median(np.abs(one))
    return bool(np.allclose(one, other, rtol=2e-3, atol=5e-3 * typical))
