"""The sum of Lorentzians, which pool fits and WASSR share."""

import numpy as np


def lorentzians(x: np.ndarray, *parameters: np.ndarray) -> np.ndarray:
    """The parameters are each pool's amplitude, centre and full width, and then the baseline."""
    *pools, z = parameters
    for amplitude, centre, width in zip(pools[::3], pools[1::3], pools[2::3], strict=True):
        z = z - amplitude / (1 + 4 * ((x - centre) / width) ** 2)
    return z
