from collections import Counter
from threading import Event

import numpy as np
import pytest
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QMouseEvent, QWheelEvent
from qtpy.QtWidgets import QApplication

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options
from napari_cest.denoisers.registry import DENOISERS, Denoiser
from napari_cest.denoisers.spectra import Estimate

NO_KEY, NO_BUTTON = Qt.KeyboardModifier.NoModifier, Qt.MouseButton.NoButton


@pytest.fixture
def slow():
    """Beside two PCAs, the methods `slow`, which waits until released, and `refusing`."""
    released, runs = Event(), Counter()

    def wait(spectra, options, progress):
        while not released.wait(0.01):
            progress(0.5)
        runs["slow"] += 1
        return Estimate(0.5 * spectra.values, 0.01, "halved")

    def refuse(spectra, options, progress):
        raise CestError("It needs other offsets.")

    offered = {name: DENOISERS[name] for name in ("none", "pca-median", "pca-malinowski")}
    for name, function in (("slow", wait), ("refusing", refuse)):
        offered[name] = Denoiser(name, name, function, Options, "", quick=False)
    original = dict(DENOISERS)
    DENOISERS.clear()
    DENOISERS.update(offered)
    yield released, runs
    released.set()
    DENOISERS.clear()
    DENOISERS.update(original)


@pytest.fixture
def window(slow, user, simulated):
    inputs = {"rois": str(simulated / "rois.nii.gz"), "model": "none"}
    user.session.open_scan(str(simulated / "cest.nii.gz"), **inputs)
    user.wait()
    step = user.step("Denoise")
    user.click("Compare")
    user.qtbot.waitUntil(lambda: step.compare_window.comparer.running == "slow", timeout=60_000)
    yield step.compare_window
    step.compare_window.close()


def finish(user, window, slow):
    slow[0].set()
    user.qtbot.waitUntil(lambda: not window.comparer.runner.busy, timeout=60_000)


def column(window, title):
    table = window.table
    titles = [table.horizontalHeaderItem(n).text() for n in range(table.columnCount())]
    place = titles.index(title.replace(" ", "\n", 1))
    return [table.item(line, place).text() for line in range(table.rowCount())]


def test_results_arrive_are_kept_and_can_be_adopted(user, window, slow):
    tiles, layers = window.viewing.grid, list(user.viewer.layers)
    assert list(tiles.tiles) == ["none", "pca-median", "pca-malinowski"]
    assert window.advice.text().startswith("So far, with 2 to come")
    user.click("Cancel", window)
    assert not window.comparer.runner.busy
    user.click("Continue", window)
    finish(user, window, slow)
    assert "slow" in tiles.tiles
    assert window.error.text() == "refusing did not run: It needs other offsets."
    assert column(window, "Contrast kept")[-1] == "50 %"  # last, as its error is the largest
    assert list(user.viewer.layers) == layers

    window.boxes["slow"].click()
    assert "slow" not in tiles.tiles
    window.boxes["slow"].click()
    user.click("Use", tiles.tiles["slow"])
    assert user.session.recipe.denoise == "slow"
    assert slow[1]["slow"] == 3  # the result, the lesion and the probe
    assert tiles.tiles["slow"].use.text() == "In use"
    shown = window.comparer.comparison.trials["slow"].maps["mtrasym"]
    np.testing.assert_array_equal(shown.values, user.session.analysis.maps["mtrasym"].values)
    user.click("Use ★", window)
    assert user.session.recipe.denoise.startswith("pca")


def test_nothing_of_other_settings_stays_in_view(user, window, slow, simulated):
    finish(user, window, slow)
    user.session.change(asym_ppm="2")
    assert not window.viewing.grid.tiles
    assert window.table.rowCount() == 0
    user.wait()
    finish(user, window, slow)
    assert window.viewing.view.currentText() == "MTRasym at 2 ppm (%)"
    assert slow[1]["slow"] == 3  # only the maps were made anew

    user.session.change(denoise="pca-median", denoise_options={"components": 1})
    assert "pca-median" not in window.viewing.grid.tiles
    finish(user, window, slow)
    assert window.viewing.grid.tiles["pca-median"].title.text() == "PCA (Median), components=1"

    assert len(column(window, "ΔMTRasym difference")) == 4
    user.workspace.drawing.edit(np.zeros_like(user.workspace.drawing.labels))
    assert len(column(window, "ΔMTRasym mask")) == 4

    mask = user.session.loaded.z.mask.copy()
    mask[:, :25] = False
    user.session.paint_mask(mask)
    assert not window.viewing.grid.tiles
    user.wait()
    finish(user, window, slow)
    np.testing.assert_array_equal(window.comparer.comparison.loaded.z.mask, mask)
    user.session.open_scan(str(simulated / "missing.nii.gz"))
    user.wait()
    assert not window.viewing.grid.tiles
    assert "answer what the steps ask" in window.advice.text()


def test_tiles_are_linked_and_the_spectra_follow_the_cursor(user, window):
    viewing, z = window.viewing, user.session.loaded.z
    user.choose(viewing.view, "frame")
    one, other = (viewing.grid.tiles[name].picture for name in ("none", "pca-median"))
    user.qtbot.waitUntil(lambda: bool(viewing.spectra.curves))
    at, scale = one.to_pixels.map(QPointF(20, 35)), other.to_pixels.m11()
    move = QMouseEvent(QMouseEvent.Type.MouseMove, at, at, NO_BUTTON, NO_BUTTON, NO_KEY)
    QApplication.sendEvent(one, move)
    curve = viewing.spectra.curves["none"][0].get_ydata()
    np.testing.assert_array_equal(curve, z.geometry.upright(z.values)[:, 0, 35, 20])

    phase = Qt.ScrollPhase.NoScrollPhase
    wheel = QWheelEvent(at, at, QPoint(), QPoint(0, 120), NO_BUTTON, NO_KEY, phase, False)
    QApplication.sendEvent(one, wheel)
    assert other.to_pixels.m11() == pytest.approx(1.25 * scale)
    assert (other.to_pixels.map(QPointF(20, 35)) - at).manhattanLength() < 0.01

    window.table.sortByColumn(3, Qt.SortOrder.DescendingOrder)
    assert column(window, "Contrast kept")[0] == "100 %"


def test_scoring_options_and_export(user, window, slow, pick_file, tmp_path):
    finish(user, window, slow)
    width = window.form.controls["lesion_voxels"]
    for text, expected, label in (("0", "Lesion width", "error"), ("3", "3 voxels wide", "notes")):
        width.setText(text)
        user.qtbot.keyClick(width, Qt.Key.Key_Return)
        finish(user, window, slow)
        assert expected in getattr(window, label).text()

    (tmp_path / "scores.csv").write_text("my own")
    pick_file(tmp_path)
    for button, is_mine in (("Export…", True), ("Replace them and export", False)):
        user.click(button, window)
        user.qtbot.waitUntil(lambda: not window.export_runner.busy, timeout=60_000)
        assert ((tmp_path / "scores.csv").read_text() == "my own") == is_mine
    assert (tmp_path / "report.html").exists()
