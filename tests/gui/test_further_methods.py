from dataclasses import replace

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt

import napari_cest as nc


@pytest.fixture
def with_toys(toy, monkeypatch, request):
    """The dock opens after the methods are registered."""
    needy = replace(toy, name="needy", label="Needy", needs=("powers",))
    monkeypatch.setitem(nc.METHODS, "needy", needy)
    return request.getfixturevalue("user")


def tick(user, box):
    user.qtbot.mouseClick(box, Qt.MouseButton.LeftButton, pos=QPoint(6, box.height() // 2))
    user.wait()


def test_a_registered_method_has_its_box_form_map_and_curves(with_toys, simulated):
    user = with_toys
    user.open(simulated / "cest.nii.gz")
    further = user.step("Quantify").further
    assert not further.boxes["needy"].isEnabled() and "several powers" in further.needs.text()
    tick(user, further.boxes["toy"])
    user.type("Quantify", "ppm", "3,0")
    assert user.display.shown == "toy_depth"
    expected = nc.run(simulated / "cest.nii.gz", quantify="toy", quantify_options="toy.ppm=3")
    upright = expected.analysis.z.geometry.upright(expected.maps["toy_depth"].values)
    np.testing.assert_array_equal(user.layer("map").data, upright)
    user.qtbot.waitUntil(lambda: "pool dip" in user.spectrum.curves)
    user.display.show("noe_mtrrex")
    user.qtbot.waitUntil(lambda: "pool noe" in user.spectrum.curves)

    user.type("Quantify", "ppm", "9")
    assert "5" in user.step("Quantify").error.text()
    assert user.control("Quantify", "ppm").text() == "3"
    tick(user, further.boxes["toy"])
    assert "toy_depth" not in user.session.analysis.maps and not user.session.error


def test_a_colour_option_computes_nothing_and_reaches_the_export(user, simulated):
    user.open(simulated / "cest.nii.gz")
    user.display.show("mtrasym")
    before = user.session.analysis
    user.session.change(clinical_scale=True)
    assert not user.session.runner.busy and user.session.analysis.quantified is before.quantified
    assert user.layer("map").contrast_limits == [-5, 5]
    assert user.session.analysis.recipe.clinical_scale
