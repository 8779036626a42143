import shutil

import numpy as np
import pytest
from scanner_files import write_bruker
from synthetic import placed

from napari_cest.data.errors import CestError
from napari_cest.io.bruker import describe_bruker, read_bruker
from napari_cest.io.load import load


def counting(*shape):
    return np.arange(np.prod(shape)).reshape(shape)


def test_raw_scan_equals_its_dicom_export(real_data):
    scan = real_data / "bruker-mouse-tumour/4"
    raw, exported = load(scan), load(scan / "pdata/1/dicom")
    np.testing.assert_allclose(raw.values, exported.values, rtol=1e-5)
    np.testing.assert_allclose(raw.geometry.affine, exported.geometry.affine, atol=1e-5)
    np.testing.assert_allclose(raw.offsets_ppm, exported.offsets_ppm)
    np.testing.assert_allclose(raw.offsets_ppm.reshape(4, 44)[:, :3], -100, atol=0.01)
    assert (raw.protocol.b1_ut, raw.protocol.tsat_s) == (3.5, 6)
    assert describe_bruker(scan) == ("cestFISP_PRE_INJ (E4)", (1, 64, 64), 176)
    for part in ("pdata/1", "pdata/1/2dseq"):
        np.testing.assert_array_equal(load(scan / part).values, raw.values)


def test_anatomy_lies_under_the_cest_scan(real_data):
    cest = read_bruker(real_data / "bruker-mouse-tumour/4")
    anatomy = np.nan_to_num(placed(real_data / "bruker-mouse-tumour/3", cest.geometry)[0])

    def overlap(image):
        return np.corrcoef(np.sqrt(image).ravel(), np.sqrt(cest.frames[0, 0]).ravel())[0, 1]

    moved = [np.roll(anatomy, step, axis) for step in (-2, 2) for axis in (0, 1)]
    assert overlap(anatomy) > max(
        map(overlap, [*moved, anatomy.T, anatomy[::-1], anatomy[:, ::-1]])
    )


def test_a_folder_with_only_the_dicom_export_opens(real_data, tmp_path):
    source = real_data / "bruker-mouse-tumour/3"
    shutil.copytree(source, tmp_path / "3", ignore=shutil.ignore_patterns("2dseq"))
    np.testing.assert_allclose(read_bruker(tmp_path / "3").frames, read_bruker(source).frames, 1e-5)


def test_each_frame_has_its_own_slope_and_slices_their_place(tmp_path):
    stored, slopes = counting(3, 2, 3, 4), [1, 2, 3, 4, 5, 6]
    groups = [(2, "SLICE"), (3, "CYCLE")]
    write_bruker(tmp_path, stored, groups, slice_mm=(7, 4), VisuCoreDataSlope=slopes)
    scan = read_bruker(tmp_path)
    np.testing.assert_array_equal(scan.frames, stored * np.reshape(slopes, (3, 2, 1, 1)))
    np.testing.assert_allclose(scan.geometry.affine @ [1, 2, 3, 1], [-6.5, -7, 4, 1])
    assert describe_bruker(tmp_path)[1:] == ((2, 3, 4), 3)


def test_transposed_frames_are_turned_back(tmp_path):
    truth = counting(2, 1, 3, 4)
    write_bruker(tmp_path, truth.swapaxes(2, 3), [(2, "CYCLE")], VisuCoreTransposition=[1, 1])
    np.testing.assert_array_equal(read_bruker(tmp_path).frames, truth)


def test_parallel_packages_of_one_slice_make_a_stack(tmp_path):
    packages = ["(0, 1)", "(1, 1)", "(2, 1)"]
    stored, groups = counting(3, 3, 4), [(3, "SLICE")]
    write_bruker(tmp_path, stored, groups, slice_mm=(0, 3, 6), VisuCoreSlicePacksSlices=packages)
    assert read_bruker(tmp_path).geometry.voxel_mm == (3, 0.5, 0.5)


