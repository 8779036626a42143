"""Projects: a scan or a study as one TOML file, with what was drawn in a folder beside it."""

import hashlib
import os
import re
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
from napari_cest.data.tomlfile import read_versioned_toml, without_none
from napari_cest.io.atomic import atomic_path
from napari_cest.io.door import read_labels
from napari_cest.io.folder_export import is_handmade
from napari_cest.io.nifti_export import write_nifti
from napari_cest.pipeline.recipe import Recipe
from napari_cest.roi.mirror import Midline
from napari_cest.study.inputs import (
    UNREADABLE,
    changed_inputs,
    checksums,
    located,
    renewed,
    with_paths,
)
from napari_cest.study.options import StudyOptions
from napari_cest.study.study import Row, Study

SUFFIX = ".cest-project"
FORMAT_VERSION = 1
Kind = Literal["scan", "study"]
_DRAWN_FILE = re.compile(r"(rois|mask)-[0-9a-f]{16}\.nii\.gz")
_AS_IN_ROW = {"subject", "group", "condition", "excluded", "repeat", "checksums"}


class _SavedScan(Options):
    subject: str
    group: str = ""
    condition: str = ""
    excluded: str = ""
    repeat: str = ""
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


def real_path(path: str | Path) -> Path:
    """One spelling for a file, however it was reached: by ``~``, ``..`` or a link."""
    return Path(os.path.realpath(Path(path).expanduser()))


def read_project(path: str | Path) -> tuple[Study, Kind]:
    """Open a project. Inputs are looked for from where it is, and then from where it was saved.

    Parameters
    ----------
    path
        A ``.cest-project`` file.

    Returns
    -------
    study, kind
        The kind is ``"study"``, or ``"scan"`` for a study of one row that was saved as a scan.

    Examples
    --------
    >>> study, kind = nc.read_project("rats.cest-project")
    >>> kind
    'study'
    """
    path = real_path(path)
    content = read_versioned_toml(path, kind="project", version=FORMAT_VERSION)
    saved = _SavedProject.parse(content, source=f"“{path}”")

    def settings(values: dict[str, Any]) -> dict[str, Any]:
        typed = Recipe.parse_given(values, source=f"“{path}”")
        return Recipe.parse_given(located(typed, path.parent, path.parent / saved.saved_in))

    def row(scan: _SavedScan) -> Row:
        own = settings(dict.fromkeys(scan.unset) | scan.settings)
        midline = Midline(*scan.midline) if scan.midline else None
        return Row(settings=own, midline=midline, **scan.model_dump(include=_AS_IN_ROW))

    rows = tuple(map(row, saved.scans))
    if saved.kind == "scan" and len(rows) != 1:
        raise CestError(f"“{path}” is the project of one scan, but lists {len(rows)}. Restore it.")
    return Study(rows, Recipe.parse(settings(saved.recipe)), saved.statistics), saved.kind


def save_project(study: Study, path: str | Path, *, kind: Kind = "study") -> Study:
    """Write a project. Its drawings go first, named by content, so a kill leaves a whole version.

    Parameters
    ----------
    path
        It ends in ``.cest-project``.

    Returns
    -------
    Study
        With its drawings in their new place.

    Examples
    --------
    >>> study = nc.save_project(nc.study_from_table("rats/study.csv"), "copy.cest-project")
    """
    if not is_project(path):
        raise CestError(f"Cannot save “{Path(path).name}” as a project. End its name in {SUFFIX}.")
    path = real_path(path)
    folder = _drawn_folder(path)
    study = replace(study, rows=tuple(_with_own_drawings(row, folder) for row in study.rows))

    def relative(text: str, is_path: bool) -> str:
        is_file = is_path or os.path.isfile(text)  # noqa: PTH113 - never raises
        return _relative(text, path.parent) if is_file else text

    def saved(row: Row) -> _SavedScan:
        return _SavedScan(
            **{name: getattr(row, name) for name in _AS_IN_ROW},
            midline=(row.midline.start, row.midline.end) if row.midline else None,
            settings=with_paths(row.settings, relative),
            unset=tuple(name for name, value in row.settings.items() if value is None),
        )

    project = _SavedProject(
        recipe=with_paths(study.recipe.model_dump(exclude_none=True), relative),
        statistics=study.options,
        scans=tuple(map(saved, study.rows)),
    )
    content = without_none(to_jsonable_python(project.model_dump(exclude_defaults=True)))
    head = {"format_version": FORMAT_VERSION, "kind": kind, "saved_in": str(path.parent)}
    with atomic_path(path) as temporary:
        temporary.write_text(tomli_w.dumps(head | content), encoding="utf-8")
    return study


