import re

import numpy as np
import pytest

from napari_cest.data.acquisition import Protocol
from napari_cest.io.offsets.bruker import Parameters, bruker_offsets, bruker_protocol

BLOCK = "(1000, 1.28, 15328, No, 3, 1280, 1, 1, 0, 50, 0.02, <bp.exc>)"
GAUSS = "(25, 109.6, {}, No, 3, 2740, 0.418, 0.2987, 0, 50, 0.7, <gauss.exc>)"
S0_HZ = -300 * 400


def scan(folder, frame_count=0, **parameters):
    def text(value):
        is_array = isinstance(value, list)
        return f"( {len(value)} )\n{' '.join(map(str, value))}" if is_array else value

    files = {"method": {"PVM_FrqWork": [400, 0], **parameters}, "acqp": {"NR": frame_count}}
    for name, content in files.items():
        lines = [f"##${key}={text(value)}" for key, value in content.items()]
        (folder / name).write_text("\n".join(["##TITLE=t\n##JCAMPDX=4.24", *lines, "##END=\n"]))
    return folder


def sat_trans(**parameters):
    defaults = {"OnOff": "On", "Pulse": BLOCK, "PulseAmpl_uT": 1, "NPulses": 1}
    return {f"PVM_SatTrans{name}": value for name, value in (defaults | parameters).items()}


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"FreqUnit": "unit_hz", "FreqValues": [-800, 800]}, ([-800, 800], "hz")),
        ({"FreqUnit": "unit_ppm", "FreqValues": [-2, 2]}, ([-2, 2], "ppm")),
        ({"FreqUnit": "unit_ppm", "FreqValues": [1, 9], "FL": [-800, 800]}, ([-800, 800], "hz")),
        ({"FreqValues": [1, 9], "FL": [1500]}, None),
        ({"OnOff": "Off", "FL": [-800, 800]}, None),
    ],
)
def test_pv360_list_and_unit(tmp_path, parameters, expected):
    found = bruker_offsets(scan(tmp_path, **sat_trans(**parameters)))
    assert (found and (found.values.tolist(), found.unit)) == expected


@pytest.mark.parametrize(
    ("played", "frame_count", "expected", "inferred"),
    [
        ([-800, 800], 3, [S0_HZ, -800, 800], False),
        ([-800, 800], 9, [S0_HZ, -800, 800], False),
        ([-800, 800], 5, [S0_HZ, -800, 800, -800, 800], False),
        ([0, -800, 800], 3, [S0_HZ, -800, 800], False),
        ([0, -800, 800], 6, [S0_HZ, -800, 800, 0, -800, 800], True),
    ],
)
def test_pv360_reference_scan(tmp_path, played, frame_count, expected, inferred):
    parameters = sat_trans(RefScan="On", FreqValues=[-2, 2], FL=played)
    found = bruker_offsets(scan(tmp_path, frame_count, **parameters))
    assert (found.values.tolist(), found.inferred) == (expected, inferred)


def test_pv360_peak_becomes_the_rms_of_the_train(about, tmp_path):
    train = sat_trans(Pulse=GAUSS.format(480.7), PulseAmpl_uT=3, NPulses=20, InterPulseDelay=25)
    expected = (400, 1.16, 0.975, 20, 0.5, "gaussian", None)
    protocol = bruker_protocol(scan(tmp_path, **train))
    assert tuple(vars(protocol).values()) == about(expected, rel=1e-3)


def test_real_pv360_header(real_data, tmp_path):
    folder = real_data / "lab-files/pv360-headers"
    assert bruker_protocol(folder) == Protocol(pytest.approx(400.38, abs=0.1))
    text = (folder / "method").read_text()
    (tmp_path / "method").write_text(re.sub("SatTransOnOff=Off", "SatTransOnOff=On", text))
    # The reference power gives 90° in 1 ms, which takes 5.8717 µT. The pulse's power is its peak.
    method = Parameters(tmp_path / "method")
    peak_ut = 5.8717 * np.sqrt(
        method.first("PVM_SatTransPowerList") / method.first("PVM_RefPowCh1")
    )
    assert bruker_protocol(tmp_path).b1_ut == pytest.approx(peak_ut * 0.29872**0.5, rel=1e-3)


@pytest.mark.parametrize(
    ("pulse", "b1_ut"),
    [
        (GAUSS.format(480.7), 1.16),
        (GAUSS.format(1150), None),  # the flip angle shows that 3 µT is not its peak
        ("(25, 1, 1150, 26, 100, 0, 100, LIB_EXCITATION, <bp32.exc>, 1280, 1, 50, 1, a)", 2.121),
        ("(25, 1, 481, 26, 100, 0, 100, LIB_EXCITATION, <gauss.exc>, 2740, 0.4, 50, 1, a)", None),
    ],
)
def test_mag_trans_trains(about, tmp_path, pulse, b1_ut):
    module = {"OnOff": "On", "Pulse1": pulse, "Power": 3, "PulsNumb": 20, "InterDelay": 25}
    protocol = bruker_protocol(scan(tmp_path, **{f"PVM_MagTrans{k}": v for k, v in module.items()}))
    assert (protocol.b1_ut, protocol.tsat_s) == about((b1_ut, 0.975), rel=1e-3)


def test_a_fingerprinting_schedule_overrules_the_module(tmp_path):
    schedule = {"Fp_SatOffsetHz": [1200] * 3, "Fp_SatPows": [0, 2, 4], "Fp_SatDur": [3000] * 3}
    found = bruker_offsets(scan(tmp_path, **sat_trans(), **schedule, Fp_TRDels=[1, 1, 2]))
    assert found.protocol == bruker_protocol(tmp_path) == Protocol(400, None, 3, 1, 1, "block")
    columns = {name: column.tolist() for name, column in found.columns.items()}
    assert columns == {"b1_ut": [0, 2, 4], "recovery_s": [1, 1, 2]}
