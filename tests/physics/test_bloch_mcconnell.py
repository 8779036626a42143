from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from bmsim_cases import WHITE_MATTER, Case, bmsim_case
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from napari_cest.data.errors import CestError
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.physics.line_shapes import absorption_s
from napari_cest.physics.pulses import CONTINUOUS, PulseTrain
from napari_cest.physics.tissue import Pool, Tissue
from napari_cest.simulate.tissues import random_rat_brain, rat_brain

OFFSETS = np.array([-300, -10, -3.5, -0.4, -0.02, 0, 0.005, 0.1, 1.9, 3.6])


def equations(tissue, offset, mhz, b1_ut):
    """The equations written out block by block, with MT's Mz and the constant last."""
    w1 = 2 * np.pi * 42.5764 * b1_ut * tissue.relative_b1
    liquids = [Pool(0, 1, 0, tissue.t2_s, tissue.t1_s), *tissue.solutes]
    a = np.zeros((3 * len(liquids) + 2,) * 2)
    m = np.zeros(len(a))
    m[-1] = 1
    for i, p in enumerate(liquids):
        w = 2 * np.pi * mhz * (p.shift_ppm + tissue.b0_ppm - offset)
        own = slice(3 * i, 3 * i + 3)
        a[own, own] += [[-1 / p.t2_s, w, 0], [-w, -1 / p.t2_s, w1], [0, -w1, -1 / p.t1_s]]
        a[3 * i + 2, -1], m[3 * i + 2] = p.fraction / p.t1_s, p.fraction
        flow = np.zeros((3, len(a)))
        flow[:, :3] += np.eye(3) * p.fraction * p.exchange_per_s
        flow[:, own] -= np.eye(3) * p.exchange_per_s
        a[own] += flow
        a[:3] -= flow
    if p := tissue.mt:
        w = 2 * np.pi * mhz * (p.shift_ppm + tissue.b0_ppm - offset)
        a[-2, -2] = -1 / p.t1_s - w1**2 * absorption_s(tissue.mt_model, w, p.t2_s, mhz)
        a[-2, -1], m[-2] = p.fraction / p.t1_s, p.fraction
        flow = np.zeros(len(a))
        flow[[2, -2]] = p.fraction * p.exchange_per_s, -p.exchange_per_s
        a[-2] += flow
        a[2] -= flow
    return a, m


def propagate(tissue, offset, mhz, b1_ut, tsat_s, pulses=CONTINUOUS, delay_s=0, steps=1):
    free, m = equations(tissue, 0, mhz, 0)
    pulse_s, pause_s = pulses.timing_s(tsat_s)
    envelope = pulses.envelope(steps)
    off, on, reverse = (equations(tissue, offset, mhz, b * b1_ut)[0] for b in (0, 1, -1))
    b = envelope[:, None, None]
    rates = off + b * (on - reverse) / 2 + b**2 * ((on + reverse) / 2 - off)
    pulse = reduce(np.matmul, expm(rates * pulse_s / len(envelope))[::-1])
    for n in range(pulses.count):
        if n:
            m = expm(free * pause_s) @ m
            if pulses.spoiled:
                m[0:-2:3] = m[1:-2:3] = 0
        m = pulse @ m
    return (expm(free * delay_s) @ m)[2]


@pytest.mark.parametrize(
    ("b1_ut", "expected"),
    [(0.5, [0.9201, 0.7998, 0.8267, 0.8543]), (1.0, [0.7494, 0.5790, 0.5520, 0.6325])],
)
def test_rat_brain_has_its_reference_values(b1_ut, expected):
    z = z_spectra(rat_brain(), [-10, -3.5, 2, 3.5], mhz=200, b1_ut=b1_ut, tsat_s=5)
    assert z == pytest.approx(expected, abs=6e-5)
    assert 1 / rat_brain().observed_t1_s == pytest.approx(0.5934, abs=6e-5)


@given(
    t2_s=st.floats(0.02, 0.2),
    b0_ppm=st.floats(-0.3, 0.3),
    b1_ut=st.floats(0.01, 6),
    tsat_s=st.sampled_from([0.005, 0.5, 2, 5, 30]),
)
def test_agrees_with_the_matrix_exponential(t2_s, b0_ppm, b1_ut, tsat_s):
    tissue = rat_brain(t2_s=t2_s, b0_ppm=b0_ppm)
    z = z_spectra(tissue, OFFSETS, mhz=200, b1_ut=b1_ut, tsat_s=tsat_s)
    assert z == pytest.approx([propagate(tissue, x, 200, b1_ut, tsat_s) for x in OFFSETS], abs=2e-6)


def test_a_batch_may_mix_ringing_and_damped_tissues_without_mt():
    creatine = (Pool(1.9, 0.0005, 50, 0.1, 1.05),)
    t2_s = np.array([2.0, 0.05, 1.0])
    z = z_spectra(Tissue(3.0, t2_s, creatine), OFFSETS, mhz=127.7, b1_ut=2, tsat_s=2)
    expected = [
        [propagate(Tissue(3.0, t2, creatine), x, 127.7, 2, 2) for t2 in t2_s] for x in OFFSETS
    ]
    assert z == pytest.approx(np.array(expected), abs=2e-6)


def test_shifting_water_and_the_offsets_together_changes_nothing():
    settings = {"mhz": 200, "b1_ut": 1, "tsat_s": 5}
    shifted = z_spectra(rat_brain(b0_ppm=0.2), OFFSETS + 0.2, **settings)
    assert shifted == pytest.approx(z_spectra(rat_brain(), OFFSETS, **settings), abs=1e-9)


