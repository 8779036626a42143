"""Ten times the input takes at most about ten times the memory."""

import tracemalloc

import numpy as np
import pytest
from dicom_files import classic, stored_values
from dicom_files import save as save_dicom
from synthetic import save, spectrum

import napari_cest as nc
from napari_cest.io.dicom import series
from napari_cest.io.resample import resample


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def analysis(folder, *, slices=1, offsets=60, labels=2):
    shape, ppm = (32, 32, slices), np.linspace(-6, 6, offsets)
    noise = np.random.default_rng(0).normal(0, 2, (*shape, offsets + 1))
    scan = save(folder / "cest.nii", 500 * np.r_[1, spectrum(ppm)] + noise)
    rois = save(folder / "rois.nii", 3 + np.arange(np.prod(shape)).reshape(shape) % labels)
    options = {"mhz": 200, "rois": rois, "denoise": "pca-median", "model": "four-pool"}
    options |= {"model": "none"} if labels > 2 else {}
    return lambda: nc.run(scan, offsets=np.r_[300, ppm], **options).regions.spectra


def dicom_files(folder, count):
    save_dicom(folder / str(count), classic(stored_values(count // 5, 5)))
    return lambda: nc.read_scan(folder / str(count))


@pytest.mark.parametrize(
    "prepare",
    [
        pytest.param(lambda folder, n: analysis(folder, slices=n), id="voxels"),
        pytest.param(lambda folder, n: analysis(folder, offsets=40 * n), id="offsets"),
        pytest.param(lambda folder, n: analysis(folder, labels=5 * n), id="labels"),
        pytest.param(lambda folder, n: dicom_files(folder, 10 * n), id="DICOM files"),
    ],
)
def test_memory_grows_linearly(tmp_path, prepare):
    (usual := prepare(tmp_path, 1))()  # imports and compiles
    assert 13 * peak_bytes(usual) > peak_bytes(prepare(tmp_path, 10))


def test_resampling_an_atlas_does_not_take_labels_times_voxels():
    shape = 20, 128, 128
    atlas = np.random.default_rng(0).integers(0, 250, shape, np.uint8)
    grids = nc.Geometry(shape, np.eye(4)), nc.Geometry(shape, np.eye(4) + 2 * np.eye(4, k=3))
    moved = []
    peak = peak_bytes(lambda: moved.append(resample(atlas, *grids, labels=True, name="atlas")))
    np.testing.assert_array_equal(moved[0][:-2], atlas[2:])
    assert peak < 125 * atlas.size


def test_listing_looks_at_each_series_a_few_times(tmp_path, monkeypatch):
    save_dicom(tmp_path, *(classic(stored_values(2, 1), number=n + 1) for n in range(30)))
    looks, rank = [], series.Series.rank.fget
    monkeypatch.setattr(series.Series, "rank", property(lambda s: looks.append(s) or rank(s)))
    assert len(nc.list_scans(tmp_path)) == 30
    assert len(looks) < 10 * 30
