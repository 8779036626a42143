"""Proposing what a scan is for, from its name, its frames and its offsets."""

import re
from typing import Literal

from napari_cest.data.scan import OffsetList
from napari_cest.io.maps import Content, is_map
from napari_cest.io.offsets.units import plausible_unit, sampled_sizes

Role = Literal[
    "cest", "wassr", "wasabi", "t1", "r1", "b0-map", "b1-map", "s0", "anatomy", "mask", "rois"
]
Proposal = tuple[Role | None, str]
"""A role, and the reason for it."""

MIN_SPECTRUM_FRAMES = 5
_NEAR_WATER_PPM = 2.1
_TOO_NARROW_FOR_WASABI_PPM = 1.1
_WASABI_PULSE_S = 0.02
_WASSR_B1_UT = 1.0
_WIDE_PPM = 4.0
_MAP_ROLES: dict[str, Role] = {"b0": "b0-map", "b1": "b1-map", "t1": "t1"}


def _word(pattern: str) -> str:
    return rf"(?<![a-z])(?:{pattern})(?![a-z])"


_CEST = r"cest|z.?spec|(?<![a-z])apt|" + _word("z|noe|saturated")
_S0 = r"(?<![a-z])[sm]0(?![a-z\d])|unsaturated"
_REGIONS: tuple[tuple[Role, str], ...] = (
    ("rois", _word("rois?|labels?|seg|segmentation|dseg")),
    ("mask", r"mask(?!ed)"),
)
# In each table the first match counts.
_SERIES_NAMES: tuple[tuple[Role | None, str], ...] = (
    ("wasabi", r"wasab"),
    ("wassr", r"wassr"),
    ("t1", r"sat.?rec|molli|look.?locker"),
    ("s0", rf"^(?!.*(?:with|incl|\+).?[sm]0).*?({_S0})"),
    *_REGIONS,
    ("cest", _CEST),
    ("t1", _word("t1|vtr|vfa") + r"|t1.?map|rarevtr"),
)
_VOLUME_NAMES: tuple[tuple[Role | None, str], ...] = (
    *_REGIONS,
    (None, r"locali[sz]er|scout|survey|tripilot|_se$|t2.?map"),
    ("s0", _S0),
    ("r1", r"(?<![a-z])r1(?![a-z\d])|r1map"),
    ("b0-map", r"(?<![a-z])d?b0(?!.?corr)(?!\d)|field.?map"),
    ("b1-map", r"(?<![a-z])(?:r|rel|t)?b1(?!.?corr)(?!.?\d)"),
    ("t1", r"t1.?map|t1.?(?:ms|sec|s)$"),
    ("anatomy", r"anat|mprage|flair|t[12].?w|" + _word("t2|rare|tse|fse|structural")),
)


def series_role(name: str, offsets: OffsetList | None, *, from_header: bool) -> Proposal:
    """The role of a scan with several frames. A header's offsets outrank a name; a list that
    merely lies beside the scan does not."""
    named = _by_name(name, _SERIES_NAMES)
    sampled = _by_offsets(offsets) if offsets else None
    if named and sampled and from_header:
        reach = _reach_ppm(offsets) if offsets else None
        names_b0 = named[0] in ("wassr", "wasabi")
        return named if names_b0 and (reach or 0) <= _WIDE_PPM else sampled
    return named or sampled or (None, "Neither its name nor an offset list says what it is.")


def volume_role(name: str, *, acquired: bool) -> Proposal:
    """The role of one volume: ``acquired`` if it is as the scanner made it, not a computed map."""
    if named := _by_name(name, _VOLUME_NAMES):
        return named
    if names_cest(name):
        return None, "It is a single frame or map, not a series."
    if acquired:
        return "anatomy", "It is a single magnitude image."
    return _by_name(name, (("t1", _word("t1")),)) or (None, "Its name does not say what it is.")


def map_role(content: Content) -> Proposal | None:
    """The role of a scanner's own map, if the header shows this to be one."""
    for quantity, role in _MAP_ROLES.items():
        if content.frame_count == 1 and is_map(content, quantity):
            if content.unit == "1/s":
                return "r1", "Its header marks an R1 map."
            return role, f"Its header marks a {quantity.upper()} map."
    return None


def scanner_volume_role(content: Content, name: str, *, acquired: bool) -> Proposal:
    """The role of one volume from a scanner. A map's magnitude has the map's name, too."""
    if mapped := map_role(content):
        return mapped
    proposal = volume_role(name, acquired=acquired)
    if content.kind != "derived" and proposal[0] in ("r1", *_MAP_ROLES.values()):
        return None, f"It holds {content.kind} images, not the map that its name suggests."
    return proposal


def names_cest(name: str) -> bool:
    return bool(re.search(_CEST, name.lower()))


def _by_name(name: str, table: tuple[tuple[Role | None, str], ...]) -> Proposal | None:
    for role, pattern in table:
        if found := re.search(pattern, name.lower()):
            rest_of_word = re.split("[^a-z]", name.lower()[found.end() :])[0]
            return role, f"Its name has “{found[found.lastindex or 0]}{rest_of_word}”."
    return None


def _by_offsets(offsets: OffsetList) -> Proposal:
    origin = f"Its offsets ({offsets.source})"
    if not offsets.values.any():
        return "t1", f"{origin} are all 0, as in a saturation recovery."
    reach, protocol = _reach_ppm(offsets), offsets.protocol
    if reach is not None and reach <= _NEAR_WATER_PPM:
        if protocol.tsat_s is not None and protocol.tsat_s <= _WASABI_PULSE_S:
            return "wasabi", f"{origin} stay near water, with one short pulse."
        weak = protocol.b1_ut is not None and protocol.b1_ut <= _WASSR_B1_UT
        if weak or (protocol.b1_ut is None and reach <= _TOO_NARROW_FOR_WASABI_PPM):
            return "wassr", f"{origin} stay within {reach:.2g} ppm of water."
    return "cest", f"{origin} sample a Z-spectrum."


def _reach_ppm(offsets: OffsetList) -> float | None:
    unit = offsets.unit or plausible_unit(offsets.values)
    per_ppm = {"ppm": 1.0, "hz": offsets.protocol.mhz}.get(unit or "")
    return sampled_sizes(offsets.values / per_ppm).max(initial=0.0) if per_ppm else None
