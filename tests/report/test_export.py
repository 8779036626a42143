import csv
import json
import re

import nibabel
import numpy as np
import pytest
from synthetic import OFFSETS, contents, read, save, save_scan, spectrum

import napari_cest as nc

AFFINE = nibabel.affines.from_matvec(nibabel.eulerangles.euler2mat(0.1, 1.4, 0.2) * (0.5, 3, 0.4))


@pytest.fixture
def run(tmp_path):
    scan = save_scan(tmp_path / "cest.nii", np.r_[1, spectrum(OFFSETS)])
    options = {"offsets": np.r_[300, OFFSETS], "mhz": 200, "out": tmp_path / "out", "figures": []}
    return lambda **changes: nc.run(scan, **options | changes)


def test_everything_is_written_on_the_inputs_grid(tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "Doe Jane"
    folder.mkdir()
    frames = np.zeros((14, 3, 12, 90))  # the slices run along the second axis
    frames[1:, :, 1:] = 500 * np.r_[1, spectrum(OFFSETS[::-1])] + rng.normal(0, 2, (13, 3, 11, 90))
    labels = np.zeros((14, 3, 12))
    labels[2:6, :, 3:8], labels[8:12, :, 3:8] = 1, 2
    out = tmp_path / "out"
    nc.run(
        save(folder / "a&amp;b.nii", frames, AFFINE),
        offsets=np.r_[300, OFFSETS[::-1]],
        mhz=200,
        t1=save(folder / "t1.nii", np.full(labels.shape, 1500), AFFINE),
        rois=save(folder / "rois.nii", labels, AFFINE),
        out=out,
    )
    promised = "z b0 mtrasym amide_amplitude noe16_width mt_centre apt_mtrrex noe_mtrrex apt_arex"
    for name in f"{promised} noe_arex t1 fit_rmse fit_status mask rois".split():
        image = nibabel.load(out / f"{name}.nii.gz")
        assert image.shape[:3] == labels.shape
        np.testing.assert_allclose(image.affine, AFFINE, atol=1e-5)
        is_integer = name in ("fit_status", "mask", "rois")
        assert image.get_data_dtype() == (np.uint8 if is_integer else np.float32)
        assert is_integer or np.isnan(image.get_fdata()[0]).all()
        assert {"unit", "formula"} <= json.loads((out / f"{name}.json").read_text()).keys()
    assert json.loads((out / "z.json").read_text())["offsets_ppm"] == OFFSETS.tolist()
    np.testing.assert_array_equal(read(out / "rois.nii.gz"), labels)

    with (out / "roi_stats.csv").open() as stream:
        row = next(
            r for r in csv.DictReader(stream) if (r["roi"], r["map"]) == ("tumour", "mtrasym")
        )
    values = read(out / "mtrasym.nii.gz")[labels == 1]
    assert (row["unit"], int(row["n"])) == ("%", 60)
    assert [float(row["mean"]), float(row["sd"])] == pytest.approx(
        [values.mean(), values.std(ddof=1)]
    )
    for suffix, start in (("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")):
        assert (out / f"figures/maps.{suffix}").read_bytes().startswith(start)
    report = (out / "report.html").read_text(encoding="utf-8")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', report))
    assert "b.nii" not in report and "Doe Jane" not in report and "this scan only" in report


def test_a_new_export_leaves_no_stale_map_and_spares_other_files(run, tmp_path):
    run(figures=["svg"])
    (tmp_path / "out/notes.txt").write_text("mine")
    run(model="none")
    names = {name.rpartition("/")[2] for name in contents(tmp_path / "out")}
    assert {"notes.txt", "mtrasym.nii.gz"} <= names
    assert not names & {"amide_amplitude.nii.gz", "amide_amplitude.json", "maps.svg"}


def test_a_cancelled_export_changes_nothing(run, tmp_path):
    def cancel(label, fraction):
        if label == "Exporting" and fraction == 1:
            raise nc.Cancelled

    run()
    before = contents(tmp_path / "out")
    with pytest.raises(nc.Cancelled):
        run(model="none", progress=cancel)
    assert contents(tmp_path / "out") == before


def test_edited_regions_and_inputs_are_not_replaced(run, tmp_path):
    run(model="none")
    drawn = save(tmp_path / "out/rois.nii.gz", np.ones((8, 6, 1)))
    before = contents(tmp_path / "out")
    with pytest.raises(nc.CestError, match=r"rois\.nii\.gz.*overwrite"):
        run(model="none")
    with pytest.raises(nc.CestError, match=r"replace the input “rois\.nii\.gz"):
        run(model="none", rois=drawn, overwrite=True)
    assert contents(tmp_path / "out") == before
    run(model="none", overwrite=True)
    assert not read(drawn).any()


def test_a_folder_that_cannot_be_made_is_refused(run, tmp_path):
    with pytest.raises(nc.CestError, match="Cannot write"):
        run(model="none", out=tmp_path / "cest.nii" / "out")


def test_a_map_covers_the_same_area_as_its_finer_anatomy(run, tmp_path):
    halved = nibabel.affines.from_matvec(np.diag([0.5, 0.5, 1]), [-0.25, -0.25, 0])
    affine = nibabel.load(tmp_path / "cest.nii").affine @ halved
    anatomy = save(tmp_path / "anatomy.nii", np.ones((16, 12, 1)), affine)
    figure = nc.map_figure(run(anatomy=anatomy, model="none", out=None).analysis, ["mtrasym"])
    under, over = figure.axes[0].images
    assert under.get_array().size == 4 * over.get_array().size
    assert under.get_extent() == over.get_extent()
