"""Rebuild the experiments of Kurmi et al. (2024) and Radke et al. (2023), and check the networks.

Prints the tables of docs/reproduction.md and docs/networks.md.
"""

import argparse
from pathlib import Path

import ablation
import kurmi
import radke
import robustness

PARTS = {
    "kurmi": kurmi.standard_test,
    "kurmi-sweeps": kurmi.sweeps,
    "ablation": ablation.nine_ways,
    "radke": radke.noise_sweep,
    "tubes": radke.tubes,
    "protocols": robustness.other_protocols,
    "protocols-2": robustness.second_protocols,
    "real": robustness.real_scans,
    "real-2": robustness.second_real_scans,
    "speed": robustness.speed,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--methods", type=lambda text: text.split(","), help="only these")
    parser.add_argument("--seed", type=int, default=2024, help="of the phantoms")
    parser.add_argument("--data", type=Path, help="the folder of public scans, for real")
    parser.add_argument("--steps", type=int, default=800, help="of each ablation training")
    parser.add_argument("--repeats", type=int, default=1, help="seeds of each ablation training")
    parser.add_argument("--workers", type=int, default=1, help="ablation trainings at a time")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}")
    for part in arguments.parts or PARTS:
        PARTS[part](arguments)


if __name__ == "__main__":
    main()
