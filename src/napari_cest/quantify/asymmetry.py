"""MTRasym, and its fluid-suppressed form."""

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.progress import Progress
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.quantify.method import Measurement, Method, MethodResult
from napari_cest.quantify.options import AsymmetryOptions

_WINDOW_STEP_PPM = 0.05
_SAMPLE_REACH_PPM = 0.51  # a value is read at most this far from an acquired offset
_WHITE_MATTER_Z = 0.5  # at −3.5 ppm and 2 µT
_CLINICAL_PERCENT = 5.0


def mirrored_z(
    offsets_ppm: np.ndarray, spectra: np.ndarray, positive_ppm: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Z(−x) and Z(+x) of ``spectra`` (offset, voxel) at ascending x, each (x, voxel)."""
    sampled = sample_spectra(offsets_ppm, spectra, np.r_[-positive_ppm[::-1], positive_ppm])
    below, above = np.split(sampled, 2)
    return below[::-1], above


def mtr_asymmetry(
    series: CestSeries,
    at_ppm: float | tuple[float, float] = 3.5,
    *,
    fluid_suppressed: bool = False,
) -> Map:
    """MTRasym = Z(−x) − Z(+x). The two sides are paired by value.

    Parameters
    ----------
    series
        Z-spectra, corrected for B0.
    at_ppm
        The offset x, or a window over which to average evenly.
    fluid_suppressed
        Multiply by (0.5/Z(−x))², which is calibrated for APTw at 3 T and 2 µT.

    Returns
    -------
    Map
        In percent, (slice, y, x).

    Examples
    --------
    >>> nc.mtr_asymmetry(nc.normalize(nc.load("cest.nii.gz")), (3, 4)).title
    'MTRasym at 3 to 4 ppm (%)'
    """
    series.require_normalized()
    low, high = np.sort(np.broadcast_to(at_ppm, 2)).tolist()
    if low <= 0:
        raise CestError("MTRasym needs a positive offset, such as 3.5 or 3:4.")
    positive = np.linspace(low, high, int(np.ceil((high - low) / _WINDOW_STEP_PPM - 1e-6)) + 1)
    where = f"{low:g} ppm" if low == high else f"{low:g} to {high:g} ppm"

    offsets = series.offsets_ppm
    targets = np.r_[-positive, positive]
    covered = np.isfinite(mirrored_z(offsets, np.ones((len(offsets), 1)), positive)).ravel()
    covered &= np.abs(targets[:, None] - offsets).min(axis=1) < _SAMPLE_REACH_PPM
    if not covered.all():
        raise CestError(
            f"MTRasym at {where} needs offsets around {targets[~covered][0]:+g} ppm, and the "
            "scan has none there. Choose an offset that was acquired on both sides."
        )

    negative_z, positive_z = mirrored_z(offsets, series.spectra(), positive)
    percent = 100 * (negative_z - positive_z)
    label, formula = "MTRasym", "100·(Z(−x) − Z(+x))"
    if fluid_suppressed:
        percent *= (_WHITE_MATTER_Z / np.where(negative_z > 0.02, negative_z, np.nan)) ** 2
        label, formula = "Fluid-suppressed APTw", f"{formula}·(0.5/Z(−x))²"
    formula += f" at x = {where}" if low == high else f", mean over x = {where}"
    values, label = series.unmask(percent.mean(axis=0)), f"{label} at {where}"
    return Map(
        values, label, "%", formula, main=True, signed=True, clinical_limit=_CLINICAL_PERCENT
    )


def _quantify(data: Measurement, options: AsymmetryOptions, progress: Progress) -> MethodResult:
    z, window_ppm = data.z, options.asym_window_ppm
    try:
        maps = {"mtrasym": mtr_asymmetry(z, window_ppm)}
    except CestError as refusal:
        return MethodResult({}, notes=(Note(str(refusal), warning=True),))
    if options.fluid_suppression:
        maps["aptw_fluid_suppressed"] = mtr_asymmetry(z, window_ppm, fluid_suppressed=True)
    without_value = z.values[:, np.isnan(maps["mtrasym"].values) & z.inside]
    lost = np.isfinite(without_value).any(axis=0).sum()
    reason = "their B0 shift takes its offsets outside the sampled range"
    notes = (Note(f"MTRasym is NaN in {lost:,} voxels, as {reason}."),) if lost else ()
    return MethodResult(maps, notes=notes)


METHOD = Method(
    "mtrasym",
    "MTRasym",
    _quantify,
    AsymmetryOptions,
    citation="",
    sentence="The asymmetry was read from the corrected spectra at {asym_ppm} ppm.",
)
