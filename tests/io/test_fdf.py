import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scanner_files import write_fdf

from napari_cest.data.errors import CestError
from napari_cest.io.fdf import read_fdf
from napari_cest.io.load import load

TRUTH = np.arange(1, 73, dtype=np.float32).reshape(3, 2, 3, 4)


def write_series(folder, order="<", name="mtfrq", values="900 0 -900"):
    for frame, position in np.ndindex(3, 2):
        path = folder / f"slice{2 - position:03}image{frame + 1:03}echo001.fdf"
        write_fdf(path, TRUTH[frame, position], order=order, cm=0.2 * position, frame=frame + 1)
    parameters = {"array": f'1 "{name}"', name: f"3 {values}", "sfrq": "1 300.0"}
    lines = [
        f"{key} 1 1 1e+09 -1e+09 0 2 1 0 1 64\n{line}\n0 \n" for key, line in parameters.items()
    ]
    (folder / "procpar").write_text("".join(lines))
    return folder


@pytest.mark.parametrize("order", "<>")
def test_series_is_sorted_by_position_with_offsets_to_confirm(tmp_path, order):
    series = load(write_series(tmp_path, order))
    np.testing.assert_array_equal(series.values, TRUTH)
    assert series.geometry.voxel_mm == pytest.approx((2, 10, 5))
    assert series.offsets_ppm.tolist() == [3, 0, -3]
    assert series.notes[-1].text.startswith("Confirm the offsets")


def test_inversion_times_are_not_offsets(tmp_path):
    scan = read_fdf(write_series(tmp_path, name="ti", values="0.1 1 4"))
    assert scan.offsets is None
    assert (scan.relaxation.method, scan.relaxation.values.tolist()) == ("inversion", [0.1, 1, 4])


def test_3d_slab_without_procpar(tmp_path):
    write_fdf(tmp_path / "slab.fdf", TRUTH[0], slices=1, frames=1)
    np.testing.assert_array_equal(read_fdf(tmp_path / "slab.fdf").frames, TRUTH[:1])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("storage", "dtype"),
    [("double", "f8"), ("float", "f8"), ("integer", "i4"), ("integer", "u1"), ("short", "i2")],
)
def test_each_storage_gives_its_values(tmp_path, order, storage, dtype):
    values = 8 * TRUTH[0]  # beyond a signed byte
    stated = {"order": order, "storage": storage, "dtype": dtype}
    write_fdf(tmp_path / "slab.fdf", values, slices=1, frames=1, **stated)
    np.testing.assert_array_equal(read_fdf(tmp_path).frames[0], values)


@pytest.mark.parametrize(("storage", "dtype"), [("real", "f4"), ("double", "f4"), ("float", "c8")])
def test_other_storage_is_refused(tmp_path, storage, dtype):
    write_fdf(tmp_path / "slab.fdf", TRUTH[0], slices=1, frames=1, storage=storage, dtype=dtype)
    with pytest.raises(CestError, match=f"stores its values as .*{storage}"):
        read_fdf(tmp_path)


@pytest.mark.parametrize("lost", ["slice001image002*", "slice002*", "*image001*", "*image003*"])
def test_missing_files_are_refused(tmp_path, lost):
    for path in list(write_series(tmp_path).glob(lost)):
        path.unlink()
    with pytest.raises(CestError, match="3 frames of 2 slices"):
        read_fdf(tmp_path)


@given(st.integers(0, 300), st.integers(1, 40))
def test_a_damaged_file_gives_the_truth_or_a_refusal(tmp_path_factory, start, length):
    folder = write_series(tmp_path_factory.mktemp("fdf"), ">")
    path = folder / "slice001image002echo001.fdf"
    content = path.read_bytes()
    path.write_bytes(content[:start] + content[start + length :])
    try:
        np.testing.assert_array_equal(read_fdf(folder).frames, TRUTH)
    except CestError as refusal:
        assert str(folder) in str(refusal)
