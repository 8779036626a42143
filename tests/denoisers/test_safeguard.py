import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cest.denoisers.safeguard import restore_signal

SD = 0.01
MASK = np.ones((1, 40, 40), bool)


def guarded(truth, denoised, seed=0, mask=MASK):
    """(offset, 1, y, x) in, and out the restored share with the error on the grid."""
    noisy = (truth + np.random.default_rng(seed).normal(0, SD, truth.shape)).astype(np.float32)
    values = denoised[:, mask].astype(np.float32)
    share = restore_signal(noisy[:, mask], values, mask, np.full(mask.sum(), SD, np.float32))
    error = np.zeros(truth.shape)
    error[:, mask] = values - truth[:, mask]
    return share, error


@pytest.fixture
def flat():
    return np.full((30, *MASK.shape), 0.7)


def test_a_perfect_estimate_is_left_nearly_alone(flat):
    share, error = guarded(flat, flat)
    assert share < 0.02
    assert error.std() < 0.06 * SD


def test_a_region_that_the_network_flattened_gets_its_mean_back(flat):
    truth = flat.copy()
    truth[12, :, 10:24, 10:24] -= 0.008  # below the noise of one voxel
    assert abs(guarded(truth, flat)[1][12, :, 10:24, 10:24].mean()) < 0.003


def test_a_peak_that_differs_from_voxel_to_voxel_comes_back(flat):
    truth = flat.copy()
    truth[5] += np.random.default_rng(1).normal(0, 8 * SD, MASK.shape)
    share, error = guarded(truth, flat)
    assert share > 0.5
    assert error[5].std() < 1.1 * SD
    assert error[6:].std() < 0.15 * SD


def test_a_scattered_tissue_that_the_network_shifted_gets_its_mean_back(flat):
    y, x = np.indices(MASK.shape[1:])
    spots = (y % 10 < 3) & (x % 10 < 3)  # too small for any square to notice
    truth = flat - 0.2 * spots * np.linspace(0.5, 1, 30)[:, None, None, None]
    shifted = truth.copy()
    shifted[12] += 0.008 * spots
    assert abs(guarded(truth, shifted)[1][12, :, spots].mean()) < 0.003


def test_a_shift_of_every_voxel_leaves_none_where_the_noise_is_higher():
    sd = np.where(np.arange(1600) % 7, SD, 5 * SD).astype(np.float32)
    noisy = (0.7 + np.random.default_rng(2).normal(0, sd, (30, 1600))).astype(np.float32)
    denoised = np.full_like(noisy, 0.75)
    restore_signal(noisy, denoised, MASK, sd)
    assert abs((denoised - noisy)[:, sd > SD].mean()) < 0.003


def test_one_strange_voxel_is_not_made_ordinary(flat):
    truth = flat.copy()
    truth[:, 0, 3, 3] += 0.1 * np.sin(np.arange(30))
    assert guarded(truth, flat)[1][:, 0, 3, 3].std() < 1.5 * SD


@given(st.integers(1, 20), st.integers(0, 1000), st.floats(0.02, 1))
def test_whatever_the_network_did_each_slice_keeps_its_mean(offset_count, seed, filled):
    rng = np.random.default_rng(seed)
    mask = rng.random((2, 9, 11)) < filled
    mask[0, 4, 4] = True
    noisy, denoised = rng.uniform(0.3, 1, (2, offset_count, mask.sum())).astype(np.float32)
    restore_signal(noisy, denoised, mask, np.full(mask.sum(), SD, np.float32))
    first = slice(mask[0].sum())
    np.testing.assert_allclose(denoised[:, first].mean(1), noisy[:, first].mean(1), atol=1e-5)
