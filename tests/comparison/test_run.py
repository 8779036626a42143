import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from napari_cest.cli import main
from napari_cest.comparison.recommendation import recommend
from napari_cest.comparison.run import compare
from napari_cest.comparison.trials import BlindScores, default_methods
from napari_cest.comparison.views import tiles, view_choices
from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.options import Options
from napari_cest.denoisers.learned import NetworkOptions
from napari_cest.denoisers.registry import DENOISERS, Denoiser
from napari_cest.denoisers.spectra import Estimate
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.scans import read_scan
from napari_cest.report.run import run

QUICK = {"model": "none", "b0": "none"}


@pytest.fixture
def cest(simulated):
    return simulated / "cest.nii.gz"


@pytest.fixture
def register(monkeypatch):
    def add(name, function, options=Options, quick=True):
        def denoiser(spectra, options, progress):
            return Estimate(function(spectra), 0.01, "as told")

        monkeypatch.setitem(DENOISERS, name, Denoiser(name, name, denoiser, options, "", quick))

    return add


def refuse(spectra):
    raise CestError("It needs <more> offsets.")


def test_the_command_writes_scores_that_agree_with_the_truth_and_with_run(cest, tmp_path, capsys):
    rois = cest.with_name("rois.nii.gz")
    methods = "none, pca-median,nlm"
    main(["compare", str(cest), "--out", str(tmp_path), "--methods", methods, "--rois", str(rois)])
    with (tmp_path / "scores.csv").open(encoding="utf-8-sig") as stream:
        rows = {row["method"]: row for row in csv.DictReader(stream)}
    assert list(rows) == ["none", "pca-median", "nlm"]
    for row in rows.values():
        assert float(row["estimated_mse"]) == pytest.approx(float(row["true_mse"]), rel=0.15)
        assert float(row["psnr"]) == pytest.approx(-10 * np.log10(float(row["true_mse"])))
    assert float(rows["none"]["contrast_kept"]) == 1
    assert 0.5 < float(rows["nlm"]["contrast_kept"]) < 1
    assert float(rows["nlm"]["seconds"]) > 0

    before, after = (run(cest, rois=rois, denoise=name).regions for name in ("none", "nlm"))
    shift = after.tests["apt_mtrrex"].difference - before.tests["apt_mtrrex"].difference
    assert float(rows["nlm"]["apt_mtrrex_shift_difference"]) == pytest.approx(shift, abs=1e-6)
    (best,) = (name for name, row in rows.items() if row["recommended"] == "True")
    assert f"Use {DENOISERS[best].label}:" in capsys.readouterr().out
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert report.count("data:image/png") == 6
    assert str(cest.parent) not in report


def test_a_refusal_or_a_fault_costs_no_other_result(cest, tmp_path, register):
    register("refusing", refuse)
    register("faulty", lambda spectra: 1 / 0)
    result = compare(cest, out=tmp_path, methods="refusing,faulty,pca-median", **QUICK)
    states = {row["method"]: (row["status"], row["recommended"]) for row in result.scores}
    assert states == {
        "pca-median": ("ok", True),
        "refusing": ("failed", False),
        "faulty": ("failed", False),
    }
    assert "needs &lt;more&gt; offsets" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(CestError, match="refusing: It needs"):
        compare(cest, methods="refusing", **QUICK)


def test_a_method_that_does_harm_loses_to_not_denoising(cest, register):
    register(
        "flatten", lambda spectra: spectra.values.mean(axis=1, keepdims=True) + 0 * spectra.values
    )
    result = compare(cest, methods=["flatten"], **QUICK)
    assert result.recommendation.method == "none"
    assert result.scores[0]["contrast_kept"] < 0.05
    assert result.scores[0]["residual_structure"] > 2


def test_the_least_error_does_not_win_if_it_blurs_the_lesion_away(cest):
    comparison = compare(cest, methods="pca-median,pca-nelson", **QUICK).comparison
    marks = BlindScores(1e-5, False, 0.4, 1, 1), BlindScores(2e-5, False, 0.9, 1, 1)
    pairs = zip(comparison.trials.items(), marks, strict=True)
    trials = {name: replace(trial, marks=own) for (name, trial), own in pairs}
    advice = recommend(replace(comparison, trials=trials))
    assert advice.method == "pca-nelson"
    assert "PCA (Median) has less error, but keeps only 40 %" in advice.reason


