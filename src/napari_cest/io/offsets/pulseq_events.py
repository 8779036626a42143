"""The saturation that a Pulseq sequence really plays, from its blocks and events."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.io.offsets.facts import pulse_train

# For each version 1.x: the columns of [RF] with the time shape, the delay and the frequency.
_RF_COLUMNS = {2: (None, 4, 5), 3: (None, 4, 5), 4: (4, 5, 6), 5: (4, 6, 9)}
_ENVELOPE_SAMPLES = 4096
_MOST_CORNERS = 10**6

_Shape = tuple[np.ndarray, np.ndarray]
"""Sample numbers, counted from 1, and values. Straight lines join them."""


class _Pulse(NamedTuple):
    start_s: float
    length_s: float
    rms_ut: float
    is_block: bool
    offset_hz: float


def played_saturation(
    sections: dict[str, str], definitions: dict[str, np.ndarray]
) -> dict[str, Any] | None:
    """The facts of each frame with its ``offset_hz``, or ``None`` if they cannot be told.

    A frame ends with an ADC block, at which the scanner runs its own readout.
    """
    try:
        with np.errstate(all="raise", under="ignore"):
            lengths_s = definitions.get("tp", np.empty(0))
            frames = [_frame(*frame, lengths_s) for frame in _timeline(sections, definitions)]
    except (LookupError, ValueError, ArithmeticError):  # damaged, or another kind of sequence
        return None
    shapes = {frame.pop("pulse_shape") for frame in frames if "pulse_shape" in frame}
    if not shapes:
        return None
    names = {name for frame in frames for name in frame}
    facts = {name: np.array([frame.get(name, np.nan) for frame in frames]) for name in names}
    return facts | {"pulse_shape": shapes.pop() if len(shapes) == 1 else None}


def _frame(pulses: list[_Pulse], end_s: float, lengths_s: np.ndarray) -> dict[str, Any]:
    """One frame's facts. The defined pulse lengths tell saturation from other pulses."""
    if not pulses:
        return {"b1_ut": 0.0, "tsat_s": 0.0, "recovery_s": round(end_s, 6)}
    train = [p for p in pulses if any(abs(p.length_s - tp) < 0.03 * tp for tp in lengths_s)]
    train = train or pulses
    if len({(pulse.length_s, pulse.rms_ut, pulse.offset_hz) for pulse in train}) > 1:
        raise ValueError("the pulses differ")
    first, count = train[0], len(train)
    period_s = (train[-1].start_s - first.start_s) / max(count - 1, 1)
    pause_s = round(period_s - first.length_s, 7)
    facts = pulse_train(count, first.length_s, pause_s, first.rms_ut)
    facts |= {"offset_hz": first.offset_hz, "pulse_shape": None}
    if len(pulses) == count:
        facts["recovery_s"] = round(first.start_s, 6)
    if first.is_block:  # A spin-lock pulse lies between two that tip the magnetisation.
        facts["pulse_shape"] = {count: "block", 3 * count: "spin-lock"}.get(len(pulses))
    return facts


def _timeline(
    sections: dict[str, str], definitions: dict[str, np.ndarray]
) -> list[tuple[list[_Pulse], float]]:
    """Each frame's pulses and its end, timed from the end of the readout before."""
    version = dict(_rows(sections["VERSION"]))
    minor = int(version["minor"]) if version["major"] == "1" else 0
    pulses = _pulses(sections, minor, definitions.get("radiofrequencyrastertime", [1e-6])[0])
    delays_s = {key: float(us) / 1e6 for key, us in _rows(sections.get("DELAYS", ""))}
    traps_s = {row[0]: sum(map(float, row[2:])) / 1e6 for row in _rows(sections.get("TRAP", ""))}
    played: list[_Pulse] = []
    frames, now_s = [], 0.0
    for _, duration, rf, gx, gy, gz, adc, *_ in _rows(sections["BLOCKS"]):
        if adc != "0":
            frames.append((played, now_s))
            played, now_s = [], 0.0
            continue
        events_s = [0.0]
        if rf != "0":
            pulse, end_s = pulses[rf]
            played.append(pulse._replace(start_s=now_s + pulse.start_s))
            events_s.append(end_s)
        if minor >= 4:
            now_s += int(duration) * definitions["blockdurationraster"][0]
        else:  # The column names a delay, and a block lasts as long as its longest event.
            events_s += [traps_s[key] for key in (gx, gy, gz) if key != "0"]
            now_s += max(*events_s, delays_s[duration] if duration != "0" else 0)
    return frames


