import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_cest.data.errors import CestError
from napari_cest.io.load import load
from napari_cest.io.spectra_csv import read_spectra_csv


@pytest.mark.parametrize(
    "text",
    [
        "offset_ppm,a,b\n-3.5,0.5,1\n0,0,0.25\n3.5,0.75,1\n",
        "\ufeffRat 3\r\n\r\nppm;a;b\r\n−3,5;0,5;1\r\n0;0;0,25\r\n3,5;0,75;1\r\n;;\r\n",
        "ppm,1,2\n-3.5,0.5,1\n0,0,0.25\n3.5,0.75,1",
        "-3.5\t0.5\t1\r0\t0\t0.25\r3.5\t0.75\t1",
        ",ppm,a,b\n0,-3.5,0.5,1\n1,0,0,0.25\n2,3.5,0.75,1",
        "a,b,ppm,remark\n0.5,1,-3.5,fine\n0,0.25,0,\n0.75,1,3.5,fine",
        "Hz,ppm,a,b\n-1050,-3.5,0.5,1\n0,0,0,0.25\n1050,3.5,0.75,1",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "z.csv").write_bytes(text.encode())
    series = load(tmp_path / "z.csv")
    assert series.offsets_ppm.tolist() == [-3.5, 0, 3.5]
    assert series.values[:, 0, 0].tolist() == [[0.5, 1], [0, 0.25], [0.75, 1]]


def test_empty_cells_are_missing_values(tmp_path):
    (tmp_path / "z.csv").write_text("ppm,a,b\n1,,0.5\n2,0.5,0.5")
    scan = read_spectra_csv(tmp_path / "z.csv")
    assert np.isnan(scan.frames).ravel().tolist() == [True, False, False, False]
    assert scan.notes[-1].warning


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ppm\n1\n2", "not a table of spectra"),
        ("ppm,a,b\n1,0.5,0.5\n2,0.5", "line 3 has 2 cells"),
        ("ppm,a\n1,0.5\n2,#DIV/0!", "line 3: '#DIV/0!'"),
        ("ppm,a,b\nM0,900,800\n1,500,400\n2,600,500", "line 2: 'M0'.*far offset"),
        ("ppm,roi,z\n1,left,0.5\n2,left,0.6\n1,right,0.5\n2,right,0.6", "a column of its own"),
        ("pH,conc,-3,0,3\n6.2,20,9,1,8\n6.8,20,9,1,7\n7.4,20,9,1,6", "top row. Transpose"),
        ("ppm,-3,0,3\n1,9,1,8\n2,9,1,7", "top row. Transpose"),
        ("name,-3,0,3\nleft,9,1,8\nright,9,1,7", "Transpose"),
        ("-3,0,3\n9,1,8\n9,1,7", "transpose"),
        ("-300,2,3\n0.99,0.7,0.8\n0.98,0.6,0.7", "transpose"),
        ("pH,1,2,3\n6.2,5,7,8\n6.8,5,6,8\n7.4,5,7,9", "no column is headed as the offsets"),
        ("b0_ppm,a,b\n0.1,5,7\n0.2,5,6\n0.3,4,7", "no column is headed as the offsets"),
        ("minutes,a\n-3,1\n0,0\n3,2", "no column is headed as the offsets"),
        ("ppm,a,ppm,b\n-3,9,-2,9\n0,1,0,1\n3,8,2,8", "different offsets"),
        ("ppm,TR (ms),a\n-3,3000,9\n0,3000,1\n3,4000,8\n4,4000,9", "may be a power or a time"),
        ("roi,ppm,z\n1,1,0.5\n1,2,0.6\n2,1,0.5\n2,2,0.6", "a column of its own"),
    ],
)
def test_refusals(tmp_path, text, cause):
    (tmp_path / "z.csv").write_text(text)
    with pytest.raises(CestError, match=cause):
        read_spectra_csv(tmp_path / "z.csv")


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'019.,,;-e \t\n\n"a', "ppm", "hz"]), max_size=30).map("".join))
def test_any_text_gives_spectra_or_a_refusal(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzz.csv").write_text(text)
    try:
        scan = read_spectra_csv(path)
    except CestError as refusal:
        assert "fuzz.csv" in str(refusal)
    else:
        assert scan.frames.shape == (len(scan.offsets.values), *scan.geometry.shape)


def test_columns_give_unique_names_that_no_note_repeats(tmp_path):
    (tmp_path / "z.csv").write_text(
        "ppm,Smith,Smith,,2 µT,low power\n-3,9,9,9,9,9\n0,1,1,1,1,1\n3,8,8,8,8,8", encoding="utf-8"
    )
    scan = read_spectra_csv(tmp_path / "z.csv")
    assert scan.names == ("Smith", "Smith (2)", "column 4", "2 µT", "low power")
    assert not any("Smith" in note.text for note in scan.notes)


def test_powers_and_times_are_no_spectra(tmp_path):
    rows = "1,3,2000,9\n1,-3,2000,8\n2,3,2000,7\n2,-3,2000,6"
    (tmp_path / "z.csv").write_text(f"B1 (uT),ppm,Tsat (ms),tube\n{rows}")
    scan = read_spectra_csv(tmp_path / "z.csv")
    assert (scan.names, scan.frames.ravel().tolist()) == (("tube",), [9, 8, 7, 6])
    assert (scan.offsets.columns["b1_ut"].tolist(), scan.offsets.protocol.tsat_s) == (
        [1, 1, 2, 2],
        2,
    )


def test_real_tables(real_data):
    scan = read_spectra_csv(real_data / "quantitative/paracest-7t/25degC.csv")
    assert (scan.names[0], scan.frames.shape) == ("35uT", (161, 1, 1, 6))
    for name in (
        "lab-files/tables/TableofData_SatP3SatT3002.csv",
        "quantitative/iopamidol-7t/37C.csv",
        "quantitative/dge-mouse-curves/parenchyma_small_raw.csv",
    ):
        with pytest.raises(CestError, match=r"(?i)transpose"):
            read_spectra_csv(real_data / name)
