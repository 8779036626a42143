"""What a map or a series holds in each labelled region."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.ndimage import value_indices

from napari_cest.data.errors import CestError
from napari_cest.data.interpolation import sample_spectra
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
    """A region's mean spectrum. ``sd`` is across its voxels; ``n`` counts them per offset.

    ``asymmetry`` is MTRasym in percent at the positive offsets, of the voxels that have a value
    on both sides.
    """

    roi: str
    offsets_ppm: np.ndarray
    mean: np.ndarray
    sd: np.ndarray
    n: np.ndarray
    asymmetry: np.ndarray = field(default_factory=lambda: np.empty(0))


def roi_name(label: int, names: Sequence[str] = ()) -> str:
    """What tables and plots call a label. ``names`` are those of the labels 1, 2, ..."""
    if label <= len(names):
        return names[label - 1]
    return {TUMOUR: "tumour", CONTRALATERAL: "contralateral"}.get(label, f"ROI {label}")


def roi_stats(
    maps: Mapping[str, Map], labels: np.ndarray, mask: np.ndarray, names: Sequence[str] = ()
) -> list[RoiStats]:
    """A row for each region and map, by ascending label and then in the order of ``maps``."""
    for name, image in maps.items():
        _require_shape(labels, image.values.shape, f"the map {name}")
    rows = []
    for roi, inside, n_outside in _regions(labels, mask, names):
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


def roi_spectra(
    series: CestSeries, labels: np.ndarray, names: Sequence[str] = ()
) -> list[RoiSpectrum]:
    """The mean spectrum of each region's masked voxels, by ascending label."""
    spectra = []
    for roi, inside, _ in _regions(labels, series.inside, names):
        slices, rows, columns = inside
        values = series.values[:, slices, rows, columns]
        n, mean, sd = np.array([_moments(frame) for frame in values]).T
        asymmetry = _paired_asymmetry(series.offsets_ppm, values)
        spectra.append(RoiSpectrum(roi, series.offsets_ppm, mean, sd, n.astype(int), asymmetry))
    return spectra


def _paired_asymmetry(offsets_ppm: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """B0 correction takes each voxel's first or last offsets away, so the two ends of a mean
    spectrum hold different voxels. Those that lack the same offsets are paired together."""
    known, positive = np.isfinite(spectra), offsets_ppm[offsets_ppm > 0]
    lacking = known.argmax(axis=0) * (len(known) + 1) + known.sum(axis=0)
    _, group, counts = np.unique(lacking, return_inverse=True, return_counts=True)
    means = np.array([np.bincount(group, frame) for frame in spectra]) / counts
    below = sample_spectra(offsets_ppm, means, -positive[::-1])[::-1]
    percent = 100 * (below - means[offsets_ppm > 0])
    paired = np.isfinite(percent) @ counts
    return np.nan_to_num(percent) @ counts / np.where(paired > 0, paired, np.nan)


def _regions(
    labels: np.ndarray, mask: np.ndarray, names: Sequence[str]
) -> Iterator[tuple[str, tuple[np.ndarray, ...], int]]:
    """Each region's name, the indices of its masked voxels, and how many lie outside."""
    _require_shape(labels, mask.shape, "the mask")
    for label, voxels in value_indices(labels.astype(int, copy=False), ignore_value=0).items():
        if label > 0:
            masked = mask[voxels].astype(bool)
            inside = tuple(axis[masked] for axis in voxels)
            yield roi_name(int(label), names), inside, int((~masked).sum())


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
