"""B0 and B1 from the Rabi oscillations of a short block pulse (Schuenke et al. 2017)."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from napari_cest.correct.b0 import b0_map
from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.solver.least_squares import (
    Solution,
    best_solution,
    closest_curve,
    least_squares,
    predict,
)

_PULSES_S = np.geomspace(0.001, 0.02, 40)
_PULSE_VOXELS = 32
_NUTATIONS = 0.1, 2.4  # in cycles; the usual pulse turns water by 0.8
_RELATIVE_B1 = 0.2, 2.2
_GRID_STEP_CYCLES = 0.06
_DEPTHS = 1.0, 1.5, 2.0  # d/c: partial recovery lowers it, and each has its own minima
_WORST_RESIDUAL = 0.35  # of the spectrum's own spread


def rabi(x: np.ndarray, c: float, d: float, nutation: float, shift: float) -> np.ndarray:
    """Schuenke's |Z|. ``x``, ``nutation`` and ``shift`` are in cycles per pulse length."""
    squared = nutation**2 + (x - shift) ** 2  # of the effective field
    return abs(c - d * nutation**2 / squared * np.sin(np.pi * np.sqrt(squared)) ** 2)


def fit_wasabi(wasabi: CestSeries, *, progress: Progress = no_progress) -> tuple[Map, Map]:
    """The B0 shift and the relative B1 of a normalised WASABI series.

    Parameters
    ----------
    wasabi
        Its protocol must state the frequency and the pulse's nominal ``b1_ut``. The pulse's
        length is its ``tsat_s``, or else is measured from the oscillations.

    Returns
    -------
    b0, b1 : Map
        (slice, y, x), in ppm and as a fraction of the nominal B1. NaN where the model fails.

    Examples
    --------
    One voxel, with water at 0.2 ppm and 90 % of the nominal B1:

    >>> ppm, nutation_hz = np.linspace(-2, 2, 31), 42.58 * 3.7 * 0.9
    >>> effective_hz = np.hypot(nutation_hz, 128 * (ppm - 0.2))
    >>> z = abs(1 - 2 * (nutation_hz / effective_hz * np.sin(np.pi * effective_hz * 0.005)) ** 2)
    >>> grid, pulse = nc.Geometry.unoriented((1, 1, 1)), nc.Protocol(128, b1_ut=3.7, tsat_s=0.005)
    >>> wasabi = nc.CestSeries(z.reshape(31, 1, 1, 1), ppm, grid, pulse, normalized=True)
    >>> [round(field.values.item(), 2) for field in nc.fit_wasabi(wasabi)]
    [0.2, 0.9]
    """
    b0, b1 = wasabi_fields(wasabi, progress=progress)
    if b1 is None:
        raise CestError(
            "A relative B1 needs the WASABI pulse's nominal amplitude, which no file states. "
            "Give it when you load the scan (b1)."
        )
    return b0, b1


