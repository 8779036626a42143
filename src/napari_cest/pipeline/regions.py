"""Step 5: what the maps hold in each region."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.roi.comparison import RoiTest, roi_test
from napari_cest.roi.statistics import (
    CONTRALATERAL,
    TUMOUR,
    RoiSpectrum,
    RoiStats,
    roi_spectra,
    roi_stats,
)

_WHOLE_MASK = "mask"


@dataclass(frozen=True, eq=False)
class Regions:
    """Where nothing is labelled, the mask is the one region, or each column of a table is one.

    ``tests`` compare tumour and contralateral, by map name.
    """

    z: CestSeries
    labels: np.ndarray
    stats: list[RoiStats]
    tests: dict[str, RoiTest]
    notes: tuple[Note, ...]

    @cached_property
    def spectra(self) -> list[RoiSpectrum]:
        return region_spectra(self.z, self.labels)


def region_spectra(z: CestSeries, labels: np.ndarray | None) -> list[RoiSpectrum]:
    if labels is not None and labels.any():
        return roi_spectra(z, labels)
    return roi_spectra(z, *_unlabelled(z))


def _unlabelled(z: CestSeries) -> tuple[np.ndarray, tuple[str, ...]]:
    """The regions where none were drawn, and their names."""
    if z.names:
        return np.arange(1, len(z.names) + 1).reshape(z.geometry.shape), z.names
    return z.inside.view(np.uint8), (_WHOLE_MASK,)


def measure(
    z: CestSeries, maps: Mapping[str, Map], labels: np.ndarray | None, *notes: Note
) -> Regions:
    """Statistics of ``maps`` and ``z`` under ``labels``, (slice, y, x). Flag maps are skipped."""
    labels = np.zeros(z.geometry.shape, np.uint8) if labels is None else labels
    maps = {name: image for name, image in maps.items() if image.role != "flag"}
    if not labels.any():
        regions, names = _unlabelled(z)
        return Regions(z, labels, roi_stats(maps, regions, z.inside, names), {}, notes)

    stats, tests = roi_stats(maps, labels, z.inside), {}
    outside = {row.roi: row.n_outside_mask for row in stats if row.n_outside_mask}
    found = [Note(f"Voxels of {roi} outside the mask: {n:,}.") for roi, n in outside.items()]
    tumour, contralateral = labels == TUMOUR, labels == CONTRALATERAL
    untested: dict[str, list[str]] = {}
    tested = [name for name, image in maps.items() if image.role != "error"]
    for name in tested if tumour.any() and contralateral.any() else ():
        try:
            tests[name] = roi_test(maps[name].values, tumour, contralateral)
        except CestError as refusal:
            untested.setdefault(str(refusal), []).append(name)
    found += [Note(f"No test of {', '.join(names)}. {why}") for why, names in untested.items()]
    return Regions(z, labels, stats, tests, (*notes, *found))
