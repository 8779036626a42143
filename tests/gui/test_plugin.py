from pathlib import Path

import nibabel
import numpy as np
import pytest
from napari.components import ViewerModel
from npe2 import PluginManager, PluginManifest
from qtpy.QtWidgets import QMenu

from napari_cest.gui.launch import add_dock
from napari_cest.gui.spectrum import SpectrumDock
from napari_cest.gui.welcome import Welcome
from napari_cest.gui.window import main_window
from napari_cest.gui.workflow import WorkflowDock


def test_the_manifest_names_what_exists():
    manifest = PluginManifest.from_distribution("napari-cest")
    manifest.validate_imports()
    offered = manifest.contributions
    assert offered.readers and offered.writers and offered.sample_data and offered.widgets


def test_reader_and_writer_return_a_scan_to_its_own_grid(tmp_path):
    values = np.random.default_rng(0).random((5, 4, 3, 3), np.float32)  # no axis is colour
    affine = np.array([[0, -1, 0, 4], [2, 0, 0, 5], [0, 0, -6, 6], [0, 0, 0, 1.0]])
    nibabel.Nifti1Image(values, affine).to_filename(tmp_path / "in.nii")
    PluginManager.instance().discover()
    (layer,) = ViewerModel().open(tmp_path / "in.nii", plugin="napari-cest")
    assert layer.ndim == 4 and not layer.rgb
    (written,) = layer.save(str(tmp_path / "out.nii.gz"), plugin="napari-cest")
    saved = nibabel.load(Path(written))
    np.testing.assert_array_equal(saved.get_fdata(), values)
    np.testing.assert_allclose(saved.affine, affine, atol=1e-6)


def test_the_sample_menu_opens_the_docks_on_the_phantom(viewer, qtbot):
    viewer.open_sample("napari-cest", "tumour")
    session = main_window(viewer).findChild(WorkflowDock).workspace.session
    qtbot.waitUntil(lambda: session.analysis is not None, timeout=180_000)
    assert [layer.name for layer in viewer.layers] == ["Anatomy", "APT AREX (1/s)"]


def test_the_plugins_menu_adopts_an_open_scan(viewer, qtbot, simulated):
    viewer.open(simulated / "cest.nii.gz", plugin="napari-cest")
    _, dock = viewer.window.add_plugin_dock_widget("napari-cest", "CEST workflow")
    qtbot.waitSignal(dock.loaded).wait()
    session = dock.workflow.workspace.session
    qtbot.waitUntil(lambda: session.analysis is not None, timeout=180_000)
    assert len(main_window(viewer).findChildren(SpectrumDock)) == 1
    assert [layer.name for layer in viewer.layers] == ["S0", "APT MTRRex"]


def test_a_file_dropped_on_the_canvas_goes_to_the_open_dock(user, simulated):
    user.viewer.open(simulated / "cest.nii.gz", plugin="napari-cest")
    user.wait()
    assert user.session.analysis is not None


def test_the_welcome_works_before_the_workflow_has_loaded(viewer, qtbot, simulated, pick_file):
    dock = add_dock(viewer)
    pick_file(simulated / "cest.nii.gz")
    dock.findChild(QMenu).actions()[0].trigger()
    session = dock.workflow.workspace.session
    qtbot.waitUntil(lambda: session.analysis is not None, timeout=180_000)
    assert not any(welcome.isVisible() for welcome in dock.findChildren(Welcome))


@pytest.fixture
def tilted(tmp_path):
    """A scan with permuted, flipped and tilted axes, and one bright voxel."""
    values = np.ones((10, 3, 12), np.float32)
    values[2, 2, 7] = 9
    tilt = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1, 0.25, 0), (3, -4, 5))
    affine = tilt @ np.array([[0, 0, 0.2, 0], [0.3, 0, 0, 0], [0, -2, 0, 0], [0, 0, 0, 1]])
    nibabel.Nifti1Image(values, affine).to_filename(tmp_path / "scan.nii")
    return nibabel.load(tmp_path / "scan.nii")


def test_a_layer_of_ones_own_is_saved_where_it_lies_on_the_scan(viewer, tilted, tmp_path):
    (scan,) = viewer.open(tilted.get_filename(), plugin="napari-cest")
    bright, scale = scan.data == 9, scan.scale
    (index, row, column), fine = np.argwhere(bright)[0], scale / (1, 3, 3)
    viewer.dims.set_point(0, index * scale[0])
    corner = -fine * (0, 1, 1)
    finer = bright.repeat(3, axis=1).repeat(3, axis=2)

    def saved(layer):
        layer.save(str(tmp_path / "own.nii.gz"), plugin="napari-cest")
        viewer.layers.remove(layer)
        return nibabel.load(tmp_path / "own.nii.gz")

    cropped = {"translate": scale * (0, row, column), "metadata": scan.metadata}
    for add, values, place in [
        (viewer.add_labels, bright, {"scale": scale}),
        (viewer.add_labels, bright, {}),
        (viewer.add_labels, bright[index], {"scale": scale[1:]}),
        (viewer.add_labels, np.stack([0 * bright, bright]), {"scale": (1, *scale)}),
        (viewer.add_labels, finer, {"scale": fine, "translate": corner}),
        (viewer.add_labels, bright, {"scale": 1000 * scale, "units": "um"}),
        (viewer.add_image, 1.0 * bright[:, row:, column:], {"scale": scale, **cropped}),
    ]:
        image = saved(add(values, **place))
        np.testing.assert_allclose(image.affine, tilted.affine, atol=1e-5)
        np.testing.assert_array_equal(image.get_fdata() == 1, tilted.get_fdata() == 9)

    # What the scan's grid would blur or cut off keeps its own voxels, and still its place.
    wider = np.pad(bright, ((0, 0), (4, 0), (0, 0))).astype(np.uint8)
    wider[0, 0, 0] = 2
    for add, values, place in [
        (viewer.add_image, 1.0 * finer, {"scale": fine, "translate": corner}),
        (viewer.add_labels, wider, {"scale": scale, "translate": scale * (0, -4, 0)}),
    ]:
        image = saved(add(values, **place))
        assert image.get_fdata().sum() == values.sum()
        centre = np.argwhere(image.get_fdata() == 1).mean(axis=0)
        wanted_mm = tilted.affine @ (2, 2, 7, 1)
        np.testing.assert_allclose(image.affine @ (*centre, 1), wanted_mm, atol=1e-4)


def test_new_labels_over_the_anatomy_are_saved_on_the_scans_grid(user, simulated, tmp_path):
    user.session.open_scan(
        str(simulated / "cest.nii.gz"), anatomy=str(simulated / "anatomy.nii.gz")
    )
    user.wait()
    user.viewer.layers.selection.active = user.layer("background")
    user.viewer._new_labels()
    layer, truth = user.viewer.layers[-1], nibabel.load(simulated / "rois.nii.gz")
    user.workspace.drawing.load(str(simulated / "rois.nii.gz"))
    times = layer.data.shape[-1] // 64
    assert times > 1
    layer.data[:] = user.layer("rois").data.repeat(times, axis=1).repeat(times, axis=2)
    layer.save(str(tmp_path / "own.nii.gz"), plugin="napari-cest")
    saved = nibabel.load(tmp_path / "own.nii.gz")
    np.testing.assert_allclose(saved.affine, truth.affine, atol=1e-5)
    np.testing.assert_array_equal(saved.get_fdata(), truth.get_fdata())
