"""The protocol of a Siemens scan, from the ASCCONV text in its DICOM files or its .pro file."""

import re
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

_WIP_FIELD_COUNT = 64
# nibabel is given only the lines that are needed. It fails on the array sizes (__attribute__) and
# spelled-out names (tProtocolName.0) of newer protocols, and is slow on their thousand lines.
_NEEDED_LINE = re.compile(
    r"""^(?:tSequenceFileName | lRepetitions | sSliceArray\.lSize
        | sKSpace\.(?:ucDimension|lImagesPerSlab) | sTXSPEC\.asNucleusInfo\[0\]\.lFrequency
        | sWipMemBlock\.(?:tFree|a[ld]Free\[\d\d?\]))
    \s*=\s* (?:"+[^"\n]+"+ | 0x[0-9a-f]+ | -?\d[-+.\de]*)""",
    re.MULTILINE | re.VERBOSE,
)


@dataclass(frozen=True)
class Ascconv:
    """The fields that are used. Two protocols are equal if they play the same saturation.

    Attributes
    ----------
    sequence
        The name of its file, in lower case.
    free_text, integers, doubles
        The fields that a research sequence is free to use: ``tFree``, ``alFree`` and ``adFree``
        of ``sWipMemBlock``.
    volume_count, slice_count
        As planned.
    """

    sequence: str
    free_text: str
    integers: tuple[float, ...]
    doubles: tuple[float, ...]
    volume_count: int
    mhz: float = field(compare=False)
    slice_count: int = field(compare=False)


@lru_cache(maxsize=16)  # All files and series of one run hold the same text.
def parse_ascconv(text: str) -> Ascconv | None:
    """The protocol in ``text``, or ``None`` if there is none or it is illegible."""
    lines = _NEEDED_LINE.findall(text.replace("sWiPMemBlock", "sWipMemBlock"))  # as in version VB
    if not lines:
        return None
    with warnings.catch_warnings(action="ignore"):  # nibabel calls its DICOM package experimental
        from nibabel.nicom import ascconv

    block = "\n".join(["### ASCCONV BEGIN ###", *lines, "### ASCCONV END ###"])
    try:
        fields, _ = ascconv.parse_ascconv(re.sub('"+', '"', block))  # DICOM doubles the quotes
    except (ascconv.AscconvParseError, SyntaxError):
        return None
    wip, k_space = fields.get("sWipMemBlock", {}), fields.get("sKSpace", {})
    nucleus = fields["sTXSPEC"]["asNucleusInfo"][0] if "sTXSPEC" in fields else {}
    is_3d = k_space.get("ucDimension") == 4
    per_slab = _number(k_space.get("lImagesPerSlab")) if is_3d else 1
    return Ascconv(
        sequence=str(fields.get("tSequenceFileName", "")).rpartition("\\")[2].lower(),
        free_text=str(wip.get("tFree", "")),
        integers=_wip_numbers(wip.get("alFree", [])),
        doubles=_wip_numbers(wip.get("adFree", [])),
        mhz=_number(nucleus.get("lFrequency")) / 1e6,
        volume_count=int(_number(fields.get("lRepetitions"))) + 1,
        slice_count=int(_number(fields.get("sSliceArray", {}).get("lSize")) * per_slab),
    )


def _wip_numbers(values: list[Any]) -> tuple[float, ...]:
    padding = [0] * (_WIP_FIELD_COUNT - len(values))
    return tuple(map(_number, values + padding))


def _number(value: Any) -> float:
    """Siemens leaves out the fields that are 0. A damaged one counts as left out."""
    return float(value) if isinstance(value, int | float) and abs(value) < 1e12 else 0.0
