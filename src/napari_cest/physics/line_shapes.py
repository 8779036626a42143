"""How strongly a semisolid pool absorbs off resonance."""

from functools import cache

import numpy as np

_CENTRE_PPM = 1.0  # the super-Lorentzian diverges at its centre, so a parabola caps it


def absorption_s(line: str, omega: np.ndarray, t2_s: np.ndarray, mhz: float) -> np.ndarray:
    """π times the line shape at ``omega`` rad/s: the rate of saturation per unit of ω1²."""
    x = abs(omega) * t2_s
    if line == "gaussian":
        return t2_s * np.sqrt(np.pi / 2) * np.exp(-(x**2) / 2)
    if line == "super-lorentzian":
        log_x, values, slopes = _super_lorentzian_table()
        edge = 2 * np.pi * mhz * _CENTRE_PPM * t2_s
        cap = np.interp(np.log(edge), log_x, slopes) * (np.minimum(x / edge, 1) ** 2 - 1) / 2
        return t2_s * (np.interp(np.log(np.maximum(x, edge)), log_x, values) + cap)
    return t2_s / (1 + x**2)


@cache
def _super_lorentzian_table() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """log(ΩT2), the absorption per T2, and its slope against that logarithm."""
    log_x = np.linspace(np.log(1e-4), np.log(6), 1200)
    # Orientations near the magic angle dominate, so sample |3u² − 1| on a logarithmic scale,
    # on either side of it. Substituting a square removes the singularity at u = 0.
    nodes, weights = np.polynomial.legendre.leggauss(128)
    root, weights = 1.75 * (nodes + 1), 1.75 * weights
    values = np.zeros(len(log_x))
    for largest, side in ((1, -1), (2, 1)):
        coupling = largest * np.exp(-(root**2))
        u = np.sqrt((1 + side * coupling) / 3)
        values += np.exp(-2 * (np.exp(log_x)[:, None] / coupling) ** 2) @ (weights * root / (3 * u))
    values *= np.sqrt(2 * np.pi)
    return log_x, values, np.gradient(values, log_x)
