"""The regions of the open scan. They are backed up as they are drawn, so none is ever lost."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import Note
from napari_cest.gui.backups import Backup, Backups, backup_folder, digest
from napari_cest.gui.session import Session
from napari_cest.io.door import Door


class Drawing(QObject):
    """``labels`` lie on the series' grid. ``source`` is the file they stand for, until edited.

    If that file ``is_unreadable``, the labels are empty and ``notes`` say why.
    ``edited`` follows only what the user does, and gives the labels as they were before.
    ``asked`` announces a ``question`` on how to place a file, which is read once it is answered.
    """

    changed = Signal()
    edited = Signal(object)
    asked = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.labels: np.ndarray | None = None
        self.geometry: Geometry | None = None
        self.source: str | None = None
        self.is_unreadable = False
        self.notes: tuple[Note, ...] = ()
        self.backups: Backups | None = None
        self._opened_with = ""  # the digest of the regions that the inputs give
        self._door: Door | None = None
        self.question: CestError | None = None
        self._after_answer: Callable[[], None] = self._read_again
        session.recipe_changed.connect(self._follow_answer)
        session.scan_closing.connect(self._forget)
        session.results_changed.connect(self._follow_scan)

    def edit(self, labels: np.ndarray) -> None:
        if self.labels is not None and not np.array_equal(labels, self.labels):
            self._replace(np.array(labels, np.uint8, order="C"))

    def clear(self) -> None:
        """Remove all regions, and let go of a file that could not be read."""
        if self.labels is not None and self.backups and (self.source or self.labels.any()):
            self.backups.discard(self._session.project)  # also as an edit of an imported file
            self.backups.returns_for = (self._opened_with,)
            self._replace(np.zeros_like(self.labels))

    def load(self, source: str) -> None:
        """Take the regions from a file. Raises ``CestError`` if it does not fit the scan."""
        if self.geometry is None or self.backups is None:  # the scan is still being read
            self._session.change(rois=source)
            return
        if source != self.source:
            self.question = None
            self._session.change(**self._session.recipe.without_answers("rois"))
        self._load(source)

    def _load(self, source: str) -> None:
        assert self.backups is not None
        try:
            labels, notes = self._read(source)
        except CestError as refusal:
            if not refusal.answers:
                raise
            self._ask(refusal, partial(self._load, source))
            return
        self.backups.start_version()
        self.backups.returns_for = self._opened_with, digest(labels)
        self._replace(labels, source, notes)

    def restore(self, backup: Backup) -> None:
        """Go back to an earlier version. The present one stays among the backups."""
        if backup.source:
            self.load(backup.source)
        elif self.backups:
            labels = self.backups.read(backup)
            self.backups.start_version()
            self.backups.returns_for = (self._opened_with,)
            self._replace(labels)

    def _replace(
        self, labels: np.ndarray, source: str | None = None, notes: tuple[Note, ...] = ()
    ) -> None:
        assert self.backups is not None
        before, self.question = self.labels, None
        if self.source:
            self.backups.keep_source(self.source, None if self.is_unreadable else before)
        self.backups.keep(labels, self._session.project)
        self.labels, self.source, self.notes, self.is_unreadable = labels, source, notes, False
        self.edited.emit(before)
        self.changed.emit()

    def _forget(self) -> None:
        self.labels = self.geometry = self.source = self.backups = self.question = None
        self.notes, self.is_unreadable, self._opened_with = (), False, ""
        self.changed.emit()

    def _follow_scan(self) -> None:
        session, loaded = self._session, self._session.loaded
        if loaded is None or (self.geometry and self.geometry.shape == loaded.z.geometry.shape):
            return
        self.geometry, self.source = loaded.z.geometry, session.recipe.rois
        self._door, question = loaded.door, None
        self.labels = np.zeros(self.geometry.shape, np.uint8)
        self.backups = Backups("regions", session.frame_digests, self.geometry)
        # Release 0.2.0 named its one backup after whichever frame then came first.
        plain = [backup_folder("regions") / f"{name}.nii.gz" for name in session.frame_digests]
        self.backups.add_plain_images({*plain, _backup_of(loaded.raw.values)})
        try:
            if self.source:
                self.labels, self.notes = self._read(self.source)
            self._opened_with = digest(self.labels)
            self.backups.returns_for = (self._opened_with,)
            if session.resumes_drawing:
                self._resume(self.backups.resume(self.labels))
        except CestError as refusal:
            self.is_unreadable = not self._opened_with
            self.notes = (Note(str(refusal), warning=True),)
            question = refusal if refusal.answers else None
        self.changed.emit()
        if question:
            self._ask(question, self._read_again)

    def _read(self, source: str) -> tuple[np.ndarray, tuple[Note, ...]]:
        assert self._door is not None
        self._door = replace(self._door, match=self._session.recipe.match)
        return self._door.labels(source)

    def _ask(self, question: CestError, after_answer: Callable[[], None]) -> None:
        self.question, self._after_answer = question, after_answer
        self.asked.emit()

    def _follow_answer(self) -> None:
        if self.question and self._door and self._door.match != self._session.recipe.match:
            self.question = None
            self._after_answer()

    def _read_again(self) -> None:
        self.geometry, self.is_unreadable = None, False
        self._follow_scan()

    def _resume(self, labels: np.ndarray | None) -> None:
        if labels is None:
            return
        text = "These are the regions that were last drawn on this scan."
        if self.source:
            text = f"These are the regions of “{Path(self.source).name}” as they were last edited."
        self.labels, self.source, self.notes = labels, None, (Note(text),)


def _backup_of(frames: np.ndarray) -> Path:
    """Where release 0.2.0 kept the regions of these frames: it passed over blank ones."""
    telling = next((frame for frame in frames if len(np.unique(frame)) > 3), frames)
    return backup_folder("regions") / f"{digest(telling)}.nii.gz"
