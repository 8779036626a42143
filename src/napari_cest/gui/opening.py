"""What happens to files that are dropped or opened: each goes to the slot where it belongs."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qtpy.QtWidgets import QWidget

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.gui.dialogs.scans import ScansDialog
from napari_cest.gui.dialogs.simulation import SimulationDialog
from napari_cest.gui.jobs import Job, guarded
from napari_cest.gui.sample import sample_inputs, simulated_inputs
from napari_cest.gui.study.scan_project import changed_inputs, open_scan_project
from napari_cest.gui.widgets import choose_path
from napari_cest.gui.workspace import Workspace
from napari_cest.io.entries import ScanEntry
from napari_cest.io.listing import list_sources
from napari_cest.pipeline.recipe import ANSWERS, Recipe
from napari_cest.pipeline.recipe_file import combine, results_recipe
from napari_cest.study.discovery import slot_of
from napari_cest.study.project import is_project, read_project
from napari_cest.study.table import is_study_table

if TYPE_CHECKING:
    from napari_cest.gui.study.dock import StudyDock


class Opener:
    """Refusals go to ``on_error``, and dialogs open over ``parent``."""

    def __init__(
        self, workspace: Workspace, parent: QWidget, on_error: Callable[[Exception], None]
    ) -> None:
        self._workspace, self._session = workspace, workspace.session
        self._parent, self._on_error = parent, on_error

    def browse(self, *, folder: bool = False) -> None:
        start = str(Path(self._session.recipe.cest or "").parent)
        if path := choose_path(self._parent, "Open data", start, folder=folder):
            self.open([path])

    def open(self, paths: Sequence[str]) -> None:
        """Open scans, folders of scans, an offset list, a recipe, a study's table or a project."""
        guarded(self._open, self._on_error)(paths)

    def _open(self, paths: Sequence[str]) -> None:
        if wholes := [path for path in paths if is_project(path) or is_study_table(path)]:
            if len(paths) > 1:
                raise CestError(f"Open {Path(wholes[0]).name} by itself.")
            self._open_whole(wholes[0])
            return
        if len(paths) == 1 and results_recipe(paths[0]):
            self._open_recipe(paths[0], None, {})
            return
        recipes = [path for path in paths if path.lower().endswith(".toml")]
        others = [path for path in paths if path not in recipes]

        def survey(job: Job) -> tuple[list[ScanEntry], list[str]]:
            return list_sources(others, progress=partial(job.progress, "Listing the scans"))

        folder = Path(paths[0]) if len(paths) == 1 and Path(paths[0]).is_dir() else None
        self._start(survey, lambda found: self._assign(found[0], found[1], recipes, folder))

    def open_study(self) -> "StudyDock":
        from napari_cest.gui.study.dock import show_study_dock  # its statistics load slowly

        return show_study_dock(self._workspace)

    def open_tutorial_study(self) -> None:
        guarded(self.open_study().commands.open_tutorial, self._on_error)()

    def _open_whole(self, path: str) -> None:
        if not is_project(path):
            self.open_study().commands.add_table(path)
            return
        study, kind = read_project(path)
        if kind == "study":
            self.open_study().state.open_project(path)
        else:
            show = partial(open_scan_project, self._workspace, study, name=Path(path).stem)
            self._start(partial(changed_inputs, study), show)

    def open_sample(self) -> None:
        self._open_simulated(sample_inputs)

    def simulate(self) -> None:
        dialog = SimulationDialog(self._parent)
        dialog.chosen.connect(lambda chosen: self._open_simulated(simulated_inputs, *chosen))
        dialog.open()

    def _open_simulated(self, write: Callable[..., dict[str, str]], *arguments: Any) -> None:
        guarded(self._start, self._on_error)(
            lambda job: write(*arguments, partial(job.progress, "Simulating")),
            lambda inputs: self._session.open_scan(**inputs),
        )

    def _start(self, function: Callable[[Job], Any], on_done: Callable[[Any], None]) -> None:
        self._session.file_runner.require_idle()
        self._session.file_runner.start(function, on_done, self._on_error)

    def _assign(
        self, entries: list[ScanEntry], lists: list[str], recipes: list[str], folder: Path | None
    ) -> None:
        if len(lists) > 1 or len(recipes) > 1:
            names = ", ".join(Path(path).name for path in (*lists, *recipes))
            raise CestError(f"Of {names}, only one offset list and one recipe can be used at once.")
        offsets = {"offsets": lists[0]} if lists else {}
        use = partial(self._use, offsets, recipes[0] if recipes else None)
        has_scan = bool(self._session.recipe.cest)
        slot = slot_of(entries[0]) if len(entries) == 1 else None
        if not entries:
            use({})
        elif len(entries) == 1 and (slot == "cest" or not has_scan):
            use({"cest": entries[0].source})
        elif slot:
            use({slot: entries[0].source})
        else:
            dialog = ScansDialog(entries, self._parent, has_scan=has_scan, folder=folder)
            dialog.study_wanted.connect(guarded(self._open_as_study, self._on_error))
            dialog.chosen.connect(guarded(use, self._on_error))
            dialog.open()

    def _open_as_study(self, folder: Path) -> None:
        self.open_study().commands.open_folder(folder)

    def _open_recipe(self, cest: str | None, path: str | None, inputs: dict[str, Any]) -> None:
        """Open a scan with a recipe, the recipe's own scan, or a folder of results."""
        session = self._session

        def opened(found: tuple[Recipe, tuple[Note, ...]]) -> None:
            recipe, notes = found
            if not recipe.cest:
                raise CestError("This recipe names no scan. Open the scan first, then the recipe.")
            if cest and cest == session.recipe.cest:
                self._apply(recipe, notes)
            else:  # results reopen as they were, and a recipe's own regions are never replaced
                session.open_recipe(recipe, *notes, resume=None if path else False)

        # Finding the inputs by their checksums takes reading them.
        self._start(lambda job: combine(cest, path, inputs), opened)

    def _apply(self, recipe: Recipe, notes: tuple[Note, ...]) -> None:
        """The open scan keeps its project, its drawings, and what the recipe leaves unsaid."""
        session = self._session
        unsaid = "cest", "rois", *(name for name in ANSWERS if not getattr(recipe, name))
        session.opening_notes = notes
        if recipe.quantify:
            session.change(quantify=None)  # or its methods would keep their present options
        stated = {name: value for name, value in recipe if value not in (None, ())}
        session.change(**{name: stated[name] for name in stated if name not in unsaid})
        if recipe.rois:
            self._workspace.drawing.load(recipe.rois)

    def _use(self, offsets: dict[str, str], recipe_path: str | None, slots: dict[str, Any]) -> None:
        session, inputs = self._session, {**offsets, **slots}
        cest = inputs.pop("cest", None)
        if recipe_path:
            self._open_recipe(cest or session.recipe.cest, recipe_path, inputs)
        elif cest:
            session.open_scan(cest, **inputs)
        elif not session.recipe.cest:
            raise CestError("That is not a scan. Open the scan first, or drop both together.")
        else:
            if rois := inputs.pop("rois", None):
                self._workspace.drawing.load(rois)
            session.change(**inputs)
