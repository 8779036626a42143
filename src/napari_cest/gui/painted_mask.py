"""Backs up the session's painted mask, and brings it back."""

from contextlib import suppress

import numpy as np
from qtpy.QtCore import QObject, Signal

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.gui.backups import Backup, Backups, digest
from napari_cest.gui.session import Session
from napari_cest.io.door import Door
from napari_cest.pipeline.loading import Loaded


class PaintedMask(QObject):
    """``edited`` follows only what the user does, and gives the mask as it was before."""

    changed = Signal()
    edited = Signal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._forget()
        session.scan_closing.connect(self._forget)
        session.scan_read.connect(self._follow_scan)
        session.recipe_changed.connect(self._follow_painting)

    @property
    def labels(self) -> np.ndarray | None:
        """The mask that was painted or given. It is empty while the mask is automatic."""
        return self._given if self._painted is None else self._painted

    def restore(self, backup: Backup) -> None:
        """Go back to an earlier version. The present one stays among the backups."""
        if self.backups is None or self.geometry is None:
            return
        if backup.source:
            mask, _ = Door(self.geometry, match=self._session.recipe.match).mask(backup.source)
        else:
            mask = self.backups.read(backup) > 0
        self.backups.start_version()
        self._session.paint_mask(mask)

    def _forget(self) -> None:
        self.backups: Backups | None = None
        self.geometry: Geometry | None = None
        self._source: str | None = None
        self._given: np.ndarray | None = None
        self._unpainted: np.ndarray | None = None
        self._painted: np.ndarray | None = None
        self.changed.emit()

    def _follow_scan(self, loaded: Loaded) -> None:
        session = self._session
        if session.painted_mask is not None:
            return
        self.geometry, self._unpainted = loaded.z.geometry, loaded.z.inside
        self._source = None if loaded.raw.mask is None else session.recipe.mask
        self._given = loaded.raw.mask if self._source else np.zeros_like(self._unpainted)
        assert self._given is not None
        is_new = self.backups is None
        self.backups = self.backups or Backups("masks", session.frame_digests, self.geometry)
        self.backups.returns_for = (digest(self._given),)
        if is_new and session.resumes_drawing:
            with suppress(CestError):  # it is still offered, and then says what is wrong
                last = self.backups.resume(self._given)
                if last is not None and last.any():
                    self._painted = last > 0
                    session.paint_mask(self._painted)
        self.changed.emit()

    def _follow_painting(self) -> None:
        session, painted = self._session, self._session.painted_mask
        if self.backups is None:
            return
        is_edited = painted is not self._painted
        if self._source and (is_edited or session.recipe.mask != self._source):
            self.backups.keep_source(self._source, self._given)
            self._source = None
        if not is_edited:
            return
        before = self._unpainted if self._painted is None else self._painted
        self._painted = painted
        if painted is None:
            self.backups.discard(session.project)
        else:
            self.backups.keep(painted, session.project)
        self.edited.emit(before)
        self.changed.emit()