def test_by_default_nothing_trains_and_a_large_scan_gets_only_quick_methods(cest, register):
    register("trains", refuse, NetworkOptions, quick=False)
    z = compare(cest, methods="none", **QUICK).comparison.loaded.z
    assert {"none", "pca-median", "nlm"} <= set(default_methods(z))
    assert "trains" not in default_methods(z)
    many = np.broadcast_to(z.values[:1], (2000, *z.geometry.shape))
    large = default_methods(z.replace(values=many, offsets_ppm=np.arange(2000.0)))
    assert "pca-median" in large
    assert all(DENOISERS[name].quick for name in large)


def test_the_recipes_denoiser_runs_with_its_options(cest):
    chosen = {"denoise": "pca-median", "denoise_options": "components=1"}
    result = compare(cest, methods="pca-median,pca-nelson", **chosen, **QUICK)
    assert [row["options"] for row in result.scores] == ["components=1", ""]
    assert result.comparison.trials["pca-median"].denoised.kept == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "pca-median,pca"}, "no denoiser 'pca'"),
        ({"methods": ""}, "No method was named"),
        ({"methods": {"nlm": {"window": 4}}}, "odd number"),
        ({"denoise_options": "window=5"}, "for no denoiser"),
        ({"lesion_voxels": 0}, "lesion_voxels"),
    ],
)
def test_mistakes_are_refused_before_the_scan_is_read(options, message):
    with pytest.raises(CestError, match=message):
        compare("no-such-scan.nii", **options)


def test_a_reference_scan_is_normalised_and_must_have_the_offsets(cest):
    result = compare(cest, methods="none", truth=cest, **QUICK)
    assert result.scores[0]["true_mse"] == 0
    with pytest.raises(CestError, match=r"wassr.nii.gz” lacks \d+ of the scan's offsets"):
        compare(cest, methods="none", truth=cest.with_name("wassr.nii.gz"), **QUICK)


def test_the_truth_of_another_scan_is_not_taken(cest, tmp_path):
    copy = shutil.copytree(cest.parent, tmp_path / "copy")
    scan = read_scan(copy / "cest.nii.gz")
    assert "true_mse" in compare(copy / "cest.nii.gz", methods="none", **QUICK).scores[0]
    sidecar = json.loads((copy / "cest.json").read_text(encoding="utf-8"))
    write_nifti(copy / "cest.nii.gz", scan.frames[..., ::-1], scan.geometry, sidecar=sidecar)
    assert "true_mse" not in compare(copy / "cest.nii.gz", methods="none", **QUICK).scores[0]


def test_few_offsets_give_the_contrast_kept_and_no_invented_error(cest, tmp_path):
    for suffix in ("nii.gz", "json"):
        shutil.copy(cest.with_name(f"cest.{suffix}"), tmp_path)
    scan, out = tmp_path / "cest.nii.gz", tmp_path / "out"
    result = compare(scan, out=out, methods="pca-median", frames="1-8", **QUICK)
    assert np.isnan(result.scores[0]["estimated_mse"])
    assert result.scores[0]["contrast_kept"] > 0
    assert result.recommendation.method is None
    assert "cannot be estimated from 7 offsets" in (out / "report.html").read_text("utf-8")


def test_tiles_share_a_scale_that_does_not_depend_on_the_methods(cest):
    both = compare(cest, methods="pca-median,pca-nelson", **QUICK).comparison
    for view in view_choices(both):
        assert tiles(both, view, 5).limits == tiles(replace(both, trials={}), view, 5).limits
    frames, removed = (tiles(both, view, 5).images for view in ("frame", "removed"))
    np.testing.assert_array_equal(removed["pca-median"], frames["none"] - frames["pca-median"])


def test_an_analysis_in_the_folder_is_never_replaced(cest, tmp_path):
    run(cest, out=tmp_path, figures=(), **QUICK)
    files = set(tmp_path.iterdir())
    with pytest.raises(CestError, match="other than a comparison"):
        compare(cest, out=tmp_path, overwrite=True)
    assert set(tmp_path.iterdir()) == files


def test_cancelling_stops_all_methods_and_writes_nothing(cest, tmp_path):
    def progress(label, fraction):
        if label == "PCA (Median): Scoring":
            raise Cancelled

    with pytest.raises(Cancelled):
        compare(cest, out=tmp_path, methods="pca-median,nlm", progress=progress, **QUICK)
    assert not list(tmp_path.iterdir())


def test_a_real_scan_that_came_normalised(real_data):
    result = compare(real_data / "rat-stroke-7t/z_2.nii.gz", mhz=300, methods="pca-median")
    assert 1.5 < result.scores[0]["mse_reduction"] < 4
    assert any("came normalised" in note.text for note in result.comparison.notes)
