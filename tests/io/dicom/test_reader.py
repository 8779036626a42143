import shutil

import numpy as np
import pytest
from dicom_files import classic, enhanced, image, save, stored_values
from hypothesis import given
from hypothesis import strategies as st
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    MediaStorageDirectoryStorage,
    RawDataStorage,
    RLELossless,
)

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.io.scans import read_scan

VALUES = stored_values()
NOT_IMAGES = (MediaStorageDirectoryStorage, RawDataStorage, "1.3.12.2.1107.5.9.1")


def philips(values, scale, *, slope=2.0, dynamics=None, **elements):
    datasets = classic(
        values,
        Manufacturer="Philips Medical Systems",
        AcquisitionNumber=1,
        TemporalPositionIdentifier=lambda frame, _: frame + 1,
        RescaleSlope=slope,
        RescaleIntercept=0,
        **elements,
    )
    for (frame, _), dataset in datasets.items():
        block = dataset.private_block(0x2005, "Philips MR Imaging DD 001", create=True)
        if scale:
            block.add_new(0x0E, "FL", scale)
        if dynamics:
            block.add_new(0xA0, "FL", dynamics[frame])
    return datasets


@pytest.mark.parametrize(
    "order",
    [
        {},
        {"AcquisitionNumber": 1, "TemporalPositionIdentifier": lambda frame, _: frame + 1},
        {"AcquisitionNumber": 1, "AcquisitionTime": lambda frame, _: f"10{frame:02}00"},
        {"AcquisitionNumber": 1, "TriggerTime": lambda frame, _: 500 * frame},
        {
            "AcquisitionNumber": None,
            "AcquisitionDate": lambda frame, _: "20200101" if frame < 2 else "20200102",
            "AcquisitionTime": lambda frame, _: ("235800", "235900", "000000", "000100")[frame],
        },
    ],
)
def test_order_comes_from_position_and_time_not_instance_numbers(tmp_path, order):
    shuffled = np.random.default_rng(1).permutation(12).reshape(4, 3) + 1
    save(tmp_path, classic(VALUES, InstanceNumber=lambda *at: int(shuffled[at]), **order))
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES)
    assert (scan.frames.dtype, scan.protocol.mhz, scan.notes) == (np.float32, 123.25, ())
    np.testing.assert_allclose(scan.geometry.affine @ (2, 1, 1, 1), (8, -21.5, 38, 1))


def test_slices_ascend_along_the_normal(tmp_path):
    save(tmp_path, classic(VALUES, step_mm=-4))
    np.testing.assert_array_equal(read_scan(tmp_path).frames, VALUES[:, ::-1])


def test_each_file_has_its_own_scaling(tmp_path):
    scaling = {"RescaleSlope": lambda f, _: f + 0.5, "RescaleIntercept": lambda _, s: -s}
    save(tmp_path, classic(VALUES, **scaling))
    frame, index = np.indices(VALUES.shape)[:2]
    np.testing.assert_allclose(read_scan(tmp_path).frames, VALUES * (frame + 0.5) - index)


@pytest.mark.parametrize("implicit", [False, True])
def test_enhanced_frames_are_scaled_and_never_unpacked_as_a_mosaic(tmp_path, implicit):
    slopes = np.array([1, 2, 0.5, 4])
    words = ["ORIGINAL", "PRIMARY", "M", "MOSAIC"]
    save(tmp_path, enhanced(VALUES, slopes, ImageType=words), implicit=implicit)
    np.testing.assert_allclose(read_scan(tmp_path).frames, VALUES * slopes[:, None, None, None])


def test_compressed_equals_plain(tmp_path):
    datasets = classic(VALUES)
    datasets[0, 0].compress(RLELossless)
    datasets[1, 0].file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    save(tmp_path, datasets)
    np.testing.assert_array_equal(read_scan(tmp_path).frames, VALUES)


@pytest.mark.parametrize("implicit", [False, True])
def test_philips_series_with_different_scale_slopes_compare(tmp_path, implicit):
    doubled = philips(VALUES * 2, 0.5, slope=7.0, number=2)
    save(tmp_path, philips(VALUES, 0.25), doubled, implicit=implicit)
    for number in (1, 2):
        np.testing.assert_allclose(read_scan(f"{tmp_path}#{number}").frames, VALUES * 4)


