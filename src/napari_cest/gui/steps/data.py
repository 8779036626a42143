"""Step 1: the scan and the images that go with it."""

from qtpy.QtWidgets import QLineEdit

from napari_cest.data.acquisition import FACTS
from napari_cest.data.series import Note
from napari_cest.gui import views
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import row
from napari_cest.gui.workspace import Workspace
from napari_cest.io.load import INFERRED_OFFSETS


class DataStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 0, "Data", "The scan, and the images that go with it.")
        self._flip = self.action(
            "Flip the sign", self._flip_sign, "Negate the offsets, so that amide lies at +3.5 ppm."
        )
        self._confirm = self.action(
            "Review and confirm the offsets…",
            self._edit_frames,
            "They were inferred. Hold them against your protocol.",
        )
        self._variables = self.action(
            "Choose the MATLAB variables…",
            self._choose_variables,
            "Say which hold the images, the offsets and S0.",
        )
        self._frames = self.action(
            "Offset table…", self._edit_frames, "Edit offsets, choose S0, and leave frames out."
        )
        self._paint = self.action(
            "Paint mask", workspace.editor.paint_mask, "Paint to add voxels; E erases them."
        )
        self._automatic = self.action(
            "Discard the painted mask",
            self._discard_mask,
            "Go back to the mask file, or to the automatic mask.",
        )
        inputs = self.form("cest", "offsets", "mhz", "wassr", "t1", "r1", "anatomy", "mask")
        details = self.more(
            "S0 and frames",
            "For scans whose header leaves these open.",
            *("s0", "s0_gain", "s0_frames", "frames", "skip_frames", "drift", "unit", "flip_sign"),
        )
        saturation = self.more(
            "Saturation",
            "Its power and timing, where the files do not state them.",
            *("b1", "tsat", "recovery", "pulse_count", "duty_cycle", "pulse_shape"),
        )
        answers = self.more(
            "Sides and answers",
            "Right and left, and your answers to questions about this scan. Empty one to be asked "
            "again.",
            *("swap_sides", "match", "override"),
        )
        self._controls = inputs.controls | saturation.form.controls
        frames = self.view_buttons(("Frames", views.ACQUIRED, "Show the frames as acquired."))
        self.add(
            self._flip,
            self._confirm,
            self._variables,
            inputs,
            row(self._frames, frames, self._paint),
            self._automatic,
            details,
            saturation,
            answers,
        )

    def expand(self, expanded: bool) -> None:
        """The mask's layer goes with the step, as it tints the map's colours."""
        super().expand(expanded)
        if not expanded and (mask := self.workspace.display.layers.get("mask")) is not None:
            mask.mode, mask.visible = "pan_zoom", False

    def refresh(self) -> None:
        session = self.session
        loaded, notes = session.loaded, list(session.opening_notes)
        if loaded is not None:
            notes += loaded.notes
        if session.painted_mask is not None:
            notes.append(Note(f"The painted mask holds {session.painted_mask.sum():,} voxels."))
        self.report(loaded.summary if loaded else self.waiting_text, notes)
        self._flip.setVisible(any(note.option == "flip_sign" for note in notes))
        self._confirm.setVisible(any(note.code == INFERRED_OFFSETS for note in notes))
        self._variables.setVisible(".mat" in str(session.recipe.cest).lower())
        self._automatic.setVisible(session.painted_mask is not None)
        self._frames.setEnabled(loaded is not None)
        self._paint.setEnabled(loaded is not None)
        for name, fact in FACTS.items():
            value = loaded and getattr(loaded.z.protocol, name)
            if isinstance(control := self._controls[fact.option], QLineEdit):
                control.setPlaceholderText(
                    "unknown" if value is None else f"{value:.5g}, from the files"
                )

    def _flip_sign(self) -> None:
        self.session.change(flip_sign=not self.session.recipe.flip_sign)

    def _discard_mask(self) -> None:
        self.session.change(mask=self.session.recipe.mask)

    def _edit_frames(self) -> None:
        from napari_cest.gui.dialogs.frames import FramesDialog

        FramesDialog(self.workspace, self).open()

    def _choose_variables(self) -> None:
        from napari_cest.gui.dialogs.variables import VariablesDialog

        dialog = VariablesDialog(str(self.session.recipe.cest), self)
        dialog.chosen.connect(self._use_variables)
        dialog.open()

    def _use_variables(self, source: str) -> None:
        self.session.open_recipe(self.session.recipe.replace(cest=source))
