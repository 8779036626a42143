from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve1d, gaussian_filter

from napari_cest.data.errors import CestError
from napari_cest.data.progress import no_progress
from napari_cest.denoisers.boost_like import BoostOptions, boost_like
from napari_cest.denoisers.mlsvd import MlsvdOptions, mlsvd
from napari_cest.denoisers.mppca import MppcaOptions, mppca, truncate_patches
from napari_cest.denoisers.neighbourhoods import square_windows
from napari_cest.denoisers.nlmced import NlmcedOptions, diffusion_term, nlmced
from napari_cest.denoisers.spectra import Spectra
from napari_cest.simulate.acquisition import Acquisition
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.paper_phantoms import amide_phantom, body_phantom, shapes_phantom

METHODS = {
    "mlsvd": (mlsvd, MlsvdOptions),
    "nlmced": (nlmced, NlmcedOptions),
    "mppca": (mppca, MppcaOptions),
    "boost-like": (boost_like, BoostOptions),
}


def run(name, values, mask, **options):
    function, settings = METHODS[name]
    spectra = Spectra(values.astype(np.float32), np.linspace(-5, 5, len(values)), mask)
    return function(spectra, settings(**options), no_progress)


@pytest.fixture(scope="module", params=["abdomen", "rough"])
def phantom(request):
    if request.param == "rough":
        return amide_phantom([0.001], size=25, seed=3)
    uneven = Acquisition(np.sinh(np.linspace(-3, 3, 33)), 300, 1.5, 3)
    return body_phantom("abdomen", size=45, slices=2, acquisition=uneven, noise=Noise(0.03))


@pytest.mark.parametrize("name", METHODS)
def test_the_error_is_halved_whatever_the_number_of_threads(name, phantom, monkeypatch):
    noisy, truth = phantom.noisy.spectra(), phantom.truth.spectra()
    results = []
    for threads in "13":
        monkeypatch.setenv("NAPARI_CEST_THREADS", threads)
        results.append(run(name, noisy, phantom.mask).values)
    np.testing.assert_array_equal(*results)
    assert np.mean((results[0] - truth) ** 2) < 0.5 * np.mean((noisy - truth) ** 2)


@pytest.mark.parametrize("name", METHODS)
@given(
    offsets=st.integers(1, 20),
    shape=st.tuples(st.integers(1, 3), st.integers(1, 14), st.integers(1, 14)),
    share=st.floats(0.1, 1),
    seed=st.integers(0, 99),
)
def test_any_mask_gives_sane_values_or_a_refusal(name, offsets, shape, share, seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(shape) < share
    mask.flat[0] = True
    values = rng.normal(0.6, 0.01, (offsets, mask.sum()))
    try:
        result = run(name, values, mask).values
    except CestError as error:
        assert "Enlarge the mask" in str(error)
    else:
        assert result.shape == values.shape
        assert result.dtype == np.float32
        assert np.mean((result - 0.6) ** 2) <= 1.05 * np.mean((values - 0.6) ** 2)


@pytest.mark.parametrize(
    ("name", "draw", "count"),
    [("mlsvd", partial(body_phantom, "head"), 6), ("nlmced", shapes_phantom, 27)],
)
def test_the_error_is_halved_with_few_offsets_or_unlike_neighbours(name, draw, count):
    acquisition = Acquisition(np.linspace(-4, 4, count), 128, 1.5, 2)
    phantom = draw(size=40, acquisition=acquisition, noise=Noise(0.02), seed=1)
    noisy, truth = phantom.noisy.spectra(), phantom.truth.spectra()
    after = np.mean((run(name, noisy, phantom.mask).values - truth) ** 2)
    assert after < 0.5 * np.mean((noisy - truth) ** 2)


def test_mlsvd_finds_the_ranks_of_a_tensor():
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=shape) for shape in ((30, 3), (6, 2), (20, 4), (25, 5))]
    factors[3] -= factors[3].mean(axis=0)  # so that centring leaves the ranks as they are
    truth = np.einsum(
        "abcd,oa,sb,yc,xd->osyx", rng.normal(size=(3, 2, 4, 5)), *factors, optimize=True
    )
    truth = truth.reshape(30, -1) / 100
    result = run("mlsvd", truth + rng.normal(0, 0.02, truth.shape), np.ones((6, 20, 25), bool))
    assert "3 of 30 components, and 2 × 4 × 5" in result.detail
    assert np.std(result.values - truth) < 0.002


