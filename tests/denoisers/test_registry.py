import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from synthetic import series_of

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.options import Options
from napari_cest.denoisers import registry
from napari_cest.denoisers.registry import DENOISERS, Denoiser, denoise, run_denoiser
from napari_cest.denoisers.spectra import Estimate
from napari_cest.simulate.phantoms import tumour_phantom

METHODS = [
    pytest.param(name, marks=pytest.mark.skipif(bool(entry.unavailable()), reason="absent"))
    for name, entry in DENOISERS.items()
    if name != "none"
]
FRAME_FILTERS = [method for method in METHODS if method.values[0] in ("nlm", "bm3d")]


@pytest.fixture(scope="module")
def truth():
    return tumour_phantom(size=32, slices=2, noise=0).truth


@pytest.fixture(scope="module")
def noisy(truth):
    noise = np.random.default_rng(0).normal(0, 0.01, truth.values.shape)
    return truth.replace(values=(truth.values + noise).astype(np.float32))


def rms(values):
    return np.sqrt(np.nanmean(values**2))


def check_contract(name, noisy, truth):
    """The error falls, a tumour stays, gaps stay, and the input is untouched."""
    values = noisy.values.copy()
    values[:3, 0, 10:14] = values[40, 1, 16, 16] = values[:, 1, 15, 9] = values[-1] = np.nan
    given_values = values.copy()
    seen = []
    result = run_denoiser(noisy.replace(values=values), name, progress=seen.append)
    assert rms(result.series.values - truth.values) < 0.006, "the error"
    pattern = truth.spectra() - truth.spectra().mean(axis=1, keepdims=True)
    found = result.series.spectra() - truth.spectra().mean(axis=1, keepdims=True)
    kept = np.nansum(pattern * found) / np.sum(pattern**2)
    assert kept == pytest.approx(1, abs=0.15), "the contrast"
    assert np.array_equal(np.isnan(result.series.values), np.isnan(values))
    assert np.array_equal(values, given_values, equal_nan=True)
    assert result.series.values.dtype == np.float32
    assert result.noise_sd == pytest.approx(0.01, rel=0.03)
    assert result.summary in result.series.notes[-1].text
    assert seen == sorted(seen)
    assert seen[-1] == 1


@pytest.mark.parametrize("name", METHODS)
def test_every_denoiser_keeps_the_contract(name, noisy, truth):
    check_contract(name, noisy, truth)


def register(monkeypatch, change):
    def function(spectra, options, progress):
        return Estimate(change(spectra.values), 0.01, "faulty")

    monkeypatch.setitem(
        DENOISERS, "faulty", Denoiser("faulty", "Faulty", function, Options, "", True)
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda values: np.full_like(values, 0.5),
        lambda values: values.mean(axis=1, keepdims=True) + 0 * values,
        lambda values: values,
    ],
    ids=["constant", "mean spectrum", "unchanged"],
)
def test_the_contract_fails_a_denoiser_that_is_none(monkeypatch, change, noisy, truth):
    register(monkeypatch, change)
    with pytest.raises(AssertionError, match=r"the error|the contrast"):
        check_contract("faulty", noisy, truth)


@pytest.mark.parametrize(
    ("change", "words"),
    [(np.transpose, "shape"), (lambda values: values * np.nan, "NaN"), (int, "TypeError")],
)
def test_a_plug_ins_output_is_checked(monkeypatch, noisy, change, words):
    register(monkeypatch, change)
    with pytest.raises(CestError, match=f"^faulty .*{words}"):
        denoise(noisy, "faulty")


@pytest.mark.parametrize("name", METHODS)
def test_background_has_no_influence(name, noisy):
    mask = noisy.mask.copy()
    mask[0] = mask[:, :, 16:] = False
    dark, bright = (
        denoise(noisy.replace(values=np.where(mask, noisy.values, level), mask=mask), name).values
        for level in (0, 1e6)
    )
    assert np.array_equal(dark, bright, equal_nan=True)
    assert np.isnan(dark[:, ~mask]).all()


@pytest.mark.parametrize("name", FRAME_FILTERS)
def test_frames_are_filtered_without_moving_the_edge(name):
    mask = np.hypot(*np.ogrid[-8:9, -8:9])[None] < 8
    values = 0.8 + np.random.default_rng(1).normal(0, 0.01, (3, *mask.shape))
    result = denoise(series_of(values, mask), name, domain="frames").spectra()
    assert rms(result - 0.8) < 0.005
    assert result.mean() == pytest.approx(values[:, mask].mean(), abs=5e-4)


@pytest.mark.parametrize("name", FRAME_FILTERS)
def test_a_single_voxel_passes_through_when_the_noise_is_given(name):
    series = series_of(np.full((2, 1, 1, 1), 0.7))
    assert denoise(series, name, noise_sd=0.01).values == pytest.approx(0.7)
    with pytest.raises(CestError, match="Enlarge the mask"):
        denoise(series, name)


