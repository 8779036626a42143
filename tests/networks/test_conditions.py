import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cest.data.acquisition import Protocol
from napari_cest.networks.conditions import Conditions

OFFSETS = np.linspace(-5, 5, 41)
PROTOCOL = Protocol(200, 1, 5)
OWN = Conditions.of(OFFSETS, PROTOCOL)


def known(low, high):
    return st.none() | st.floats(low, high)


@given(
    st.lists(st.floats(-100, 100), min_size=1, max_size=30, unique=True),
    st.builds(Protocol, known(2, 1200), known(0.01, 30), known(0.005, 30)),
    st.floats(1e-6, 2),
)
def test_the_conditions_made_for_a_scan_cover_it(offsets, protocol, noise_sd):
    offsets = np.sort(offsets)
    conditions = Conditions.of(offsets, protocol, noise_sd)
    assert not conditions.misfits(offsets, protocol, noise_sd)
    assert not conditions.assumptions(protocol, narrow_only=True)
    assert Conditions.from_json(json.loads(json.dumps(asdict(conditions)))) == conditions


@pytest.mark.parametrize(
    ("offsets", "protocol", "noise_sd", "words"),
    [
        (OFFSETS + 0.05, PROTOCOL, 0.01, "offsets"),
        (OFFSETS[5:], PROTOCOL, 0.01, "offsets"),
        (np.r_[OFFSETS, 6], PROTOCOL, 0.01, "offsets"),
        (OFFSETS, Protocol(300, 1, 5), 0.01, "frequency is 300, not 200 MHz"),
        (OFFSETS, Protocol(200, 0.5, 5), 0.01, "B1"),
        (OFFSETS, Protocol(200, 1, 2), 0.01, "saturation time"),
        (OFFSETS, PROTOCOL, 0.5, "noise"),
    ],
)
def test_each_misfit_is_named(offsets, protocol, noise_sd, words):
    (misfit,) = OWN.misfits(offsets, protocol, noise_sd)
    assert words in misfit


def test_a_frame_left_out_and_rounded_offsets_still_fit():
    assert OWN.rows_of(np.delete(OFFSETS, 7) + 0.004).tolist() == [*range(7), *range(8, 41)]


def test_scans_of_one_protocol_share_their_conditions():
    assert Conditions.of(OFFSETS, Protocol(200.02, 1, 5), 0.03) == OWN


def test_what_a_scan_leaves_unknown_is_an_assumption():
    assert OWN.assumptions(Protocol(200, tsat_s=5), narrow_only=True) == ["B1 1 µT"]