def test_philips_map_keeps_its_unit_and_a_lost_scale_slope_is_pointed_out(tmp_path):
    save(tmp_path, philips(VALUES, 0.25, RescaleType="Hz"), philips(VALUES, None, number=2))
    b0_map, unscaled = read_scan(f"{tmp_path}#1"), read_scan(f"{tmp_path}#2")
    np.testing.assert_allclose(b0_map.frames, VALUES * 2)
    assert b0_map.unit == "Hz"
    assert unscaled.own_scale


def test_philips_images_scaled_apart_need_their_scale_slope(tmp_path):
    save(tmp_path / "joined", philips(VALUES, None), philips(VALUES, None, number=2))
    save(tmp_path / "varying", philips(VALUES, None, slope=lambda frame, _: frame + 1))
    for source in ("joined#1+2", "varying"):
        with pytest.raises(CestError, match="scaled apart"):
            read_scan(tmp_path / source)


def test_philips_offsets_are_taken_only_where_they_cannot_be_times(tmp_path):
    listed = [12777, -766, 0, 766]
    times = philips(VALUES, 1, dynamics=[0, 2, 4, 6], number=2)
    save(tmp_path, philips(VALUES, 1, dynamics=listed), times)
    offsets = read_scan(f"{tmp_path}#1").offsets
    assert (offsets.values.tolist(), offsets.unit, offsets.inferred) == (listed, "hz", True)
    assert read_scan(f"{tmp_path}#2").offsets is None


def test_siemens_offsets_come_from_the_protocol_text(tmp_path):
    text = (
        "### ASCCONV BEGIN ###\nlRepetitions\t = \t3\n"
        'sWipMemBlock.tFree\t = \t""CESTOffsets=l:|-431|0|431|ENDCESTOffsets""\n'
        "### ASCCONV END ###"
    )
    datasets = classic(VALUES)
    for dataset in datasets.values():
        block = dataset.private_block(0x0029, "SIEMENS CSA HEADER", create=True)
        block.add_new(0x20, "OB", text.encode())
    paths = save(tmp_path, datasets)
    offsets = read_scan(tmp_path).offsets
    assert (offsets.values.tolist(), offsets.omits_s0) == ([-431, 0, 431], True)
    for index in range(3):  # three frames would fit the three offsets, wrongly
        paths[3, index].unlink()
    with pytest.raises(CestError, match="3 of the 4 frames"):
        read_scan(tmp_path)


def test_a_copy_is_dropped_but_a_rival_is_refused(tmp_path):
    datasets = classic(VALUES)
    paths = save(tmp_path, datasets)
    shutil.copy(paths[1, 1], tmp_path / "copy.dcm")
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES)
    assert "1 duplicate file" in scan.notes[0].text
    datasets[1, 1].PixelData = VALUES[0, 0].tobytes()
    datasets[1, 1].save_as(tmp_path / "copy.dcm", enforce_file_format=True)
    with pytest.raises(CestError, match="same place and time"):
        read_scan(tmp_path)


@pytest.mark.parametrize("counter", [{}, {"AcquisitionNumber": 1}])
@pytest.mark.parametrize(
    "lost",
    [
        [(0, 0)],
        [(2, 1)],
        [(3, 2)],
        [(1, 0), (1, 1), (1, 2)],
        [(0, 1), (1, 1), (2, 1), (3, 1)],
    ],
)
def test_gaps_are_refused(tmp_path, lost, counter):
    paths = save(tmp_path, classic(VALUES, **counter))
    for key in lost:
        paths[key].unlink()
    with pytest.raises(CestError, match=r"incomplete|lacks a slice"):
        read_scan(tmp_path)


def test_slices_that_lack_different_frames_are_not_paired_up(tmp_path):
    paths = save(tmp_path, classic(VALUES))
    for key in [(0, 0), (3, 1), (3, 2)]:
        paths[key].unlink()
    with pytest.raises(CestError, match="acquisition 1 of slice 1"):
        read_scan(tmp_path)


@pytest.mark.parametrize("counter", [{}, {"AcquisitionNumber": 1}])
def test_a_late_start_is_pointed_out(tmp_path, counter):
    save(tmp_path, classic(VALUES[:, :1], **counter))[0, 0].unlink()
    (note,) = read_scan(tmp_path).notes
    assert note.warning and "starts at" in note.text


