import csv
import shutil
import threading

import nibabel
import numpy as np
import pytest
from qtpy.QtCore import Qt
from scipy.io import savemat
from synthetic import spectrum

import napari_cest as nc
from napari_cest.cli import main
from napari_cest.data.scan import OffsetList
from napari_cest.denoisers.registry import DENOISERS, Denoiser

TUMOUR = [(26, 14), (26, 24), (37, 24), (37, 14)]


@pytest.fixture
def opened(user, simulated):
    user.session.open_scan(
        **{name: str(simulated / f"{name}.nii.gz") for name in ("cest", "wassr", "t1", "anatomy")}
    )
    user.wait()
    return user


def test_from_the_sample_to_the_tumour_test_on_a_laptop_screen(user, tmp_path):
    user.click("Try the tumour phantom")
    assert user.layer("map").name == "APT AREX (1/s)"
    assert "simulated" in user.step("Data").notes.text()
    assert user.step("Correct").summary.text().startswith("WASSR")
    overlays = user.viewer.canvas.overlays
    assert (overlays["napari_cest_left"].text, overlays["napari_cest_right"].text) == ("R", "L")

    user.draw_tumour([(39, 21), (39, 36), (55, 36), (55, 21)])
    user.click("Mirror")
    regions = user.step("Regions")
    assert [regions.table.horizontalHeaderItem(i).text() for i in (0, 1)] == [
        "tumour",
        "contralateral",
    ]
    assert "this scan only" in regions.test.text() and "effective n" in regions.test.text()
    assert user.window.width() <= 1366 and user.window.height() <= 768

    user.export(tmp_path)
    with (tmp_path / "roi_tests.csv").open() as stream:
        tests = {row["map"]: row for row in csv.DictReader(stream)}
    assert float(tests["apt_arex"]["ci_low"]) > 0 > float(tests["noe_arex"]["ci_high"])


def test_dock_command_and_api_give_the_same_maps(opened, simulated, tmp_path):
    opened.choose(opened.step("Denoise").method, "pca-nelson")
    opened.type("Quantify", "asym_ppm", "3:4")
    opened.draw_tumour(TUMOUR)
    opened.click("Mirror")
    opened.export(tmp_path / "dock")
    main(
        ["run", "--recipe", str(tmp_path / "dock/recipe.toml"), "--out", str(tmp_path / "command")]
    )
    nc.run(
        simulated / "cest.nii.gz",
        wassr=simulated / "wassr.nii.gz",
        t1=simulated / "t1.nii.gz",
        rois=tmp_path / "dock/rois.nii.gz",
        denoise="pca-nelson",
        asym_ppm=(3, 4),
        out=tmp_path / "api",
        figures=[],
    )
    files = [*(tmp_path / "dock").glob("*.nii.gz"), *(tmp_path / "dock").glob("*.csv")]
    assert len(files) > 30
    for file in files:
        for other in ("command", "api"):
            assert (tmp_path / other / file.name).read_bytes() == file.read_bytes(), file.name


def test_the_denoiser_refreshes_the_map_and_keeps_its_scale(opened):
    step, layer = opened.step("Denoise"), opened.layer("map")
    assert [step.method.itemData(i) for i in range(step.method.count())] == list(DENOISERS)
    noisy, limits = layer.data.copy(), layer.contrast_limits
    opened.choose(step.method, "pca-median")
    assert np.nanstd(layer.data) < np.nanstd(noisy)
    assert layer.contrast_limits == limits
    assert step.eigenvalues.isVisible()

    opened.type("Denoise", "components", "3")
    assert "kept 3 of 89" in step.summary.text()
    opened.type("Denoise", "components", "-3")
    assert "greater than or equal to 1" in step.error.text()
    assert opened.control("Denoise", "components").text() == "3"

    zoom = opened.viewer.scene.camera.zoom
    opened.click("Removed")
    assert opened.viewer.scene.camera.zoom == pytest.approx(zoom)
    assert opened.layer("frames").data.shape == (89, 1, 64, 64) and not layer.visible
    assert opened.viewer.dims.axis_labels[0] == "+3.50 ppm"


