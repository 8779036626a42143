"""What a map or a series holds in each labelled region."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Map

TUMOUR = 1
CONTRALATERAL = 2


@dataclass(frozen=True)
class RoiStats:
    """One map in one region. The statistics are over the ``n`` masked voxels with a value.

    ``n_failed`` counts the voxels in the mask that have none.
    """

    roi: str
    map: str
    unit: str
    n: int
    mean: float
    sd: float
    median: float
    q1: float
    q3: float
    n_failed: int
    n_outside_mask: int


@dataclass(frozen=True, eq=False)
class RoiSpectrum:
    """A region's mean spectrum. ``sd`` is across its voxels; ``n`` counts them per offset."""

    roi: str
    offsets_ppm: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    n: np.ndarray


def roi_name(label: int) -> str:
    """What tables and plots call a label."""
    return {TUMOUR: "tumour", CONTRALATERAL: "contralateral"}.get(label, f"ROI {label}")


def roi_stats(maps: Mapping[str, Map], labels: np.ndarray, mask: np.ndarray) -> list[RoiStats]:
    """A row for each region and map, by ascending label and then in the order of ``maps``."""
    for name, image in maps.items():
        _require_shape(labels, image.values.shape, f"the map {name}")
    rows = []
    for roi, inside, n_outside in _regions(labels, mask):
        for name, image in maps.items():
            values = image.values[inside].astype(float)
            n, mean, sd = _moments(values)
            finite = values[np.isfinite(values)]
            q1, median, q3 = np.percentile(finite, [25, 50, 75]).tolist() if n else [np.nan] * 3
            rows.append(
                RoiStats(
                    roi, name, image.unit, n, mean, sd, median, q1, q3, len(values) - n, n_outside
                )
            )
    return rows


def roi_spectra(series: CestSeries, labels: np.ndarray) -> list[RoiSpectrum]:
    """The mean spectrum of each region's masked voxels, by ascending label."""
    spectra = []
    for roi, inside, _ in _regions(labels, series.inside):
        n, mean, sd = np.array([_moments(frame[inside]) for frame in series.values]).T
        spectra.append(RoiSpectrum(roi, series.offsets_ppm, mean, sd, n.astype(int)))
    return spectra


def _regions(
    labels: np.ndarray, mask: np.ndarray
) -> Iterator[tuple[str, tuple[np.ndarray, ...], int]]:
    """Each region's name, the indices of its masked voxels, and how many lie outside."""
    _require_shape(labels, mask.shape, "the mask")
    # The only pass over the whole volume; it is fastest on booleans.
    painted = np.flatnonzero(labels > 0)
    painted = painted[np.argsort(labels.flat[painted], kind="stable")]
    numbers, starts = np.unique(labels.flat[painted], return_index=True)
    for label, own in zip(numbers.tolist(), np.split(painted, starts)[1:], strict=True):
        inside = own[mask.flat[own].astype(bool)]
        yield roi_name(label), np.unravel_index(inside, labels.shape), len(own) - len(inside)


def _moments(values: np.ndarray) -> tuple[int, float, float]:
    """The count, mean and sample SD of the finite values."""
    finite = values[np.isfinite(values)].astype(float)
    n = len(finite)
    mean = finite.sum() / n if n else np.nan
    finite -= mean
    return n, float(mean), float(np.sqrt(finite @ finite / (n - 1))) if n > 1 else np.nan


def _require_shape(labels: np.ndarray, shape: tuple[int, ...], what: str) -> None:
    if labels.shape != shape:
        raise CestError(
            f"The regions have shape {labels.shape}, but {what} has {shape}. "
            "Draw or load them on the grid of the CEST series."
        )
