"""The scans' folders within a study's results, from one run to the next.

A scan is analysed into a hidden folder, which replaces its earlier results only once the study's
tables are written. So a run that stops earlier changes none of them, and the next one resumes.
What a run cannot replace moves to a folder beside the results: it may carry names that must not
be shared with them.
"""

import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.io.atomic import cannot_write
from napari_cest.io.folder_export import (
    MANIFEST,
    exported_files,
    replacing_results,
    require_replaceable,
)
from napari_cest.pipeline.recipe_file import input_paths
from napari_cest.study.record import Record
from napari_cest.study.scan import RECORD, STUDY_FILES, ScanTask, read_record
from napari_cest.study.study import Study

BESIDE = "the folder beside the results whose name ends in -earlier"
_PENDING = ".pending-"


class ScanFolders:
    """Scans are known by their index in ``tasks``.

    Attributes
    ----------
    earlier
        Where a scan's earlier results lie: under another name, if it was renamed.
    leftovers
        Folders with results that belong to no row any more.
    """

    def __init__(self, out: Path, study: Study, tasks: Sequence[ScanTask]) -> None:
        self._out, self._tasks = out, tasks
        self.inputs = {path for task in tasks for path in input_paths(task.recipe)}
        self._waiting: set[int] = set()
        found = [file.parent for file in sorted(out.glob(f"*/{RECORD}"))]
        found = [folder for folder in found if not folder.name.startswith(_PENDING)]
        # Where results share their folders with the data, no folder may move as a whole.
        holders = {parent for path in self.inputs for parent in (path, *path.parents)}
        self._is_among_data = not holders.isdisjoint([*found, *(task.folder for task in tasks)])
        self.earlier = self._match(study, found)
        self.leftovers = [folder for folder in found if folder not in self.earlier.values()]

    def pending(self, index: int) -> ScanTask:
        """The task that analyses a scan without touching its earlier results."""
        folder = self._out / f"{_PENDING}{index}"
        return replace(self._tasks[index], folder=folder, overwrite=True)

    def files_of(self, index: int) -> Path:
        """Where a scan's results are until ``settle``."""
        if index in self._waiting:
            return self.pending(index).folder
        return self.earlier.get(index, self._tasks[index].folder)

    def reusable(self, index: int) -> Record | CestError | None:
        """An outcome that is up to date, from the last run or from one that was stopped."""
        if record := replace(self._tasks[index], folder=self.files_of(index)).current_record():
            return record
        record = self.pending(index).current_record()
        return record and self.take(index, record)

    def take(self, index: int, outcome: Record | CestError) -> Record | CestError:
        """The outcome of a pending task, or why its files cannot take their place."""
        task, pending = self._tasks[index], self.pending(index).folder
        if isinstance(outcome, CestError):
            with suppress(OSError):
                pending.rmdir()
            return outcome
        if index not in self.earlier and not task.folder.exists():
            with self._writing():
                pending.rename(task.folder)
            return outcome
        if index in self.earlier or not (task.folder / RECORD).exists():
            try:
                inputs, overwrite = self.inputs, task.overwrite
                require_replaceable(
                    self.files_of(index), pending, inputs=inputs, overwrite=overwrite
                )
            except CestError as refusal:
                return refusal
        self._waiting.add(index)
        return outcome

    def prepare(self, tables: Iterable[str]) -> None:
        """Copy these of the study's earlier files aside, and see that leftovers can follow."""
        with self._writing(self._aside.parent):
            for name in tables:
                (self._aside / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self._out / name, self._aside / name)
            if self.leftovers:
                self._aside.mkdir(parents=True, exist_ok=True)

    def settle(self) -> None:
        """Give each scan's results their place, and leave no others."""
        with self._writing():
            for folder in self.leftovers:
                self._set_aside(folder)
            # In two steps, as subjects may have swapped their names.
            moving = {
                index: folder.rename(self._out / f".moving-{secrets.token_hex(4)}")
                for index, folder in self.earlier.items()
                if folder != self._tasks[index].folder
            }
            for index, folder in moving.items():
                folder.rename(self._tasks[index].folder)
            for index in self._waiting:
                self._publish(self.pending(index).folder, self._tasks[index])
            for folder in self._out.glob(f"{_PENDING}*"):
                shutil.rmtree(folder, ignore_errors=True)

    def _match(self, study: Study, found: list[Path]) -> dict[int, Path]:
        """A scan's results are known by its settings, which name its files; else by its name."""
        free = {folder: (r := read_record(folder)) and r.settings_key for folder in found}
        earlier = {}
        for index, task in enumerate(self._tasks):
            same = [folder for folder, key in free.items() if key == task.settings_key]
            is_foreign = task.folder.exists() and not (task.folder / RECORD).exists()
            if task.folder in same or self._is_among_data or is_foreign:
                same = [folder for folder in same if folder == task.folder]
            if same:
                earlier[index] = same[0]
                del free[same[0]]
        for index, (row, task) in enumerate(zip(study.rows, self._tasks, strict=True)):
            if index not in earlier and task.folder in free and not row.excluded:
                earlier[index] = task.folder
        return earlier

    @cached_property
    def _aside(self) -> Path:
        return (
            self._out.parent / f"{self._out.name}-earlier" / f"{datetime.now():%Y-%m-%d-%H%M%S-%f}"
        )

    def _set_aside(self, folder: Path) -> None:
        if not self._is_among_data:
            shutil.move(folder, self._aside / folder.name)
            return
        for name in (*exported_files(folder), MANIFEST, *STUDY_FILES):
            if (file := folder / name).exists() and file not in self.inputs:
                target = self._aside / file.relative_to(self._out)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.move(file, target)
        for emptied in (*folder.glob("*/"), folder):
            with suppress(OSError):
                emptied.rmdir()

    def _publish(self, pending: Path, task: ScanTask) -> None:
        with replacing_results(
            task.folder, inputs=self.inputs, overwrite=task.overwrite
        ) as staging:
            for name in exported_files(pending):
                (staging / name).parent.mkdir(exist_ok=True)
                (pending / name).replace(staging / name)
        for name in STUDY_FILES:
            (pending / name).replace(task.folder / name)

    @contextmanager
    def _writing(self, folder: Path | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise cannot_write(folder or self._out, error) from error
