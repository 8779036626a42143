"""The open scan as a project of its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from napari_cest.gui.jobs import Job
from napari_cest.gui.workspace import Workspace
from napari_cest.study.project import change_note, check_inputs, save_drawing, save_project
from napari_cest.study.study import Study


def with_drawings(study: Study, index: int, workspace: Workspace, project: Path) -> Study:
    """Give a row the regions, the mask and the midline that were drawn on the open scan."""
    drawing, drawn = workspace.drawing, {}
    labels = None if drawing.source else drawing.labels
    for kind, values in (("rois", labels), ("mask", workspace.session.painted_mask)):
        if values is not None and values.any() and drawing.geometry:
            drawn[kind] = save_drawing(project, kind, values, drawing.geometry)
    return study.with_settings(index, drawn).with_row(index, midline=workspace.editor.midline)


def scan_saver(workspace: Workspace, path: Path) -> Callable[[Job], None]:
    """A job that saves the scan as it is now."""
    workspace.editor.collect()
    session, drawing = workspace.session, workspace.drawing
    recipe = session.recipe
    if drawing.labels is not None:  # until the scan is read, only the recipe knows its regions
        recipe = recipe.replace(rois=drawing.source)
    study = with_drawings(Study().with_scan("this scan", recipe), 0, workspace, path)
    backups = drawing.backups

    def hand_over() -> None:
        if drawing.backups is backups:  # the scan is still open
            workspace.hand_over(path.stem)

    def save(job: Job) -> None:
        checked, _ = check_inputs(study, progress=partial(job.progress, "Saving"))
        save_project(checked, path, kind="scan")
        job.post(hand_over)

    return save


def changed_inputs(study: Study, job: Job) -> list[str]:
    _, (changed,) = check_inputs(study, progress=partial(job.progress, "Checking"))
    return changed


def open_scan_project(workspace: Workspace, study: Study, changed: list[str], *, name: str) -> None:
    """Show exactly what the project ``name`` holds. ``changed`` lists its changed inputs."""
    (row,) = study.rows
    notes = [change_note(row, changed)] if changed else []
    workspace.session.open_recipe(study.recipe_of(row), *notes, project=name)
    workspace.editor.midline = row.midline
