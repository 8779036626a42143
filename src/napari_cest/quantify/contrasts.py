"""APT and NOE contrast from Lorentzian fits: MTRRex, AREX and the Lorentzian difference."""

import numpy as np

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.quantify.lorentzian import LorentzianFit, fit_pools
from napari_cest.quantify.pools import PRESETS, with_free_water
from napari_cest.solver.least_squares import predict
from napari_cest.solver.lorentzians import lorentzians

# Each contrast's pool and window. The grid is fixed so that protocols stay comparable.
_WINDOWS = {"apt": ("amide", 3.25, 3.75), "noe": ("noe", -4.0, -3.0)}
_GRID_STEP_PPM = 0.125
_LOWEST_Z = 0.02  # below it, 1/Z is all noise
_STEADY_STATE_T1S = 2.0
_SOLUTES_PPM = -8.0, 6.0
_WATER_PPM = 0.99


def rex_maps(fit: LorentzianFit, t1: Map | None = None) -> dict[str, Map]:
    """``apt_mtrrex`` and ``noe_mtrrex`` and, given T1 in seconds, ``apt_arex`` and ``noe_arex``.

    Each is the maximum over its window of 1/Z − 1/Zref on the fitted curve, where Zref lacks
    the pool. A contrast whose pool the model lacks is left out.
    """
    maps = {}
    notes = () if t1 is None else (_steady_state_note(fit.series.protocol, t1),)
    for name, (pool, first_ppm, last_ppm) in _WINDOWS.items():
        if pool not in fit.model.names:
            continue
        grid_ppm = np.arange(first_ppm, last_ppm + _GRID_STEP_PPM / 2, _GRID_STEP_PPM)
        z = fit.predict(grid_ppm)
        z[z < _LOWEST_Z] = np.nan
        rex = fit.series.unmask((1 / z - 1 / (z + fit.line(pool, grid_ppm))).max(axis=0))
        formula = f"max of 1/Zfit − 1/(Zfit + L_{pool}) over {first_ppm:g} to {last_ppm:g} ppm"
        if t1 is not None:
            maps[f"{name}_arex"] = Map(
                rex / t1.values, f"{name.upper()} AREX", "1/s", f"({formula}) / T1", notes
            )
        maps[f"{name}_mtrrex"] = Map(rex, f"{name.upper()} MTRRex", "", formula)
    return maps


def _steady_state_note(protocol: Protocol, t1: Map) -> Note:
    assumption = "AREX assumes continuous-wave saturation in steady state"
    known = t1.values[np.isfinite(t1.values)]
    t1_s = float(np.median(known)) if known.size else 0.0
    faults = []
    if (protocol.pulse_count or 1) > 1:
        faults.append("pulsed")
    if protocol.tsat_s is not None and protocol.tsat_s < _STEADY_STATE_T1S * t1_s:
        faults.append(f"short ({protocol.tsat_s:g} s, with T1 at {t1_s:.1f} s)")
    if faults:
        return Note(f"{assumption}, but this saturation is {' and '.join(faults)}.", warning=True)
    if protocol.tsat_s is None:
        return Note(f"{assumption}; the saturation time is unknown, so that was not checked.")
    return Note(f"{assumption}.")


def lorentzian_difference(
    series: CestSeries, *, progress: Progress = no_progress
) -> dict[str, Map]:
    """``apt_ld`` and ``noe_ld``: a fitted water and MT background minus Z, at ±3.5 ppm."""
    series.require_normalized()
    offsets = series.offsets_ppm
    # From 1 ppm on, amines, hydroxyls and NOE would pull the background down to the data.
    near = np.abs(offsets) <= max(_WATER_PPM, np.sort(np.abs(offsets))[:5].max())
    clear = near | (offsets <= _SOLUTES_PPM[0]) | (offsets >= _SOLUTES_PPM[1])
    water, *_, mt = with_free_water(PRESETS["six-pool"]).pools
    background = PRESETS["six-pool"].replace(pools=(water, mt))
    if (
        offsets[0] > _SOLUTES_PPM[0]
        or offsets[-1] < _SOLUTES_PPM[1]
        or background.why_undetermined(offsets[clear])
    ):
        raise CestError(
            "The Lorentzian difference needs offsets around water, and out to −8 and +6 ppm, "
            "to fit its background."
        )
    spectra = series.spectra()
    solution = fit_pools(background, offsets[clear], spectra[clear], progress)
    at_ppm = {"noe": -3.5, "apt": 3.5}
    targets = list(at_ppm.values())
    differences = predict(lorentzians, targets, solution.parameters)
    differences -= sample_spectra(offsets, spectra, targets)
    return {
        f"{name}_ld": Map(
            series.unmask(100 * difference),
            f"{name.upper()} Lorentzian difference",
            "%",
            f"100·(water and MT fit − Z) at {ppm:g} ppm",
        )
        for (name, ppm), difference in zip(at_ppm.items(), differences, strict=True)
    }
