"""The spectrum dock: the voxel under the cursor, pinned voxels, or the regions' means."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLineEdit, QWidget

from napari_cest.gui.canvas import Canvas
from napari_cest.gui.widgets import Choice, button, row, stack
from napari_cest.gui.window import main_window
from napari_cest.gui.workspace import Workspace, workspace_of
from napari_cest.pipeline.regions import region_spectra
from napari_cest.quantify.method import Fit
from napari_cest.quantify.pools import BACKGROUND_POOLS, pool_label
from napari_cest.report import plots
from napari_cest.report.style import ACCENT, ALERT, NEUTRAL, bulk_range, pool_colour, series_colour
from napari_cest.report.wording import number

Voxel = tuple[int, int, int]
_CURVE_POINTS = 300
_MOST_PINS = 5
_LEGEND = {
    "frameon": False,
    "handlelength": 1.0,
    "labelspacing": 0.1,
    "borderpad": 0.1,
    "handletextpad": 0.4,
    "borderaxespad": 0.1,
    "fontsize": 8,
}


class SpectrumDock(QWidget):
    """Voxels are indices of the series' arrays. The curves that follow the cursor are blitted."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        self.workspace = workspace = workspace_of(napari_viewer)
        self._session = workspace.session
        self.voxel: Voxel | None = None
        self.pins: list[Voxel] = []
        self.curves: dict[str, Line2D] = {}
        self._fit: Fit | None = None
        self._fit_columns = self._fine_ppm = np.empty(0)

        self.mode = Choice("The spectrum of one voxel, or each region's mean.")
        self.mode.offer({"voxel": "Under the cursor", "regions": "ROI means ± SD"}, "voxel")
        self.mode.setMinimumContentsLength(14)
        # Not a label, whose new text would lay out the whole window again.
        self.readout = QLineEdit(readOnly=True, styleSheet="background: transparent")
        self.readout.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.readout.setToolTip("The voxel, counted from 0, and its value.")
        pin = button("Pin", self.pin, "Keep this voxel's spectrum. So does a Shift-click.", "pin")
        unpin = button("Unpin", self.unpin, "Remove the kept spectra.", "unpin")
        bar = row(self.mode, self.readout, pin, unpin, grow=[self.readout])
        self.canvas = Canvas(workspace.viewer, height=150, columns=2)
        stack(self, bar, self.canvas, grow=[self.canvas])
        self.setContentsMargins(4, 0, 4, 0)

        self.mode.currentIndexChanged.connect(self._rebuild)
        self.canvas.on_top = self._draw_curves
        self._session.scan_closing.connect(self._forget)
        self._session.results_changed.connect(self._rebuild)
        workspace.drawing.changed.connect(self._follow_regions)
        workspace.display.changed.connect(self._follow_display)
        workspace.hovered.connect(self.show_voxel)
        workspace.picked.connect(self.pin)
        self._rebuild()

    def show_voxel(self, voxel: Voxel) -> None:
        loaded = self._session.loaded
        if loaded is None or voxel == self.voxel or not loaded.z.inside[voxel]:
            return
        self.voxel = voxel
        self._describe()
        self.canvas.redraw_on_top()

    def pin(self) -> None:
        if self.voxel is not None and self.voxel not in self.pins:
            self.pins = [*self.pins, self.voxel][-_MOST_PINS:]
            self._rebuild()

    def unpin(self) -> None:
        self.pins = []
        self._rebuild()

    def _forget(self) -> None:
        self.voxel, self.pins, self._fit = None, [], None

    def _shown_fit(self) -> Fit | None:
        analysis = self._session.analysis
        return analysis.quantified.fit_behind(self.workspace.display.shown) if analysis else None

    def _follow_display(self) -> None:
        if self.curves and self._shown_fit() is not self._fit:
            self._rebuild()
        else:
            self._describe()

    def _follow_regions(self) -> None:
        if self.mode.currentData() == "regions":
            self.canvas.plot(self._draw_regions if self._session.loaded else None, after_pause=True)

    def _rebuild(self) -> None:
        loaded, self.curves = self._session.loaded, {}
        if loaded is not None and (self.voxel is None or not loaded.z.inside[self.voxel]):
            inside = np.argwhere(loaded.z.inside)
            self.voxel = tuple(inside[np.abs(inside - inside.mean(axis=0)).sum(axis=1).argmin()])
        by_region = self.mode.currentData() == "regions"
        draw = self._draw_regions if by_region else self._prepare_voxel
        self.canvas.plot(draw if loaded else None)
        self._describe()

    def _draw_regions(self, spectrum: Axes, detail: Axes) -> None:
        session = self._session
        assert session.loaded is not None
        z = session.processed.z if session.processed else session.loaded.z
        spectra = region_spectra(z, self.workspace.drawing.labels)
        plots.draw_roi_spectra(spectrum, spectra)
        plots.draw_roi_asymmetry(detail, spectra)

    def _prepare_voxel(self, spectrum: Axes, detail: Axes) -> None:
        session = self._session
        assert session.loaded is not None
        z = session.processed.z if session.processed else session.loaded.z
        fit = self._fit = self._shown_fit()

        def curve(axes: Axes, name: str, style: str, colour: str, label: str) -> None:
            size: dict[str, Any] = {"linewidth": 1.1, "markersize": 3}
            (self.curves[name],) = axes.plot([], [], style, color=colour, label=label, **size)
            self.curves[name].set_animated(True)

        self.curves = {}
        curve(spectrum, "raw", ".", NEUTRAL, "Measured")
        if session.processed:
            curve(spectrum, "processed", "-", ALERT, "Processed")
        if session.analysis and session.analysis.quantified.z_se is not None:
            curve(spectrum, "error", "-", ALERT, "± 2 SE")
            self.curves["error"].set_alpha(0.4)
        for index, voxel in enumerate(self.pins):
            colour, name = series_colour(2 + index), self._name(voxel)
            spectrum.plot(z.offsets_ppm, z.values[:, *voxel], c=colour, linewidth=0.8, label=name)
        for axes in (spectrum, detail):
            plots.label_spectrum(axes, z.offsets_ppm)
        sample = slice(None, None, 1 + int(z.inside.sum()) // 300)
        some = z.values.reshape(len(z.values), -1)[:, np.flatnonzero(z.inside)[sample]]
        spectrum.set_ylim(0, max(1.05, bulk_range(some)[1]))
        if fit is None:
            curve(detail, "asymmetry", ".-", ACCENT, "MTRasym")
            positive_ppm, percent = plots.asymmetry_curve(z.offsets_ppm, some)
            top = max(1.0, 1.5 * bulk_range(np.abs(percent[positive_ppm > 1]))[1])
            plots.label_asymmetry(detail, z.offsets_ppm)
            detail.set_ylim(-top, top)
        else:
            self._fit_columns = np.cumsum(z.inside).reshape(z.inside.shape) - 1
            self._fine_ppm = np.linspace(*plots.offset_limits(z.offsets_ppm), _CURVE_POINTS)
            curve(spectrum, "fit", "--", self.canvas.text_colour, "Fit")
            pools = fit.split(z.offsets_ppm, np.arange(z.inside.sum())[sample])
            heights = np.zeros(some.shape[1])
            for index, (pool, line) in enumerate(pools.items()):
                # The background would dwarf the solutes, so it is drawn as dips in Z.
                axes = spectrum if pool in BACKGROUND_POOLS else detail
                curve(axes, f"pool {pool}", "-", pool_colour(pool, index), pool_label(pool))
                if axes is detail:
                    heights = np.fmax(heights, line.max(axis=0))
            curve(detail, "residual", ".", NEUTRAL, "Residual")
            top = max(0.05, 1.25 * np.percentile(heights, 98))
            detail.set(ylim=(-0.2 * top, top), ylabel="Pools")
        lines = [*spectrum.get_legend_handles_labels()[0], *detail.get_legend_handles_labels()[0]]
        detail.legend(handles=lines, loc="upper left", bbox_to_anchor=(1, 1), **_LEGEND)

    def _draw_curves(self) -> None:
        for name, points in self._points().items() if self.curves else ():
            self.curves[name].set_data(*points)
            self.canvas.figure.draw_artist(self.curves[name])

    def _points(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        session, voxel = self._session, self.voxel
        assert session.loaded is not None and voxel is not None
        offsets, measured = session.loaded.z.offsets_ppm, session.loaded.z.values[:, *voxel]
        b0 = session.fields.b0 if session.fields else None
        # Shifted by B0, so that the measured points lie on the corrected axis.
        points = {"raw": (offsets - (np.nan_to_num(b0.values[voxel]) if b0 else 0), measured)}
        spectrum = session.processed.z.values[:, *voxel] if session.processed else measured
        if session.processed:
            points["processed"] = offsets, spectrum
        if session.analysis and (z_se := session.analysis.quantified.z_se) is not None:
            reach = 2 * z_se[:, *voxel]
            ends = np.c_[spectrum - reach, spectrum + reach, np.full_like(reach, np.nan)]
            points["error"] = offsets.repeat(3), ends.ravel()  # one line, broken into bars
        if (fit := self._fit) is None:
            return points | {"asymmetry": plots.asymmetry_curve(offsets, spectrum[:, None])}
        column, fine = [self._fit_columns[voxel]], self._fine_ppm
        points["fit"] = fine, fit.predict(fine, column)[:, 0]
        points["residual"] = offsets, spectrum - fit.predict(offsets, column)[:, 0]
        for pool, line in fit.split(fine, column).items():
            points[f"pool {pool}"] = fine, 1 - line if pool in BACKGROUND_POOLS else line
        return points

    def _describe(self) -> None:
        measured, analysis, text = self.workspace.display.measured, self._session.analysis, ""
        if self.voxel is not None and self._session.loaded and self.mode.currentData() == "voxel":
            text = self._name(self.voxel)
            if measured is not None and analysis is not None:
                name, image = measured
                error = next(iter(analysis.quantified.errors_of(name).values()), None)
                spread = f" ± {number(error.values[self.voxel])}" if error else ""
                text += f":  {image.label} {number(image.values[self.voxel])}{spread} {image.unit}"
        self.readout.setText(text)
        self.readout.setCursorPosition(0)

    def _name(self, voxel: Voxel) -> str:
        index, y, x = voxel
        has_slices = self._session.loaded and self._session.loaded.z.geometry.shape[0] > 1
        return f"x {x}, y {y}" + (f", z {index}" if has_slices else "")


def add_spectrum_dock(workspace: Workspace) -> None:
    """Put the dock under the image only, so that the side docks keep the window's height."""
    window = main_window(workspace.viewer)
    if window.findChild(SpectrumDock) is None:
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        add = partial(workspace.viewer.window.add_dock_widget, area="bottom", name="Z-spectrum")
        dock = add(SpectrumDock(workspace.viewer), tabify=True, add_vertical_stretch=False)
        window.resizeDocks([dock], [235], Qt.Orientation.Vertical)