def _pulses(
    sections: dict[str, str], minor: int, raster_s: float
) -> dict[str, tuple[_Pulse, float]]:
    """Each RF event, and the time in its block at which it ends."""
    time_column, delay_column, frequency_column = _RF_COLUMNS[minor]
    shapes = re.findall(r"shape_id +(\d+)\s+num_samples +(\d+)([^s#]*)", sections["SHAPES"])
    packed = {key: (int(count), text) for key, count, text in shapes}

    @cache
    def envelope(magnitude_id: str, time_id: str) -> tuple[float, float, float, float, bool]:
        times = None if time_id == "0" else _unpack(*packed[time_id])
        start, stop, end, samples = _envelope(_unpack(*packed[magnitude_id]), times)
        rms = np.sqrt(np.mean(samples**2))
        return start * raster_s, stop * raster_s, end * raster_s, rms, np.ptp(samples) < 1e-3

    pulses = {}
    for row in _rows(sections["RF"]):
        time_id = row[time_column] if time_column else "0"
        start_s, stop_s, end_s, rms, is_block = envelope(row[2], time_id)
        delay_s = float(row[delay_column]) / 1e6
        rms_ut = abs(float(row[1])) * rms / MHZ_PER_TESLA
        offset_hz = float(row[frequency_column])
        pulse = _Pulse(delay_s + start_s, stop_s - start_s, rms_ut, is_block, offset_hz)
        pulses[row[0]] = pulse, delay_s + end_s
    return pulses


def _envelope(magnitude: _Shape, times: _Shape | None) -> tuple[float, float, float, np.ndarray]:
    """When the RF starts and stops, when its event ends, and even samples. Times are in rasters."""
    numbers, values = magnitude
    if times is None:
        # Older writers pad a pulse with zeros.
        on = np.flatnonzero(np.abs(values) > 1e-6)
        start = numbers[on[0] - 1] if on[0] else 0
        stop = numbers[on[-1] + 1] - 1 if on[-1] + 1 < len(numbers) else numbers[-1]
        places = np.linspace(start + 1, stop, _ENVELOPE_SAMPLES)
        return start, stop, numbers[-1], np.interp(places, numbers, values)
    every = np.arange(min(numbers[-1], _MOST_CORNERS)) + 1
    corners = np.interp(every, *times)
    if len(every) < numbers[-1] or (np.diff(corners) < 0).any():
        raise ValueError("too long, or a shape for each transmit channel")
    places = np.linspace(corners[0], corners[-1], _ENVELOPE_SAMPLES)
    samples = np.interp(places, corners, np.interp(every, numbers, values))
    return corners[0], corners[-1], corners[-1], samples


def _unpack(sample_count: int, text: str) -> _Shape:
    """A packed shape holds differences. A difference that comes twice is followed by a count."""
    packed = [float(word) for word in text.split()]
    if len(packed) == sample_count:
        return np.arange(sample_count) + 1, np.array(packed)
    steps, counts, index = [], [], 0
    while index < len(packed):
        is_run = packed[index : index + 1] == packed[index + 1 : index + 2]
        steps.append(packed[index])
        counts.append(packed[index + 2] + 2 if is_run else 1)
        index += 3 if is_run else 1
    if sum(counts) != sample_count:
        raise ValueError("the shape is cut short")
    return np.r_[0, np.cumsum(counts)], np.r_[0, np.cumsum(np.multiply(steps, counts))]


def _rows(section: str) -> list[list[str]]:
    lines = (line.split() for line in section.splitlines())
    return [words for words in lines if words and not words[0].startswith("#")]
