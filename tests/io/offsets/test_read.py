import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.text import read_text
from napari_cest.io.ascconv import parse_ascconv
from napari_cest.io.offsets import read_offsets
from napari_cest.io.offsets.bruker import bruker_offsets
from napari_cest.io.offsets.siemens import siemens_offsets, siemens_protocol
from napari_cest.io.offsets.units import plausible_unit

# Count, first, last and unit of every real list.
REAL_LISTS = {
    "bruker-pv5/method": (44, 4800, -3600, "hz"),
    "hz-crlf/*Quick.txt": (22, 896, -704, "hz"),
    "hz-crlf/*user[569].txt": (57, 896, -896, "hz"),
    "hz-crlf/*user7.txt": (161, 10240, -10240, "hz"),
    "hz-crlf/*user8.txt": (29, -8960, 8960, "hz"),
    "hz-crlf/*200716.txt": (13, 128, -128, "hz"),
    "ppm-*/Shortened_WASSR.txt": (15, 1e5, 1e5, "ppm"),
    "ppm-*/multipleS0.txt": (49, 1e5, 1e5, "ppm"),
    "ppm-*/multipleS0_reduced.txt": (33, 1e5, 1e5, "ppm"),
    "pulseq/APTw*": (34, -300, 4, "ppm"),
    "pulseq/T2map*": (11, 0, 0, "ppm"),
    "pulseq/WASABI_3T*": (32, -300, 2, "ppm"),
    "pulseq/WASABI_7T*": (32, -300, 1.5, "ppm"),
    "siemens/*.INI": (56, -300, -300, "ppm"),
    "siemens/*816B*": (29, -740, 740, "hz"),
    "siemens/*816C*": (30, -36977, 739, "hz"),
    "siemens/*MP*APTw*": (29, -739, 739, "hz"),
    "siemens/*MP044_NOE*": (55, -12326, 12326, "hz"),
    "siemens/*MPI04_NOE*": (55, -12325, 12325, "hz"),
    "siemens/*SATREC*": (13, 0, 0, "hz"),
    "siemens/*WASAB*": (23, -221, 221, "hz"),
}


@pytest.mark.parametrize("pattern", REAL_LISTS)
def test_real_lists(real_data, pattern):
    paths = list((real_data / "offset-lists").glob(pattern))
    assert paths
    for path in paths:
        found = read_offsets(path)
        unit = found.unit or plausible_unit(found.values)
        assert (len(found.values), *found.values[[0, -1]], unit) == REAL_LISTS[pattern]
        assert found.omits_s0 == (path.suffix == ".pro" and "816C" not in path.name)


def test_real_protocol_without_a_list_says_so(real_data):
    with pytest.raises(CestError, match=r"no complete list.*\.INI"):
        read_offsets(real_data / "offset-lists/siemens/CEST_TRA_IMPI4_SlabSel_720nT.pro")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        # The Pulseq-CEST library gives the same APTw train an rms of 1.996 µT.
        (
            "siemens/gre_cest_MP044_APTw_001_FA7_fatsat.pro",
            (None, 1.996, 1.975, 36, 0.909, "gaussian", 2.4),
        ),
        ("siemens/gre_cest_MPI04_NOE_0.9uT.pro", (None, 0.76, 3.2184, 80, 0.506, "gaussian", 0)),
        ("siemens/gre_cest_MPI04_WASAB1.pro", (None, 3.7, 0.00512, 1, 1, "block", 2.5)),
        ("siemens/gre_cest_816B_APTw_001_FastTrec_3s.pro", (None, None, 1.975, 36, 0.909, None, 3)),
        ("siemens/CESTUSERGRE.INI", (None, 0.92, 3.0332, 120, 0.606, None, 1)),
        ("pulseq/WASABI_3T_001_3p7uT_1block_5ms.seq", (127.7292, 3.7, 0.005, 1, 1, "block", 3)),
        ("bruker-pv5/method", (300.2438, None, 5, 1, 1, "block", None)),
        ("../bruker-mouse-tumour/4", (300.319, 3.5, 6, 1, 1, "block", None)),
    ],
)
def test_real_saturation(about, real_data, name, expected):
    protocol = read_offsets(real_data / "offset-lists" / name).protocol
    assert tuple(vars(protocol).values()) == about(expected, rel=0.015)


