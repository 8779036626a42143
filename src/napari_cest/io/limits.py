"""The largest inputs that are read. Readers check them before they read any values."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError

MAX_VALUES = 2**30
MAX_FRAMES = 10_000
MAX_HEADER_MB = 64
_MAX_LABEL = 255


def check_size(shape: Sequence[int], source: str | Path, *, frames: int = 1) -> None:
    """Refuse an empty or oversized image. ``shape`` includes its ``frames``.

    ``source`` is a path, or a phrase that has its names between “ and ”.
    """
    source = f"“{source}”" if isinstance(source, Path) else source
    sizes = [int(size) for size in shape]
    text = " × ".join(map(str, sizes))
    if any(size < 1 for size in sizes):
        raise CestError(f"{source} holds no image: its size is {text}. Export it again.")
    if math.prod(sizes) > MAX_VALUES:
        raise CestError(
            f"{source} holds {text} values, more than the limit of {MAX_VALUES:,}. "
            "Crop it, or split it by slices."
        )
    if frames > MAX_FRAMES:
        raise CestError(
            f"{source} holds {frames:,} frames, more than the limit of {MAX_FRAMES:,}. "
            "Save each series as a file of its own, with the frames along the last axis."
        )


def check_header_file(path: Path) -> None:
    """Refuse a scanner's text header that is too long to be one."""
    if path.is_file() and path.stat().st_size > MAX_HEADER_MB * 2**20:
        raise CestError(
            f"“{path}” is larger than the limit of {MAX_HEADER_MB} MB for a header. "
            "Export the scan again, or in parts."
        )


def check_labels(labels: np.ndarray, name: str) -> None:
    """Refuse regions whose numbers do not fit in a byte."""
    if labels.max() > _MAX_LABEL:
        raise CestError(
            f"{name} holds the label {labels.max():g}. Number the regions from 1 to {_MAX_LABEL}."
        )