def save_drawing(project: Path, kind: str, values: np.ndarray, geometry: Geometry) -> str:
    """Store ``rois`` or a ``mask`` for a project, and return the path for the scan's settings.

    No file is ever replaced or deleted: a copy of the project, or another window, may name it.
    """
    grid = repr((geometry.shape, geometry.affine.tolist(), geometry.oriented, geometry.file_axes))
    digest = hashlib.sha256(values.astype(np.uint8).tobytes() + grid.encode())
    while (path := _drawn_folder(project) / f"{kind}-{digest.hexdigest()[:16]}.nii.gz").exists():
        with suppress(CestError):
            if np.array_equal(read_labels(path, geometry)[0], values):
                return str(path)
        digest.update(b"+")  # that file is damaged, or was edited in another program
    write_nifti(path, values, geometry)
    return str(path)


def is_drawing(source: str | None) -> bool:
    """Whether this file was drawn in a project, and so goes along when that is saved anew."""
    return bool(_DRAWN_FILE.fullmatch(Path(source or "").name))


def check_inputs(
    study: Study, *, progress: Progress = no_progress
) -> tuple[Study, list[list[str]]]:
    """The study with checksums for inputs that had none, and each row's changed inputs."""
    rows, changes = [], []
    for done, row in enumerate(study.rows):
        progress(done / len(study.rows))
        now = checksums(study.recipe_of(row))
        stored = renewed(row.checksums, study.recipe_of(row))
        changes.append(changed_inputs(stored, now))
        kept = {name: stored.get(name, digest) for name, digest in now.items()}
        rows.append(replace(row, checksums={n: d for n, d in kept.items() if d != UNREADABLE}))
    return replace(study, rows=tuple(rows)), changes


def change_note(row: Row, changed: list[str]) -> Note:
    text = (
        f"Missing, or changed since the project was saved, for {row.title}: {', '.join(changed)}."
    )
    return Note(text, warning=True)


def _drawn_folder(project: Path) -> Path:
    project = real_path(project)
    return project.with_name(f"{project.stem}-drawn")


def _relative(source: str, folder: Path) -> str:
    """The shortest way from ``folder``, as that is the likeliest to move along with it."""
    typed = Path(source).absolute()
    spellings = typed, real_path(typed.parent) / typed.name
    ways = [Path(os.path.relpath(p, folder)) for p in spellings if p.drive == folder.drive]
    return min(ways, key=lambda way: way.parts.count("..")).as_posix() if ways else source


def _with_own_drawings(row: Row, folder: Path) -> Row:
    settings = dict(row.settings)
    for kind in ("rois", "mask"):
        source = Path(settings.get(kind) or "")
        is_foreign = is_drawing(source.name) and source.parent != folder
        if (is_foreign or is_handmade(settings.get(kind))) and source.exists():
            settings[kind] = str(_copy_drawing(kind, source, folder))
    return replace(row, settings=settings)


def _copy_drawing(kind: str, source: Path, folder: Path) -> Path:
    try:
        content, target = source.read_bytes(), folder / source.name
        is_edited = target.exists() and target.read_bytes() != content  # in another program
        if is_edited or not is_drawing(source.name):
            target = folder / f"{kind}-{hashlib.sha256(content).hexdigest()[:16]}.nii.gz"
    except OSError as error:
        raise CestError(f"Cannot copy a drawing: “{error}”. Check that you may read it.") from None
    if not target.exists():
        with atomic_path(target) as temporary:
            temporary.write_bytes(content)
    return target
