"""The maps of one slice, ahead of the rest of a large scan."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace

import numpy as np

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries, Map, Window
from napari_cest.denoisers.registry import run_denoiser
from napari_cest.pipeline.computation import compute
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.processing import Processed
from napari_cest.pipeline.recipe import Settings
from napari_cest.pipeline.work import Work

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
    prepared: Prepared,
    settings: Settings,
    work: Work,
    index: int,
    *,
    on_step: Callable[[Processed], None] = lambda result: None,
) -> Preview | None:
    """``compute`` for one slice, or ``None`` if that fails or ``work`` holds the whole result.

    A denoiser that has yet to run sees only some thousand voxels, so its result differs a
    little from the final one. ``on_step`` receives the processed scan, if ``work`` holds it.
    """
    memory = copy(work)
    memory.progress = _compute_nothing
    with suppress(Cancelled):
        compute(prepared, settings, work=memory, on_step=on_step)
        return None

    slab, rows, _ = window = _window(prepared.z, index)
    part, own_work = prepared.cut(window), Work(work.progress)
    denoiser = settings.denoise, settings.denoise_options
    for whole, cut in zip(prepared.powers, part.powers, strict=True):
        if denoised := work.recall(run_denoiser, whole.series, *denoiser):
            denoised = replace(denoised, series=denoised.series.cut(window))
            own_work.remember(denoised, run_denoiser, cut.series, *denoiser)
    try:
        _, quantified = compute(part, settings, work=own_work)
    except CestError:  # as for an empty slice; a fault of the settings recurs in the whole run
        return None
    position = index - slab.start
    maps = {
        name: image.cut(np.s_[position : position + 1, :, :])
        for name, image in quantified.maps.items()
    }
    return Preview(maps, prepared.z.geometry, index, rows.step)


def _compute_nothing(stage: str, fraction: float) -> None:
    raise Cancelled


def _window(z: CestSeries, index: int) -> Window:
    """The slice, with its neighbours if it is small, and thinned out if it is large."""
    counts = z.inside.sum(axis=(1, 2))
    for reach in range(len(counts)):
        slab = slice(max(0, index - reach), min(len(counts), index + reach + 1))
        if counts[slab].sum() >= _POOLED_VOXELS:
            break
    step = max(1, int(2 * (counts[slab].sum() / _COARSE_FROM_VOXELS) ** 0.5))
    return np.s_[slab, ::step, ::step]
