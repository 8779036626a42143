import numpy as np
import pytest
from synthetic import OFFSETS, POOLS, line, spectrum, z_series

import napari_cest as nc
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.quantify.choice import candidate_models
from napari_cest.quantify.pools import PRESETS, pool_model
from napari_cest.simulate.tissues import rat_brain

MASK = np.ones((1, 4, 5), bool)


def t1(value, **options):
    return nc.t1_from_map(np.full(MASK.shape, value), MASK, **options)


def test_maps_hold_the_pools_and_the_published_formulas():
    z = z_series(OFFSETS, spectrum(OFFSETS))
    fit = nc.fit_lorentzian(z)
    for name, truth in POOLS.items():
        found = [
            fit.maps[f"{name}_{part}"].values[0, 0, 0] for part in ("amplitude", "centre", "width")
        ]
        assert found == pytest.approx(truth, rel=0.01, abs=1e-3)
    x = np.arange(3.25, 3.8, 0.125)
    rex = np.max(1 / spectrum(x) - 1 / (spectrum(x) + line(x, *POOLS["amide"])))
    maps = nc.rex_maps(fit, t1(2.0))
    assert maps["apt_mtrrex"].values == pytest.approx(rex, rel=0.005)
    assert maps["apt_arex"].values == pytest.approx(rex / 2, rel=0.005)
    assert (fit.maps["fit_status"].values == 1).all()


@pytest.mark.parametrize(("b1_ut", "apt", "noe"), [(0.5, 0.030, 0.076), (1.0, 0.063, 0.135)])
def test_arex_of_simulated_rat_brain(b1_ut, apt, noe):
    z = z_spectra(rat_brain(), OFFSETS, mhz=200, b1_ut=b1_ut, tsat_s=5)
    maps = nc.rex_maps(nc.fit_lorentzian(z_series(OFFSETS, z.ravel())), t1(0.5934, rate=True))
    assert maps["apt_arex"].values == pytest.approx(apt, rel=0.04)
    assert maps["noe_arex"].values == pytest.approx(noe, rel=0.04)


def test_a_dark_voxel_has_no_infinite_arex_and_an_empty_one_fails():
    spectra = np.c_[spectrum(OFFSETS), np.full(89, 0.001), np.full(89, np.nan)]
    fit = nc.fit_lorentzian(z_series(OFFSETS, spectra))
    rex = nc.rex_maps(fit)["apt_mtrrex"].values.ravel()
    assert np.isfinite(rex[0]) and np.isnan(rex[1:]).all()
    assert fit.maps["fit_status"].values.ravel().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("protocol", "word"),
    [(nc.Protocol(200, 1, 5, 36), "pulsed"), (nc.Protocol(200, 1, 0.8), "short")],
)
def test_arex_says_where_its_assumption_fails(protocol, word):
    fit = nc.fit_lorentzian(z_series(OFFSETS, spectrum(OFFSETS), protocol=protocol))
    (note,) = nc.rex_maps(fit, t1(1.8))["apt_arex"].notes
    assert note.warning and word in note.text


def test_t1_units_are_told_apart_and_stated():
    for image, unit in [(t1(1793), "ms"), (t1(1.793), "s"), (t1(1 / 1.793, rate=True), "1/s")]:
        assert image.values == pytest.approx(1.793) and f"as {unit} " in image.notes[0].text
    for neither in (25, 0.004, 2e6, 0):
        with pytest.raises(nc.CestError):
            t1(neither)


def test_lorentzian_difference_is_what_the_solutes_remove():
    absent = dict.fromkeys(("guanidine", "noe16", "noe"), (0, 0, 1))
    maps = nc.lorentzian_difference(z_series(OFFSETS, spectrum(OFFSETS, **absent)))
    assert maps["apt_ld"].values == pytest.approx(5, abs=0.25)
    assert maps["noe_ld"].values == pytest.approx(0, abs=0.25)


def test_asymmetry_pairs_by_value_and_averages_a_window_evenly():
    x = np.r_[-7.25, -5:5.1:0.25, 3.1, 3.15, 3.2]
    x.sort()
    z = z_series(x, spectrum(x))
    assert nc.mtr_asymmetry(z).values == pytest.approx(100 * (spectrum(-3.5) - spectrum(3.5)), 1e-4)
    fine = np.linspace(3, 4, 201)
    mean = 100 * np.mean(spectrum(-fine) - spectrum(fine))
    assert nc.mtr_asymmetry(z, (3, 4)).values == pytest.approx(mean, abs=0.08)
    suppressed = nc.mtr_asymmetry(z, fluid_suppressed=True).values / nc.mtr_asymmetry(z).values
    assert suppressed == pytest.approx((0.5 / spectrum(-3.5)) ** 2)
    with pytest.raises(nc.CestError, match=r"around \+7.25"):
        nc.mtr_asymmetry(z, 7.25)


@pytest.mark.parametrize(
    ("offsets", "reason"),
    [
        (np.linspace(-5, 5, 15), "need 27 offsets"),
        (OFFSETS[np.abs(OFFSETS) > 1.2], "water"),
        (OFFSETS[OFFSETS > -0.9], "noe16"),
        (np.linspace(-4, 4, 33), "both flanks"),
    ],
)
def test_an_undetermined_model_is_refused_with_the_reason(offsets, reason):
    with pytest.raises(nc.CestError, match=reason):
        nc.fit_lorentzian(z_series(offsets, spectrum(offsets)))


def test_the_first_model_tried_follows_field_and_sampling():
    coarse = np.linspace(-6, 6, 25)
    cases = [(OFFSETS, 4.7), (OFFSETS, 3.0), (OFFSETS, None), (coarse, 7.0)]
    names = [candidate_models(*case)[0].name for case in cases]
    assert names == ["six-pool", "four-pool", "four-pool", "five-pool"]
    assert not candidate_models(np.array([-3.5, 0, 3.5]), 3.0)


@pytest.mark.parametrize("name", PRESETS)
def test_a_saved_model_reads_back(name, tmp_path):
    (tmp_path / "pools.toml").write_text(PRESETS[name].to_toml())
    assert pool_model(tmp_path / "pools.toml") == PRESETS[name]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"amide"', '"../amide"', "name"),
        ('"amide"', '"water"', "share a name"),
        ("format_version = 1", "format_version = 2", "Update"),
        ("width_ppm", "width", "no such setting"),
        ("[[pools]]", "[[pools]", "TOML"),
    ],
)
def test_a_faulty_pool_file_is_refused(old, new, reason, tmp_path):
    (tmp_path / "pools.toml").write_text(PRESETS["six-pool"].to_toml().replace(old, new))
    with pytest.raises(nc.CestError, match=reason):
        pool_model(tmp_path / "pools.toml")
