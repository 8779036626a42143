"""A scanner's own maps, picked from among the images that are stored with them."""

import numpy as np
import pytest
from dicom_files import classic, enhanced, save, stored_values, with_private
from pydicom.dataset import Dataset
from scanner_files import write_bruker

from napari_cest.data.errors import CestError
from napari_cest.data.names import without_names
from napari_cest.io.listing import list_scans
from napari_cest.io.scans import read_scan

MAGNITUDE, MAP = stored_values(1), stored_values(1, seed=1)
SERIES = stored_values(4, seed=2)
FIT = ["signal intensity", "std dev of signal intensity", "T1 relaxation time"]
FIT += ["std dev of T1 relaxation time", "std dev of the fit"]


def typed(values, words, **elements):
    return classic(values, ImageType=words.split("/"), **elements)


def philips(values, words, **elements):
    shared = {"Manufacturer": "Philips", "SeriesInstanceUID": "1.5", "SeriesDescription": "B0map"}
    datasets = typed(values, f"ORIGINAL/PRIMARY/{words}", number=501, **shared, **elements)
    return with_private(datasets, 0x2005, "Philips MR Imaging DD 001", 0x0E, "FL", 7.0)


@pytest.mark.parametrize(
    ("words", "stated", "quantity", "unit", "role"),
    [
        ("B0 MAP/B0/UNSPECIFIED", "Hz", "b0", "Hz", "b0-map"),
        ("B0/B0/UNSPECIFIED", "", "b0", "Hz", "b0-map"),
        ("VELOCITY MAP/P/PCA", "Hz", "b0", "Hz", "b0-map"),
        ("M_B1/M/B1", "normalized", "b1", "%", "b1-map"),
        ("T1 MAP/T1/UNSPECIFIED", "ms", "t1", "ms", "t1"),
    ],
)
def test_philips_maps_with_their_magnitude(tmp_path, words, stated, quantity, unit, role):
    scaled = philips(MAP, words, RescaleSlope=0.5, RescaleIntercept=-3, RescaleType=stated)
    file = save(tmp_path, scaled, philips(MAGNITUDE, "M_FFE/M/FFE"))[0, 0]
    for source in (tmp_path, f"{tmp_path}#501", file):
        scan = read_scan(source, quantity=quantity)
        np.testing.assert_allclose(scan.frames, MAP * 0.5 - 3)
        assert scan.unit == unit
    assert [entry.role for entry in list_scans(tmp_path)] == [None, role]


def test_a_real_world_mapping_gives_scale_and_unit(tmp_path):
    code, mapping = Dataset(), Dataset()
    code.CodeValue = "[ppm]"
    mapping.update({"RealWorldValueSlope": 0.001, "RealWorldValueIntercept": -2.0})
    mapping.MeasurementUnitsCodeSequence = [code]
    datasets = enhanced(MAP, [5], ImageType=["DERIVED", "PRIMARY"])
    datasets[0].SharedFunctionalGroupsSequence[0].RealWorldValueMappingSequence = [mapping]
    save(tmp_path, datasets)
    scan = read_scan(tmp_path, quantity="b0")
    np.testing.assert_allclose(scan.frames, MAP * 0.001 - 2, atol=1e-6)
    assert scan.unit == "ppm"


@pytest.mark.parametrize(
    ("quantity", "words", "elements"),
    [
        ("b0", "ORIGINAL/PRIMARY/M", {"SeriesDescription": "gre_field_mapping"}),
        ("b0", "ORIGINAL/PRIMARY/P", {"SeriesDescription": "gre_field_mapping"}),
        ("b0", "DERIVED/PRIMARY/R2_STAR MAP", {"RescaleType": "Hz"}),
        ("b1", "ORIGINAL/PRIMARY/M", {"SeriesDescription": "tfl_b1map"}),
        ("b1", "DERIVED/PRIMARY/B1 MAP", {"RescaleType": "uT"}),
        ("b1", "DERIVED/PRIMARY/MTR MAP", {"RescaleType": "%"}),
        ("t1", "ORIGINAL/PRIMARY/M", {"SeriesDescription": "t1_map"}),
        ("t1", "DERIVED/PRIMARY/M/UNI", {"SeriesDescription": "t1_mp2rage_UNI"}),
        ("t1", "DERIVED/PRIMARY/T2 MAP", {"RescaleType": "ms"}),
        ("t1", "DERIVED/SECONDARY", {"SeriesDescription": "T1rho map"}),
    ],
)
def test_what_the_header_shows_to_be_something_else_is_refused(tmp_path, quantity, words, elements):
    save(tmp_path / "Doe", typed(MAP, words, **elements))
    with pytest.raises(CestError, match=f"holds no {quantity.upper()} map") as refusal:
        read_scan(tmp_path / "Doe", quantity=quantity)
    assert "Doe" not in without_names(str(refusal.value), {})


