"""What a source says of the saturation, sorted into a protocol and per-frame columns."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_cest.data.acquisition import COLUMNS
from napari_cest.data.scan import OffsetList
from napari_cest.io.offsets.checks import header_protocol
from napari_cest.io.offsets.units import sampled_sizes


def pulse_train(
    count: ArrayLike, pulse_s: ArrayLike, pause_s: ArrayLike, pulse_rms_ut: ArrayLike = np.nan
) -> dict[str, Any]:
    """The facts of a train of equal pulses.

    Each argument is a number or one per frame, and NaN where it is unknown. B1 is the root mean
    square over a pulse and a pause. A single pulse has no pause.
    """
    count = np.where(np.greater(count, 0), count, np.nan)
    pulse_s = np.where(np.greater(pulse_s, 0), pulse_s, np.nan)
    pause_s = np.where(np.greater_equal(pause_s, 0), pause_s, np.nan)
    pause_s = np.where(count == 1, 0, pause_s)
    duty_cycle = np.where(count >= 1, pulse_s / (pulse_s + pause_s), np.nan)
    return {
        "b1_ut": np.round(np.sqrt(duty_cycle) * pulse_rms_ut, 4),
        "tsat_s": np.round(count * pulse_s + (count - 1) * pause_s, 7),
        "pulse_count": count[()],
        "duty_cycle": np.round(duty_cycle, 6),
    }


def with_facts(offsets: OffsetList, facts: Mapping[str, Any]) -> OffsetList:
    """``offsets`` with further facts, each a single value or an array with one per frame.

    What all saturated frames share goes into the protocol, and what varies becomes a column.
    """
    is_saturated = ~s0_frames(offsets.values) & (facts.get("b1_ut") != 0)
    shared, columns = {}, {}
    for name, values in facts.items():
        if np.ndim(values) == 0:
            shared[name] = values
        elif not np.isnan(values).all():
            stated = np.unique(values[is_saturated & ~np.isnan(values)])
            shared[name] = stated[0] if len(stated) == 1 else None
            if name in COLUMNS and (name == "time_s" or (values != shared[name]).any()):
                columns[name] = values
    shared.pop("time_s", None)
    protocol = header_protocol(**shared).filled_from(offsets.protocol)
    return replace(offsets, protocol=protocol, columns=offsets.columns | columns)


def s0_frames(values: np.ndarray) -> np.ndarray:
    """Which offsets, in either unit, are far markers of S0."""
    return np.abs(values) > sampled_sizes(values).max(initial=0)