def test_a_slow_denoiser_waits_after_an_earlier_change_and_can_be_cancelled(opened, monkeypatch):
    may_finish, plain = threading.Event(), DENOISERS["none"]

    def slow(spectra, options, progress):
        while not may_finish.wait(0.01):
            progress(0.5)
        return plain.function(spectra, options, progress)

    monkeypatch.setitem(DENOISERS, "slow", Denoiser("slow", "Slow", slow, plain.options, "", False))
    opened.session.change(denoise="slow")
    bar = opened.dock.progress
    opened.qtbot.waitUntil(lambda: bar.isVisible() and bar.value() == 50, timeout=20_000)
    opened.click("Cancel")
    assert opened.step("Quantify").summary.text() == "Out of date"
    assert np.isnan(opened.layer("map").data).all() and opened.step("Regions").table.isHidden()

    may_finish.set()
    opened.click("Update the steps that are out of date")
    assert opened.layer("map").visible
    opened.type("Data", "skip_frames", "5")
    assert opened.step("Data").summary.text().startswith("88 offsets")
    assert opened.step("Denoise").summary.text() == "Out of date"
    assert "not up to date" in opened.export("unused").error.text()


def test_an_error_shows_in_its_step_and_goes_once_it_is_mended(user, simulated, tmp_path):
    shutil.copy(simulated / "cest.nii.gz", tmp_path / "bare.nii.gz")
    user.open(tmp_path / "bare.nii.gz")
    step = user.dock.steps[0]
    assert step.error.isVisible() and "“Offsets”" in step.error.text()
    user.type("Data", "offsets", "300, -10:1.25:-6.25, -5:0.125:5, 6.25:1.25:10")
    assert "91 frames" in step.error.text() and "90 offsets" in step.error.text()
    user.type("Data", "offsets", "300, -10:1.25:-6.25, -5:0.125:5, 6.25:1.25:10, 300")
    assert step.error.isHidden()
    assert "AREX needs T1" in user.step("Quantify").notes.text()
    user.open(simulated / "t1.nii.gz")
    assert "apt_arex" in user.display.choices


def test_a_reversed_list_is_flipped_in_one_click_and_never_unasked(opened):
    right = opened.session.analysis.maps["mtrasym"].values
    opened.choose(opened.control("Correct", "b0"), "self")
    opened.type("Data", "offsets", "; ".join(map(str, -opened.session.loaded.raw.offsets_ppm)))
    opened.click("Use the given offsets")
    assert opened.session.analysis is None and not opened.session.recipe.flip_sign
    opened.click("Flip the sign")
    flipped = opened.session.analysis.maps["mtrasym"].values
    assert np.nanmedian(flipped) == pytest.approx(np.nanmedian(right), abs=0.3)
    assert opened.step("Data").warnings.isHidden()


def test_the_offset_table_leaves_a_frame_out_and_saves_the_protocol(opened, pick_file, tmp_path):
    opened.step("Data")
    opened.click("Offset table…")
    dialog = opened.dialog()
    pick_file(tmp_path / "protocol.json")
    opened.click("Save protocol…", dialog)
    dialog.table.item(20, 1).setCheckState(Qt.CheckState.Unchecked)
    opened.click("Confirm", dialog)
    assert opened.session.recipe.skip_frames == "21" and opened.session.recipe.offsets is None
    assert opened.step("Data").summary.text().startswith("88 offsets")
    opened.open(tmp_path / "protocol.json")
    assert "Offsets are from “protocol.json”" in opened.step("Data").notes.text()


def test_pools_are_edited_saved_and_refused_when_wrong(opened, pick_file, tmp_path):
    opened.step("Quantify")
    opened.click("Edit pools…")
    dialog = opened.dialog()
    dialog.table.item(2, 4).setText("5")
    opened.click("Fit", dialog)
    assert "outside its bounds" in dialog.error.text()
    for column in (4, 5, 6):
        dialog.table.item(2, column).setText("3,6")
    pick_file(tmp_path / "pools.toml")
    opened.click("Save…", dialog)
    opened.click("Fit", dialog)
    centres = opened.session.analysis.maps["amide_centre"].values
    assert np.nanmin(centres) == np.nanmax(centres) == np.float32(3.6)
    again = nc.fit_lorentzian(opened.session.analysis.z, tmp_path / "pools.toml")
    assert again.model == opened.session.analysis.quantified.fit.model


