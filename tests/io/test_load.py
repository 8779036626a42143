import json

import nibabel
import numpy as np
import pytest

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.scan import OffsetList, Scan
from napari_cest.io.load import MissingOffsets, load, series_from_scan
from napari_cest.io.offsets.checks import given_protocol

AFFINE = np.array([[0, -0.5, 0, 10], [0.4, 0, 0, 20], [0, 0, 2, 30], [0, 0, 0, 1]])


def save(path, array, affine=AFFINE):
    nibabel.save(nibabel.Nifti1Image(array.astype(np.float32), affine), path)
    return path


@pytest.fixture
def join(tmp_path):
    """Join a scan whose frames hold their own index."""

    def joined(count, header=None, protocol=None, **options):
        frames = np.arange(count, dtype=np.float32).reshape(-1, 1, 1, 1)
        scan = Scan(frames, Geometry.unoriented((1, 1, 1)), protocol or Protocol(), header)
        given = {"mhz": options.pop("mhz", None), "tsat_s": options.pop("tsat", None)}
        given = given_protocol("Settings", b1_ut=options.pop("b1", None), **given)
        (tmp_path / "scan.nii").touch()
        return series_from_scan(scan, tmp_path / "scan.nii", given, **options)

    return joined


def said(series, words, *, warning=False):
    return any(words in note.text and note.warning == warning for note in series.notes)


@pytest.mark.parametrize(
    ("offsets", "divisor"),
    [
        ([1680, 6, 5.5, 0, -5.5, -6], 1),
        ([100000, -0.5, 0.5, 100000], 1),
        ([-100, -50, -20, -3.5, -2, -1, 0, 1, 2, 3.5, 20, 50, 100], 1),
        ([-300, 3.5, -3.5], 1),
        ([896, 448, 0, -448, -896], 128),
        ([-38400, 448, -448], 128),
        ([128, 64, 32, 16, 0, -16, -32, -64, -128], 128),
    ],
)
def test_unit_is_inferred_and_stated(join, offsets, divisor):
    series = join(len(offsets), offsets=offsets, mhz=128)
    np.testing.assert_allclose(series.offsets_ppm, np.divide(offsets, divisor))
    assert said(series, "plausible only as")


@pytest.mark.parametrize(
    ("count", "options", "cause"),
    [
        (34, {"offsets": "-4:0.25:4"}, "34 frames, but there are 33"),
        (6, {"offsets": "1, 2, 3"}, "6 frames, but there are 3"),
        (3, {"offsets": "896, 448, 0"}, r"scanner frequency \(mhz\)"),
        (22, {"offsets": "-300, -100:10:100", "mhz": 128}, "ppm or in Hz"),
        (3, {"offsets": "1, 2, 3 ppm", "unit": "hz"}, "are in ppm, but the unit given is Hz"),
        (3, {"offsets": "1, 2, 3", "unit": "khz"}, "Give ppm or hz"),
        (3, {"offsets": "1, 2, 3", "mhz": 7}, "scanner frequency cannot be 7"),
        (3, {"offsets": "1, 2, 3", "tsat": 2000}, "saturation time cannot be 2000"),
        (3, {"offsets": "0, 0, 0"}, "relaxation"),
        (5, {"offsets": "1, 2, 3", "frames": "1-2"}, "5 frames, of which 2 are chosen"),
    ],
)
def test_refusals(join, count, options, cause):
    with pytest.raises(CestError, match=cause):
        join(count, **options)


def test_no_list_is_told_from_a_wrong_list(join, tmp_path):
    with pytest.raises(MissingOffsets):
        join(4)
    (tmp_path / "offsets.txt").write_text("1\n2\n3")
    with pytest.raises(CestError, match="4 frames, but there are 3") as refusal:
        join(4)
    assert not isinstance(refusal.value, MissingOffsets)


def test_an_unlikely_unit_is_obeyed_only_when_overridden(join):
    with pytest.raises(CestError, match="look like Hz"):
        join(3, offsets="896, 448, 0", unit="ppm")
    assert join(3, offsets="896, 448, 0", unit="ppm", override="unit").offsets_ppm[0] == 896


def test_given_beats_header_beats_beside(join, tmp_path):
    (tmp_path / "offsets.txt").write_text("1\n2")
    header = OffsetList(np.array([3.0, 4.0]), "ppm", "a header")
    assert join(2).offsets_ppm.tolist() == [1, 2]
    assert join(2, header).offsets_ppm.tolist() == [3, 4]
    assert join(2, offsets=[5, 6]).offsets_ppm.tolist() == [5, 6]
    assert join(2, header, offsets=[5, 6], override="offsets").offsets_ppm.tolist() == [5, 6]


