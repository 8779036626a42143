import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.stats import rice

from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries
from napari_cest.noise.floor import floor_and_variance, is_magnitude_noise, remove_noise_floor
from napari_cest.noise.model import NoiseModel, measure_noise
from napari_cest.noise.spatial import on_grid

OFFSETS = np.linspace(-5, 5, 41)
MASK = np.hypot(*np.ogrid[-32:32, -32:32])[None] < 30
Y, X = np.argwhere(MASK)[:, 1:].T
Z = 0.9 - 0.85 / (1 + (OFFSETS[:, None] - 0.003 * X) ** 2) - 0.05 * (Y > 40)
DENSITY = (1 + X / 40) * np.where(Y % 16 < 8, 1, 0.6)


def measured(values, s0=None):
    return NoiseModel(values.astype(np.float32), MASK, s0)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize(
    ("sd", "s0", "tolerance"),
    [
        (0.02 / DENSITY, DENSITY, 0.05),
        (0.02 / DENSITY, None, 0.1),
        (np.full_like(DENSITY, 0.02), DENSITY, 0.05),
    ],
)
def test_the_map_follows_s0_only_where_the_noise_does(sd, s0, tolerance):
    noise = measured(Z + sd * normal(*Z.shape), s0)
    assert np.sqrt(np.mean(np.log(noise.voxel_sd / sd) ** 2)) < tolerance
    assert noise.level == pytest.approx(np.sqrt(np.mean(sd**2)), rel=0.02)
    assert noise.correlation[:, 1:] == pytest.approx(0, abs=0.03)
    assert noise.s0_share < 0.03


def test_correlation_is_found_along_each_axis():
    noise = gaussian_filter(normal(41, *MASK.shape), (0, 0, 0, 1))[:, MASK]
    found = measured(Z + 0.02 * noise / noise.std())
    _, along_y, along_x = found.correlation
    assert along_y[1:] == pytest.approx(0, abs=0.04)
    assert along_x == pytest.approx(np.exp(-(np.arange(len(along_x)) ** 2) / 4), abs=0.04)
    assert np.median(found.voxel_sd) == pytest.approx(0.02, rel=0.05)


@pytest.mark.parametrize("frames", [1, 4])
def test_the_noise_of_s0_tells_how_many_frames_made_it(frames):
    s0 = DENSITY + 0.02 * normal(frames, len(X)).mean(axis=0)
    found = measured((Z * DENSITY + 0.02 * normal(*Z.shape)) / s0, s0)
    assert found.s0_share == pytest.approx(1 / frames, rel=0.2)


def test_a_drawn_scan_has_the_noise_that_the_first_was_given():
    shared = gaussian_filter(normal(42, *MASK.shape), (0, 0, 1, 0))[:, MASK]
    in_s0, *in_frames = 0.01 * shared / shared.std()
    s0 = DENSITY + in_s0
    first = measured((Z * DENSITY + in_frames) / s0, s0)
    in_z, in_s0 = first.draw(np.random.default_rng(0))
    second = measured(Z + in_z, DENSITY * (1 + in_s0))
    assert np.median(second.voxel_sd * DENSITY) == pytest.approx(0.01, rel=0.04)
    assert second.correlation[1:, 1] == pytest.approx([np.exp(-1 / 4), 0], abs=0.04)
    assert second.s0_share == pytest.approx(1, abs=0.25)


def test_gaps_are_left_out_and_can_be_marked_in_a_draw():
    values = on_grid(Z + 0.01 * normal(*Z.shape), MASK, np.nan)
    values[3], values[20, 0, 30, 20:40] = np.nan, np.nan
    z = CestSeries(values, OFFSETS, Geometry.unoriented(MASK.shape), mask=MASK)
    noise = measure_noise(z)
    assert noise.level == pytest.approx(0.01, rel=0.02)
    drawn = noise.add(z, *noise.draw(np.random.default_rng(0)), elsewhere=np.nan)
    assert np.isfinite(drawn.values).sum() == 40 * (MASK.sum() - 20)
    assert np.nanstd(drawn.values - values) == pytest.approx(0.01, rel=0.03)


def test_the_floor_and_its_variance_are_those_of_the_rice_distribution():
    signal = np.array([3.0, 5, 10])
    means = np.tile(rice.mean(signal)[:, None], len(X))
    floor, variance = floor_and_variance(means, means, MASK, np.ones(len(X)))
    assert floor[:, 0] == pytest.approx(rice.mean(signal) - signal, abs=0.002)
    assert variance[:, 0] == pytest.approx(rice.var(signal), abs=0.002)


def test_the_floor_of_simulated_magnitudes_is_removed():
    signal = np.array([0, 1, 2, 3, 4.5, 8, 30])[:, None] * 0.02
    real, imaginary = 0.02 * normal(2, 7, 200_000)
    means = np.hypot(signal + real, imaginary).mean(axis=1, keepdims=True)
    remove_noise_floor(means, np.array([0.02]))
    assert means[0] < 0.01
    assert means[1] == pytest.approx(signal[1], abs=0.003)
    assert means[2:] == pytest.approx(signal[2:], abs=0.001)


@given(st.floats(0.001, 0.3))
def test_removing_the_floor_keeps_the_order_and_barely_moves_high_values(sd):
    before = np.linspace(0, 12 * sd, 500)[:, None]
    after = before.copy()
    remove_noise_floor(after, np.array([sd]))
    assert (np.diff(after[:, 0]) > -1e-3 * sd).all()
    assert (before - after)[before >= 5 * sd].max() <= 0.001 + 1e-9


def test_gaussian_noise_is_told_from_magnitude_noise():
    sd = np.full(len(X), 0.04)
    assert not is_magnitude_noise(np.sum(Z + sd * normal(*Z.shape) < 0), Z, sd)
    assert is_magnitude_noise(3, Z, sd)
