import json

import numpy as np
import pytest

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.io.offsets import protocol_json, read_offsets, read_sidecar, write_offsets


@pytest.fixture
def sidecar(tmp_path):
    def read(content):
        (tmp_path / "a.json").write_text(json.dumps(content), encoding="utf-8-sig")
        return read_sidecar(tmp_path / "a.json")

    return read


def test_saved_protocol_reads_back(tmp_path):
    protocol = Protocol(300.3, 1.0, 2.5, 25, 0.5, "gaussian", 3.0)
    write_offsets(tmp_path / "p.json", np.array([-300, 1 / 3]), protocol)
    found = read_offsets(tmp_path / "p.json")
    assert (found.values.tolist(), found.unit, found.protocol) == ([-300, 1 / 3], "ppm", protocol)
    assert json.loads((tmp_path / "p.json").read_text())["format_version"] == 1


def test_columns_read_back(sidecar):
    protocol = Protocol(300.3, tsat_s=2, recovery_s=3)
    columns = {"b1_ut": [np.nan, 1, 2], "recovery_s": [12, 3, 3], "time_s": [0, 5, 10]}
    content = protocol_json([-300, 3.5, 3.5], protocol, columns)
    assert content["b1_ut"] == [None, 1, 2]  # NaN is not JSON
    read, found = sidecar(content)
    assert read == found.protocol == protocol
    np.testing.assert_equal(found.columns, {k: np.array(v) for k, v in columns.items()})


@pytest.mark.parametrize(
    ("content", "unit"),
    [
        ({"offsets_hz": [1, 2]}, "hz"),
        ({"offsets_ppm": "1:1:2"}, "ppm"),
        ({"SaturationPulse": [{"FrequencyOffset": 1}, {"FrequencyOffset": 2}]}, "ppm"),
        ({"WipMemBlock": "CESTOffsets=l:|1|2|ENDCESTOffsets"}, "hz"),
        ([1, 2], None),
    ],
)
def test_json_forms(sidecar, content, unit):
    _, found = sidecar(content)
    assert (found.values.tolist(), found.unit, found.source) == ([1, 2], unit, "“a.json”")


@pytest.mark.parametrize(
    ("content", "protocol"),
    [
        ({"format_version": 1, "mhz": 300.3, "b1_ut": 2}, Protocol(300.3, 2)),
        ({"ImagingFrequency": 123.26, "WipMemBlock": "CESTOffsets=l:|-7|-6"}, Protocol(123.26)),
        ({"ImagingFrequency": [300.3]}, Protocol(300.3)),
        ({"MagneticFieldStrength": 3, "format_version": 9}, Protocol()),
    ],
)
def test_a_protocol_without_offsets(sidecar, content, protocol):
    assert sidecar(content) == (protocol, None)


@pytest.mark.parametrize(("first_hz", "omits_s0"), [(-36977, False), (-12326, True)])
def test_a_siemens_list_may_leave_out_s0(sidecar, first_hz, omits_s0):
    text = f"CESTOffsets=l:|{first_hz}|0|ENDCESTOffsets"
    assert sidecar({"ImagingFrequency": 123.26, "WipMemBlock": text})[1].omits_s0 == omits_s0


def test_a_sidecar_leads_to_the_sequence_that_was_played(sidecar, tmp_path):
    (tmp_path / "apt.seq").write_text("[DEFINITIONS]\noffsets_ppm 1 2\nFREQ 127.7\nB1rms 2")
    protocol, found = sidecar({"ImagingFrequency": 123.26, "WipMemBlock": "apt.seq, 1f"})
    assert (protocol, found.values.tolist()) == (Protocol(123.26, 2), [1, 2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"offsets_ppm": [1, 2], "format_version": 3}', "Update"),
        ('{"offsets_ppm": [1, 2], "mhz": 7}', "scanner frequency"),
        ('{"offsets_ppm": [1, 2], "b1_ut": [1, 2, 3]}', "3 values of b1_ut for 2 offsets"),
        ('{"offsets_ppm": [1, 2], "b1_ut": [1, "2"]}', "B1 of frame 2"),
        ('{"b1_ut": [1, 2]}', "b1_ut for each frame, but no offsets"),
        ('{"offsets_ppm": [1, null]}', "not a list of numbers"),
        ('{"SaturationPulse": [{}]}', "FrequencyOffset"),
        ('{"EchoTime": 1}', "no offsets"),
        ('{"offsets_ppm": [1,', "not valid JSON"),
    ],
)
def test_bad_json(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(CestError, match=cause):
        read_offsets(tmp_path / "a.json")
