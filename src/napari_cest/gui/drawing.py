"""The regions of the open scan. They are saved as they are drawn, so none is ever lost."""

import hashlib
from pathlib import Path

import numpy as np
from platformdirs import user_data_path
from qtpy.QtCore import QObject, Signal

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import Note
from napari_cest.gui.session import Session
from napari_cest.io.door import read_labels
from napari_cest.io.nifti_export import write_nifti


class Drawing(QObject):
    """``labels`` lie on the series' grid. ``source`` is the file they still equal, if any."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.labels: np.ndarray | None = None
        self.geometry: Geometry | None = None
        self.source: str | None = None
        self.notes: tuple[Note, ...] = ()
        self._backup = Path()
        session.scan_closing.connect(self._forget)
        session.results_changed.connect(self._follow_scan)

    def edit(self, labels: np.ndarray) -> None:
        if self.geometry is None or np.array_equal(labels, self.labels):  # type: ignore[arg-type]
            return
        self.labels, self.source, self.notes = np.array(labels, np.uint8, order="C"), None, ()
        try:
            write_nifti(self._backup, self.labels, self.geometry)
        except CestError as refusal:
            self.notes = (Note(f"These regions have no backup, so save them. {refusal}", True),)
        self.changed.emit()

    def load(self, source: str) -> None:
        """Take the regions from a file. Raises ``CestError`` if it does not fit the scan."""
        if self.geometry is not None:
            self.labels, self.notes = read_labels(source, self.geometry)
            self.source = source
            self.changed.emit()

    def _forget(self) -> None:
        self.labels = self.geometry = self.source = None
        self.notes = ()
        self.changed.emit()

    def _follow_scan(self) -> None:
        loaded = self._session.loaded
        if loaded is None or (self.geometry and self.geometry.shape == loaded.z.geometry.shape):
            return
        self.geometry = loaded.z.geometry
        self.labels = np.zeros(self.geometry.shape, np.uint8)
        self._backup = _backup_of(loaded.raw.values)
        try:
            if self._session.recipe.rois:
                self.load(self._session.recipe.rois)
            elif self._backup.exists():
                self.labels, _ = read_labels(self._backup, self.geometry)
                restored = Note("These are the regions that were last drawn on this scan.")
                self.notes = (restored,) if self.labels.any() else ()
        except CestError as refusal:
            self.notes = (Note(str(refusal), warning=True),)
        self.changed.emit()


def _backup_of(frames: np.ndarray) -> Path:
    """Named by content: the backup follows a moved scan, and holds no file or patient name.

    A blank frame, or an S0 that was divided by itself, would be the same in other scans.
    """
    telling = next((frame for frame in frames if len(np.unique(frame)) > 3), frames)
    key = hashlib.sha256(telling.tobytes()).hexdigest()[:32]
    return user_data_path("napari-cest", False) / "regions" / f"{key}.nii.gz"
