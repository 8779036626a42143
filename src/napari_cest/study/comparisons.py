"""From scans to subjects, and every comparison that the study's design allows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from statistics import fmean
from typing import NamedTuple

import numpy as np

from napari_cest.roi.statistics import CONTRALATERAL, TUMOUR, RoiStats, roi_name
from napari_cest.study.record import Record
from napari_cest.study.statistics import GROUP_TESTS, PAIRED_TESTS, Outcome, holm, run_test
from napari_cest.study.study import Row, Study

Analysed = Sequence[tuple[Row, Record]]


class Cell(NamedTuple):
    """One sample of the design: a region of a group's subjects under one condition."""

    group: str
    condition: str
    roi: str


@dataclass(frozen=True)
class SubjectValue:
    """The mean of a map in a region. Repeats are averaged with equal weight.

    ``denoiser`` is the one that was applied. Values meet in a test if they share ``tested_as``,
    which differs from it only where rows have their own denoisers.
    """

    subject: str
    group: str
    condition: str
    roi: str
    map: str
    unit: str
    denoiser: str
    mean: float
    n_scans: int
    n_voxels: int
    n_failed: int
    tested_as: str

    @property
    def cell(self) -> Cell:
        return Cell(self.group, self.condition, self.roi)


@dataclass(frozen=True)
class Comparison:
    """``first`` minus ``second``, which differ only in ``factor``, a field of ``Cell``."""

    factor: str
    first: Cell
    second: Cell

    @property
    def sides(self) -> tuple[str, str]:
        return getattr(self.first, self.factor), getattr(self.second, self.factor)

    @property
    def within(self) -> dict[str, str]:
        """What both sides share; empty for the factor."""
        return self.first._asdict() | {self.factor: ""}

    @property
    def title(self) -> str:
        shared = ", ".join(filter(None, self.within.values()))
        return " − ".join(self.sides) + (f" ({shared})" if shared else "")


@dataclass(frozen=True)
class StudyTest:
    """``p_holm`` is adjusted over ``family_size`` results of the same test and denoiser.

    The main maps form one family, and all other maps another. ``n`` counts subjects.
    """

    map: str
    unit: str
    test: str
    comparison: Comparison
    denoiser: str
    is_main: bool
    n: int
    n_first: int
    n_second: int
    outcome: Outcome
    p_holm: float = np.nan
    family_size: int = 0


def subject_values(study: Study, analysed: Analysed) -> list[SubjectValue]:
    scans: dict[tuple[tuple[str, ...], str], list[tuple[str, RoiStats]]] = defaultdict(list)
    for row, record in analysed:
        who = row.subject, row.group, row.condition
        errors = {name for name, kind in record.kinds.items() if kind.role == "error"}
        for further, rows in record.stats.items():
            denoiser, tested_as = further or record.protocol["denoiser"], further or study.denoiser
            for stats in rows:
                if stats.n and stats.map not in errors:
                    what = *who, stats.roi, stats.map, stats.unit
                    scans[what, tested_as].append((denoiser, stats))
    return [
        SubjectValue(
            *what,  # type: ignore[arg-type]
            denoiser="+".join(sorted({denoiser for denoiser, _ in repeats})),
            mean=fmean(stats.mean for _, stats in repeats),
            n_scans=len(repeats),
            n_voxels=sum(stats.n for _, stats in repeats),
            n_failed=sum(stats.n_failed for _, stats in repeats),
            tested_as=tested_as,
        )  # type: ignore[misc]
        for (what, tested_as), repeats in scans.items()
    ]


def samples_of(values: Iterable[SubjectValue]) -> dict[Cell, dict[str, float]]:
    """One map's values, by cell and subject. Cells follow the table's order."""
    samples: dict[Cell, dict[str, float]] = defaultdict(dict)
    for value in values:
        samples[value.cell][value.subject] = value.mean
    levels = [list(dict.fromkeys(level)) for level in zip(*samples, strict=True)]
    order = sorted(samples, key=lambda cell: list(map(list.index, levels, cell)))
    return {cell: samples[cell] for cell in order}


def comparisons_of(cells: Iterable[Cell]) -> Iterator[Comparison]:
    """Tumour against contralateral, each pair of groups, and each pair of conditions."""
    cells = list(cells)
    groups, conditions = (list(dict.fromkeys(c[i] for c in cells)) for i in range(2))
    sides = {
        "roi": [(roi_name(TUMOUR), roi_name(CONTRALATERAL))],
        "group": list(combinations(filter(None, groups), 2)),
        "condition": list(combinations(filter(None, conditions), 2)),
    }
    for (factor, pairs), cell in product(sides.items(), cells):
        for first, second in pairs:
            other = cell._replace(**{factor: second})
            if getattr(cell, factor) == first and other in cells:
                yield Comparison(factor, cell, other)


def compare_subjects(
    values: Sequence[SubjectValue], main_maps: Sequence[str], *, unpaired: bool = False
) -> list[StudyTest]:
    """Every test of every map under every denoiser, the main maps first."""
    by_map: dict[tuple[str, str, str], list[SubjectValue]] = defaultdict(list)
    for value in values:
        by_map[value.map, value.unit, value.tested_as].append(value)
    comparisons, tests = list(comparisons_of(samples_of(values))), []
    for key in sorted(by_map, key=lambda key: key[0] not in main_maps):
        (name, unit, denoiser), samples = key, samples_of(by_map[key])
        for comparison in comparisons:
            is_paired = comparison.factor != "group"
            first, second = _arrays(samples, comparison)
            extra = ["student-t"] if unpaired and comparison.factor == "roi" else []
            n = len(first) if is_paired else len(first) + len(second)
            for test in (*PAIRED_TESTS, *extra) if is_paired else GROUP_TESTS:
                if outcome := run_test(test, first, second):
                    about = name, unit, test, comparison, denoiser, name in main_maps
                    tests.append(StudyTest(*about, n, len(first), len(second), outcome))
    return _adjusted(tests)


def _arrays(
    samples: Mapping[Cell, Mapping[str, float]], comparison: Comparison
) -> tuple[np.ndarray, np.ndarray]:
    first, second = samples.get(comparison.first, {}), samples.get(comparison.second, {})
    if comparison.factor == "group":
        return np.array([*first.values()]), np.array([*second.values()])
    both = [subject for subject in first if subject in second]
    return np.array([first[s] for s in both]), np.array([second[s] for s in both])


def _adjusted(tests: list[StudyTest]) -> list[StudyTest]:
    families: dict[tuple[str, str, bool], list[int]] = defaultdict(list)
    for index, test in enumerate(tests):
        families[test.test, test.denoiser, test.is_main].append(index)
    for members in families.values():
        for index, p in zip(members, holm([tests[i].outcome.p for i in members]), strict=True):
            tests[index] = replace(tests[index], p_holm=float(p), family_size=len(members))
    return tests
