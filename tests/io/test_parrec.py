import shutil
from pathlib import Path

import nibabel
import numpy as np
import pytest

from napari_cest.data.errors import CestError
from napari_cest.io.listing import list_scans
from napari_cest.io.parrec import read_parrec

SAMPLES = Path(nibabel.__file__).parent / "tests" / "data"


def table(par):
    lines = par.read_text().splitlines()
    return np.loadtxt([line for line in lines if line.strip()[:1].isdigit()])


def test_every_image_gets_its_own_floating_point_scale():
    scan = read_parrec(SAMPLES / "phantom_varscale.REC")
    stored = np.fromfile(SAMPLES / "phantom_varscale.REC", "<u2").reshape(-1, 64, 64)
    for row in table(SAMPLES / "phantom_varscale.PAR"):
        position, dynamic, index = row[[0, 2, 6]].astype(int)
        intercept, slope, scale = row[11:14]
        expected = (stored[index] * slope + intercept) / (slope * scale)
        np.testing.assert_allclose(scan.frames[dynamic - 1, position - 1], expected, rtol=1e-5)


def test_geometry_follows_the_header():
    geometry = read_parrec(SAMPLES / "phantom_EPI_asc_CLEAR_2_1.PAR").geometry
    assert geometry.voxel_mm == pytest.approx((8, 3.75, 3.75))
    centre = geometry.affine @ [4, 31.5, 31.5, 1]
    np.testing.assert_allclose(centre[:3], [16.032, -2.508, 30.339], atol=1e-3)


def test_magnitude_is_taken_from_several_types(tmp_path):
    par = Path(shutil.copy(SAMPLES / "T1_3echo_mag_real_imag_phase.PAR", tmp_path / "a.par"))
    rows = table(par)
    pixels = int(rows[0, 9] * rows[0, 10])
    np.repeat(np.where(rows[:, 4] == 0, 0, 999).astype("<u2"), pixels).tofile(tmp_path / "a.REC")
    scan = read_parrec(par)
    assert len(scan.frames) == 1  # the first echo
    assert not scan.frames.any()
    assert "magnitude" in scan.notes[0].text


def test_times_and_position():
    scan = read_parrec(SAMPLES / "phantom_EPI_asc_CLEAR_2_1.PAR")
    assert scan.time_s.tolist() == [0, 2, 4]
    assert "Head First Supine" in scan.notes[0].text


def field_map(tmp_path, codes="3 4", scaling="-500.00000   0.24420 4.09500e+000", name="fieldmap"):
    """A real header of a magnitude and a map. The stored value of the map is 3000."""
    text = (SAMPLES / "fieldmap.PAR").read_text().replace("WIP fieldmap", name)
    text = text.replace("-500.00000   0.24420 4.09500e+000", scaling)
    par = tmp_path / "a.PAR"
    par.write_text(text.replace("  1 3 4 ", f"  1 {codes} "))
    np.repeat(np.array([70, 3000], "<u2"), 10 * 80 * 80).tofile(tmp_path / "a.REC")
    return par


@pytest.mark.parametrize(
    ("changes", "quantity", "role", "value", "unit"),
    [
        ({}, "b0", "b0-map", 232.6, "Hz"),
        ({"codes": "18 5"}, "b0", "b0-map", 232.6, "Hz"),
        ({"codes": "6 5", "scaling": "0 0.5 0.002"}, "t1", "t1", 1500, ""),
        ({"codes": "0 8", "scaling": "0 0.03 7", "name": "B1map"}, "b1", "b1-map", 90, ""),
    ],
)
def test_maps_are_picked_in_displayed_values(tmp_path, changes, quantity, role, value, unit):
    scan = read_parrec(field_map(tmp_path, **changes), quantity=quantity)
    assert (scan.frames.shape, scan.unit) == ((1, 10, 80, 80), unit)
    np.testing.assert_allclose(scan.frames, value, rtol=1e-5)
    assert [entry.role for entry in list_scans(tmp_path)] == [role]


def test_phase_is_no_b0_map(tmp_path):
    with pytest.raises(CestError, match="only magnitude, phase"):
        read_parrec(field_map(tmp_path, "3 2", "-3142 1.53455 651.74"), quantity="b0")


def test_incomplete_scans_are_refused(tmp_path):
    with pytest.raises(CestError, match="cut short"):
        read_parrec(SAMPLES / "phantom_truncated.PAR")
    par = Path(shutil.copy(SAMPLES / "phantom_varscale.PAR", tmp_path))
    with pytest.raises(CestError, match=r"no \.REC file"):
        read_parrec(par)
    par.with_suffix(".REC").write_bytes(bytes(1000))
    with pytest.raises(CestError, match="incomplete"):
        read_parrec(par)
