"""Offsets and saturation in a Siemens protocol (ASCCONV text), and in the INI file of WIP 816."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from napari_cest.data.acquisition import S0_PPM, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.text import read_text
from napari_cest.io.ascconv import Ascconv, parse_ascconv
from napari_cest.io.limits import MAX_FRAMES
from napari_cest.io.offsets.checks import given_column, header_protocol, offset_array
from napari_cest.io.offsets.columns import NUMBER, parse_number
from napari_cest.io.offsets.facts import pulse_train, s0_frames, with_facts


class _DkfzLayout(NamedTuple):
    """Indices into ``alFree``, and for the last two into ``adFree``."""

    sampling: int
    measurements: int | None
    pulses: int
    pulse_us: int
    duty_percent: int
    recovery_ms: int
    s0_recovery_ms: int
    largest_ppm: int
    b1_ut: int


# The revisions for which MITK has a field map. Fields move back and forth between them.
_DKFZ_REVISIONS = {
    **dict.fromkeys((1416, 1500), _DkfzLayout(8, 10, 11, 13, 14, 15, 16, 1, 2)),
    **dict.fromkeys((1493, 1494), _DkfzLayout(6, 8, 9, 11, 12, 13, 14, 0, 1)),
    **dict.fromkeys(
        (1485, 1503, 1504, 1519, 1520, 1521, 1522, 1583),
        _DkfzLayout(7, 9, 10, 12, 13, 14, 15, 1, 2),
    ),
}
# The sequence before revisions were numbered, as CEST_EVAL reads it. Its shape is in alFree[2].
_DKFZ_OLDER = _DkfzLayout(13, None, 8, 10, 11, 14, 15, 6, 5)
_DKFZ_OLDER_SHAPES = {1: "gaussian", 3: "block"}
_REGULAR, _ALTERNATING, _SINGLE = 1, 2, 4


class _SnapshotLayout(NamedTuple):
    """Indices into ``alFree``, and for B1 into ``adFree``."""

    pulses: int
    pulse_us: int
    pause_ms: int
    recovery_ms: int
    shape: int | None
    b1_ut: int


# The snapshot GRE, by the name of its sequence.
_SNAPSHOT_LAYOUTS = {
    r"mpi04": _SnapshotLayout(15, 16, 17, 18, 23, 4),
    r"gre_cest$": _SnapshotLayout(4, 5, 6, 7, 12, 0),
    r"wip816b": _SnapshotLayout(5, 6, 8, 9, None, 1),
}
_SNAPSHOT_SHAPES = {0: "gaussian", 2: "block"}

# These sequences state a pulse's mean B1. The Gaussian's factor comes from three protocols that
# are published both so and as the root mean square in an INI file: 1.18, 1.19 and 1.20.
_RMS_OVER_MEAN: dict[str | None, float] = {"gaussian": 1.19, "block": 1.0}


def siemens_protocol(ascconv: Ascconv) -> Protocol:
    """The frequency, and the saturation where the sequence's layout is known."""
    return header_protocol(mhz=ascconv.mhz, **(_snapshot_train(ascconv) or _dkfz_train(ascconv)))


def siemens_offsets(ascconv: Ascconv, frame_count: int) -> OffsetList | None:
    """The list that the protocol holds, or one generated from its fields, or ``None``."""
    if offsets := listed_offsets(ascconv.free_text, "the Siemens protocol (CESTOffsets)"):
        offsets = replace(offsets, omits_s0=ascconv.volume_count == len(offsets.values) + 1)
    elif layout := _dkfz_layout(ascconv):
        offsets = _dkfz(ascconv, layout, frame_count)
    elif _is_other_cest(ascconv):
        offsets = _pairs(ascconv, frame_count)
    return replace(offsets, protocol=siemens_protocol(ascconv)) if offsets else None


def listed_offsets(free_text: str, source: str) -> OffsetList | None:
    """The list in a protocol's free text, if it has one. One that is cut short is refused."""
    if "CESTOffsets=" not in free_text:
        return None
    listed = re.search(r"CESTOffsets=l:(.*?)(?:d:|ENDCESTOffsets)", free_text)
    words = listed[1].strip("|").split("|") if listed else [""]
    if not all(re.fullmatch(NUMBER, word) for word in words):
        raise CestError(
            f"The offsets in {source} are cut short or illegible. Give the sequence's own list.",
            option="offsets",
        )
    return OffsetList(offset_array([float(word) for word in words], source), "hz", source)