def test_the_spectrum_follows_the_mouse(opened):
    opened.qtbot.wait(100)
    canvas, position = opened.pixel(30, 18)
    opened.qtbot.mouseClick(
        canvas, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.ShiftModifier, position
    )
    opened.wait()
    analysis, spectrum = opened.session.analysis, opened.spectrum
    spectrum.canvas.draw()
    shown = analysis.z.geometry.upright(analysis.z.values)[:, 0, 30, 18]
    np.testing.assert_array_equal(spectrum.curves["processed"].get_ydata(), shown)
    assert spectrum.pins == [spectrum.voxel]
    assert np.nanstd(spectrum.curves["residual"].get_ydata()) < 0.015
    left, right = spectrum.canvas.axes[0].get_xlim()
    assert left > 0 > right

    opened.draw_tumour(TUMOUR)
    opened.choose(spectrum.mode, "regions")
    spectrum.canvas.draw()
    assert spectrum.canvas.axes[0].get_legend().get_texts()[0].get_text().startswith("tumour")


def test_a_painted_mask_is_used_and_exported(opened, tmp_path):
    before = opened.session.loaded.z.mask.sum()
    opened.step("Data")
    opened.click("Paint mask")
    opened.layer("mask").paint((0, 32, 20), 0)
    opened.wait()
    opened.wait()
    assert np.isnan(opened.layer("map").data[0, 32, 20])
    opened.export(tmp_path)
    painted = nibabel.load(tmp_path / "mask.nii.gz").get_fdata().sum()
    assert painted == opened.session.loaded.z.mask.sum() < before
    assert nc.read_recipe(tmp_path / "recipe.toml").mask == str(tmp_path / "mask.nii.gz")
    opened.step("Data")
    opened.click("Discard the painted mask")
    assert opened.session.loaded.z.mask.sum() == opened.layer("mask").data.sum() == before


def test_a_study_folder_opens_as_a_list_with_roles(user, simulated, tmp_path):
    for name in ("cest", "wassr", "t1", "rois"):
        for file in simulated.glob(f"{name}.*"):
            shutil.copy(file, tmp_path)
    user.open(tmp_path)
    dialog = user.dialog()
    assert [menu.currentData() for menu in dialog.menus] == ["cest", "rois", "t1", "wassr"]
    user.click("Open", dialog)
    assert user.session.fields.source == "wassr" and "p = 0.00" in user.step("Regions").test.text()


def test_matlab_variables_are_chosen_where_the_file_is_ambiguous(user, tmp_path):
    offsets = np.r_[300, -5:5.1:0.25]
    stack = np.ones((8, 6, 1)) * spectrum(offsets)
    savemat(tmp_path / "two.mat", {"before": 90 * stack, "after": 80 * stack, "sat": offsets})
    user.open(tmp_path / "two.mat")
    assert "before" in user.step("Data").error.text()
    user.click("Choose the MATLAB variables…")
    dialog = user.dialog()
    user.choose(dialog.menus[0], "after")
    user.choose(dialog.menus[1], "sat")
    user.click("Open", dialog)
    assert user.session.loaded.z.s0 == pytest.approx(80, rel=0.01)


def test_inferred_offsets_are_shown_for_confirmation(user, simulated, monkeypatch):
    listed = nc.load(simulated / "cest.nii.gz").offsets_ppm
    inferred = OffsetList(listed, "ppm", "the sampling type", inferred=True)
    monkeypatch.setattr("napari_cest.io.load.own_statements", lambda *args: ([], [inferred]))
    user.open(simulated / "cest.nii.gz")
    assert user.step("Data").summary.text().startswith("⚠")
    user.click("Review and confirm the offsets…")
    user.click("Confirm", user.dialog())
    assert user.step("Data").warnings.isHidden()
    np.testing.assert_array_equal(user.session.loaded.raw.offsets_ppm, listed)


def test_a_phantom_is_simulated_and_opened(user, tmp_path):
    user.dock.opener.simulate()
    dialog = user.dialog()
    dialog.folder.setText(str(tmp_path))
    dialog.form.controls["field_t"].setText("strong")
    user.click("Simulate", dialog)
    assert dialog.error.text().startswith("Field: ") and not list(tmp_path.glob("*.nii.gz"))
    dialog.form.controls["field_t"].clear()
    dialog.form.controls["size"].setText("32")
    user.click("Simulate", dialog)
    assert user.layer("map").data.shape == (1, 32, 32) and (tmp_path / "truth_z.nii.gz").exists()
