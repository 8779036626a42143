"""One scan of a study: the task that a worker runs, and the files that it leaves."""

import hashlib
import logging
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from napari_cest.correct.normalize import ALREADY_NORMALISED
from napari_cest.data.errors import CestError
from napari_cest.data.options import words
from napari_cest.data.series import Note
from napari_cest.io.atomic import atomic_path
from napari_cest.io.folder_export import exported_digests
from napari_cest.pipeline.analysis import analyse
from napari_cest.pipeline.recipe import Display, Recipe
from napari_cest.pipeline.recipe_file import input_roles, recipe_toml
from napari_cest.pipeline.regions import measure
from napari_cest.pipeline.work import Work
from napari_cest.report.export import export
from napari_cest.study.cluster import fault_text
from napari_cest.study.inputs import checksums
from napari_cest.study.record import FORMAT_VERSION, Record, data_key, protocol_of, region_curves
from napari_cest.study.sheet import quality_sheet, telling_slice
from napari_cest.study.study import Study

RECORD, _SLICE, _SHEET = "study_record.json", "study_slice.npz", "study_sheet.png"
STUDY_FILES = _SLICE, _SHEET, RECORD  # the record is written last, and vouches for the rest
_DRAWING = Lock()  # matplotlib's settings are global, and a worker may have several threads


@dataclass(frozen=True)
class ScanTask:
    """Calling it analyses the scan into ``folder``. ``compare`` lists further denoisers."""

    recipe: Recipe
    folder: Path
    compare: tuple[str, ...] = ()
    figures: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    overwrite: bool = False
    keep_paths: bool = False

    @cached_property
    def settings_key(self) -> str:
        """The same for every folder of one study, so that a renamed scan finds its results."""
        outputs = self.compare, self.figures, self.formats, self.keep_paths
        release = version("napari-cest"), FORMAT_VERSION
        settings = recipe_toml(self.recipe, self.folder.parent, keep_paths=True)
        return hashlib.sha256(f"{settings}{outputs}{release}".encode()).hexdigest()

    def current_record(self) -> Record | None:
        """The last run's record, if its settings and inputs hold and its files are all there."""
        record = read_record(self.folder)
        if record is None or record.settings_key != self.settings_key:
            return None
        if record.files_key != _files_key(self.folder):
            return None
        files = *exported_digests(self.folder), *STUDY_FILES
        is_whole = all((self.folder / name).exists() for name in files)
        return record if is_whole and record.checksums == checksums(self.recipe) else None

    def __call__(self) -> Record | CestError:
        try:
            return self._analyse()
        except CestError as refusal:
            return CestError(str(refusal))  # without its traceback, which holds the images
        except Exception as fault:
            logging.getLogger(__name__).exception("A scan failed")
            return CestError(f"Unexpected {fault_text(fault)}. The terminal has the details.")

    def _analyse(self) -> Record:
        recipe, work = self.recipe, Work()
        digests = checksums(recipe)  # first, so that a change during the run shows next time
        analysis = analyse(recipe, work=work)
        labels, notes = analysis.loaded.door.labels(recipe.rois) if recipe.rois else (None, ())
        regions = measure(analysis.z, analysis.maps, labels, *notes)
        stats = {"": regions.stats}
        for name in self.compare:
            try:
                other = analyse(recipe.replace(denoise=name, uncertainty=False), work=work)
                stats[name] = measure(other.z, other.maps, labels).stats
            except CestError as refusal:
                notes += (Note(f"This scan is in no test with {name}: {refusal}", warning=True),)
        found = telling_slice(analysis, regions)
        with _DRAWING:
            sheet = quality_sheet(analysis, regions, found)
            export(
                analysis,
                regions,
                self.folder,
                figures=self.figures,
                formats=self.formats,
                overview=None if self.figures else sheet,
                overwrite=self.overwrite,
                keep_paths=self.keep_paths,
            )
        np.savez(self.folder / _SLICE, allow_pickle=False, **found)
        (self.folder / _SHEET).write_bytes(sheet)
        fit = analysis.quantified.fit
        record = Record(
            settings_key=self.settings_key,
            checksums=digests,
            files_key=_files_key(self.folder),
            data_key=data_key(analysis),
            stats=stats,
            titles={name: image.title for name, image in analysis.maps.items()},
            formulas={name: image.formula for name, image in analysis.maps.items()},
            kinds={name: image.kind for name, image in analysis.maps.items()},
            sentences=[applied.sentence for applied in analysis.quantified.applied.values()],
            was_divided=analysis.loaded.normalization.reference != ALREADY_NORMALISED,
            curves=region_curves(analysis, regions),
            protocol=protocol_of(analysis),
            quality=analysis.headlines,
            failed_fraction=float(fit.failed.mean()) if fit else 0.0,
            notes=list(dict.fromkeys((*analysis.notes, *regions.notes, *notes))),
        )
        exported = record.without_names(input_roles(recipe))
        with atomic_path(self.folder / RECORD) as temporary:
            temporary.write_text(exported.model_dump_json(), encoding="utf-8")
        return record


def scan_tasks(study: Study, out: Path, **outputs: Any) -> list[ScanTask]:
    """A task for each row. ``outputs`` are the fields of ``ScanTask`` that say what is written."""
    compare = tuple(name for name in words(study.options.compare) if name != study.denoiser)
    # Only a scan's own figures depend on the display, so without them it must cause no rerun.
    display = {} if outputs.get("figures") else dict(Display())
    return [
        ScanTask(study.recipe_of(row).replace(**display), out / folder, compare, **outputs)
        for row, folder in zip(study.rows, study.folders, strict=True)
    ]


def read_record(folder: Path) -> Record | None:
    try:
        return Record.model_validate_json((folder / RECORD).read_bytes())
    except (OSError, ValueError):
        return None


def read_slice(folder: Path, name: str) -> dict[str, np.ndarray]:
    """The scan's ``telling_slice``, with only one of its maps."""
    with np.load(folder / _SLICE, allow_pickle=False) as saved:
        return {key: saved[key] for key in (f"map_{name}", "labels", "voxel_mm", "sides")}


def read_sheet(folder: Path) -> bytes:
    """The scan's ``quality_sheet``."""
    return (folder / _SHEET).read_bytes()


def _files_key(folder: Path) -> str:
    return hashlib.sha256(repr(sorted(exported_digests(folder).items())).encode()).hexdigest()
