import numpy as np
import pytest

import napari_cest as nc
from napari_cest.pipeline.analysis import analyse
from napari_cest.pipeline.preparation import prepare
from napari_cest.pipeline.preview import preview as preview_prepared
from napari_cest.pipeline.simulation import write_simulation
from napari_cest.pipeline.simulation_options import SimulationOptions
from napari_cest.pipeline.work import Work


def preview(recipe, work, index, *, mask=None, **options):
    prepared = prepare(recipe.inputs, work=work, mask=mask)
    return preview_prepared(prepared, recipe.settings, work, index, **options)


@pytest.fixture
def opened(simulated_volume, monkeypatch):
    monkeypatch.setattr("napari_cest.pipeline.preview._POOLED_VOXELS", 0)
    files = {name: simulated_volume / f"{name}.nii.gz" for name in ("cest", "wassr", "t1")}
    recipe, work = nc.Recipe(**files), Work()
    return recipe, work, analyse(recipe, work=work)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "five-pool"},
        {"asym_ppm": "3:4"},
        {"b0": "self"},
        {"b0": "map", "b0_map": "b0.nii.gz"},
        {"wassr_method": "lorentzian"},
        {"t1": None, "r1": "t1.nii.gz"},
        {"skip_frames": "5"},
        {"drift": False},
        {"flip_sign": True, "override": "sign"},
        {"mask": "rois.nii.gz"},
    ],
    ids=str,
)
@pytest.mark.parametrize("pooled", [0, 1000])
def test_a_preview_is_that_slice_of_the_whole_result(
    opened, simulated_volume, change, pooled, monkeypatch
):
    monkeypatch.setattr("napari_cest.pipeline.preview._POOLED_VOXELS", pooled)
    recipe, work, _ = opened
    files = {k: simulated_volume / v for k, v in change.items() if str(v).endswith(".gz")}
    recipe = recipe.replace(**change | files)
    first = preview(recipe, work, 2)
    maps = analyse(recipe, work=work).maps
    assert set(first.maps) == set(maps) - {"b0"}
    for name, image in analyse(recipe).quantified.maps.items():
        np.testing.assert_array_equal(maps[name].values, image.values)  # the cache is unspoiled
        placed = first.on_grid(name).values
        np.testing.assert_allclose(placed[2], image.values[2], atol=1e-6, err_msg=name)
        assert not (np.delete(placed, 2, axis=0) > 0).any()


def test_a_small_slice_gets_nearly_the_components_of_the_whole(tmp_path):
    folder = write_simulation(SimulationOptions(size=40, slices=16), tmp_path).parent
    recipe, work = nc.Recipe(cest=folder / "cest.nii.gz", model="none"), Work()
    before, recipe = analyse(recipe, work=work), recipe.replace(denoise="pca-median")
    first = preview(recipe, work, 7).maps["mtrasym"].values[0]
    whole = analyse(recipe, work=work).maps["mtrasym"].values[7]
    assert np.nanstd(first - whole) < np.nanstd(before.maps["mtrasym"].values[7] - whole) / 5


@pytest.mark.parametrize("change", [{"b0": "self"}, {"t1": None}], ids=str)
def test_a_large_slice_is_previewed_from_every_other_voxel(opened, monkeypatch, change):
    monkeypatch.setattr("napari_cest.pipeline.preview._COARSE_FROM_VOXELS", 400)
    recipe, work, _ = opened
    first = preview(recipe.replace(**change), work, 2)
    assert first.step == 2
    for name, image in analyse(recipe.replace(**change), work=work).quantified.maps.items():
        placed = first.on_grid(name).values[2]
        for corner in (placed[::2, ::2], placed[1::2, 1::2]):
            np.testing.assert_allclose(corner, image.values[2, ::2, ::2], atol=1e-6, err_msg=name)


def test_only_one_slice_is_computed_and_a_known_denoiser_does_not_run_again(opened, monkeypatch):
    recipe, work, _ = opened
    recipe = recipe.replace(denoise="pca-median")
    before = analyse(recipe, work=work)
    stages, voxels, steps = [], [], []
    work.progress = lambda label, fraction: stages.append(label)
    spectra = nc.CestSeries.spectra
    monkeypatch.setattr(
        nc.CestSeries, "spectra", lambda z: voxels.append(z.inside.size) or spectra(z)
    )
    first = preview(recipe.replace(model="four-pool"), work, 1, on_step=steps.append)
    assert max(voxels) == 40 * 40 and "Lorentzian fit" in stages and steps == [before.processed]
    assert not [label for label in stages if label.startswith(("Reading", "Denoising"))]
    np.testing.assert_array_equal(first.maps["mtrasym"].values[0], before.maps["mtrasym"].values[1])


def test_there_is_none_of_a_known_result_an_empty_slice_or_a_faulty_recipe(opened):
    recipe, work, before = opened
    z = before.loaded.z
    assert preview(recipe, work, 1) is None
    assert preview(recipe.replace(model="nine-pool"), work, 1) is None
    assert preview(recipe, work, 0, mask=z.inside & (np.arange(4) > 0)[:, None, None]) is None