def played_sequence(free_text: str, folders: Iterable[Path]) -> Path | None:
    """The ``.seq`` file that the Pulseq-CEST hybrid sequence played, if it is in ``folders``."""
    if found := re.match(r"[^,]+\.seq(?=,|$)", free_text):
        files = (folder / PureWindowsPath(found[0]).name for folder in folders)
        return next(filter(os.path.isfile, files), None)
    return None


def _snapshot_train(ascconv: Ascconv) -> dict[str, Any]:
    names = [name for name in _SNAPSHOT_LAYOUTS if re.search(name, ascconv.sequence)]
    # Anyone may call a sequence gre_cest. Only its list shows that it is this one.
    is_known = "CESTOffsets=" in ascconv.free_text or "mpi04" in ascconv.sequence
    if not names or not is_known or "pulseq" in ascconv.sequence:
        return {}
    layout = _SNAPSHOT_LAYOUTS[names[0]]
    if not ascconv.integers[layout.pulses]:  # With no pulses stated, the amplitude is continuous.
        return {"b1_ut": ascconv.doubles[layout.b1_ut]}
    shape = _SNAPSHOT_SHAPES.get(int(ascconv.integers[layout.shape])) if layout.shape else None
    train = pulse_train(
        ascconv.integers[layout.pulses],
        ascconv.integers[layout.pulse_us] / 1e6,
        ascconv.integers[layout.pause_ms] / 1e3,
        ascconv.doubles[layout.b1_ut] * _RMS_OVER_MEAN.get(shape, np.nan),
    )
    return train | {"pulse_shape": shape, "recovery_s": ascconv.integers[layout.recovery_ms] / 1e3}


def _is_other_cest(ascconv: Ascconv) -> bool:
    """Whether it is a CEST sequence whose name does not tell its layout."""
    is_named = re.search("pulseq|mpi?_?04|816|_rev[0-9]", ascconv.sequence)
    return "cest" in ascconv.sequence and not is_named and "CESTOffsets=" not in ascconv.free_text


def _dkfz_layout(ascconv: Ascconv) -> _DkfzLayout | None:
    if revision := re.search(r"cest.*_rev([0-9]{1,9})", ascconv.sequence):
        return _DKFZ_REVISIONS.get(int(revision[1]))
    # The older sequence has no mark, so each of its fields must hold what belongs there.
    older = _DKFZ_OLDER
    fits = (
        1 <= ascconv.integers[2] <= 8
        and 1 <= ascconv.integers[older.sampling] <= 4
        and ascconv.integers[older.pulses] >= 1
        and ascconv.integers[older.pulse_us] >= 1000
        and 1 <= ascconv.integers[older.duty_percent] <= 100
    )
    return older if fits and _is_other_cest(ascconv) else None


def _dkfz_train(ascconv: Ascconv) -> dict[str, Any]:
    if (layout := _dkfz_layout(ascconv)) is None:
        return {}
    count, mean_ut = ascconv.integers[layout.pulses], ascconv.doubles[layout.b1_ut]
    if not count:  # With no pulses stated, the amplitude is continuous.
        return {"b1_ut": mean_ut}
    recovery = {"recovery_s": ascconv.integers[layout.recovery_ms] / 1e3}
    is_older = layout is _DKFZ_OLDER
    if not is_older and ascconv.integers[layout.pulses + 1] > 1:
        return recovery  # blocks of several pulses, whose timing is not published
    # Nor are the revisions' codes for the shape, without which the mean gives no rms.
    shape = _DKFZ_OLDER_SHAPES.get(int(ascconv.integers[2])) if is_older else None
    pulse_s = ascconv.integers[layout.pulse_us] / 1e6
    pause_s = pulse_s * (100 / (ascconv.integers[layout.duty_percent] or np.nan) - 1)
    train = pulse_train(count, pulse_s, pause_s, mean_ut * _RMS_OVER_MEAN.get(shape, np.nan))
    return train | recovery | {"pulse_shape": shape}


