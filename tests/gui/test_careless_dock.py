"""Each careless input gives the truth in the dock, after at most one click on an answer."""

import re

import pytest
from careless import BODY, CASES, TRUE, TUMOUR, Lab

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
