"""Joining the changes that two windows made to one study."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from napari_cest.study.study import Row, Study


def merged(base: Study, ours: Study, theirs: Study) -> tuple[Study, list[int | None]]:
    """Apply our changes to their version of a study.

    Parameters
    ----------
    base
        What ``ours`` was made from.
    ours, theirs
        The two versions. Where both changed a value, ours holds.

    Returns
    -------
    study
        With the changes of both.
    places
        The index in it of each of our rows, or ``None`` where they removed the row.
    """
    old, own, other = _by_scan(base, ours, theirs)
    rows = {}
    for key, row in other.items():
        if key not in old:
            rows[key] = row
        elif key in own:
            rows[key] = _merged_row(old[key], own[key], row)
    for key, row in own.items():
        if key not in old:
            rows.setdefault(key, row)

    settings = _changes(dict(base.recipe), dict(ours.recipe))
    if "denoise_options" in settings:  # they mean nothing to another denoiser
        settings["denoise"] = ours.recipe.denoise
    study = replace(
        ours,
        rows=tuple(rows.values()),
        recipe=theirs.recipe.replace(**settings),
        options=theirs.options.replace(**_changes(dict(base.options), dict(ours.options))),
    )
    places = {key: index for index, key in enumerate(rows)}
    return study, [places.get(key) for key in own]


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    return {name: new for name, new in after.items() if name not in before or before[name] != new}


def _merged_row(base: Row, ours: Row, theirs: Row) -> Row:
    changes = _changes(vars(base), vars(ours))
    changes["settings"] = {**theirs.settings, **_changes(base.settings, ours.settings)}
    if theirs.settings != base.settings:  # our checksums may be of files that they replaced
        changes["checksums"] = theirs.checksums if ours.settings == base.settings else {}
    return replace(theirs, **changes)


def _by_scan(*studies: Study) -> list[dict[Any, Row]]:
    """Each study's rows by their scan, which outlasts new names and the removal of other rows."""
    scans = [
        [os.path.realpath(row.settings.get("cest") or "") for row in study.rows]
        for study in studies
    ]
    repeated = {scan for own in scans for scan, count in Counter(own).items() if count > 1}
    found = []
    for study, own in zip(studies, scans, strict=True):
        rows, seen = {}, Counter[Any]()
        for row, scan in zip(study.rows, own, strict=True):
            key = scan, row.title if scan in repeated else ""
            seen[key] += 1
            rows[key, seen[key]] = row
        found.append(rows)
    return found
