"""Choosing among the series of a folder: by selector, by default, or for the map they hold."""

import re
from collections.abc import Sequence
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.names import first_few
from napari_cest.data.scan import Quantity
from napari_cest.data.series import Note
from napari_cest.io.dicom.relaxation import relaxation_of
from napari_cest.io.dicom.runs import scans_in
from napari_cest.io.dicom.series import Series, selector_of
from napari_cest.io.maps import Content, choose_map


def choose_series(
    found: Sequence[Series], folder: Path, selector: str | None
) -> tuple[list[Series], list[Note]]:
    """The series that ``selector`` names or, without one, the only sensible choice."""
    if selector:
        return _selected(found, folder, selector), []
    best_rank = min(series.rank for series in found)
    best = [series for series in found if series.rank == best_rank]
    chosen, *rivals = scans = scans_in(best)
    if rivals:
        raise CestError(_ambiguity(scans, folder))
    notes = _joining_notes(chosen)
    if others := [series for series in found if series.rank > best_rank]:
        kinds = ", ".join(dict.fromkeys(series.first.identity.kind for series in others))
        notes.append(Note(f"The {best[0].first.identity.kind} images were read, not: {kinds}."))
    return chosen, notes


def choose_quantity(
    found: Sequence[Series], folder: Path, selector: str | None, quantity: Quantity
) -> tuple[list[Series], list[Note]]:
    """The series that give ``quantity``. A selector like ``7`` covers ``7.b0map`` too."""
    if not selector:
        scans = scans_in(found)
    else:
        within = [[s] for s in found if f"{s.label}.".startswith(f"{_label(selector)}.")]
        scans = within or [_selected(found, folder, selector)]
    contents = [content_of(scan) for scan in scans]
    index = choose_map(contents, quantity, str(folder))
    notes = [] if selector else _joining_notes(scans[index])
    if len(scans) > 1:
        notes.append(Note(f"{quantity.upper()} is from series {selector_of(scans[index])}."))
    return scans[index], notes


def content_of(scan: Sequence[Series]) -> Content:
    """What one series, or several joined, hold."""
    first = scan[0].first
    one_slice = [i for series in scan for i in series.images if i.position == series.first.position]
    return Content(
        kind=first.identity.kind,
        unit=first.scale.unit,
        name=first.description,
        frame_count=sum(series.frame_count for series in scan),
        is_t1_series=relaxation_of(one_slice) is not None,
        from_magnitudes=first.says_magnitude,
        selector=selector_of(scan),
    )


def _joining_notes(chosen: Sequence[Series]) -> list[Note]:
    if len(chosen) == 1:
        return []
    return [Note(f"Series {selector_of(chosen)} are the frames of one scan, and were joined.")]


def _label(typed: str) -> str:
    label = typed.strip().lower()
    return label.lstrip("0") or "0" if label.isdecimal() else label


def _labels(selector: str, most: int) -> list[str]:
    """Those in a selector like ``3+7-12``. A range stops once it has more than ``most``."""
    labels = []
    for part in selector.split("+"):
        ends = re.fullmatch(r" *(\d{1,12}) *- *(\d{1,12}) *", part)
        numbers = range(int(ends[1]), int(ends[2]) + 1)[: most + 1] if ends else ()
        labels += [str(number) for number in numbers] or [_label(part)]
    return labels


def _selected(found: Sequence[Series], folder: Path, selector: str) -> list[Series]:
    by_label = {series.label: series for series in found}
    chosen: list[Series] = []
    for label in _labels(selector, len(found)):
        if label not in by_label:
            if within := [[series] for series in found if series.label.startswith(f"{label}.")]:
                raise CestError(_ambiguity(within, folder))
            names = first_few([_name(scan) for scan in scans_in(found)])
            raise CestError(f"“{folder}” has no series “{label}”. Choose from {names}.")
        if by_label[label] in chosen:
            raise CestError(f"“{folder}#{selector}” names series {label} twice. Name it once.")
        chosen.append(by_label[label])
    return chosen


def _ambiguity(scans: Sequence[Sequence[Series]], folder: Path) -> str:
    every = [series for scan in scans for series in scan]
    advice = f"Choose one, like “{folder}#{selector_of(scans[0])}”"
    if len({series.grid for series in every}) == 1:
        advice += f", or, if they are one run, join them: “{folder}#{selector_of(every)}”"
    names = first_few([_name(scan) for scan in scans])
    return f"“{folder}” holds {len(scans)} series: {names}. {advice}."


def _name(scan: Sequence[Series]) -> str:
    first = scan[0].first
    words = [f"“{first.description}”"] if first.description else []
    if first.identity.kind != "magnitude":
        words.append(first.identity.kind)
    words.append(f"{sum(len(series.images) for series in scan)} images")
    return f"#{selector_of(scan)} ({', '.join(words)})"
