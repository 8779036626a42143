"""A study's project file, which other windows may have open too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from qtpy.QtCore import QLockFile

from napari_cest.data.errors import CestError
from napari_cest.study.merging import merged
from napari_cest.study.project import read_project, real_path, save_project
from napari_cest.study.study import Study

_PATIENCE_MS = 3000


class ProjectFile:
    """``saved`` is the study that this window last read or wrote there, if any."""

    def __init__(self, path: Path, saved: Study | None = None) -> None:
        self.path, self.saved = real_path(path), saved
        self._content = b""

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other windows from saving between ``merge`` and ``save``."""
        lock = QLockFile(str(self.path.with_name(f".{self.path.name}.lock")))
        # Where the folder allows no lock at all, saving says what is wrong.
        if not lock.tryLock(_PATIENCE_MS) and lock.error() == QLockFile.LockError.LockFailedError:
            raise CestError(f"Another window is saving “{self.path.name}”. Try again in a moment.")
        try:
            yield
        finally:
            lock.unlock()

    def merge(self, study: Study) -> tuple[Study, list[int | None]]:
        """``study`` with what other windows have saved, and where each of its rows is now."""
        unmoved: list[int | None] = list(range(len(study.rows)))
        if self.saved is None or (content := self._read()) == self._content:
            return study, unmoved
        theirs, _ = read_project(self.path)
        joined = merged(self.saved, study, theirs)
        self.saved, self._content = theirs, content
        return joined

    def save(self, study: Study) -> Study:
        """Write ``study`` if it changed, and return it with its drawings in this project."""
        saved = self.saved
        if saved is None or _stored(study) != _stored(saved):
            study = self.saved = save_project(study, self.path)
            self._content = self._read()
        return study

    def _read(self) -> bytes:
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise CestError(
                f"Nothing is saved, as “{self.path}” cannot be read: “{error.strerror}”. If it "
                "was moved, open it from its new place. Otherwise choose Study > Save project."
            ) from None


def _stored(study: Study) -> object:
    return study.rows, study.recipe, study.options
