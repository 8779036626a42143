import gc
import re
import subprocess
import sys
import weakref

import nibabel
import numpy as np
import pytest
from synthetic import OFFSETS, line, read, save, save_scan, spectrum

import napari_cest as nc
from napari_cest.pipeline.analysis import analyse
from napari_cest.pipeline.work import Work
from napari_cest.simulate.phantom import S0_LEVEL

LISTED = np.r_[300, OFFSETS]
TRUE_ASYMMETRY = 100 * (spectrum(-3.5) - spectrum(3.5))


def said(result, *, warnings=False):
    return " ".join(note.text for note in result.notes if note.warning or not warnings)


@pytest.fixture
def shifted(tmp_path):
    return save_scan(tmp_path / "cest.nii", np.r_[1, spectrum(OFFSETS - 0.2)])


def test_the_phantom_comes_out_as_it_went_in(simulated):
    inputs = {name: simulated / f"{name}.nii.gz" for name in ("cest", "wassr", "t1", "rois")}
    result = nc.run(**inputs, denoise="pca-median")
    truth = nc.run(simulated / "truth_z.nii.gz", t1=inputs["t1"], rois=inputs["rois"])
    error = result.maps["b0"].values - read(simulated / "b0.nii.gz").T
    assert np.sqrt(np.nanmean(error**2)) < 0.004
    for name in ("apt_arex", "noe_arex", "mtrasym"):
        found, true = (run.regions.tests[name].difference for run in (result, truth))
        assert found == pytest.approx(true, rel=0.15)
    assert said(result, warnings=True) == ""


def test_only_what_changed_is_computed_again(simulated):
    stages = []
    work = Work(lambda label, fraction: stages.append(label))
    recipe = nc.Recipe(cest=simulated / "cest.nii.gz", denoise="pca-median")
    first = analyse(recipe, work=work)
    stages.clear()
    analyse(recipe.replace(asym_ppm=3), work=work)
    assert set(stages) == {"MTRasym"}
    assert analyse(recipe.replace(denoise="pca-nelson"), work=work).loaded is first.loaded
    assert analyse(recipe, work=work).quantified.fit is first.quantified.fit


def test_runs_that_fail_do_not_pile_up_in_memory(simulated):
    work, loaded = Work(), []
    for frame in range(2, 7):
        recipe = nc.Recipe(cest=simulated / "cest.nii.gz", skip_frames=str(frame), b0="wassr")
        with pytest.raises(nc.CestError):
            analyse(recipe, work=work, on_step=lambda step: loaded.append(weakref.ref(step)))
    gc.collect()
    assert [step() is not None for step in loaded] == [False, False, False, True, True]


def test_wassr_on_a_flipped_grid_and_without_s0_is_resampled_by_position(tmp_path):
    shifts, x = (
        np.linspace(-0.3, 0.3, 8).reshape(8, 1, 1, 1) * np.ones((1, 6, 1, 1)),
        np.r_[-1:1.05:0.1],
    )
    cest = save(tmp_path / "cest.nii", 500 * np.where(LISTED == 300, 1, spectrum(LISTED - shifts)))
    flipped = nibabel.affines.from_matvec(np.diag([0.5, 0.5, 2]), (-3.5, 0, 0))
    wassr = save(tmp_path / "w.nii", (500 * (1 - line(x, 0.9, shifts, 0.4)))[::-1], flipped)
    result = nc.run(cest, offsets=LISTED, wassr=wassr, wassr_offsets="-1:0.1:1", model="none")
    np.testing.assert_allclose(result.maps["b0"].values, shifts[..., 0].T, atol=0.003)
    assert result.maps["mtrasym"].values == pytest.approx(TRUE_ASYMMETRY, abs=0.05)


def test_one_series_may_hold_dummies_wassr_and_cest(tmp_path):
    x = np.linspace(-1, 1, 11)
    z = np.r_[1.3, 1.1, 1 - line(x, 0.9, 0.2, 0.5), 1, spectrum(OFFSETS - 0.2)]
    hz = 200 * np.r_[300, 300, x, LISTED]
    scan = save_scan(tmp_path / "ge.nii", z)
    result = nc.run(scan, offsets=hz, unit="hz", mhz=200, frames="14-103", wassr_frames="3-13")
    assert result.analysis.fields.source == "wassr"
    assert result.maps["mtrasym"].values == pytest.approx(TRUE_ASYMMETRY, abs=0.05)


