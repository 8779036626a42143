"""What the columns of a study's table are for, and which of them may be ignored."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.io.scans import is_readable
from napari_cest.pipeline.recipe import Recipe, file_fields
from napari_cest.study.cells import is_empty, name_in
from napari_cest.study.inputs import exists

COLUMNS = "subject", "group", "condition", "repeat", "exclude", *Recipe.model_fields
OTHER_NAMES = {"roi": "rois", "excluded": "exclude", "denoiser": "denoise"}
_TIME = re.compile(r"(study_|scan_)?(time(_?point)?|tp|day|week|month|session|visit)(_\w+|s)?")
_REMARK = re.compile(r"(note|comment|remark)")
# Words that are meant for a column, though they are not spelled like it.
_MEANT_FOR = {
    **dict.fromkeys(("include", "included", "keep", "use", "omit", "skip", "drop"), "exclude"),
    **dict.fromkeys(("ignore", "exclusion", "reject", "rejected", "discard"), "exclude"),
    "frequency": "mhz",
}


def time_columns(rows: Sequence[Mapping[str, str]]) -> list[str]:
    """Columns like ``day`` that tell apart scans with the same subject and condition."""
    found: list[str] = []
    for column in dict.fromkeys(column for cells in rows for column in cells):
        if not _TIME.fullmatch(column):
            continue
        seen: dict[tuple[str, ...], set[str]] = defaultdict(set)
        for cells in rows:
            *who, when = (
                "".join(name_in(cells.get(c, "")).casefold().split())
                for c in ("subject", "condition", *found, column)
            )
            seen[tuple(who)].add(when)
        if any(len(times - {""}) > 1 for times in seen.values()):
            found.append(column)
    return found


def require_ignorable(
    column: str, cells: Collection[str], present: Collection[str], table: Path
) -> None:
    """Refuse an unknown column that seems meant to be read. ``present`` are the table's columns."""
    cells = [cell for cell in cells if not is_empty(cell)]
    if not cells or _REMARK.match(column):
        return
    paths = [table.parent / cell.replace("\\", "/") for cell in cells]
    meant = _meant(column, present)
    is_measurement = all(map(_is_number, cells)) and not any(map(exists, paths))
    if meant and not (meant in file_fields("scan") and is_measurement):  # a mass is no mask
        remedy = f"If you mean {meant}, name it so."
    elif any(is_readable(path) for cell, path in zip(cells, paths, strict=True) if _is_path(cell)):
        remedy = f"It names images: call it one of {', '.join(file_fields('scan'))}."
    else:
        return
    raise CestError(
        f"“{table.name}” has the unknown column {column}. {remedy} "
        f"To have it ignored, name it note_{column}."
    )


def _meant(column: str, present: Collection[str]) -> str | None:
    """The known column that this one misspells, shortens or lengthens."""
    known = {**{name: name for name in COLUMNS}, **OTHER_NAMES, **_MEANT_FOR}
    alike = [name for name in known if name[0] == column[0]]  # a batch is no match
    swapped = [name for name in known if sorted(name) == sorted(column)]
    if spelled := get_close_matches(column, alike, n=1, cutoff=0.75) or swapped:
        return known[spelled[0]]
    for name in (name for name in known if known[name] not in present):
        is_short = len(column) >= 3 and name.startswith(column)
        is_part = f"_{name}_" in f"_{column}_" and name not in _MEANT_FOR
        if is_short or is_part or re.fullmatch(rf"{name}(map|file|path|image|scan)s?", column):
            return known[name]
    return None


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.,+-]+", text))


def _is_path(text: str) -> bool:
    """A bare word may equal the name of a folder by chance."""
    return bool(re.search(r"[/\\]|\.[a-zA-Z]", text))
