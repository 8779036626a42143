"""Applies a filter for single images to masked spectra, slice by slice."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from napari_cest.data.options import Options, option
from napari_cest.data.progress import Progress, run_in_chunks
from napari_cest.denoisers.components import refuse_excess_components
from napari_cest.denoisers.neighbourhoods import masked_slices
from napari_cest.denoisers.spectra import Estimate, Spectra
from napari_cest.noise.model import NOISELESS_SD

_MIN_COMPONENTS = 8  # weak components can hold a small lesion, and the filter cleans them
_MARGIN = 5  # voxels around the mask, so that even one voxel fills more than a BM3D block
_REST_BLUR_VOXELS = 2.5

ImageFilter = Callable[[np.ndarray], np.ndarray]
"""Denoises a 2D image whose noise has an SD of 1."""


class SpatialOptions(Options):
    domain: Literal["components", "frames"] = option(
        "components",
        "Filter",
        "Filter the images of the leading spectral components, or each offset's image.",
    )
    components: int | None = option(
        None,
        "Components",
        "How many to filter; the rest are blurred. Left empty, those above the noise, at least 8.",
        ge=1,
        le=1000,
    )
    noise_sd: float | None = option(
        None, "Noise SD", "As a fraction of S0. Left empty, it is estimated.", gt=0, le=1
    )


def filter_spatially(
    spectra: Spectra, image_filter: ImageFilter, options: SpatialOptions, progress: Progress
) -> Estimate:
    """Filter the frames or their leading components, as ``options`` say."""
    values, offset_count = spectra.values, len(spectra.values)
    components = spectra.noise.components
    noise_sd = options.noise_sd or spectra.noise.level
    if options.domain == "frames":
        _filter_rows(values, spectra.mask, [image_filter] * offset_count, noise_sd, progress)
        return Estimate(values, noise_sd, f"filtered {offset_count} frames")
    refuse_excess_components(options.components, offset_count)
    kept = options.components or min(offset_count, max(_MIN_COMPONENTS, components.signal_rank))
    scores = components.scores(values, offset_count)
    # The rest are nearly all noise, but dropping them would bias the means of large regions.
    blur = partial(gaussian_filter, sigma=_REST_BLUR_VOXELS)
    filters = [image_filter] * kept + [blur] * (offset_count - kept)
    _filter_rows(scores, spectra.mask, filters, noise_sd, progress)
    detail = f"filtered {kept} of {offset_count} components"
    components.rebuild(scores, out=values)
    return Estimate(values, noise_sd, detail, components.eigenvalues, kept)


def _filter_rows(
    rows: np.ndarray,
    mask: np.ndarray,
    filters: Sequence[ImageFilter],
    noise_sd: float,
    progress: Progress,
) -> None:
    """Filter each row of (image, voxel) in place, with its own filter."""
    if noise_sd < NOISELESS_SD:
        return
    jobs = []
    for voxels, inside in masked_slices(mask):
        layout = _mirrored_layout(inside)
        jobs += [(*job, *layout) for job in zip(filters, rows[:, voxels], strict=True)]

    def work(chunk: slice) -> None:
        for image_filter, row, source, inside in jobs[chunk]:
            level = row.mean()  # filters that shrink towards zero must not move it
            row[:] = level + noise_sd * image_filter((row[source] - level) / noise_sd)[inside]

    run_in_chunks(work, len(jobs), size=1, progress=progress)


def _mirrored_layout(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a box around a 2D mask: the masked voxel that each pixel shows, and the mask in it.

    Pixels outside mirror those inside, so no background enters and no step stands at the edge.
    """
    inside = np.pad(mask, _MARGIN)
    nearest = distance_transform_edt(~inside, return_distances=False, return_indices=True)
    limit = np.reshape(inside.shape, (2, 1, 1)) - 1
    y, x = np.clip(2 * nearest - np.indices(inside.shape), 0, limit)
    numbers = np.cumsum(inside).reshape(inside.shape) - 1
    return numbers[tuple(nearest[:, y, x])], inside
