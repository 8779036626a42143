"""What the frames of a ParaVision reconstruction hold: one kind of image, or a map each."""

import math
from typing import NamedTuple

import numpy as np
from brukerapi.dataset import Dataset

from napari_cest.io.maps import Content, quantity_named, unit_named
from napari_cest.io.offsets.bruker import Parameters

_KINDS = {
    "MAGNITUDE_IMAGE": "magnitude",
    "PHASE_IMAGE": "phase",
    "IMAGINARY_IMAGE": "imaginary",
    "FIELD_MAP": "fieldmap",
}
_NO_UNIT = ("", "a.u.", "au", "1")


class Part(NamedTuple):
    """Some of a reconstruction's frames. ``title`` is what the header calls them."""

    content: Content
    frames: np.ndarray
    title: str = ""


def parts_of(header: Dataset, groups: dict[int, int], visu: Parameters) -> list[Part]:
    """One part for all frames, or one for each parameter of a fit.

    ``groups`` gives the length of each axis along which frames follow, the fastest first.
    """
    titles, units = _texts(visu, "VisuFGElemComment"), _texts(visu, "VisuCoreDataUnits")
    frames = np.arange(math.prod(groups.values())).reshape([*groups.values()][::-1])
    are_maps = len(set(units)) > 1 or len(set(map(_kind_in, titles))) > 1
    for position, (axis, count) in enumerate(reversed(groups.items())):
        if header.dim_type[axis] == "FG_ISA" or (are_maps and count in (len(titles), len(units))):
            titles = titles if len(titles) == count else [""] * count
            units = units if len(units) == count else [""] * count
            chosen = [frames.take(index, position).ravel() for index in range(count)]
            return list(map(_parameter, titles, units, chosen))
    types = set(_texts(visu, "VisuCoreFrameType"))
    kind = _KINDS.get(types.pop(), "derived") if len(types) == 1 else "derived"
    name = " ".join(_texts(visu, "VisuAcqSequenceName") + titles[:1])  # like Bruker:FieldMap
    content = Content(kind, _unit(units[0]) if units else "", name, frames.size)
    return [Part(content, frames.ravel())]


def _parameter(title: str, unit: str, frames: np.ndarray) -> Part:
    return Part(Content(_kind_in(title), _unit(unit), title, len(frames)), frames, title)


def _kind_in(title: str) -> str:
    quantity = quantity_named(title)
    return f"{quantity}map" if quantity in ("b0", "b1", "t1") else "parameter"


def _unit(text: str) -> str:
    """A unit that we do not know is kept, so that its map is never taken for another."""
    return "" if text.lower() in _NO_UNIT else unit_named(text) or text


def _texts(visu: Parameters, name: str) -> list[str]:
    return [str(text).strip("<> ") for text in np.ravel(visu.value(name, []))]
