import numpy as np
import pytest

from napari_cest.data.series import Map
from napari_cest.pipeline.recipe import Display
from napari_cest.quantify.pools import PRESETS
from napari_cest.report.style import map_style, pool_colour


def style_of(*parts, **kind):
    return map_style(Map(np.concatenate(parts).astype(np.float32), "", "", "", **kind), Display())


def test_a_tail_of_fat_is_cut_off_but_a_phantoms_tubes_are_not():
    tissue, bath, bright = np.linspace(0.02, 0.05, 950), np.zeros(950), np.full(50, 0.5)
    assert style_of(tissue, bright, long_tailed=True).limits[1] < 0.1
    assert style_of(bath, bright, long_tailed=True).limits[1] == pytest.approx(0.5)


@pytest.mark.parametrize(("role", "lowest"), [("contrast", -1), ("field", 1)])
def test_signed_maps_centre_on_zero_and_have_no_grey(role, lowest):
    style = style_of(np.linspace(lowest, 3, 100), role=role, signed=True)
    assert style.limits[0] == -style.limits[1]
    assert np.ptp(style.colours(np.linspace(0, 1, 256))[:, :3], axis=1).min() > 0.04


def test_a_pool_has_one_colour_in_every_model():
    colours = {}
    for model in PRESETS.values():
        own = {pool: pool_colour(pool, index) for index, pool in enumerate(model.names)}
        assert len(set(own.values())) == len(own)
        assert all(colours.setdefault(pool, colour) == colour for pool, colour in own.items())
