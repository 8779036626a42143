"""A study's rows from a folder of scans."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import Note
from napari_cest.io.entries import ScanEntry
from napari_cest.io.listing import list_scans
from napari_cest.io.roles import series_role, volume_role
from napari_cest.study.study import Row, Study

Owner = tuple[str, str]
"""A subfolder, or else the words that the names of loose files share. It is never exported."""

_POWER = re.compile(r"(?<!\d)(\d+(?:[p.,]\d+)?)[ _-]?[uµμ]t(?![a-z])", re.IGNORECASE)
_POWER_WITHOUT_POINT = re.compile(r"(?<![a-z\d.,])0[ _-]?\d+[ _-]?[uµμ]t", re.IGNORECASE)
_AFTER_ROLES = "map", "ms", "s", "sec", "hz", "ppm"
_NOBODY = "", ""


def with_folder(study: Study, folder: str | Path, *, progress: Progress = no_progress) -> Study:
    """``study`` with each CEST scan under ``folder``, and the images that belong to it.

    A subject is a subfolder, or the files whose names differ only in their role and power, like
    ``rat1_z`` and ``rat1_r1``. Subjects are called S01, S02, ..., as files are often named after
    patients. A power in a scan's name is its condition. Scans that the study has are skipped.
    """
    folder = Path(folder).expanduser().absolute()
    known = {row.settings.get("cest"): row.subject for row in study.rows}
    before, notes = len(study.rows), []
    for entries in _by_owner(list_scans(folder, progress=progress), folder):
        scans = [entry for entry in entries if entry.role == "cest"]
        images = [entry for entry in entries if entry.role != "cest"]
        if not scans:
            text = f"“{Path(images[0].source).name}” matches no CEST scan, and went unused."
            notes.append(Note(text, warning=True))
            continue
        subjects = (known[scan.source] for scan in scans if scan.source in known)
        subject = next(subjects, study.unused_subject())
        rows, doubts = _rows(subject, scans, images, folder)
        if new := [row for row in rows if row.settings["cest"] not in known]:
            study = replace(study, rows=(*study.rows, *new))
            notes += doubts
    if len(study.rows) == before:
        raise CestError(
            f"“{folder.name}” holds no CEST scan that the study lacks. Choose the folder above "
            "the subjects' folders, or list the scans in a table."
        )
    return replace(study, notes=(*study.notes, *notes))


def slot_of(entry: ScanEntry) -> str | None:
    """The recipe's field for the entry's proposed role."""
    return entry.role.replace("-", "_") if entry.role else None


def owner_of(entry: ScanEntry, folder: Path) -> Owner:
    """Equal for the scans of one subject."""
    source = Path(entry.source)
    parts = source.relative_to(folder).parts if source.is_relative_to(folder) else ()
    if len(parts) != 1 or "." not in parts[0] or source.is_dir():
        name = _POWER.sub("", parts[0].partition("#")[0]) if parts else ""
        return ("" if name.isdigit() and (folder / "subject").is_file() else name), ""
    stem = _POWER.sub("", parts[0].lower()).removesuffix(".gz").rpartition(".")[0]
    words = re.findall(r"[^\W_]+", stem)
    own, follows_role = [], False
    for word in words:
        letters = word.rstrip("0123456789")
        if letters != word and _names_a_role(letters):  # like cest1
            own.append(word.removeprefix(letters))
        elif _names_a_role(word) or (follows_role and word in _AFTER_ROLES):
            follows_role = True
        else:
            own.append(word)
            follows_role = False
    if own == words and len(words) > 1 and not words[-1].isdigit():
        own.pop()  # a role that we do not know, like rat1_lowpower
    return "", " ".join(own)


def _names_a_role(word: str) -> bool:
    as_series = series_role(word, None, from_header=False)
    return bool(as_series[0] or volume_role(word, acquired=False)[0])


def _by_owner(entries: list[ScanEntry], folder: Path) -> list[list[ScanEntry]]:
    owners: dict[Owner, list[ScanEntry]] = defaultdict(list)
    for entry in entries:
        if entry.role:
            owners[owner_of(entry, folder)].append(entry)
    subjects = [owner for owner in owners if any(e.role == "cest" for e in owners[owner])]
    if len(subjects) == 1 and subjects != [_NOBODY]:  # a plain t1 can then be no one else's
        owners[subjects[0]] += owners.pop(_NOBODY, [])
    return list(owners.values())


def _rows(
    subject: str, scans: list[ScanEntry], images: list[ScanEntry], folder: Path
) -> tuple[list[Row], list[Note]]:
    powers = [_power(scan, folder) for scan in scans]
    places = {_POWER.sub("", str(Path(scan.source).parent)) for scan in scans}
    is_series_of_powers = all(powers) and len(set(powers)) == len(scans) and len(places) == 1
    rows, notes = [], []
    if len(scans) > 1 and not is_series_of_powers:  # they may be of different days
        images = []
        text = f"{subject} has {len(scans)} CEST scans: give each its condition and its images."
        notes.append(Note(text, warning=True))
    for scan, power in zip(scans, powers, strict=True):
        slots: dict[str, list[str]] = defaultdict(list)
        for image in images:
            if _power(image, folder) not in set(powers) - {power}:
                slots[str(slot_of(image))].append(image.source)
        certain = {slot: sources[0] for slot, sources in slots.items() if len(sources) == 1}
        if doubtful := ", ".join(sorted(slots.keys() - certain)):
            notes.append(
                Note(f"{subject} has several candidates for {doubtful}: choose one.", True)
            )
        if "t1" in certain:
            certain.pop("r1", None)
        rows.append(Row(subject, {**certain, "cest": scan.source}, condition=power))
    return rows, list(dict.fromkeys(notes))


def _power(entry: ScanEntry, folder: Path) -> str:
    """Like ``0.5 µT``, if the scan's name states one power clearly."""
    name = f"{entry.source.removeprefix(str(folder))} {entry.description}"
    found = {float(re.sub("[pP,]", ".", number)) for number in _POWER.findall(name)}
    return (
        f"{found.pop():g} µT" if len(found) == 1 and not _POWER_WITHOUT_POINT.search(name) else ""
    )
