"""A whole study, from its table to its report: the API's ``run_study``, and the command's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.options import words
from napari_cest.data.progress import thread_count
from napari_cest.data.series import Note
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.pipeline.quantification import chosen_methods
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import read_recipe
from napari_cest.pipeline.work import StageProgress
from napari_cest.report.export import check_formats
from napari_cest.report.figures import FIGURE_FORMATS
from napari_cest.study.cluster import connect, run_tasks
from napari_cest.study.comparable import require_clear_design
from napari_cest.study.folders import ScanFolders
from napari_cest.study.inputs import changed_inputs, located, renewed
from napari_cest.study.options import StudyOptions
from napari_cest.study.output import SHARE_OF_SCANS, StudyOutput
from napari_cest.study.project import change_note, is_project, read_project
from napari_cest.study.record import Record
from napari_cest.study.results import ScanResult, StudyResult
from napari_cest.study.scan import ScanTask, scan_tasks
from napari_cest.study.study import Study, shared_part
from napari_cest.study.table import study_from_table

_MOST_WORKERS = 256


def run_study(
    table: Study | str | Path,
    *,
    out: str | Path,
    recipe: Recipe | str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    figures: str | Sequence[str] = FIGURE_FORMATS,
    scan_figures: bool = False,
    formats: str | Sequence[str] = (),
    overwrite: bool = False,
    keep_paths: bool = False,
    progress: StageProgress | None = None,
    **options: Any,
) -> StudyResult:
    """Analyse every scan of a table or project, test across subjects, and write it all to ``out``.

    A scan that fails is listed in the result's ``failed``, and costs no other. Scans whose
    settings and inputs are as in the last run into ``out`` are not analysed again. A run that is
    refused or cancelled, or in which every scan fails, keeps the earlier results.

    Parameters
    ----------
    workers
        Processes of the local cluster; by default one for each core. With 0, this process
        does the work.
    scheduler
        The address of a dask scheduler to use instead.
    figures
        The formats of the study's figures, like ``"png,svg"``, or ``"none"``.
    scan_figures
        Also draw each scan's own figures, which takes several times longer than its analysis.
    keep_paths
        Let the exported recipes hold the paths of the inputs, which may name patients.
    options
        Fields of ``Recipe`` and ``StudyOptions``. They override ``recipe``, and the table's
        columns override them.

    Returns
    -------
    StudyResult
        Its ``values`` have a row for each subject, region and map, and its ``tests`` one each.

    Examples
    --------
    >>> study = nc.run_study("rats/study.csv", out="rat-results", workers=0, figures="none")
    >>> study.main_maps
    ['apt_arex', 'noe_arex', 'mtrasym']
    """
    figures, formats = check_formats(figures, formats)
    if workers is not None and (scheduler or not 0 <= workers <= _MOST_WORKERS):
        raise CestError(f"Give 0 to {_MOST_WORKERS} workers, or a scheduler, which has its own.")
    study, out = _study(table, recipe, options), Path(out).expanduser().resolve()
    report = progress or (lambda label, fraction: None)
    writing = {"formats": formats, "overwrite": overwrite, "keep_paths": keep_paths}
    tasks = scan_tasks(study, out, figures=figures if scan_figures else (), **writing)
    for name in () if scheduler else (study.recipe.denoise, *tasks[0].compare):
        if reason := DENOISERS[name].unavailable():
            raise CestError(reason)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CestError(
            f"Cannot write to “{out}”: {error.strerror}. Choose another folder."
        ) from None

    folders = ScanFolders(out, study, tasks)
    outcomes: dict[int, Record | CestError] = {}
    wanted = [index for index, row in enumerate(study.rows) if not row.excluded]
    for index in wanted:
        report("Looking for earlier results", 0.0)
        if earlier := folders.reusable(index):
            outcomes[index] = earlier
    reused = {index for index in outcomes if isinstance(outcomes[index], Record)}
    stale = [index for index in wanted if index not in outcomes]

    def show(threads: int) -> None:
        label = f"{len(outcomes)} of {len(wanted)} scans done" if threads else "Waiting for workers"
        report(label, SHARE_OF_SCANS * len(outcomes) / len(wanted))

    for position, outcome in _outcomes([*map(folders.pending, stale)], workers, scheduler, show):
        outcomes[stale[position]] = folders.take(stale[position], outcome)
    lost = {index for index in folders.earlier if isinstance(outcomes.get(index), CestError)}
    scans = tuple(
        ScanResult(row, task.folder, outcomes.get(index), index in reused, index in lost)
        for index, (row, task) in enumerate(zip(study.rows, tasks, strict=True))
    )
    result = StudyResult(replace(study, notes=(*study.notes, *_changes(study, scans))), scans)
    if result.refusal:
        raise result.refusal
    inputs = folders.inputs | (set() if isinstance(table, Study) else {Path(table).expanduser()})
    output = StudyOutput(out, folders, inputs, figures, overwrite, keep_paths)
    return output.write(result, report)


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
        recipe = shared_part(recipe)
    own = {name: options.pop(name) for name in StudyOptions.model_fields if name in options}
    own = {name: ", ".join(v) if isinstance(v, list | tuple) else v for name, v in own.items()}
    recipe = recipe.replace(**options)
    recipe = recipe.replace(**located(dict(recipe), Path.cwd()))  # workers start elsewhere
    study = replace(source.with_recipe(recipe), options=source.options.replace(**own), notes=notes)
    for name in words(study.options.compare):
        DENOISERS.find(name)
    DENOISERS.parse(recipe.denoise, recipe.denoise_options)
    chosen_methods(recipe.settings)  # refuses a misspelt method now, not in every scan
    if all(row.excluded for row in study.rows):
        raise CestError("The study has no scan to analyse. Add one, or take one back in.")
    require_clear_design(study)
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


def _changes(study: Study, scans: Sequence[ScanResult]) -> Iterator[Note]:
    for scan in scans:
        if scan.record:
            accepted = renewed(scan.row.checksums, study.recipe_of(scan.row))
            if changed := changed_inputs(accepted, scan.record.checksums):
                yield change_note(scan.row, changed)