def test_chunks_keep_the_batch_in_order():
    tissue = random_rat_brain(2000, seed=1)
    few = z_spectra(tissue, OFFSETS[:2], mhz=200, b1_ut=1, tsat_s=5)
    assert z_spectra(tissue, OFFSETS, mhz=200, b1_ut=1, tsat_s=5)[:2] == pytest.approx(few)


@given(
    mt_model=st.sampled_from(["lorentzian", "gaussian", "super-lorentzian"]),
    amide_fraction=st.sampled_from([0, 0.002]),
    relative_b1=st.floats(0, 1.5),
    b0_ppm=st.floats(-0.3, 0.3),
    pulses=st.one_of(
        st.just(CONTINUOUS),
        st.builds(
            PulseTrain,
            count=st.integers(1, 20),
            duty_cycle=st.floats(0.2, 1),
            shape=st.sampled_from(["block", np.sinc(np.linspace(-2, 1, 40))]),
            spoiled=st.booleans(),
        ),
    ),
    tsat_s=st.sampled_from([0.02, 0.3, 4]),
    delay_s=st.sampled_from([0, 0.05]),
)
def test_trains_errors_and_delays_agree_with_stepwise_propagation(
    mt_model, amide_fraction, relative_b1, b0_ppm, pulses, tsat_s, delay_s
):
    tissue = rat_brain(amide_fraction=amide_fraction, b0_ppm=b0_ppm)
    tissue = replace(tissue, mt_model=mt_model, relative_b1=relative_b1)
    offsets = OFFSETS[2::3]
    z = z_spectra(tissue, offsets, mhz=200, b1_ut=2, tsat_s=tsat_s, pulses=pulses, delay_s=delay_s)
    expected = [propagate(tissue, x, 200, 2, tsat_s, pulses, delay_s) for x in offsets]
    assert z == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", ["gaussian", "sinc-gaussian"])
def test_a_named_shape_is_cut_finely_enough(shape):
    # At 3.2 ppm, 64 steps would put a sideband on water.
    offsets, pulses = [-10, -3.2, 0.05, 0.4, 3.2, 6.4], PulseTrain(20, 0.5, shape)
    z = z_spectra(rat_brain(), offsets, mhz=400, b1_ut=1.5, tsat_s=1.95, pulses=pulses)
    expected = [propagate(rat_brain(), x, 400, 1.5, 1.95, pulses, steps=2000) for x in offsets]
    assert z == pytest.approx(expected, abs=3e-4)


def test_a_tissue_is_the_same_alone_and_among_others():
    amide, relative_b1 = np.array([0.002, 0, 0.001]), np.array([[0.7], [1.3]])
    settings = {"mhz": 128, "b1_ut": 2, "tsat_s": 1, "pulses": PulseTrain(10, 0.5, "gaussian")}

    def simulate(amide, relative_b1):
        tissue = replace(rat_brain(amide_fraction=amide), relative_b1=relative_b1)
        return z_spectra(tissue, OFFSETS[1:], **settings)

    batch = simulate(amide, relative_b1)
    for row, column in np.ndindex(2, 3):
        alone = simulate(amide[column], relative_b1[row, 0])
        assert batch[:, row, column] == pytest.approx(alone, abs=3e-4)


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 7])
def test_reproduces_the_bmsim_challenge(real_data, number):
    table = np.loadtxt(real_data / "bmsim" / "reference_z.csv", delimiter=",", skiprows=1)
    _, offsets, z = table[table[:, 0] == number].T
    assert bmsim_case(number, real_data / "bmsim").ours(offsets) == pytest.approx(z, abs=1e-3)


def assert_agrees_with_bmctool(case, offsets, tolerance):
    pytest.importorskip("bmctool")
    peer = case.bmctool(offsets)
    peer.run()
    assert case.ours(offsets) == pytest.approx(peer.get_zspec(return_abs=False)[1], abs=tolerance)


@pytest.mark.parametrize(("number", "offsets"), [(6, [-0.7, 1.9]), (8, np.linspace(-2, 2, 81))])
def test_agrees_with_bmctool_where_the_challenge_figure_does_not(real_data, number, offsets):
    assert_agrees_with_bmctool(bmsim_case(number, real_data / "bmsim"), offsets, 1e-6)


@pytest.mark.parametrize(("line", "tolerance"), [("lorentzian", 1e-6), ("super-lorentzian", 4e-3)])
def test_mz_only_mt_agrees_with_bmctool(line, tolerance):
    # BMCTool sums the super-Lorentzian over only 101 orientations.
    tissue = replace(WHITE_MATTER, mt_model=line, relative_b1=0.8)
    assert_agrees_with_bmctool(Case(tissue, 2, 2), [-60, -20, -9, 0.5, 3.5, 30], tolerance)


@pytest.mark.parametrize(
    ("tissue", "changes", "message"),
    [
        (rat_brain(t2_s=0), {}, "positive T1 and T2"),
        (rat_brain(b0_ppm=np.nan), {}, "finite values"),
        (rat_brain(t1_s=np.ones(2), t2_s=np.ones(3)), {}, "one shape"),
        (replace(rat_brain(), mt_model="voigt"), {}, "no MT model"),
        (rat_brain(), {"tsat_s": 0}, "saturation time"),
        (rat_brain(), {"b1_ut": np.inf}, "protocol"),
        (rat_brain(), {"b1_ut": 1e4, "pulses": PulseTrain(shape="gaussian")}, "lower B1"),
    ],
)
def test_the_impossible_is_refused(tissue, changes, message):
    with pytest.raises(CestError, match=message):
        z_spectra(tissue, OFFSETS, **{"mhz": 200, "b1_ut": 1, "tsat_s": 5} | changes)
