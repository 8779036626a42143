"""A method that is only registered reaches every part of the program, and is checked."""

import csv
import os
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Literal

import numpy as np
import pytest
from synthetic import OFFSETS, POOLS, line, read, save, save_scan, spectrum, z_series

import napari_cest as nc
from napari_cest.pipeline.analysis import analyse
from napari_cest.pipeline.work import Work
from napari_cest.study.tutorial import write_tutorial_study


def rows(path):
    with path.open(encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture(scope="module")
def rats(tmp_path_factory):
    return write_tutorial_study(tmp_path_factory.mktemp("rats"), rats=2, size=32)


@pytest.fixture
def scan(tmp_path):
    path = save_scan(tmp_path / "scan.nii.gz", spectrum(np.r_[-300, OFFSETS]))
    return {"cest": path, "offsets": np.r_[-300, OFFSETS], "mhz": 200, "b0": "none"}


def test_it_gets_files_errors_tests_figures_a_report_and_a_recipe(toy, simulated, tmp_path):
    (tmp_path / "Jane Doe.txt").write_text("notes")
    result = nc.run(
        simulated / "cest.nii.gz",
        rois=simulated / "rois.nii.gz",
        quantify="Toy",
        quantify_options=f"toy.ppm=3, toy.notes={tmp_path / 'Jane Doe.txt'}",
        uncertainty=True,
        repeats=8,
        figures="svg",
        out=tmp_path / "out",
    )
    out, z = tmp_path / "out", result.analysis.z
    left, middle, right = (z.values[z.offsets_ppm == ppm][0] for ppm in (2, 3, 4))
    expected = 100 * ((left + right) / 2 - middle)
    np.testing.assert_allclose(read(out / "toy_depth.nii.gz").T, expected, atol=1e-4)
    assert {n for n in result.maps if n.startswith("toy") and n.endswith("_se")} == {"toy_depth_se"}
    tested = {row["map"] for row in rows(out / "roi_tests.csv") if "toy" in row["map"]}
    assert tested == {"toy_depth", "toy_level"}
    assert all(text in (out / "figures/maps.svg").read_text() for text in ("Toy depth", "bump"))
    assert "A dip was read at 3 ppm (Toy 2020)." in (out / "report.html").read_text("utf-8")
    assert result.analysis.headlines["Quantify"].endswith("; Toy dip")
    assert not [f for f in out.glob("*.*") if b"Jane" in f.read_bytes()]
    again = nc.run(out, uncertainty=False).maps["toy_depth"].values
    np.testing.assert_array_equal(again, result.maps["toy_depth"].values)


def test_compare_scores_its_main_map(toy, simulated):
    compared = nc.compare(simulated / "cest.nii.gz", methods="pca-median", quantify="toy")
    assert any("toy_depth" in column for column in compared.scores[0])


def test_compare_names_no_file_of_a_denoisers_options(toy, simulated, monkeypatch, tmp_path):
    shrink = replace(import_module("toy_cest").SHRINK, options=toy.options)
    monkeypatch.setitem(nc.DENOISERS, "shrink", shrink)
    nc.compare(simulated / "cest.nii.gz", methods={"shrink": {"notes": "Jane.txt"}}, out=tmp_path)
    assert "notes=own" in (tmp_path / "scores.csv").read_text("utf-8")
    assert "Jane.txt" not in (tmp_path / "report.html").read_text("utf-8")


def test_a_study_tests_it_describes_it_and_refuses_to_mix_its_options(toy, rats, tmp_path):
    options = {"out": tmp_path, "workers": 0, "figures": (), "quantify": "toy"}
    result = nc.run_study(rats, **options)
    assert "toy_depth" in result.main_maps and result.headline_tests("toy_depth")
    assert "A dip was read at 3.5 ppm (Toy 2020)." in (tmp_path / "report.html").read_text("utf-8")
    assert all(s.reused for s in nc.run_study(rats, clinical_scale=True, **options).scans)
    mixed = nc.study_from_table(rats).with_settings(
        0, {"quantify_options": "toy.ppm=3"}, alone=True
    )
    with pytest.raises(nc.CestError, match=r"differ in further.*toy\.ppm=3"):
        nc.run_study(mixed, **options)


def test_entry_points_reach_the_command_and_a_studys_workers(rats, tmp_path):
    def command(*arguments):
        plugin = str(Path(__file__).parent / "plugin")
        path = os.pathsep.join(filter(None, [plugin, os.environ.get("PYTHONPATH")]))
        program = [sys.executable, "-m", "napari_cest", *map(str, arguments)]
        environment = os.environ | {"PYTHONPATH": path, "PYTHONUTF8": "1"}
        return subprocess.check_output(program, env=environment, encoding="utf-8")

    listed = command("methods")
    assert "toy: Toy dip" in listed and "mtrasym: MTRasym" in listed
    for reason in (
        "No module named 'toy_cest_missing'",
        "mtrasym is taken",
        "bare is not a Method",
    ):
        assert reason in listed
    choices = "--quantify", "toy", "--denoise", "shrink", "--figures", "none", "--workers", 1
    command("study", rats, "--out", tmp_path, *choices)
    assert {row["status"] for row in rows(tmp_path / "status.csv")} == {"ok"}
    found = {(row["map"], row["denoiser"]) for row in rows(tmp_path / "tests.csv")}
    assert ("toy_depth", "shrink") in found


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"quantify": "tyo"}, "no method 'tyo'.*toy"),
        ({"quantify": "toy", "quantify_options": "toy.pmm=3"}, "pmm.*spelling"),
        ({"quantify": "toy", "quantify_options": "toy.ppm=9"}, "toy: ppm.*5"),
        ({"quantify": "toy", "quantify_options": "ppm=3"}, "name the method too"),
        ({"quantify_options": "toy.ppm=3"}, "does not run"),
        ({"quantify_options": "mtrasym.asym_ppm=3"}, r"Use \(asym_ppm\)"),
        ({"quantify": "rex", "model": "none"}, "needs a fit"),
    ],
)
def test_bad_settings_are_refused(toy, scan, options, words):
    with pytest.raises(nc.CestError, match=words):
        nc.run(**scan, **options)


