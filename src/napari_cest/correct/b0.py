"""B0 maps from WASSR, from the spectra themselves or from a file, and their correction."""

from typing import Literal

import numpy as np

from napari_cest.correct.symmetry import MIN_POINTS, symmetry_centres
from napari_cest.data.errors import CestError
from napari_cest.data.interpolation import sample_spectra
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries, Map, Note, some_voxels
from napari_cest.solver.least_squares import least_squares
from napari_cest.solver.lorentzians import lorentzians

WassrMethod = Literal["symmetry", "lorentzian"]
_SELF_REACH_PPM = 2.05
_SELF_SEARCHED_PPM = 4.05
_DOUBTFUL_PPM = 0.1
_LARGEST_TYPICAL_PPM = 2.0
_SHALLOWEST_DIP = 0.1
_CHECKED_VOXELS = 1000


def b0_map(values_ppm: np.ndarray, source: str, *notes: Note) -> Map:
    formula = f"water's position on the nominal axis, from {source}"
    return Map(
        values_ppm.astype(np.float32), "B0 shift", "ppm", formula, notes, role="field", signed=True
    )


def b0_from_wassr(
    wassr: CestSeries,
    *,
    method: WassrMethod = "symmetry",
    progress: Progress = no_progress,
) -> Map:
    """Water's position in the Z-spectra of a low-power scan, by their symmetry or a Lorentzian.

    Parameters
    ----------
    series
        The WASSR scan, normalised.

    Returns
    -------
    Map
        (slice, y, x), in ppm. NaN where the dip was not sampled.

    Examples
    --------
    >>> b0 = nc.b0_from_wassr(nc.normalize(nc.load("wassr.nii.gz")))
    >>> b0.unit, bool(np.nanmax(abs(b0.values)) < 0.3)
    ('ppm', True)
    """
    wassr.require_normalized()
    offsets, spectra = wassr.offsets_ppm, wassr.spectra()
    if len(offsets) < MIN_POINTS or not offsets[0] < 0 < offsets[-1]:
        raise CestError(f"WASSR needs {MIN_POINTS} or more offsets around water. Check its list.")
    floor, top = np.fmin.reduce(spectra), np.fmax.reduce(spectra)
    if method == "symmetry":
        centres, _ = symmetry_centres(offsets, spectra, progress=progress)
    else:
        step, span = np.diff(offsets).min(), np.ptp(offsets)
        lowest = offsets[np.nan_to_num(spectra, nan=np.inf).argmin(axis=0)]
        solution = least_squares(
            lorentzians,
            offsets,
            spectra,
            start=np.broadcast_arrays(top - floor, lowest, span / 5, top),
            lower=(0, offsets[0], step / 4, 0),
            upper=(2, offsets[-1], 4 * span, 2),
            progress=progress,
        )
        inside = (offsets[0] < lowest) & (lowest < offsets[-1]) & ~solution.at_bound[1]
        centres = np.where(inside, solution.parameters[1], np.nan)
    # Where water lies outside the range, noise alone makes a shallow lowest point.
    flanks = np.minimum(spectra[0], spectra[-1])
    centres = np.where(flanks - floor > _SHALLOWEST_DIP * top / 2, centres, np.nan)
    name = "maximum symmetry" if method == "symmetry" else "a Lorentzian fit"
    return b0_map(wassr.unmask(centres), f"WASSR by {name}")


def why_no_water_dip(offsets_ppm: np.ndarray) -> str | None:
    """Why these offsets cannot locate water, or ``None`` if they can."""
    near = offsets_ppm[np.abs(offsets_ppm) <= _SELF_REACH_PPM]
    if len(near) < MIN_POINTS or np.abs(near).min() > 0.6 or not near[0] < -0.2 < 0.2 < near[-1]:
        return "too few offsets lie on both sides of water, within ±1 ppm, to locate its dip"
    return None


def b0_from_spectra(series: CestSeries, *, progress: Progress = no_progress) -> Map:
    """Self-correction: the centre of symmetry of each Z-spectrum within 2 ppm of its dip.

    Parameters
    ----------
    series
        Z-spectra that sample water's dip.

    Returns
    -------
    Map
        (slice, y, x), in ppm. NaN where no dip lies near 0. Its note gives the uncertainty.

    Examples
    --------
    >>> b0 = nc.b0_from_spectra(nc.normalize(nc.load("cest.nii.gz")))
    >>> b0.unit, bool(np.nanmax(abs(b0.values)) < 0.3)
    ('ppm', True)
    """
    series.require_normalized()
    if reason := why_no_water_dip(series.offsets_ppm):
        raise CestError(f"Self-correction is impossible: {reason}. Give a B0 map, or choose none.")
    offsets, spectra = series.offsets_ppm, series.spectra()
    centres, unexplained = water_centres(offsets, spectra, progress)
    if np.isnan(centres).all():
        raise CestError("No spectrum has a water dip near 0 ppm. Check the offsets and their unit.")
    some = some_voxels(np.isfinite(centres), _CHECKED_VOXELS)
    doubt_ppm = np.percentile(dip_doubts_ppm(offsets, spectra[:, some], unexplained[some]), 90)
    text = (
        f"B0 comes from the spectra themselves and is uncertain by about ±{doubt_ppm:.2f} ppm; "
        "a WASSR or WASABI scan is more reliable."
    )
    note = Note(text, warning=bool(doubt_ppm > _DOUBTFUL_PPM))
    return b0_map(series.unmask(centres), "the spectra's own symmetry", note)


def dip_doubts_ppm(offsets: np.ndarray, spectra: np.ndarray, unexplained: np.ndarray) -> np.ndarray:
    """How far each dip may lie from water, given the asymmetry that it leaves ``unexplained``.

    Sidebands finer than the sampling leave little, but make the even and odd offsets disagree.
    """
    even, odd = (water_centres(offsets[i::2], spectra[i::2])[0] for i in (0, 1))
    return np.hypot(unexplained, np.nan_to_num(even - odd) / 2)


def correct_b0(series: CestSeries, b0: Map, *, progress: Progress = no_progress) -> CestSeries:
    """Move water to 0 ppm: Zcorr(x) = Z(x + δ).

    Parameters
    ----------
    b0
        δ in ppm, on the grid of the Z-spectra ``series``.

    Returns
    -------
    CestSeries
        Z-spectra at the same offsets. NaN where x + δ lies outside the sampled range.

    Examples
    --------
    >>> z = nc.normalize(nc.load("cest.nii.gz"))
    >>> corrected = nc.correct_b0(z, nc.b0_from_spectra(z))
    >>> bool(np.nanmedian(abs(nc.b0_from_spectra(corrected).values)) < 0.01)
    True
    """
    series.require_normalized()
    offsets, shift_ppm = series.offsets_ppm, b0.values[series.inside]
    shifted = sample_spectra(
        offsets, series.spectra(), offsets, shift_ppm=shift_ppm, progress=progress
    )
    return series.replace(values=series.unmask(shifted))


def water_centres(
    offsets_ppm: np.ndarray, spectra: np.ndarray, progress: Progress = no_progress
) -> tuple[np.ndarray, np.ndarray]:
    """Each spectrum's water dip and its doubt, in ppm."""
    near = np.abs(offsets_ppm) <= _SELF_SEARCHED_PPM
    centres, doubts = symmetry_centres(
        offsets_ppm[near], spectra[near], reach_ppm=_SELF_REACH_PPM, progress=progress
    )
    # A deepest dip farther off is fat, not water.
    return np.where(np.abs(centres) < _LARGEST_TYPICAL_PPM, centres, np.nan), doubts
