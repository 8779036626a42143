import shutil

import pytest

import napari_cest as nc
from napari_cest.pipeline.recipe_file import combine, recipe_toml
from napari_cest.quantify.pools import PRESETS

FORMAT_1 = """
format_version = 1
cest = "scan.mat#images,offsets"
offsets = "-300, -4:0.25:4"
mhz = 300
b1_scans = ["low.nii"]
denoise = "nlm"
asym_ppm = "3:4"
rois = "drawn/rois.nii.gz"
[denoise_options]
patch = 3
[model]
name = "mine"
baseline = [1, 0.5, 1]
[[model.pools]]
name = "water"
amplitude = [0.9, 0, 1]
centre_ppm = [0, -1, 1]
width_ppm = [1, 0.3, 9]
"""


def test_format_1_opens_whole(tmp_path):
    (tmp_path / "recipe.toml").write_text(FORMAT_1)
    recipe = nc.read_recipe(tmp_path / "recipe.toml")
    assert recipe.cest == f"{tmp_path / 'scan.mat'}#images,offsets"
    assert (recipe.offsets, recipe.mhz, recipe.asym_window_ppm) == ("-300, -4:0.25:4", 300, (3, 4))
    assert recipe.b1_scans == (str(tmp_path / "low.nii"),) and recipe.model.names == ["water"]
    assert recipe.denoise_options == {"patch": 3}


def test_a_recipe_with_paths_survives_a_move_of_its_folder(tmp_path):
    folder = tmp_path / "étude 1"
    (folder / "out").mkdir(parents=True)
    files = {"cest": "a#b.nii", "offsets": "list.txt", "t1": "t1.nii"}
    for name in files.values():
        (folder / name).touch()
    recipe = nc.Recipe(**{k: folder / v for k, v in files.items()}, model=PRESETS["five-pool"])
    text = recipe_toml(recipe, folder / "out", keep_paths=True)
    (folder / "out/recipe.toml").write_text(text, encoding="utf-8")
    moved = shutil.move(folder, tmp_path / "moved")
    again = nc.read_recipe(moved / "out/recipe.toml")
    assert all((moved / name).samefile(getattr(again, key)) for key, name in files.items())
    assert again.model == recipe.model


def test_one_scans_regions_never_reach_another_unasked():
    saved = nc.Recipe(cest="a.nii", rois="a_rois.nii", t1="a_t1.nii", skip_frames="4", mhz=200)
    recipe, (note,) = combine("b.nii", saved, {"t1": "b_t1.nii"})
    assert recipe == nc.Recipe(cest="b.nii", t1="b_t1.nii", mhz=200)
    assert note.warning and "rois" in note.text
    assert combine("./a.nii", saved, {})[0].rois == "a_rois.nii"


def test_another_denoiser_starts_from_its_own_options():
    recipe = nc.Recipe(denoise="nlm", denoise_options="patch=3, noise-sd=0.01")
    assert recipe.denoise_options == {"patch": "3", "noise_sd": "0.01"}
    assert recipe.replace(denoise="bm3d").denoise_options == {}


@pytest.mark.parametrize(
    "settings",
    [{"mhz": -1}, {"mhz": "nan"}, {"b0": "best"}, {"asym_ppm": "-3"}, {"denoize": "nlm"}],
)
def test_a_faulty_setting_is_refused_by_name(settings):
    with pytest.raises(nc.CestError, match=next(iter(settings))):
        nc.Recipe.parse(settings)
