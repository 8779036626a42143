"""The pools of rat brain at 4.7 T, and of a creatine solution."""

from collections.abc import Mapping

import numpy as np

from napari_cest.physics.tissue import Pool, Tissue, Value

RAT_MHZ = 200.0
RAT_B1_UT = 1.0
RAT_TSAT_S = 5.0
RAT_OFFSETS_PPM = np.r_[-10:-5:1.25, -5:5:0.125, 5:10.1:1.25]
"""The 89 offsets of Kurmi, Viswanathan and Zu (2024)."""

RAT_BRAIN: Mapping[str, tuple[float, float, float]] = {
    "t1_s": (1.7, 1.4, 2.0),
    "t2_s": (0.09, 0.06, 0.12),
    "b0_ppm": (0.0, -0.15, 0.15),
    "amide_fraction": (0.001, 0.0004, 0.0018),
    "amide_exchange_per_s": (100, 20, 140),
    "amide_t2_s": (0.004, 0.001, 0.004),
    "amine_fraction": (0.003, 0.0018, 0.0042),
    "amine_exchange_per_s": (5000, 3000, 7000),
    "guanidine_fraction": (0.0003, 0.0001, 0.0005),
    "guanidine_exchange_per_s": (300, 300, 700),
    "noe16_fraction": (0.0025, 0.001, 0.005),
    "noe16_t2_s": (0.003, 0.0015, 0.0035),
    "noe_fraction": (0.01, 0.006, 0.014),
    "mt_fraction": (0.07, 0.042, 0.098),
    "mt_t2_s": (6e-5, 5e-5, 7e-5),
}
"""The typical, lowest and highest value of each property that varies, after the Zu lab."""


def rat_brain(**changes: Value) -> Tissue:
    """Typical rat brain, with ``changes`` to the properties named in ``RAT_BRAIN``."""
    if unknown := changes.keys() - RAT_BRAIN.keys():
        raise TypeError(f"rat_brain() has no property {sorted(unknown)}")
    value = {name: changes.get(name, typical) for name, (typical, _, _) in RAT_BRAIN.items()}
    solutes = (
        Pool(3.6, value["amide_fraction"], value["amide_exchange_per_s"], value["amide_t2_s"]),
        Pool(3.0, value["amine_fraction"], value["amine_exchange_per_s"], 0.01),
        Pool(2.0, value["guanidine_fraction"], value["guanidine_exchange_per_s"], 0.01),
        Pool(-1.6, value["noe16_fraction"], 50.0, value["noe16_t2_s"]),
        Pool(-3.3, value["noe_fraction"], 20.0, 0.0008),
    )
    mt = Pool(-2.3, value["mt_fraction"], 35.0, value["mt_t2_s"])
    return Tissue(value["t1_s"], value["t2_s"], solutes, mt, value["b0_ppm"])


def random_rat_brain(count: int, *, seed: int, **fixed: Value) -> Tissue:
    """A batch of tissues drawn uniformly from the ranges of ``RAT_BRAIN``, except as ``fixed``."""
    rng = np.random.default_rng(seed)
    drawn = {name: rng.uniform(low, high, count) for name, (_, low, high) in RAT_BRAIN.items()}
    return rat_brain(**(drawn | fixed))


WATER_PROTONS_MM = 111_000.0


def creatine_solution(creatine_mm: Value) -> Tissue:
    """Creatine in water at 3 T, with the rates of the BMsim challenge's first case."""
    guanidinium_protons = 4
    fraction = guanidinium_protons * creatine_mm / WATER_PROTONS_MM
    return Tissue(3.0, 2.0, (Pool(1.9, fraction, 50.0, 0.1, 1.05),))
