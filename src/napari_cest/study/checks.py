"""What a reader of a study's tests should know about its scans.

What would make a test wrong is refused in ``comparable``, and is only noted here once accepted.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from napari_cest.data.names import first_few
from napari_cest.data.series import Note
from napari_cest.study.comparisons import (
    Analysed,
    StudyTest,
    SubjectValue,
    comparisons_of,
    samples_of,
)

_MOST_NAMES = 8
ALPHA = 0.05


def check_study(
    analysed: Analysed,
    values: Sequence[SubjectValue],
    tests: Sequence[StudyTest],
    main: Sequence[str],
) -> list[Note]:
    return [
        *_same_scans(analysed),
        *_odd_protocols(analysed),
        *_unlike_conditions(analysed),
        *_design(analysed, values, tests),
        *_gaps(analysed, values, main),
        *_denoiser_effects(tests),
    ]


def names(items: Iterable[str]) -> str:
    return first_few(list(dict.fromkeys(items)), _MOST_NAMES)


def protocol_text(name: str, value: Any) -> str:
    if value is None:
        return "unknown"
    if name == "offsets":
        return f"{len(value)} from {value[0]:.4g} to {value[-1]:.4g} ppm".replace("-", "−")
    if isinstance(value, str):
        return value
    return " × ".join(f"{number:.3g}" for number in np.atleast_1d(value))


def _alike(one: Any, other: Any) -> bool:
    if one is None or other is None or isinstance(one, str):
        return bool(one == other)
    return np.shape(one) == np.shape(other) and np.allclose(one, other, rtol=0.01, atol=0.006)


def _odd_protocols(analysed: Analysed) -> Iterator[Note]:
    """Conditions may differ on purpose, so scans are held against those of their own."""
    for condition in dict.fromkeys(row.condition for row, _ in analysed):
        scans = [(row, record) for row, record in analysed if row.condition == condition]
        for name in scans[0][1].protocol:
            kinds: list[tuple[Any, list[str]]] = []
            for row, record in scans:
                value = record.protocol[name]
                if not (kind := next((k for k in kinds if _alike(k[0], value)), None)):
                    kinds.append(kind := (value, []))
                kind[1].append(row.title)
            (usual, _), *odd = sorted(kinds, key=lambda kind: -len(kind[1]))
            for value, titles in odd:
                own, rest = protocol_text(name, value), protocol_text(name, usual)
                detail = "spaced differently" if own == rest else f"{own}, against {rest}"
                text = f"The protocol of {names(titles)} differs from the rest in {name}: {detail}."
                yield Note(text, warning=True)


def _same_scans(analysed: Analysed) -> Iterator[Note]:
    subjects: dict[str, set[str]] = defaultdict(set)
    for row, record in analysed:
        subjects[record.data_key].add(row.subject)
    for same in subjects.values():
        if len(same) > 1:
            yield Note(f"{names(sorted(same))} share one CEST scan, and count separately.", True)


def _unlike_conditions(analysed: Analysed) -> Iterator[Note]:
    """No warning: a condition may be a power or a method."""
    first = {row.condition: record.protocol for row, record in reversed(analysed)}
    for name in analysed[0][1].protocol if len(first) > 1 else ():
        values = {condition: first[condition][name] for condition in sorted(first)}
        if not all(_alike(value, analysed[0][1].protocol[name]) for value in values.values()):
            each = (f"{protocol_text(name, v)} in {c or 'none'}" for c, v in values.items())
            yield Note(f"The conditions differ in {name}: {'; '.join(each)}.")


def _design(
    analysed: Analysed, values: Sequence[SubjectValue], tests: Sequence[StudyTest]
) -> Iterator[Note]:
    for title, count in Counter(row.title for row, _ in analysed).items():
        if count > 1:
            yield Note(f"The {count} repeats of {title} were averaged: they count as one subject.")
    for factor in ("group", "condition"):
        blank = [row.subject for row, _ in analysed if not getattr(row, factor)]
        if 0 < len(blank) < len(analysed):
            text = f"Without a {factor}, and so in no comparison of {factor}s: {names(blank)}."
            yield Note(text, warning=True)
    if len({row.subject for row, _ in analysed}) == 1:
        yield Note("Nothing was tested: a test needs two subjects.", warning=True)
        return
    possible = list(comparisons_of(samples_of(values)))
    tested = {test.comparison for test in tests}
    for comparison in possible:
        if comparison not in tested:
            need = "on each side" if comparison.factor == "group" else "that have both"
            text = (
                f"No test of {comparison.title}: it needs two subjects {need}, whose values vary."
            )
            yield Note(text, warning=True)
    if analysed and not possible:
        yield Note("Nothing was compared. Draw tumour and contralateral ROIs, or give groups.")


def _gaps(
    analysed: Analysed, values: Sequence[SubjectValue], main: Sequence[str]
) -> Iterator[Note]:
    """Subjects that drop out of tests, for lack of a region or a map."""
    everyone = {(row.subject, row.condition): row for row, _ in analysed}
    own = [value for value in values if value.tested_as == values[0].tested_as]
    regions = dict.fromkeys((value.group, value.roi) for value in own)
    for group, roi in regions:
        have = {(v.subject, v.condition) for v in own if v.roi == roi}
        lack = [
            row.title for key, row in everyone.items() if row.group == group and key not in have
        ]
        if lack and roi != "mask":
            yield Note(f"No {roi} values, so left out of its tests: {names(lack)}.", warning=True)
    for name in main:
        have = {(v.subject, v.condition) for v in own if v.map == name}
        if lack := [row.title for key, row in everyone.items() if key not in have]:
            yield Note(f"No {name} values, so left out of its tests: {names(lack)}.", warning=True)


def _denoiser_effects(tests: Sequence[StudyTest]) -> Iterator[Note]:
    verdicts: dict[tuple[str, str], dict[str, bool]] = defaultdict(dict)
    for test in tests:
        if test.is_main and test.test in ("paired-t", "welch-t"):
            verdicts[test.map, test.comparison.title][test.denoiser] = test.outcome.p < ALPHA
    for (name, title), verdict in verdicts.items():
        if len(set(verdict.values())) > 1:
            yes, no = (names(d for d in verdict if verdict[d] is side) for side in (True, False))
            text = (
                f"{name}, {title}, depends on the denoiser: p < 0.05 with {yes}, but not with {no}."
            )
            yield Note(text, warning=True)
