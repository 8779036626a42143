"""A small known lesion, added to the scan to see how much of it a denoiser keeps."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import distance_transform_edt

from napari_cest.comparison.error import Rerun
from napari_cest.comparison.options import CompareOptions
from napari_cest.data.series import CestSeries, Note

_PEAK_WIDTH_PPM = 1.0


@dataclass(frozen=True, eq=False)
class Lesion:
    """``change`` is added to the spectrum of each voxel in ``region``, (slice, y, x)."""

    region: np.ndarray
    change: np.ndarray
    note: Note


def place_lesion(z: CestSeries, options: CompareOptions) -> Lesion:
    """A disc in one slice, as deep inside the mask as can be, with one Lorentzian peak."""
    usable = z.inside & np.isfinite(z.values).any(axis=0)
    depth = np.array([distance_transform_edt(np.pad(each, 1))[1:-1, 1:-1] for each in usable])
    deepest = np.argwhere(depth == depth.max())
    index, y, x = deepest[len(deepest) // 2]
    width, (rows, columns) = options.lesion_voxels, np.indices(usable.shape[1:])
    between = 0.5 * (width % 2 == 0)  # an even width has its centre between voxels
    region = np.zeros_like(usable)
    region[index] = np.hypot(rows - y - between, columns - x - between) <= width / 2
    region &= usable

    distance = np.abs(z.offsets_ppm - options.lesion_ppm)
    is_sampled = distance.min() <= _PEAK_WIDTH_PPM / 2
    centre_ppm = options.lesion_ppm if is_sampled else z.offsets_ppm[distance.argmin()]
    peak = 1 / (1 + (2 * (z.offsets_ppm - centre_ppm) / _PEAK_WIDTH_PPM) ** 2)
    text = (
        f"The test lesion is {width} voxels wide ({region.sum()} in the mask), and lowers Z by "
        f"{options.lesion_percent:g} % of S0 at {centre_ppm:.3g} ppm"
        + ("." if is_sampled else f", as the scan has no offset near {options.lesion_ppm:g} ppm.")
    )
    return Lesion(region, (-options.lesion_percent / 100 * peak).astype(np.float32), Note(text))


def contrast_kept(z: CestSeries, denoised: CestSeries, lesion: Lesion, rerun: Rerun) -> float:
    """The projection of denoised(with) − denoised(without) on the lesion: 1 if all is kept."""
    values = z.values.copy()
    values[:, lesion.region] += lesion.change[:, None]
    seen = rerun(z.replace(values=values)).values[:, lesion.region]
    seen -= denoised.values[:, lesion.region]
    known = np.isfinite(seen)
    return float(lesion.change @ np.nansum(seen, axis=1) / (lesion.change**2 @ known.sum(axis=1)))
