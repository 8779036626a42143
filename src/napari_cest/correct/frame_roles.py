"""The part that each acquired frame plays: S0, a point of the spectrum, or none."""

import numpy as np

from napari_cest.correct.reference import far_frames
from napari_cest.data.acquisition import CONDITIONS, choose_condition
from napari_cest.data.errors import CestError
from napari_cest.data.frames import name_frames, parse_frames
from napari_cest.data.series import CestSeries, Note


def frame_roles(
    series: CestSeries, s0_frames: str | None, skipped: list[int], *, normalized: bool
) -> tuple[list[int], list[int], list[int], list[Note]]:
    """The S0 frames, the saturated ones by ascending offset, and those that are left out."""
    count, offsets, acquisition = len(series.values), series.offsets_ppm, series.acquired
    notes = [Note(f"Left out {name_frames(skipped)}, as asked.")] if skipped else []
    # At water, a frame of zeros may be true.
    away = (frame for frame in range(count) if abs(offsets[frame]) > 1 and frame not in skipped)
    blank = [frame for frame in away if not (series.values[frame] > 0).any()]
    dropped = blank if len(blank) < count / 2 else []
    if dropped:
        notes.append(Note(f"Left out {name_frames(dropped)}: blank.", warning=True))
        skipped = sorted(skipped + dropped)
    if s0_frames is None:
        unsaturated = np.flatnonzero(acquisition.unsaturated).tolist() if acquisition else []
        has_reference = series.s0 is not None or normalized or bool(unsaturated)
        references = sorted({*far_frames(offsets, surely=has_reference), *unsaturated})
    else:
        references = [] if s0_frames.strip().lower() == "none" else parse_frames(s0_frames, count)
    if series.s0 is None and not normalized and references and {*references} <= {*dropped}:
        raise CestError(
            f"S0 is blank ({name_frames(references)}). Give the reference image (s0), or name "
            "other S0 frames (s0_frames)."
        )
    references = [frame for frame in references if frame not in skipped]
    data = [frame for frame in np.argsort(offsets).tolist() if frame not in {*references, *skipped}]
    if acquisition:
        is_chosen = acquisition.under(series.protocol)
        data = [frame for frame in data if is_chosen[frame]]
        for name in CONDITIONS:
            if len(choices := acquisition.levels(name, data)) > 1:
                raise choose_condition(name, choices)
        if others := sorted(set(range(count)) - {*references, *skipped, *data}):
            notes.append(Note(f"Left out {name_frames(others)}, of another saturation."))
            skipped = sorted(skipped + others)
    if len(data) < 2:
        raise CestError(
            "Fewer than two saturated frames are left. Check the offsets and S0 frames."
        )
    return references, data, skipped, notes
