from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, ndimage

from napari_cest.comparison.error import estimate_error, residual_structure
from napari_cest.comparison.lesion import contrast_kept, place_lesion
from napari_cest.comparison.noise import doubts, jitter_notes, scan_noise
from napari_cest.comparison.options import CompareOptions
from napari_cest.correct.normalize import normalize
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries
from napari_cest.denoisers.registry import denoise
from napari_cest.noise.spatial import blur_in_mask
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.paper_phantoms import tubes_phantom
from napari_cest.simulate.phantoms import tumour_phantom


@pytest.fixture(scope="module")
def clean():
    return tumour_phantom(noise=Noise(0))


def scanned(phantom, fault=None):
    """Z-spectra with Rician noise of 0.02 in every frame, the two of S0 included."""
    frames = phantom.cest.values
    noise = np.random.default_rng(100).standard_normal((2, *frames.shape))
    if fault == "coil":
        frames = frames * np.geomspace(2, 0.5, 64)[:, None]
    if fault == "zero-filled":
        sampled = abs(fft.fftfreq(64)) < 0.25
        noise = 2 * fft.ifft2(fft.fft2(noise) * sampled * sampled[:, None]).real
    if fault == "some frames averaged":
        noise[:, 10:40] /= np.sqrt(2)
    values = np.hypot(frames + 20 * noise[0], 20 * noise[1]).astype(np.float32)
    return normalize(phantom.cest.replace(values=values, mask=phantom.mask))


def blurred(series, sd_voxels=2.0):
    return series.replace(
        values=series.unmask(blur_in_mask(series.spectra(), series.mask, sd_voxels))
    )


METHODS = {
    "pca": lambda series: denoise(series, "pca-median"),
    "too few components": lambda series: denoise(series, "pca-median", components=1),
    "pca and blur": lambda series: blurred(denoise(series, "pca-median"), 0.6),
    "blur": blurred,
}


def errors(z, truth, noise):
    for method in METHODS.values():
        denoised = method(z)
        estimate = estimate_error(z, denoised, noise, method)
        yield estimate.mse, np.nanmean((denoised.values - truth.values) ** 2)


@pytest.mark.parametrize("fault", [None, "coil", "zero-filled", "some frames averaged"])
def test_the_estimate_is_near_the_true_error_and_picks_the_winner(clean, fault):
    z = scanned(clean, fault)
    estimated, true = np.transpose(list(errors(z, clean.truth, scan_noise(z, 0.5))))
    np.testing.assert_allclose(estimated, true, rtol=0.3)
    assert estimated.argmin() == true.argmin()


def test_the_floor_of_magnitude_noise_counts_as_error_and_an_exact_s0_does_not():
    phantom = tubes_phantom(size=48, seed=100)
    noise = scan_noise(phantom.noisy, 1.0)
    assert not noise.s0_sd.any()
    estimated, true = np.transpose(list(errors(phantom.noisy, phantom.truth, noise)))
    np.testing.assert_allclose(estimated, true, rtol=0.25)


def test_a_drawn_probe_has_the_correlation_of_the_scan(clean):
    noise = scan_noise(z := scanned(clean, "zero-filled"), 0.5)
    in_z, in_s0 = noise.draw(np.random.default_rng(0))
    probe = z.unmask((in_z + noise.smoothed * in_s0) / noise.value_sd)
    assert np.nanmean(probe**2) == pytest.approx(1, abs=0.05)
    assert np.nanmean(probe[..., 1:] * probe[..., :-1]) == pytest.approx(2 / np.pi, abs=0.05)
    assert any("share their noise" in note.text for note in doubts(noise))


def test_missing_values_are_left_out_of_the_estimate(clean):
    z = scanned(clean)
    z.values[3], z.values[20:25, 0, 30, 20:40] = np.nan, np.nan
    noise = scan_noise(z, 0.5)
    assert noise.value_sd.shape == (88, z.mask.sum() - 20)
    denoised = METHODS["pca"](z)
    true = np.nanmean((denoised.values - clean.truth.values) ** 2)
    assert estimate_error(z, denoised, noise, METHODS["pca"]).mse == pytest.approx(true, rel=0.2)


