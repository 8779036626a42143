"""What can be shown for the results so far: one map, or one stack of frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_cest.data.series import Map
from napari_cest.gui.session import Session
from napari_cest.pipeline.loading import Loaded

# A map's name has no capitals, so none can pass for one of these.
ACQUIRED, BEFORE, AFTER, REMOVED, PROCESSED = "Acquired", "Before", "After", "Removed", "Processed"
BACKGROUND = "Background"


@dataclass(frozen=True)
class Frames:
    """``values`` makes the (offset, slice, y, x) stack only when it is shown."""

    label: str
    offsets_ppm: np.ndarray
    values: Callable[[], np.ndarray]


def available_maps(session: Session) -> dict[str, Map]:
    if session.analysis is not None:
        return session.analysis.maps
    return session.fields.maps if session.fields else {}


def available_frames(session: Session) -> dict[str, Frames]:
    loaded, processed = session.loaded, session.processed
    if loaded is None:
        return {}
    raw, z = loaded.raw, loaded.z
    frames = {
        ACQUIRED: Frames("Acquired frames", raw.offsets_ppm, lambda: raw.values),
        BEFORE: Frames("Z before denoising", z.offsets_ppm, lambda: z.values),
    }
    if processed is not None:
        after = processed.denoised.series.values
        frames |= {
            AFTER: Frames("Z after denoising", z.offsets_ppm, lambda: after),
            REMOVED: Frames("Z removed by denoising", z.offsets_ppm, lambda: z.values - after),
            PROCESSED: Frames("Z processed", z.offsets_ppm, lambda: processed.z.values),
        }
    return frames


def background(loaded: Loaded, t1: Map | None) -> tuple[str, np.ndarray]:
    """The name and values of the image under the maps: the anatomy, else S0, else R1."""
    if loaded.anatomy is not None or loaded.z.s0 is not None:
        return "Anatomy" if loaded.anatomy else "S0", loaded.background
    return ("R1", _r1(t1)) if t1 else ("Farthest offset", loaded.background)


@lru_cache(maxsize=1)  # the same array each time, so that its layer is left alone
def _r1(t1: Map) -> np.ndarray:
    return 1 / t1.values
