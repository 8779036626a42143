import os
import subprocess
import sys

import numpy as np
import pytest
from numba import njit

from napari_cest.correct.wasabi import rabi
from napari_cest.quantify.t1 import recovery, spoiled_gradient_echo
from napari_cest.solver.lanes import LANES, allocate, rows
from napari_cest.solver.least_squares import least_squares, predict
from napari_cest.solver.lorentzians import lorentzians
from napari_cest.solver.tracing import compile_for_lanes, jacobian, trace

X = np.float32([0.23, 0.9, 1.7])


def every_operation(x, a, b, c, unused):
    total = np.log(a * x) - np.cos(b / x) / 3 + np.sin(x) * abs(-c) + np.sqrt(a)
    total += (b - 5) ** 3.0 * c**-2 / 100 + a**0.3 + x**b + 2**c + b**0
    return total


MODELS = [
    (lorentzians, [0.8, 0.1, 1.4, 0.05, 2.0, 0.9, 1.0]),
    (rabi, [0.6, 1.1, 0.8, 0.1]),
    (recovery, [0.9, 1.9, 0.7]),
    (spoiled_gradient_echo, [3.0, 2.0, 0.9]),
    (every_operation, [0.7, 1.3, 0.8, 1.0]),
    (lambda x, level: level, [0.5]),
]


def scattered(parameters):
    return np.c_[parameters] * np.random.default_rng(0).uniform(0.8, 1.2, (len(parameters), LANES))


def finite_differences(model, at):
    x, ones = X[:, None].astype(float), np.ones((len(X), 1))
    steps = 1e-6 * np.eye(len(at))[..., None]
    return np.array([ones * (model(x, *at + h) - model(x, *at - h)) / 2e-6 for h in steps])


@njit
def call(function, x, workspace, count):
    function(x, rows(workspace, 0), rows(workspace, count), count + 1)


@pytest.mark.parametrize(("model", "parameters"), MODELS)
def test_derivatives_equal_finite_differences_in_numpy_and_in_the_lanes(model, parameters):
    count, at = len(parameters), scattered(parameters)
    expected = finite_differences(model, at)
    np.testing.assert_allclose(jacobian(model, X, at), expected, atol=1e-7)

    workspace = allocate(count + len(X) * (count + 1))
    workspace[:count] = at
    call(compile_for_lanes(trace(model, [True] * count)), X, workspace, count)
    *derivatives, values = workspace[count:].reshape(len(X), count + 1, LANES).swapaxes(0, 1)
    np.testing.assert_allclose(derivatives, expected, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(values, predict(model, X, at), rtol=1e-5, atol=1e-6)


def test_each_further_pool_adds_the_same_work():
    lengths = [trace(lorentzians, [True] * (3 * pools + 1)).count("\n") for pools in (1, 2, 12)]
    assert lengths[2] - lengths[1] == 10 * (lengths[1] - lengths[0])


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda x, a: np.tanh(a * x), "cannot use tanh"),
        (lambda x, a: a if x > 0 else 0, "cannot use greater"),
        (lambda x, a: a if x else 0, "cannot branch"),
    ],
)
def test_what_cannot_be_traced_is_refused(model, words):
    with pytest.raises(TypeError, match=words):
        trace(model, [True])


def test_a_fixed_parameter_may_have_no_slope():
    def line(x, slope, zero):
        return slope * x + np.sqrt(zero)

    fit = least_squares(line, X, X[:, None], start=0, lower=[-5, 0], upper=[5, 0], covariance=True)
    assert fit.parameters[:, 0] == pytest.approx([1, 0], 1e-4) and fit.standard_error.max() < 1e-4


def test_a_model_follows_a_number_that_changes_outside_it():
    def line(x, slope):
        return gain * slope * x

    for gain in (1, 2):
        fit = least_squares(line, X, X[:, None], start=[0], lower=[-5], upper=[5])
        assert fit.parameters.item() == pytest.approx(1 / gain, 1e-4)


_COMPILE_TWO = """
from napari_cest.solver.tracing import compile_for_lanes, trace
for model in lambda x, a: a * x, lambda x, a: a * x + {}:
    print(compile_for_lanes(trace(model, [True])).cache_hits)
"""


def test_a_model_stays_on_disk_until_it_is_edited(tmp_path):
    def cache_hits(number):
        command = [sys.executable, "-c", _COMPILE_TWO.format(number)]
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output(command, env=variables, text=True).split()

    assert cache_hits(1) == ["0", "0"]
    assert cache_hits(2) == ["1", "0"]
