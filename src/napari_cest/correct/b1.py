"""B1 correction between scans at several powers (Windschuh et al. 2015)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Map, Note

_PLAUSIBLE = 0.3, 2.0
_TYPICAL = 0.45, 1.6  # of a map's median; beyond, it holds flip angles or µT


def relative_b1_from_values(values: np.ndarray, mask: np.ndarray, *, unit: str = "") -> Map:
    """A relative B1 map, given as a fraction or in percent of the nominal B1.

    ``unit`` is what the file states. A map in µT or degrees does not say what was nominal.
    """
    if unit.lower() not in ("", "1", "%", "percent", "arbitrary", "a.u.", "fraction", "relative"):
        raise CestError(
            f"The B1 map is in {unit}. Divide it by its nominal value, and give the fraction."
        )
    values = np.where(mask & np.isfinite(values) & (values > 0), values, np.nan).astype(np.float32)
    if np.isnan(values).all():
        raise CestError("The B1 map has no positive value inside the mask. Check the file.")
    median = float(np.nanmedian(values))
    for name, scale in (("a fraction", 1), ("percent", 100)):
        if _TYPICAL[0] < median / scale < _TYPICAL[1]:
            note = Note(f"Read the B1 map as {name} of the nominal B1 (median {median:.3g}).")
            return Map(values / scale, "Relative B1", "", "as given", (note,), role="field")
    raise CestError(
        f"The B1 map's median in the mask is {median:.3g}. Give B1 relative to its nominal "
        "value, as a fraction or in percent."
    )


def correct_b1(scans: Sequence[CestSeries], relative_b1: Map) -> tuple[CestSeries, Map]:
    """The first scan's Z-spectra as they would be with its nominal B1 in every voxel.

    Z is interpolated against the B1 that each voxel received: linearly for two powers, else by
    a parabola through the nearest three.

    Parameters
    ----------
    scans
        B0-corrected Z-spectra that share offsets and grid, and differ in ``protocol.b1_ut``.
    relative_b1
        (slice, y, x), as a fraction of the nominal B1. Outside 0.3 to 2, Z becomes NaN.

    Returns
    -------
    corrected : CestSeries
    extrapolated : Map
        1 where the nominal B1 lies outside the powers that the voxel received.

    Examples
    --------
    >>> z = nc.normalize(nc.load("cest.nii.gz"))
    >>> stronger = z.replace(values=0.9 * z.values, protocol=nc.Protocol(b1_ut=2))
    >>> b1 = nc.Map(np.full(z.mask.shape, 0.8), "Relative B1", "", "as given")
    >>> corrected, extrapolated = nc.correct_b1([z, stronger], b1)
    >>> corrected.notes[-1].text
    'Corrected B1 to 1 µT from scans at 1, 2 µT; 0% of the voxels were extrapolated.'
    """
    first = scans[0]
    powers_ut = np.array([scan.protocol.b1_ut or np.nan for scan in scans])
    if np.isnan(powers_ut).any() or len(set(powers_ut)) < max(len(scans), 2):
        raise CestError(
            "B1 correction needs two or more scans, each at another known power. Give the main "
            "scan's (b1) and the others' (b1_powers)."
        )
    for scan in scans:
        scan.require_normalized()
        if scan.values.shape != first.values.shape or not np.allclose(
            scan.offsets_ppm, first.offsets_ppm, atol=0.01
        ):
            raise CestError(
                "The scans for B1 correction must share their offsets and grid. Give scans of "
                "one protocol (b1_scans)."
            )
    _check_order(scans, powers_ut)

    b1 = relative_b1.values[first.inside]
    # The nominal power at which this voxel would have received the target.
    wanted_ut = powers_ut[0] / np.where((b1 > _PLAUSIBLE[0]) & (b1 < _PLAUSIBLE[1]), b1, np.nan)
    distance = np.abs(powers_ut[:, None] - wanted_ut)
    rank = distance.argsort(axis=0).argsort(axis=0)
    used = rank < 3
    corrected = np.zeros((len(first.values), len(b1)), np.float32)
    for i, scan in enumerate(scans):
        weight = np.ones(len(b1))
        for j in set(range(len(scans))) - {i}:
            lagrange = (wanted_ut - powers_ut[j]) / (powers_ut[i] - powers_ut[j])
            weight *= np.where(used[j], lagrange, 1)
        corrected += np.where(used[i], weight.astype(np.float32) * scan.values[:, first.inside], 0)

    outside = (wanted_ut < powers_ut.min()) | (wanted_ut > powers_ut.max())
    listed = ", ".join(f"{power:g}" for power in sorted(powers_ut))
    note = Note(
        f"Corrected B1 to {powers_ut[0]:g} µT from scans at {listed} µT; "
        f"{outside.mean():.0%} of the voxels were extrapolated.",
        warning=bool(outside.mean() > 0.25),
    )
    flags = first.unmask(outside.astype(np.uint8), fill=0)
    formula = "1 where the target B1 lies outside the powers that the voxel received"
    return (
        first.replace(note, values=first.unmask(corrected)),
        Map(flags, "B1 extrapolated", "", formula, (note,), role="flag", classes=("extrapolated",)),
    )


def _check_order(scans: Sequence[CestSeries], powers_ut: np.ndarray) -> None:
    """More power saturates more, so each scan must be darker than the one at the next lower."""
    inside = scans[0].inside
    for lower, higher in pairwise(np.argsort(powers_ut)):
        change = scans[higher].values[:, inside] - scans[lower].values[:, inside]
        if np.ma.masked_invalid(change).mean() >= 0:
            raise CestError(
                f"The scan at {powers_ut[higher]:g} µT is no more saturated than that at "
                f"{powers_ut[lower]:g} µT. Check the scans (b1_scans), and that their powers are "
                "in the same order (b1_powers)."
            )
