"""The whole analysis of public scans, against independent values.

benchmarks/reference_values.py computes them without napari_cest, but for the T1, which is its
authors'. Inequalities are limits that a result must keep, and not reference values.
"""

import nibabel
import numpy as np
import pytest

import napari_cest as nc
from napari_cest.correct.mask import signal_mask
from napari_cest.denoisers.registry import run_denoiser

PATCH = np.s_[1, 145:150, 95:100]


def warnings(result):
    return [note.text for note in result.analysis.loaded.notes if note.warning]


@pytest.mark.parametrize(("b0", "tolerance"), [("none", 0.01), ("auto", 0.05)])
def test_rat_stroke(real_data, b0, tolerance):
    folder = real_data / "rat-stroke-7t"
    result = nc.run(folder / "z_2.nii.gz", mhz=300, r1=folder / "r1_2.nii.gz", b0=b0)
    medians = [np.nanmedian(result.maps[name].values) for name in ("apt_arex", "noe_arex")]
    assert medians == pytest.approx([0.049, 0.135], rel=tolerance)
    assert np.nanmedian(result.maps["fit_rmse"].values) == pytest.approx(0.0046, abs=2e-4)
    assert result.analysis.z.mask.sum() == 417 and not warnings(result)


def test_siemens_phantom(real_data, tmp_path):
    scan = real_data / "siemens-phantom" / "aptw"
    result = nc.run(scan, asym_ppm=3, out=tmp_path, figures=[])
    b0, b1, asymmetry = (result.maps[name].values for name in ("b0", "b1", "mtrasym"))
    assert result.analysis.fields.source == "wasabi" and not warnings(result)
    assert b0[PATCH].mean() == pytest.approx(-0.069, abs=0.002)
    assert b1[PATCH].mean() == pytest.approx(1.02, abs=0.005)
    assert asymmetry[PATCH].mean() == pytest.approx(2.31, abs=0.02)
    for axis in (1, 2):  # no jumps between minima
        assert np.nanmax(np.abs(np.diff(b0, axis=axis))) < 0.1
        assert np.nanmax(np.abs(np.diff(b1, axis=axis))) < 0.15
    written = nibabel.load(tmp_path / "mtrasym.nii.gz")
    np.testing.assert_allclose(written.affine, nc.read_scan(scan).geometry.file_affine, atol=1e-4)

    (spectrum,) = result.regions.spectra
    assert spectrum.asymmetry[-1] == pytest.approx(0.4, abs=0.4)  # at 4 ppm

    own = nc.b0_from_spectra(result.analysis.loaded.z)
    assert np.sqrt(np.nanmean((own.values - b0) ** 2)) < 0.12 and own.notes[0].warning


def test_tubes(real_data):
    folder = real_data / "tubes-3t"
    result = nc.run(
        folder / "cest_1p0uT.nii.gz", mhz=127.66, rois=folder / "rois.nii.gz", asym_ppm=3
    )
    means = [row.mean for row in result.regions.stats if row.map == "mtrasym"]
    assert means == pytest.approx([5.1, 3.6, 2.05, 1.6, -0.2, 0.3], abs=0.1)
    assert not warnings(result)


def test_human_brain(real_data):
    folder = real_data / "human-brain-7t"
    inputs = {"s0": "s0", "b0_map": "b0_ppm", "t1": "t1_ms", "cest": "saturated"}
    result = nc.run(**{k: folder / f"{v}.nii.gz" for k, v in inputs.items()}, mhz=297.1831)
    z = result.analysis.loaded.z
    assert len(z.offsets_ppm) == 57 and not warnings(result)
    assert np.nanmedian(np.abs(nc.b0_from_spectra(z).values - result.maps["b0"].values)) < 0.02
    assert np.isfinite(result.maps["apt_arex"].values[z.mask]).mean() > 0.92
    # The scalp's fat has no value. It would raise the mean by half.
    noe, status = result.maps["noe_arex"].values, result.maps["fit_status"].values
    assert np.nanmax(noe) < 1 and np.nanmean(noe) == pytest.approx(0.1255, rel=0.02)
    t1 = result.maps["t1"].values
    white = (t1 > 1.1) & (t1 < 1.45) & (np.nan_to_num(noe) > 0.1)
    assert (status[white] == 1).mean() > 0.95 and (status == 4).sum() > 300
    assert (result.maps["apt_ld"].values[white] > 0).mean() > 0.97
    unknown = nc.run(**{k: folder / f"{v}.nii.gz" for k, v in inputs.items()})
    for name in ("apt_arex", "noe_arex"):
        means = (np.nanmean(each.maps[name].values[white]) for each in (unknown, result))
        assert next(means) == pytest.approx(next(means), rel=0.02)


@pytest.mark.parametrize(
    ("scan", "offsets", "options"),
    [
        ("nifti-invivo/CEST.nii", 41, {}),
        ("bruker-mouse-tumour/4", 41, {}),
        ("bruker-mouse-tumour/4/pdata/1/dicom", 41, {}),
        ("epi-3t/MouseEPI.mat", 73, {}),
        ("epi-3t/PhantomEPI.mat", 103, {}),
        ("tubes-3t/cest_0p5uT.nii.gz", 47, {}),
        ("rat-stroke-7t/z_0.nii.gz", 69, {"mhz": 300}),
        *((f"rat-muscle-4p7t/{name}_z.nii.gz", 89, {}) for name in ("als1", "als3", "control4")),
    ],
)
def test_clean_scans_run_and_the_checks_stay_silent(real_data, scan, offsets, options):
    result = nc.run(real_data / scan, **options)
    assert len(result.analysis.z.offsets_ppm) == offsets and not warnings(result)
    assert np.isfinite(result.maps["mtrasym"].values[result.analysis.z.mask]).mean() > 0.75


@pytest.mark.parametrize(
    ("scan", "worst_rmse"), [("tubes-3t/cest_0p5uT.nii.gz", 0.025), ("epi-3t/PhantomEPI.mat", 0.02)]
)
def test_narrow_water_lines_are_fitted(real_data, scan, worst_rmse):
    maps = nc.run(real_data / scan, mhz=127.7).maps
    assert np.nanmedian(maps["fit_rmse"].values) < worst_rmse
    assert np.nanmedian(maps["water_width"].values) < 0.8


def test_a_scan_has_one_noise_level_under_any_denoiser(real_data):
    z = nc.normalize(nc.load(real_data / "bruker-mouse-tumour/4"))
    names = "none", "pca-median", "subspace-net", "mlsvd", "mppca", "nlm", "boost-like", "nlmced"
    assert len({run_denoiser(z, name).summary.rpartition(";")[2] for name in names}) == 1


def test_inversion_recovery(real_data):
    scan = nc.read_scan(real_data / "t1-ir-phantom" / "dicom")
    t1 = nc.fit_t1(scan.frames, scan.relaxation, signal_mask(scan.frames)).values
    assert np.nanmedian(t1) == pytest.approx(0.264, rel=0.005)
    assert np.nanpercentile(np.abs(t1 / 0.264 - 1), 98) < 0.2
