"""Backups of what is drawn on a scan, in the user's data folder. None is ever deleted."""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from platformdirs import user_data_path
from pydantic import AwareDatetime, BaseModel, Field

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.atomic import atomic_path
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import read_scan

_SMALL_LOSS = 0.25  # a stroke that takes more of a region away leaves the last version as it is


class Backup(BaseModel):
    """One version of a drawing.

    Attributes
    ----------
    file
        Its image in the backup folder. Empty where the user went back to what the inputs give.
    source
        In place of ``file``: an input or a project's drawing that was drawn over.
    content
        The ``digest`` of its voxels.
    project
        The name of the project that it belongs to, if any.
    returns_for
        The ``digest`` of each drawing that it takes the place of when the scan is opened.
    """

    saved: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    file: str = ""
    source: str = ""
    content: str = ""
    voxels: int = 0
    project: str = ""
    returns_for: tuple[str, ...] = ()


def digest(values: np.ndarray) -> str:
    """A name for an array's content."""
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()[:32]


def backup_folder(kind: str) -> Path:
    """Where the backups of ``regions`` or ``masks`` lie."""
    return user_data_path("napari-cest", False) / kind


class Backups:
    """The versions of the open scan's ``regions`` or ``masks``, newest first.

    They are filed under the scan's ``frame_digests``: they follow a moved scan, whatever its
    settings. Strokes share a version until the scan is closed or ``start_version`` is called.
    ``failure`` says why the last one could not be written.
    """

    def __init__(self, kind: str, frame_digests: Sequence[str], geometry: Geometry) -> None:
        self._folder, self._geometry = backup_folder(kind), geometry
        scan = repr((tuple(frame_digests), geometry.shape, geometry.file_axes))
        self._scan_key = hashlib.sha256(scan.encode()).hexdigest()[:32]
        self._versions: dict[str, Backup] = {}
        self._in_use: Backup | None = None
        self.returns_for: tuple[str, ...] = ()
        self.failure: str | None = None
        self.start_version()
        self.look_again()

    def look_again(self) -> None:
        """Find the versions on disk, to which other windows add."""
        for file in self._folder.glob(f"{self._scan_key}-*.backup.json"):
            with suppress(OSError, ValueError):
                name = file.name.removesuffix(".backup.json")
                self._versions[name] = Backup.model_validate_json(file.read_bytes())

    def add_plain_images(self, files: Iterable[Path]) -> None:
        """Offer images that have no record of where they were drawn."""
        for file in files:
            with suppress(OSError, CestError):
                saved = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                backup = Backup(saved=saved, file=file.name)
                self._versions[file.name] = _described(backup, self.read(backup))

    def others(self, shown: np.ndarray) -> list[Backup]:
        """Each version that could take the place of ``shown``, once."""
        found: dict[str, Backup] = {}
        for backup in self._newest_first():
            if backup.voxels or backup.source:
                found.setdefault(backup.content or backup.source, backup)
        found.pop(digest(shown), None)
        return list(found.values())

    def offer(self, shown: np.ndarray, project: str) -> Backup | None:
        """The last version, if it is not shown and may be missed."""
        last = next((backup for backup in self._newest_first() if not backup.source), None)
        if last is None or not last.voxels or last.content == digest(shown):
            return None
        return last if last.project == project or not shown.any() else None

    def resume(self, given: np.ndarray) -> np.ndarray | None:
        """What was last made of ``given``, unless that was discarded or went into a project."""
        start = digest(given)
        last = next((b for b in self._newest_first() if start in b.returns_for), None)
        if last is None or last.project or not last.file or last.content == start:
            return None
        values = self.read(last)
        self._in_use, self.returns_for = last, last.returns_for
        return values

    def read(self, backup: Backup) -> np.ndarray:
        """Voxel by voxel: it was drawn on these very voxels, whatever their header says now."""
        scan = read_scan(self._folder / backup.file)
        values = scan.geometry.to_file(scan.frames[0]).transpose(self._geometry.file_axes)
        if values.shape != self._geometry.shape:
            raise CestError(f"The backup “{backup.file}” does not fit this scan. Choose another.")
        return np.array(values, np.uint8, order="C")

    def start_version(self) -> None:
        """Leave what was kept so far as it is."""
        self._name = self._new_name()
        self._kept: np.ndarray | None = None

    def keep(self, values: np.ndarray, project: str) -> None:
        """Back up the drawing as it is now."""
        if self._kept is not None and _loses_much(self._kept, values):
            self.start_version()
        backup = self._new_backup(project, file=f"{self._name}.nii.gz")
        with self._noting_failure():
            write_nifti(self._folder / backup.file, values, self._geometry)
            self._in_use, self._kept = _described(backup, values), values
            self._record(self._name, self._in_use)

    def keep_source(self, source: str, values: np.ndarray | None) -> None:
        """Remember a file that is drawn over. ``values`` is ``None`` if it could not be read."""
        backup = Backup(source=str(Path(source).absolute()))
        if values is not None:
            backup = _described(backup, values)
        with self._noting_failure():
            self._record(self._new_name(), backup)

    def discard(self, project: str) -> None:
        """The drawing is no longer wanted, so it does not return by itself."""
        self._in_use = None
        self.start_version()
        with self._noting_failure():
            self._record(self._new_name(), self._new_backup(project))

    def hand_over(self, project: str) -> None:
        """The drawing now belongs to ``project``, so it does not return by itself."""
        self.start_version()
        if self._in_use is not None:
            changes = {"project": project, "saved": datetime.now(UTC)}
            with self._noting_failure():
                self._record(self._new_name(), self._in_use.model_copy(update=changes))

    def _newest_first(self) -> list[Backup]:
        return sorted(self._versions.values(), key=lambda backup: backup.saved)[::-1]

    def _new_name(self) -> str:
        return f"{self._scan_key}-{secrets.token_hex(6)}"

    def _new_backup(self, project: str, file: str = "") -> Backup:
        return Backup(file=file, project=project, returns_for=() if project else self.returns_for)

    def _record(self, name: str, backup: Backup) -> None:
        with atomic_path(self._folder / f"{name}.backup.json") as temporary:
            temporary.write_text(backup.model_dump_json(), encoding="utf-8")
        self._versions[name] = backup

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        """A full disk must not stop the drawing."""
        try:
            yield
        except CestError as refusal:
            self.failure = str(refusal)
        else:
            self.failure = None


def _described(backup: Backup, values: np.ndarray) -> Backup:
    facts = {"content": digest(values), "voxels": int(np.count_nonzero(values))}
    return backup.model_copy(update=facts)


def _loses_much(before: np.ndarray, after: np.ndarray) -> bool:
    drawn = before > 0
    had = np.bincount(before[drawn])
    lost = np.bincount(before[drawn & (before != after)], minlength=len(had))
    return bool((lost > _SMALL_LOSS * had).any())
