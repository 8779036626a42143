import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.io.offsets import read_offsets
from napari_cest.io.offsets.text import parse_offsets
from napari_cest.io.offsets.units import to_ppm

OFFSETS = [-300, -1.5, 0, 1.5]


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        ("-300, -1.5:1.5:1.5", None),
        ("-300,-1.5 : 1.5 : 1.5 ppm", "ppm"),
        ("-300 ppm, -1.5 ppm, 0 ppm, +1.5 ppm", "ppm"),
        ("-300 -1.5 0 1.5 Hz", "hz"),
        ("−300; −1,5; 0; 1,5", None),
        ("-300 -1,5 0 1,5", None),
        ("-300\t-1,5\t0\t1,5", None),
        ('"-300","-1,5","0","1,5"', None),
        ("-3e2,-1.5,-0,1.5,", None),
        ("offsets_ppm = [-300 -1.5 0 1.5];", "ppm"),
        ("(-300, -1.5, 0, 1.5)", None),
        ("Offset (ppm),-300,-1.5,0,1.5", "ppm"),
        ("-300\r-1.5\r0\r1.5", None),
        ("\ufeffoffset [Hz]\r\n-300\r\n-1,5\r\n0\r\n1,5\r\n\r\n", "hz"),
        ("3 T protocol, step 0.25 ppm\n2024-01-02\n\n-300\n-1.5\n0\n1.5", None),
        ("# in ppm\n-300  # S0\n-1.5\n0\n1.5", "ppm"),
        ("-300,\n-1.5,\n0,\n1.5,\n", None),
        ("-300 -1.5 0\n1.5", None),
        ("-300\n-1.5:1.5:1.5", None),
        ("1 -300\n2 -1.5\n3 0\n4 1.5", None),
        ("frame;offset_hz;ppm\n1;9;-300\n2;9;-1,5\n3;9;0\n4;9;1,5", "ppm"),
        ("sep=;\n;offset;kind\n;-300;S0\n;-1,5;NOE\n;0;\n;1,5;CEST\n;;", None),
        ("kind,offset_ppm\nS0,-300\nNOE,-1.5\nwater,0\nCEST,1.5", "ppm"),
        ("n  offset (ppm)\n7  -300\n8  -1.5\n9  0\n10  1.5", "ppm"),
    ],
)
def test_lists_as_people_write_them(text, unit):
    found = read_offsets(text)
    assert (found.values.tolist(), found.unit) == (OFFSETS, unit)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,5", "decimal comma"),
        ("1,5, 2,5", "decimal comma"),
        ("1,896\n2,864\n3,832", "decimal comma"),
        ("1.5 2,5", "decimal comma"),
        ("896\n1,024\n1,152", "thousands"),
        ("512\n640\n768\n896\n1.024", "thousands"),
        ("1\u202f500\n1\u202f600", "thousands"),
        ("ppm\n(300)\n(3.5)\n3.5", r"'\(300\)' is not a number"),
        ("-3OO\n1\n2", "'-3OO' is not a number"),
        ("ppm\nn/a\n1\n2", "'n/a' is not a number"),
        ("ppm\n#DIV/0!\n1\n2", "'#DIV/0!' is not a number"),
        ("S0, 1, 2", "far offset"),
        ("1\nnan\n2", "'nan' is not a number"),
        ("1, 1e999", "infinite"),
        ("-4:4", "first:step:last"),
        ("4:0.25:-4", "do not lead"),
        ("0:0:4", "do not lead"),
        ("-4:4:0.25", "do not lead"),
        ("0:1e-9:4", "limit of 10,000"),
        ("1:1:9000, 1:1:9000", "limit of 10,000"),
        ("1 ppm, 300 Hz", "all in ppm or all in Hz"),
        ("1, 2 kHz", "kHz"),
        ("5 2\n6 2\n9 2", "2 columns"),
        ("", "no list of numbers"),
        ("frame,offset_hz\n1,\n2,\n3,", "only numbers the frames"),
        ("lists/offset.txt", "does not exist"),
        ("offset.txt", "does not exist"),
    ],
)
def test_doubtful_text_is_refused_with_the_cause(text, cause):
    with pytest.raises(CestError, match=cause):
        read_offsets(text)


def test_ranges_hit_their_ends_and_zero_exactly():
    assert read_offsets("0.3:-0.1:-0.3").values.tolist() == [0.3, 0.2, 0.1, 0, -0.1, -0.2, -0.3]


def test_unit_in_the_file_name_counts_and_is_stated(tmp_path):
    for name, unit in [("offsets_Hz", "hz"), ("list_300MHz", None), ("amide_3.5ppm", None)]:
        (path := tmp_path / f"{name}.txt").write_text("1\n2\n")
        found = read_offsets(str(path))
        assert found.unit == unit
        assert ("unit from its name" in found.source) == bool(unit)


@pytest.mark.parametrize(
    "start", ["–".encode("mac_roman"), "–".encode("cp1252"), "\uff0d".encode("gbk")]
)
def test_a_garbled_first_number_is_not_taken_for_a_title(tmp_path, start):
    (path := tmp_path / "list.txt").write_bytes(start + b"1\n1\n2  # \xb5T\n")
    with pytest.raises(CestError, match="line 1"):
        read_offsets(path)


@pytest.mark.parametrize("values", [[], [[1, 2], [3, 4]], [1, [2]], [1, np.nan], ["a"], None])
def test_bad_sequences_are_refused(values):
    with pytest.raises(CestError):
        read_offsets(values)