def _dkfz(ascconv: Ascconv, layout: _DkfzLayout, frame_count: int) -> OffsetList | None:
    planned = ascconv.integers[layout.measurements] if layout.measurements else frame_count
    sampling, largest = ascconv.integers[layout.sampling], ascconv.doubles[layout.largest_ppm]
    if planned != frame_count or not 3 <= frame_count <= MAX_FRAMES:
        return None
    if sampling not in (_REGULAR, _ALTERNATING, _SINGLE) or not largest:
        return None
    values = np.linspace(-largest, largest, frame_count - 1).round(10)
    if sampling == _ALTERNATING:
        first_sign = -1 if layout is _DKFZ_OLDER else 1
        values = np.sort(np.abs(values))[::-1] * first_sign * (-1) ** np.arange(len(values))
    elif sampling == _SINGLE:
        values[:] = largest
    source = "the sampling fields of the Siemens protocol (DKFZ sequence)"
    offsets = OffsetList(np.r_[S0_PPM, values] + 0.0, "ppm", source, inferred=True)
    recovery_ms = np.full(frame_count, ascconv.integers[layout.recovery_ms])
    recovery_ms[0] = ascconv.integers[layout.s0_recovery_ms]
    return with_facts(offsets, {"recovery_s": recovery_ms / 1e3})


def _pairs(ascconv: Ascconv, frame_count: int) -> OffsetList | None:
    """The GluCEST sequence: each size from start to end, positive and then negative."""
    start, end, step = ascconv.doubles[1:4]
    if not step or abs(2 * (abs((end - start) / step) + 1) - frame_count) > 0.01:
        return None
    sizes = np.linspace(start, end, frame_count // 2).round(10)
    source = "the start, end and step in the Siemens protocol (GluCEST sequence)"
    return OffsetList(np.outer(sizes, [1, -1]).ravel() + 0.0, "ppm", source, inferred=True)


def pro_offsets(path: Path) -> OffsetList:
    """The offsets of an exported protocol."""
    ascconv, source = parse_ascconv(read_text(path)), f"“{path.name}”"
    try:
        offsets = siemens_offsets(ascconv, ascconv.volume_count) if ascconv else None
    except CestError as refusal:
        raise refusal.about(source) from None
    if offsets is None:
        raise CestError(
            f"{source} holds no complete list of offsets. "
            "Give the sequence's own list instead: its .INI, .seq or text file."
        )
    return replace(offsets, source=source)


def ini_offsets(path: Path) -> OffsetList:
    """The ``[Offsets]`` section: each entry is an offset in ppm, then the rms of B1 in µT."""
    source = f"“{path.name}”"
    lines = (re.split("[#;]", line)[0].partition("=") for line in read_text(path).splitlines())
    fields = {name.strip().lower(): value.split() for name, _, value in lines if value.strip()}

    def stated(name: str, position: int = 0) -> float:
        words = fields.get(name.lower(), [])[position:]
        return parse_number(words[0], f"{source}, {name}") if words else np.nan

    def required(name: str) -> float:
        if name.lower() not in fields:
            raise CestError(f"{source} lacks {name}. Use a complete copy of the file.")
        return stated(name)

    total = min(max(required("TotalOffsets"), 0), MAX_FRAMES + 1)
    names = [f"Offset[{index}]" for index in range(int(total))]
    values = offset_array([required(name) for name in names], source)
    facts = pulse_train(
        stated("NumberOfPulses"), stated("PulseLength") / 1e6, stated("InterpulseDelay") / 1e6
    )
    powers = [stated(name, 1) for name in names]
    facts["b1_ut"] = given_column("b1_ut", powers, len(values), source)
    facts["recovery_s"] = np.full(len(values), stated("RelaxationTime") / 1e6)
    if "relaxationtimem0" in fields:
        is_s0 = s0_frames(values)
        facts["recovery_s"][is_s0] = np.nan  # Whether a later S0 waits as long is not published.
        if is_s0[0]:
            facts["recovery_s"][0] = stated("RelaxationTimeM0") / 1e6
    return with_facts(OffsetList(values, "ppm", source), facts)