def test_an_impossibly_small_error_is_marked_as_rough(clean):
    z = scanned(clean)
    too_much = scan_noise(z, 1.5)
    ideal = lambda series: series.replace(values=0.99 * clean.truth.values + 0.01 * series.values)  # noqa: E731
    estimate = estimate_error(z, ideal(z), too_much, ideal)
    assert estimate.is_rough
    assert estimate.mse > 0


def test_only_the_removal_of_signal_shows_as_structure(clean):
    noise = scan_noise(z := scanned(clean), 0.5)
    assert residual_structure(z, clean.truth, noise) == pytest.approx(1, abs=0.25)
    assert residual_structure(z, METHODS["too few components"](z), noise) > 2
    assert residual_structure(z, blurred(z, 3), noise) > 2


def test_scans_that_cannot_show_their_noise_are_refused(clean):
    z = scanned(clean)
    with pytest.raises(CestError, match="from 6 offsets"):
        scan_noise(z.replace(values=z.values[:6], offsets_ppm=z.offsets_ppm[:6]))
    flat = np.broadcast_to(z.values[:, :1, 32:33, 32:33], z.values.shape)
    with pytest.raises(CestError, match="no noise"):
        scan_noise(z.replace(values=flat))


@settings(max_examples=20)
@given(
    shape=st.tuples(st.integers(1, 3), st.integers(1, 14), st.integers(1, 14)),
    width=st.integers(1, 12),
    gain=st.floats(0, 1.5),
)
def test_a_method_that_scales_keeps_that_share_of_any_lesion(shape, width, gain):
    rng = np.random.default_rng(0)
    mask = rng.random(shape) < 0.9
    mask.flat[0] = True
    values = np.where(mask, rng.random((9, *shape), np.float32), np.nan)
    z = CestSeries(values, np.linspace(-4, 4, 9), Geometry.unoriented(shape), mask=mask)
    lesion = place_lesion(z, CompareOptions(lesion_voxels=width))
    assert lesion.region.any()
    assert not (lesion.region & ~mask).any()

    def scale(series):
        return series.replace(values=gain * series.values)

    assert contrast_kept(z, scale(z), lesion, scale) == pytest.approx(gain, abs=1e-4)


def test_blurring_loses_more_of_a_narrow_lesion(clean):
    z = clean.truth
    lesions = [place_lesion(z, CompareOptions(lesion_voxels=width)) for width in (1, 8)]
    assert [lesion.region.sum() for lesion in lesions] == [1, 52]
    assert lesions[0].change.min() == pytest.approx(-0.02)
    point, disc = (contrast_kept(z, blurred(z), lesion, blurred) for lesion in lesions)
    assert point == pytest.approx(1 / (2 * np.pi * 2**2), rel=0.01)  # the Gaussian's peak
    assert 0.5 < disc < 0.7


def test_the_lesion_moves_to_an_offset_that_was_sampled(clean):
    near = abs(clean.truth.offsets_ppm) <= 2
    z = clean.truth.replace(
        values=clean.truth.values[near], offsets_ppm=clean.truth.offsets_ppm[near]
    )
    assert "at 2 ppm, as the scan has no offset" in place_lesion(z, CompareOptions()).note.text


def test_a_probe_that_tips_the_rank_does_not_spoil_the_estimate(clean):
    noise = scan_noise(z := scanned(clean), 0.5)

    def on_the_brink(series):
        is_tipped = np.nanstd(series.values - z.values) > 0.1 * noise.level
        return denoise(series, "pca-median", components=5 - 2 * is_tipped)

    denoised = on_the_brink(z)
    true = np.nanmean((denoised.values - clean.truth.values) ** 2)
    assert estimate_error(z, denoised, noise, on_the_brink).mse == pytest.approx(true, rel=0.1)


@pytest.mark.parametrize("fault", [None, "coil", "zero-filled"])
@pytest.mark.parametrize("shift_voxels", [0, 0.3])
def test_frames_that_shift_are_warned_of(clean, fault, shift_voxels):
    shifts = np.random.default_rng(0).normal(0, shift_voxels, (len(clean.cest.values), 3))
    moved = map(partial(ndimage.shift, order=1), clean.cest.values, shifts * [0, 1, 1])
    z = scanned(replace(clean, cest=clean.cest.replace(values=np.array([*moved]))), fault)
    (note,) = jitter_notes(scan_noise(z, 0.5), corrected=False)
    assert note.warning == ("Switch on motion correction" in note.text) == bool(shift_voxels)
