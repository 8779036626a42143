"""What each source states of a scan's frames, gathered into one acquisition."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from napari_cest.data.acquisition import S0_PPM, Acquisition, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList, OptionNames, Scan
from napari_cest.data.series import Note
from napari_cest.io.merge import (
    GIVEN,
    Statement,
    check_same_offsets,
    merge,
    merge_frequency,
    same_offsets,
)
from napari_cest.io.nifti import sidecar_path
from napari_cest.io.offsets.sidecar import read_sidecar
from napari_cest.io.offsets.units import to_ppm

_HEADER = "the header"


@dataclass(frozen=True)
class Frames:
    """Of the ``count`` frames of the scan called ``name``, those that are ``chosen``."""

    name: str
    count: int
    chosen: list[int]

    def rows(self, listed: OffsetList, *, repeats: bool) -> tuple[np.ndarray, list[Note]]:
        """Each chosen frame's row in a list of all frames, or of the chosen ones.

        An S0 that the list leaves out gets -1. A header's list ``repeats`` if it is too short.
        """
        rows, notes = np.arange(len(listed.values)), []
        fitting = self.count, len(self.chosen)
        if listed.omits_s0 and len(rows) not in fitting:
            if len(rows) + 1 in fitting:
                rows = np.r_[-1, rows]
                text = f"The list leaves out S0: it is taken to be the first frame, at {S0_PPM:g}"
                notes.append(Note(f"{text} ppm."))
        elif repeats and self.count > len(rows) and self.count % len(rows) == 0:
            times = self.count // len(rows)
            notes.append(Note(f"The scan repeats its {len(rows)} offsets {times} times."))
            rows = np.tile(rows, times)
        if len(rows) == self.count:
            return rows[self.chosen], notes
        if len(rows) == len(self.chosen):
            return rows, notes
        counted = "1 frame" if self.count == 1 else f"{self.count} frames"
        if len(self.chosen) < self.count:
            counted += f", of which {len(self.chosen)} are chosen"
        raise CestError(
            f"“{self.name}” has {counted}, but there are {len(rows)} offsets in {listed.source}. "
            "Give one offset for each frame, S0 frames included, or choose the frames that the "
            "list describes (frames)."
        )


def own_statements(scan: Scan, path: Path) -> tuple[list[Statement], list[OffsetList]]:
    """What the scan's header and its sidecar state, and the lists that they hold."""
    statements, lists = [Statement(_HEADER, scan.protocol, measured=True)], [scan.offsets]
    if path.is_file() and (sidecar := sidecar_path(path)).is_file():
        protocol, offsets = read_sidecar(sidecar)
        statements.append(Statement(f"the sidecar “{sidecar.name}”", protocol, measured=True))
        lists.append(offsets)
    return statements, [each for each in lists if each]


def gather(
    scan: Scan,
    frames: Frames,
    statements: Sequence[Statement],
    lists: Sequence[OffsetList],
    given: Protocol,
    *,
    unit: str | None,
    flip_sign: bool,
    override: Collection[str],
    names: OptionNames,
) -> tuple[Acquisition, list[Note]]:
    """Merge ``given``, the scan's own ``statements`` and ``lists``, whose first has the offsets."""
    used, *others = lists
    settings = Statement(GIVEN, given)
    designed = [Statement(each.source, each.protocol) for each in lists if not each.shared]
    mhz, _ = merge_frequency([settings, *statements, *designed], override)
    ppm, notes = to_ppm(
        used, unit=unit, mhz=mhz or used.protocol.mhz, trusted="unit" in override, names=names
    )
    rows, row_notes = frames.rows(used, repeats=used is scan.offsets)
    ppm = _at_rows(ppm, rows, S0_PPM)
    notes += row_notes

    ranked = [settings, _statement(used, rows), *statements]
    for other in others:
        own_ppm, statement = None, Statement(other.source, other.protocol)
        with suppress(CestError):  # a list that is unusable by itself contradicts nothing
            rows, _ = frames.rows(other, repeats=other is scan.offsets)
            statement = _statement(other, rows)
            own_ppm = _at_rows(to_ppm(other, unit=None, mhz=mhz)[0], rows, S0_PPM)
        if _belongs(other, own_ppm, ppm, flip_sign=flip_sign, overridden="offsets" in override):
            ranked.append(statement)
    for name, column in (("time_s", scan.time_s), ("b1_ut", scan.b1_ut)):
        if column is not None and len(column) == frames.count:
            ranked.append(Statement(_HEADER, Protocol(), {name: column[frames.chosen]}))
    if flip_sign:
        ppm = 0 - ppm
        notes.append(Note("The offsets' sign was flipped, as asked."))
    acquisition, merge_notes = merge(ppm, used.source, ranked, override)
    return acquisition, notes + merge_notes


def _belongs(
    other: OffsetList,
    other_ppm: np.ndarray | None,
    used_ppm: np.ndarray,
    *,
    flip_sign: bool,
    overridden: bool,
) -> bool:
    """Whether a second list describes this scan. One that surely does must agree with the first."""
    if other_ppm is None:
        return not other.shared
    if flip_sign and same_offsets(used_ppm, other_ppm):  # both have the sign that is being mended
        return True
    mended_ppm = 0 - used_ppm if flip_sign else used_ppm
    if other.shared:
        return same_offsets(mended_ppm, other_ppm)
    if not (overridden or other.inferred):
        check_same_offsets(mended_ppm, other_ppm, other.source)
    return True


def _at_rows(values: np.ndarray, rows: np.ndarray, missing: float) -> np.ndarray:
    return np.where(rows < 0, missing, values[rows])


def _statement(listed: OffsetList, rows: np.ndarray) -> Statement:
    columns = {name: _at_rows(values, rows, np.nan) for name, values in listed.columns.items()}
    return Statement(listed.source, listed.protocol, columns)