@pytest.mark.parametrize("shape", [(25, 60), (49, 20)])
def test_a_patch_is_truncated_as_by_its_svd(shape):
    rng = np.random.default_rng(1)
    patch = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    patch += rng.normal(0, 0.1, shape)
    estimates, ranks = truncate_patches(patch[None])
    u, s, vt = np.linalg.svd(patch - patch.mean(axis=0), full_matrices=False)
    assert ranks.tolist() == [3]
    assert estimates[0] == pytest.approx(u[:, :3] * s[:3] @ vt[:3] + patch.mean(axis=0), abs=1e-5)


def test_mppca_follows_noise_that_varies_in_space():
    sd = np.repeat([0.005, 0.05], 600)
    noise = np.random.default_rng(2).normal(0, sd, (30, 1200))
    left = run("mppca", 0.7 + noise, np.ones((1, 40, 30), bool)).values - 0.7
    assert left[:, :400].std() < 0.001
    assert left[:, -400:].std() < 0.01


@pytest.mark.parametrize(("blur", "warnings"), [(0, 0), (2, 1)])
def test_mppca_warns_where_it_takes_smooth_noise_for_signal(blur, warnings):
    noise = gaussian_filter(np.random.default_rng(5).normal(size=(60, 48, 48)), (0, blur, blur))
    result = run("mppca", 0.7 + 0.01 * noise.reshape(60, -1), np.ones((1, 48, 48), bool))
    assert len(result.notes) == warnings


def test_the_diffusion_term_is_that_of_the_eigenvectors():
    volume = np.random.default_rng(3).normal(0, 1.5, (6, 7, 8))

    def along(values, taps, axis):
        return convolve1d(values, taps, axis, mode="nearest")

    gradient = np.stack([along(volume, [0.5, 0, -0.5], axis) for axis in range(3)], axis=-1)
    tensor = gradient[..., None] * gradient[..., None, :]
    for axis in range(3):
        tensor = along(tensor, [0.25, 0.5, 0.25], axis)
    m, v = np.linalg.eigh(tensor)
    m1, m2, m3 = np.moveaxis(m, -1, 0)
    k = sum((a - b) ** 2 for a, b in product((m1, m2, m3), repeat=2)) / 2
    c = (m2 - m3) / (m2 + m3) * (1 - (m1 - m2) / (m1 + m3))
    d = np.stack([0.001 + 0 * k, abs(np.tanh(c / k)), 0.001 + 0.999 * 0.5 ** (1 / k)], axis=-1)
    flux = np.einsum("...ik,...k,...jk,...j->...i", v, d, v, gradient)
    expected = 2 * sum(along(flux[..., axis], [0.5, 0, -0.5], axis) for axis in range(3))
    windows, _ = square_windows(np.ones((1, 6, 7), bool), 3)
    found = diffusion_term(volume.reshape(42, 8).astype(np.float32), windows)
    assert found == pytest.approx(expected.reshape(42, 8), abs=1e-4)


@pytest.mark.parametrize("name", METHODS)
def test_most_of_a_narrow_peak_in_a_small_region_survives(name):
    truth = np.full((40, 1, 32, 32), 0.7)
    truth[25, :, 10:16, 10:16] -= 0.1
    noisy = truth + np.random.default_rng(4).normal(0, 0.01, truth.shape)
    result = run(name, noisy.reshape(40, -1), np.ones((1, 32, 32), bool)).values
    assert result.reshape(truth.shape)[25, :, 10:16, 10:16].mean() == pytest.approx(0.6, abs=0.015)


@pytest.mark.parametrize("name", ["mlsvd", "nlmced", "boost-like"])
def test_more_components_than_offsets_are_refused(name):
    with pytest.raises(CestError, match="15 offsets"):
        run(name, np.ones((15, 100)), np.ones((1, 10, 10), bool), components=16)
