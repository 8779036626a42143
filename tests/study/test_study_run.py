import json
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import nibabel
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from pymatreader import read_mat
from scipy import stats

from napari_cest.cli import main
from napari_cest.data.errors import CestError
from napari_cest.io.nifti_export import write_nifti
from napari_cest.report.run import run
from napari_cest.simulate.cohort import NOE_DROP, simulate_rat
from napari_cest.study.discovery import with_folder
from napari_cest.study.run import run_study
from napari_cest.study.study import Study
from napari_cest.study.tutorial import write_tutorial_study

SETTINGS = {"denoise": "pca-median", "compare": "none", "maps": "noe_arex, apt_arex"}
QUICK = {"workers": 0, "figures": [], "model": "none"}


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder with data/ and out/. Read only."""
    folder = tmp_path_factory.mktemp("tutorial")
    run_study(write_tutorial_study(folder / "data"), out=folder / "out", workers=0, **SETTINGS)
    return folder


@pytest.fixture
def small(tmp_path):
    return write_tutorial_study(tmp_path / "Doe John", rats=3, size=24)


def test_the_tutorial_finds_the_noe_difference_that_was_put_in(tutorial):
    tests = pd.read_csv(tutorial / "out" / "tests.csv")
    values = pd.read_csv(tutorial / "out" / "subjects.csv").query("map == 'noe_arex'")
    for denoiser in ("pca-median", "none"):
        own = values.query(f"denoiser == {denoiser!r}")
        means = own.pivot(index="subject", columns="roi", values="mean")
        chosen = tests.query("map == 'noe_arex' and test == 'paired-t' and denoiser == @denoiser")
        (found,) = chosen.itertuples()
        assert found.p == pytest.approx(stats.ttest_rel(means.tumour, means.contralateral).pvalue)
        assert (found.n, found.family_size) == (6, 2)
        assert found.p_holm < 0.01
        assert -found.difference / means.contralateral.mean() == pytest.approx(NOE_DROP, abs=0.08)


def test_a_row_equals_the_single_run_in_every_format(tutorial, tmp_path):
    rat = tutorial / "data" / "simulated-rat-2"
    files = {name: rat / f"{name}.nii.gz" for name in ("cest", "t1", "rois")}
    run(**files, denoise="pca-median", out=tmp_path, figures=[], formats=["mat", "dicom"])
    row, mat = tutorial / "out" / rat.name, read_mat(tmp_path / "maps.mat")
    for image in tmp_path.glob("*.nii.gz"):
        values = nibabel.load(image).get_fdata()
        np.testing.assert_array_equal(nibabel.load(row / image.name).get_fdata(), values)
        np.testing.assert_array_equal(mat[image.name.split(".")[0]], values.squeeze())
    np.testing.assert_allclose(mat["affine"], nibabel.load(image).affine, atol=1e-5)
    assert (tmp_path / "dicom" / "noe_arex.dcm").exists()
    assert (row / "roi_stats.csv").read_bytes() == (tmp_path / "roi_stats.csv").read_bytes()


def test_report_figures_and_spectra(tutorial):
    out = tutorial / "out"
    page = (out / "report.html").read_text("utf-8")
    for text in ("simulated data", "Under each denoiser", "Breitling", "six-pool", "Holm 1979"):
        assert text in page
    assert page.count('class="sheet"') == 6
    assert page.count('src="') == page.count('src="data:')
    for name in ("dots_noe_arex", "maps_noe_arex", "spectra"):
        assert {file.suffix for file in out.glob(f"figures/{name}.*")} == {".png", ".svg", ".pdf"}
    assert (
        "contralateral"
        in ElementTree.parse(out / "figures" / "dots_noe_arex.svg").getroot().itertext()
    )

    spectra = pd.read_csv(out / "spectra.csv").query("roi == 'tumour'")
    own = pd.concat(map(pd.read_csv, out.glob("*/roi_spectra.csv"))).query("roi == 'tumour'")
    wanted = own.groupby("offset_ppm")["mean"].agg(["mean", "std"])
    np.testing.assert_allclose(spectra.query("spectrum == 'z'")[["mean", "sd"]], wanted, rtol=1e-5)
    peak = spectra.query("spectrum == 'noe_arex'")["mean"].max()
    wide = pd.read_csv(out / "subjects_wide.csv")
    assert peak == pytest.approx(wide["noe_arex tumour"].mean(), rel=0.02)


def test_only_what_changed_is_recomputed_even_after_a_move(tutorial, tmp_path):
    moved = shutil.copytree(tutorial, tmp_path / "moved")
    rat = simulate_rat(0)
    write_nifti(moved / "data/simulated-rat-1/rois.nii.gz", np.roll(rat.rois, 1), rat.cest.geometry)
    (moved / "out/simulated-rat-3/z.nii.gz").unlink()
    table = moved / "data" / "study.csv"
    pd.read_csv(table).assign(group=list("aaabbb")).to_csv(table, index=False)
    result = run_study(table, out=moved / "out", workers=0, figures=[], **SETTINGS)
    assert [scan.reused for scan in result.scans] == [False, True, False, True, True, True]
    assert "welch-t" in set(pd.read_csv(moved / "out" / "tests.csv").test)
    assert not list(moved.glob("out/figures/*"))


def test_odd_names_repeats_failures_and_exclusions(small, tmp_path, capsys):
    scans = [f"simulated-rat-{n}/cest.nii.gz,simulated-rat-{n}/rois.nii.gz" for n in (1, 2, 3)]
    (small.parent / "broken.nii.gz").write_bytes(b"no image")
    sidecar = small.parent / "simulated-rat-3" / "cest.json"
    sidecar.write_text(sidecar.read_text().replace('"b1_ut"', '"unread"'))
    small.write_text(
        f"subject,cest,rois,exclude,b1,repeat\n=1+1,{scans[0]}\n<b>$^$,{scans[1]}\n"
        f"<B>$^$,{scans[2]},,,yes\n../x,{scans[2]},,2\n"
        f"bad,broken.nii.gz\ngone,{scans[0]},It <i>moved\n"
    )
    out = tmp_path / "deep" / "out"
    command = ["study", str(small), "--out", str(out), "--workers", "0", "--model", "none"]
    with pytest.raises(
        SystemExit, match=r"1 of 6 scans failed:\s+bad: .*broken.nii.gz.* cut short"
    ):
        main([*command, "--accept", "same-scan,b1"])
    status = pd.read_csv(out / "status.csv")
    assert list(status.status) == ["ok"] * 4 + ["failed", "excluded"]
    assert list(status.subject[:4]) == ["'=1+1", "<b>$^$", "<b>$^$", "../x"]
    assert list(out.parent.iterdir()) == [out]
    assert set(pd.read_csv(out / "tests.csv").n) == {3}
    repeats = [
        pd.read_csv(out / folder / "roi_stats.csv")["mean"][0] for folder in status.folder[1:3]
    ]
    subject = pd.read_csv(out / "subjects.csv").query("n_scans == 2").iloc[0]
    assert subject["mean"] == pytest.approx(np.mean(repeats))

    page = (out / "report.html").read_text("utf-8")
    assert "<b>" not in page
    for text in ("gone: It &lt;i&gt;moved", "bad failed", "share one CEST scan", "were averaged"):
        assert text in page
    assert "The protocol of ../x differs from the rest in B1 (µT): 2, against 1." in page
    for file in out.rglob("*"):
        assert file.suffix not in (".html", ".csv", ".json") or b"Doe J" not in file.read_bytes()
    assert "paired-t, n = 3" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"compare": "magic"}, "no denoiser 'magic'"),
        ({"formats": ["xls"]}, "mat and dicom"),
        ({"accept": "anything"}, "same-scan"),
        ({"workers": -1}, "workers"),
        ({"denoise_options": "depth=3"}, "depth"),
    ],
)
def test_bad_settings_are_refused_before_any_work(tutorial, tmp_path, options, cause):
    with pytest.raises(CestError, match=cause):
        run_study(tutorial / "data" / "study.csv", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_killed_run_resumes_on_an_existing_scheduler(small, tmp_path):
    out = tmp_path / "out"
    command = ["study", str(small), "--out", str(out), "--model", "none", "--figures", "none"]
    process = subprocess.Popen([sys.executable, "-m", "napari_cest", *command, "--workers", "0"])
    while not list(out.glob(".pending-1/.unfinished-*")) and process.poll() is None:
        time.sleep(0.002)
    process.kill()
    process.wait()
    first = out / "simulated-rat-1" / "study_record.json"
    written = first.stat().st_mtime_ns
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 2}
    with LocalCluster(n_workers=1, scheduler_kwargs={"dashboard": False}, **options) as cluster:
        main([*command, "--scheduler", cluster.scheduler_address])
        assert len(cluster.scheduler.workers) == 1
    assert first.stat().st_mtime_ns == written
    assert not list(out.rglob(".*"))
    run_study(small, out=tmp_path / "whole", **QUICK)
    assert (out / "tests.csv").read_bytes() == (tmp_path / "whole" / "tests.csv").read_bytes()
    assert json.loads(first.read_bytes())["format_version"] == 1


def test_six_controls_against_three_als_rats(real_data, tmp_path):
    data = real_data / "rat-muscle-4p7t"
    groups = {"control": range(1, 7), "als": range(1, 4)}
    rows = [
        f"{group}{n};{group};{data}/{group}{n}_z.nii.gz;{data}/{group}{n}_r1.nii.gz"
        for group, numbers in groups.items()
        for n in numbers
    ]
    (table := tmp_path / "rats.csv").write_text("\n".join(["Subject;Group;CEST;R1", *rows]))
    options = ["--mhz", "200", "--maps", "noe_arex", "--figures", "none", "--workers", "2"]
    main(["study", str(table), "--out", str(tmp_path), *options])
    control, als = (
        [
            np.nanmean(nibabel.load(file).get_fdata())
            for file in tmp_path.glob(f"{g}?/noe_arex.nii.gz")
        ]
        for g in groups
    )
    tests = pd.read_csv(tmp_path / "tests.csv").query("map == 'noe_arex'").set_index("test")
    assert dict(tests.p) == pytest.approx(
        {
            "welch-t": stats.ttest_ind(control, als, equal_var=False).pvalue,
            "student-t": stats.ttest_ind(control, als).pvalue,
            "mann-whitney": stats.mannwhitneyu(control, als).pvalue,
        }
    )
    assert tuple(tests.loc["welch-t", ["first", "n_first", "n_second"]]) == ("control", 6, 3)


def test_the_stroke_rats_run_unasked_from_their_folder(real_data, tmp_path):
    study = with_folder(Study(), real_data / "rat-stroke-7t")
    for index, group in enumerate("aabb"):
        study = study.with_row(index, group=group)
    result = run_study(study, out=tmp_path, workers=0, figures=[], mhz=300, maps="noe_arex")
    assert [test.n for test in result.headline_tests("noe_arex")] == [4]


def test_missing_regions_are_named_and_a_one_voxel_region_is_reused(small, tmp_path):
    rat = simulate_rat(0, size=24)
    lone = np.zeros_like(rat.rois)
    lone[0, 12, 8], lone[0, 0, 0] = 1, 2  # the second lies outside the mask
    write_nifti(small.parent / "simulated-rat-1" / "rois.nii.gz", lone, rat.cest.geometry)
    for _ in range(2):
        result = run_study(small, out=tmp_path / "out", **QUICK)
    assert all(scan.reused for scan in result.scans)
    assert [test.n for test in result.headline_tests("mtrasym")] == [2]
    assert "contralateral values, so left out of its tests: simulated-rat-1" in result.notes[0].text


def test_results_never_replace_the_data(small):
    before = {file: file.read_bytes() for file in small.parent.rglob("*.*")}
    with pytest.raises(CestError, match="Choose another folder"):
        run_study(small, out=small.parent, **QUICK)
    assert {file: file.read_bytes() for file in before} == before
