"""Finding the series that together are one scan."""

from collections import defaultdict
from collections.abc import Sequence

from napari_cest.io.ascconv import parse_ascconv
from napari_cest.io.dicom.relaxation import relaxation_of
from napari_cest.io.dicom.series import Series
from napari_cest.io.dicom.siemens import protocol_text


def scans_in(found: Sequence[Series]) -> list[list[Series]]:
    """Every series once: within the run or T1 measurement that it is a frame of, or alone."""
    joined = []
    for volumes in volume_sets(found):
        runs = _siemens_runs(volumes)
        rest = [series for series in volumes if not any(series in run for run in runs)]
        joined += runs
        if rest and rest[0].rank == 0 and relaxation_of([series.first for series in rest]):
            joined.append(rest)
    members = {series for scan in joined for series in scan}
    alone = [[series] for series in found if series not in members]
    place = {series: index for index, series in enumerate(found)}
    return sorted(joined + alone, key=lambda scan: place[scan[0]])


def volume_sets(found: Sequence[Series]) -> list[list[Series]]:
    """Sets of single volumes on one grid: each may be one measurement, a series per frame."""
    alike = defaultdict(list)
    for series in found:
        first = series.first
        if first.position and series.frame_count == 1:
            contrast = first.identity.kind, first.identity.echo_ms, first.inversion_ms > 0
            alike[series.grid, contrast].append(series)
    return [group for group in alike.values() if len(group) > 1]


def _siemens_runs(volumes: Sequence[Series]) -> list[list[Series]]:
    """Siemens can export a series for each volume. All keep the run's protocol and its count."""
    by_protocol = defaultdict(list)
    for series in volumes:
        if series.first.vendor == "siemens":
            text = protocol_text(series.first)
            by_protocol[text, "" if text else series.first.description].append(series)
    runs = []
    for (text, _), alike in by_protocol.items():
        ascconv = parse_ascconv(text)
        planned = ascconv.volume_count if ascconv else 0
        has_counts = len(set(map(_count, alike))) > 1
        is_whole = len(alike) == planned > 1
        if is_whole and not has_counts and len(set(map(_clock_s, alike))) == planned:
            runs.append(sorted(alike, key=_clock_s))
        for run in _split_repeats(alike):
            counted = [_count(series) for series in run]
            unbroken = counted == list(range(1, len(run) + 1))
            if len(run) > 1 and (len(run) <= planned if ascconv else unbroken):
                runs.append(run)
    return runs


def _split_repeats(alike: Sequence[Series]) -> list[list[Series]]:
    """Where one protocol was run again, the count starts again."""
    if len(set(map(_count, alike))) == len(alike):
        return [sorted(alike, key=_count)]
    runs: list[list[Series]] = []
    for series in alike:
        if runs and _count(series) > _count(runs[-1][-1]):
            runs[-1].append(series)
        else:
            runs.append([series])
    return runs


def _clock_s(series: Series) -> float:
    return min(image.order.clock_s for image in series.images)


def _count(series: Series) -> float:
    """Which volume of its run this is. A scan of its own has 1."""
    return max(series.first.order.temporal, series.first.order.acquisition)
