"""Each careless input gives the truth in the dock, after at most one click on an answer."""

import re
import shutil

import numpy as np
import pytest
from careless import AFFINE, BODY, CASES, LABELS, T1, TRUE, TUMOUR, Lab, X
from synthetic import contents

import napari_cest as nc


@pytest.mark.parametrize("names", [list(CASES)[::2], list(CASES)[1::2]], ids=["even", "odd"])
def test_the_truth_or_a_question_in_the_open(user, tmp_path, names):
    for name in names:
        case = CASES[name]
        user.session.open_recipe(nc.Recipe(**Lab(tmp_path / name).options(name)))
        user.wait()
        asking = [step for step in user.dock.steps if step.error.isVisible()]
        assert len(asking) == bool(case.answer or case.refusal), name
        if case.refusal:
            assert re.search(case.refusal, asking[0].error.text()), name
            continue
        if case.answer:
            (text,) = (b.text() for b in asking[0].answers.buttons if case.answer in b.text())
            user.click(text)
            assert not asking[0].error.isVisible(), name
        tumour = user.workspace.drawing.labels == 1
        assert ((tumour & BODY.T) == TUMOUR.T).all(), name
        means = {key: user.session.analysis.maps[key].values[tumour] for key in case.maps}
        for key, values in means.items():
            assert values[values == values].mean() == TRUE[key], name
        headers = " ".join(step.summary.text() for step in user.dock.steps)
        assert f"{case.unused} unused" in headers if case.unused else "unused" not in headers, name


def test_dropped_regions_are_asked_about_and_then_placed(user, tmp_path):
    options = Lab(tmp_path).options("regions_with_voxels_times_ten")
    user.open(options["cest"])
    user.open(options["rois"])
    assert not user.workspace.drawing.labels.any()
    user.click("Match voxel by voxel")
    assert ((user.workspace.drawing.labels == 1) == TUMOUR.T).all()


def test_a_results_folder_opens_as_its_analysis(user, tmp_path, simulated):
    options = Lab(tmp_path / "in").options("a_b0_map_in_hz_without_a_unit")
    before = nc.run(**options, out=tmp_path / "results", figures="none")
    user.open(simulated / "cest.nii.gz")
    user.open(tmp_path / "results")
    assert user.session.recipe == before.analysis.recipe
    for name, image in before.maps.items():
        assert user.session.analysis.maps[name].values == pytest.approx(image.values, nan_ok=True)


def test_an_answer_does_not_pass_to_the_next_file(user, tmp_path):
    lab = Lab(tmp_path)
    mirror = AFFINE @ np.array([[-1, 0, 0, 39], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    user.open(lab.scan())
    for name, values in (("rois", LABELS), ("t1", T1)):
        user.open(lab.image(f"{name}_scaled", values, np.diag([10, 10, 10, 1]) @ AFFINE))
        user.click("Match voxel by voxel")
        user.open(lab.image(f"{name}_sound", values[::-1], mirror))
    assert user.session.recipe.match is None
    assert (user.workspace.drawing.labels == LABELS.T).all()
    assert user.session.analysis.maps["t1"].values[TUMOUR.T].mean() == TRUE["t1"]


def test_another_scans_results_are_replaced_only_when_asked(user, tmp_path):
    out = tmp_path / "results"
    nc.run(Lab(tmp_path / "one").scan(np.r_[-200, X[1:]]), out=out, figures="none")
    before = contents(out)
    user.open(Lab(tmp_path / "other").scan())
    assert "results of another scan" in user.export(out).error.text()
    assert contents(out) == before
    user.click("Replace them and export")
    assert contents(out) != before
    assert not user.export(out).error.isVisible()


def test_work_made_from_results_keeps_its_own_drawings(user, tmp_path, pick_file):
    first, second, project = tmp_path / "first", tmp_path / "second", tmp_path / "a.cest-project"
    user.open(Lab(tmp_path / "in").scan())
    user.draw_tumour([(10, 10), (10, 16), (15, 16), (15, 10)])
    drawn = user.workspace.drawing.labels.copy()
    user.export(first)
    user.open(first)
    user.export(second)
    pick_file(project)
    user.click("Save project…")
    shutil.rmtree(first)
    for kept in (second, project):
        user.open(kept)
        assert drawn.any() and (user.workspace.drawing.labels == drawn).all()
