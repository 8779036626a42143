"""Finding what is missing from a series."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.io.dicom.headers import Image

EXPORT_AGAIN = "Copy or export the whole series again."
_COUNTERS = {"temporal": "time point", "acquisition": "acquisition", "instance": "image"}
_SPACING_TOLERANCE = 0.05  # of one step


def check_frames(columns: Mapping[int, Sequence[Image]], name: str) -> None:
    """Refuse unless every slice, given by its index, has the same unbroken run of frames."""
    for counter in ("temporal", "acquisition"):
        _check_counter(columns, counter, name)
    _check_instances(columns, name)
    most = max(map(len, columns.values()))
    for index, column in sorted(columns.items()):
        if (count := len(column)) < most:
            raise _incomplete(
                name, f"slice {index + 1} has {count} images where others have {most}"
            )


def check_spacing(corners: np.ndarray, stated_mm: float, name: str) -> None:
    """Refuse slices, given by their corners, that are not evenly spaced."""
    if len(corners) < 2:
        return
    steps = np.diff(corners, axis=0)
    lengths = np.linalg.norm(steps, axis=1)
    uneven = np.abs(steps - steps[0]).max() > _SPACING_TOLERANCE * lengths.min()
    # Of three slices with the middle one missing, only the header shows the gap.
    skips = len(corners) == 2 and stated_mm > 0 and lengths[0] > 1.9 * stated_mm
    if uneven or skips:
        widest = int(lengths.argmax())
        raise CestError(
            f"{name} lacks a slice, or its slices are uneven: slices {widest + 1} and "
            f"{widest + 2} are {lengths[widest]:.3g} mm apart, against "
            f"{stated_mm if skips else lengths.min():.3g} mm. {EXPORT_AGAIN}"
        )


def check_announced(
    found: int, announced: int, what: str, name: str, *, lenient: bool = False
) -> list[Note]:
    """Compare a count with the header's.

    A series that lacks a little would pass for whole, and is refused. Less than half of one is
    plainly an excerpt, and is read with a warning.
    """
    if found >= announced:
        return []
    text = f"has {found} of the {announced} {what} that its header announces"
    if 2 * found >= announced and not lenient:
        raise _incomplete(name, f"it {text}")
    return [Note(f"The series {text}.", warning=True)]


def check_start(
    frames: Sequence[Image], related: Sequence[Image], name: str, *, is_excerpt: bool
) -> list[Note]:
    """Check that the counter which orders ``frames`` starts at 1 in ``related``, the series with
    all its echoes and kinds.

    An excerpt from the middle could be matched with the start of an offset list, and is refused.
    Where nothing shows that frames are missing, this only warns: not every scanner counts from 1.
    """
    for counter, what in _COUNTERS.items():
        if len({getattr(image.order, counter) for image in frames}) == 1:
            continue
        start = min(getattr(image.order, counter) for image in related)
        # Instance numbers also count the slices that were not exported.
        if start > 1 and is_excerpt and counter != "instance":
            raise _incomplete(name, f"it starts at {what} {start:g}")
        text = f"The series starts at {what} {start:g}: earlier ones may be missing."
        return [Note(text, warning=True)] if start > 1 else []
    return []


def _check_counter(columns: Mapping[int, Sequence[Image]], counter: str, name: str) -> None:
    runs = {
        index: {getattr(image.order, counter) for image in column}
        for index, column in sorted(columns.items())
    }
    everywhere = set().union(*runs.values())
    # Most scanners count volumes, but some count images, and then no two slices share a number.
    shared = sum(map(len, runs.values())) > len(everywhere) and max(map(len, runs.values())) > 1
    for index, run in runs.items():
        missing = _first_skipped(sorted(run), step=1 if counter == "temporal" else None)
        if missing is None and shared and run != everywhere:
            missing = min(everywhere - run)
        if missing is not None:
            what = _COUNTERS[counter]
            raise _incomplete(name, f"{what} {missing:g} of slice {index + 1} is missing")


def _check_instances(columns: Mapping[int, Sequence[Image]], name: str) -> None:
    """Where no counter numbers the frames, instance numbers must not skip one."""
    numbers = {image.order.instance for column in columns.values() for image in column}
    if max(numbers) - min(numbers) < len(numbers):
        return
    for index, column in sorted(columns.items()):
        if len({(image.order.temporal, image.order.acquisition) for image in column}) > 1:
            continue
        run = [image.order.instance for image in column]
        if run == sorted(set(run)) and (missing := _first_skipped(run)) is not None:
            raise _incomplete(name, f"image {missing:g}, in slice {index + 1}, is missing")


def _first_skipped(ascending: Sequence[float], step: float | None = None) -> float | None:
    pairs = list(pairwise(ascending))
    step = step or min((after - before for before, after in pairs), default=1)
    return next((before + step for before, after in pairs if after - before > step), None)


def _incomplete(name: str, cause: str) -> CestError:
    return CestError(f"{name} is incomplete: {cause}. {EXPORT_AGAIN}")
