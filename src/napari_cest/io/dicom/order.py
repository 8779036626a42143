"""Putting the images of a slice in the order of acquisition, and finding each frame's time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.io.dicom.headers import Image

_DAY_S = 86_400


def in_order(images: Sequence[Image]) -> list[Image]:
    """The images of one run, the earliest first."""
    # Some CEST sequences keep the offset where Philips keeps times. Only an offset is negative.
    holds_offsets = any(image.philips_dynamic < 0 for image in images)
    clock_s = _across_midnight(np.array([image.order.clock_s for image in images]))
    timed = []
    for image, seconds in zip(images, clock_s.tolist(), strict=True):
        order = image.order._replace(clock_s=seconds)
        if holds_offsets:
            order = order._replace(dynamic_s=0.0, trigger_ms=0.0)
        timed.append(image if order == image.order else replace(image, order=order))
    return sorted(timed, key=lambda image: image.order)


def check_order(columns: Mapping[int, Sequence[Image]], name: str) -> None:
    """Refuse frames that only instance numbers order, if the slices disagree on them."""
    pairs = (pair for column in columns.values() for pair in pairwise(column))
    if all(one.order.moment != other.order.moment for one, other in pairs):
        return
    numbers = np.array([[image.order.instance for image in column] for column in columns.values()])
    steps = np.diff(numbers)
    steps_agree = (steps == steps[0]).all()
    volume_by_volume = (numbers.max(axis=0)[:-1] < numbers.min(axis=0)[1:]).all()
    if not (steps_agree or volume_by_volume):
        raise CestError(
            f"The order of the frames in {name} is unclear: no time or counter states it, and "
            "the instance numbers disagree between slices. Export the series again, with its "
            "times and private tags kept."
        )


def frame_times_s(slices: Sequence[Sequence[Image]]) -> np.ndarray | None:
    """Each frame's time after the first, if the header gives each frame one of its own."""
    clock_s = np.array([[image.order.clock_s for image in column] for column in slices]).min(axis=0)
    dynamic_s = np.array([image.order.dynamic_s for image in slices[0]])
    if len(clock_s) < 2:
        return None
    if clock_s.all() and len(set(clock_s)) == len(clock_s):
        clock_s = _across_midnight(clock_s)
        return (clock_s - clock_s[0]).round(4)
    if (np.diff(dynamic_s) > 0).all():
        return dynamic_s - dynamic_s[0]
    return None


def _across_midnight(clock_s: np.ndarray) -> np.ndarray:
    """Anonymisers drop the date or give all images one, so 00:01 seems to come before 23:59."""
    one_date = clock_s.all() and len(set(clock_s // _DAY_S)) == 1
    if one_date and np.diff(np.sort(clock_s)).max(initial=0) > _DAY_S / 2:
        return np.where(clock_s % _DAY_S < _DAY_S / 2, clock_s + _DAY_S, clock_s)
    return clock_s
