"""The limits that every offset list and protocol obeys, whatever its source."""

from typing import Any, get_args

import numpy as np

from napari_cest.data.acquisition import S0_PPM, Protocol, PulseShape
from napari_cest.data.errors import CestError
from napari_cest.io.limits import MAX_FRAMES

MAX_MHZ = 1500

_PROTOCOL_RANGES = {
    "mhz": ("scanner frequency", 15, MAX_MHZ, " MHz"),
    "b1_ut": ("saturation B1", 0.001, 1000, " µT"),
    "tsat_s": ("saturation time", 0.0001, 100, " s"),
    "pulse_count": ("pulse count", 1, 100_000, ""),
    "duty_cycle": ("duty cycle", 0.001, 1, ""),
    "recovery_s": ("recovery time", 0, 1000, " s"),
}
_TIME_RANGE = ("time", -1e6, 1e6, " s")


def check_count(count: float, source: str) -> None:
    if count > MAX_FRAMES:
        raise CestError(
            f"{source}: more than the limit of {MAX_FRAMES:,} offsets. Give one for each frame."
        )


def offset_array(values: Any, source: str) -> np.ndarray:
    """``values`` as a vector of finite floats."""
    try:
        array = np.atleast_1d(np.squeeze(values))
    except ValueError:
        array = np.array([None])
    if array.dtype.kind not in "iuf" or array.ndim != 1 or not array.size:
        raise CestError(f"{source}: the offsets are not a list of numbers. Give one per frame.")
    check_count(array.size, source)
    if not (np.abs(array.astype(float)) < 1e12).all():
        raise CestError(
            f"{source}: an offset is missing or infinite. "
            f"Label S0 frames with a far offset, such as {S0_PPM:g} ppm."
        )
    return array.astype(float) + 0.0  # Adding zero turns -0 into 0.


def _in_range(name: str, value: Any) -> bool:
    if name == "pulse_shape":
        return value in get_args(PulseShape)
    _, low, high, _ = _PROTOCOL_RANGES[name]
    return _is_number(value) and low <= value <= high


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)


def given_column(name: str, values: Any, count: int, source: str) -> np.ndarray:
    """One fact for each of ``count`` frames, as a person gave it. NaN or ``None`` is unstated."""
    label, low, high, unit = _PROTOCOL_RANGES.get(name, _TIME_RANGE)
    if len(values) != count:
        raise CestError(
            f"{source} has {len(values)} values of {name} for {count} offsets. "
            "Give one for each frame."
        )
    for frame, value in enumerate(values, start=1):
        is_unstated = value is None or (isinstance(value, float) and np.isnan(value))
        # An unsaturated frame has a B1 and a saturation time of 0.
        if not (is_unstated or (_is_number(value) and (value == 0 or low <= value <= high))):
            raise CestError(
                f"{source}: the {label} of frame {frame} cannot be {value!r}. "
                f"Give a number from {low:g} to {high:g}{unit}."
            )
    return np.array(values, float)


def header_protocol(**values: Any) -> Protocol:
    """A protocol from a scanner's fields, where 0, -1 and the like stand for "unknown"."""
    known: dict[str, Any] = {
        name: {"pulse_count": int, "pulse_shape": str}.get(name, float)(value)
        for name, value in values.items()
        if _in_range(name, value)
    }
    return Protocol(**known)


def given_protocol(source: str, **values: Any) -> Protocol:
    """A protocol from values that a person gave, where an impossible one is a mistake."""
    for name, value in values.items():
        if value is None or _in_range(name, value):
            continue
        if name == "pulse_shape":
            label, remedy = "pulse shape", f"Choose from {', '.join(get_args(PulseShape))}."
        else:
            label, low, high, unit = _PROTOCOL_RANGES[name]
            remedy = f"Give a number from {low:g} to {high:g}{unit}."
        raise CestError(f"{source}: the {label} cannot be {value!r}. {remedy}")
    return header_protocol(**values)
