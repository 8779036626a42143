"""MTRRex and AREX: each solute pool's effect on 1/Z, in which spillover and MT cancel."""

from dataclasses import replace

import numpy as np

from napari_cest.data.acquisition import Protocol
from napari_cest.data.options import Options
from napari_cest.data.progress import Progress
from napari_cest.data.series import Map, Note
from napari_cest.quantify.lorentzian import LorentzianFit
from napari_cest.quantify.method import Measurement, Method, MethodResult
from napari_cest.quantify.pools import Pool, pool_label

# The grid is fixed so that protocols stay comparable.
_WINDOWS_PPM = {"amide": (3.25, 3.75), "noe": (-4.0, -3.0)}
_GRID_STEP_PPM = 0.125
_LOWEST_Z = 0.02  # below it, 1/Z is all noise
_STEADY_STATE_T1S = 2.0


def rex_maps(fit: LorentzianFit, t1: Map | None = None) -> dict[str, Map]:
    """MTRRex = 1/Z − 1/Zref of each solute pool and, given T1, AREX = MTRRex/T1.

    Z is the fitted curve, and Zref the same without the pool. Amide and NOE take the maximum
    over their window, and other pools the value at their fitted centre.

    Parameters
    ----------
    fit
        From ``fit_lorentzian``.
    t1
        In seconds, on the same grid.

    Returns
    -------
    dict of Map
        ``POOL_mtrrex``, dimensionless, and ``POOL_arex`` in 1/s, each (slice, y, x). Amide's are
        also called ``apt_mtrrex`` and ``apt_arex``.

    Examples
    --------
    >>> fit = nc.fit_lorentzian(nc.normalize(nc.load("cest.nii.gz")), model="four-pool")
    >>> list(nc.rex_maps(fit))
    ['apt_mtrrex', 'noe_mtrrex', 'amide_mtrrex']
    """
    rex = {pool.name: _mtr_rex(fit, pool) for pool in fit.model.pools if pool.is_solute}
    apt = "apt" if "apt" in rex else "amide"
    main = {name: rex[pool] for name, pool in (("apt", apt), ("noe", "noe")) if pool in rex}
    notes = () if t1 is None else (_steady_state_note(fit.series.protocol, t1),)
    maps = {}
    for name in dict.fromkeys([*main, *rex]):
        image, label = (rex | main)[name], name.upper() if name in main else pool_label(name)
        if t1 is not None:
            arex, formula = image.values / t1.values, f"({image.formula}) / T1"
            maps[f"{name}_arex"] = Map(
                arex, f"{label} AREX", "1/s", formula, notes, main=name in main, long_tailed=True
            )
        is_main = name in main and t1 is None
        maps[f"{name}_mtrrex"] = replace(image, label=f"{label} MTRRex", main=is_main)
    return maps


def mtr_rex(z: np.ndarray, line: np.ndarray) -> np.ndarray:
    """1/Z − 1/Zref, where Zref lacks a pool that lowers Z by ``line``."""
    z = np.where(z < _LOWEST_Z, np.nan, z)
    return 1 / z - 1 / (z + line)


def _mtr_rex(fit: LorentzianFit, pool: Pool) -> Map:
    formula = f"1/Zfit − 1/(Zfit + L_{pool.name})"
    first_ppm, last_ppm = _WINDOWS_PPM.get(pool.name, (np.nan, np.nan))
    if first_ppm <= pool.centre_ppm.start <= last_ppm:  # a pool file may put it elsewhere
        at_ppm = np.arange(first_ppm, last_ppm + _GRID_STEP_PPM / 2, _GRID_STEP_PPM)
        formula = f"max of {formula} over {first_ppm:g} to {last_ppm:g} ppm"
    else:
        fit, at_ppm = fit.centred_on(pool.name), np.zeros(1)
        formula += " at the pool's fitted centre"
    values = mtr_rex(fit.predict(at_ppm), fit.line(pool.name, at_ppm)).max(axis=0)
    return Map(fit.series.unmask(values), "", "", formula, long_tailed=True)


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


def _quantify(data: Measurement, options: Options, progress: Progress) -> MethodResult:
    assert isinstance(data.fit, LorentzianFit)
    hint = Note("AREX needs T1: give a T1 or R1 map, or a T1 series.")
    return MethodResult(rex_maps(data.fit, data.t1), notes=() if data.t1 else (hint,))


METHOD = Method(
    "rex",
    "MTRRex and AREX",
    _quantify,
    Options,
    citation="Zaiss et al. 2014, NMR in Biomedicine, doi:10.1002/nbm.3054",
    sentence="The pools' contrasts were computed from the inverse of the fitted Z-spectrum.",
    needs=("fit",),
    uses=("t1",),
)
