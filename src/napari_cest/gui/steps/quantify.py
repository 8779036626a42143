"""Step 4: the pool model and the contrasts."""

from pathlib import Path

from napari_cest.gui.steps.further_methods import FurtherMethods
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import Choice, row
from napari_cest.gui.workspace import Workspace
from napari_cest.quantify.pools import PRESETS, PoolModel, pool_model

_OWN = "own"


class QuantifyStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 3, "Quantify", "Fit the pools, and compute the contrast maps.")
        self.model = Choice(
            "The Lorentzian pools to fit. Automatic chooses by how they fit this scan. "
            "Without a fit there is only MTRasym."
        )
        self.model.currentIndexChanged.connect(self._choose)
        self._contrasts = self.form(
            "asym_ppm", "fluid_suppression", "clinical_scale", "uncertainty", "repeats"
        )
        self.further = FurtherMethods(self)
        edit = self.action("Edit pools…", self._edit_pools, "Each pool's start values and bounds.")
        self.add(
            row(self.model, edit),
            self._contrasts,
            self.further,
            self.view_buttons(
                ("Residual", "fit_rmse", "Show the fit's RMS error, in units of Z."),
                ("Fit status", "fit_status", "Show where the model holds, and where not."),
            ),
            self.more(
                "T1, for AREX",
                "AREX corrects a contrast for T1. Give a T1 map, an R1 map or a series to fit.",
                *("t1", "r1", "t1_method", "t1_times", "t1_tr"),
            ),
        )
        self.session.recipe_changed.connect(self._show_model)
        self._show_model()

    def _choose(self) -> None:
        if self.model.currentData() != _OWN:
            self.change(model=self.model.currentData())

    def _show_model(self) -> None:
        self._contrasts.show_row("repeats", self.session.recipe.uncertainty)
        model = self.session.recipe.model
        choices = {"auto": "Pools: automatic", **{name: name for name in PRESETS}, "none": "No fit"}
        if model not in choices:
            choices[_OWN] = model.name if isinstance(model, PoolModel) else Path(model).name
        self.model.offer(choices, model if model in choices else _OWN)

    def _edit_pools(self) -> None:
        from napari_cest.gui.dialogs.pools import PoolsDialog

        analysis, model = self.session.analysis, self.session.recipe.model
        if analysis and analysis.quantified.fit:
            model = analysis.quantified.fit.model
        dialog = PoolsDialog(pool_model("six-pool" if model in ("auto", "none") else model), self)
        dialog.chosen.connect(lambda edited: self.change(model=edited))
        dialog.open()
