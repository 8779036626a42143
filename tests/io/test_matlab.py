import h5py
import numpy as np
import pytest
from scipy.io import savemat

from napari_cest.data.errors import CestError
from napari_cest.io.load import MissingOffsets, load
from napari_cest.io.matlab import matlab_variables
from napari_cest.io.scans import read_scan

STACK = np.random.default_rng(0).random((5, 4, 3)).astype(np.float32)
FRAMES, PPM = STACK.T[:, None], np.array([3.5, 0, -3.5])


@pytest.fixture
def mat(tmp_path):
    def save(**variables):
        savemat(tmp_path / "a.mat", variables)
        return tmp_path / "a.mat"

    return save


@pytest.mark.parametrize("selector", ["", "#Mz_stack,P.SEQ.w,M0_stack"])
def test_human_brain_equals_its_nifti_twins(real_data, selector):
    folder = real_data / "human-brain-7t"
    series = load(f"{folder}/Example_data.mat{selector}")
    twin = load(folder / "saturated.nii.gz", s0=folder / "s0.nii.gz")
    for name in ("values", "s0", "offsets_ppm"):
        np.testing.assert_allclose(getattr(series, name), getattr(twin, name), rtol=1e-6)
    assert (series.protocol.mhz, series.protocol.b1_ut) == (297.1831, 0.9)


@pytest.mark.parametrize(
    ("variable", "twin"), [("M0_stack", "s0"), ("T1map", "t1_ms"), ("dB0_stack_ext", "b0_ppm")]
)
def test_single_variables_serve_as_maps(real_data, variable, twin):
    folder = real_data / "human-brain-7t"
    frames = read_scan(f"{folder}/Example_data.mat#{variable}").frames
    np.testing.assert_allclose(frames, read_scan(folder / f"{twin}.nii.gz").frames, rtol=1e-6)


def test_a_map_is_picked_by_its_name(mat):
    picture = STACK[..., 0]
    path = mat(z_b0corr=STACK, dB0=picture, B1map=2 * picture, T1map=3 * picture, T1w=picture)
    for factor, quantity in enumerate(("b0", "b1", "t1"), start=1):
        scan = read_scan(path, quantity=quantity)
        np.testing.assert_array_equal(scan.frames, factor * FRAMES[:1])
    with pytest.raises(CestError, match="several arrays that may give T1"):
        read_scan(mat(T1_before=picture, T1_after=picture), quantity="t1")


def test_the_rows_of_a_matrix_are_named_as_spectra(mat):
    path = mat(table=STACK[:2, 0], z=STACK, ppm=PPM)
    assert read_scan(f"{path}#table,ppm").names == ("spectrum 1", "spectrum 2")
    assert read_scan(f"{path}#z,ppm").names == ()


@pytest.mark.parametrize(("name", "count"), [("MouseEPI", 76), ("PhantomEPI", 106)])
def test_epi_needs_no_options(real_data, name, count):
    series = load(real_data / f"epi-3t/{name}.mat")
    assert series.values.shape == (count, 1, 96, 96)
    assert abs(series.offsets_ppm[series.values.mean(axis=(1, 2, 3)).argmin()]) < 0.6


def test_doubt_lists_the_variables(mat):
    path = mat(before=STACK, after=2 * STACK, scan={"ppm": PPM})
    assert matlab_variables(path) == {"before": (5, 4, 3), "after": (5, 4, 3), "scan.ppm": (3,)}
    for source in (path, f"{path}#during"):
        with pytest.raises(CestError, match=r"after” \(5 × 4 × 3\).*a\.mat#images"):
            load(source)
    np.testing.assert_array_equal(load(f"{path}#after, scan.ppm").values, 2 * FRAMES)


def test_vectors_are_offsets_only_by_name(mat):
    with pytest.raises(MissingOffsets, match="#images,offsets"):
        load(mat(z=STACK, times=PPM))
    with pytest.raises(CestError, match="several vectors"):
        load(mat(z=STACK, offsets=PPM, offsets_sorted=PPM[::-1]))
    np.testing.assert_array_equal(load(mat(z=STACK), offsets=PPM).values, FRAMES)


def test_z_spectra_are_not_given_the_s0_they_were_divided_by(mat):
    s0 = np.full((5, 4), 900.0)
    assert load(mat(z=STACK, ppm=PPM, M0=s0)).s0 is None
    assert load(mat(raw=900 * STACK, ppm=PPM, M0=s0)).s0.shape == (1, 1, 4, 5)


def test_offsets_along_the_first_axis(mat):
    path = mat(z=np.moveaxis(STACK, 2, 0), x=PPM)
    np.testing.assert_array_equal(load(f"{path}#z,x").values, FRAMES)


def test_version_7_3(tmp_path):
    path = tmp_path / "a.mat"
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in {"z": STACK[:, :, None], "ppm": PPM[None]}.items():
            file.create_dataset(name, data=array.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    np.testing.assert_array_equal(load(path).values, FRAMES)


@pytest.mark.parametrize("length", [0, 100, 300])
def test_cut_files_are_refused(mat, length):
    path = mat(z=STACK, ppm=PPM)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(CestError, match="cut short"):
        load(path)