def test_an_excerpt_is_read_only_from_the_start(tmp_path):
    """A later stretch as long as the offset list would get the wrong offsets."""
    paths = save(tmp_path, classic(VALUES, NumberOfTemporalPositions=20))
    assert "4 of the 20 frames" in read_scan(tmp_path).notes[0].text
    for index in range(3):
        paths[0, index].unlink()
    with pytest.raises(CestError, match="starts at acquisition 2"):
        read_scan(tmp_path)


def test_the_position_behind_right_and_left_is_named(tmp_path):
    save(tmp_path, classic(VALUES, PatientPosition="FFP"))
    (note,) = read_scan(tmp_path).notes
    assert "feet first, prone (FFP)" in note.text and "(swap_sides)" in note.text
    assert not note.warning


def test_inversion_times_that_differ_between_slices_are_not_fitted(tmp_path):
    save(tmp_path, classic(VALUES, InversionTime=lambda f, s: 100 * ((f + s) % 4 + 1)))
    with pytest.raises(CestError, match="differ from slice to slice"):
        read_scan(tmp_path, quantity="t1")


def test_the_gap_is_named(tmp_path):
    save(tmp_path, classic(VALUES))[2, 1].unlink()
    with pytest.raises(CestError, match="acquisition 3 of slice 2 is missing"):
        read_scan(tmp_path)


def test_a_last_file_cut_anywhere_is_refused(tmp_path):
    last = save(tmp_path, classic(VALUES[:2, :1]))[1, 0]
    content = last.read_bytes()
    last.unlink()
    for length in range(0, len(content), 3):
        last.with_suffix(".dcm").write_bytes(content[:length])
        with pytest.raises(CestError, match="cut short"):
            read_scan(tmp_path)


def test_objects_that_are_no_images_are_passed_over(tmp_path):
    others = [image(VALUES[0, 0], uid, SeriesInstanceUID="1.5") for uid in NOT_IMAGES]
    for dataset in others:
        del dataset.Rows, dataset.Columns, dataset.PixelData
    del others[0].SeriesInstanceUID
    save(tmp_path, classic(VALUES), dict(enumerate(others)))
    np.testing.assert_array_equal(read_scan(tmp_path).frames, VALUES)


@given(changes=st.dictionaries(st.integers(132, 700), st.integers(0, 255), max_size=3))
def test_a_corrupted_header_gives_an_image_or_a_refusal(tmp_path_factory, changes):
    folder = tmp_path_factory.mktemp("corrupt")
    path = save(folder, classic(VALUES[:2, :2]))[0, 0]
    content = bytearray(path.read_bytes())
    for at, byte in changes.items():
        content[at % len(content)] = byte
    path.write_bytes(content)
    try:
        assert read_scan(folder).frames.shape == (2, 2, 6, 5)
    except CestError as refusal:
        assert str(folder) in str(refusal)


def test_one_run_under_two_uids_is_joined_on_request(tmp_path):
    later = classic(VALUES[1::2], AcquisitionNumber=lambda frame, _: 2 * frame + 2)
    save(tmp_path, classic(VALUES[::2], AcquisitionNumber=lambda frame, _: 2 * frame + 1), later)
    with pytest.raises(CestError, match=r"join them: .*#1\.1\+1\.2"):
        read_scan(tmp_path)
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#1.1+1.2").frames, VALUES)


def test_a_series_per_offset_is_joined_in_the_order_given(tmp_path):
    for frame in range(4):
        save(tmp_path / str(frame), classic(VALUES[frame : frame + 1], number=frame + 8))
    with pytest.raises(CestError, match=r"#8\+9\+10\+11"):
        read_scan(tmp_path)
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#11 + 08+9").frames, VALUES[[3, 0, 1]])


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"step_mm": 5}, "one grid"),
        ({"orientation": (0, 1, 0, 0, 0, -1)}, "different planes"),
        ({"PatientID": "subject-2"}, "different examinations"),
    ],
)
def test_series_that_do_not_belong_together_are_not_joined(tmp_path, other, cause):
    save(tmp_path, classic(VALUES), classic(VALUES, number=2, **other))
    with pytest.raises(CestError, match=cause):
        read_scan(f"{tmp_path}#1+2")


