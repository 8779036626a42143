"""The Lorentzian difference: how far Z lies below a fit of water and MT alone."""

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.options import Options
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.quantify.lorentzian import fit_pools
from napari_cest.quantify.method import Measurement, Method, MethodResult
from napari_cest.quantify.pools import PRESETS, with_free_water
from napari_cest.solver.least_squares import predict
from napari_cest.solver.lorentzians import lorentzians

_SOLUTES_PPM = -8.0, 6.0
_WATER_PPM = 0.99  # from 1 ppm on, amines, hydroxyls and NOE would pull the background down
_FEWEST_NEAR_WATER = 5
_READ_AT_PPM = {"noe": -3.5, "apt": 3.5}


def lorentzian_difference(
    series: CestSeries, *, progress: Progress = no_progress
) -> dict[str, Map]:
    """A fitted background of water and MT minus Z, at ±3.5 ppm.

    Parameters
    ----------
    series
        Z-spectra, corrected for B0, with offsets around water and out to −8 and +6 ppm.

    Returns
    -------
    dict of Map
        ``apt_ld`` and ``noe_ld`` in percent, each (slice, y, x).

    Examples
    --------
    >>> z = nc.normalize(nc.load("cest.nii.gz"))
    >>> nc.lorentzian_difference(z)["apt_ld"].unit
    '%'
    """
    series.require_normalized()
    offsets = series.offsets_ppm
    distances = np.abs(offsets)
    near_water = distances <= max(_WATER_PPM, np.sort(distances)[:_FEWEST_NEAR_WATER].max())
    clear = near_water | (offsets <= _SOLUTES_PPM[0]) | (offsets >= _SOLUTES_PPM[1])
    water, *_, mt = with_free_water(PRESETS["six-pool"]).pools
    background = PRESETS["six-pool"].replace(pools=(water, mt))
    reaches_far = offsets[0] <= _SOLUTES_PPM[0] and offsets[-1] >= _SOLUTES_PPM[1]
    if not reaches_far or background.why_undetermined(offsets[clear]):
        raise CestError(
            "The Lorentzian difference needs offsets around water, and out to −8 and +6 ppm, "
            "to fit its background."
        )
    spectra = series.spectra()
    solution = fit_pools(background, offsets[clear], spectra[clear], progress)
    targets_ppm = list(_READ_AT_PPM.values())
    differences = predict(lorentzians, targets_ppm, solution.parameters)
    differences -= sample_spectra(offsets, spectra, targets_ppm)
    maps = {}
    for (name, ppm), difference in zip(_READ_AT_PPM.items(), differences, strict=True):
        label = f"{name.upper()} Lorentzian difference"
        formula = f"100·(water and MT fit − Z) at {ppm:g} ppm"
        maps[f"{name}_ld"] = Map(series.unmask(100 * difference), label, "%", formula, signed=True)
    return maps


def _quantify(data: Measurement, options: Options, progress: Progress) -> MethodResult:
    try:
        return MethodResult(lorentzian_difference(data.z, progress=progress))
    except CestError as refusal:
        return MethodResult({}, notes=(Note(str(refusal)),))


METHOD = Method(
    "lorentzian-difference",
    "Lorentzian difference",
    _quantify,
    Options,
    citation="",
    sentence="Lorentzian differences were taken from a fit of water and MT alone.",
    needs=("fit",),  # where pools cannot be told apart, neither can their background
)
