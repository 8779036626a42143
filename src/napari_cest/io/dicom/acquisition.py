"""The protocol and the saturation offsets, from wherever each vendor keeps them."""

from dataclasses import asdict, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_cest.data.acquisition import CONDITIONS, S0_PPM, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.series import Note
from napari_cest.io.ascconv import Ascconv
from napari_cest.io.dicom.headers import Image
from napari_cest.io.dicom.siemens import ascconv_of
from napari_cest.io.dicom.stack import Stack
from napari_cest.io.folders import bruker_scan_of
from napari_cest.io.offsets.bruker import bruker_offsets, bruker_protocol
from napari_cest.io.offsets.facts import with_facts
from napari_cest.io.offsets.pulseq import pulseq_offsets
from napari_cest.io.offsets.siemens import played_sequence, siemens_offsets, siemens_protocol

_PLAUSIBLE_MHZ = (1.0, 1300.0)


class Stated(NamedTuple):
    """What the headers say. ``b1_ut`` is each frame's, where runs of several powers were joined."""

    protocol: Protocol
    offsets: OffsetList | None
    notes: list[Note]
    b1_ut: np.ndarray | None = None


class _Run(NamedTuple):
    """Frames that were acquired with one protocol. ``ascconv`` is that of a Siemens scanner."""

    frames: list[Image]
    ascconv: Ascconv | None


def read_acquisition(stack: Stack) -> Stated:
    """What the headers say of the acquisition, and of which frame has which offset.

    An illegible list is a note and no refusal, since the images are sound and a list can be given.
    """
    mhz = stack.frames[0].mhz
    measured = Protocol(mhz if _PLAUSIBLE_MHZ[0] < mhz < _PLAUSIBLE_MHZ[1] else None)
    runs = _runs(stack.frames)
    protocols, lists, notes, powers_ut = [], [], [], []
    for run in runs:
        protocol, offsets = measured, None
        try:
            protocol = protocol.filled_from(_protocol(run))
            offsets = _offsets(run)
        except CestError as error:
            notes.append(Note(str(error), warning=True, unused="the header's offsets"))
        powers_ut.append(protocol.b1_ut)
        if offsets:
            protocol = protocol.filled_from(offsets.protocol)
            lists.append(replace(offsets, protocol=protocol))
        protocols.append(protocol)
    if len(runs) == 1:
        return Stated(protocols[0], lists[0] if lists else None, notes)
    shared = replace(_shared(protocols), mhz=protocols[0].mhz)
    joined = _joined(lists, runs, shared)
    b1_ut = None
    if len(set(powers_ut) - {None}) > 1:
        b1_ut = np.repeat(np.array(powers_ut, float), [len(run.frames) for run in runs])
    return Stated(joined.protocol if joined else shared, joined, notes, b1_ut)


def _runs(frames: list[Image]) -> list[_Run]:
    """The frames, split where another protocol begins. A run may have a series for each volume."""
    if frames[0].vendor == "philips":  # Each frame states its own offset.
        return [_Run(frames, None)]
    runs: list[_Run] = []
    for _, images in groupby(frames, key=lambda image: image.identity.number):
        series = list(images)
        ascconv = ascconv_of(series[0])
        if runs and ascconv and ascconv == runs[-1].ascconv:
            runs[-1].frames.extend(series)
        else:
            runs.append(_Run(series, ascconv))
    return runs


def _protocol(run: _Run) -> Protocol:
    if scan_folder := _bruker_folder(run):
        return bruker_protocol(scan_folder)
    return siemens_protocol(run.ascconv) if run.ascconv else Protocol()


def _offsets(run: _Run) -> OffsetList | None:
    frames, ascconv = run
    if frames[0].vendor == "philips":
        return _philips_offsets(np.array([image.philips_dynamic for image in frames]))
    if scan_folder := _bruker_folder(run):
        return bruker_offsets(scan_folder)
    if ascconv is None:
        return None
    if file := played_sequence(ascconv.free_text, frames[0].path.absolute().parents[:2]):
        return pulseq_offsets(file)
    # A list generated for more or fewer frames than were planned would have the wrong steps.
    planned = ascconv.volume_count
    is_one_series = frames[0].identity.number == frames[-1].identity.number
    return siemens_offsets(ascconv, max(len(frames), planned) if is_one_series else planned)


def _bruker_folder(run: _Run) -> Path | None:
    first = run.frames[0]
    return bruker_scan_of(first.path) if first.vendor == "bruker" else None


def _shared(protocols: list[Protocol]) -> Protocol:
    """The facts on which all protocols that state them agree."""
    shared = {}
    for name in asdict(Protocol()):
        stated = {getattr(protocol, name) for protocol in protocols} - {None}
        shared[name] = stated.pop() if len(stated) == 1 else None
    return Protocol(**shared)


def _joined(lists: list[OffsetList], runs: list[_Run], shared: Protocol) -> OffsetList | None:
    """One list for runs of different protocols, if each states its offsets and its power."""
    if len(lists) < len(runs) or len({offsets.unit for offsets in lists}) > 1 or not shared.mhz:
        return None
    s0 = S0_PPM * shared.mhz if lists[0].unit == "hz" else S0_PPM
    values: list[float] = []
    facts: dict[str, list[float]] = {name: [] for name in CONDITIONS}
    for offsets, run in zip(lists, runs, strict=True):
        missing = len(run.frames) - len(offsets.values)
        has_power = offsets.protocol.b1_ut or "b1_ut" in offsets.columns
        if not (offsets.fits(len(run.frames)) and has_power):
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
