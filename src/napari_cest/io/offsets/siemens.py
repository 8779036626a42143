"""Offsets in a Siemens protocol (ASCCONV text), and in the INI file of WIP 816."""

import re
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.series import Protocol
from napari_cest.io.offsets.checks import (
    MAX_OFFSETS,
    S0_PPM,
    header_protocol,
    offset_array,
    read_text,
)
from napari_cest.io.offsets.table import NUMBER, parse_number


@dataclass(frozen=True)
class _DkfzLayout:
    """Indices into ``alFree`` (sampling, measurements) and ``adFree`` (the others)."""

    sampling: int
    measurements: int | None
    largest_ppm: int
    b1_ut: int
    first_sign: int


_DKFZ_REVISIONS = {1416: _DkfzLayout(8, 10, 1, 2, +1), 1583: _DkfzLayout(7, 9, 1, 2, +1)}
_DKFZ_OLDER = _DkfzLayout(13, None, 6, 5, -1)
_REGULAR, _ALTERNATING, _SINGLE = 1, 2, 4

# The snapshot GRE: pulse count, pulse length (us) and gap (ms) in alFree, then B1 in adFree.
_SNAPSHOT_FIELDS = {r"mpi04": (15, 16, 17, 4), r"gre_cest$": (4, 5, 6, 0)}


class _Ascconv:
    """The fields of a protocol, by lower-case name. Siemens leaves out those that are 0."""

    def __init__(self, text: str) -> None:
        # A .pro file has other "name = value" text before the block.
        block = text.split("### ASCCONV BEGIN", 1)[-1].partition("### ASCCONV END")[0]
        pairs = (line.partition("=") for line in block.splitlines())
        self.fields = {name.strip().lower(): value.strip().strip('"') for name, _, value in pairs}
        self.sequence = self.fields.get("tsequencefilename", "").rpartition("\\")[2].lower()
        self.free_text = self.fields.get("swipmemblock.tfree", "")
        self.volume_count = self.number("lrepetitions") + 1

    def number(self, name: str) -> float:
        found = re.match(NUMBER, self.fields.get(name, ""))
        return float(found[0]) if found and abs(float(found[0])) < 1e12 else 0.0

    def integer(self, index: int) -> float:
        return self.number(f"swipmemblock.alfree[{index}]")

    def double(self, index: int) -> float:
        return self.number(f"swipmemblock.adfree[{index}]")


def siemens_protocol(ascconv_text: str) -> Protocol:
    """The frequency, and the saturation where the sequence's layout is known."""
    ascconv = _Ascconv(ascconv_text)
    known = {"mhz": ascconv.number("stxspec.asnucleusinfo[0].lfrequency") / 1e6}
    for name, (count, length, gap, b1) in _SNAPSHOT_FIELDS.items():
        if re.search(name, ascconv.sequence) and "CESTOffsets=" in ascconv.free_text:
            pulses = ascconv.integer(count)
            tsat_s = pulses * ascconv.integer(length) / 1e6
            tsat_s += (pulses - 1) * ascconv.integer(gap) / 1e3
            return header_protocol(
                **known, b1_ut=ascconv.double(b1), tsat_s=tsat_s, pulse_count=pulses
            )
    if (layout := _DKFZ_REVISIONS.get(_revision(ascconv))) is not None:
        known["b1_ut"] = ascconv.double(layout.b1_ut)
    return header_protocol(**known)


def siemens_offsets(ascconv_text: str, frame_count: int) -> OffsetList | None:
    """The list that the protocol holds, or one generated from its fields, or ``None``."""
    ascconv = _Ascconv(ascconv_text)
    if "CESTOffsets=" in ascconv.free_text:
        offsets = _listed(ascconv)
    elif "cest" in ascconv.sequence and not re.search("pulseq|mpi04|816", ascconv.sequence):
        offsets = _dkfz(ascconv, frame_count) or _pairs(ascconv, frame_count)
    else:
        return None
    if offsets is None:
        return None
    return replace(offsets, protocol=siemens_protocol(ascconv_text))


def pulseq_file_name(ascconv_text: str) -> str | None:
    """The ``.seq`` file that the Pulseq-CEST hybrid sequence played."""
    found = re.match(r"[^,]+\.seq(?=,|$)", _Ascconv(ascconv_text).free_text)
    return PureWindowsPath(found[0]).name if found else None


