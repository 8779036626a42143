"""Writing a study's results in place of the earlier ones, without losing any that it lacks."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from napari_cest.data.names import file_sha256
from napari_cest.data.series import Note
from napari_cest.io.folder_export import (
    exported_digests,
    exported_files,
    replacing_results,
)
from napari_cest.pipeline.recipe_file import recipe_toml
from napari_cest.pipeline.work import StageProgress
from napari_cest.study.folders import BESIDE, ScanFolders
from napari_cest.study.report.figures import study_figures
from napari_cest.study.report.html import write_report
from napari_cest.study.report.tables import STATUS, SUBJECTS, write_status, write_tables
from napari_cest.study.results import StudyResult

SHARE_OF_SCANS = 0.9
_KIND = "study"


@dataclass(frozen=True)
class StudyOutput:
    """``inputs`` are never replaced, and ``figures`` are the formats of the study's figures."""

    out: Path
    folders: ScanFolders
    inputs: Collection[Path]
    figures: Sequence[str]
    overwrite: bool
    keep_paths: bool

    def write(self, result: StudyResult, report: StageProgress) -> StudyResult:
        """Returns ``result`` with what became of the earlier results. ``report`` may cancel."""
        earlier = exported_digests(self.out, _KIND)
        if earlier and not result.analysed and (self.folders.earlier or self.folders.leftovers):
            result = replace(result, kept_earlier=True)
            self._write_status_alone(result, earlier)
            return result

        lacks_scans = bool(earlier) and any(scan.has_stale_files for scan in result.scans)
        notes = list(result.study.notes)
        if lacks_scans:
            notes.append(Note(f"The last tables and report with the failed scans are in {BESIDE}."))
        if self.folders.leftovers:
            notes.append(Note(f"Results that no scan uses any more were moved to {BESIDE}."))
        result = replace(result, study=replace(result.study, notes=tuple(notes)))
        with replacing_results(
            self.out, kind=_KIND, inputs=self.inputs, overwrite=self.overwrite
        ) as staging:
            self._write_all(staging, result, report)
            is_news = file_sha256(staging / SUBJECTS) != earlier.get(SUBJECTS)
            self.folders.prepare(exported_files(self.out, _KIND) if lacks_scans and is_news else ())
        self.folders.settle()
        return result

    def _write_all(self, folder: Path, result: StudyResult, report: StageProgress) -> None:
        scans = (replace(s, folder=self.folders.files_of(i)) for i, s in enumerate(result.scans))
        result = replace(result, scans=tuple(scans)).without_names()
        report("Writing the tables", SHARE_OF_SCANS)
        write_tables(folder, result)
        recipe = recipe_toml(result.study.recipe, self.out, keep_paths=self.keep_paths)
        (folder / "recipe.toml").write_text(recipe, encoding="utf-8")
        pictures = {}
        for name, files in study_figures(result, self.figures):
            report("Drawing the figures", (1 + SHARE_OF_SCANS) / 2)
            pictures[name] = files["png"]
            for suffix in self.figures:
                (folder / "figures").mkdir(exist_ok=True)
                (folder / "figures" / f"{name}.{suffix}").write_bytes(files[suffix])
        write_report(folder / "report.html", result, pictures)
        report("Writing the report", 1.0)

    def _write_status_alone(self, result: StudyResult, earlier: dict[str, str]) -> None:
        kept = [name for name in exported_files(self.out, _KIND) if name != STATUS]
        edited = [name for name in kept if file_sha256(self.out / name) != earlier[name]]
        with replacing_results(
            self.out, kind=_KIND, inputs=self.inputs, handmade=edited, overwrite=self.overwrite
        ) as staging:
            for name in kept:  # an export leaves the files that it would write alike
                (staging / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(self.out / name, staging / name)
            write_status(staging, result.without_names())
