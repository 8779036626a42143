"""Kurmi's last step: the APT and NOE maps take the range of values that PCA gives."""

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries, Note
from napari_cest.denoisers.spectra import Spectra
from napari_cest.quantify.choice import candidate_models
from napari_cest.quantify.lorentzian import LorentzianFit, fit_lorentzian
from napari_cest.quantify.rex import rex_maps

_POOLS = {"apt_mtrrex": "amide", "noe_mtrrex": "noe"}


def match_map_ranges(spectra: Spectra, reference: np.ndarray, percentile: float) -> Note:
    """Scale the amide and NOE lines of ``spectra``, in place, until the ranges agree.

    A range runs from ``percentile`` to 100 less that, in the MTRRex maps of ``spectra`` and of
    ``reference``. Changing the spectra, not the maps, keeps all later results consistent.
    """
    models = candidate_models(spectra.offsets_ppm, spectra.protocol.field_t)
    if not models:
        raise CestError(
            "Range normalisation needs APT and NOE maps, which these offsets cannot determine. "
            "Turn it off."
        )

    def fit(values: np.ndarray) -> LorentzianFit:
        row = values[:, None, None]
        grid = Geometry.unoriented((1, 1, values.shape[1]))
        series = CestSeries(row, spectra.offsets_ppm, grid, spectra.protocol, normalized=True)
        return fit_lorentzian(series, models[0], keep_misfits=True)

    own = fit(spectra.values)
    own_maps, wanted_maps = rex_maps(own), rex_maps(fit(reference))
    for name, pool in _POOLS.items():
        rex, wanted = own_maps[name].values.ravel(), wanted_maps[name].values.ravel()
        usable = rex > 0
        if usable.sum() < 2 or np.isnan(wanted).all():
            raise CestError(f"Range normalisation found no {pool} line to scale. Turn it off.")
        (low, high), (new_low, new_high) = (
            np.nanpercentile(values, [percentile, 100 - percentile]) for values in (rex, wanted)
        )
        rex = rex[usable]
        target = (new_low + (rex - low) * (new_high - new_low) / max(high - low, 1e-9)).clip(0)
        line = own.line(pool, spectra.offsets_ppm)[:, usable]
        peak = line.argmax(axis=0), np.arange(len(rex))
        # MTRRex = L / (Z·Zref), and Z falls as the line L grows.
        share = line[peak] / (own.predict(spectra.offsets_ppm)[:, usable] + line)[peak]
        spectra.values[:, usable] -= line * (target / (rex + share * (target - rex)) - 1)
    return Note(
        f"The amide and NOE lines were scaled so that the {models[0].name} MTRRex maps span the "
        "range that Median PCA gives. Their values are no longer the measured ones.",
        warning=True,
    )
