"""Spectra across subjects."""

from collections import defaultdict
from math import isfinite, nan
from statistics import fmean

import numpy as np

from napari_cest.roi.statistics import RoiSpectrum
from napari_cest.study.comparisons import Analysed, Cell

_SAME_PPM = 0.006  # lists in Hz give slightly different ppm at each scan's frequency


def mean_spectra(analysed: Analysed) -> dict[str, dict[Cell, RoiSpectrum]]:
    """By kind and cell, the mean and SD of the subjects' mean spectra; ``n`` counts subjects.

    Nothing is interpolated: each offset has the subjects in which it was acquired.
    """
    found: dict[tuple[str, Cell], dict[float, dict[str, list[float]]]] = defaultdict(dict)
    for row, record in analysed:
        for curve in record.curves:
            points = found[curve.kind, Cell(row.group, row.condition, curve.roi)]
            offsets = _snapped(curve.offsets_ppm, list(points))
            for offset, value in zip(offsets, curve.values, strict=True):
                if isfinite(value):
                    points.setdefault(offset, {}).setdefault(row.subject, []).append(value)
    spectra: dict[str, dict[Cell, RoiSpectrum]] = defaultdict(dict)
    for (kind, cell), points in found.items():
        if offsets := sorted(points):
            samples = [list(map(fmean, points[offset].values())) for offset in offsets]
            spectra[kind][cell] = RoiSpectrum(
                cell.roi,
                np.array(offsets),
                np.array(list(map(fmean, samples))),
                np.array([np.std(s, ddof=1) if len(s) > 1 else nan for s in samples]),
                np.array(list(map(len, samples))),
            )
    return dict(spectra)


def _snapped(offsets_ppm: list[float], known_ppm: list[float]) -> list[float]:
    if not known_ppm:
        return offsets_ppm
    nearest = np.take(known_ppm, np.abs(np.subtract.outer(offsets_ppm, known_ppm)).argmin(axis=1))
    return np.where(np.abs(nearest - offsets_ppm) < _SAME_PPM, nearest, offsets_ppm).tolist()
