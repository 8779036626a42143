"""The protocol and the saturation offsets, from wherever each vendor keeps them."""

from contextlib import suppress
from dataclasses import asdict, replace
from itertools import groupby

import numpy as np

from napari_cest.data.acquisition import CONDITIONS, S0_PPM, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.series import Note
from napari_cest.io.dicom.headers import Image
from napari_cest.io.dicom.siemens import announced_counts, protocol_text
from napari_cest.io.dicom.stack import Stack
from napari_cest.io.folders import bruker_scan_of
from napari_cest.io.offsets.bruker import bruker_offsets, bruker_protocol
from napari_cest.io.offsets.facts import with_facts
from napari_cest.io.offsets.pulseq import pulseq_offsets
from napari_cest.io.offsets.siemens import (
    free_text_of,
    played_sequence,
    sequence_settings,
    siemens_offsets,
    siemens_protocol,
)

_PLAUSIBLE_MHZ = (1.0, 1300.0)


def read_acquisition(stack: Stack) -> tuple[Protocol, OffsetList | None, list[Note]]:
    """What the headers say of the acquisition, and of which frame has which offset.

    An illegible list is a note and no refusal, since the images are sound and a list can be given.
    """
    mhz = stack.frames[0].mhz
    measured = Protocol(mhz if _PLAUSIBLE_MHZ[0] < mhz < _PLAUSIBLE_MHZ[1] else None)
    runs = _runs(stack.frames)
    protocols, lists, notes = [], [], []
    for frames in runs:
        protocol, offsets = measured, None
        try:
            protocol = protocol.filled_from(_protocol(frames[0]))
            offsets = _offsets(frames)
        except CestError as error:
            notes.append(Note(str(error), warning=True, unused="the header's offsets"))
        if offsets:
            protocol = protocol.filled_from(offsets.protocol)
            lists.append(replace(offsets, protocol=protocol))
        protocols.append(protocol)
    if len(runs) == 1:
        return protocols[0], lists[0] if lists else None, notes
    shared = replace(_shared(protocols), mhz=protocols[0].mhz)
    if joined := _joined(lists, runs, shared):
        return joined.protocol, joined, notes
    return shared, None, notes


def frame_powers_ut(stack: Stack) -> np.ndarray | None:
    """Each frame's B1, where runs of different powers were joined."""
    runs = _runs(stack.frames)
    with suppress(CestError):  # read_acquisition has said why
        powers_ut = [_protocol(frames[0]).b1_ut for frames in runs] if len(runs) > 1 else []
        if len(set(powers_ut) - {None}) > 1:
            return np.repeat(np.array(powers_ut, float), [len(frames) for frames in runs])
    return None


def _runs(frames: list[Image]) -> list[list[Image]]:
    """The frames, split where another protocol begins. A run may have a series for each volume."""
    if frames[0].vendor == "philips":  # Each frame states its own offset.
        return [frames]
    series = [list(part) for _, part in groupby(frames, key=lambda image: image.identity.number)]
    if len(series) == 1:
        return series

    def settings(part: list[Image]) -> object:
        return sequence_settings(protocol_text(part[0])) or part[0].identity.number

    return [[image for part in run for image in part] for _, run in groupby(series, key=settings)]


def _protocol(image: Image) -> Protocol:
    scan_folder = bruker_scan_of(image.path) if image.vendor == "bruker" else None
    return bruker_protocol(scan_folder) if scan_folder else siemens_protocol(protocol_text(image))


def _offsets(frames: list[Image]) -> OffsetList | None:
    first = frames[0]
    if first.vendor == "philips":
        return _philips_offsets(np.array([image.philips_dynamic for image in frames]))
    if text := protocol_text(first):
        if file := played_sequence(free_text_of(text), first.path.absolute().parents[:2]):
            return pulseq_offsets(file)
        # A list generated for more or fewer frames than were planned would have the wrong steps.
        planned = announced_counts(text)[1]
        is_one_series = first.identity.number == frames[-1].identity.number
        return siemens_offsets(text, max(len(frames), planned) if is_one_series else planned)
    scan_folder = bruker_scan_of(first.path) if first.vendor == "bruker" else None
    return bruker_offsets(scan_folder) if scan_folder else None


def _shared(protocols: list[Protocol]) -> Protocol:
    """The facts on which all protocols that state them agree."""
    shared = {}
    for name in asdict(Protocol()):
        stated = {getattr(protocol, name) for protocol in protocols} - {None}
        shared[name] = stated.pop() if len(stated) == 1 else None
    return Protocol(**shared)


def _joined(
    lists: list[OffsetList], runs: list[list[Image]], shared: Protocol
) -> OffsetList | None:
    """One list for runs of different protocols, if each states its offsets and its power."""
    if len(lists) < len(runs) or len({offsets.unit for offsets in lists}) > 1 or not shared.mhz:
        return None
    s0 = S0_PPM * shared.mhz if lists[0].unit == "hz" else S0_PPM
    values: list[float] = []
    facts: dict[str, list[float]] = {name: [] for name in CONDITIONS}
    for offsets, frames in zip(lists, runs, strict=True):
        missing = len(frames) - len(offsets.values)
        has_power = offsets.protocol.b1_ut or "b1_ut" in offsets.columns
        if missing not in (0, offsets.omits_s0) or not has_power:
            return None
        values += [s0] * missing + offsets.values.tolist()
        for name, column in facts.items():
            stated = np.asarray(offsets.columns.get(name, getattr(offsets.protocol, name)), float)
            column += [np.nan] * missing + np.resize(stated, len(offsets.values)).tolist()
    inferred = any(offsets.inferred for offsets in lists)
    source = "the headers of the joined series"
    train = replace(shared, b1_ut=None, tsat_s=None, recovery_s=None)
    joined = OffsetList(np.array(values), lists[0].unit, source, train, inferred=inferred)
    return with_facts(joined, {name: np.array(column) for name, column in facts.items()})


def _philips_offsets(values: np.ndarray) -> OffsetList | None:
    """The element normally holds each frame's time, which is never negative."""
    if len(set(values)) < 3 or values.min() >= 0:
        return None
    return OffsetList(values, "hz", "the Philips element (2005,10A0)", inferred=True)
