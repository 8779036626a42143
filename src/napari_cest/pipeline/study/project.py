"""Projects: a scan or a study as one TOML file, with what was drawn in a folder beside it."""

import hashlib
import os
import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tomli_w
from pydantic_core import to_jsonable_python

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.options import Options
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import Note
from napari_cest.data.tomlfile import read_versioned_toml
from napari_cest.io.atomic import atomic_path
from napari_cest.io.nifti_export import write_nifti
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.study.inputs import (
    UNREADABLE,
    changed_inputs,
    checksums,
    located,
    with_paths,
)
from napari_cest.pipeline.study.options import StudyOptions
from napari_cest.pipeline.study.study import Row, Study
from napari_cest.roi.mirror import Midline

SUFFIX = ".cest-project"
FORMAT_VERSION = 1
Kind = Literal["scan", "study"]
_DRAWN_FILE = re.compile(r"(rois|mask)-[0-9a-f]{16}\.nii\.gz")


class _SavedScan(Options):
    subject: str
    group: str = ""
    condition: str = ""
    excluded: str = ""
    midline: tuple[tuple[float, float], tuple[float, float]] | None = None
    settings: dict[str, Any]
    unset: tuple[str, ...] = ()  # TOML has no way to write None
    checksums: dict[str, str] = {}  # noqa: RUF012 - pydantic copies it


class _SavedProject(Options):
    kind: Kind = "study"
    saved_in: str = ""
    recipe: dict[str, Any] = {}  # noqa: RUF012
    statistics: StudyOptions = StudyOptions()
    scans: tuple[_SavedScan, ...] = ()


def is_project(path: str | Path) -> bool:
    return str(path).lower().endswith(SUFFIX)


def read_project(path: str | Path) -> tuple[Study, Kind]:
    """Inputs are looked for from where the file is, and then from where it was saved."""
    path = Path(path).expanduser().absolute()
    content = read_versioned_toml(path, kind="project", version=FORMAT_VERSION)
    saved = _SavedProject.parse(content, source=str(path))

    def settings(values: dict[str, Any]) -> dict[str, Any]:
        Recipe.parse(values, source=str(path))
        parsed = Recipe.parse(located(values, path.parent, path.parent / saved.saved_in))
        return {name: getattr(parsed, name) for name in values}

    rows = tuple(
        Row(
            scan.subject,
            settings(dict.fromkeys(scan.unset) | scan.settings),
            scan.group,
            scan.condition,
            scan.excluded,
            Midline(*scan.midline) if scan.midline else None,
            scan.checksums,
        )
        for scan in saved.scans
    )
    if saved.kind == "scan" and len(rows) != 1:
        raise CestError(f"{path} is the project of one scan, but lists {len(rows)}. Restore it.")
    return Study(rows, Recipe.parse(settings(saved.recipe)), saved.statistics), saved.kind


def save_project(study: Study, path: str | Path, *, kind: Kind = "study") -> Study:
    """Write the project in one step, and return the study with its drawings in their new place.

    Drawings are named by their content and written first, so a kill leaves one whole version.
    """
    path = Path(path).expanduser().absolute()
    if not is_project(path):
        raise CestError(f"Cannot save {path.name} as a project. End its name in {SUFFIX}.")
    study = replace(study, rows=tuple(_with_own_drawings(row, path) for row in study.rows))

    def relative(text: str, is_path: bool) -> str:
        is_file = is_path or os.path.isfile(text)  # noqa: PTH113 - never raises
        if not is_file or Path(text).absolute().drive != path.drive:
            return text
        return Path(os.path.relpath(text, path.parent)).as_posix()

    def saved(row: Row) -> _SavedScan:
        return _SavedScan(
            **{name: getattr(row, name) for name in ("subject", "group", "condition", "excluded")},
            midline=(row.midline.start, row.midline.end) if row.midline else None,
            settings=with_paths(row.settings, relative),
            unset=tuple(name for name, value in row.settings.items() if value is None),
            checksums=dict(row.checksums),
        )

    project = _SavedProject(
        recipe=with_paths(study.recipe.model_dump(exclude_none=True), relative),
        statistics=study.options,
        scans=tuple(map(saved, study.rows)),
    )
    content = _without_none(to_jsonable_python(project.model_dump(exclude_defaults=True)))
    head = {"format_version": FORMAT_VERSION, "kind": kind, "saved_in": str(path.parent)}
    with atomic_path(path) as temporary:
        temporary.write_text(tomli_w.dumps(head | content), encoding="utf-8")
    return study


def save_drawing(project: Path, kind: str, values: np.ndarray, geometry: Geometry) -> str:
    """Store ``rois`` or a ``mask`` for a project, and return the path for the scan's settings."""
    grid = repr((geometry.shape, geometry.affine.tolist(), geometry.oriented, geometry.file_axes))
    name = hashlib.sha256(values.astype(np.uint8).tobytes() + grid.encode()).hexdigest()[:16]
    path = _drawn_folder(project) / f"{kind}-{name}.nii.gz"
    if not path.exists():
        write_nifti(path, values, geometry)
    return str(path)


def is_drawing(source: str | None) -> bool:
    """Whether a project holds this file, and so may delete it once it is drawn over."""
    return bool(_DRAWN_FILE.fullmatch(Path(source or "").name))


def remove_old_drawings(study: Study, project: Path) -> None:
    """Delete the earlier states of drawings, once ``study`` is saved."""
    used = {row.settings.get(kind) for row in study.rows for kind in ("rois", "mask")}
    for file in _drawn_folder(project).glob("*.nii.gz"):
        if is_drawing(file.name) and str(file) not in used:
            with suppress(OSError):
                file.unlink()


def check_inputs(
    study: Study, *, progress: Progress = no_progress
) -> tuple[Study, list[list[str]]]:
    """The study with checksums for inputs that had none, and each row's changed inputs."""
    rows, changes = [], []
    for done, row in enumerate(study.rows):
        progress(done / len(study.rows))
        now = checksums(study.recipe_of(row))
        changes.append(changed_inputs(row.checksums, now))
        kept = {name: row.checksums.get(name, digest) for name, digest in now.items()}
        rows.append(replace(row, checksums={n: d for n, d in kept.items() if d != UNREADABLE}))
    return replace(study, rows=tuple(rows)), changes


def change_note(row: Row, changed: list[str]) -> Note:
    text = (
        f"Missing, or changed since the project was saved, for {row.title}: {', '.join(changed)}."
    )
    return Note(text, warning=True)


def _drawn_folder(project: Path) -> Path:
    return project.absolute().with_name(f"{project.stem}-drawn")


def _with_own_drawings(row: Row, project: Path) -> Row:
    settings = dict(row.settings)
    for kind in ("rois", "mask"):
        source = Path(settings.get(kind) or "")
        target = _drawn_folder(project) / source.name
        if is_drawing(source.name) and source != target and source.exists():
            with atomic_path(target) as temporary:
                shutil.copyfile(source, temporary)
            settings[kind] = str(target)
    return replace(row, settings=settings)


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list) else value
