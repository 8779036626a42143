"""Whatever is done in whatever order: no crash, no lost region, no map of other settings."""

import random

import numpy as np
import pytest
from napari import Viewer

import napari_cest as nc
from napari_cest.gui.launch import open_docks
from napari_cest.pipeline.analysis import analyse
from napari_cest.pipeline.work import Work


@pytest.mark.usefixtures("small_previews")
# napari divides by the extent of a layer that is one slice thick when it frames it in 3D.
@pytest.mark.filterwarnings("ignore::RuntimeWarning:napari\\.", "ignore::RuntimeWarning:vispy")
@pytest.mark.filterwarnings("ignore:Contours are not displayed")
@pytest.mark.parametrize("seed", [2, 3])
def test_a_random_walk_through_the_dock(user, simulated, simulated_volume, seed):
    rng, viewer, session = random.Random(seed), user.viewer, user.session
    drawing, folder = user.workspace.drawing, (simulated, simulated_volume)[seed % 2]
    scan, other = str(folder / "cest.nii.gz"), (simulated_volume, simulated)[seed % 2]
    user.open(scan)
    user.draw_tumour([(16, 10), (16, 17), (24, 17), (24, 10)])
    tumour, reference = drawing.labels == 1, Work()

    def press(step, text):
        user.wait()
        user.step(step)
        user.click(text if session.loaded else "Update the steps that are out of date")

    def with_a_layer(change):
        if len(viewer.layers):
            change(rng.choice(list(viewer.layers)))

    def visit_another_scan():
        session.open_scan(str(other / "cest.nii.gz"))
        user.qtbot.wait(rng.choice([0, 300]))
        assert drawing.labels is None or not drawing.labels.any()
        session.open_scan(scan)

    def check():
        user.wait()
        layer, measured, table = user.layer("map"), user.display.measured, user.dock.steps[4].table
        if session.analysis is None:
            assert not table.columnCount() and session.preview is None
            if layer is not None and user.display.shown != "b0":
                assert np.isnan(layer.data).all()
            return
        fresh = analyse(session.recipe, work=reference, mask=session.painted_mask)
        if layer is not None and user.display.shown == measured[0]:
            shown = fresh.z.geometry.from_upright(layer.data)
            np.testing.assert_array_equal(shown, fresh.maps[measured[0]].values)
        np.testing.assert_array_equal(drawing.labels == 1, tumour)
        mean = np.nanmean(fresh.maps[measured[0]].values[tumour], dtype=float)
        stated = table.item(1, 0).text().split(" ±")[0].replace("−", "-").replace(",", "")
        assert float(stated) == pytest.approx(mean, rel=0.01)

    actions = [
        lambda: with_a_layer(viewer.layers.remove),
        lambda: with_a_layer(lambda layer: setattr(layer, "name", "renamed")),
        lambda: with_a_layer(lambda layer: viewer.layers.move(viewer.layers.index(layer), 0)),
        viewer.dims.roll,
        lambda: setattr(viewer.dims, "ndisplay", rng.choice([2, 3])),
        lambda: viewer.dims.set_current_step(0, rng.randrange(4)),
        lambda: session.change(denoise=rng.choice(["none", "pca-median", "pca-nelson", "nlm"])),
        lambda: session.change(b0=rng.choice(["auto", "none", "wassr"])),
        lambda: session.change(model=rng.choice(["auto", "none", "four-pool"])),
        lambda: session.change(skip_frames=rng.choice([None, "5", "20"])),
        lambda: session.change(anatomy=rng.choice([None, str(folder / "anatomy.nii.gz")])),
        lambda: session.open_scan(scan),
        visit_another_scan,
        session.cancel,
        lambda: user.display.show(rng.choice([*user.display.choices, "mtrasym"])),
        lambda: user.workspace.hovered.emit((0, rng.randrange(40), rng.randrange(40))),
        lambda: press("Regions", "Mirror"),
        lambda: press("Data", "Paint mask"),
        check,
        check,
    ]
    for _ in range(60):
        rng.choice(actions)()
        user.qtbot.wait(rng.choice([0, 0, 30]))

    session.change(b0="auto", model="auto")
    session.update()
    check()
    user.display.show("mtrasym")
    fresh = nc.run(recipe=session.recipe)
    shown = fresh.analysis.z.geometry.from_upright(user.layer("map").data)
    np.testing.assert_array_equal(shown, fresh.maps["mtrasym"].values)


@pytest.mark.usefixtures("small_previews")
def test_closing_in_mid_run_stops_the_work_and_keeps_the_regions(user, simulated_volume):
    scan = simulated_volume / "cest.nii.gz"
    user.open(scan)
    user.draw_tumour([(16, 10), (16, 17), (24, 17), (24, 10)])
    drawn, runner = user.workspace.drawing.labels.copy(), user.session.runner
    user.session.change(uncertainty=True, repeats=1000)
    user.qtbot.wait(50)
    user.viewer.close()
    user.qtbot.waitUntil(lambda: not runner.busy, timeout=5000)

    viewer = Viewer()
    workspace = open_docks(viewer).workspace
    workspace.session.open_scan(str(scan))
    user.qtbot.waitUntil(lambda: workspace.session.analysis is not None, timeout=60_000)
    np.testing.assert_array_equal(workspace.drawing.labels, drawn)
    viewer.close()
