"""Telling a scanner's B0, B1 or T1 map from the images that are stored with it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from napari_cest.data.errors import CestError
from napari_cest.data.names import first_few
from napari_cest.data.scan import Quantity

_SPELLINGS = {
    "Hz": ("hz", "hertz"),
    "ppm": ("ppm",),
    "rad/s": ("rad/s", "rad.s-1"),
    "s": ("s", "sec"),
    "ms": ("ms", "msec"),
    "1/s": ("1/s", "/s", "s-1"),
    "%": ("%", "pct", "percent"),
    "µT": ("ut", "µt"),
}
_UNITS_OF = {"b0": ("Hz", "ppm", "rad/s"), "b1": ("%",), "t1": ("s", "ms", "1/s")}
_QUANTITY_OF_KIND = {
    "b0map": "b0",
    "fieldmap": "b0",
    "b1map": "b1",
    "flipanglemap": "b1",
    "t1map": "t1",
    "r1map": "t1",
}
# The first match counts, so "std dev of T1" and "T1rho" are no T1 maps.
_NAMES = {
    "other": r"t2|r2|rho|ρ|\*|magn|phase|std|sigma|σ|error",
    "t1": r"(?<![a-z])t1(?!\d|.?w)",
    "b0": r"(?<![a-z])d?b0(?!\d|.?corr)|field.?map",
    "b1": r"(?<![a-z])(r|rel)?b1(?!.?\d|.?corr)",
}
_RATES = r"(?<![a-z])(r1|[rt]2)"  # the only maps besides B0 that come in Hz
_REMEDIES = {
    "b0": "Give a map in Hz or ppm (phase must be converted first), or a WASSR or WASABI scan.",
    "b1": "Give a map relative to the nominal B1, or a WASABI scan.",
    "t1": "Give a T1 map, or a series with several times or flip angles.",
}


class Content(NamedTuple):
    """One kind of image in a file or folder, as its header describes it.

    Attributes
    ----------
    kind
        ``magnitude``, ``phase``, ``real``, ``imaginary``, a map such as ``b0map``, or
        ``derived`` where the header does not say.
    name
        What the operator called the scan. Its magnitude images have that name too.
    is_t1_series
        The header states a time or flip angle for each frame.
    from_magnitudes
        A derived image is marked as magnitude too, as a reformatted or filtered one is.
    selector
        What chooses it after ``#``, if anything does.
    """

    kind: str
    unit: str = ""
    name: str = ""
    frame_count: int = 1
    is_t1_series: bool = False
    from_magnitudes: bool = False
    selector: str = ""

    def __str__(self) -> str:
        words = [f"#{self.selector}"] if self.selector else []
        if self.kind not in self.selector:
            words.append(self.kind)
        if self.unit:
            words.append(f"in {self.unit}")
        return " ".join(words)


def unit_named(text: str) -> str:
    """Our spelling of the unit that a header states, or nothing if we do not know it."""
    word = text.strip("<>[] ").lower()
    return next((unit for unit, spellings in _SPELLINGS.items() if word in spellings), "")


def quantity_named(text: str) -> str:
    """``b0``, ``b1``, ``t1``, ``other`` for a name that rules them out, or nothing."""
    return next((name for name, pattern in _NAMES.items() if re.search(pattern, text.lower())), "")


def is_map(content: Content, quantity: str) -> bool:
    """Whether the header shows that this is a map of ``quantity``."""
    if content.unit and content.unit not in _UNITS_OF[quantity]:
        return False
    if content.kind in _QUANTITY_OF_KIND:
        return _QUANTITY_OF_KIND[content.kind] == quantity
    name = (content.kind if content.kind.endswith("map") else content.name).lower()
    if content.unit and quantity == "b0":
        return not re.search(_RATES, name)
    if content.unit:
        return quantity_named(name) == quantity
    return content.kind == "derived" and "map" in name and quantity_named(name) == quantity


def choose_map(contents: Sequence[Content], quantity: Quantity, source: str) -> int:
    """The index of the one content that gives ``quantity``.

    Parameters
    ----------
    contents
        All that the file or folder holds.
    quantity
        For ``t1``, a series that can be fitted comes before the scanner's own map.
    source
        The file or folder, for refusals.
    """
    series = [c for c in contents if quantity == "t1" and c.frame_count > 1 and not c.unit]
    magnitudes = [c for c in series if c.kind == "magnitude"]
    signals = [c for c in series if c.kind in ("real", "derived")]
    maps = [c for c in contents if is_map(c, quantity)]
    by_preference = [
        [c for c in magnitudes if c.is_t1_series],
        [c for c in signals if c.is_t1_series],
        [c for c in maps if c.kind in _QUANTITY_OF_KIND],
        maps,
        magnitudes or signals,  # the user can state their times
        contents if len(contents) == 1 and _may_be_map(contents[0], quantity) else [],
    ]
    best = next(filter(None, by_preference), [])
    wanted = f"{quantity.upper()} map"
    if not best:
        raise CestError(
            f"“{source}” holds no {wanted}, by its header: only {_listed(contents)}. "
            f"{_REMEDIES[quantity]} If the header is wrong, convert the image to NIfTI first."
        )
    if len(best) > 1:
        remedy = "Export the one that you mean alone."
        if len({content.selector for content in best}) > 1:
            remedy = f"Choose one, like “{source}#{best[0].selector}”."
        raise CestError(
            f"“{source}” holds {len(best)} images that may give the {wanted}: {_listed(best)}. "
            f"{remedy}"
        )
    return contents.index(best[0])


def _may_be_map(content: Content, quantity: Quantity) -> bool:
    """Whether nothing in the header speaks against it."""
    if quantity_named(content.name) not in ("", quantity):
        return False
    if content.unit:
        return content.unit in _UNITS_OF[quantity] and not content.kind.endswith("map")
    return content.kind == "derived" and not content.from_magnitudes


def _listed(contents: Sequence[Content]) -> str:
    return first_few([str(content) for content in contents])
