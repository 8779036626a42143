from pathlib import Path

import nibabel
import numpy as np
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
