"""A tissue as a set of exchanging pools."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Value = float | np.ndarray
"""One number, or one per tissue of a batch."""

MtModel = Literal["lorentzian", "gaussian", "super-lorentzian", "three-component"]
"""The line of a semisolid pool that has only Mz, or a pool with Mx and My as well."""


@dataclass(frozen=True, eq=False)
class Pool:
    """Protons that exchange with water. ``fraction`` is relative to water's."""

    shift_ppm: Value
    fraction: Value
    exchange_per_s: Value
    t2_s: Value
    t1_s: Value = 1.5


@dataclass(frozen=True, eq=False)
class Tissue:
    """Water with its solutes and a semisolid pool. ``b0_ppm`` shifts them all."""

    t1_s: Value
    t2_s: Value
    solutes: tuple[Pool, ...] = ()
    mt: Pool | None = None
    b0_ppm: Value = 0.0
    relative_b1: Value = 1.0
    mt_model: MtModel = "lorentzian"

    @property
    def observed_t1_s(self) -> Value:
        """The T1 that a measurement sees, in fast exchange with the semisolid pool."""
        if self.mt is None:
            return self.t1_s
        return (1 + self.mt.fraction) / (1 / self.t1_s + self.mt.fraction / self.mt.t1_s)

    def exchange_shift_ppm(self, mhz: float) -> Value:
        """How far fast solutes pull water's line from ``b0_ppm`` (Swift and Connick)."""
        shift_ppm: Value = 0.0
        for pool in self.solutes:
            k, omega = pool.exchange_per_s, 2 * np.pi * mhz * pool.shift_ppm
            pull = pool.fraction * k**2 / ((k + 1 / pool.t2_s) ** 2 + omega**2)
            shift_ppm = shift_ppm + pull * pool.shift_ppm
        return shift_ppm
