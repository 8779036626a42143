"""The order and the times of frames, within a series and across the series of one run."""

import numpy as np
import pytest
from dicom_files import classic, save, stored_values, with_private, with_protocol

from napari_cest.data.errors import CestError
from napari_cest.io.listing import list_scans
from napari_cest.io.neighbours import b0_scan_beside
from napari_cest.io.scans import read_scan

VALUES = stored_values(6, 2)
SHUFFLED = np.random.default_rng(1).permutation(12).reshape(6, 2) + 1


def uncounted(instances, dynamics=None, **elements):
    """A Philips series whose frames have no counter."""
    datasets = classic(
        VALUES,
        Manufacturer="Philips",
        AcquisitionNumber=4,
        InstanceNumber=lambda *at: int(instances[at]),
        **elements,
    )
    creator = "Philips MR Imaging DD 001"
    if dynamics:
        with_private(datasets, 0x2005, creator, 0xA0, "FL", lambda frame, _: dynamics[frame])
    return with_private(datasets, 0x2005, creator, 0x0E, "FL", 1.0)


def run(numbers, *, values=VALUES, name="cest", counted=True, **elements):
    """A Siemens series for each volume."""
    return [
        with_protocol(
            classic(
                values[frame : frame + 1],
                number=number,
                SeriesDescription=name,
                AcquisitionNumber=frame + 1 if counted else 1,
                AcquisitionTime=f"1000{5 * frame:02}",
                **elements,
            ),
            f"lRepetitions = {len(values) - 1}",
            "sSliceArray.lSize = 2",
        )
        for frame, number in enumerate(numbers)
    ]


def test_philips_dynamic_time_outranks_instance_numbers(tmp_path):
    save(tmp_path, uncounted(SHUFFLED, [0, 4, 8, 12, 16, 25]))
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES)
    assert scan.time_s.tolist() == [0, 4, 8, 12, 16, 25]


def test_offsets_in_place_of_times_do_not_order_the_frames(tmp_path):
    hz = [12777, -766, 766, -255, 255, 0]
    counted = np.arange(1, 13).reshape(2, 6).T
    save(tmp_path, uncounted(counted, hz, TriggerTime=lambda frame, _: 1000 * hz[frame]))
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES)
    assert scan.time_s is None


def test_instance_numbers_that_disagree_between_slices_are_refused(tmp_path):
    save(tmp_path, uncounted(SHUFFLED))
    with pytest.raises(CestError, match=r"order of the frames .* is unclear"):
        read_scan(tmp_path)


def test_slices_may_be_numbered_to_and_fro(tmp_path):
    numbers = np.arange(1, 13).reshape(6, 2)
    numbers[1::2] = numbers[1::2, ::-1]
    save(tmp_path, uncounted(numbers))
    np.testing.assert_array_equal(read_scan(tmp_path).frames, VALUES)


@pytest.mark.parametrize("date", [None, "19000101"])
def test_a_run_across_midnight_without_its_dates(tmp_path, date):
    times = ["235800", "235900", "235930.5", "000000", "000100", "000200"]
    save(tmp_path, uncounted(SHUFFLED, AcquisitionDate=date, AcquisitionTime=lambda f, _: times[f]))
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES)
    assert scan.time_s.tolist() == [0, 60, 90.5, 120, 180, 240]


@pytest.mark.parametrize("counted", [True, False])
def test_a_series_for_each_volume_reads_and_lists_as_one_scan(tmp_path, counted):
    save(tmp_path, *run([7003, 7001, 7002, 7006, 7005, 7004], counted=counted))
    scan = read_scan(tmp_path)
    np.testing.assert_array_equal(scan.frames, VALUES)
    assert scan.time_s.tolist() == [0, 5, 10, 15, 20, 25]
    assert not any(note.warning for note in scan.notes)
    (entry,) = list_scans(tmp_path)
    assert (entry.source, entry.frame_count, entry.role) == (str(tmp_path), 6, "cest")


def test_a_protocol_run_twice_gives_two_scans(tmp_path):
    again = stored_values(6, 2, seed=1)
    save(tmp_path, *run(range(7001, 7007)), *run(range(8001, 8007), values=again))
    with pytest.raises(CestError, match=r"holds 2 series: #7001-7006 .*#8001-8006"):
        read_scan(tmp_path)
    for entry, values in zip(list_scans(tmp_path), (VALUES, again), strict=True):
        np.testing.assert_array_equal(read_scan(entry.source).frames, values)


@pytest.mark.parametrize("lost", [0, 3, 5])
def test_a_run_that_lacks_a_volume_is_refused(tmp_path, lost):
    volumes = run(range(1, 7))
    save(tmp_path, *volumes[:lost], *volumes[lost + 1 :])
    with pytest.raises(CestError, match="5 of the 6 frames"):
        read_scan(tmp_path)


def test_the_middle_of_a_run_is_read_only_on_request(tmp_path):
    save(tmp_path, *run(range(1, 7))[2:4])
    with pytest.raises(CestError, match="starts at acquisition 3"):
        read_scan(tmp_path)
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#3+4").frames, VALUES[2:4])


def test_a_gap_is_never_filled_from_the_next_run(tmp_path):
    save(tmp_path, *run(range(1, 7))[2:], *run(range(11, 17)))
    assert [entry.source.rpartition("#")[2] for entry in list_scans(tmp_path)] == [
        "3+4+5+6",
        "11-16",
    ]


def test_a_b0_scan_saved_by_volume_is_found_beside_the_cest_scan(tmp_path):
    save(tmp_path / "cest", *run(range(1, 7)))
    save(tmp_path / "b0", *run(range(11, 17), name="WASSR"))
    assert b0_scan_beside(tmp_path / "cest").frame_count == 6
