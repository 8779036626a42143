"""Tell ppm from Hz and seconds from milliseconds, and convert."""

import numpy as np

from napari_cest.data.errors import Answer, CestError
from napari_cest.data.scan import CEST_OPTIONS, OffsetList, OffsetUnit, OptionNames
from napari_cest.data.series import Note

_LABELS = {"ppm": "ppm", "hz": "Hz"}
_LONGEST_TIME_S = 60  # a longer time must be in ms


def sampled_sizes(values: np.ndarray) -> np.ndarray:
    """The distinct sizes of the offsets, ascending, without 0 and without a far S0 marker."""
    sizes = np.unique(np.abs(values[values != 0]))
    has_marker = len(sizes) > 1 and sizes[-1] >= max(100, 2.5 * sizes[-2])
    return sizes[:-1] if has_marker else sizes


def plausible_unit(values: np.ndarray) -> OffsetUnit | None:
    """The only unit in which the list samples a Z-spectrum, if there is one.

    The median decides, since lists in ppm also hold S0 markers and far points for MT.
    """
    sizes = sampled_sizes(values)
    if not len(sizes):
        return None
    median = sizes[(len(sizes) - 1) // 2]
    if median <= 10 and (sizes > 300).sum() <= 2:
        return "ppm"
    if median > 20 and sizes[-1] > 100:
        return "hz"
    return None


def times_in_seconds(times: np.ndarray) -> tuple[np.ndarray, str]:
    """The times of a T1 series, and the unit that they came in."""
    return (times / 1000, "ms") if times.max() > _LONGEST_TIME_S else (times, "s")


def to_ppm(
    offsets: OffsetList,
    *,
    unit: str | None,
    mhz: float | None,
    trusted: bool = False,
    names: OptionNames = CEST_OPTIONS,
) -> tuple[np.ndarray, list[Note]]:
    """The offsets in ppm, and what was inferred on the way.

    ``unit`` is the user's word. A stated unit that the values contradict is refused, unless it
    is ``trusted``. Remedies call the settings by ``names``.
    """
    given = unit.lower() if unit else None
    if given not in (None, *_LABELS):
        raise CestError(f"The unit of offsets cannot be {unit!r}. Give ppm or hz.")
    if given and offsets.unit and given != offsets.unit:
        raise CestError(
            f"The offsets from {offsets.source} are in {_LABELS[offsets.unit]}, but the unit "
            f"given is {_LABELS[given]}. Leave the unit out, or correct the list (unit).",
            Answer(f"Read them as {_LABELS[offsets.unit]}", {"unit": None}),
        )
    values, plausible = offsets.values, plausible_unit(offsets.values)
    span = f"{values.min():g} to {values.max():g}"
    taken = offsets.unit or given or plausible
    if taken is None:
        raise CestError(
            f"The offsets from {offsets.source} ({span}) could be in ppm or in Hz. "
            f"Give their unit ({names.unit}).",
            *(Answer(f"They are in {label}", {"unit": key}) for key, label in _LABELS.items()),
        )
    notes = []
    if not (offsets.unit or given):
        notes.append(
            Note(f"The offsets state no unit; {span} is plausible only as {_LABELS[taken]}.")
        )
    elif plausible and plausible != taken:
        text = (
            f"The offsets from {offsets.source} ({span}) are said to be {_LABELS[taken]} "
            f"but look like {_LABELS[plausible]}."
        )
        if not trusted:
            raise CestError(
                f"{text} Correct the unit, or use them as stated ({names.override_unit}).",
                Answer("Use them as stated", {"override": "unit"}),
            )
        notes.append(Note(f"{text} They are used as stated."))
    if taken == "ppm":
        return values, notes
    if mhz is None:
        raise CestError(
            f"The offsets from {offsets.source} are in Hz, {span}, and no header states the "
            "field. Give the scanner frequency (mhz)."
        )
    notes.append(Note(f"Offsets were converted from Hz at {mhz:.7g} MHz."))
    return (values / mhz).round(10), notes
