from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit
from synthetic import OFFSETS, POOLS, line, spectrum

from napari_cest.data.errors import Cancelled
from napari_cest.quantify.lorentzian import fit_pools
from napari_cest.quantify.pools import PRESETS
from napari_cest.simulate.acquisition import KURMI_ACQUISITION
from napari_cest.simulate.tissues import random_rat_brain
from napari_cest.solver.least_squares import best_solution, closest_curve, least_squares, predict
from napari_cest.solver.lorentzians import lorentzians

SIX = PRESETS["six-pool"]


@pytest.fixture(scope="module")
def noisy():
    clean = replace(KURMI_ACQUISITION, offsets_ppm=OFFSETS).z_spectra(
        random_rat_brain(2500, seed=3)
    )
    return (clean + np.random.default_rng(3).normal(0, 0.01, clean.shape)).astype(np.float32)


def test_exact_data_give_back_their_parameters():
    solution = fit_pools(SIX, OFFSETS, spectrum(OFFSETS)[:, None])
    np.testing.assert_allclose(solution.parameters[:-1, 0], np.ravel([*POOLS.values()]), atol=2e-2)
    assert solution.rmse[0] < 1e-5 and not solution.at_bound.any()


def test_residuals_match_scipy(noisy):
    def model(x, *parameters):
        return 1 - sum(line(x, *pool) for pool in np.reshape(parameters, (-1, 3)))

    start, lower, upper = SIX.table[:, :-1]
    data = noisy[:, :60]
    fits = [curve_fit(model, OFFSETS, z, start, bounds=(lower, upper))[0] for z in data.T]
    theirs = [np.mean((model(OFFSETS, *p) - z) ** 2) for p, z in zip(fits, data.T, strict=True)]
    ratio = fit_pools(SIX, OFFSETS, data).rmse ** 2 / theirs
    assert ratio.mean() < 1.01 and np.mean(ratio < 1.05) >= 0.95


def test_a_voxel_depends_on_neither_threads_nor_neighbours(noisy, monkeypatch):
    monkeypatch.setenv("NAPARI_CEST_THREADS", "1")
    alone = fit_pools(SIX, OFFSETS, noisy).parameters
    monkeypatch.setenv("NAPARI_CEST_THREADS", "5")
    order = np.random.default_rng(0).permutation(noisy.shape[1])
    shuffled = noisy[:, order]
    shuffled[::7, 0] = np.nan
    np.testing.assert_array_equal(
        fit_pools(SIX, OFFSETS, shuffled).parameters[:, 1:], alone[:, order[1:]]
    )


def test_missing_points_count_as_unsampled_and_hopeless_voxels_fail(noisy):
    data = noisy[:, :4].copy()
    data[:3, 0] = data[10:, 1] = data[:, 2] = np.nan
    data[5, 3] = np.inf
    solution = fit_pools(SIX, OFFSETS, data)
    assert solution.rmse[0] == pytest.approx(
        fit_pools(SIX, OFFSETS[3:], data[3:, :1]).rmse[0], 1e-3
    )
    assert np.isnan(solution.parameters[:, 1:]).all() and np.isnan(solution.rmse[1:]).all()


@given(st.integers(0, 10_000), st.sampled_from(list(PRESETS)), st.sampled_from([0.01, 1, 1e6]))
def test_any_data_end_within_bounds_and_no_worse_than_the_start(seed, name, scale):
    data = (scale * np.random.default_rng(seed).normal(0.5, 0.5, (89, 5))).astype(np.float32)
    start, lower, upper = PRESETS[name].table.astype(np.float32)[..., None]
    solution = fit_pools(PRESETS[name], OFFSETS, data)
    done = np.isfinite(solution.rmse)
    assert ((solution.parameters >= lower) & (solution.parameters <= upper))[:, done].all()
    first = np.sqrt(np.mean((predict(lorentzians, OFFSETS, start) - data) ** 2.0, axis=0))
    assert (solution.rmse <= first * 1.0001)[done].all()


def test_a_bound_is_flagged_and_a_held_parameter_keeps_each_voxels_start():
    x = np.linspace(-2, 2, 21)
    data = 1 - line(x[:, None], 0.9, np.array([0.1, -0.2]), 1.0)
    start = [[0.3, 0.3], [0.1, -0.2], [2, 2], [1, 1]]
    solution = least_squares(
        lorentzians, x, data, start=start, lower=(0, 0, 0.1, 1), upper=(0.5, 0, 5, 1)
    )
    np.testing.assert_array_equal(solution.parameters[1], np.float32([0.1, -0.2]))
    assert solution.at_bound.tolist() == [[True, True]] + 3 * [[False, False]]


def test_cancelling_stops_the_fit(noisy):
    def cancel(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        fit_pools(SIX, OFFSETS, noisy, cancel)


def test_the_closest_curve_and_its_scale_are_found_despite_a_gap():
    curves = np.cos(np.linspace(0, 3, 40)[:, None] * np.arange(1, 9))
    data = curves[:, [5, 0, 7]] * [2, 0.5, 1]
    data[3, 2] = np.nan
    index, scale = closest_curve(data, curves)
    assert index.tolist() == [5, 0, 7] and scale[:2] == pytest.approx([2, 0.5], 1e-5)


def test_the_best_solution_brings_its_own_covariance():
    x = np.linspace(-2, 2, 21)
    data = 1 - line(x[:, None], 0.9, np.array([1.0, -1.0]), 1.0)
    bounds = {"lower": (0, 0, 0.1, 1), "upper": (1, 0, 5, 1), "covariance": True}
    right, left = (
        least_squares(lorentzians, x, data, start=(0.5, centre, 2, 1), **bounds)
        for centre in (1, -1)
    )
    best = best_solution([right, left])
    assert best.parameters[1].tolist() == [1, -1]
    np.testing.assert_array_equal(best.covariance[..., 1], left.covariance[..., 1])