def test_an_unlabelled_image_is_taken_only_where_it_was_singled_out(tmp_path):
    save(tmp_path, classic(MAGNITUDE), typed(MAP, "DERIVED/SECONDARY", number=2))
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#2", quantity="b1").frames, MAP)
    with pytest.raises(CestError, match="no B1 map"):
        read_scan(tmp_path, quantity="b1")


def test_of_two_maps_neither_is_taken(tmp_path):
    save(tmp_path, *(typed(MAP, "DERIVED/PRIMARY/T1 MAP", number=n) for n in (4, 9)))
    with pytest.raises(CestError, match="#4 t1map, #9 t1map"):
        read_scan(tmp_path, quantity="t1")


@pytest.mark.parametrize("one_series", [True, False])
def test_a_t1_series_comes_whole_and_before_the_scanners_map(tmp_path, one_series):
    save(tmp_path, typed(MAP, "DERIVED/PRIMARY/T1 MAP", number=9))
    if one_series:
        save(tmp_path, classic(SERIES, InversionTime=lambda frame, _: 100 * (frame + 1)))
    else:
        save(tmp_path, *(classic(SERIES[[n]], number=n + 1, FlipAngle=n + 2) for n in range(4)))
    scan = read_scan(tmp_path, quantity="t1")
    np.testing.assert_array_equal(scan.frames, SERIES)
    assert len(scan.relaxation.values) == 4
    np.testing.assert_array_equal(read_scan(f"{tmp_path}#9", quantity="t1").frames, MAP)


def test_a_series_that_states_no_times_comes_whole(tmp_path):
    save(tmp_path, classic(SERIES))
    np.testing.assert_array_equal(read_scan(tmp_path, quantity="t1").frames, SERIES)


def test_siemens_flip_angle_map_is_relative_to_its_nominal_angle(tmp_path):
    at_72_degrees, words = np.full_like(MAP, 720), "DERIVED/PRIMARY/FLIP ANGLE MAP"
    save(tmp_path / "a", classic(MAGNITUDE), typed(at_72_degrees, words, number=2, FlipAngle=80))
    scan = read_scan(tmp_path / "a", quantity="b1")
    assert (scan.frames == 90).all() and scan.unit == "%"
    save(tmp_path / "b", typed(at_72_degrees, words, FlipAngle=8))  # that of the readout
    with pytest.raises(CestError, match="do not fit the 8°"):
        read_scan(tmp_path / "b", quantity="b1")


def test_ge_b1_map_comes_before_its_magnitude(tmp_path):
    values = np.concatenate([np.full_like(MAP, 165), MAGNITUDE])
    datasets = classic(values, Manufacturer="GE MEDICAL SYSTEMS", AcquisitionNumber=1, FlipAngle=15)
    save(tmp_path, with_private(datasets, 0x0019, "GEMS_ACQU_01", 0x9C, "LO", "2db1map"))
    scan = read_scan(tmp_path, quantity="b1")
    np.testing.assert_allclose(scan.frames, np.full(MAP.shape, 110), rtol=1e-6)
    np.testing.assert_array_equal(read_scan(tmp_path).frames, MAGNITUDE)


def texts(*values):
    return f"( {len(values)}, 65 )\n" + " ".join(f"<{value}>" for value in values)


