"""Every reader and writer in a folder whose name has spaces, accents and pattern characters."""

import os
import re
import shutil
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from dicom_files import classic
from dicom_files import save as save_dicom
from scanner_files import write_bruker, write_fdf
from scipy.io import savemat
from synthetic import read, save

import napari_cest as nc
from napari_cest.cli import main

FRAMES = np.ones((4, 1, 3, 4), np.uint16) * np.uint16([500, 400, 50, 350])[:, None, None, None]
PPM = [300, -3.5, 0, 3.5]


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "Müller & søn [étude #2] 脳 100%").mkdir()
    return folder


def dicom(path):
    save_dicom(path, classic(FRAMES))
    return path


def bruker(path):
    write_bruker(path, FRAMES, [(4, "MOVIE")])
    for file in (path / "method", path / "pdata/1/visu_pars"):  # they quote their own path
        file.write_bytes(file.read_bytes().replace(b"##$", "$$ /data/Müller\n##$".encode(), 1))
    return path


def fdf(path):
    path.mkdir()
    for index, frame in enumerate(FRAMES, start=1):
        write_fdf(path / f"é {index}.fdf", frame[0], frame=index, slices=1, frames=4)
    return path


def matlab(path):
    savemat(f"{path}.mat", {"images": FRAMES.T})
    return f"{path}.mat#images"


def table(path):
    rows = [f"{ppm};{value}" for ppm, value in zip(PPM, FRAMES[:, 0, 0, 0], strict=True)]
    Path(f"{path}.csv").write_text("\n".join(["ppm;tumeur é", *rows]), encoding="utf-8")
    return f"{path}.csv"


def nifti(path):
    return save(f"{path}.nii.gz", FRAMES.T)


@pytest.mark.parametrize("write", [nifti, dicom, bruker, fdf, matlab, table])
def test_every_format_is_listed_read_and_converted(folder, write):
    source = str(write(folder / "à scan"))
    assert [scan.frame_count for scan in nc.list_scans(folder)] == [4]
    (folder / "décalages é.txt").write_text("\n".join(map(str, PPM)), encoding="utf-8")
    out = folder / "ça va.nii.gz"
    main(["convert", source, "--offsets", str(folder / "décalages é.txt"), "--out", str(out)])
    series = nc.load(out)
    assert series.offsets_ppm.tolist() == PPM
    assert series.values[:, 0, 0, 0].tolist() == FRAMES[:, 0, 0, 0].tolist()


def test_par_with_an_accent_in_its_header(folder):
    sample = Path(nibabel.__file__).parent / "tests/data/phantom_EPI_asc_CLEAR_2_1.PAR"
    header = re.sub(rb"(Patient name +: +)", b"\\1M\xfcller", sample.read_bytes())
    (folder / "à b.PAR").write_bytes(header)
    shutil.copyfile(sample.with_suffix(".REC"), folder / "à b.REC")
    frames = nc.read_scan(folder / "à b.PAR").frames
    np.testing.assert_array_equal(frames, nc.read_scan(sample).frames)


def test_results_are_written_and_their_recipe_repeats_them(folder):
    rois = save(folder / "région é.nii", np.ones((4, 3, 1)))
    out, options = folder / "résultats 1", {"figures": [], "formats": ["mat", "dicom"]}
    nc.run(matlab(folder / "à scan"), offsets=PPM, rois=rois, out=out, **options)
    assert (out / "maps.mat").is_file() and (out / "dicom/mtrasym.dcm").is_file()
    assert "à scan" not in (out / "report.html").read_text(encoding="utf-8")
    moved = folder.rename(folder.with_name("déplacé ici")) / out.name
    again = nc.run(recipe=moved / "recipe.toml").maps["mtrasym"].values
    np.testing.assert_allclose([again.T, read(moved / "mtrasym.nii.gz")], 10, rtol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_name_in_an_old_encoding_is_refused_only_where_it_would_be_written(tmp_path):
    scan = nifti(tmp_path / os.fsdecode(b"M\xfcller"))
    with pytest.raises(nc.CestError, match=r"not UTF-8\. Rename it"):
        nc.run(scan, offsets=PPM, out=tmp_path / "out", figures=[], keep_paths=True)
    nc.run(scan, offsets=PPM, out=tmp_path / "out", figures=[])
    assert nc.read_recipe(tmp_path / "out/recipe.toml").cest == str(scan)
