"""What a second run does to the results of the first, and what a run refuses or withholds."""

import shutil
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

from napari_cest.cli import main
from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.series import Note
from napari_cest.io.door import Door
from napari_cest.study import scan
from napari_cest.study.run import run_study
from napari_cest.study.table import study_from_table
from napari_cest.study.tutorial import write_tutorial_study

QUICK = {"workers": 0, "figures": [], "model": "none"}


class Lab:
    """Four rats under their owners' names, with their results in ``out``."""

    def __init__(self, folder):
        self.data, self.out, self.aside = folder / "data", folder / "out", folder / "out-earlier"
        self.rats = pd.read_csv(self.data / "study.csv")
        self.rats["subject"] = ["Doe-A", "Doe-B", "Doe-C", "Doe-D"]

    def table(self, rows=slice(None), **columns):
        self.rats[rows].assign(**columns).to_csv(self.data / "t.csv", index=False)
        return self.data / "t.csv"

    def run(self, table=None, **options):
        return run_study(table or self.table(), **{"out": self.out, **QUICK, **options})

    def read(self, name):
        return pd.read_csv(self.out / f"{name}.csv")


def contents(folder):
    files = {f.relative_to(folder).as_posix(): f for f in folder.rglob("*") if f.is_file()}
    return {name: file.read_bytes() for name, file in files.items() if not name.startswith(".")}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    write_tutorial_study(folder / "data", rats=4, size=24)
    Lab(folder).run(figures=["png"])
    return folder


@pytest.fixture
def lab(first_run, tmp_path, monkeypatch):
    # Figures take most of a run's time, and the first run has them.
    monkeypatch.setattr("napari_cest.study.output.study_figures", lambda *_: ())
    monkeypatch.setattr("napari_cest.study.output.write_report", lambda *_: None)
    return Lab(shutil.copytree(first_run, tmp_path / "lab"))


def test_unreachable_inputs_change_only_the_status(lab):
    before = contents(lab.out)
    for rat in list(lab.data.glob("simulated-*")):
        shutil.move(rat, lab.data.parent)
    with pytest.raises(SystemExit, match="4 of 4 scans failed"):
        main(["study", str(lab.table()), "--out", str(lab.out), "--workers", "0"])
    after = contents(lab.out)
    assert after.keys() == before.keys()
    assert {name for name in before if before[name] != after[name]} == {
        "status.csv",
        "manifest.json",
    }
    assert lab.read("status").message.str.contains("report are of an earlier run").all()

    for rat in list(lab.data.parent.glob("simulated-*")):
        shutil.move(rat, lab.data)
    assert all(each.reused for each in lab.run().scans)


def test_one_lost_scan_keeps_its_folder_and_the_tables_that_had_it(lab):
    before, own = contents(lab.out), contents(lab.out / "Doe-B")
    (lab.data / "simulated-rat-2" / "cest.nii.gz").unlink()
    for _ in range(2):
        lab.run()
    assert contents(lab.out / "Doe-B") == own
    assert list(lab.read("status").status) == ["ok", "failed", "ok", "ok"]
    assert "out of date" in lab.read("status").message[1]
    assert set(lab.read("tests").n) == {3}
    (copy,) = lab.aside.iterdir()
    for name in ("tests.csv", "report.html", "figures/spectra.png"):
        assert contents(copy)[name] == before[name]


@pytest.mark.parametrize("when", ["2 of 4", "Writing the report"])
def test_a_cancelled_run_changes_nothing_and_resumes(lab, when):
    def cancel(label, fraction):
        if label.startswith(when):
            raise Cancelled

    before = contents(lab.out)
    with pytest.raises(Cancelled):
        lab.run(asym_ppm="3", progress=cancel)
    assert contents(lab.out) == before
    assert all(each.reused for each in lab.run(asym_ppm="3").scans[:2])
    assert 'asym_ppm = "3"' in (lab.out / "Doe-A" / "recipe.toml").read_text()
    assert not list(lab.out.rglob(".*"))


def test_an_edited_result_is_replaced_only_when_asked(lab):
    (edited := lab.out / "Doe-A" / "roi_stats.csv").write_text("mine")
    (failed,) = lab.run(asym_ppm="3").failed
    assert "(overwrite)" in failed.message and edited.read_text() == "mine"
    assert not lab.run(asym_ppm="3", overwrite=True).failed
    assert edited.read_text().startswith("roi,")


def test_pseudonyms_leave_no_old_name_and_lose_no_file(lab):
    for name in ("Doe-A", "Doe-D"):
        (lab.out / name / "notes.txt").write_text("mine")
    (lab.out / "drafts").mkdir()
    first, removed = contents(lab.out / "Doe-A"), contents(lab.out / "Doe-D")
    result = lab.run(lab.table(slice(3), subject=["S01", "S02", "S03"], exclude=["", "", "moved"]))
    assert [each.reused for each in result.scans] == [True, True, False]
    assert {p.name for p in lab.out.glob("*/")} - {"figures"} == {"S01", "S02", "S03", "drafts"}
    assert not any(b"Doe-" in content for content in contents(lab.out).values())
    assert contents(lab.out / "S01") == first
    assert contents(next(lab.aside.glob("*/Doe-D"))) == removed

    lab.run(lab.table(slice(2), subject=["S02", "S01"]))
    assert contents(lab.out / "S02") == first


