from threading import Event

import numpy as np
import pytest

import napari_cest as nc
from napari_cest.gui import session as session_module

pytestmark = pytest.mark.usefixtures("small_previews")


@pytest.fixture
def held(user, simulated_volume, monkeypatch):
    """A volume whose next whole analysis waits until the returned event is set."""
    user.open(simulated_volume / "cest.nii.gz")
    release, analyse = Event(), session_module.analyse
    monkeypatch.setattr(
        session_module, "analyse", lambda *args, **kw: release.wait(60) and analyse(*args, **kw)
    )
    yield release
    release.set()


def title(user):
    return user.viewer.canvas.overlays["napari_cest_title"].text


def test_the_shown_slice_comes_first_and_the_rest_follows(user, held):
    geometry, session = user.session.loaded.z.geometry, user.session
    user.display.show("mtrasym")
    user.viewer.dims.set_current_step(0, 3)
    session.change(b0="none")
    user.qtbot.waitUntil(lambda: session.analysis is None and bool(session.preview), timeout=30_000)
    expected = geometry.upright(nc.run(recipe=session.recipe).maps["mtrasym"].values)
    np.testing.assert_allclose(user.layer("map").data[3], expected[3], atol=1e-5)
    assert np.isnan(user.layer("map").data[:3]).all() and "preview" in title(user)
    assert session.loaded and user.display.measured is None

    user.dock.shown.setCurrentIndex(user.dock.shown.findData("noe_mtrrex"))
    assert title(user) == "NOE MTRRex, preview of one slice"
    user.display.show("mtrasym")
    held.set()
    user.wait()
    np.testing.assert_array_equal(user.layer("map").data, expected)
    assert "preview" not in title(user) and session.preview is None


def test_cancelling_takes_the_preview_away_and_keeps_the_unchanged_steps(user, held):
    session = user.session
    session.change(model="four-pool")
    user.qtbot.waitUntil(lambda: session.preview is not None, timeout=30_000)
    session.cancel()
    assert session.preview is None and session.processed and session.out_of_date
    assert np.isnan(user.layer("map").data).all()


def test_the_dock_says_when_it_compiles(user):
    user.wait()
    user.session.warmup.is_compiling = True
    user.session.warmup.changed.emit()
    assert user.dock.notice.isVisible() and "once after installing" in user.dock.notice.text()
    user.session.warmup.is_compiling = False
    user.session.warmup.changed.emit()
    assert not user.dock.notice.isVisible()
