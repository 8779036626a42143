"""The protocol and the saturation offsets, from wherever each vendor keeps them."""

import os
from dataclasses import replace

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.series import Note, Protocol
from napari_cest.io.dicom.siemens import announced_counts, protocol_text
from napari_cest.io.dicom.stack import Stack
from napari_cest.io.folders import bruker_scan_of
from napari_cest.io.offsets.bruker import bruker_offsets
from napari_cest.io.offsets.pulseq import pulseq_offsets
from napari_cest.io.offsets.siemens import pulseq_file_name, siemens_offsets, siemens_protocol

_PLAUSIBLE_MHZ = (1.0, 1300.0)


def read_acquisition(stack: Stack) -> tuple[Protocol, OffsetList | None, list[Note]]:
    """An illegible offset list is a warning, since the images are sound and a list can be given."""
    first = stack.frames[0]
    protocol = Protocol(first.mhz if _PLAUSIBLE_MHZ[0] < first.mhz < _PLAUSIBLE_MHZ[1] else None)
    try:
        if text := protocol_text(first):
            protocol = protocol.filled_from(siemens_protocol(text))
        offsets = _offsets(stack, text)
    except CestError as error:
        return protocol, None, [Note(str(error), warning=True)]
    if offsets is None:
        return protocol, None, []
    protocol = protocol.filled_from(offsets.protocol)
    return protocol, replace(offsets, protocol=protocol), []


def _offsets(stack: Stack, text: str) -> OffsetList | None:
    first = stack.frames[0]
    if first.vendor == "philips":
        return _philips_offsets(np.array([image.philips_dynamic for image in stack.frames]))
    # The list in one series' header says nothing of the series joined to it.
    if len({image.identity.number for image in stack.frames}) > 1:
        return None
    if name := pulseq_file_name(text):
        files = (folder / name for folder in first.path.absolute().parents[:2])
        if file := next(filter(os.path.isfile, files), None):
            return pulseq_offsets(file)
    if text:
        # A list generated for fewer frames than were planned would have the wrong steps.
        return siemens_offsets(text, max(len(stack.frames), announced_counts(text)[1]))
    scan_folder = bruker_scan_of(first.path) if first.vendor == "bruker" else None
    return bruker_offsets(scan_folder) if scan_folder else None


def _philips_offsets(values: np.ndarray) -> OffsetList | None:
    """The element normally holds each frame's time, which is never negative."""
    if len(set(values)) < 3 or values.min() >= 0:
        return None
    return OffsetList(values, "hz", "the Philips element (2005,10A0)", inferred=True)
