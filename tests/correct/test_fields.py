import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from synthetic import OFFSETS, line, spectrum, z_series

import napari_cest as nc
from napari_cest.correct.b0_evidence import b0_from_values
from napari_cest.correct.b1 import relative_b1_from_values


@pytest.mark.parametrize("method", ["symmetry", "lorentzian"])
@pytest.mark.parametrize(("step", "width"), [(0.05, 0.3), (0.1, 0.5), (0.125, 0.35)])
def test_wassr_is_within_a_hundredth_of_a_ppm(method, step, width):
    rng, x = np.random.default_rng(0), np.arange(-1, 1.01, step)
    shifts = rng.uniform(-0.5, 0.5, 400)
    spectra = 1 - line(x[:, None], 0.9, shifts, width) + rng.normal(0, 0.003, (len(x), 400))
    error = nc.b0_from_wassr(z_series(x, spectra), method=method).values.ravel() - shifts
    assert np.abs(error).max() < 0.01


@pytest.mark.parametrize("method", ["symmetry", "lorentzian"])
def test_a_dip_beyond_the_sampled_range_is_nan(method):
    x = np.linspace(-1, 1, 21)
    spectra = 1 - line(x[:, None], 0.9, np.repeat([1.2, -3, 9], 50), 0.3)
    spectra += np.random.default_rng(1).normal(0, 0.003, spectra.shape)
    assert np.isnan(nc.b0_from_wassr(z_series(x, spectra), method=method).values).all()


@given(st.floats(-0.6, 0.6))
def test_the_map_is_waters_position_and_correction_moves_the_dip_to_zero(shift):
    z = z_series(OFFSETS, spectrum(OFFSETS - shift))
    b0 = nc.b0_from_spectra(z)
    assert b0.values == pytest.approx(shift, abs=0.01) and "uncertain" in b0.notes[0].text
    corrected = nc.correct_b0(z, b0)
    assert OFFSETS[np.nanargmin(corrected.values[:, 0, 0, 0])] == 0
    true_percent = 100 * (spectrum(-3.5) - spectrum(3.5))
    assert nc.mtr_asymmetry(corrected).values == pytest.approx(true_percent, abs=0.08)
    if abs(shift) > 0.02:
        assert np.isnan(corrected.values[-1 if shift > 0 else 0]).all()


def test_without_offsets_near_water_only_a_measured_map_corrects():
    x = np.array([-4.5, -4, -3.5, -3, -2.5, 2.5, 3, 3.5, 4, 4.5])
    z = z_series(x, spectrum(x - 0.2))
    with pytest.raises(nc.CestError, match="Give a B0 map"):
        nc.b0_from_spectra(z)
    corrected = nc.correct_b0(z, b0_from_values(np.full((1, 4, 5), 40.0), z, unit="hz"))
    true_percent = 100 * (spectrum(-3.5) - spectrum(3.5))
    assert nc.mtr_asymmetry(corrected).values == pytest.approx(true_percent, abs=0.7)
    with pytest.raises(nc.CestError, match="give its unit"):
        b0_from_values(np.full((1, 4, 5), 40.0), z)


@pytest.mark.parametrize(("mhz", "reach"), [(123.26, 2.0), (297.2, 1.5)])
def test_wasabi_finds_both_fields_without_local_minima(mhz, reach):
    rng, x = np.random.default_rng(2), np.linspace(-reach, reach, 31 if mhz < 200 else 49)
    shift, b1 = rng.uniform(-0.6, 0.6, 500), rng.uniform(0.6, 1.4, 500)
    nu, delta = 42.5764 * 3.7 * b1, (x[:, None] - shift) * mhz
    swing = nu**2 / (nu**2 + delta**2) * np.sin(np.pi * 0.005 * np.hypot(nu, delta)) ** 2
    z = np.abs(rng.uniform(0.5, 0.9, 500) * (1 - rng.uniform(1.2, 2, 500) * swing))
    z += rng.normal(0, 0.005, z.shape)
    found = nc.fit_wasabi(z_series(x, z, protocol=nc.Protocol(mhz, 3.7, 0.005)))
    assert np.abs(found[0].values.ravel() - shift).max() < 0.015
    assert np.abs(found[1].values.ravel() - b1).max() < 0.03


@pytest.mark.parametrize("powers", [(1.0, 1.4), (1.0, 0.7, 1.3), (1.0, 2.0, 0.7, 1.3)])
def test_b1_correction_restores_the_nominal_power(powers):
    x, b1 = np.linspace(-5, 5, 11), np.array([0.75, 0.9, 1.0, 1.2, 1.5])

    def z(actual_ut):
        return 1 - line(x[:, None], 0.3 * actual_ut + 0.05 * (len(powers) > 2) * actual_ut**2, 0, 3)

    scans = [z_series(x, z(power * b1), protocol=nc.Protocol(b1_ut=power)) for power in powers]
    percent = relative_b1_from_values(100 * b1.reshape(1, 1, 5), scans[0].mask)
    corrected, extrapolated = nc.correct_b1(scans, percent)
    np.testing.assert_allclose(corrected.spectra(), z(np.ones(5)), atol=1e-5)
    outside = (1 / b1 < min(powers)) | (1 / b1 > max(powers))
    assert extrapolated.values.ravel().tolist() == outside.tolist()
    with pytest.raises(nc.CestError, match="another known power"):
        nc.correct_b1([scans[0], scans[0]], percent)
