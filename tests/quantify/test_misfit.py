"""A value only where the model explains the data."""

import numpy as np
import pytest
from synthetic import OFFSETS, line, series, spectrum, z_series

import napari_cest as nc
from napari_cest.quantify.choice import choose_model
from napari_cest.quantify.lorentzian import FitStatus
from napari_cest.roi.statistics import roi_spectra

X = np.r_[-10, -8, -6:6.1:0.25, 8, 10]


def noisy(z, sd, count=200):
    return z[:, None] + np.random.default_rng(0).normal(0, sd, (len(z), count))


def test_a_narrow_water_line_is_fitted_by_default_and_is_a_misfit_of_the_published_model():
    z = 1 - line(X, 0.95, 0, 0.35) - line(X, 0.03, 3.5, 1.5)
    scan = z_series(X, noisy(z, 0.003), mhz=127.7)
    fit = nc.fit_lorentzian(scan, choose_model(scan)[0])
    assert np.mean(fit.maps["amide_amplitude"].values) == pytest.approx(0.03, rel=0.05)
    assert (fit.status == FitStatus.GOOD).all()
    published = nc.fit_lorentzian(scan, "four-pool")
    assert (published.status == FitStatus.MISFIT).all()
    assert np.isnan(nc.rex_maps(published)["apt_mtrrex"].values).all()
    assert (published.maps["fit_rmse"].values > 0.04).all()


@pytest.mark.parametrize("sd", [0, 1e-4, 0.01, 0.03, 0.06])
@pytest.mark.parametrize("shift_ppm", [0, 0.0625])
def test_neither_noise_nor_its_absence_is_a_misfit(sd, shift_ppm):
    """The model is slightly off, as in all tissue, and B0 correction correlates the noise."""
    z = spectrum(OFFSETS - shift_ppm) - line(OFFSETS, 0.01, -2.5, 0.5)
    scan = z_series(OFFSETS, noisy(z, sd, 1000))
    b0 = nc.Map(np.full(scan.geometry.shape, shift_ppm), "", "", "")
    status = nc.fit_lorentzian(nc.correct_b0(scan, b0)).status
    assert (status == FitStatus.MISFIT).mean() < 0.01


def test_fat_and_an_unknown_peak_have_no_values():
    fat = 1 - line(X, 0.3, 0, 1.4) - line(X, 0.6, -3.5, 1.2)
    agent = spectrum(X) - line(X, 0.2, 5.5, 1.0)
    fit = nc.fit_lorentzian(z_series(X, np.c_[spectrum(X), fat, agent]))
    assert fit.status.tolist() == [FitStatus.GOOD, FitStatus.MISFIT, FitStatus.MISFIT]
    kept = nc.fit_lorentzian(fit.series, keep_misfits=True)
    assert np.isfinite(kept.maps["noe_amplitude"].values).all()


def test_a_scan_that_no_model_explains_gets_the_reason():
    model, note = choose_model(z_series(X, noisy(spectrum(X) - line(X, 0.3, 5.5, 1.0), 0.003)))
    assert model is None and "no model explains" in note.text


@pytest.mark.parametrize("sd", [0.002, 0.03])
def test_at_an_unknown_field_the_spectra_choose_whatever_their_noise(sd):
    merged = 1 - line(X, 0.7, 0, 2.3) - line(X, 0.04, 3.5, 3) - line(X, 0.06, -3.5, 4)
    merged -= line(X, 0.15, -2.5, 60)
    for z, name in ((spectrum(X), "six-pool"), (merged, "four-pool")):
        assert choose_model(z_series(X, noisy(z, sd), mhz=None))[0].name == name


def test_a_regions_asymmetry_pairs_the_same_voxels():
    """Two symmetric tissues, each of which B0 correction has robbed of one end."""
    x = np.arange(-4, 4.1, 0.5)
    values = np.c_[1 - line(x, 0.9, 0, 1), 1 - line(x, 0.9, 0, 4), 1 - line(x, 0.9, 0, 2)]
    values[0, 0] = values[-1, 1] = np.nan
    (region,) = roi_spectra(z_series(x, values), np.ones((1, 1, 3), np.uint8))
    assert abs(region.mean[0] - region.mean[-1]) > 0.05
    np.testing.assert_allclose(region.asymmetry, 0, atol=1e-4)


@pytest.mark.parametrize("x", [X, np.array([-4, -3.5, -3, 3, 3.5, 4]), np.arange(-4, 4.1)])
def test_the_mask_of_normalised_data_drops_ghosted_air(x):
    rng, body = np.random.default_rng(2), np.hypot(*np.ogrid[-20:20, -20:20])[None] < 12
    clean = np.r_[1, spectrum(x)][:, None, None, None] * np.where(body, 1000, 30)
    frames = np.hypot(clean + rng.normal(0, 5, clean.shape), rng.normal(0, 5, clean.shape))
    z = (frames[1:] / frames[0]).astype(np.float32)
    mask = nc.normalize(series(x, x, shape=body.shape).replace(values=z)).mask
    assert mask[body].all() and mask[~body].mean() < 0.03
