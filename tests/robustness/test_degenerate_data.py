"""Odd data give the right result or a refusal with a remedy. RuntimeWarnings fail the tests."""

import nibabel
import numpy as np
import pytest
from synthetic import OFFSETS, save, spectrum

import napari_cest as nc
from napari_cest.cli import main

SHAPE = 18, 16, 1
PPM = np.r_[300, OFFSETS]
SOUND = 500 * np.r_[1, spectrum(OFFSETS)] + np.random.default_rng(0).normal(0, 1, (*SHAPE, 90))
ASYMMETRY = 100 * (spectrum(-3.5) - spectrum(3.5))
DENOISERS = "none", "pca-median", "nlm", "mlsvd"


def changed(values, index, value):
    values = np.array(values)
    values[index] = value
    return values


@pytest.fixture
def run(tmp_path):
    def run(values=SOUND, **options):
        for name, value in options.items():
            if np.ndim(value) >= 3:
                options[name] = save(tmp_path / f"{name}.nii", value)
        return nc.run(save(tmp_path / "cest.nii", values), **{"offsets": PPM, "mhz": 200} | options)

    return run


def assert_right(result, *, missing=0):
    values = result.maps["mtrasym"].values
    assert np.isnan(values).sum() == missing
    np.testing.assert_allclose(values[~np.isnan(values)], ASYMMETRY, atol=1.2)
    assert not any(np.isinf(image.values).any() for image in result.maps.values())


def warnings(result):
    return " ".join(note.text for note in result.notes if note.warning)


@pytest.mark.parametrize("denoise", DENOISERS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_gaps_stay_where_they_are(run, value, denoise):
    gaps = changed(changed(SOUND, (3, 3), value), (5, 5, 0, 3), value)
    assert_right(run(gaps, denoise=denoise), missing=1)


@pytest.mark.parametrize(
    "values",
    [SOUND * np.nan, SOUND * np.inf, -SOUND, SOUND * 0, SOUND * 0 + 500, SOUND * 0 + 1],
    ids=["NaN", "infinite", "negative", "zero", "constant", "one"],
)
def test_a_scan_without_spectra_is_refused_by_the_command(tmp_path, values):
    scan, offsets = save(tmp_path / "cest.nii", values), "; ".join(map(str, PPM))
    with pytest.raises(SystemExit, match=r"(has signal|water dip|is blank).*\. (Check|Give)"):
        main(["run", str(scan), "--offsets", offsets, "--out", str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()


def test_complex_frames_give_their_magnitude(tmp_path):
    phase = np.exp(1j * np.random.default_rng(0).uniform(0, 6, SOUND.shape))
    nibabel.Nifti1Image(SOUND * phase, np.eye(4)).to_filename(tmp_path / "cest.nii")
    result = nc.run(tmp_path / "cest.nii", offsets=PPM)
    assert_right(result)
    assert any("magnitude" in note.text for note in result.notes)


@pytest.mark.parametrize("denoise", DENOISERS)
def test_identical_voxels_without_noise(run, denoise):
    assert_right(run(np.full((*SHAPE, 1), 500) * np.r_[1, spectrum(OFFSETS)], denoise=denoise))


def test_one_voxel_is_fitted_but_not_denoised(run):
    result = run(SOUND[:1, :1])
    assert_right(result)
    assert result.maps["amide_amplitude"].values.item() == pytest.approx(0.05, abs=0.005)
    for denoise in DENOISERS[1:]:
        with pytest.raises(nc.CestError, match="Enlarge the mask"):
            run(SOUND[:1, :1], denoise=denoise)


@pytest.mark.parametrize("denoise", DENOISERS)
def test_three_offsets_give_asymmetry_alone(run, denoise):
    three = np.isin(PPM, [-3.5, 0, 3.5])
    result = run(SOUND[..., three] / 500, offsets=PPM[three], denoise=denoise)
    assert_right(result)
    assert list(result.maps) == ["mtrasym"] and "B0 was not corrected" in warnings(result)


def test_a_region_outside_the_mask_has_no_statistics_and_no_test(run):
    rois = changed(changed(np.zeros(SHAPE), np.s_[:4], 1), np.s_[-4:], 2)
    regions = run(rois=rois, mask=changed(np.ones(SHAPE), np.s_[:6], 0)).regions
    tumour = [row for row in regions.stats if row.roi == "tumour"]
    assert {(row.n, row.n_outside_mask) for row in tumour} == {(0, 64)}
    assert np.isnan([row.mean for row in tumour]).all() and not regions.tests
    assert any("inside the mask" in note.text for note in regions.notes)


def test_empty_regions_are_pointed_out(run):
    assert "“rois.nii” marks no region" in warnings(run(rois=np.zeros(SHAPE)))


@pytest.mark.parametrize("option", ["t1", "r1", "b1_map", "mask", "s0"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 0])
def test_a_map_without_values_is_refused(run, option, value):
    with pytest.raises(nc.CestError, match=r"\. (Check|Choose|Save)"):
        run(**{option: np.full(SHAPE, value)})


@pytest.mark.parametrize("option", ["t1", "r1"])
def test_wild_t1_values_never_reach_arex(run, option):
    values = changed(np.ones(SHAPE), np.s_[0, :4, 0], [1e-42, 1e-4, 1e4, 3e38])
    arex = run(**{option: values}).maps["apt_arex"].values
    assert np.isnan(arex).sum() == 4 and np.nanmax(arex) < 0.1


def test_a_t1_series_without_recovery_is_refused(run):
    series = {"t1_method": "saturation", "t1_times": "0.1 0.5 1 2 5"}
    for value in (np.nan, 0, 500):
        with pytest.raises(nc.CestError, match="No voxel in the mask gives a T1"):
            run(t1=np.full((*SHAPE, 5), value), **series)
    noise = np.random.default_rng(0).random((*SHAPE, 5))
    with pytest.raises(nc.CestError, match="T1 fit misses"):
        run(t1=noise, **series)


def test_motion_correction_survives_a_spike_and_any_scale(tmp_path):
    for values in (changed(SOUND, (3, 3, 0), 1e9), SOUND * 1e30):
        series = nc.load(save(tmp_path / "cest.nii", values[..., :5]), offsets=PPM[:5], unit="ppm")
        np.testing.assert_array_equal(nc.correct_motion(series).series.values, series.values)


def test_a_wrong_intercept_is_refused(run):
    with pytest.raises(nc.CestError, match="cannot be negative"):
        run(SOUND - 100)


def test_a_blank_s0_is_named(run):
    with pytest.raises(nc.CestError, match=r"S0 is blank \(frame 1\)"):
        run(changed(SOUND, (..., 0), 0))


def test_fill_values_spoil_only_their_own_voxel(run):
    for scan in (changed(SOUND, (3, 3), 3e38), changed(SOUND, (3, 3, 0, 0), 1e-38)):
        result = run(scan)
        assert np.isfinite(result.maps["mtrasym"].values).sum() >= np.prod(SHAPE) - 1
        assert np.nanmedian(result.maps["mtrasym"].values) == pytest.approx(ASYMMETRY, abs=0.1)
    result = run(b0_map=changed(np.zeros(SHAPE), (3, 3), 3e38))
    assert_right(result, missing=1)
    assert np.nanmax(result.maps["b0"].values) == 0