def test_results_among_the_data_never_take_it_along(lab):
    for rat in lab.data.glob("simulated-*"):
        (rat / "cest.nii.gz").rename(rat / "raw.nii.gz")
        (rat / "cest.json").rename(rat / "raw.json")
        for file in (*rat.glob("rois.*"), *rat.glob("t1.*")):
            file.unlink()
    (lab.data / "manifest.json").unlink()
    names, before = ["simulated-rat-1", "simulated-rat-2"], contents(lab.data / "simulated-rat-2")
    columns = {"cest": [f"{name}/raw.nii.gz" for name in names], "t1": "", "rois": ""}
    lab.run(lab.table(slice(2), subject=names, **columns), out=lab.data)
    lab.run(lab.table(slice(2), subject=["S01", "S02"], **columns), out=lab.data)
    assert contents(lab.data / "simulated-rat-2") == before
    assert list(lab.data.parent.glob("data-earlier/*/simulated-rat-2/z.nii.gz"))


@pytest.mark.parametrize(("figures", "endings"), [("none", set()), ("png,svg", {".png", ".svg"})])
def test_figures_are_named_as_in_the_command(first_run, tmp_path, figures, endings):
    lab = Lab(shutil.copytree(first_run, tmp_path / "lab"))
    lab.run(figures=figures)
    assert {file.suffix for file in lab.out.glob("figures/*")} == endings


def test_paths_reach_the_recipes_only_when_asked(lab):
    command = ["study", str(lab.table(slice(1))), "--out", str(lab.out), "--workers", "0"]
    for flags in (["--keep-paths"], []):
        main([*command, "--model", "none", *flags])
        recipe = (lab.out / "Doe-A" / "recipe.toml").read_text("utf-8")
        assert ("simulated-rat-1" in recipe) == bool(flags)


def test_rows_with_their_own_denoiser_are_named_and_tested_together(lab):
    lab.run(lab.table(denoise=["pca-median", "", "", ""]), compare="none")
    values = lab.read("subjects").query("map == 'mtrasym'")
    own = values.query("tested_as == 'none+pca-median'")
    assert list(own.query("roi == 'tumour'").denoiser) == ["pca-median", "none", "none", "none"]
    tests = lab.read("tests").query("map == 'mtrasym' and test == 'paired-t'")
    assert list(tests.denoiser) == ["none+pca-median", "none"]
    for test in tests.itertuples():
        chosen = values[values.tested_as == test.denoiser]
        means = chosen.pivot(index="subject", columns="roi", values="mean")
        assert test.n == 4
        assert test.p == pytest.approx(stats.ttest_rel(means.tumour, means.contralateral).pvalue)


PAIRS = {"subject": list("abab"), "b1": [1, 1, 2, 2]}


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"subject": list("aabb")}, "Nothing tells the scans of a, b apart"),
        (
            {"cest": [f"simulated-rat-{n}/cest.nii.gz" for n in "1123"]},
            "Doe-A and Doe-B have ident",
        ),
        ({"asym_ppm": [3, "", "", ""]}, r"MTRasym offset \(ppm\): 3.5 in Doe-B.*; 3 in Doe-A"),
        ({"model": ["four-pool", "six-pool", "none", "none"]}, "differ in model"),
        ({**PAIRS, "visit": [1, 1, 2, 2]}, "differ in B1"),
    ],
    ids=["repeats", "twins", "offset", "model", "visits"],
)
def test_a_misleading_study_is_refused_until_it_is_answered(lab, columns, cause):
    for sidecar in lab.data.glob("*/cest.json") if "b1" in columns else ():
        sidecar.write_text(sidecar.read_text().replace('"b1_ut"', '"unread"'))
    study, before = study_from_table(lab.table(**columns)), contents(lab.out)
    with pytest.raises(CestError, match=cause) as refusal:
        lab.run(study)
    assert contents(lab.out).items() >= before.items()
    study = replace(study, recipe=study.recipe.replace(model="none"))
    study = study.with_answer(refusal.value.answers[0].settings)
    assert run_study(study, out=lab.out, workers=0, figures=[]).tests


def test_identical_scans_that_meet_in_no_test_are_only_named(lab):
    result = lab.run(lab.table(slice(2), cest="simulated-rat-1/cest.nii.gz", rois=""))
    assert "Doe-A, Doe-B share one CEST scan" in str(result.notes)


def test_powers_as_conditions_and_harmless_differences_run_unasked(lab):
    for sidecar in lab.data.glob("*/cest.json"):
        sidecar.write_text(sidecar.read_text().replace('"b1_ut"', '"unread"'))
    powers = {"b1": [1, 1.02, 2, ""], "condition": ["low", "low", "high", "high"]}
    result = lab.run(lab.table(subject=list("abab"), skip_frames=["20", "", "", ""], **powers))
    assert "low − high (tumour)" in [test.comparison.title for test in result.tests]


def test_exports_name_inputs_by_role_and_the_console_in_full(first_run, tmp_path, monkeypatch):
    def analyse(recipe, real=scan.analyse, **options):
        if "rat-1" in recipe.cest:
            raise CestError(f"“{recipe.cest}” lies beside “SECRET”.")
        if "rat-2" in recipe.cest:
            raise KeyError(f"“in” SECRET {recipe.cest}")
        return real(recipe, **options)

    monkeypatch.setattr(scan, "analyse", analyse)
    monkeypatch.setattr(Door, "labels", lambda *_: (None, (Note("“SECRET” is odd.", True),)))
    lab = Lab(shutil.copytree(first_run, tmp_path / "lab"))
    result = lab.run(out=tmp_path / "out")
    assert all("SECRET" in each.message for each in result.scans)
    messages = pd.read_csv(tmp_path / "out" / "status.csv").message
    assert messages[0] == "[CEST input] lies beside [name withheld]."
    assert messages[1].startswith("Unexpected KeyError: [name withheld].")
    for name in ("status.csv", "report.html", "Doe-C/study_record.json"):
        text = (tmp_path / "out" / name).read_text("utf-8")
        assert not any(word in text for word in ("SECRET", "simulated-rat", "cest: cest"))