def returning(name="x", values=None, fit=None, **kind):
    def function(data, options, progress):
        given = np.ones(data.z.geometry.shape) if values is None else values
        return nc.MethodResult({name: nc.Map(given, "X", "", "", **kind)}, fit)

    return function


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"function": lambda *_: None}, "returned NoneType"),
        ({"function": lambda *_: 1 / 0}, "raised ZeroDivisionError"),
        ({"function": lambda data, *_: data.z.values.fill(0)}, "read-only"),
        ({"function": returning(values=np.ones(48))}, r"shape \(48,\)"),
        ({"function": returning("../x")}, "use a letter"),
        ({"function": returning("mtrasym")}, "another result"),
        ({"function": returning("mask")}, "another result"),
        ({"function": returning("mtrasym_se")}, "another result"),
        ({"function": returning(role="best")}, "wrong maps.x.role"),
        ({"function": returning(role="flag")}, "classes"),
        ({"function": returning(fit="a fit")}, "wrong fit"),
        ({"function": returning(clinical_limit=(-5, 5))}, "wrong maps.x.clinical_limit"),
        ({"function": lambda *_: nc.MethodResult({}, notes=("hi",))}, "wrong notes"),
        ({"function": lambda *_: nc.MethodResult({"x": np.ones(3)})}, "wrong maps.x"),
        ({"sentence": "At {pmm}."}, "sentence"),
    ],
)
def test_bad_output_is_refused(toy, scan, monkeypatch, changes, words):
    monkeypatch.setitem(nc.METHODS, "toy", replace(toy, **changes))
    with pytest.raises(nc.CestError, match=f"^toy .*{words}"):
        nc.run(**scan, quantify="toy")


