"""Choosing the default pool model by how the scan's spectra fit."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from napari_cest.data.geometry import Geometry
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.series import CestSeries, Map, Note, some_voxels, spectra_at
from napari_cest.quantify.lorentzian import FitStatus, fit_lorentzian
from napari_cest.quantify.misfit import away_from_water
from napari_cest.quantify.pools import PRESETS, PoolModel, pool_model, why_merged, with_free_water

_SAMPLE_VOXELS = 400
_RESOLVING_FIELD_T = 4.0
# How much more of the mean spectrum, in Z, the other model must explain to be chosen. A known
# field weighs more, so that the scans of one study get one model.
_GAIN_AT_UNKNOWN_FIELD, _GAIN_AT_KNOWN_FIELD = 0.004, 0.012
_LARGEST_RESIDUAL = 0.1  # lest a few fatty voxels decide


class _Trial(NamedTuple):
    model: PoolModel
    misfit: float
    explained: float


def candidate_models(offsets_ppm: np.ndarray, field_t: float | None) -> list[PoolModel]:
    """The richest preset that the offsets determine and the simplest; the field's own first."""
    models = [pool_model(name, field_t=field_t) for name in PRESETS]
    determined = [model for model in models if not model.why_undetermined(offsets_ppm)]
    ends = determined[:1] + determined[1:][-1:]
    return ends if field_t is not None and field_t >= _RESOLVING_FIELD_T else ends[::-1]


@lru_cache(maxsize=1)  # previews, repeats and denoisers all ask about the same sample
def choose_model(sample: CestSeries) -> tuple[PoolModel | None, Note]:
    """The default model for a ``sample_of`` a scan, and the reason."""
    protocol, offsets = sample.protocol, sample.offsets_ppm
    if merged := why_merged(protocol.b1_ut):
        return None, Note(f"No pools were fitted, as {merged}. To fit them, name a model (model).")
    models = candidate_models(offsets, protocol.field_t)
    if not models:
        reason = PRESETS["four-pool"].why_undetermined(offsets)
        return None, Note(f"No pools were fitted, as even four pools are undetermined: {reason}.")
    field = "an unknown field" if protocol.field_t is None else f"{protocol.field_t:.1f} T"
    why = f"for {len(offsets)} offsets at {field}"
    if sample.names:  # one column's fit must not decide another's model
        model = with_free_water(models[-1 if protocol.field_t is None else 0])
        return model, Note(f"Chose the {model.name} model {why}.")

    chosen, *others = (_try(model, sample) for model in models)
    needed = _GAIN_AT_UNKNOWN_FIELD if protocol.field_t is None else _GAIN_AT_KNOWN_FIELD
    for other in others:
        fits_better = chosen.misfit**2 - other.misfit**2 > needed**2
        if fits_better or chosen.explained < 0.5 <= other.explained:
            chosen, why = other, f"as it fits these spectra better than the {chosen.model.name}"
    if chosen.explained < 0.5:
        text = (
            f"No pools were fitted, as no model explains these spectra: the {chosen.model.name} "
            f"misses {1 - chosen.explained:.0%} of them. Check the offsets, S0 and the mask, or "
            "name a model (model), which then gives values where it fits."
        )
        return None, Note(text, warning=True)
    return chosen.model, Note(f"Chose the {chosen.model.name} model {why}.")


def sample_of(series: CestSeries, b0: Map | None = None) -> CestSeries:
    """Some evenly spread spectra, corrected for B0, as a row of voxels."""
    shifts = np.zeros(series.geometry.shape) if b0 is None else b0.values
    voxels = some_voxels(series.inside & np.isfinite(shifts), _SAMPLE_VOXELS)
    offsets, spectra = series.offsets_ppm, spectra_at(series.values, voxels)
    spectra = sample_spectra(offsets, spectra, offsets, shift_ppm=shifts.ravel()[voxels])
    row = Geometry.unoriented((1, 1, len(voxels)))
    values = spectra[:, None, None]
    return CestSeries(values, offsets, row, series.protocol, normalized=True, names=series.names)


def _try(model: PoolModel, sample: CestSeries) -> _Trial:
    """Noise cancels in the mean residual, so what is left of it is the model's fault."""
    offsets = sample.offsets_ppm
    fit = fit_lorentzian(sample, model, keep_misfits=True)
    start, _, _ = model.table
    water = [0, 2]  # its amplitude and width
    if (fit.solution.at_bound[water] & (fit.solution.parameters[water] < start[water, None])).any():
        model = with_free_water(model)
        fit = fit_lorentzian(sample, model, keep_misfits=True)
    residuals = np.ma.masked_invalid(sample.spectra() - fit.predict(offsets))
    mean = residuals.clip(-_LARGEST_RESIDUAL, _LARGEST_RESIDUAL).mean(axis=1).filled(0)
    misfit = float(np.sqrt(np.mean(mean[away_from_water(offsets)] ** 2)))
    fitted = fit.status != FitStatus.FAILED
    explained = float((fitted & ~fit.unexplained()).sum() / max(fitted.sum(), 1))
    return _Trial(model, misfit, explained)
