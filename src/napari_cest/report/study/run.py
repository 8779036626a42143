"""A whole study, from its table to its report: the API's ``run_study``, and the command's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.progress import thread_count
from napari_cest.data.series import Note
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.io.folder_export import replacing_results
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import input_paths, read_recipe, recipe_toml
from napari_cest.pipeline.study.cluster import connect, run_tasks
from napari_cest.pipeline.study.inputs import changed_inputs, located
from napari_cest.pipeline.study.options import StudyOptions, listed
from napari_cest.pipeline.study.project import change_note, is_project, read_project
from napari_cest.pipeline.study.record import Record
from napari_cest.pipeline.study.study import Study
from napari_cest.pipeline.study.table import study_from_table
from napari_cest.pipeline.work import StageProgress
from napari_cest.report.export import check_formats
from napari_cest.report.figures import FIGURE_FORMATS
from napari_cest.report.study.figures import study_figures
from napari_cest.report.study.html import write_report
from napari_cest.report.study.results import ScanResult, StudyResult
from napari_cest.report.study.scan import ScanTask, scan_tasks
from napari_cest.report.study.tables import write_tables

_SHARE_OF_SCANS = 0.9
_MOST_WORKERS = 256


def run_study(
    table: Study | str | Path,
    *,
    out: str | Path,
    recipe: Recipe | str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    figures: Sequence[str] = FIGURE_FORMATS,
    scan_figures: bool = False,
    formats: Sequence[str] = (),
    overwrite: bool = False,
    progress: StageProgress | None = None,
    **options: Any,
) -> StudyResult:
    """Analyse every scan of a table or project, test across subjects, and write it all to ``out``.

    A scan that fails is listed in the result's ``failed``, and costs no other. Scans whose
    settings and inputs are as in the last run into ``out`` are not analysed again.

    Parameters
    ----------
    workers
        Processes of the local cluster; by default one for each core. With 0, this process
        does the work.
    scheduler
        The address of a dask scheduler to use instead.
    scan_figures
        Also draw each scan's own figures, which takes several times longer than its analysis.
    options
        Fields of ``Recipe`` and ``StudyOptions``. They override ``recipe``, and the table's
        columns override them.
    """
    check_formats(figures, formats)
    if workers is not None and (scheduler or not 0 <= workers <= _MOST_WORKERS):
        raise CestError(f"Give 0 to {_MOST_WORKERS} workers, or a scheduler, which has its own.")
    study, out = _study(table, recipe, options), Path(out).expanduser().absolute()
    report = progress or (lambda label, fraction: None)
    tasks = scan_tasks(
        study, out, figures=figures if scan_figures else (), formats=formats, overwrite=overwrite
    )
    for name in () if scheduler else (study.recipe.denoise, *tasks[0].compare):
        if reason := DENOISERS[name].unavailable():
            raise CestError(reason)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CestError(
            f"Cannot write to {out}: {error.strerror}. Choose another folder."
        ) from None

    outcomes: dict[int, Record | CestError] = {}
    wanted = [index for index, row in enumerate(study.rows) if not row.excluded]
    for index in wanted:
        report("Looking for earlier results", 0.0)
        if record := tasks[index].current_record():
            outcomes[index] = record
    reused, stale = set(outcomes), [index for index in wanted if index not in outcomes]

    def show(threads: int) -> None:
        label = f"{len(outcomes)} of {len(wanted)} scans done" if threads else "Waiting for workers"
        report(label, _SHARE_OF_SCANS * len(outcomes) / len(wanted))

    for position, outcome in _outcomes([tasks[i] for i in stale], workers, scheduler, show):
        outcomes[stale[position]] = outcome
    scans = tuple(
        ScanResult(row, task.folder, outcomes.get(index), index in reused)
        for index, (row, task) in enumerate(zip(study.rows, tasks, strict=True))
    )
    result = StudyResult(replace(study, notes=(*study.notes, *_changes(scans))), scans)
    inputs = [path for task in tasks for path in input_paths(task.recipe)]
    inputs += [] if isinstance(table, Study) else [Path(table).expanduser().resolve()]
    with replacing_results(out, kind="study", inputs=set(inputs), overwrite=overwrite) as staging:
        report("Writing the tables", _SHARE_OF_SCANS)
        write_tables(staging, result)
        (staging / "recipe.toml").write_text(recipe_toml(study.recipe, out), encoding="utf-8")
        pictures = {}
        for name, files in study_figures(result, figures):
            report("Drawing the figures", (1 + _SHARE_OF_SCANS) / 2)
            pictures[name] = files["png"]
            for suffix in figures:
                (staging / "figures").mkdir(exist_ok=True)
                (staging / "figures" / f"{name}.{suffix}").write_bytes(files[suffix])
        write_report(staging / "report.html", result, pictures)
        report("Writing the report", 1.0)
    return result


def _study(
    source: Study | str | Path, saved: Recipe | str | Path | None, options: dict[str, Any]
) -> Study:
    if not isinstance(source, Study):
        source = read_project(source)[0] if is_project(source) else study_from_table(source)
    recipe, notes = source.recipe, source.notes
    if saved is not None:
        recipe = saved if isinstance(saved, Recipe) else read_recipe(saved)
        dropped = [
            name
            for name in recipe.own_to_scan()
            if name != "cest" and not all(row.settings.get(name) for row in source.rows)
        ]
        if dropped:
            text = f"Not taken from the recipe, where they describe one scan: {', '.join(dropped)}."
            notes += (Note(text),)
        recipe = recipe.for_scan("").replace(cest=None)
    own = {name: options.pop(name) for name in StudyOptions.model_fields if name in options}
    own = {name: ", ".join(v) if isinstance(v, list | tuple) else v for name, v in own.items()}
    recipe = recipe.replace(**options)
    recipe = recipe.replace(**located(dict(recipe), Path.cwd()))  # workers start elsewhere
    study = replace(source, recipe=recipe, options=source.options.replace(**own), notes=notes)
    for name in (recipe.denoise, *listed(study.options.compare)):
        if name not in DENOISERS:
            raise CestError(f"There is no denoiser {name!r}. Choose from: {', '.join(DENOISERS)}.")
    DENOISERS[recipe.denoise].options.parse(recipe.denoise_options, source="The denoiser's options")
    if all(row.excluded for row in study.rows):
        raise CestError("The study has no scan to analyse. Add one, or take one back in.")
    return study


def _outcomes(
    tasks: list[ScanTask], workers: int | None, scheduler: str | None, show: Callable[[int], None]
) -> Iterator[tuple[int, Record | CestError]]:
    if workers == 0 or not tasks:
        for index, task in enumerate(tasks):
            show(1)
            yield index, task()
        return
    show(0)
    with connect(workers=min(workers or thread_count(), len(tasks)), scheduler=scheduler) as client:
        yield from run_tasks(client, tasks, on_wait=show)


def _changes(scans: Sequence[ScanResult]) -> Iterator[Note]:
    for scan in scans:
        if scan.record and (changed := changed_inputs(scan.row.checksums, scan.record.checksums)):
            yield change_note(scan.row, changed)
