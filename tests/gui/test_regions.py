import hashlib
import shutil

import nibabel
import numpy as np
import pytest
from platformdirs import user_data_path
from qtpy.QtCore import Qt

import napari_cest as nc
from napari_cest.data.errors import Answer, CestError
from napari_cest.pipeline.recipe import Recipe

TUMOUR = [(26, 14), (26, 24), (37, 24), (37, 14)]


@pytest.fixture
def opened(user, simulated):
    user.open(simulated / "cest.nii.gz")
    return user


def counts(user):
    table = user.step("Regions").table
    return [
        int(table.item(0, i).text().split()[0].replace(",", "")) for i in range(table.columnCount())
    ]


def test_the_table_follows_a_real_brush_stroke_and_its_undo(opened):
    opened.step("Regions")
    opened.click("Brush")
    opened.qtbot.wait(100)
    canvas, position = opened.pixel(30, 18)
    opened.qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=position)
    opened.wait()
    layer = opened.layer("rois")
    assert layer.data[0, 30, 18] == 1 and counts(opened) == [layer.data.sum()]
    layer.undo()
    opened.wait()
    assert opened.step("Regions").summary.text() == "None drawn"


def test_a_tumour_is_drawn_by_real_clicks(opened):
    opened.step("Regions")
    opened.click("Draw tumour")
    opened.qtbot.wait(100)
    for corner in TUMOUR:
        canvas, position = opened.pixel(*corner)
        opened.qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=position)
    opened.qtbot.mouseDClick(canvas, Qt.MouseButton.LeftButton, pos=position)
    opened.wait()
    assert counts(opened) == [pytest.approx(12 * 11, abs=25)]


def test_the_mirror_follows_the_midline_until_it_is_edited(opened):
    opened.draw_tumour(TUMOUR)
    opened.click("Mirror")
    rois = opened.layer("rois")
    np.testing.assert_array_equal(rois.data == 2, rois.data[..., ::-1] == 1)

    def move_midline(voxels):
        midline = opened.layer("midline")
        midline.data = [midline.data[0] + (0, voxels)]
        opened.wait()
        return np.argwhere(rois.data == 2)[:, 2].mean()

    assert move_midline(1) == pytest.approx(63 - 19 + 2)
    rois.paint((0, 30, 46), 0)
    opened.wait()
    edited = rois.data.copy()
    move_midline(1)
    np.testing.assert_array_equal(rois.data, edited)


def test_regions_survive_a_deleted_layer_and_another_scan(opened, simulated):
    opened.draw_tumour(TUMOUR)
    drawn = counts(opened)
    opened.viewer.layers.clear()
    opened.choose(opened.step("Denoise").method, "pca-median")
    assert counts(opened) == drawn and opened.layer("map").visible
    opened.type("Data", "cest", simulated / "truth_z.nii.gz")
    assert opened.step("Regions").summary.text() == "None drawn"
    opened.type("Data", "cest", simulated / "cest.nii.gz")
    assert counts(opened) == drawn and "last drawn" in opened.step("Regions").notes.text()


def test_drawn_regions_in_an_export_are_replaced_only_when_asked(opened, tmp_path):
    opened.draw_tumour(TUMOUR)
    opened.export(tmp_path)
    first = (tmp_path / "rois.nii.gz").read_bytes()
    opened.step("Regions")
    opened.click("Mirror")
    assert "rois.nii.gz" in opened.export(tmp_path).error.text()
    assert (tmp_path / "rois.nii.gz").read_bytes() == first
    opened.click("Replace them and export")
    assert nibabel.load(tmp_path / "rois.nii.gz").get_fdata().max() == 2


@pytest.fixture
def oblique_volume(user, tmp_path):
    """Thick, tilted slices with permuted and flipped axes, and one voxel that can be told apart."""
    offsets = np.r_[300, np.linspace(-4, 4, 17)]
    values = np.ones((20, 3, 24, 1)) * 100 * (1 - 0.8 / (1 + offsets**2))
    values[5, 2, 7, offsets == 3.5] *= 0.5
    tilt = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1, 0.25, 0), (3, -4, 5))
    affine = tilt @ np.array([[0, 0, 0.2, 0], [0.2, 0, 0, 0], [0, -2, 0, 0], [0, 0, 0, 1]])
    nibabel.Nifti1Image(values, affine).to_filename(tmp_path / "scan.nii")
    user.session.open_scan(str(tmp_path / "scan.nii"), offsets=offsets, b0="none")
    user.wait()
    marked = np.unravel_index(np.nanargmax(user.layer("map").data), (3, 20, 24))
    return affine, marked


