"""A study's results: each scan's record, and what follows from them."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from napari_cest.data.errors import CestError
from napari_cest.data.names import without_names
from napari_cest.data.options import words
from napari_cest.data.series import Note, main_maps
from napari_cest.io.nifti import SIMULATED
from napari_cest.pipeline.recipe_file import input_roles
from napari_cest.study.checks import check_study
from napari_cest.study.comparable import require_clear_design, require_comparable
from napari_cest.study.comparisons import (
    Cell,
    StudyTest,
    SubjectValue,
    compare_subjects,
    samples_of,
    subject_values,
)
from napari_cest.study.record import Record
from napari_cest.study.study import Row, Study

KEPT_EARLIER = "No scan could be analysed. The tables, figures and report are of an earlier run."


@dataclass(frozen=True)
class ScanResult:
    """``outcome`` is ``None`` for a scan that is left out. One that is ``reused`` was not rerun.

    ``has_stale_files`` says that it failed, and that its folder is still that of an earlier run.
    """

    row: Row
    folder: Path
    outcome: Record | CestError | None
    reused: bool = False
    has_stale_files: bool = False

    @property
    def record(self) -> Record | None:
        return self.outcome if isinstance(self.outcome, Record) else None

    @property
    def status(self) -> str:
        return "excluded" if self.outcome is None else "ok" if self.record else "failed"

    @property
    def message(self) -> str:
        """Why it failed or is left out, or else its warnings."""
        if self.record:
            return " ".join(note.text for note in self.record.notes if note.warning)
        if self.has_stale_files:
            return f"{self.outcome} Its results of an earlier run were kept, and are out of date."
        return self.row.excluded if self.outcome is None else str(self.outcome)


@dataclass(frozen=True)
class StudyResult:
    """With ``kept_earlier``, no scan could be analysed, and only status.csv was written."""

    study: Study
    scans: tuple[ScanResult, ...]
    kept_earlier: bool = False

    def without_names(self) -> Self:
        """A copy for exports, which calls each input by its role."""
        scans = []
        for scan in self.scans:
            roles, outcome = input_roles(self.study.recipe_of(scan.row)), scan.outcome
            if isinstance(outcome, Record):
                outcome = outcome.without_names(roles)
            elif outcome is not None:
                outcome = CestError(without_names(str(outcome), roles))
            scans.append(replace(scan, outcome=outcome))
        notes = (replace(note, text=without_names(note.text, {})) for note in self.study.notes)
        return replace(self, study=replace(self.study, notes=tuple(notes)), scans=tuple(scans))

    @cached_property
    def analysed(self) -> list[tuple[Row, Record]]:
        return [(scan.row, scan.record) for scan in self.scans if scan.record]

    @property
    def failed(self) -> list[ScanResult]:
        return [scan for scan in self.scans if scan.status == "failed"]

    @cached_property
    def values(self) -> list[SubjectValue]:
        """One for each subject, condition, region, map and denoiser."""
        return subject_values(self.study, self.analysed)

    @cached_property
    def denoisers(self) -> list[str]:
        """Those under which tests were made, the scans' own first."""
        return list(dict.fromkeys(value.tested_as for value in self.values))

    @cached_property
    def titles(self) -> dict[str, str]:
        """Of every map that has values."""
        titles = {name: title for _, r in self.analysed for name, title in r.titles.items()}
        return {value.map: titles.get(value.map, value.map) for value in self.values}

    @cached_property
    def main_maps(self) -> list[str]:
        kinds = Counter(tuple(main_maps(record.kinds)) for _, record in self.analysed)
        usual = kinds.most_common(1)[0][0] if kinds else ()
        wanted = words(self.study.options.maps) or usual
        return [name for name in wanted if name in self.titles]

    @cached_property
    def tests(self) -> list[StudyTest]:
        return compare_subjects(self.values, self.main_maps, unpaired=self.study.options.unpaired)

    @cached_property
    def refusal(self) -> CestError | None:
        """Why its tests must not be shown."""
        try:
            require_clear_design(self.study)
            require_comparable(self.study, self.analysed, self.tests)
        except CestError as refusal:
            return refusal
        return None

    @cached_property
    def notes(self) -> list[Note]:
        if self.kept_earlier:
            return [Note(KEPT_EARLIER, warning=True)]
        unknown = [name for name in words(self.study.options.maps) if name not in self.titles]
        missing = [
            Note(f"No scan has the main map {name}. Check its name.", True) for name in unknown
        ]
        found = check_study(self.analysed, self.values, self.tests, self.main_maps)
        return [*self.study.notes, *missing, *found]

    @cached_property
    def is_simulated(self) -> bool:
        return any(note.code == SIMULATED for _, record in self.analysed for note in record.notes)

    def samples(self, name: str) -> dict[Cell, dict[str, float]]:
        """A map's values under the scans' own denoiser, by cell and subject."""
        own = self.study.denoiser
        return samples_of(v for v in self.values if v.map == name and v.tested_as == own)

    def headline_tests(self, name: str) -> list[StudyTest]:
        """A map's paired and Welch t-tests under the scans' own denoiser."""
        wanted = name, self.study.denoiser
        tests = (test for test in self.tests if (test.map, test.denoiser) == wanted)
        return [test for test in tests if test.test in ("paired-t", "welch-t")]
