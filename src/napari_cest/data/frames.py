"""Frame ranges as users type them: counted from 1, like ``1-3, 7``."""

import re
from collections.abc import Collection, Iterable
from itertools import groupby

from napari_cest.data.errors import CestError


def parse_frames(text: str, count: int) -> list[int]:
    """The indices, from 0 and ascending, that ``text`` names among ``count`` frames."""
    indices: set[int] = set()
    for part in re.findall(r"[^,;\s]+", re.sub(r"\s*[-–−:]\s*", "-", text)):
        ends = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if not ends:
            raise CestError(f"Cannot read the frames {text!r}. Write them like 1-3, 7.")
        first, last = int(ends[1]), int(ends[2] or ends[1])
        if not 1 <= first <= last <= count:
            raise CestError(f"Frames {part} do not exist. Count upwards from 1 to {count}.")
        indices.update(range(first - 1, last))
    return sorted(indices)


def format_frames(indices: Iterable[int]) -> str:
    """The inverse of ``parse_frames``."""
    parts = []
    # Within a run of consecutive indices, each exceeds its position by the same amount.
    for _, run in groupby(enumerate(sorted(indices)), key=lambda pair: pair[1] - pair[0]):
        numbers = [index + 1 for _, index in run]
        parts.append(f"{numbers[0]}-{numbers[-1]}" if len(numbers) > 1 else str(numbers[0]))
    return ", ".join(parts)


def name_frames(indices: Collection[int]) -> str:
    """``frame 3`` or ``frames 1-3, 7``, for a sentence."""
    noun = "frames" if len(indices) > 1 else "frame"
    return f"{noun} {format_frames(indices)}"
