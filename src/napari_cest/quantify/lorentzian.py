"""Multi-pool Lorentzian fits."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress, run_in_chunks
from napari_cest.data.series import CestSeries, Map
from napari_cest.quantify.method import Voxels
from napari_cest.quantify.misfit import is_fat, is_spoiled, may_be_spoiled
from napari_cest.quantify.pools import PoolModel, pool_label, pool_model
from napari_cest.solver.least_squares import Solution, least_squares, predict
from napari_cest.solver.lorentzians import lorentzians

_FORMULA = "Z(x) = baseline − Σ A/(1 + 4(x − c)²/W²)"


class FitStatus(IntEnum):
    """The last two have no values."""

    NOT_FITTED = 0
    GOOD = 1
    HELD_BY_A_BOUND = 2
    FAILED = 3
    MISFIT = 4


def _parameter(values: np.ndarray, label: str, unit: str, symbol: str) -> Map:
    return Map(values, label, unit, f"{symbol} in {_FORMULA}", role="parameter")


@dataclass(frozen=True, eq=False)
class LorentzianFit:
    """The fit of ``model`` to the masked voxels of ``series``."""

    series: CestSeries
    model: PoolModel
    solution: Solution

    @cached_property
    def maps(self) -> dict[str, Map]:
        """Each pool's amplitude, width and centre, with the residual and the status."""
        parameters = self.series.unmask(self.solution.parameters)
        maps = {}
        for index, name in enumerate(self.model.names):
            amplitude, centre, width = parameters[3 * index : 3 * index + 3]
            label = pool_label(name)
            maps[f"{name}_amplitude"] = Map(amplitude, f"{label} amplitude", "", f"A in {_FORMULA}")
            maps[f"{name}_width"] = _parameter(width, f"{label} width", "ppm", "W")
            maps[f"{name}_centre"] = _parameter(centre, f"{label} centre", "ppm", "c")
        if self.model.baseline.lower < self.model.baseline.upper:
            maps["baseline"] = _parameter(parameters[-1], "Baseline", "", "baseline")
        rmse, formula = self.series.unmask(self.solution.rmse), "root mean square of Z − fit"
        maps["fit_rmse"] = Map(rmse, "Fit residual", "", formula, role="quality")
        status = self.series.unmask(self.status, fill=0)
        legend = ", ".join(f"{code} {code.name.lower().replace('_', ' ')}" for code in FitStatus)
        classes = "good", "at a bound", "failed", "misfit"
        maps["fit_status"] = Map(status, "Fit status", "", legend, role="flag", classes=classes)
        return maps

    @cached_property
    def status(self) -> np.ndarray:
        """A ``FitStatus`` for each masked voxel.

        The width and centre of a weak line often end at a bound, and an absent pool at 0. Only
        the bounds that hold back a value count: a solute's largest amplitude, and water's width.
        """
        parameters, at_bound = self.solution.parameters, self.solution.at_bound
        start, _, _ = self.model.table
        held = np.zeros(parameters.shape[1], bool)
        for index, name in enumerate(self.model.names):
            amplitude, width = 3 * index, 3 * index + 2
            at_largest = at_bound[amplitude] & (parameters[amplitude] > start[amplitude])
            held |= at_bound[width] if name == "water" else at_largest
        return np.select(
            [np.isnan(self.solution.rmse), np.isnan(parameters[0]), held],
            [FitStatus.FAILED, FitStatus.MISFIT, FitStatus.HELD_BY_A_BOUND],
            FitStatus.GOOD,
        ).astype(np.uint8)

    @property
    def failed(self) -> np.ndarray:
        """The masked voxels that have no values."""
        return np.isin(self.status, (FitStatus.FAILED, FitStatus.MISFIT))

    def unexplained(self, noise_sd: float = 0.0) -> np.ndarray:
        """The masked voxels whose values cannot be believed. See ``misfit.is_spoiled``."""
        offsets, parameters = self.series.offsets_ppm, self.solution.parameters
        frames = self.series.values.reshape(len(offsets), -1)
        doubtful = np.flatnonzero(may_be_spoiled(self.solution.rmse, offsets))
        in_grid = np.flatnonzero(self.series.inside)[doubtful]
        found = np.zeros(parameters.shape[1], bool)

        def judge(chunk: slice) -> None:
            residuals = frames[:, in_grid[chunk]] - self.predict(offsets, doubtful[chunk])
            found[doubtful[chunk]] = is_spoiled(offsets, residuals, noise_sd)

        run_in_chunks(judge, len(doubtful), size=4096)
        if {"water", "noe"} <= {*self.model.names}:
            water, noe = (parameters[3 * self.model.names.index(name)] for name in ("water", "noe"))
            found |= is_fat(self.predict([0.0])[0], water, noe)
        return found

    def predict(self, offsets_ppm: ArrayLike, voxels: Voxels = slice(None)) -> np.ndarray:
        """The fitted Z, (offset, voxel). ``voxels`` index the masked voxels."""
        return predict(lorentzians, offsets_ppm, self.solution.parameters[:, voxels])

    def line(self, pool: str, offsets_ppm: ArrayLike, voxels: Voxels = slice(None)) -> np.ndarray:
        """One pool's Lorentzian, (offset, voxel)."""
        first = 3 * self.model.names.index(pool)
        own = self.solution.parameters[first : first + 3, voxels]
        return -predict(lorentzians, offsets_ppm, np.vstack([own, np.zeros_like(own[0])]))

    def split(self, offsets_ppm: ArrayLike, voxels: Voxels = slice(None)) -> dict[str, np.ndarray]:
        """Each pool's ``line``."""
        return {pool: self.line(pool, offsets_ppm, voxels) for pool in self.model.names}

    def centred_on(self, pool: str) -> Self:
        """The same fit, with each voxel's offsets counted from its own centre of ``pool``."""
        parameters = self.solution.parameters.copy()
        centres = parameters[1::3]
        centres -= centres[self.model.names.index(pool)].copy()
        return replace(self, solution=replace(self.solution, parameters=parameters))