def test_a_faint_broad_pattern_outlives_the_filtered_components():
    rng = np.random.default_rng(2)
    values = rng.normal(0, 0.01, (20, 1, 48, 48))
    values[0, :, :24] += 0.2
    values[5, :, :, :24] += 0.005
    result = denoise(series_of(values), "nlm", components=1).values[5]
    assert result[..., :20].mean() - result[..., 28:].mean() == pytest.approx(0.005, abs=0.001)


@pytest.mark.parametrize("name", METHODS)
def test_constant_data_come_back_unchanged(name):
    assert denoise(series_of(np.full((15, 1, 9, 9), 0.5)), name).values == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("voxels", "step", "blur"),
    [(20, 1, 0), (89, 1, 0), (700, 1, 0.8), (150, 1, 0.8), (700, 15, 0), (700, 6, 0)],
)
def test_noise_is_estimated_from_few_voxels_few_offsets_or_smooth_noise(truth, voxels, step, blur):
    mask = truth.mask & (np.cumsum(truth.mask).reshape(truth.mask.shape) <= voxels)
    clean = truth.values[::step]
    noise = gaussian_filter(np.random.default_rng(3).normal(size=clean.shape), (0, 0, blur, blur))
    series = series_of(clean + 0.02 * noise / noise.std(), mask)
    assert run_denoiser(series, "none").noise_sd == pytest.approx(0.02, rel=0.12)


@given(
    st.integers(3, 30), st.integers(0, 1000), st.sampled_from(["median", "nelson", "malinowski"])
)
def test_pca_keeps_the_mean_spectrum_and_at_least_one_component(offset_count, seed, criterion):
    series = series_of(np.random.default_rng(seed).random((offset_count, 1, 8, 8)))
    result = run_denoiser(series, f"pca-{criterion}")
    assert 1 <= result.kept <= offset_count
    assert result.series.spectra().mean(1) == pytest.approx(series.spectra().mean(1), abs=1e-5)


def test_fixed_rank_equals_a_truncated_svd(noisy):
    x = noisy.spectra().astype(float)
    mean = x.mean(axis=1, keepdims=True)
    u, s, vt = np.linalg.svd(x - mean, full_matrices=False)
    result = run_denoiser(noisy, "pca-nelson", {"components": 3})
    np.testing.assert_allclose(result.series.spectra(), mean + u[:, :3] * s[:3] @ vt[:3], atol=1e-5)
    np.testing.assert_allclose(result.eigenvalues, s**2 / (x.shape[1] - 1), rtol=1e-6)


@pytest.mark.parametrize(("criterion", "kept"), [("median", 3), ("nelson", 4), ("malinowski", 4)])
def test_criteria_count_as_their_authors_do(criterion, kept):
    rng = np.random.default_rng(4)
    values = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 4900)) + rng.normal(size=(40, 4900))
    result = run_denoiser(series_of(values.reshape(40, 1, 70, 70)), f"pca-{criterion}")
    assert result.kept == kept


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("pca", {}, "pca-median"),
        ("pca-median", {"components": 0}, "components"),
        ("pca-median", {"components": 90}, "89 offsets"),
        ("nlm", {"patch": 4}, "odd"),
        ("nlm", {"windw": 5}, "spelling"),
    ],
)
def test_bad_settings_are_refused(noisy, name, options, words):
    with pytest.raises(CestError, match=words):
        denoise(noisy, name, **options)


def test_unusable_series_are_refused(noisy):
    with pytest.raises(CestError, match="more voxels than offsets"):
        denoise(series_of(np.ones((16, 1, 4, 4))), "pca-median")
    with pytest.raises(CestError, match="normalize"):
        denoise(noisy.replace(normalized=False), "nlm")
    with pytest.raises(CestError, match="no spectra"):
        denoise(noisy.replace(mask=np.zeros_like(noisy.mask)), "nlm")


def test_cancelling_stops_part_way(noisy):
    seen = []

    def cancel(fraction):
        seen.append(fraction)
        if fraction > 0:
            raise Cancelled

    with pytest.raises(Cancelled):
        denoise(noisy, "nlm", progress=cancel)
    assert seen[-1] < 0.5


@pytest.mark.parametrize("error", [ImportError("no module"), OSError("wrong architecture")])
def test_a_broken_bm3d_says_why_and_the_rest_works(monkeypatch, noisy, error):
    def fail(name):
        raise error

    monkeypatch.setattr(registry, "import_module", fail)
    with pytest.raises(CestError, match=f"{error}.*pip install"):
        denoise(noisy, "bm3d")
    assert denoise(noisy, "none") is noisy


@pytest.mark.parametrize("name", ["pca-median", "nlm"])
def test_a_real_scan_loses_little_more_than_its_noise(real_data, name):
    values = nib.load(real_data / "rat-stroke-7t/z_2.nii.gz").get_fdata().T
    series = series_of(values, values.sum(axis=0) > 0)
    result = run_denoiser(series, name)
    assert 0.5 < rms(result.series.spectra() - series.spectra()) / result.noise_sd < 1.05
