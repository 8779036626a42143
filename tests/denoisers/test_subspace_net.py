import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from synthetic import series_of

from napari_cest.correct.normalize import normalize
from napari_cest.data.errors import CestError
from napari_cest.denoisers.registry import denoise, run_denoiser
from napari_cest.io.load import load
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.simulate.noise import KURMI_NOISE, Noise
from napari_cest.simulate.phantoms import tumour_phantom
from napari_cest.simulate.tissues import rat_brain

NAME = "subspace-net"
DISC = np.hypot(*(np.indices((64, 64)) - np.array([33.5, 43.5])[:, None, None]))[None] < 4


@pytest.fixture(scope="module")
def phantom():
    return tumour_phantom(noise=0.03)


def with_noise(series, noise, change=0.0):
    values = noise.add(series.values + change, rng=np.random.default_rng(0))
    return series.replace(values=values, s0=None)


def mse(series, truth):
    return np.mean((series.spectra() - truth.spectra()) ** 2)


def gain_over_pca(noisy, truth):
    return mse(denoise(noisy, "pca-median"), truth) / mse(denoise(noisy, NAME), truth)


@pytest.mark.parametrize("step", [1, 3])
def test_the_error_is_far_below_that_of_pca(phantom, step):
    truth = phantom.truth
    truth = truth.replace(values=truth.values[::step], offsets_ppm=truth.offsets_ppm[::step])
    assert gain_over_pca(with_noise(truth, Noise(0.03)), truth) > 4


def test_the_noise_of_s0_goes_too(phantom):
    noisy = normalize(phantom.cest.replace(mask=phantom.mask))
    assert gain_over_pca(noisy, phantom.truth) > 4


def test_noise_that_neighbours_share_is_not_taken_for_tissue(phantom):
    truth = phantom.truth.replace(s0=None)
    white = np.random.default_rng(1).normal(size=truth.values.shape)
    noise = gaussian_filter(white, (0, 0, 0.8, 0.8))
    noisy = truth.replace(values=np.float32(truth.values + 0.02 * noise / noise.std()))
    assert gain_over_pca(noisy, truth) > 2


@pytest.mark.parametrize(("peak", "least"), [("amide", 0.8), ("agent", 0.75)])
def test_a_small_lesion_keeps_its_contrast(phantom, peak, least):
    offsets = phantom.truth.offsets_ppm
    if peak == "amide":
        tissues = rat_brain(amide_fraction=np.array([0.001, 0.0017]))
        spectrum = np.diff(z_spectra(tissues, offsets, mhz=200, b1_ut=1, tsat_s=5))[:, 0]
    else:
        spectrum = -0.06 / (1 + 16 * (offsets - 4.2) ** 2) - 0.06 * (offsets == 6.25)
    change = spectrum[:, None, None, None] * DISC
    plain, marked = (
        denoise(with_noise(phantom.truth, KURMI_NOISE, added), NAME).values for added in (0, change)
    )
    assert least < np.nansum((marked - plain) * change) / np.sum(change**2) < 1.05


def test_uniform_tissue_gains_no_lesion(phantom):
    spectrum = phantom.truth.values[:, 0, 33, 43]
    flat = series_of(np.tile(spectrum[:, None, None, None], (1, 1, 48, 48)))
    error = denoise(with_noise(flat, KURMI_NOISE), NAME).values - flat.values
    error -= error.mean(axis=(2, 3), keepdims=True)  # this noise has a floor at water
    assert abs(gaussian_filter(error, (0, 0, 2, 2))).max() < 0.012  # the lesion above is 0.03 deep


def test_the_floor_goes_from_magnitudes_alone_and_the_summary_says_so(phantom):
    water = phantom.truth.offsets_ppm == 0
    for noise, options, removed in [
        (Noise(0.04), {}, True),
        (Noise(0.04), {"remove_floor": False}, False),
        (Noise(0, 0.04), {}, False),
    ]:
        noisy = with_noise(phantom.truth, noise)
        if not noise.rician_sd:
            assert (noisy.values < 0).any()
        result = run_denoiser(noisy, NAME, options)
        expected = phantom.truth if removed else noisy
        # The floor is 1.25 SDs high, and near zero the mean magnitude barely tells the signal.
        assert ("floor" in result.summary) == removed
        assert result.series.spectra()[water].mean() == pytest.approx(
            expected.spectra()[water].mean(), abs=0.4 * 0.04 if removed else 0.002
        )


def test_runs_repeat_and_a_lower_noise_level_removes_less(phantom):
    noisy = with_noise(phantom.truth, KURMI_NOISE)
    first, second = denoise(noisy, NAME), denoise(noisy, NAME)
    assert np.array_equal(first.values, second.values, equal_nan=True)
    assert mse(denoise(noisy, NAME, noise_sd=0.01), noisy) < mse(first, noisy)


@settings(max_examples=15)
@given(st.integers(3, 40), st.integers(1, 3), st.integers(1, 20), st.floats(0.1, 1))
def test_any_shape_and_mask_is_denoised_or_refused(offset_count, slices, height, filled):
    rng = np.random.default_rng(height)
    mask = rng.random((slices, height, 23)) < filled
    mask[0, 0, 0] = True
    noisy = series_of(rng.normal(0.7, 0.02, (offset_count, *mask.shape)), mask)
    try:
        result = denoise(noisy, NAME).spectra()
    except CestError as refusal:
        assert "Enlarge the mask" in str(refusal)
    else:
        assert np.mean((result - 0.7) ** 2) < np.mean((noisy.spectra() - 0.7) ** 2)


def test_progress_is_told_after_each_slice():
    seen = []
    denoise(series_of(np.random.default_rng(2).random((20, 4, 8, 8))), NAME, progress=seen.append)
    assert {0.25, 0.5, 0.75} <= {*seen}


def test_too_few_offsets_and_missing_weights_are_refused(tmp_path):
    values = np.random.default_rng(3).random((20, 1, 8, 8))
    with pytest.raises(CestError, match="at least 3 offsets"):
        denoise(series_of(values[:2]), NAME)
    with pytest.raises(CestError, match="no weights file"):
        denoise(series_of(values), NAME, weights=tmp_path / "none.safetensors")


@pytest.mark.parametrize(
    ("source", "mhz"), [("rat-stroke-7t/z_0.nii.gz", 300), ("nifti-invivo/CEST.nii", None)]
)
def test_half_of_a_real_scan_keeps_its_mean_spectrum(real_data, source, mhz):
    series = normalize(load(real_data / source, mhz=mhz))
    result = run_denoiser(series, NAME)
    half = slice(series.mask.sum() // 2)
    raw, denoised = series.spectra()[:, half], result.series.spectra()[:, half]
    limit = 0.003 + 2 * raw.std(axis=1) / np.sqrt(raw.shape[1])
    above_floor = raw.mean(axis=1) > 5 * result.noise_sd
    assert (abs((denoised - raw).mean(axis=1)) < limit)[above_floor].all()