@pytest.mark.parametrize(("selector", "cause"), [("9", "no series “9”"), ("1+1", "twice")])
def test_bad_selectors(tmp_path, selector, cause):
    save(tmp_path, classic(VALUES))
    with pytest.raises(CestError, match=cause):
        read_scan(f"{tmp_path}#{selector}")


def test_magnitude_is_taken_from_among_phase_derived_and_stray_files(tmp_path):
    other = stored_values(seed=1)
    derived = classic(other[:1], number=3, ImageType=["DERIVED", "SECONDARY"])
    phase = classic(other, ImageType=["ORIGINAL", "PRIMARY", "P"])
    paths = save(
        tmp_path, classic(VALUES), derived, {0: image(other[0, 0], SeriesNumber=99)}, phase
    )
    for name in ("notes.txt", "Thumbs.db", "._1.dcm"):
        (tmp_path / name).write_text("stray")
    np.testing.assert_array_equal(read_scan(tmp_path).frames, VALUES)
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#1.phase").frames, other)
    np.testing.assert_array_equal(read_scan(paths[2, 1]).frames, other)


def test_echoes_are_never_mixed_with_offsets(tmp_path):
    second = classic(VALUES * 2, EchoTime=5, SeriesInstanceUID="1.9")
    save(tmp_path, classic(VALUES, SeriesInstanceUID="1.9"), second)
    with pytest.raises(CestError, match=r"#1\.1"):
        read_scan(f"{tmp_path}#1")
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#1.2").frames, VALUES * 2)


@pytest.mark.parametrize(
    ("element", "name", "method", "scale"),
    [
        ("InversionTime", "ir", "inversion", 1e-3),
        ("InversionTime", "T1_MOLLI", "look-locker", 1e-3),
        ("RepetitionTime", "vtr", "saturation", 1e-3),
        ("FlipAngle", "vfa", "flip-angle", 1),
    ],
)
def test_t1_series(tmp_path, element, name, method, scale):
    settings = np.array([20, 5, 40, 80])
    varying = {element: lambda frame, _: int(settings[frame])}
    save(tmp_path, classic(VALUES, SeriesDescription=name, **varying))
    relaxation = read_scan(tmp_path).relaxation
    assert relaxation.method == method
    np.testing.assert_allclose(relaxation.values, settings * scale)
    assert relaxation.tr_s == (0.004 if method == "flip-angle" else None)


def test_images_without_a_position_are_unoriented(tmp_path):
    save(tmp_path, classic(VALUES[:, :1], ImagePositionPatient=None))
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES[:, :1])
    assert (scan.geometry.oriented, scan.geometry.voxel_mm) == (False, (3, 1.5, 2))
    assert "no position" in scan.notes[0].text


@pytest.mark.parametrize(
    "elements",
    [
        {},
        {"AcquisitionNumber": 1},
        {"AcquisitionNumber": lambda f, s: 3 * f + s + 1, "SliceLocation": lambda _, s: 4 * s},
    ],
)
def test_slices_without_a_position_are_never_taken_for_frames(tmp_path, elements):
    save(tmp_path, classic(VALUES, ImagePositionPatient=None, **elements))
    with pytest.raises(CestError, match="slices cannot be told from frames"):
        read_scan(tmp_path)


def test_oversized_series_is_refused_from_its_header(tmp_path):
    save(tmp_path, classic(VALUES, Rows=60000, Columns=60000))
    with pytest.raises(CestError, match="limit"):
        read_scan(tmp_path)


def test_progress_rises_and_can_cancel(tmp_path):
    def cancel(fraction):
        raise Cancelled

    save(tmp_path, classic(VALUES))
    seen = []
    read_scan(tmp_path, progress=seen.append)
    assert seen == sorted(seen) and seen[-1] == 1
    with pytest.raises(Cancelled):
        read_scan(tmp_path, progress=cancel)


def test_recovery_times_come_from_a_list_that_fits(tmp_path):
    save(tmp_path, classic(VALUES))
    (tmp_path / "TREC.txt").write_bytes(b"100\r\n500\r\n1000\r\n4000\r\n")
    relaxation = read_scan(tmp_path).relaxation
    assert (relaxation.method, relaxation.values.tolist()) == ("saturation", [0.1, 0.5, 1, 4])
    (tmp_path / "TREC.txt").write_bytes(b"100\r\n500\r\n1000\r\n")
    assert read_scan(tmp_path).relaxation is None
