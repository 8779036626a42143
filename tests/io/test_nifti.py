import json

import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.nifti import read_nifti
from napari_cest.io.nifti_export import write_nifti


def saved(path, shape=(6, 5, 4, 3), affine=None, dtype=np.float32):
    values = np.random.default_rng(0).uniform(1, 100, shape).astype(dtype)
    image = nibabel.Nifti1Image(values, np.eye(4) if affine is None else affine)
    image.to_filename(path)
    return image


@given(
    shape=st.lists(st.integers(1, 4), min_size=4, max_size=4),
    voxel_mm=st.lists(st.sampled_from([-1, 0.2, 1, 5]), min_size=3, max_size=3),
    degrees=st.lists(st.integers(-180, 180), min_size=3, max_size=3),
)
def test_export_overlays_the_input(tmp_path_factory, shape, voxel_mm, degrees):
    folder = tmp_path_factory.mktemp("nifti")
    linear = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * voxel_mm
    original = saved(folder / "in.nii", shape, nibabel.affines.from_matvec(linear, [3, -4, 5]))
    scan = read_nifti(folder / "in.nii")
    write_nifti(folder / "out.nii.gz", scan.frames, scan.geometry)
    copy = nibabel.load(folder / "out.nii.gz")
    np.testing.assert_array_equal(copy.get_fdata(), original.get_fdata())
    np.testing.assert_allclose(copy.get_sform(), original.affine, atol=1e-5)
    np.testing.assert_allclose(copy.get_qform(), original.affine, atol=0.01)
    np.testing.assert_array_equal(read_nifti(folder / "out.nii.gz").frames, scan.frames)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [((6, 5), (1, 1, 5, 6)), ((6, 5, 4), (1, 4, 5, 6)), ((6, 5, 4, 1, 3), (3, 4, 5, 6))],
)
def test_frames_are_the_transpose(tmp_path, shape, expected):
    image = saved(tmp_path / "a.nii", shape)
    frames = read_nifti(tmp_path / "a.nii").frames
    np.testing.assert_array_equal(frames, image.get_fdata().T.reshape(expected))


@pytest.mark.parametrize(
    ("shape", "voxel_mm", "stated", "first"),
    [
        ((6, 1, 4), (1, 1, 1), None, 1),
        ((6, 5, 4), (3, 1, 1), None, 0),
        ((6, 5, 4), (1.2, 1, 1), None, 2),
        ((6, 5, 4), (1, 1, 1), 1, 1),
    ],
)
def test_acquired_slice_axis_comes_first(tmp_path, shape, voxel_mm, stated, first):
    image = saved(tmp_path / "a.nii", shape, np.diag([*voxel_mm, 1]))
    image.header.set_dim_info(slice=stated)
    image.to_filename(tmp_path / "a.nii")
    geometry = read_nifti(tmp_path / "a.nii").geometry
    assert (geometry.file_axes[0], geometry.shape[0]) == (first, shape[first])


def test_scaling_microns_and_complex_values(tmp_path):
    image = nibabel.Nifti1Image(np.full((2, 2, 2), 10, ">i2"), np.diag([200, 200, 300, 1]))
    image.header.set_slope_inter(0.5, 1)
    image.header.set_xyzt_units("micron", "sec")
    image.to_filename(tmp_path / "a.nii")
    scan = read_nifti(tmp_path / "a.nii")
    assert (scan.frames == 6).all() and scan.geometry.voxel_mm == pytest.approx((0.3, 0.2, 0.2))
    nibabel.Nifti1Image(np.full((2, 2, 2), 3 - 4j), np.eye(4)).to_filename(tmp_path / "c.nii")
    scan = read_nifti(tmp_path / "c.nii")
    assert (scan.frames == 5).all() and "magnitude" in scan.notes[0].text


@pytest.mark.parametrize(
    ("values", "stored"),
    [(np.array([np.nan, 0.25]), "f4"), (np.array([0, 70000]), "i4"), (np.array([1, 0]) > 0, "u1")],
)
def test_types_and_unoriented_geometry_survive(tmp_path, values, stored):
    path = tmp_path / "map.v2.nii.gz"
    geometry = Geometry.unoriented((1, 1, 2), (2, 0.5, 0.25))
    write_nifti(path, values[None, None], geometry, sidecar={"unit": "ms", "w": np.arange(2)})
    image, scan = nibabel.load(path), read_nifti(path)
    assert image.get_data_dtype() == stored
    assert image.header["sform_code"] == image.header["qform_code"] == 0
    np.testing.assert_array_equal(scan.frames.ravel(), values)
    assert (scan.geometry.oriented, scan.geometry.voxel_mm) == (False, (2, 0.5, 0.25))
    assert scan.unit == "ms"
    assert json.loads((tmp_path / "map.v2.json").read_text())["w"] == [0, 1]


@pytest.mark.parametrize(
    ("text", "unit", "warned"), [('\ufeff{"Units": "Hz"}', "Hz", 0), ("[1]", "", 0), ("{", "", 1)]
)
def test_sidecar_unit(tmp_path, text, unit, warned):
    saved(tmp_path / "a.nii")
    (tmp_path / "a.json").write_text(text, encoding="utf-8")
    scan = read_nifti(tmp_path / "a.nii")
    assert (scan.unit, len(scan.notes)) == (unit, warned)


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("length", [0, 100, 500, -2])
def test_truncated_file_is_refused(tmp_path, name, length):
    saved(tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:length])
    with pytest.raises(CestError, match="cut short"):
        read_nifti(tmp_path / name)


def test_flipped_bit_in_a_compressed_file_is_refused(tmp_path):
    path = tmp_path / "a.nii.gz"
    saved(path, (64, 64, 8))
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(CestError, match="damaged"):
        read_nifti(path)


def test_oversized_and_five_dimensional_files_are_refused(tmp_path):
    header = saved(tmp_path / "a.nii", (2, 2, 2, 2, 2)).header
    with pytest.raises(CestError, match="several axes"):
        read_nifti(tmp_path / "a.nii")
    header.set_data_shape((2000, 2000, 2000))
    (tmp_path / "a.nii").write_bytes(header.binaryblock + bytes(100))
    with pytest.raises(CestError, match="limit"):
        read_nifti(tmp_path / "a.nii")


@given(changes=st.dictionaries(st.integers(0, 351), st.integers(0, 255), max_size=12))
def test_a_corrupted_header_gives_an_image_or_a_refusal(tmp_path_factory, changes):
    path = tmp_path_factory.mktemp("corrupt") / "a.nii"
    saved(path)
    content = bytearray(path.read_bytes())
    for at, byte in changes.items():
        content[at] = byte
    path.write_bytes(content)
    try:
        assert np.isfinite(read_nifti(path).geometry.affine).all()
    except CestError as refusal:
        assert "a.nii" in str(refusal)