def test_values_outside_the_mask_masked_or_infinite_become_nan(toy, scan, monkeypatch, tmp_path):
    mask, values = np.ones((8, 6, 1)), np.ones((1, 6, 8))
    mask[0], values[0, 2, 3], values[0, 4, 4] = 0, np.inf, 7
    values = np.ma.masked_equal(values, 7)
    monkeypatch.setitem(nc.METHODS, "toy", replace(toy, function=returning(values=values)))
    found = nc.run(**scan, mask=save(tmp_path / "m.nii", mask), quantify="toy").maps["x"].values
    assert found.dtype == np.float32 and np.isnan(found).sum() == 6 + 2


@pytest.mark.parametrize("need", ["t1", "b1_ut", "tsat_s", "relative_b1", "powers", "time_course"])
def test_it_gets_what_it_needs_or_the_user_is_told_how_to_give_it(
    toy, scan, monkeypatch, tmp_path, tmp_path_factory, need
):
    seen = []
    spy = replace(toy, function=lambda data, *rest: seen.append(data) or toy.function(data, *rest))
    monkeypatch.setitem(nc.METHODS, "toy", replace(spy, needs=(need,)))
    table = tmp_path_factory.mktemp("elsewhere") / "times.csv"
    frames = (f"{ppm},{5 * frame}\n" for frame, ppm in enumerate(scan["offsets"]))
    table.write_text("offset_ppm,time_s\n" + "".join(frames))
    image = save(tmp_path / "map.nii", np.random.default_rng(0).uniform(1.0, 1.2, (8, 6, 1)))
    stronger = save_scan(tmp_path / "2.nii", spectrum(scan["offsets"], water=(0.82, 0, 2)))
    given = {
        "t1": {"t1": image},
        "b1_ut": {"b1": 1},
        "tsat_s": {"tsat": 3},
        "relative_b1": {"b1_map": image},
        "powers": {"b1_scans": [stronger], "b1_powers": "2", "b1": 1},
        "time_course": {"offsets": table},
    }
    with pytest.raises(nc.CestError, match=rf"Toy dip needs .*\({next(iter(given[need]))}\)"):
        nc.run(**scan, quantify="toy")
    nc.run(**scan | given[need], quantify="toy")
    assert [name for name in given if getattr(seen[0], name) is not None] == [need]
    if need == "powers":
        assert [z.protocol.b1_ut for z in seen[0].powers] == [1, 2]


def test_only_the_methods_that_depend_on_a_change_run_again(simulated):
    recipe, stages = nc.Recipe(cest=simulated / "cest.nii.gz"), []
    work = Work(lambda stage, fraction: stages.append(stage))
    analyse(recipe, work=work)
    labels = {method.label for method in nc.METHODS.values()}
    for change, expected in (
        ({"clinical_scale": True}, set()),
        ({"asym_ppm": "3"}, {"MTRasym"}),
        ({"t1": simulated / "t1.nii.gz"}, {"MTRRex and AREX"}),
    ):
        stages.clear()
        analyse(recipe.replace(**change), work=work)
        assert labels & set(stages) == expected and bool(stages) == bool(expected)


def test_a_further_option_leaves_the_others_and_is_read_as_typed(toy):
    recipe = nc.Recipe(quantify="toy, b", quantify_options="toy.ppm=2,5; b.x=1")
    changed = recipe.replace(quantify_options="toy.notes=n.txt")
    assert changed.quantify_options == {"toy": {"ppm": "2,5", "notes": "n.txt"}, "b": {"x": "1"}}
    assert changed.replace(quantify="b").quantify_options == {"b": {"x": "1"}}

    class Typed(nc.Options):
        ppm: float = 0
        side: Literal["Left", "Right"] = "Left"
        window: tuple[float, float] = 0, 1

    typed = Typed.parse({"ppm": "−2,5", "side": "right", "window": "1.5:2"})
    assert typed == Typed(ppm=-2.5, side="Right", window=(1.5, 2))
    with pytest.raises(nc.CestError, match="ppm"):
        Typed.parse({"ppm": "1,500"})
    with pytest.raises(nc.CestError, match="colons"):
        Typed.parse({"window": "1,2"})


