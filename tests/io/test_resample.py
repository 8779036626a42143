import nibabel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from synthetic import placed

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.io.door import Door, read_labels
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.resample import resample
from napari_cest.io.scans import read_scan


def grid(shape, voxel_mm=(1, 1, 1), centre=(0, 0, 0), degrees=(0, 0, 0)):
    linear = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()[:, ::-1] * voxel_mm
    corner = centre - linear @ (np.array(shape) - 1) / 2
    return Geometry(shape, nibabel.affines.from_matvec(linear, corner))


def ramp(geometry):
    voxels = np.moveaxis(np.indices(geometry.shape), 0, -1)
    return nibabel.affines.apply_affine(geometry.affine, voxels) @ (1.0, -2.0, 0.5)


@given(
    order=st.permutations(range(3)),
    signs=st.lists(st.sampled_from([1, -1]), min_size=3, max_size=3),
    labels=st.booleans(),
)
def test_flips_and_permutations_are_exact(order, signs, labels):
    target = grid((3, 4, 5), (4, 1, 0.7), degrees=(10, 20, 30))
    values = np.random.default_rng(0).uniform(0, 9, target.shape).astype("u1" if labels else "f4")
    values[1, 1, 1] = 0 if labels else np.nan
    turned = nibabel.Nifti1Image(values, target.affine).as_reoriented(np.c_[order, signs])
    source = Geometry(turned.shape, turned.affine.astype(np.float32).astype(float))
    result = resample(np.asarray(turned.dataobj), source, target, labels=labels, name="x")
    np.testing.assert_array_equal(result, values, strict=True)


@given(degrees=st.lists(st.integers(-180, 180), min_size=3, max_size=3), mm=st.floats(0.4, 3))
def test_a_linear_field_is_reproduced_on_any_grid(degrees, mm):
    source, target = grid((30, 30, 30)), grid((2, 4, 3), (2 * mm, mm, mm), (1, 2, -1), degrees)
    result = resample(np.stack([ramp(source), -ramp(source)]), source, target, name="x")
    np.testing.assert_allclose(result, [ramp(target), -ramp(target)], atol=0.04)


def test_a_thick_slice_covers_half_its_thickness_either_side():
    source, target = grid((1, 4, 4), (5, 1, 1)), grid((9, 4, 6))
    result = resample(np.ones(source.shape), source, target, name="x")
    expected = np.full(target.shape, np.nan)
    expected[2:7, :, 1:5] = 1
    np.testing.assert_array_equal(result, expected)


def test_a_thin_slice_off_centre_fills_the_thick_slice_around_it():
    source, target = grid((1, 4, 4), centre=(0, 0, 1.8)), grid((3, 4, 4), (5, 1, 1))
    result = resample(np.ones(source.shape), source, target, name="x")
    np.testing.assert_array_equal(result[:, 0, 0], [np.nan, 1, np.nan])


def test_nan_neither_spreads_nor_pulls_values_down():
    values = np.array([[[2, 2, np.nan, np.nan]]])
    result = resample(values, grid((1, 1, 4)), grid((1, 1, 8), (1, 1, 0.5)), name="x")
    np.testing.assert_array_equal(result.ravel(), [2] * 4 + [np.nan] * 4)


def test_a_finer_source_is_averaged_or_voted():
    source, target = grid((1, 9, 9)), grid((1, 3, 3), (1, 3, 3))
    values = np.full(source.shape, 7, np.uint8)
    values[:, 1::3, 1::3] = 16  # the only voxels that point sampling would see
    np.testing.assert_allclose(resample(values, source, target, name="x"), 8)
    assert (resample(values, source, target, labels=True, name="x") == 7).all()


def test_grids_that_cannot_be_matched_are_refused():
    values, target = np.ones((1, 4, 4)), grid((1, 4, 4))
    with pytest.raises(CestError, match=r"T1.*does not overlap"):
        resample(values, grid((1, 4, 4), centre=(0, 0, 1)), target, name="T1")
    with pytest.raises(CestError, match="4 × 4 × 1 and the scan is 8 × 8 × 1"):
        resample(values, Geometry.unoriented((1, 4, 4)), grid((1, 8, 8)), name="T1")


def test_unoriented_files_match_by_their_own_axes(tmp_path):
    target = Geometry((4, 4, 4), np.diag([3.0, 1, 1, 1]), file_axes=(0, 2, 1))
    values = np.arange(64.0).reshape(4, 4, 4)
    nibabel.Nifti1Image(target.to_file(values), None).to_filename(tmp_path / "t1.nii")
    np.testing.assert_array_equal(placed(tmp_path / "t1.nii", target), values)


def test_labels_are_rounded_and_placed(tmp_path):
    path = tmp_path / "rois.nii"
    write_nifti(path, np.array([[[2.99995, np.nan, 1, 2]]]), grid((1, 1, 4), (1, 1, -1)))
    labels, notes = read_labels(path, grid((1, 1, 3), centre=(0.5, 0, 0)))
    np.testing.assert_array_equal(labels, np.array([[[1, 0, 3]]], np.uint8), strict=True)
    assert "resampled" in notes[0].text and "Label 2" in notes[1].text


@pytest.mark.parametrize("value", [0.4, -1, 256, np.inf])
def test_values_that_are_no_labels_are_refused(tmp_path, value):
    write_nifti(tmp_path / "rois.nii", np.array([[[1.0, value]]]), grid((1, 1, 2)))
    with pytest.raises(CestError, match=r"rois\.nii” holds"):
        read_labels(tmp_path / "rois.nii", grid((1, 1, 2)))


def test_masks(tmp_path):
    path, geometry = tmp_path / "mask.nii", grid((1, 1, 3))
    write_nifti(path, np.array([[[[0, 0, 0]]], [[[0, 65535, 1]]]]), geometry)
    mask, notes = Door(geometry).mask(path)
    assert mask.tolist() == [[[False, True, True]]] and "merged" in notes[0].text
    write_nifti(path, np.zeros(geometry.shape), geometry)
    with pytest.raises(CestError, match="marks no voxel"):
        Door(geometry).mask(path)


def test_real_anatomy_lies_under_its_cest_scan(real_data):
    cest = read_scan(real_data / "bruker-mouse-tumour/4/pdata/1/dicom")
    anatomy = placed(real_data / "bruker-mouse-tumour/3/pdata/1/dicom", cest.geometry)[0]
    turns = (anatomy, anatomy[::-1], anatomy[:, ::-1], anatomy.T)
    assert np.argmax([np.corrcoef(t.ravel(), cest.frames[2].ravel())[0, 1] for t in turns]) == 0
