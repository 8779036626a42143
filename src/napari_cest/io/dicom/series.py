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
        """0 for the images that a user most likely means."""
        if not self.first.position:
            return 3
        return {"magnitude": 0, "derived": 1}.get(self.first.identity.kind, 2)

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
    by_identity: dict[Identity, list[Series]] = defaultdict(list)
    by_number: dict[int, list[Series]] = defaultdict(list)
    for image in images:
        alike = by_identity[image.identity]
        series = next((series for series in alike if same_plane(series.first, image)), None)
        if series is None:
            series = Series("", [])
            alike.append(series)
            by_number[image.identity.number].append(series)
        series.images.append(image)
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


def _label(number: int, unlabelled: list[Series]) -> list[Series]:
    def precedence(series: Series) -> tuple:
        identity, start = series.first.identity, min(image.order for image in series.images)
        return series.rank, identity.kind, identity.echo_ms, start.clock_s, start, identity

    by_kind = defaultdict(list)
    for series in sorted(unlabelled, key=precedence):
        by_kind[series.first.identity.kind].append(series.images)
    labelled = []
    for position, (kind, alike) in enumerate(by_kind.items()):
        name = f"{number}.{kind}" if position else str(number)
        for index, group in enumerate(alike, start=1):
            labelled.append(Series(f"{name}.{index}" if len(alike) > 1 else name, group))
    return labelled