def test_an_option_without_a_default_is_refused_at_once(toy):
    class Incomplete(nc.Options):
        ppm: float

    with pytest.raises(nc.CestError, match="no default for ppm"):
        nc.METHODS["toy"] = replace(toy, options=Incomplete)


def test_a_studys_option_files_lie_beside_its_table_and_must_agree(toy, rats, tmp_path):
    header, *lines = rats.read_text("utf-8-sig").splitlines()
    cells = [f"{text},toy.notes={index}.txt" for index, text in enumerate(lines)]
    (table := rats.with_name("notes.csv")).write_text(
        "\n".join([f"{header},quantify_options", *cells])
    )
    options = {"out": tmp_path, "workers": 0, "figures": (), "quantify": "toy", "model": "none"}
    for name in "0.txt", "1.txt":
        rats.with_name(name).write_text("the same")
    assert not nc.run_study(table, **options).failed
    rats.with_name("1.txt").write_text("another")
    with pytest.raises(nc.CestError, match="differ in further"):
        nc.run_study(table, **options)


def test_own_pools_are_read_where_they_lie_whatever_they_are_called():
    lines = {"ds": (0.8, 0, 1.4), "noe": (0.05, -1.6, 1), "ssmt": (0.1, -2, 40)}
    lines |= {"apt": (0.03, 2, 1), "amide": (0.04, 4.3, 1)}

    def z(x):
        return 1 - sum(line(x, *pool) for pool in lines.values())

    pools = [
        {"name": name, "amplitude": (0.1, 0, 1), "centre_ppm": [c] * 3, "width_ppm": [w] * 3}
        for name, (_, c, w) in lines.items()
    ]
    maps = nc.rex_maps(nc.fit_lorentzian(z_series(OFFSETS, z(OFFSETS)), nc.PoolModel(pools=pools)))
    assert sorted(maps) == ["amide_mtrrex", "apt_mtrrex", "noe_mtrrex"]
    for name in "noe", "apt", "amide":
        depth, centre, _ = lines[name]
        expected = 1 / z(centre) - 1 / (z(centre) + depth)
        assert maps[f"{name}_mtrrex"].values == pytest.approx(expected, rel=0.01)


def test_every_setting_is_an_input_a_setting_or_for_display():
    parts = [name for part in (nc.Inputs, nc.Settings, nc.Display) for name in part.model_fields]
    assert sorted(parts) == sorted(nc.Recipe.model_fields)


@pytest.mark.parametrize("pool", ["guanidine", "noe16"])
def test_every_solute_has_its_mtrrex_and_arex(pool):
    fit = nc.fit_lorentzian(z_series(OFFSETS, spectrum(OFFSETS)))
    maps = nc.rex_maps(fit, nc.Map(np.full((1, 4, 5), 2.0), "T1", "s", ""))
    centre = POOLS[pool][1]
    rex = 1 / spectrum(centre) - 1 / (spectrum(centre) + line(centre, *POOLS[pool]))
    assert maps[f"{pool}_mtrrex"].values == pytest.approx(rex, rel=0.02)
    assert maps[f"{pool}_arex"].values == pytest.approx(rex / 2, rel=0.02)
    np.testing.assert_array_equal(maps["amide_arex"].values, maps["apt_arex"].values)
    assert [name for name in maps if maps[name].main] == ["apt_arex", "noe_arex"]
    assert not [name for name in maps if name.startswith(("water", "mt_"))]
