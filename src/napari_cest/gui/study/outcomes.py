"""What is known of a study's runs, and whether that still holds."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import partial
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.gui.jobs import Job
from napari_cest.study.project import check_inputs
from napari_cest.study.record import Record
from napari_cest.study.results import ScanResult, StudyResult
from napari_cest.study.scan import ScanTask, read_record, scan_tasks
from napari_cest.study.study import Row, Study


class RowState(StrEnum):
    LEFT_OUT = "Left out"
    INPUTS_CHANGED = "Inputs changed"
    UNREADABLE = "Unreadable"
    NOT_RUN = "Not run"
    OUT_OF_DATE = "Out of date"
    FAILED = "Failed"
    DONE = "Done"
    WARNED = "Done ⚠"


@dataclass
class Outcomes:
    """Scans are known by their folder's name. ``scans`` has each one's settings key and outcome."""

    result: StudyResult | None = None
    changed_inputs: dict[str, list[str]] = field(default_factory=dict)
    scans: dict[str, tuple[str, Record | CestError]] = field(default_factory=dict)

    def take_earlier(self, earlier: StudyResult, changed_inputs: dict[str, list[str]]) -> None:
        self.changed_inputs = changed_inputs
        for scan in earlier.scans:
            if scan.record:
                self.scans[scan.folder.name] = scan.record.settings_key, scan.record
        if earlier.analysed and all(scan.reused or scan.row.excluded for scan in earlier.scans):
            self.result = self.result or earlier

    def take_run(self, result: StudyResult, tasks: Iterable[ScanTask]) -> None:
        self.result, self.changed_inputs = result, {}
        for scan, task in zip(result.scans, tasks, strict=True):
            if scan.outcome is not None:
                self.scans[scan.folder.name] = task.settings_key, scan.outcome

    def is_out_of_date(self, study: Study) -> bool:
        """Whether ``result`` no longer describes ``study``."""
        if self.result is None:
            return False
        return bool(self.changed_inputs) or _analysed(self.result.study) != _analysed(study)

    def row_states(self, study: Study, out: Path) -> list[tuple[RowState, str]]:
        """Each row's state, and what more there is to say."""
        return list(map(self._row_state, study.rows, scan_tasks(study, out)))

    def count_to_run(self, study: Study, out: Path) -> int:
        settled = RowState.DONE, RowState.WARNED, RowState.LEFT_OUT
        return sum(state not in settled for state, _ in self.row_states(study, out))

    def _row_state(self, row: Row, task: ScanTask) -> tuple[RowState, str]:
        if row.excluded:
            return RowState.LEFT_OUT, row.excluded
        if changed := self.changed_inputs.get(task.folder.name):
            was_read = row.checksums.keys() & set(changed)
            state = RowState.INPUTS_CHANGED if was_read else RowState.UNREADABLE
            return state, f"Changed or unreadable: {', '.join(changed)}"
        key, outcome = self.scans.get(task.folder.name, ("", None))
        if outcome is None:
            return RowState.NOT_RUN, ""
        if key != task.settings_key:
            return RowState.OUT_OF_DATE, "Its settings or regions changed since the last run."
        scan = ScanResult(row, task.folder, outcome)
        if not scan.record:
            return RowState.FAILED, scan.message
        return RowState.WARNED if scan.message else RowState.DONE, scan.message


def earlier_result(study: Study, out: Path, job: Job) -> tuple[StudyResult, dict[str, list[str]]]:
    """What earlier runs left in ``out``, and the inputs of each scan that changed since."""
    checked, changes = check_inputs(study, progress=partial(job.progress, "Checking"))
    scans = []
    for row, task in zip(checked.rows, scan_tasks(study, out), strict=True):
        record = None if row.excluded else read_record(task.folder)
        now = task.settings_key, row.checksums
        is_current = record is not None and (record.settings_key, record.checksums) == now
        scans.append(ScanResult(row, task.folder, record, is_current))
    changed = {folder: names for folder, names in zip(study.folders, changes, strict=True) if names}
    return StudyResult(checked, tuple(scans)), changed


def _analysed(study: Study) -> object:
    """All of a study that its results depend on."""
    rows = [replace(row, midline=None, checksums={}) for row in study.rows]
    return rows, study.recipe, study.options
