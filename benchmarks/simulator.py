"""Accuracy and speed of the simulator against BMCTool, on the same pools and sequences.

    python benchmarks/simulator.py [BMSIM_FOLDER]

Both run on one thread and are timed by CPU time, best of three. Building BMCTool's sequence is not
timed. The folder holds the BMsim challenge's cases and ``reference_z.csv``.
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

os.environ.update(NAPARI_CEST_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
sys.path.append(str(Path(__file__).parents[1] / "tests"))

import numpy as np
from bmsim_cases import CREATINE, WHITE_MATTER, Case, bmsim_case

from napari_cest.physics.pulses import PulseTrain
from napari_cest.simulate.tissues import rat_brain

TARGET = 100
OFFSETS_PPM = np.linspace(-5, 5, 41)
BATCH = 200
# BMCTool cuts each pulse into 200 steps, so ours gets the same steps.
TRAIN = PulseTrain(36, 50 / 55, PulseTrain(shape="gaussian").envelope(200))
CASES = {
    "continuous wave, 2 pools": Case(CREATINE, 2, 2),
    "continuous wave, 5 pools": Case(WHITE_MATTER, 2, 2),
    "continuous wave, 7 pools": Case(rat_brain(), 1, 5, delay_s=0),
    "36 Gaussian pulses, 2 pools": Case(CREATINE, 2, 1.975, TRAIN),
    "36 Gaussian pulses, 5 pools": Case(WHITE_MATTER, 2, 1.975, TRAIN),
}


def best_seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def difference(case, peer):
    return abs(case.ours(peer.offsets_ppm) - peer.get_zspec(return_abs=False)[1]).max()


def speed_ratio(name, case):
    # BMCTool takes as long for every offset, and a train takes it a second, so two stand for all.
    offsets = OFFSETS_PPM if case.pulses.continuous else OFFSETS_PPM[[18, 28]]
    peer = case.bmctool(offsets)
    theirs = len(offsets) / len(OFFSETS_PPM) / best_seconds(peer.run)
    t1_s = case.tissue.t1_s * np.linspace(0.8, 1.2, BATCH)
    batch = replace(case, tissue=replace(case.tissue, t1_s=t1_s))
    ours = BATCH / best_seconds(lambda: batch.ours(OFFSETS_PPM))
    print(
        f"| {name} | {ours:,.0f} | {theirs:.3g} | {ours / theirs:,.0f} "
        f"| {difference(case, peer):.0e} |"
    )
    return ours / theirs


def print_challenge(folder):
    table = np.loadtxt(folder / "reference_z.csv", delimiter=",", skiprows=1)
    print("\n| Case | Largest difference from the figure | From BMCTool |\n|---|---|---|")
    for number in range(1, 9):
        case = bmsim_case(number, folder)
        _, offsets, z = table[table[:, 0] == number].T
        peer = case.bmctool(offsets[:: 6 if case.pulses.count > 2 else 1])
        peer.run()
        print(
            f"| {number} | {abs(case.ours(offsets) - z).max():.0e} | {difference(case, peer):.0e} |"
        )


if __name__ == "__main__":
    print("| Sequence | Spectra/s | BMCTool's | Ratio | Largest difference |")
    print("|---|---|---|---|---|")
    slowest = min(speed_ratio(name, case) for name, case in CASES.items())
    if len(sys.argv) > 1:
        print_challenge(Path(sys.argv[1]))
    if slowest < TARGET:
        sys.exit(f"The smallest ratio, {slowest:.0f}, is below the target of {TARGET}.")
