"""Weights, priors and covariance."""

from functools import partial

import numpy as np
import pytest
from scipy import optimize

from napari_cest.solver.least_squares import least_squares
from napari_cest.solver.lorentzians import lorentzians

X = np.linspace(-3, 3, 30)  # with priors, a block of the kernel holds both kinds of point
TRUTH = np.array([0.7, 0.2, 1.5, 0.95])
SIGMA = np.geomspace(0.003, 0.03, len(X))
START, LOWER, UPPER = (0.5, 0, 1, 1), (0, -2, 0.1, 0), (2, 2, 8, 2)
fit = partial(least_squares, lorentzians, X, start=START, lower=LOWER, upper=UPPER, covariance=True)


def measure(voxels, sigma=SIGMA):
    noise = np.random.default_rng(5).normal(size=(voxels, len(X))) * np.transpose(sigma)
    return (lorentzians(X, *TRUTH) + noise).T


def assert_same(solution, voxel, parameters, covariance):
    error = np.sqrt(np.diag(covariance))
    np.testing.assert_allclose((solution.parameters[:, voxel] - parameters) / error, 0, atol=0.02)
    difference = solution.covariance[..., voxel] - covariance
    np.testing.assert_allclose(difference / np.outer(error, error), 0, atol=0.005)


@pytest.mark.parametrize("weighted", [False, True])
def test_parameters_and_covariance_match_curve_fit_despite_gaps(weighted):
    sigma = SIGMA[:, None] * np.random.default_rng(1).uniform(0.5, 2, (len(X), 12))
    data = measure(12, sigma)
    data[4:9, ::2] = np.nan
    solution = fit(data, weights=1 / sigma if weighted else None)
    for voxel, z in enumerate(data.T):
        known = np.isfinite(z)
        options = {"sigma": sigma[known, voxel], "absolute_sigma": True} if weighted else {}
        parameters, covariance = optimize.curve_fit(
            lorentzians, X[known], z[known], START, **options
        )
        assert_same(solution, voxel, parameters, covariance)
        residuals = (lorentzians(X, *parameters) - z)[known]
        assert solution.rmse[voxel] == pytest.approx(np.sqrt(np.mean(residuals**2)), 2e-3)


def test_priors_match_further_residuals_in_scipy():
    data, sd = measure(12), np.array([np.inf, 0.004, 0.02, 0.01])
    means = TRUTH[:, None] + np.random.default_rng(2).normal(0, 0.02, (4, 12))
    solution = fit(data, weights=1 / SIGMA, prior=(means, sd))

    def residuals(parameters, z, mean):
        return np.r_[(lorentzians(X, *parameters) - z) / SIGMA, (parameters - mean) / sd]

    for voxel, given in enumerate(zip(data.T, means.T, strict=True)):
        theirs = optimize.least_squares(residuals, START, args=given)
        assert_same(solution, voxel, theirs.x, np.linalg.inv(theirs.jac.T @ theirs.jac))


@pytest.mark.parametrize(("sigma", "weights"), [(SIGMA, 1 / SIGMA), (0.01, None)])
def test_covariance_predicts_the_scatter(sigma, weights):
    solution = fit(measure(6000, sigma), weights=weights)
    scatter = np.cov(solution.parameters)
    error = np.sqrt(np.diag(scatter))
    difference = solution.covariance.mean(axis=-1) - scatter
    np.testing.assert_allclose(difference / np.outer(error, error), 0, atol=0.06)


def test_with_truths_drawn_from_the_prior_the_errors_are_standard_normal():
    rng, sd = np.random.default_rng(3), np.array([0.01, 0.01, 0.03, 0.005])
    truths = rng.normal(TRUTH, sd, (6000, 4)).T
    data = lorentzians(X[:, None], *truths) + rng.normal(0, 0.02, (len(X), 6000))
    solution = fit(data, weights=1 / 0.02, prior=(TRUTH, sd))
    scores = (solution.parameters - truths) / solution.standard_error
    np.testing.assert_allclose(scores.std(axis=1), 1, atol=0.04)


def test_equal_weights_change_nothing_and_zero_leaves_a_point_out():
    data, weights = measure(20), np.full(len(X), 1024.0)
    np.testing.assert_array_equal(fit(data, weights=weights).parameters, fit(data).parameters)
    data[7], weights[7] = 1e6, 0
    ignored = fit(data, weights=weights)
    data[7] = np.nan
    np.testing.assert_allclose(ignored.parameters, fit(data).parameters, atol=1e-4)
    np.testing.assert_allclose(ignored.rmse, fit(data).rmse, rtol=1e-4)


def test_a_fixed_parameter_has_no_error_and_ignores_its_prior():
    data, fixed = measure(1), {"lower": (*LOWER[:3], 1), "upper": (*UPPER[:3], 1)}
    prior = (np.nan, np.nan, np.nan, 0.5), 0.001
    solution = fit(data, **fixed, weights=1 / SIGMA, prior=prior)
    _, expected = optimize.curve_fit(
        lambda x, *pool: lorentzians(x, *pool, 1), X, data[:, 0], START[:3], SIGMA, True
    )
    assert solution.parameters[3, 0] == 1 and not solution.covariance[3].any()
    np.testing.assert_allclose(solution.standard_error[:3, 0], np.diag(expected) ** 0.5, rtol=0.01)


def test_priors_stand_in_for_missing_points_and_failed_voxels_have_no_errors():
    data = measure(3)
    data[2:, 1] = data[:, 2] = np.nan
    errors = fit(data, weights=1 / SIGMA).standard_error
    assert np.isfinite(errors[:, 0]).all() and np.isnan(errors[:, 1:]).all()
    errors = fit(data, weights=1 / SIGMA, prior=(TRUTH, 0.1)).standard_error
    assert (errors[:, :2] <= 0.1).all() and np.isnan(errors[:, 2]).all()


def test_an_undetermined_parameter_has_a_huge_error_and_spoils_no_other():
    def line(x, slope, offset, same_offset, unused):
        return slope * x + offset + same_offset

    bounds = {"start": 0, "lower": [-2] * 4, "upper": [2] * 4}
    solution = least_squares(line, X, 0.3 * X[:, None], **bounds, weights=100, covariance=True)
    slope_error, *others = solution.standard_error[:, 0]
    assert slope_error == pytest.approx(0.01 / np.linalg.norm(X), 1e-4) and min(others) > 100


@pytest.mark.parametrize(
    "options", [{"prior": (TRUTH, 1)}, {"prior": (TRUTH, 0), "weights": 1}, {"weights": -SIGMA}]
)
def test_meaningless_weights_and_priors_are_refused(options):
    with pytest.raises(ValueError, match="1/σ"):
        fit(measure(1), **options)