def fit_pools(
    model: PoolModel, offsets_ppm: np.ndarray, spectra: np.ndarray, progress: Progress = no_progress
) -> Solution:
    """Fit (offset, voxel). Every voxel starts from the model's table, whatever its neighbours."""
    start, lower, upper = model.table
    return least_squares(
        lorentzians, offsets_ppm, spectra, start=start, lower=lower, upper=upper, progress=progress
    )


def fit_lorentzian(
    series: CestSeries,
    model: str | Path | PoolModel = "six-pool",
    *,
    keep_misfits: bool = False,
    noise_sd: float = 0.0,
    progress: Progress = no_progress,
) -> LorentzianFit:
    """Fit a sum of Lorentzians to each masked Z-spectrum.

    Parameters
    ----------
    series
        Z-spectra, corrected for B0.
    model
        A preset, a pool file or a ``PoolModel``. One that the offsets cannot determine is
        refused.
    keep_misfits
        Give values also where the model does not explain the spectrum. They are NaN otherwise.
    noise_sd
        Of denoised spectra, the noise that they had, lest what is left of it pass for a misfit.

    Returns
    -------
    LorentzianFit
        Its ``maps`` are named like the exported files, each (slice, y, x).

    Examples
    --------
    >>> fit = nc.fit_lorentzian(nc.normalize(nc.load("cest.nii.gz")), model="four-pool")
    >>> fit.maps["amide_width"].unit
    'ppm'
    """
    series.require_normalized()
    model = pool_model(model, field_t=series.protocol.field_t)
    if reason := model.why_undetermined(series.offsets_ppm):
        raise CestError(
            f"These offsets cannot determine the {model.name} model: {reason}. "
            "Choose a model with fewer pools, or none."
        )
    solution = fit_pools(model, series.offsets_ppm, series.spectra(), progress)
    fit = LorentzianFit(series, model, solution)
    if keep_misfits:
        return fit
    parameters = np.where(fit.unexplained(noise_sd), np.nan, solution.parameters)
    return replace(fit, solution=replace(solution, parameters=parameters))