def test_3d_volumes(tmp_path):
    stored = counting(5, 2, 3, 4)
    scan = read_bruker(write_bruker(tmp_path, stored, [(5, "CYCLE")], size=(4, 3, 2)))
    np.testing.assert_array_equal(scan.frames, stored)
    assert scan.geometry.voxel_mm == (0.5, 0.5, 0.5)


def test_variable_tr_takes_the_first_echo(tmp_path):
    stored = counting(3, 2, 3, 4)
    groups = [(2, "ECHO"), (3, "MOVIE")]
    scan = read_bruker(
        write_bruker(tmp_path, stored, groups, VisuAcqRepetitionTime=[4000, 900, 200])
    )
    np.testing.assert_array_equal(scan.frames, stored[:, :1])
    assert (scan.relaxation.method, scan.relaxation.values.tolist()) == (
        "saturation",
        [4, 0.9, 0.2],
    )


@pytest.mark.parametrize(("echo_ms", "frames"), [([5, 10, 15], 1), ([5, 5, 5], 3)])
def test_echoes_are_frames_only_at_one_echo_time(tmp_path, echo_ms, frames):
    """Given as S0, later echoes would be averaged into it."""
    stored = counting(3, 1, 3, 4)
    scan = read_bruker(write_bruker(tmp_path, stored, [(3, "ECHO")], VisuAcqEchoTime=echo_ms))
    np.testing.assert_array_equal(scan.frames, stored[:frames])


def test_coil_elements_are_not_taken_for_frames(tmp_path):
    write_bruker(tmp_path, counting(3, 2, 3, 4), [(2, "COIL"), (3, "CYCLE")])
    with pytest.raises(CestError, match="each coil element"):
        read_bruker(tmp_path)


@pytest.mark.parametrize("position", ["Head_Prone", "Head_Supine"])
def test_the_position_is_named_and_not_applied_twice(tmp_path, position):
    """ParaVision states the orientation in the subject's axes, whose first points left."""
    subject = {"VisuSubjectPosition": position, "VisuSubjectType": "Quadruped"}
    scan = read_bruker(write_bruker(tmp_path, counting(2, 3, 4), [(2, "CYCLE")], **subject))
    (note,) = scan.notes
    assert f"{position}, Quadruped" in note.text and "(swap_sides)" in note.text
    assert scan.geometry.affine[0, 2] < 0


def test_complex_inversion_series(tmp_path):
    stored = counting(2, 2, 1, 3, 4)
    groups = [(2, "MOVIE"), (2, "COMPLEX")]
    scan = read_bruker(write_bruker(tmp_path, stored, groups, VisuAcqInversionTime=[50, 900]))
    np.testing.assert_allclose(scan.frames, np.hypot(*stored), rtol=1e-6)
    assert (scan.relaxation.method, scan.relaxation.values.tolist()) == ("inversion", [0.05, 0.9])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"VisuCoreSize": [4, 4]}, "cut short, damaged"),
        ({"VisuCoreExtent": [0, 0]}, "cut short, damaged"),
        ({"VisuCoreSize": [40000, 40000]}, "limit"),
        ({"VisuCoreDimDesc": ["spectroscopic", "spatial"]}, "spectroscopy"),
        ({"slice_mm": (0, 1, 5)}, "evenly spaced"),
        (
            {"VisuCoreOrientation": "( 3, 9 )\n" + "1 0 0 0 1 0 0 0 1 " * 2 + "0 1 0 0 0 1 1 0 0"},
            "parallel",
        ),
    ],
)
def test_unusable_scans_are_refused(tmp_path, changes, cause):
    write_bruker(tmp_path, counting(3, 3, 4), [(3, "SLICE")], **{"slice_mm": (0, 1, 2)} | changes)
    with pytest.raises(CestError, match=cause):
        read_bruker(tmp_path)


def test_missing_parts_are_named(tmp_path):
    write_bruker(tmp_path, counting(2, 3, 4), [(2, "CYCLE")])
    with pytest.raises(CestError, match="no reconstruction “2”"):
        read_bruker(tmp_path, "2")
    (tmp_path / "pdata/1/visu_pars").unlink()
    with pytest.raises(CestError, match="lacks visu_pars"):
        read_bruker(tmp_path)