def wasabi_fields(
    wasabi: CestSeries, *, progress: Progress = no_progress
) -> tuple[Map, Map | None]:
    """``fit_wasabi``, but with no B1 map where the nominal amplitude is unknown."""
    wasabi.require_normalized()
    protocol, offsets = wasabi.protocol, wasabi.offsets_ppm
    if protocol.mhz is None:
        raise CestError("WASABI needs the scanner frequency. Give it (mhz).")
    if len(offsets) < 12 or not offsets[0] < 0 < offsets[-1]:
        raise CestError("WASABI needs 12 or more offsets around water. Check its list.")
    if protocol.tsat_s and protocol.tsat_s > _PULSES_S[-1] * 1.01:
        raise CestError(
            f"A WASABI pulse lasts about 5 ms, not {1000 * protocol.tsat_s:g} ms. Check that this "
            "is the WASABI scan and its offset list, or give the pulse length (wasabi_ms)."
        )
    spectra, offsets_hz = wasabi.spectra(), offsets * protocol.mhz
    pulse_s = protocol.tsat_s or _measure_pulse_s(offsets_hz, spectra)
    nominal = protocol.b1_ut and MHZ_PER_TESLA * protocol.b1_ut * pulse_s
    nutations = np.multiply(_RELATIVE_B1, nominal) if nominal else _NUTATIONS
    best = _fit(offsets_hz * pulse_s, spectra, nutations, progress)
    described = (best.rmse < _WORST_RESIDUAL * spectra.std(axis=0)) & ~best.at_bound[2:].any(axis=0)
    if protocol.tsat_s and not _explains(best, spectra):
        raise CestError(
            f"The oscillations are not those of a pulse of {1000 * pulse_s:g} ms. Check that this "
            "is the WASABI scan, its offsets, and the pulse (wasabi_ms) (wasabi_b1)."
        )
    nutation, shift = wasabi.unmask(np.where(described, best.parameters[2:], np.nan))
    how = "" if protocol.tsat_s else ", as measured from its oscillations"
    notes = [Note(f"The WASABI pulse lasts {1000 * pulse_s:.3g} ms{how}.")]
    b1 = None
    if nominal:
        formula = f"B1 from WASABI over the nominal {protocol.b1_ut:g} µT"
        b1 = Map(nutation / nominal, "Relative B1", "", formula, role="field")
    else:
        notes.append(Note("There is no B1 map, as nothing states the pulse's B1 (wasabi_b1)."))
    return b0_map(shift / (protocol.mhz * pulse_s), "WASABI", *notes), b1


def _explains(fit: Solution, spectra: np.ndarray) -> bool:
    """Whether the model describes at least a tenth of the voxels."""
    relative = fit.rmse / np.maximum(spectra.std(axis=0), 1e-6)
    return bool(np.isfinite(relative).any() and np.nanpercentile(relative, 10) < _WORST_RESIDUAL)


def _measure_pulse_s(offsets_hz: np.ndarray, spectra: np.ndarray) -> float:
    """Far from resonance, Z oscillates once for each 1/length Hz, whatever B1 is."""
    from scipy.optimize import minimize_scalar

    known = spectra[:, np.isfinite(spectra).all(axis=0)]
    if not known.size:
        raise CestError("The WASABI scan has no spectrum inside the mask. Check the file.")
    sample = known[:, :: 1 + known.shape[1] // _PULSE_VOXELS]

    def residual(pulse_s: float) -> float:
        rmse = _fit(offsets_hz * pulse_s, sample, _NUTATIONS, no_progress).rmse
        return float(np.median(np.nan_to_num(rmse, nan=1)))

    # A longer pulse would oscillate faster than the offsets can follow.
    longest_s = max(1 / (1.5 * np.diff(offsets_hz).min()), _PULSES_S[1])
    pulses_s = _PULSES_S[longest_s >= _PULSES_S]
    best, step = min(pulses_s, key=residual), _PULSES_S[1] / _PULSES_S[0]
    found = minimize_scalar(residual, bounds=(best / step, best * step), options={"xatol": 5e-6})
    return float(found.x)


def _fit(x: np.ndarray, spectra: np.ndarray, nutations: ArrayLike, progress: Progress) -> Solution:
    """``x`` and the bounds of the ``nutations`` are in cycles per pulse length."""
    weakest, strongest = np.asarray(nutations).tolist()
    lower, upper = (0, 0, weakest, x[0]), (2, 4, strongest, x[-1])
    nutations = np.arange(weakest, strongest, _GRID_STEP_CYCLES)
    shifts = np.arange(0.75 * x[0], 0.75 * x[-1], max(_GRID_STEP_CYCLES, np.ptp(x) / 200))

    def report(done: int, fraction: float) -> None:
        progress((done + fraction) / len(_DEPTHS))

    solutions = []
    for done, depth in enumerate(_DEPTHS):
        grid = np.reshape(np.meshgrid(1.0, depth, nutations, shifts), (4, -1))
        index, scale = closest_curve(
            spectra, predict(rabi, x, grid), progress=partial(report, done)
        )
        start = grid[:, index]
        start[:2] *= scale
        solutions.append(least_squares(rabi, x, spectra, start=start, lower=lower, upper=upper))
    return best_solution(solutions)
