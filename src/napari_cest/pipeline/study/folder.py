"""A study's rows from a folder of scans."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import Note
from napari_cest.io.listing import ScanEntry, list_scans
from napari_cest.io.roles import names_cest, volume_role
from napari_cest.pipeline.study.study import Row, Study

_LAST_WORD = re.compile(r"[_\- ][^_\- ]*$")
_NUMBERED = re.compile(r"([^_\- ]+)[_\- ](\d+)")


def with_folder(study: Study, folder: str | Path, *, progress: Progress = no_progress) -> Study:
    """``study`` with each CEST scan under ``folder``, and the images that belong to it.

    A subject is a subfolder, or the files whose names differ only in their last word, like
    ``rat1_z`` and ``rat1_r1``. Numbered files like ``z_1`` and ``r1_1`` go by their number.
    Scans that the study already has are skipped.
    """
    folder = Path(folder).expanduser().absolute()
    owners: dict[tuple[str, str], list[ScanEntry]] = defaultdict(list)
    for entry in list_scans(folder, progress=progress):
        if entry.role:
            owners[owner_of(entry, folder)].append(entry)
    known, before = {row.settings.get("cest") for row in study.rows}, len(study.rows)
    notes = []
    for (_, prefix), entries in owners.items():
        subject = prefix or study.unused_subject()
        scans = [entry.source for entry in entries if entry.role == "cest"]
        slots: dict[str, list[str]] = defaultdict(list)
        for entry in entries:
            slots[str(slot_of(entry))].append(entry.source)
        certain = {slot: sources[0] for slot, sources in slots.items() if len(sources) == 1}
        if len(scans) > 1:  # they may be of different days
            certain = {}
            notes.append(
                Note(f"{subject} has {len(scans)} CEST scans: give each its images.", True)
            )
        elif scans and (doubtful := slots.keys() - certain):
            text = (
                f"{subject} has several candidates for {', '.join(sorted(doubtful))}: choose one."
            )
            notes.append(Note(text, warning=True))
        if "t1" in certain:
            certain.pop("r1", None)
        rows = [Row(subject, {**certain, "cest": scan}) for scan in scans if scan not in known]
        study = replace(study, rows=(*study.rows, *rows))
    if len(study.rows) == before:
        raise CestError(
            f"{folder.name} holds no CEST scan that the study lacks. Choose the folder above the "
            "subjects' folders, or list the scans in a table."
        )
    return replace(study, notes=(*study.notes, *notes))


def slot_of(entry: ScanEntry) -> str | None:
    """The recipe's field for the entry's proposed role."""
    return entry.role.replace("-", "_") if entry.role else None


def owner_of(entry: ScanEntry, folder: Path) -> tuple[str, str]:
    """Equal for the scans of one subject: the subfolder, or else a part of the file's name."""
    source = Path(entry.source)
    parts = source.relative_to(folder).parts if source.is_relative_to(folder) else ()
    if len(parts) != 1 or "." not in parts[0] or source.is_dir():
        name = parts[0].partition("#")[0] if parts else ""
        return ("" if name.isdigit() and (folder / "subject").is_file() else name), ""
    stem = parts[0].partition(".")[0]
    numbered = _NUMBERED.fullmatch(stem)
    if numbered and (names_cest(numbered[1]) or volume_role(numbered[1], acquired=False)[0]):
        return "", numbered[2]
    return "", _LAST_WORD.sub("", stem) if _LAST_WORD.search(stem) else ""