@settings(max_examples=300)
@given(
    st.lists(st.integers(-40000, 40000), min_size=3, max_size=12),
    st.sampled_from([", ", ",", ";", "; ", " ", "\t", "\n", "\r\n", "\r"]),
    st.sampled_from(".,"),
    st.sampled_from("-−"),
    st.sampled_from(["", "\ufeff", "offset\n", "My list\n\n"]),
)
def test_any_spelling_gives_the_same_numbers_or_a_refusal(hundredths, between, mark, minus, head):
    values = [number / 100 for number in hundredths]
    if between == mark:
        mark = "."
    text = between.join(f"{value:.2f}".replace(".", mark) for value in values)
    try:
        found = read_offsets(head + text.replace("-", minus))
    except CestError as refusal:
        assert mark == "," and "decimal" in str(refusal)
    else:
        assert found.values.tolist() == values


@settings(max_examples=500)
@given(st.text("0123456789.,;:-+e \t\n\"'[(#a", max_size=30) | st.text(max_size=30))
def test_any_text_gives_finite_numbers_or_a_refusal(text):
    try:
        values = parse_offsets(text, "fuzz").values
    except CestError as refusal:
        assert str(refusal).startswith("fuzz")
    else:
        assert len(values) and np.isfinite(values).all()


@pytest.mark.parametrize(
    "text",
    [
        "offset_ppm,b1_ut,tsat_s,recovery_s,time_s\n-300,0,2,12,0\n3.5,1,2,3,30\n3.5,2.5,2,3,90",
        "Time (min);B1 (µT);Tsat [ms];Trec / ms;Offset (ppm)\r\n"
        "0;0;2000;12000;-300\r\n0,5;1;2000;3000;3,5\r\n1,5;2,5;2000;3000;3,5\r\n;;;;",
        "frame\tppm\tB1rms\tSatTime(ms)\tRecovery time in s\tt (s)\n"
        "1\t-300\t0\t2000\t12\t0\n2\t3.5\t1\t2000\t3\t30\n3\t3.5\t2.5\t2000\t3\t90",
        "Offset,B1,Tsat,Trec,Time\nppm,µT,s,s,s\n-300,0,2,12,0\n3.5,1,2,3,30\n3.5,2.5,2,3,90",
        "ppm,B1 (Hz),t_sat (s),TrecS,Time s\n-300,0,2,12,0\n3.5,42.5764,2,3,30\n3.5,106.441,2,3,90",
        "ppm,SatPower(μT),tsat_s,rec_s,time_s\n-300,0,2,12,0\n3.5,1,2,3,30\n3.5,2.5,2,3,90",
    ],
)
def test_tables_with_powers_and_times(text):
    found = parse_offsets(text, "table")
    assert (found.values.tolist(), found.unit) == ([-300, 3.5, 3.5], "ppm")
    assert found.protocol == Protocol(tsat_s=2, recovery_s=3)
    assert {name: column.tolist() for name, column in found.columns.items()} == {
        "b1_ut": [0, 1, 2.5],
        "recovery_s": [12, 3, 3],
        "time_s": [0, 30, 90],
    }


def test_a_range_in_a_table_takes_its_row_s_power():
    found = parse_offsets("ppm,b1_ut\n-300,\n-1:1:1,2\n-1:2:1,3", "table")
    np.testing.assert_array_equal(found.columns["b1_ut"], [np.nan, 2, 2, 2, 3, 3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ppm,Tsat\n1,5\n2,5", "unit of the column “Tsat”"),
        ("ppm,power\n1,1\n2,2", "unit of the column “power”"),
        ("ppm,B1\n1,85\n2,85", "unit of the column “B1”"),
        ("ppm,B1 peak (uT)\n1,1\n2,2", "may be a power or a time"),
        ("ppm,power (W)\n1,0.1\n2,0.2", "may be a power or a time"),
        ("ppm,TR\n1,3000\n2,4000", "may be a power or a time"),
        ("ppm,Leistung\n1,1\n2,1\n1,3\n2,3", "may be a power or a time"),
        ("ppm,tsat_s\n1,2000\n2,2000", "saturation time of frame 1 cannot be 2000"),
        ("ppm,b1_ut\n1,1\n2,high", "line 3: 'high'"),
        ("ppm,b1_ut,B1 (Hz)\n1,1,43\n2,1,43", "several columns"),
        ("offset_ppm,1,2,3\ntsat_s,2,2,4", "Transpose"),
        ("tsat_s;1;2", "none is named as the offsets"),
        ("x,b1_ut\n0,1\n1,1\n2,3", "none is named as the offsets"),
    ],
)
def test_a_possible_power_or_time_is_never_dropped(text, cause):
    with pytest.raises(CestError, match=cause):
        parse_offsets(text, "table")


def test_other_columns_are_named_as_unread():
    found = parse_offsets("ppm,TR (ms),signal,repeat\n1,9,5,1\n2,9,6,1\n1,9,7,2\n2,9,8,2", "table")
    assert found.source == "table (columns not read: “TR (ms)”, “signal”)"


@pytest.mark.parametrize(("text", "unit"), [("-900:100:900 ppm", None), ("-4:1:4", "hz")])
def test_a_unit_that_the_values_contradict_needs_an_override(text, unit):
    with pytest.raises(CestError, match=r"look like.*\(override: unit\)") as refusal:
        to_ppm(read_offsets(text), unit=unit, mhz=100)
    assert [answer.settings for answer in refusal.value.answers] == [{"override": "unit"}]
    ppm, _ = to_ppm(read_offsets(text), unit=unit, mhz=100, trusted=True)
    assert ppm.max() == (0.04 if unit else 900)


def test_an_unclear_unit_offers_both():
    offsets = read_offsets("-100:10:100")
    with pytest.raises(CestError) as refusal:
        to_ppm(offsets, unit=None, mhz=100)
    answers = refusal.value.answers
    assert [to_ppm(offsets, mhz=100, **answer.settings)[0].max() for answer in answers] == [100, 1]
