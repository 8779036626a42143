"""Step 3: the denoiser, its options, and what it removed."""

from functools import partial
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import Qt

from napari_cest.data.options import Options
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui import views
from napari_cest.gui.canvas import Canvas
from napari_cest.gui.forms import EntryForm
from napari_cest.gui.messages import SMALL_STYLE, say, text_label
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import Choice, column, row, tooltip
from napari_cest.gui.workspace import Workspace
from napari_cest.report.plots import draw_eigenvalues

if TYPE_CHECKING:
    from napari_cest.gui.compare.window import CompareWindow


class DenoiseStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 2, "Denoise", "Choose a denoiser, and see what it removes.")
        self.method = Choice("The denoiser.", "next denoiser", "previous denoiser")
        self.method.offer({name: entry.label for name, entry in DENOISERS.items()}, None)
        for place, entry in enumerate(DENOISERS.values()):
            tip = tooltip(entry.citation if entry.quick else f"{entry.citation}\nIt can take long.")
            self.method.setItemData(place, tip, Qt.ItemDataRole.ToolTipRole)
        self.method.currentIndexChanged.connect(self._choose)
        self.options: EntryForm | None = None
        self._options_of: str | None = None
        self._options_holder = column(spacing=0)
        self.eigenvalues = Canvas(workspace.viewer, height=140)
        self._citation = text_label(f"{SMALL_STYLE}; font-style: italic")
        self._options_used: dict[str, dict[str, Any]] = {}
        self.compare_window: CompareWindow | None = None
        tip = "Try several methods on this scan, side by side and with scores."
        compare = self.action("Compare", self.compare, tip, "compare")
        self.add(
            row(self.method, compare, grow=[self.method]),
            self._options_holder,
            self.view_buttons(
                ("Before", views.BEFORE, "Show the Z frames before denoising."),
                ("After", views.AFTER, "Show the Z frames after denoising."),
                ("Removed", views.REMOVED, "Before minus after. It should show no anatomy."),
            ),
            self.eigenvalues,
            self._citation,
        )
        self.session.recipe_changed.connect(self._show_method)
        self._show_method()

    def refresh(self) -> None:
        super().refresh()
        processed = self.session.processed
        denoised = processed.denoised if processed else None
        has_plot = denoised is not None and denoised.eigenvalues is not None
        self.eigenvalues.setVisible(has_plot)
        draw = partial(draw_eigenvalues, denoised=denoised) if denoised and has_plot else None
        self.eigenvalues.plot(draw)

    def compare(self) -> None:
        from napari_cest.gui.compare.comparer import Comparer
        from napari_cest.gui.compare.window import CompareWindow

        if self.compare_window is None:
            comparer = Comparer(self.session, self._options_used)
            self.compare_window = CompareWindow(self.workspace, comparer)
        self.compare_window.open()

    def _choose(self) -> None:
        self.change(denoise=self.method.currentData())

    def _show_method(self) -> None:
        recipe = self.session.recipe
        self._options_used[recipe.denoise] = recipe.denoise_options
        self.method.offer({name: entry.label for name, entry in DENOISERS.items()}, recipe.denoise)
        denoiser = DENOISERS.get(recipe.denoise, DENOISERS["none"])
        if self.options is None or self._options_of != denoiser.name:
            if self.options is not None:
                self.options.hide()
                self.options.deleteLater()
            self.options = EntryForm(denoiser.options, self.attempt, self._store_options)
            self._options_of = denoiser.name
            self._options_holder.layout().addWidget(self.options)
        self.options.show_stored(recipe.denoise_options)
        say(self._citation, "\n".join([denoiser.citation, *DENOISERS.broken.values()]).strip())

    def _store_options(self, options: Options) -> None:
        self.session.change(denoise_options=options.model_dump(exclude_defaults=True))