def test_a_b0_map_in_hz_works_and_one_of_the_wrong_sign_is_negated(shifted, tmp_path):
    options = {"offsets": LISTED, "mhz": 200, "model": "none"}
    right = nc.run(shifted, b0_map=save(tmp_path / "b0_hz.nii", np.full((8, 6, 1), 40)), **options)
    assert right.maps["mtrasym"].values == pytest.approx(TRUE_ASYMMETRY, abs=0.05)
    assert said(right, warnings=True) == ""
    wrong = nc.run(shifted, b0_map=save(tmp_path / "b0.nii", np.full((8, 6, 1), -0.2)), **options)
    assert wrong.maps["mtrasym"].values == pytest.approx(TRUE_ASYMMETRY, abs=0.05)
    assert "was negated" in said(wrong)
    assert "distorts MTRasym" in said(nc.run(shifted, b0="none", **options), warnings=True)


def test_voxels_shifted_out_of_range_are_counted_as_failed(tmp_path):
    x = np.array([300, -4, -3.5, -3, 3, 3.5, 4])
    scan, b0 = save_scan(tmp_path / "cest.nii", np.r_[1, spectrum(x[1:])]), np.zeros((8, 6, 1))
    b0[0] = 0.7
    result = nc.run(scan, offsets=x, b0_map=save(tmp_path / "b0.nii", b0))
    row = next(row for row in result.regions.stats if row.map == "mtrasym")
    assert (row.n, row.n_failed) == (42, 6) and row.mean == pytest.approx(TRUE_ASYMMETRY, 1e-3)
    assert "MTRasym is NaN in 6" in said(result) and "No pools were fitted" in said(result)
    assert "B0 was not corrected" in said(nc.run(scan, offsets=x), warnings=True)


def test_a_one_sided_list_gives_spectra_and_the_reasons(tmp_path):
    x = np.r_[300, 1.5:6:0.25]
    result = nc.run(save_scan(tmp_path / "cest.nii", spectrum(x)), offsets=x, out=tmp_path / "out")
    assert not result.maps and "MTRasym at 3.5 ppm needs" in said(result)
    assert read(tmp_path / "out/z.nii.gz").shape == (8, 6, 1, len(x) - 1)


def test_b1_correction_and_a_t1_series_run_from_files(tmp_path):
    def scan(power_ut):
        z = spectrum(OFFSETS, amide=(0.05 * 0.8 * power_ut, 3.5, 1))
        return save_scan(tmp_path / f"cest{power_ut}.nii", np.r_[1, z])

    times_ms = np.array([100, 600, 1500, 3000, 7000])
    result = nc.run(
        scan(1),
        offsets=LISTED,
        mhz=200,
        b1=1,
        b1_scans=[scan(2)],
        b1_powers=[2],
        b1_map=save(tmp_path / "b1.nii", np.full((8, 6, 1), 0.8)),
        t1=save_scan(tmp_path / "ir.nii", np.abs(1 - 2 * np.exp(-times_ms / 1700))),
        t1_method="inversion",
        t1_times=times_ms,
    )
    assert result.maps["amide_amplitude"].values == pytest.approx(0.05, abs=0.001)
    assert result.maps["t1"].values == pytest.approx(1.7, rel=0.002) and "as ms" in said(result)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda x: -x, "flip it"),
        (lambda x: np.where(x == 300, x, x / 200), "ppm read as Hz"),
        (lambda x: np.where(x == 300, x, np.roll(x, 20).clip(max=11)), "in order"),
    ],
)
def test_mistaken_offsets_are_refused_even_without_a_list_to_contradict(simulated, change, words):
    given = {"offsets": change(np.r_[LISTED, 300]), "unit": "ppm", "override": "offsets"}
    with pytest.raises(nc.CestError, match=words):
        nc.run(simulated / "cest.nii.gz", **given, b0="none", model="none")