def test_header_lists_are_completed_openly(join):
    values = np.array([300.0, -300.0])
    short = join(3, OffsetList(values, "hz", "a header", omits_s0=True), mhz=100)
    assert short.offsets_ppm.tolist() == [-300, 3, -3]
    assert said(short, "leaves out S0")
    repeated = join(4, OffsetList(values, "hz", "a header", inferred=True), mhz=100)
    assert repeated.offsets_ppm.tolist() == [3, -3, 3, -3]
    assert said(repeated, "2 times")
    assert repeated.notes[-1].text.startswith("Confirm the offsets") and repeated.notes[-1].warning


def test_the_scanner_frequency_beats_the_list_and_the_user(join, tmp_path):
    content = {"offsets_hz": [431, -431], "mhz": 127.7, "b1_ut": 2, "tsat_s": 1}
    (tmp_path / "scan.json").write_text(json.dumps(content))
    series = join(2, protocol=Protocol(123.26, b1_ut=1.5), mhz=128, b1=1.0, override="b1")
    assert series.protocol == Protocol(123.26, 1.0, 1.0)
    assert series.offsets_ppm[0] == pytest.approx(431 / 123.26)
    assert said(series, "not the 128 MHz given")


@pytest.mark.parametrize("offsets", ["0, 0, 1, 2, 3, 9", "1, 2, 3"])
def test_a_range_of_frames_takes_either_list(join, offsets):
    series = join(6, offsets=offsets, frames="3-5")
    assert series.values.ravel().tolist() == [2, 3, 4]
    assert series.offsets_ppm.tolist() == [1, 2, 3]


@pytest.mark.parametrize("s0_frames", [1, 4])
def test_3d_file_equals_its_4d_twin(tmp_path, s0_frames):
    array = np.random.default_rng(0).random((6, 5, 1, 4))
    options = {"offsets": "1:1:4", "mask": save(tmp_path / "m.nii", array[..., 0] > 0.5)}
    s0 = array[..., :s0_frames]
    full = load(save(tmp_path / "a.nii", array), s0=save(tmp_path / "b.nii", s0), **options)
    flat = load(
        save(tmp_path / "c.nii", array[:, :, 0]),
        s0=save(tmp_path / "d.nii", s0[:, :, 0]),
        **options,
    )
    for name in ("values", "s0", "mask"):
        np.testing.assert_array_equal(getattr(flat, name), getattr(full, name))
    np.testing.assert_allclose(flat.geometry.file_affine, AFFINE, atol=1e-6)
    assert said(flat, "is 3D")


def test_s0_and_mask_are_placed_by_position(tmp_path):
    array = np.random.default_rng(0).random((6, 5, 2, 4))
    flipped = AFFINE @ [[-1, 0, 0, 5], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    series = load(
        save(tmp_path / "a.nii", array),
        offsets="1, 2",
        frames="2-3",
        s0=save(tmp_path / "s0.nii", array[::-1], flipped),
        mask=save(tmp_path / "m.nii", array[::-1, ..., 1] > 0.5, flipped),
    )
    np.testing.assert_array_equal(series.s0, series.values)
    np.testing.assert_array_equal(series.mask, series.values[0] > 0.5)


def test_mask_arrays(tmp_path):
    path = save(tmp_path / "a.nii", np.ones((6, 5, 1, 2)))
    assert load(path, offsets=[1, 2], mask=np.eye(5, 6)[None]).mask.sum() == 5
    for mask, cause in [(np.ones((6, 5, 1)), "slice, y, x"), (np.zeros((1, 5, 6)), "no voxel")]:
        with pytest.raises(CestError, match=cause):
            load(path, offsets=[1, 2], mask=mask)


@pytest.mark.parametrize(
    ("name", "mhz", "count", "ends"),
    [
        ("nifti-invivo/CEST.nii", None, 42, [1680, -6]),
        ("human-brain-7t/saturated.nii.gz", None, 57, [-100, 100]),
        ("tubes-3t/cest_1p0uT.nii.gz", None, 51, [300, 300]),
        ("rat-stroke-7t/z_2.nii.gz", 300, 69, [-40 / 3, 40 / 3]),
        ("siemens-phantom/wasabi", None, 32, [-300, 2]),
        ("siemens-phantom/aptw/73261399.IMA", None, 34, [-300, 4]),
    ],
)
def test_real_scans_find_their_lists(real_data, name, mhz, count, ends):
    series = load(real_data / name, mhz=mhz)
    assert len(series.values) == count
    np.testing.assert_allclose(series.offsets_ppm[[0, -1]], ends)
    assert not any("ffsets" in note.text for note in series.notes if note.warning)


def test_a_mistyped_way_to_match_is_refused(tmp_path):
    path = save(tmp_path / "a.nii", np.ones((4, 4, 1, 3)))
    with pytest.raises(CestError, match="Cannot match images by 'voxl'") as refusal:
        load(path, offsets="-300, -3.5, 3.5", mask=path, match="mask=voxl")
    assert refusal.value.option == "match"
