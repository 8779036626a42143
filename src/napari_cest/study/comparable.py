"""Refusing a study whose tests would mislead. Each refusal offers its answers."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from napari_cest.data.errors import Answer, CestError
from napari_cest.data.options import words
from napari_cest.quantify.pools import PRESETS
from napari_cest.study.checks import names, protocol_text
from napari_cest.study.comparisons import Analysed, Cell, StudyTest
from napari_cest.study.record import Record
from napari_cest.study.study import DESCRIBING_SCAN, IS_REPEAT, Row, Study

# What changes a contrast by itself: its word in ``accept``, and its key in ``Record.protocol``.
_DECISIVE = {
    "field": "field (T)",
    "b1": "B1 (µT)",
    "tsat": "saturation time (s)",
    "recovery": "recovery (s)",
    "pulse_count": "pulses",
    "duty_cycle": "duty cycle",
    "pulse_shape": "pulse shape",
    "asym_ppm": "MTRasym offset (ppm)",
    "b0": "B0 source",
    "model": "model",
    "quantify_options": "further methods' options",
}
_SAME_SCAN = "same-scan"
_A_TIME = re.compile(
    r"(pre|post|before|after|baseline|follow.?up|day|week|month|visit|session|time.?point|time|tp)"
    r"[\W\d_]*",
    re.IGNORECASE,
)
_TOLERANCE = 0.05  # a "3 T" scanner may have 2.89 T


def require_clear_design(study: Study) -> None:
    """Refuse what the table alone shows, before any scan is analysed."""
    known = (*_DECISIVE, _SAME_SCAN)
    if unknown := [word for word in words(study.options.accept) if word not in known]:
        raise CestError(f"Cannot accept {names(unknown)}. Choose from: {', '.join(known)}.")
    if sets := study.unexplained_repeats():
        titles = names(study.rows[indices[0]].title for indices in sets)
        raise CestError(
            f"Nothing tells the scans of {titles} apart. Give each its own condition, like the "
            "day or the power. Or, to have them averaged, mark them as repeats: in a table, with "
            "yes in a column named repeat.",
            Answer("They are repeats: average them", {"repeat": IS_REPEAT}),
        )


def require_comparable(study: Study, analysed: Analysed, tests: Sequence[StudyTest]) -> None:
    """Refuse identical scans, and unlike ones, within one test or one average."""
    accepted = words(study.options.accept)

    def accepting(label: str, word: str) -> Answer:
        return Answer(label, {"accept": ", ".join([*accepted, word])})

    sets = _pooled(analysed, tests, _SAME_SCAN)
    twins = next((pair for scans in sets for pair in _twins(study, scans)), None)
    if twins and _SAME_SCAN not in accepted:
        raise CestError(
            f"{twins[0].title} and {twins[1].title} have identical CEST data, which would count "
            "twice. Correct or leave out one of them. If one scan holds several subjects, "
            f"accept {_SAME_SCAN} (accept).",
            accepting("One scan serves several rows", _SAME_SCAN),
        )
    for word in (word for word in _DECISIVE if word not in accepted):
        for scans in _pooled(analysed, tests, word):
            if len(kinds := _kinds(scans, word)) > 1:
                raise _unlike(word, kinds, accepting)


def _twins(study: Study, analysed: Analysed) -> Iterator[tuple[Row, Row]]:
    rows: dict[str, list[Row]] = defaultdict(list)
    for row, record in analysed:
        rows[record.data_key].append(row)

    def method(row: Row) -> dict[str, Any]:
        return study.recipe_of(row).model_dump(exclude=set(DESCRIBING_SCAN))

    for same in rows.values():
        for one, other in combinations(same, 2):
            are_conditions = one.subject == other.subject and one.condition != other.condition
            if not (are_conditions and method(one) != method(other)):  # that compares methods
                yield one, other


def _pooled(analysed: Analysed, tests: Sequence[StudyTest], word: str) -> Iterator[Analysed]:
    """The sets of scans that must agree in ``word``: they meet in an average, or in a test."""

    def scans_in(*cells: Cell) -> Analysed:
        wanted = {(cell.group, cell.condition) for cell in cells}
        return [(row, rec) for row, rec in analysed if (row.group, row.condition) in wanted]

    repeats: dict[tuple[str, str], list[tuple[Row, Record]]] = defaultdict(list)
    for row, record in analysed:
        repeats[row.subject, row.condition].append((row, record))
    yield from repeats.values()
    for comparison in dict.fromkeys(test.comparison for test in tests):
        # Conditions may be protocols, unless they are times. Their pools must mean the same.
        are_times = any(map(_A_TIME.fullmatch, comparison.sides))
        if comparison.factor == "condition" and not are_times and word not in ("model", _SAME_SCAN):
            yield from (scans_in(comparison.first), scans_in(comparison.second))
        else:
            yield scans_in(comparison.first, comparison.second)


def _kinds(scans: Analysed, word: str) -> dict[Any, list[str]]:
    """The scans' titles by their value, the commonest first. What is unknown cannot differ."""
    kinds: dict[Any, list[str]] = defaultdict(list)
    for row, record in scans:
        value = record.protocol[_DECISIVE[word]]
        if word == "b0" and value != "none":  # every source measures the same shift
            value = "any"
        if value is None or (word, value) == ("model", "none"):  # it is in no test of pools
            continue
        kinds[next((kind for kind in kinds if _is_near(kind, value)), value)].append(row.title)
    return dict(sorted(kinds.items(), key=lambda kind: -len(kind[1])))


def _is_near(one: Any, other: Any) -> bool:
    return bool(one == other if isinstance(one, str) else np.isclose(one, other, rtol=_TOLERANCE))


def _unlike(
    word: str, kinds: dict[Any, list[str]], accepting: Callable[[str, str], Answer]
) -> CestError:
    key = _DECISIVE[word]
    found = "; ".join(f"{protocol_text(key, v)} in {names(titles)}" for v, titles in kinds.items())
    remedy, answers = "Leave some out, or make it their condition.", []
    if word == "model":
        remedy = "Choose one for all (model)."
        answers = [Answer(f"Fit all as {m}", {"model": m}) for m in kinds if m in PRESETS]
    return CestError(
        f"Scans that would be tested or averaged together differ in {key}: {found}. That alone "
        f"changes their values. {remedy} To go on all the same, accept {word} (accept).",
        *answers,
        accepting("Compare them all the same", word),
    )
