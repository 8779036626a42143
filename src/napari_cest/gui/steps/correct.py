"""Step 2: B0, and motion and B1 where asked."""

from functools import partial

from napari_cest.data.series import Note
from napari_cest.gui.canvas import Canvas
from napari_cest.gui.steps.step import Step
from napari_cest.gui.workspace import Workspace
from napari_cest.report.plots import draw_motion


class CorrectStep(Step):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace, 1, "Correct", "B0, and if you wish motion and B1.")
        self.motion_plot = Canvas(workspace.viewer, height=150)
        self.add(
            self.form("b0", "motion"),
            self.view_buttons(
                ("Show B0", "b0", "Water's position in each voxel, in ppm."),
                ("Show B1", "b1", "B1 over its nominal value, from WASABI or a map."),
            ),
            self.motion_plot,
            self.more(
                "WASSR",
                "B0 from a weakly saturated series around water.",
                *("wassr", "wassr_offsets", "wassr_frames", "wassr_method"),
            ),
            self.more(
                "WASABI",
                "B0 and B1 from a series with one short pulse.",
                *("wasabi", "wasabi_offsets", "wasabi_b1", "wasabi_ms"),
            ),
            self.more(
                "B0 map",
                "B0 from a map that you already have.",
                *("b0_map", "b0_map_unit", "b0_map_sign"),
            ),
            self.more(
                "B1 correction",
                "It takes the same scan at other powers, and a B1 map.",
                *("b1_scans", "b1_powers", "b1_map"),
            ),
        )

    def refresh(self) -> None:
        super().refresh()
        fields, loaded = self.session.fields, self.session.loaded
        motion = loaded.motion if loaded else None
        if fields and motion:
            moved = Note(f"{motion.summary}.")
            self.report(f"{fields.summary}; {motion.summary}", (moved, *fields.notes))
        self.motion_plot.setVisible(motion is not None)
        self.motion_plot.plot(partial(draw_motion, motion=motion) if motion else None)
