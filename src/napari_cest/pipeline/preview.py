"""The maps of one slice, ahead of the rest of a large scan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries, Map
from napari_cest.pipeline.analysis import StepResult, analyse
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.quantification import Quantified
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.work import Result, Work
from napari_cest.quantify.lorentzian import LorentzianFit
from napari_cest.solver.least_squares import Solution

_Window = tuple[slice, slice, slice]

_FEWEST_VOXELS = 8000
_POOLED_VOXELS = 2500  # from fewer, PCA takes noise for signal
_COARSE_FROM_VOXELS = 10_000  # where every other row and column still pools enough
_LARGEST_SHARE = 0.4  # of the voxels; beyond it, the whole is hardly slower


@dataclass(frozen=True, eq=False)
class Preview:
    """``maps`` hold the slice ``index`` of the grid ``geometry``. They are for looking only.

    In the plane, they hold only every ``step``-th voxel.
    """

    maps: dict[str, Map]
    geometry: Geometry
    index: int
    step: int
    _placed: dict[str, Map] = field(default_factory=dict)

    def on_grid(self, name: str) -> Map:
        """One map, empty in the other slices."""
        if name not in self._placed:
            image = self.maps[name]
            empty = np.nan if image.values.dtype.kind == "f" else 0
            values = np.full(self.geometry.shape, empty, image.values.dtype)
            rows, columns = (np.arange(side) // self.step for side in values.shape[1:])
            values[self.index] = image.values[0][np.ix_(rows, columns)]
            self._placed[name] = replace(image, values=values)
        return self._placed[name]


def worth_previewing(z: CestSeries, index: int) -> bool:
    count = z.inside.sum()
    return count >= _FEWEST_VOXELS and z.inside[_window(z, index)].sum() <= _LARGEST_SHARE * count


def preview(
    recipe: Recipe,
    work: Work,
    last: CestSeries,
    index: int,
    *,
    mask: np.ndarray | None = None,
    on_step: Callable[[StepResult], None] = lambda result: None,
) -> Preview | None:
    """``analyse`` for one slice, or ``None`` if that fails or ``work`` holds the whole result.

    ``last`` is this scan's latest Z-spectra. A stage that has to run again sees only some
    thousand voxels, so one that pools voxels gives a slightly different result here.
    ``on_step`` receives the steps that ``work`` holds whole.
    """
    slab, rows, _ = window = _window(last, index)
    part = _SliceWork(work, last, window)

    def pass_on(result: StepResult) -> None:
        if not part.has_cut and not isinstance(result, Quantified):
            on_step(result)

    try:
        maps = analyse(
            recipe.replace(uncertainty=False), work=part, mask=mask, on_step=pass_on
        ).maps
    except CestError:  # as for an empty slice; a fault of the recipe recurs in the whole run
        return None
    if not part.has_cut:
        return None
    shown = {
        name: replace(image, values=part.cut(image.values)[index - slab.start, None])
        for name, image in maps.items()
    }
    return Preview(shown, last.geometry, index, rows.step)


def _window(z: CestSeries, index: int) -> _Window:
    """The slice, with its neighbours if it is small, and thinned out if it is large."""
    counts = z.inside.sum(axis=(1, 2))
    for reach in range(len(counts)):
        slab = slice(max(0, index - reach), min(len(counts), index + reach + 1))
        if counts[slab].sum() >= _POOLED_VOXELS:
            break
    step = max(1, int(2 * (counts[slab].sum() / _COARSE_FROM_VOXELS) ** 0.5))
    return np.s_[slab, ::step, ::step]


class _SliceWork(Work):
    """Takes each stage from ``work`` if it is there, and otherwise runs it on a window."""

    def __init__(self, work: Work, last: CestSeries, window: _Window) -> None:
        super().__init__(work.progress)
        self._work, self._last, self._window = work, last, window
        self._grid = replace(last.geometry, shape=last.inside[window].shape)
        self.has_cut = False

    def __call__(
        self, label: str, function: Callable[..., Result], *args: Any, **kwargs: Any
    ) -> Result:
        if self._work.knows(function, *args, **kwargs):
            return self._work(label, function, *args, **kwargs)
        self.has_cut = True
        return super().__call__(label, function, *map(self.cut, args), **kwargs)

    def whole(
        self, label: str, function: Callable[..., Result], *args: Any, **kwargs: Any
    ) -> Result:
        kwargs = {name: self._uncut(item) for name, item in kwargs.items()}
        return self._work(label, function, *map(self._uncut, args), **kwargs)

    def cut(self, item: Any) -> Any:
        """An argument or result of a stage, reduced to the window."""
        match item:
            case np.ndarray() if item.shape[-3:] == self._last.geometry.shape:
                return np.ascontiguousarray(item[..., *self._window])
            case tuple():
                return tuple(map(self.cut, item))
            case Map():
                return replace(item, values=self.cut(item.values))
            case Fields():
                return replace(item, b0=self.cut(item.b0), b1=self.cut(item.b1))
            case CestSeries():
                values, mask, s0 = self.cut((item.values, item.mask, item.s0))
                return replace(item, values=values, mask=mask, s0=s0, geometry=self._grid)
            case LorentzianFit(series, model, fit) if series.geometry is not self._grid:
                chosen = np.zeros_like(series.inside)
                chosen[self._window] = True
                own = np.flatnonzero(chosen[series.inside])
                solution = Solution(fit.parameters[:, own], fit.rmse[own], fit.at_bound[:, own])
                return LorentzianFit(self.cut(series), model, solution)
        return item

    def _uncut(self, item: Any) -> Any:
        """Files are read onto the whole grid, for which the latest Z-spectra stand in."""
        match item:
            case Geometry() if item is self._grid:
                return self._last.geometry
            case CestSeries() if item.geometry is self._grid:
                mask = self._last.inside.copy()
                mask[self._window] = item.inside
                is_same = np.array_equal(mask, self._last.inside)
                return self._last if is_same else self._last.replace(mask=mask)
            case (Map(values=values)) | (np.ndarray() as values) if (
                values.shape == self._grid.shape
            ):
                raise CestError("This stage needs the whole of an earlier result.")
        return item