def test_corrupt_frames_drift_and_low_snr_are_pointed_out(simulated, tmp_path):
    frames, options = (
        read(simulated / "cest.nii.gz"),
        {"offsets": np.r_[LISTED, 300], "model": "none"},
    )
    spoiled = frames * np.linspace(1, 0.9, 91)
    spoiled[..., 19] *= 0.85
    warned = said(nc.run(save(tmp_path / "a.nii", spoiled), **options), warnings=True)
    assert "frame 20." in warned and "drifts by 10" in warned
    assert "frame 20" not in said(
        nc.run(tmp_path / "a.nii", skip_frames="20", **options), warnings=True
    )
    frames[..., 1:-1] += np.random.default_rng(0).normal(0, 130, frames[..., 1:-1].shape)
    assert "SNR of 8" in said(nc.run(save(tmp_path / "b.nii", frames), **options), warnings=True)


def test_every_step_states_the_same_noise_level(tmp_path):
    phantom = nc.tumour_phantom(size=32, noise=0.02)
    scan = save(tmp_path / "scan.nii", phantom.cest.values.T)
    options = {"offsets": phantom.cest.offsets_ppm, "mhz": 200, "b0": "none", "model": "none"}
    compared = nc.compare(scan, methods="none,mlsvd,subspace-net", **options).comparison
    texts = [note.text for note in (*compared.loaded.checks, *compared.notes)]
    texts += [trial.denoised.summary for trial in compared.trials.values()]
    levels = re.findall(r"noise (?:is )?([\d.]+) % of S0", " ".join(texts))
    assert levels == levels[:1] * 5
    true = 100 * np.sqrt(np.mean((0.02 * S0_LEVEL / phantom.truth.s0[0][phantom.mask]) ** 2))
    assert float(levels[0]) == pytest.approx(true, rel=0.06)


def test_a_scan_without_noise_has_no_standard_error(tmp_path):
    scan = save_scan(tmp_path / "scan.nii", np.r_[1, spectrum(OFFSETS)], shape=(12, 12, 1))
    maps = nc.run(scan, offsets=LISTED, mhz=300, uncertainty=True, repeats=8).maps
    assert np.nanmax(maps["mtrasym_se"].values) < 0.001


def test_standard_errors_need_no_torch(simulated):
    program = (
        "import sys, napari_cest as nc; "
        "maps = nc.run(sys.argv[1], uncertainty=True, repeats=8).maps; "
        "print('mtrasym_se' in maps, 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", program, simulated / "cest.nii.gz"]
    assert subprocess.check_output(command, text=True).split() == ["True", "False"]


@pytest.mark.parametrize("denoiser", ["none", "pca-median"])
def test_standard_errors_match_the_scatter_between_repeats(denoiser, tmp_path):
    runs = []
    for seed in range(10):
        phantom = nc.tumour_phantom(size=40, noise=0.015, seed=seed)
        scan = save(tmp_path / "scan.nii", phantom.cest.values.T)
        options = {"denoise": denoiser, "uncertainty": seed == 0, "repeats": 16, "mhz": 200}
        runs.append(nc.run(scan, offsets=phantom.cest.offsets_ppm, **options).maps)
    for name in ("mtrasym", "noe_mtrrex"):
        scatter = np.nanmean(np.var([maps[name].values for maps in runs], axis=0, ddof=1))
        stated = np.nanmean(runs[0][f"{name}_se"].values ** 2)
        assert np.sqrt(stated / scatter) == pytest.approx(1, abs=0.25)
    if denoiser == "none":
        assert np.nanmean(runs[0]["apt_mtrrex_bias"].values) > 0


@pytest.mark.parametrize(
    ("listed", "remedy"),
    [
        (None, r"Give them \(wassr_offsets\)"),
        ("-100:10:100", r"unit \(wassr_offsets: "),
        ("-1:0.1:1 Hz", r"\(override: wassr\)"),
    ],
)
def test_remedies_for_a_b0_scan_name_its_own_options(tmp_path, listed, remedy):
    cest = save(tmp_path / "cest.nii", np.full((8, 6, 1, 1), 500) * spectrum(LISTED))
    wassr = save(tmp_path / "w.nii", np.ones((8, 6, 1, 21)))
    with pytest.raises(nc.CestError, match=f"^WASSR: .*{remedy}") as refusal:
        nc.run(cest, offsets=LISTED, wassr=wassr, wassr_offsets=listed, model="none")
    assert not refusal.value.answers
