"""What earlier releases stored opens whole. See released/write.py."""

import csv
import shutil
import tomllib
from pathlib import Path

import pytest

import napari_cest as nc
from napari_cest.quantify.pools import pool_model
from napari_cest.study.project import check_inputs
from napari_cest.study.scan import read_record


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0"])
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / "released" / request.param, tmp_path / "old")


def means(path):
    with path.open(encoding="utf-8-sig") as stream:
        rows = csv.DictReader(stream)
        return {(r.get("subject"), r["roi"], r["map"]): float(r["mean"]) for r in rows}


def assert_same_contrasts(old, new):
    assert old.keys() <= new.keys()
    contrasts = [key for key in old if key[2] in ("apt_arex", "noe_arex", "mtrasym")]
    assert len(contrasts) >= 6
    assert [new[key] for key in contrasts] == pytest.approx([old[k] for k in contrasts], rel=0.01)


def test_a_recipe_keeps_every_setting_and_repeats_its_run(folder):
    path = folder / "results/recipe.toml"
    stored, recipe = tomllib.loads(path.read_text("utf-8")), nc.read_recipe(path)
    now = recipe.model_dump(mode="json")
    for name in stored.keys() - {"format_version", "cest", "t1", "rois", "mask"}:
        assert now[name] == stored[name], name
    assert Path(recipe.inputs.t1).samefile(folder / "t1.nii.gz") and not recipe.inputs.drift
    assert recipe.settings.model == pool_model(folder / "pools.toml")
    assert recipe.display.clinical_scale

    old = means(folder / "results/roi_stats.csv")
    result = nc.run(recipe=path, out=folder / "results", figures="none")  # its manifest allows it
    assert_same_contrasts(old, means(folder / "results/roi_stats.csv"))
    assert result.analysis.z.protocol == nc.Protocol(300.0, 1.0, 5.0, 1)


def test_a_project_and_its_study_open_and_run_again(folder):
    study, kind = nc.read_project(folder / "rats.cest-project")
    assert kind == "study" and study.recipe.denoise_options == {"components": 3}
    assert check_inputs(study)[1] == [[], []]
    assert read_record(folder / "study/a").stats[""]
    old = means(folder / "study/subjects.csv")
    result = nc.run_study(study, out=folder / "study", workers=0, figures=())
    assert not result.failed and not [n for n in result.notes if "changed" in n.text]
    assert_same_contrasts(old, means(folder / "study/subjects.csv"))