def write_fit(folder, titles, *, number=2, slices_first=False, **changes):
    """Two slices of each parameter. Returns them as (parameter, slice, y, x)."""
    maps = np.arange(1, len(titles) * 24 + 1).reshape(-1, 2, 3, 4)
    groups = [(len(titles), "ISA"), (2, "SLICE")]
    stored, groups = (maps, groups[::-1]) if slices_first else (maps.swapaxes(0, 1), groups)
    changes |= {"VisuFGElemComment": texts(*titles)}
    write_bruker(folder, stored, groups, slice_mm=(0, 1), number=number, **changes)
    return maps


@pytest.mark.parametrize("slices_first", [True, False])
def test_bruker_t1_among_the_parameters_of_a_fit(tmp_path, slices_first):
    """As many repetition times as parameters must not make a series of them."""
    times = {"VisuAcqRepetitionTime": [200, 400, 800, 1600, 3200]}
    maps = write_fit(tmp_path, FIT, slices_first=slices_first, **times)
    scan = read_scan(f"{tmp_path}#2", quantity="t1")
    np.testing.assert_array_equal(scan.frames, maps[[2]])
    assert scan.relaxation is read_scan(tmp_path).relaxation is None
    with pytest.raises(CestError, match="no B0 map"):
        read_scan(tmp_path, quantity="b0")


def test_paravision_360_states_the_unit_and_which_fits_are_valid(tmp_path):
    titles = ["Signal Intensity", "σ of Signal Intensity", "T1 Relaxation Time"]
    titles += ["σ of T1 \nRelaxation Time", "Fit χ²", "Fit Valid"]
    stated = {
        "VisuCoreDataUnits": texts("", "", "ms", "ms", "", ""),
        "VisuCoreDataSlope": [1] * 11 + [0],  # no fit in the second slice is valid
    }
    maps = write_fit(tmp_path, titles, **stated)
    scan = read_scan(tmp_path, quantity="t1")
    np.testing.assert_array_equal(scan.frames[0, 0], maps[2, 0])
    assert np.isnan(scan.frames[0, 1]).all() and scan.unit == "ms"


def test_a_t2_fit_is_no_t1_map(tmp_path):
    write_fit(tmp_path, [title.replace("T1", "T2") for title in FIT])
    with pytest.raises(CestError, match="no T1 map"):
        read_scan(tmp_path, quantity="t1")


@pytest.mark.parametrize("fittable", [True, False])
def test_a_later_reconstruction_gives_t1_unless_the_first_can_be_fitted(tmp_path, fittable):
    stored = np.arange(36).reshape(3, 1, 3, 4)
    times = [200, 900, 4000] if fittable else [200]
    write_bruker(tmp_path / "5", stored, [(3, "MOVIE")], VisuAcqRepetitionTime=times)
    maps = write_fit(tmp_path / "5", FIT)
    expected = stored if fittable else maps[[2]]
    (entry,) = list_scans(tmp_path)
    assert (entry.role, entry.frame_count, *entry.shape) == ("t1", *expected.shape)
    for source in (tmp_path / "5", entry.source):
        np.testing.assert_array_equal(read_scan(source, quantity="t1").frames, expected)


def test_bruker_field_maps_go_by_their_unit(tmp_path):
    magnitude, field = np.arange(24).reshape(2, 1, 1, 3, 4)
    method = {"VisuAcqSequenceName": "( 65 )\n<Bruker:FieldMap>"}
    write_bruker(tmp_path, magnitude, [(1, "SLICE")], VisuCoreFrameType=["MAGNITUDE_IMAGE"])
    with pytest.raises(CestError, match="only #1 magnitude"):
        read_scan(tmp_path, quantity="b0")
    write_bruker(tmp_path, field, [(1, "SLICE")], number=2, VisuCoreDataUnits=texts("Hz"), **method)
    scan = read_scan(tmp_path, quantity="b0")
    np.testing.assert_array_equal(scan.frames, field)
    assert scan.unit == "Hz"


def test_a_bruker_b1_map_in_another_unit_is_refused(tmp_path):
    stated = {"VisuAcqSequenceName": "( 65 )\n<Bruker:B1Map>", "VisuCoreDataUnits": texts("W")}
    write_bruker(tmp_path, np.ones((3, 4)), [(1, "SLICE")], **stated)
    with pytest.raises(CestError, match="derived in W"):
        read_scan(tmp_path, quantity="b1")
