"""Grouping images into series, naming them, and choosing among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.io.dicom.headers import Identity, Image
from napari_cest.io.dicom.relaxation import relaxation_of

_SAME_DIRECTION = 2e-3
_LISTED_IN_REFUSALS = 12


@dataclass(frozen=True, eq=False)
class Series:
    """Images that form one array. ``label`` selects it: ``7``, or ``7.2`` and ``7.phase`` where
    one series number covers several echoes, orientations or kinds of image."""

    label: str
    images: list[Image]

    @property
    def first(self) -> Image:
        return self.images[0]

    @property
    def rank(self) -> int:
        return _rank(self.first)

    @property
    def places(self) -> frozenset[tuple[float, ...]]:
        """The slice positions, to 0.1 mm."""
        positions = {image.position for image in self.images}
        return frozenset(tuple(round(mm, 1) for mm in position) for position in positions)

    def __str__(self) -> str:
        kind = self.first.identity.kind
        words = [self.first.description, "" if kind == "magnitude" else kind]
        return f"#{self.label} ({', '.join([*filter(None, words), f'{len(self.images)} images'])})"


def group_series(images: Iterable[Image]) -> list[Series]:
    """All series, by number."""
    by_identity: dict[Identity, list[list[Image]]] = defaultdict(list)
    for image in images:
        groups = by_identity[image.identity]
        group = next((group for group in groups if same_plane(group[0], image)), None)
        if group is None:
            groups.append([image])
        else:
            group.append(image)
    by_number: dict[int, list[list[Image]]] = defaultdict(list)
    for identity, groups in by_identity.items():
        by_number[identity.number] += groups
    return [series for number in sorted(by_number) for series in _label(number, by_number[number])]


def same_plane(one: Image, other: Image) -> bool:
    """Whether two images have the same orientation and pixel size."""
    ours, theirs = one.orientation + one.pixel_mm, other.orientation + other.pixel_mm
    return ours == theirs or (
        len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=0, atol=_SAME_DIRECTION)
    )


def choose_series(
    found: Sequence[Series], folder: Path, selector: str | None
) -> tuple[list[Series], list[Note]]:
    """The series that ``selector`` names or, without one, the only sensible choice."""
    if selector:
        return _selected(found, folder, selector), []
    best_rank = min(series.rank for series in found)
    best = [series for series in found if series.rank == best_rank]
    notes = []
    if len(best) > 1:
        if volume_sets(best) != [best] or not is_t1_set(best):
            raise CestError(_ambiguity(best, folder))
        notes.append(Note(f"Series {selector_of(best)} were joined as one T1 measurement."))
    if others := [series for series in found if series.rank > best_rank]:
        kinds = ", ".join(dict.fromkeys(series.first.identity.kind for series in others))
        notes.append(Note(f"The {best[0].first.identity.kind} images were read, not: {kinds}."))
    return best, notes


def volume_sets(found: Sequence[Series]) -> list[list[Series]]:
    """Sets of single volumes on one grid: each may be one measurement, a series per frame."""
    alike = defaultdict(list)
    for series in found:
        first = series.first
        without_copies = {(image.position, image.order) for image in series.images}
        if series.rank == 0 and len(without_copies) == len(series.places):
            alike[_grid_key(series), first.identity.echo_ms, first.inversion_ms > 0].append(series)
    return [group for group in alike.values() if len(group) > 1]


def is_t1_set(group: Sequence[Series]) -> bool:
    return relaxation_of([series.first for series in group]) is not None


def selector_of(chosen: Iterable[Series]) -> str:
    return "+".join(series.label for series in chosen)


def _rank(image: Image) -> int:
    """0 for the images that a user most likely means."""
    if not image.position:
        return 3
    return {"magnitude": 0, "derived": 1}.get(image.identity.kind, 2)


def _label(number: int, groups: list[list[Image]]) -> list[Series]:
    def precedence(group: list[Image]) -> tuple:
        identity, start = group[0].identity, min(image.order for image in group)
        return _rank(group[0]), identity.kind, identity.echo_ms, start.time, start, identity

    by_kind = defaultdict(list)
    for group in sorted(groups, key=precedence):
        by_kind[group[0].identity.kind].append(group)
    labelled = []
    for position, (kind, alike) in enumerate(by_kind.items()):
        name = f"{number}.{kind}" if position else str(number)
        for index, group in enumerate(alike, start=1):
            labelled.append(Series(f"{name}.{index}" if len(alike) > 1 else name, group))
    return labelled


def _grid_key(series: Series) -> tuple:
    identity = series.first.identity
    plane = tuple(round(value, 2) for value in series.first.orientation + series.first.pixel_mm)
    return identity.examination, identity.size, plane, series.places


def _selected(found: Sequence[Series], folder: Path, selector: str) -> list[Series]:
    by_label = {series.label: series for series in found}
    chosen: list[Series] = []
    for part in selector.lower().split("+"):
        label = part.strip()
        label = label.lstrip("0") or "0" if label.isdecimal() else label
        if label not in by_label:
            if within := [series for series in found if series.label.startswith(f"{label}.")]:
                raise CestError(_ambiguity(within, folder))
            raise CestError(f"{folder} has no series {label!r}. Choose from {_names(found)}.")
        if by_label[label] in chosen:
            raise CestError(f"{folder}#{selector} names series {label} twice. Name it once.")
        chosen.append(by_label[label])
    return chosen


def _ambiguity(found: Sequence[Series], folder: Path) -> str:
    advice = f"Choose one, like {folder}#{found[0].label}"
    if len({_grid_key(series) for series in found}) == 1:
        advice += f", or, if they are one run, join them: {folder}#{selector_of(found)}"
    return f"{folder} holds {len(found)} series: {_names(found)}. {advice}"


def _names(found: Sequence[Series]) -> str:
    more = len(found) - _LISTED_IN_REFUSALS
    return ", ".join(map(str, found[:_LISTED_IN_REFUSALS])) + (f" and {more} more" * (more > 0))
