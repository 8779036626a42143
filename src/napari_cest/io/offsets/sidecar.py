"""Offsets and protocols as JSON: sidecars of images, and saved protocols."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_cest.data.acquisition import COLUMNS, S0_PPM, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList, OffsetUnit
from napari_cest.data.text import read_text
from napari_cest.io.atomic import atomic_path
from napari_cest.io.offsets.checks import (
    given_column,
    given_protocol,
    header_protocol,
    offset_array,
)
from napari_cest.io.offsets.facts import with_facts
from napari_cest.io.offsets.pulseq import pulseq_offsets
from napari_cest.io.offsets.siemens import listed_offsets, played_sequence
from napari_cest.io.offsets.text import parse_offsets, unit_in_name

FORMAT_VERSION = 2
"""Version 2 added lists with a value for each frame. A file without them is still version 1."""

_KEYS: dict[str, OffsetUnit | None] = {"offsets_ppm": "ppm", "offsets_hz": "hz", "offsets": None}


def read_sidecar(path: Path) -> tuple[Protocol, OffsetList | None]:
    """What a JSON file says of the acquisition: ours, dcm2niix's, or a ``SaturationPulse`` list.

    Returns
    -------
    protocol
        Empty if the file is about something else.
    offsets
        ``None`` if it lists none. Otherwise they carry the same protocol.
    """
    source = f"“{path.name}”"
    text = read_text(path)
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise CestError(f"{source} is not valid JSON (“{error}”). Correct it.") from None
    if isinstance(content, list):
        unit = unit_in_name(path.stem)
        return Protocol(), OffsetList(offset_array(content, source), unit, source)
    if not isinstance(content, dict):
        return Protocol(), None
    lists = {name: content.pop(name) for name in COLUMNS if isinstance(content.get(name), list)}
    stated = {field.name: content.get(field.name) for field in fields(Protocol)}
    offsets = _listed(content, source)
    is_ours = offsets or lists or any(value is not None for value in stated.values())
    if is_ours and content.get("format_version", 1) not in range(1, FORMAT_VERSION + 1):
        raise CestError(
            f"{source} has format version {content['format_version']!r}, and this release "
            f"reads versions up to {FORMAT_VERSION}. Update napari-cest."
        )
    protocol = given_protocol(source, **stated).filled_from(_measured(content))
    offsets = offsets or _siemens_list(content, path, protocol.mhz)
    if offsets is None:
        if lists:
            raise CestError(
                f"{source} lists {' and '.join(lists)} for each frame, but no offsets. "
                "Add them under offsets_ppm."
            )
        return protocol, None
    count = len(offsets.values)
    columns = {name: given_column(name, values, count, source) for name, values in lists.items()}
    offsets = with_facts(replace(offsets, protocol=protocol.filled_from(offsets.protocol)), columns)
    return offsets.protocol, offsets


def _measured(content: dict[str, Any]) -> Protocol:
    """DICOM's frequency. Its field strength is nominal: a Siemens "3 T" has 2.89 T."""
    mhz = content.get("ImagingFrequency")
    return header_protocol(mhz=mhz[0] if isinstance(mhz, list) and mhz else mhz)


def _listed(content: dict[str, Any], source: str) -> OffsetList | None:
    for key, unit in _KEYS.items():
        if isinstance(values := content.get(key), str):
            typed = parse_offsets(values, source)
            return replace(typed, unit=typed.unit or unit)
        if values is not None:
            return OffsetList(offset_array(values, source), unit, source)
    pulses = content.get("SaturationPulse")
    if not isinstance(pulses, list):
        return None
    if not all(isinstance(pulse, dict) and "FrequencyOffset" in pulse for pulse in pulses):
        raise CestError(f"{source}: a SaturationPulse has no FrequencyOffset. Add it, in ppm.")
    values = [pulse["FrequencyOffset"] for pulse in pulses]
    return OffsetList(offset_array(values, source), "ppm", source)


def _siemens_list(content: dict[str, Any], path: Path, mhz: float | None) -> OffsetList | None:
    """The list in the protocol's free text, or in the ``.seq`` file that the text names."""
    free_text = str(content.get("WipMemBlock", ""))
    # A list that dcm2niix cut short must not keep the images from opening with one given.
    with suppress(CestError):
        if file := played_sequence(free_text, [path.parent]):
            return pulseq_offsets(file)
        if offsets := listed_offsets(free_text, f"“{path.name}”"):
            lists_s0 = mhz and abs(offsets.values[0]) / mhz > 0.9 * abs(S0_PPM)
            return replace(offsets, omits_s0=not lists_s0)
    return None


def protocol_json(
    offsets_ppm: ArrayLike | None,
    protocol: Protocol,
    columns: Mapping[str, ArrayLike] | None = None,
) -> dict[str, Any]:
    """The content of a sidecar that ``read_sidecar`` reads back.

    Parameters
    ----------
    offsets_ppm
        One for each frame. Without them, only the protocol is kept.
    protocol
        What the saturated frames share.
    columns
        Any of ``b1_ut``, ``tsat_s``, ``recovery_s`` and ``time_s``, with a value or NaN for each
        frame. A column takes the place of the protocol's value.
    """
    source = "The protocol"
    known = asdict(given_protocol(source, **asdict(protocol)))
    content: dict[str, Any] = {"format_version": 1}
    content |= {name: value for name, value in known.items() if value is not None}
    if offsets_ppm is None:
        return content
    offsets = offset_array(offsets_ppm, source)
    for name, values in (columns or {}).items():
        if name not in COLUMNS:
            raise CestError(f"There is no column {name!r}. Choose from {', '.join(COLUMNS)}.")
        column = given_column(name, np.ravel(values).tolist(), len(offsets), source)
        if not np.isnan(column).all():
            listed = [None if np.isnan(value) else value for value in column.tolist()]
            content |= {"format_version": FORMAT_VERSION, name: listed}
    return content | {"offsets_ppm": offsets.tolist()}


def write_offsets(
    path: str | Path,
    offsets_ppm: ArrayLike,
    protocol: Protocol,
    columns: Mapping[str, ArrayLike] | None = None,
) -> None:
    """Save a protocol that ``read_offsets`` and the ``offsets`` option read back.

    Parameters
    ----------
    path
        A name that ends in ``.json``.
    offsets_ppm, protocol, columns
        As for ``protocol_json``.
    """
    path = Path(path)
    if path.suffix.lower() != ".json":
        raise CestError(f"A protocol is saved as JSON. Let the name “{path.name}” end in .json.")
    content = protocol_json(offsets_ppm, protocol, columns)
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
