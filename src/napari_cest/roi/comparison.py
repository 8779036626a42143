"""Tumour against contralateral tissue within one scan."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from napari_cest.data.errors import CestError
from napari_cest.roi.correlation import difference_variance, surrounding_whiteness

MIN_VOXELS = 10


@dataclass(frozen=True)
class RoiTest:
    """A two-sided t-test of the tumour's mean minus the contralateral mean.

    Attributes
    ----------
    ci_low, ci_high
        The 95 % confidence interval of ``difference``.
    n_tumour, n_contralateral
        The voxels that have a value.
    n_effective
        How many independent voxels, in both regions together, would be as precise.
    """

    difference: float
    ci_low: float
    ci_high: float
    t: float
    df: float
    p: float
    n_tumour: int
    n_contralateral: int
    n_effective: float
    scope: str = "This test describes this scan only. To compare tissues, test across subjects."


def roi_test(values: np.ndarray, tumour: np.ndarray, contralateral: np.ndarray) -> RoiTest:
    """Compare two regions of a 2D or 3D map, allowing for correlation between neighbours.

    Parameters
    ----------
    values
        (y, x) or (slice, y, x). Values that are not finite are left out.
    tumour, contralateral
        Boolean masks of that shape, which do not overlap. Each needs 10 voxels with a value.

    Returns
    -------
    RoiTest
        The ``difference`` of the means in the map's unit, its 95 % confidence interval from
        ``ci_low`` to ``ci_high``, and ``p``. They describe this scan only.

    Examples
    --------
    >>> z = nc.normalize(nc.load("cest.nii.gz"))
    >>> labels, _ = nc.read_labels("rois.nii.gz", z.geometry)
    >>> test = nc.roi_test(nc.mtr_asymmetry(z).values, labels == 1, labels == 2)
    >>> test.ci_low < test.difference < test.ci_high
    True
    """
    values = np.asarray(values)
    if values.ndim not in (2, 3) or not values.shape == np.shape(tumour) == np.shape(contralateral):
        raise CestError(
            f"The map has shape {values.shape} and the regions {np.shape(tumour)} and "
            f"{np.shape(contralateral)}. Give a 2D or 3D map and two masks of its shape."
        )
    if shared := np.count_nonzero(np.logical_and(tumour, contralateral)):
        raise CestError(
            f"The tumour and contralateral regions overlap in {shared} voxels. "
            "Erase those from one of them, or move the midline."
        )
    first, first_at = _finite_voxels(values, tumour, "tumour")
    second, second_at = _finite_voxels(values, contralateral, "contralateral")
    if np.ptp(first) == 0 and np.ptp(second) == 0:
        raise CestError(
            "The map is constant in both regions, so there is no scatter to test against. "
            "If it is a fitted parameter, check whether it is fixed or at a bound."
        )

    difference = first.mean() - second.mean()
    independent = first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second)
    unit = np.sqrt(independent)
    positions = first_at, second_at
    whiteness = surrounding_whiteness(values.reshape(-1, *values.shape[-2:]), positions)
    inflation, df = difference_variance((first / unit, second / unit), positions, whiteness)
    error = unit * np.sqrt(inflation)
    margin = stdtrit(df, 0.975) * error
    count = len(first) + len(second)
    return RoiTest(
        difference=float(difference),
        ci_low=float(difference - margin),
        ci_high=float(difference + margin),
        t=float(difference / error),
        df=df,
        p=float(2 * stdtr(df, -abs(difference) / error)),
        n_tumour=len(first),
        n_contralateral=len(second),
        n_effective=float(np.clip(count / inflation, 2, count)),
    )


def _finite_voxels(values: np.ndarray, mask: np.ndarray, name: str) -> tuple[np.ndarray, ...]:
    """A region's finite values, and their positions (3, voxel)."""
    indices = np.flatnonzero(np.asarray(mask, bool))
    found = values.flat[indices].astype(float)
    finite = np.isfinite(found)
    if finite.sum() < MIN_VOXELS:
        raise CestError(
            f"The {name} region has {finite.sum()} voxels with a value, and the test needs "
            f"{MIN_VOXELS}. Draw a larger region inside the mask."
        )
    volume_shape = (1, *values.shape)[-3:]
    return found[finite], np.array(np.unravel_index(indices[finite], volume_shape))
