"""Images and offset lists as files hold them, before they are joined into a series."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from napari_cest.data.acquisition import Protocol
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import Note

OffsetUnit = Literal["ppm", "hz"]
Quantity = Literal["b0", "b1", "t1"]
"""What a caller wants of a file that may hold several kinds of image."""


class OptionNames(NamedTuple):
    """How remedies refer to the settings of an offset list. A B0 scan has settings of its own."""

    offsets: str = "offsets"
    unit: str = "unit: ppm or hz"
    override_unit: str = "override: unit"


CEST_OPTIONS = OptionNames()


@dataclass(frozen=True, eq=False)
class OffsetList:
    """Offsets in acquisition order.

    Attributes
    ----------
    unit
        ``None`` where the source does not say.
    source
        Where they came from, for people: a file's name, a header field, "typed".
    protocol
        What the same source says of the acquisition.
    omits_s0
        The source is known to leave out a leading S0 frame.
    inferred
        The list was generated from protocol fields, so a user should confirm it.
    shared
        The list only lies in the scan's folder, so it may be another scan's.
    columns
        What varies from frame to frame, beside ``values``: any of ``b1_ut``, ``tsat_s``,
        ``recovery_s`` and ``time_s``. NaN where a frame's value is not stated.
    """

    values: np.ndarray
    unit: OffsetUnit | None
    source: str
    protocol: Protocol = field(default_factory=Protocol)
    omits_s0: bool = False
    inferred: bool = False
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    shared: bool = False

    def fits(self, frame_count: int) -> bool:
        """Whether it has an offset for each frame, but for an S0 that it is known to leave out."""
        missing = frame_count - len(self.values)
        return missing == 0 or (missing == 1 and self.omits_s0)


@dataclass(frozen=True, eq=False)
class RelaxationSeries:
    """What varies between the frames of a T1 series, one value per frame.

    ``values`` are seconds, or degrees for a variable flip angle, which also needs ``tr_s``.
    """

    method: Literal["inversion", "saturation", "flip-angle", "look-locker"]
    values: np.ndarray
    tr_s: float | None = None


@dataclass(frozen=True, eq=False)
class Scan:
    """Scaled float32 frames (frame, slice, y, x) in acquisition order, with their header.

    It holds no patient identifiers.

    Attributes
    ----------
    unit
        The one that the file states for its values, or empty.
    s0
        Reference images that the file holds apart from the frames.
    time_s
        Each frame's time after the first.
    b1_ut
        Each frame's power, where series of several powers were joined.
    names
        Of the columns of a table of spectra, which is a row of voxels that are no neighbours.
    own_scale
        The values compare only within this scan, so another scan cannot be its S0.
    """

    frames: np.ndarray
    geometry: Geometry
    protocol: Protocol = field(default_factory=Protocol)
    offsets: OffsetList | None = None
    relaxation: RelaxationSeries | None = None
    unit: str = ""
    notes: tuple[Note, ...] = ()
    s0: np.ndarray | None = None
    time_s: np.ndarray | None = None
    b1_ut: np.ndarray | None = None
    names: tuple[str, ...] = ()
    own_scale: bool = False
