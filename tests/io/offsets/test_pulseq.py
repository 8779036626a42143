"""Sequences that pypulseq writes, and real ones, against what they are known to play."""

import numpy as np
import pypulseq as pp
import pytest

from napari_cest.data.acquisition import MHZ_PER_TESLA, Protocol
from napari_cest.data.errors import CestError
from napari_cest.io.offsets import read_offsets

OFFSETS = [-300, -3.5, 3.5]


def write(path, frames, *, spin_lock=False, **definitions):
    """A sequence with five block pulses of 20 ms, 5 ms apart, for each (ppm, µT, recovery)."""
    sequence = pp.Sequence()
    tip = [pp.make_block_pulse(0.5, duration=1e-3)] * spin_lock
    for ppm, b1_ut, recovery_s in frames:
        sequence.add_block(pp.make_delay(recovery_s))
        angle = 2 * np.pi * MHZ_PER_TESLA * b1_ut * 0.02
        pulse = pp.make_block_pulse(angle, duration=0.02, freq_offset=ppm * 128)
        pause = pp.make_delay(0.005 - 0.002 * spin_lock)
        for event in [*tip, pulse, *tip, pause] * 5:
            sequence.add_block(event)
        sequence.add_block(pp.make_adc(1, duration=1e-3))
    for name, value in {"offsets_ppm": OFFSETS, **definitions}.items():
        sequence.set_definition(name, value)
    sequence.write(str(path))
    return read_offsets(path)


def test_events_outrank_stale_definitions(about, tmp_path):
    frames = [(-300, 2, 12), (-3.5, 2, 3), (3.5, 2, 3)]
    found = write(tmp_path / "a.seq", frames, B1rms=3.7, Tsat=2, Trec=1)
    expected = (None, 2 * 0.8**0.5, 0.12, 5, 0.8, "block", 3)
    assert tuple(vars(found.protocol).values()) == about(expected, rel=1e-4)
    assert {k: v.tolist() for k, v in found.columns.items()} == {"recovery_s": [12, 3, 3]}


@pytest.mark.parametrize(
    "played",
    [
        [(ppm, b1) for b1 in (1, 2) for ppm in OFFSETS],
        [(ppm, b1) for ppm in OFFSETS for b1 in (1, 2)],
        list(zip(OFFSETS, (1, 3, 2), strict=True)),
    ],
)
def test_each_frame_gets_the_power_that_was_played(tmp_path, played):
    # As in the library's files, B1rms is that of the last power alone.
    frames = [(ppm, b1_ut, 3) for ppm, b1_ut in played]
    found = write(tmp_path / "a.seq", frames, B1pa=[1, 2], B1rms=1.789, num_meas=3)
    offsets_ppm, peaks_ut = np.transpose(played)
    assert (found.values.tolist(), found.protocol.b1_ut) == (offsets_ppm.tolist(), None)
    assert found.columns["b1_ut"] == pytest.approx(peaks_ut * 0.8**0.5, rel=1e-4)


def test_tip_pulses_are_no_saturation(about, tmp_path):
    frames = [(ppm, 2, 3) for ppm in OFFSETS]
    found = write(tmp_path / "a.seq", frames, spin_lock=True, tp=0.02, Trec=3)
    expected = (None, 2 * 0.8**0.5, 0.12, 5, 0.8, "spin-lock", 3)
    assert tuple(vars(found.protocol).values()) == about(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore:Loading older Pulseq")
def test_a_real_shaped_pulse_has_the_rms_that_pypulseq_finds(real_data):
    path = real_data / "bmsim/case_5/case_5_pypulseq_v140.seq"  # Its B1rms is 5 % too low.
    sequence = pp.Sequence()
    sequence.read(str(path))
    rms_ut = np.sqrt(np.mean(np.abs(sequence.get_block(2).rf.signal) ** 2)) / MHZ_PER_TESLA
    assert read_offsets(path).protocol.b1_ut == pytest.approx(rms_ut, rel=0.005)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("siemens-phantom/aptw.seq", (1.9962, 1.975, 36, 0.909, "sinc-gaussian", 3.5)),
        ("offset-lists/pulseq/APTw_3T_003*", (1.947, 0.834, 8, 0.948, "block", 3.5)),
        ("bmsim/case_1/*.seq", (2, 15, 1, 1, "block", 3.5)),
        ("bmsim/case_8/*.seq", (3.6635, 0.0101, 2, 0.98, "block", 3)),
    ],
)
def test_real_events_and_definitions_each_give_the_train(
    about, real_data, tmp_path, name, expected
):
    text = next(real_data.glob(name)).read_text()
    notes = ("B1", "Tsat", "Trec", "DCsat", "n_pulses", "td", "tp")
    events = "\n".join(line for line in text.splitlines() if not line.startswith(notes))
    for kept, tolerance in ((text, 1e-3), (events, 0.01)):
        (tmp_path / "a.seq").write_text(kept)
        protocol = read_offsets(tmp_path / "a.seq").protocol
        assert tuple(vars(protocol).values())[1:] == about(expected, rel=tolerance)


def defined(tmp_path, text):
    (tmp_path / "a.seq").write_text(f"[DEFINITIONS]\n{text}\n\n[BLOCKS]\n")
    return read_offsets(tmp_path / "a.seq")


def test_definitions_alone_in_any_letter_case(tmp_path):
    text = (
        "Offsets_PPM -300 1\nm0_offset -300\nb1RMS 2\nTP 0.1\nTD 0.1\nN_pulses 3\ntrec 3\nTREC_M0 9"
    )
    found = defined(tmp_path, text)
    assert found.protocol == Protocol(None, 2, 0.5, 3, 0.5, None, 3)
    assert found.columns["recovery_s"].tolist() == [9, 3]


@pytest.mark.parametrize("listed", ["-300 1 2", "1 2"])
def test_the_list_is_played_once_at_each_defined_power(tmp_path, listed):
    found = defined(tmp_path, f"offsets_ppm {listed}\nM0_offset -300\nnum_meas 3\nB1rms 0.5 1")
    assert (found.values.tolist(), found.omits_s0) == ([-300, 1, 2] * 2, False)
    assert found.columns["b1_ut"].tolist() == [0.5] * 3 + [1] * 3


def test_powers_that_cannot_be_assigned_are_refused(tmp_path):
    with pytest.raises(CestError, match="which frame has which"):
        defined(tmp_path, "offsets_ppm -300 1 2\nB1pa 1 2\nB1rms 1.7")
