"""Exports name inputs by role and checksum, and their recipes still find them."""

import ast
import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from careless import B0_PPM, LABELS, T1, Lab, X, signal, wassr
from platformdirs import user_data_path
from synthetic import contents

import napari_cest as nc
from napari_cest.cli import main
from napari_cest.quantify.pools import PRESETS

SECRET = "Zzyzx"
# The names of variables that hold paths.
PATHS = re.compile(r"^(path|file|folder|par|rec|sidecar|table|parent)(\.(name|stem|parent))?$")


@pytest.fixture
def inputs(tmp_path):
    lab = Lab(tmp_path / "disk" / f"{SECRET} folder")
    np.savetxt(lab.folder / f"{SECRET}_offsets.txt", np.r_[-300, X])
    (lab.folder / f"{SECRET}.toml").write_text(PRESETS["six-pool"].to_toml())
    scan = signal(np.r_[-300, X])
    return {
        "cest": lab.image(f"{SECRET}_cest", scan, simulated=True),
        "offsets": str(lab.folder / f"{SECRET}_offsets.txt"),
        "t1": lab.image(f"{SECRET}_t1", T1, None),
        "rois": lab.image(f"{SECRET}_rois", LABELS),
        "wassr": str(Path(wassr(lab)).rename(lab.folder / f"{SECRET}_wassr.nii")),
        "wassr_offsets": "-1:0.1:1",
        "b0_map": lab.image(f"{SECRET}_b0", B0_PPM),
        "anatomy": lab.image(f"{SECRET}_anatomy", scan[..., 0]),
        "model": str(lab.folder / f"{SECRET}.toml"),
    }


def naming_files(folder):
    unpacked = {
        name: gzip.decompress(content) if name.endswith(".gz") else content
        for name, content in contents(folder).items()
    }
    return {name for name, content in unpacked.items() if SECRET.encode() in content}


def same_maps(one, other):
    for name, image in one.maps.items():
        np.testing.assert_array_equal(other.maps[name].values, image.values)
    return one.regions.stats[0] == other.regions.stats[0]


def test_no_export_names_an_input_unless_asked(inputs, tmp_path):
    result = nc.run(**inputs, out=tmp_path / "out", figures="svg", formats="mat, dicom")
    assert sum(SECRET in note.text for note in result.notes) >= 3  # the console may
    nc.compare(**inputs, out=tmp_path / "out/compared", methods="pca-median")
    assert naming_files(tmp_path / "out") == set()
    nc.run(**inputs, out=tmp_path / "named", figures="none", keep_paths=True)
    assert {"recipe.toml", "report.html"} <= naming_files(tmp_path / "named")


def test_a_recipe_finds_its_inputs_here_and_elsewhere(inputs, tmp_path):
    out = tmp_path / "a" / "b" / "c" / "results"
    first = nc.run(**inputs, out=out, figures="none")
    assert same_maps(first, nc.run(recipe=out / "recipe.toml"))
    assert same_maps(first, nc.run(out))

    shutil.rmtree(user_data_path("napari-cest"))  # another machine
    with pytest.raises(SystemExit, match=r"by checksum.*\(cest\) \(offsets\)"):
        main(["run", "--recipe", str(out / "recipe.toml"), "--out", str(tmp_path / "again")])
    assert same_maps(first, nc.run(inputs["cest"], recipe=out / "recipe.toml"))
    renamed = shutil.move(Path(inputs["cest"]).parent, out.parent / "data")
    (renamed / f"{SECRET}_t1.nii").rename(renamed / "other name.nii")
    assert same_maps(first, nc.run(recipe=out / "recipe.toml"))


def test_an_input_that_changed_is_never_taken_for_the_recipes(inputs, tmp_path):
    tmp_path = tmp_path / "disk" / "results"  # away from other tests' copies of these inputs
    nc.run(**inputs, out=tmp_path / "out", figures="none")
    before = contents(tmp_path / "out")
    Lab(Path(inputs["t1"]).parent).image(f"{SECRET}_t1", 2 * T1, None)
    with pytest.raises(nc.CestError, match=r"Give them again: \(t1\)\.$"):
        nc.run(tmp_path / "out", out=tmp_path / "out")
    assert contents(tmp_path / "out") == before
    assert np.nanmax(nc.run(tmp_path / "out", t1=inputs["t1"]).maps["t1"].values) > 4


def test_corrected_spectra_are_not_corrected_again(inputs, tmp_path):
    nc.run(**inputs, out=tmp_path / "out", figures="none")
    with pytest.raises(nc.CestError, match="corrected already"):
        nc.run(tmp_path / "out/z.nii.gz", b0_map=tmp_path / "out/b0.nii.gz")


def test_every_message_of_the_readers_quotes_its_paths():
    """Exports leave out what stands in quotes, so a bare path in a message would leak."""
    bare, package = [], Path(nc.__file__).parent
    for file in (*(package / "io").rglob("*.py"), *(package / "pipeline").rglob("*.py")):
        for text in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            parts = text.values if isinstance(text, ast.JoinedStr) else []
            words = "".join(part.value for part in parts if isinstance(part, ast.Constant))
            before = ""
            for part in parts if " " in words.strip() else []:
                if isinstance(part, ast.Constant):
                    before += part.value
                elif PATHS.match(ast.unparse(part.value)) and before.count("“") == before.count(
                    "”"
                ):
                    bare.append(f"{file.name}:{text.lineno}")
    assert [place for place in bare if not place.startswith("beside.py")] == []  # a button


def test_changed_offsets_beside_the_scan_are_a_changed_input(tmp_path):
    lab, out = Lab(tmp_path / "disk/in"), tmp_path / "disk/out"
    x = np.r_[-250, X]
    nc.run(lab.scan(x), rois=lab.image("labels", LABELS), out=out, figures="none")
    scan = lab.scan(0.8 * x, signal(x))
    with pytest.raises(nc.CestError, match=r"Give them again: \(cest\)\.$"):
        nc.run(out)
    assert nc.run(scan, recipe=out / "recipe.toml").regions.labels.any()