def _listed(ascconv: _Ascconv) -> OffsetList | None:
    source = "the Siemens protocol (CESTOffsets)"
    listed = re.search(r"CESTOffsets=l:(.*?)(?:d:|ENDCESTOffsets)", ascconv.free_text)
    words = listed[1].strip("|").split("|") if listed else []
    # A cut or foreign list must not keep the images from opening with a list given by hand.
    if not words or not all(re.fullmatch(NUMBER, word) for word in words):
        return None
    values = offset_array([float(word) for word in words], source)
    return OffsetList(values, "hz", source, omits_s0=ascconv.volume_count == len(values) + 1)


def _revision(ascconv: _Ascconv) -> int:
    found = re.search(r"cest.*_rev([0-9]{1,9})", ascconv.sequence)
    return int(found[1]) if found else 0


def _dkfz(ascconv: _Ascconv, frame_count: int) -> OffsetList | None:
    if not 3 <= frame_count <= MAX_OFFSETS:
        return None
    revision = _revision(ascconv)
    if revision in _DKFZ_REVISIONS:
        layouts = [_DKFZ_REVISIONS[revision]]
    else:
        layouts = list(_DKFZ_REVISIONS.values()) if revision else [_DKFZ_OLDER]
    for layout in layouts:
        # The count also tells which layout a revision in between uses.
        if layout.measurements and ascconv.integer(layout.measurements) != frame_count:
            continue
        sampling, largest = ascconv.integer(layout.sampling), ascconv.double(layout.largest_ppm)
        if sampling not in (_REGULAR, _ALTERNATING, _SINGLE) or not largest:
            continue
        values = np.linspace(-largest, largest, frame_count - 1).round(10)
        if sampling == _ALTERNATING:
            signs = layout.first_sign * (-1) ** np.arange(len(values))
            values = np.sort(np.abs(values))[::-1] * signs
        elif sampling == _SINGLE:
            values[:] = largest
        source = "the sampling fields of the Siemens protocol (DKFZ sequence)"
        return OffsetList(np.r_[S0_PPM, values] + 0.0, "ppm", source, inferred=True)
    return None


def _pairs(ascconv: _Ascconv, frame_count: int) -> OffsetList | None:
    """The GluCEST sequence: each size from start to end, positive and then negative."""
    start, end, step = (ascconv.double(index) for index in (1, 2, 3))
    if not step or abs(2 * (abs((end - start) / step) + 1) - frame_count) > 0.01:
        return None
    sizes = np.linspace(start, end, frame_count // 2).round(10)
    source = "the start, end and step in the Siemens protocol (GluCEST sequence)"
    return OffsetList(np.outer(sizes, [1, -1]).ravel() + 0.0, "ppm", source, inferred=True)


def pro_offsets(path: Path) -> OffsetList:
    """The offsets of an exported protocol."""
    text = read_text(path)
    offsets = siemens_offsets(text, int(_Ascconv(text).volume_count))
    if offsets is None:
        raise CestError(
            f"{path.name} holds no complete list of offsets. "
            "Give the sequence's own list instead: its .INI, .seq or text file."
        )
    return replace(offsets, source=path.name)


def ini_offsets(path: Path) -> OffsetList:
    """The ``[Offsets]`` section: each entry is an offset in ppm, then B1 in µT."""
    lines = (line.partition("#")[0].partition("=") for line in read_text(path).splitlines())
    fields = {name.strip().lower(): value.split() for name, _, value in lines if value.strip()}

    def number(name: str) -> float:
        if name.lower() not in fields:
            raise CestError(f"{path.name} lacks {name}. Use a complete copy of the file.")
        return parse_number(fields[name.lower()][0], f"{path.name}, {name}")

    total = min(max(number("TotalOffsets"), 0), MAX_OFFSETS + 1)
    names = [f"Offset[{index}]" for index in range(int(total))]
    values = offset_array([number(name) for name in names], path.name)
    powers = {" ".join(fields[name.lower()][1:]) for name in names}
    known = {}
    if len(powers) == 1 and re.fullmatch(NUMBER, power := powers.pop()):
        known["b1_ut"] = float(power)
    if {"numberofpulses", "pulselength", "interpulsedelay"} <= fields.keys():
        known["pulse_count"] = pulses = number("NumberOfPulses")
        tsat_us = pulses * number("PulseLength") + (pulses - 1) * number("InterpulseDelay")
        known["tsat_s"] = tsat_us / 1e6
    return OffsetList(values, "ppm", path.name, header_protocol(**known))