def test_real_protocol_and_ini_file_of_one_scan_agree(real_data):
    folder = real_data / "offset-lists/siemens"
    header = siemens_protocol(parse_ascconv(read_text(folder / "CEST_TRA_IMPI4_SlabSel_720nT.pro")))
    listed = read_offsets(folder / "CESTUSER1GRE.INI")
    for name in ("b1_ut", "tsat_s", "duty_cycle", "recovery_s"):
        assert getattr(header, name) == pytest.approx(getattr(listed.protocol, name), rel=0.01)
    assert listed.columns["recovery_s"][:2].tolist() == [12, 1]


def test_ini_file_with_a_power_for_each_offset(tmp_path):
    entries = "Offset[0] = -300 0\nOffset[1] = 3.5 1\nOffset[2] = 3.5 2 # strong"
    (tmp_path / "a.ini").write_text(f"[Offsets]\nTotalOffsets = 3\n{entries}")
    found = read_offsets(tmp_path / "a.ini")
    assert (found.columns["b1_ut"].tolist(), found.protocol) == ([0, 1, 2], Protocol())


@pytest.mark.parametrize(
    "name",
    [
        "siemens/gre_cest_MP044_WASABI.pro",
        "siemens/CESTUSERGRE.INI",
        "pulseq/WASABI_7T_001_3p7uT_1block_5ms.seq",
        "bruker-pv5/method",
    ],
)
@given(cut=st.floats(0, 1), length=st.integers(0, 3000), junk=st.binary(max_size=4))
def test_damaged_files_give_numbers_or_a_refusal(
    real_data, tmp_path_factory, name, cut, length, junk
):
    original = real_data / "offset-lists" / name
    content = original.read_bytes()
    start = int(cut * len(content))
    path = tmp_path_factory.mktemp("damaged") / original.name
    path.write_bytes(content[:start] + junk + content[start + length :])
    try:
        assert np.isfinite(read_offsets(path).values).all()
    except CestError as refusal:
        assert path.name in str(refusal) or "Bruker" in str(refusal)


OLDER_DKFZ = {2: 1, 8: 50, 10: 50000, 11: 50, 13: 2, 14: 1000, 15: 10000}


def ascconv(sequence, integers=None, doubles=None, extra=""):
    lines = [f'tSequenceFileName\t = \t""%CustomerSeq%\\{sequence}""', extra]
    lines += [f"sWiPMemBlock.alFree[{i}] = {value}" for i, value in (integers or {}).items()]
    lines += [f"sWipMemBlock.adFree[{i}] = {value}" for i, value in (doubles or {}).items()]
    lines.append("sTXSPEC.asNucleusInfo[0].lFrequency = 123259473")
    return parse_ascconv("\n".join(["### ASCCONV BEGIN object=x ###", *lines]))


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        (ascconv("cest_rev1416", {8: 1, 10: 6}, {1: 2}), [-300, -2, -1, 0, 1, 2]),
        (ascconv("cest_rev1583", {7: 2, 9: 6}, {1: 2}), [-300, 2, -2, 1, -1, 0]),
        (ascconv("cest_rev1500", {8: 4, 10: 6}, {1: 3.5}), [-300, *[3.5] * 5]),
        (ascconv("cest_rev1494", {6: 1, 8: 6}, {0: 2, 1: 0.6}), [-300, -2, -1, 0, 1, 2]),
        (ascconv("gre_CEST_old", OLDER_DKFZ, {6: 2}), [-300, -2, 2, -1, 1, 0]),
        (ascconv("prep_cest", {}, {1: 2.8, 2: 3.2, 3: 0.2}), [2.8, -2.8, 3, -3, 3.2, -3.2]),
    ],
)
def test_generated_siemens_lists_ask_for_confirmation(protocol, expected):
    found = siemens_offsets(protocol, 6)
    assert (found.values.tolist(), found.unit, found.inferred) == (expected, "ppm", True)
    assert found.protocol.mhz == siemens_protocol(protocol).mhz == 123.259473


