"""Grouping images into series, and naming them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_cest.io.dicom.headers import Identity, Image

_SAME_DIRECTION = 2e-3
_SHORTEST_RANGE = 5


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

    @property
    def frame_count(self) -> int:
        """Copies of a file do not count."""
        distinct = {(image.position, image.order) for image in self.images}
        return math.ceil(len(distinct) / len(self.places))

    @property
    def grid(self) -> tuple:
        """Equal for series of one examination whose voxels coincide."""
        identity = self.first.identity
        plane = tuple(round(value, 2) for value in self.first.orientation + self.first.pixel_mm)
        return identity.examination, identity.size, plane, self.places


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


def selector_of(chosen: Iterable[Series]) -> str:
    """Like ``7+9``, or ``7-48`` for many series that are numbered in a row."""
    labels = [series.label for series in chosen]
    if len(labels) >= _SHORTEST_RANGE and all(map(str.isdecimal, labels)):
        first = int(labels[0])
        if list(map(int, labels)) == list(range(first, first + len(labels))):
            return f"{labels[0]}-{labels[-1]}"
    return "+".join(labels)


def _rank(image: Image) -> int:
    """0 for the images that a user most likely means."""
    if not image.position:
        return 3
    return {"magnitude": 0, "derived": 1}.get(image.identity.kind, 2)


def _label(number: int, groups: list[list[Image]]) -> list[Series]:
    def precedence(group: list[Image]) -> tuple:
        identity, start = group[0].identity, min(image.order for image in group)
        return _rank(group[0]), identity.kind, identity.echo_ms, start.clock_s, start, identity

    by_kind = defaultdict(list)
    for group in sorted(groups, key=precedence):
        by_kind[group[0].identity.kind].append(group)
    labelled = []
    for position, (kind, alike) in enumerate(by_kind.items()):
        name = f"{number}.{kind}" if position else str(number)
        for index, group in enumerate(alike, start=1):
            labelled.append(Series(f"{name}.{index}" if len(alike) > 1 else name, group))
    return labelled