@pytest.mark.parametrize("tool", ["shapes", "labels-4d", "rolled"])
def test_a_region_is_saved_where_it_was_drawn(user, oblique_volume, tool, pick_file, tmp_path):
    affine, (index, row, column) = oblique_volume
    assert user.viewer.dims.nsteps[-3] == 3
    user.step("Regions")
    if tool == "shapes":  # unscaled, as napari's own button makes it
        box = [
            (2 * index, 0.2 * (row + y), 0.2 * (column + x))
            for y, x in ((-1, -1), (-1, 1), (1, 1), (1, -1))
        ]
        user.viewer.add_shapes([box], shape_type="polygon")
        user.click("From layer")
    elif tool == "labels-4d":
        painted = np.zeros((18, 3, 20, 24), np.uint8)
        painted[4, index, row, column] = 1
        user.viewer.add_labels(painted, scale=(1, 2, 0.2, 0.2))
        user.click("From layer")
    else:
        user.viewer.dims.set_point(user.viewer.dims.ndim - 3, 2 * index)
        user.viewer.dims.roll()
        user.draw_tumour(
            [
                (row - 1, column - 1),
                (row - 1, column + 1),
                (row + 1, column + 1),
                (row + 1, column - 1),
            ]
        )
    pick_file(tmp_path / "drawn.nii.gz")
    user.click("Save…")
    saved = nibabel.load(tmp_path / "drawn.nii.gz")
    np.testing.assert_allclose(saved.affine, affine, atol=1e-5)
    np.testing.assert_allclose(np.argwhere(saved.get_fdata()).mean(axis=0), (5, 2, 7), atol=0.51)

    user.click("Clear")
    user.click("Import…")
    labels, _ = nc.read_labels(tmp_path / "drawn.nii.gz", user.session.loaded.z.geometry)
    assert counts(user) == [labels.sum()] and user.layer("rois").data[index, row, column] == 1


def test_a_shape_in_a_side_view_is_filled_and_a_skew_one_refused(user, oblique_volume):
    user.step("Regions")
    side = [(0, 6, 10), (0, 14, 10), (2, 14, 10), (2, 6, 10)]
    shapes = user.viewer.add_shapes([side], shape_type="polygon", scale=(2, 0.2, 0.2), units="mm")
    user.click("From layer")
    wanted = np.zeros((3, 20, 24))
    wanted[:, 6:15, 10] = 1
    np.testing.assert_array_equal(user.layer("rois").data, wanted)
    shapes.data = [np.array([(0, 6, 10), (0, 14, 10), (2, 14, 15), (2, 6, 15)])]
    user.viewer.layers.selection.active = shapes
    user.click("From layer")
    assert "askew" in user.step("Regions").error.text()


@pytest.fixture
def scan(tmp_path):
    """Quick to analyse, with its slices along the file's second axis, and a file of regions."""
    offsets = np.r_[300, -300, np.linspace(-4, 4, 17)]
    values = np.random.default_rng(0).normal(100, 0.1, (16, 3, 20, 19))
    values *= 1 - 0.8 / (1 + offsets**2)
    affine = np.diag([0.2, 2, 0.2, 1])
    nibabel.Nifti1Image(values.astype(np.float32), affine).to_filename(tmp_path / "scan.nii")
    labels = np.zeros((16, 3, 20), np.uint8)
    labels[:2, :, :3] = 1
    nibabel.Nifti1Image(labels, affine).to_filename(tmp_path / "rois.nii")
    return {"cest": str(tmp_path / "scan.nii"), "offsets": offsets, "b0": "none", "model": "none"}


def reopen(user, inputs, **more):
    user.session.open_scan(**inputs, **more)
    user.wait()
    return user.workspace.drawing.labels


def stroke(user, label, top=4):
    """Paint 3 × 5 voxels."""
    user.workspace.editor.draw(label, "paint")
    user.layer("rois").paint_polygon(
        [(1, top, 6), (1, top, 10), (1, top + 2, 10), (1, top + 2, 6)], label
    )
    user.wait()
    return user.workspace.drawing.labels


def cut_mask(user):
    user.workspace.editor.paint_mask()
    user.layer("mask").paint((1, 10, 8), 0)
    user.wait()
    assert not user.session.loaded.z.inside.all()
    return user.session.loaded.z.inside