@pytest.mark.parametrize(
    "protocol",
    [
        ascconv("cest_rev1416", {8: 3, 10: 6}, {1: 2}),  # the list is in a file
        ascconv("cest_rev1416", {8: 1, 10: 7}, {1: 2}),  # a frame is missing
        ascconv("ep2d_bold", {13: 1}, {6: 2}),
        ascconv("pulseqcest_gre_hybrid", {13: 1}, {6: 2}),
        ascconv("cest_rev1600", {7: 1, 9: 6}, {1: 2.8, 2: 3.2, 3: 0.2}),  # an unknown revision
        ascconv("our_cest", {13: 1}, {6: 2}),  # two fields do not make the older layout
    ],
)
def test_siemens_protocols_without_a_list(protocol):
    assert siemens_offsets(protocol, 6) is None


def test_a_cut_siemens_list_is_refused():
    protocol = ascconv("gre_cest", extra='sWipMemBlock.tFree = "CESTOffsets=l:|-7|-6"')
    with pytest.raises(CestError, match="cut short"):
        siemens_offsets(protocol, 6)


@pytest.mark.parametrize(
    ("sequence", "integers", "doubles", "b1_ut", "shape"),
    [
        ("gre_cest_old", OLDER_DKFZ, {5: 1, 6: 2}, 0.84, "gaussian"),
        ("gre_cest_old", OLDER_DKFZ | {2: 3}, {5: 1, 6: 2}, 0.707, "block"),
        # A revision's code for the shape is unknown, so its mean B1 gives no rms.
        (
            "cest_rev1521",
            {6: 1, 7: 1, 9: 6, 10: 50, 11: 1, 12: 50000, 13: 50, 14: 1000, 15: 10000},
            {1: 2, 2: 1},
            None,
            None,
        ),
    ],
)
def test_dkfz_pulse_trains(about, sequence, integers, doubles, b1_ut, shape):
    found = siemens_offsets(ascconv(sequence, integers, doubles), 6)
    expected = (123.26, b1_ut, 4.95, 50, 0.5, shape, 1)
    assert tuple(vars(found.protocol).values()) == about(expected, rel=0.003)
    assert found.columns["recovery_s"].tolist() == [10, 1, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("method", "acqp", "expected"),
    [
        ("PVM_SatTransFreqValues=( 4 )\n@2*(-300) 1\n", "", None),
        (
            "PVM_SatTransFreqUnit=unit_ppm\n##$PVM_SatTransFreqValues=( 4 )\n@2*(-300) 1 \n2",
            "",
            ([-300, -300, 1, 2], "ppm", False),
        ),
        ("PVM_MagTransFL=( 2 )\n900 -900", "", ([900, -900], "hz", False)),
        *(
            (f"{name}=( 2 )\n9 -9", "", ([9, -9], "hz", False))
            for name in ("Cest_Offsets", "SatFreqList", "Fp_SatOffsetHz", "PVM_ppgFreqList1")
        ),
        ("Fp_SatOffset=( 2 )\n3 -3", "", ([3, -3], None, True)),
        ("SatFreqStart=1\n##$SatFreqEnd=-1\n##$SatFreqInc=1", "", ([1, 0, -1], "ppm", True)),
        ("A=1", "NR=3\n##$ACQ_O2_list=( 3 )\n9 0 -9", ([9, 0, -9], "hz", True)),
        ("A=1", "NR=6\n##$ACQ_O2_list=( 3 )\n9 0 -9", ()),
        ("CestArray=( 2 )\n9 x\n##$PVM_ppgFreqList1=( 2 )\n9 -9", "", ()),
        ("PVM_MagTransFL=( 1 )\n0", "", ()),
        ("PVM_MagTransOnOff=Off\n##$PVM_MagTransFL=( 2 )\n900 -900", "", ()),
    ],
)
def test_bruker_parameter_names(tmp_path, method, acqp, expected):
    for name, text in {"method": method, "acqp": acqp or "A=1"}.items():
        (tmp_path / name).write_text(f"##TITLE=t\n##JCAMPDX=4.24\n##${text}\n##END=\n")
    if expected is None:
        with pytest.raises(CestError, match="damaged"):
            bruker_offsets(tmp_path)
        return
    found = bruker_offsets(tmp_path)
    assert ((found.values.tolist(), found.unit, found.inferred) if found else ()) == expected
