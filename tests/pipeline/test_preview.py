import numpy as np
import pytest

import napari_cest as nc
from napari_cest.pipeline.analysis import analyse
from napari_cest.pipeline.preview import preview
from napari_cest.pipeline.simulation import write_simulation
from napari_cest.pipeline.simulation_options import SimulationOptions
from napari_cest.pipeline.work import Work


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
    recipe, work, before = opened
    files = {k: simulated_volume / v for k, v in change.items() if str(v).endswith(".gz")}
    recipe = recipe.replace(**change | files)
    first = preview(recipe, work, before.loaded.z, 2)
    maps = analyse(recipe, work=work).maps
    assert list(first.maps) == list(maps)
    for name, image in analyse(recipe).maps.items():
        np.testing.assert_array_equal(maps[name].values, image.values)  # the cache is unspoiled
        placed = first.on_grid(name).values
        np.testing.assert_allclose(placed[2], image.values[2], atol=1e-6, err_msg=name)
        assert not (np.delete(placed, 2, axis=0) > 0).any()


def test_a_small_slice_gets_nearly_the_components_of_the_whole(tmp_path):
    folder = write_simulation(SimulationOptions(size=40, slices=16), tmp_path).parent
    recipe, work = nc.Recipe(cest=folder / "cest.nii.gz", model="none"), Work()
    before, recipe = analyse(recipe, work=work), recipe.replace(denoise="pca-median")
    first = preview(recipe, work, before.loaded.z, 7).maps["mtrasym"].values[0]
    whole = analyse(recipe, work=work).maps["mtrasym"].values[7]
    assert np.nanstd(first - whole) < np.nanstd(before.maps["mtrasym"].values[7] - whole) / 5


@pytest.mark.parametrize("change", [{"b0": "self"}, {"t1": None}], ids=str)
def test_a_large_slice_is_previewed_from_every_other_voxel(opened, monkeypatch, change):
    monkeypatch.setattr("napari_cest.pipeline.preview._COARSE_FROM_VOXELS", 400)
    recipe, work, before = opened
    first = preview(recipe.replace(**change), work, before.loaded.z, 2)
    assert first.step == 2
    for name, image in analyse(recipe.replace(**change), work=work).maps.items():
        placed = first.on_grid(name).values[2]
        for corner in (placed[::2, ::2], placed[1::2, 1::2]):
            np.testing.assert_allclose(corner, image.values[2, ::2, ::2], atol=1e-6, err_msg=name)


def test_only_one_slice_is_computed_and_no_file_is_read_again(opened, monkeypatch):
    recipe, work, before = opened
    stages, voxels, steps = [], [], []
    work.progress = lambda label, fraction: stages.append(label)
    spectra = nc.CestSeries.spectra
    monkeypatch.setattr(
        nc.CestSeries, "spectra", lambda z: voxels.append(z.inside.size) or spectra(z)
    )
    preview(recipe.replace(skip_frames="5"), work, before.loaded.z, 1, on_step=steps.append)
    assert max(voxels) == 40 * 40 and "Fitting" in stages and not steps
    assert not [label for label in stages if label.startswith("Reading")]
    preview(recipe.replace(model="four-pool"), work, before.loaded.z, 1, on_step=steps.append)
    assert steps == [before.loaded, before.fields, before.processed]


def test_there_is_none_of_a_known_result_an_empty_slice_or_a_faulty_recipe(opened):
    recipe, work, before = opened
    z = before.loaded.z
    assert preview(recipe, work, z, 1) is None
    assert preview(recipe.replace(b0="wasabi"), work, z, 1) is None
    assert preview(recipe, work, z, 0, mask=z.inside & (np.arange(4) > 0)[:, None, None]) is None