def restore(user, which, text):
    earlier = getattr(user.step("Regions"), f"earlier_{which}")
    user.click(f"Earlier {which} ▾")
    next(action for action in earlier.menu.actions() if text in action.text()).trigger()
    earlier.menu.close()
    user.wait()


def test_edits_return_with_the_same_inputs_but_not_into_a_recipe(user, scan, tmp_path):
    scan["rois"] = str(tmp_path / "rois.nii")
    given = reopen(user, scan)
    edited, mask = stroke(user, 3), cut_mask(user)
    scan["cest"] = str(shutil.move(scan["cest"], tmp_path / "moved.nii"))
    np.testing.assert_array_equal(reopen(user, scan, frames="2-19", motion=True), edited)
    np.testing.assert_array_equal(user.session.analysis.z.inside, mask)

    user.session.open_recipe(Recipe.parse(scan))
    user.wait()
    np.testing.assert_array_equal(user.workspace.drawing.labels, given)
    assert user.session.painted_mask is None
    assert "backup is offered" in user.step("Regions").summary.text()
    user.click("Restore the regions")
    user.click("Restore the mask")
    np.testing.assert_array_equal(user.workspace.drawing.labels, edited)
    np.testing.assert_array_equal(user.session.analysis.z.inside, mask)

    user.step("Data")
    user.click("Discard the painted mask")
    other = nibabel.load(scan["rois"])
    nibabel.Nifti1Image(2 * other.get_fdata(), other.affine).to_filename(scan["rois"])
    np.testing.assert_array_equal(reopen(user, scan), 2 * given)
    assert user.session.painted_mask is None


def test_import_and_clear_leave_what_was_drawn_within_reach(user, scan, tmp_path, pick_file):
    reopen(user, scan)
    drawn = stroke(user, 1)
    user.step("Regions")
    pick_file(tmp_path / "rois.nii")
    user.click("Import…")
    both = stroke(user, 2)
    np.testing.assert_array_equal(reopen(user, scan, rois=str(tmp_path / "rois.nii")), both)
    user.click("Clear")
    assert not reopen(user, scan).any()
    for labels in (drawn, both):
        restore(user, "regions", f"({np.count_nonzero(labels)}\u00a0voxels)")
        np.testing.assert_array_equal(user.workspace.drawing.labels, labels)
    restore(user, "regions", "rois.nii")
    assert counts(user) == [18]


def test_many_strokes_share_a_backup(user, scan):
    labels = reopen(user, scan).copy()
    for voxel in range(20):
        labels.flat[voxel] = 1
        user.workspace.drawing.edit(labels)
    (file,) = user_data_path("napari-cest").glob("regions/*.nii.gz")
    assert nibabel.load(file).get_fdata().sum() == 20


def test_a_backup_of_release_0_2_is_offered_whatever_the_frames(user, scan, tmp_path):
    third = nc.load(scan["cest"], offsets=scan["offsets"]).values[2]
    name = hashlib.sha256(third.tobytes()).hexdigest()[:32]
    (folder := user_data_path("napari-cest") / "regions").mkdir(parents=True)
    nibabel.load(tmp_path / "rois.nii").to_filename(folder / f"{name}.nii.gz")
    assert not reopen(user, scan).any()  # it may have been drawn in a project
    user.step("Regions")
    user.click("Restore the regions")
    geometry = user.workspace.drawing.geometry
    wanted, _ = nc.read_labels(tmp_path / "rois.nii", geometry)
    np.testing.assert_array_equal(user.workspace.drawing.labels, wanted)


def test_drawing_goes_on_without_a_backup_and_says_so(user, scan):
    user_data_path("napari-cest").write_text("a file in the folder's place")
    reopen(user, scan)
    assert stroke(user, 1).sum() == 15
    assert "no backup" in user.step("Regions").warnings.text()


def test_the_session_keeps_the_answers_of_a_failed_run(user, scan, monkeypatch):
    def refuse(*args, **options):
        raise CestError("Which unit?", Answer("Hz", {"unit": "hz"}))

    with monkeypatch.context() as patch:
        patch.setattr("napari_cest.gui.session.analyse", refuse)
        reopen(user, scan)
    assert user.session.answers == (Answer("Hz", {"unit": "hz"}),)
    user.session.change(unit="ppm")
    user.wait()
    assert user.session.answers == ()
