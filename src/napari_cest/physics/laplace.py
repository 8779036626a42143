"""The Bloch–McConnell equations under continuous-wave saturation, solved in the Laplace domain.

Solutes exchange with water alone, so there they can be eliminated in closed form. A few points
on the Talbot contour of Trefethen, Weideman and Schmelzer (2006) then invert the transform.
"""

import numpy as np
from numba import njit

_POINTS = 14
_THETA = np.pi * np.arange(1, _POINTS, 2) / _POINTS
_COT = 1 / np.tan(0.6407 * _THETA)
_NODES = _POINTS * (0.5017 * _THETA * _COT - 0.6122 + 0.2645j * _THETA)
_WEIGHTS = 2 * np.exp(_NODES) * (0.5017 * (_COT - 0.6407 * _THETA * (1 + _COT**2)) + 0.2645j)
_DECAYED = 14.0  # time constants after which a mode counts as gone


def still_rings(pools: np.ndarray, tsat_s: float) -> np.ndarray:
    """The tissues whose oscillating modes outlast the pulse. The contour omits those modes."""
    f, k, r2 = pools[:, :-1, 1:4].transpose(2, 0, 1)
    # On resonance, nutation decays at about half the transverse rate.
    return np.min(k + r2, axis=1, where=f > 0, initial=np.inf) * tsat_s / 2 < _DECAYED


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def saturate(
    pools: np.ndarray,
    offsets: np.ndarray,
    absorption_s: np.ndarray,
    omega1: np.ndarray,
    readout: np.ndarray,
    tsat_s: float,
) -> np.ndarray:
    """Water's Mz, (tissue, offset). The arguments are those of ``propagate``.

    ``readout`` (tissue, pool) is the part of each pool's saturation that water shows when read.
    """
    z = np.empty((len(pools), len(offsets)))
    last = pools.shape[1] - 1
    for t in range(len(pools)):
        w1 = omega1[t]
        for o in range(len(offsets)):
            total = 1.0
            for n in range(len(_NODES)):
                s = _NODES[n] * (1 / tsat_s)
                drive = -w1 * _inverse(s)
                # Water's distance from equilibrium obeys
                # [[xx, xy, xz], [-xy, yy, yz], [xz, -yz, zz]] @ m = (bx, by, bz) * drive,
                # and the reading is (rx, ry, rz) @ m + direct.
                f, k, r1 = pools[t, last, 1], pools[t, last, 2], pools[t, last, 4]
                loss = w1 * absorption_s[t, o]
                follows = _inverse(s + r1 + k + w1 * loss)
                xx = yy = s + pools[t, 0, 3]
                zz = s + pools[t, 0, 4] + f * k * (1 - k * follows)
                xy, xz, yz = offsets[o] - pools[t, 0, 0] + 0j, 0j, -w1 + 0j
                bx, by, bz = 0j, -1 + 0j, f * k * loss * follows
                rx, ry, rz = 0j, 0j, readout[t, 0] + readout[t, last] * k * follows
                direct = readout[t, last] * loss * follows
                for p in range(1, last):
                    f, k, omega = pools[t, p, 1], pools[t, p, 2], pools[t, p, 0] - offsets[o]
                    if f == 0:
                        continue
                    a, c = s + (pools[t, p, 3] + k), s + (pools[t, p, 4] + k)
                    gain = _inverse(a * (a * c + w1 * w1) + c * (omega * omega))
                    # Entries of the inverse of the solute's own matrix.
                    own_xy, own_xz, own_yz = c * gain * omega, gain * (omega * w1), a * gain * w1
                    own_yy, own_zz = a * c * gain, (a * a + omega * omega) * gain
                    outflow, back = f * k, f * k * k
                    xx += outflow - back * (own_yy + w1 * w1 * gain)
                    yy += outflow - back * own_yy
                    zz += outflow - back * own_zz
                    xy -= back * own_xy
                    xz -= back * own_xz
                    yz -= back * own_yz
                    bx -= outflow * own_xy
                    by -= outflow * own_yy
                    bz += outflow * own_yz
                    seen = readout[t, p]
                    if seen != 0:
                        rx += seen * k * own_xz
                        ry -= seen * k * own_yz
                        rz += seen * k * own_zz
                        direct += seen * own_yz
                cxx, cxy, cxz = yy * zz + yz * yz, -(xy * zz + xz * yz), xy * yz - xz * yy
                cyy, cyz, czz = xx * zz - xz * xz, -(xx * yz + xy * xz), xx * yy + xy * xy
                reading = (
                    rx * (cxx * bx + cxy * by + cxz * bz)
                    + ry * (cyy * by - cxy * bx + cyz * bz)
                    + rz * (cxz * bx - cyz * by + czz * bz)
                ) * _inverse(xx * cxx - xy * cxy + xz * cxz)
                total += (_WEIGHTS[n] * drive * (reading + direct)).imag / tsat_s
            z[t, o] = total
    return z


@njit(cache=True, fastmath=True, error_model="numpy", forceinline=True)
def _inverse(value: complex) -> complex:
    """Without the branches of a general complex division."""
    scale = 1 / (value.real**2 + value.imag**2)
    return complex(value.real * scale, -value.imag * scale)
