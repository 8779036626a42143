"""subspace-net: a trained network on spectral component images, for any protocol."""

from pathlib import Path

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options, option
from napari_cest.data.progress import Progress
from napari_cest.denoisers.neighbourhoods import masked_slices
from napari_cest.denoisers.spectra import Estimate, Spectra, left_alone
from napari_cest.noise.floor import is_magnitude_noise, remove_noise_floor
from napari_cest.noise.model import NOISELESS_SD

CITATION = "napari-cest's own method, unpublished"

_MIN_OFFSETS = 3
_SPARE_COMPONENTS = 6  # beyond the signal's, for peaks that are too weak to stand out


class SubspaceNetOptions(Options):
    noise_sd: float | None = option(
        None,
        "Noise SD",
        "In the median voxel, as a fraction of S0. Left empty, it is estimated.",
        gt=0,
        le=1,
    )
    remove_floor: bool = option(
        True, "Remove noise floor", "Undo the rise that magnitude noise causes near water."
    )
    weights: Path | None = option(
        None, "Weights", "A file from napari-cest train. Left empty, the shipped one.", file="text"
    )


def subspace_net(spectra: Spectra, options: SubspaceNetOptions, progress: Progress) -> Estimate:
    """Denoise the component images together, with the noise that the scan itself shows."""
    from napari_cest.networks.subspace.apply import denoise_in_place
    from napari_cest.networks.subspace.basis import COMPONENTS
    from napari_cest.networks.subspace.network import NAME
    from napari_cest.networks.weights import shipped_path

    values, offset_count = spectra.values, len(spectra.values)
    if offset_count < _MIN_OFFSETS:
        raise CestError(
            f"{NAME} needs at least {_MIN_OFFSETS} offsets, not {offset_count}. Choose NLM or BM3D."
        )
    noise = spectra.noise
    components, sd, stated_sd = noise.components, noise.voxel_sd, options.noise_sd or noise.level
    if options.noise_sd:
        sd = sd * np.float32(options.noise_sd / np.median(sd))
    if np.median(sd) < NOISELESS_SD:
        return left_alone(spectra)
    negative_count = int(np.count_nonzero(values < 0))
    kept = min(offset_count, max(COMPONENTS, components.signal_rank + _SPARE_COMPONENTS))
    weights = (options.weights or shipped_path(NAME)).expanduser()
    offsets_ppm, slices = spectra.offsets_ppm, list(masked_slices(spectra.mask))
    denoise_in_place(
        noise, offsets_ppm, slices, noise_sd=sd, components=kept, weights=weights, progress=progress
    )
    values += components.mean - values.mean(axis=1, dtype=float, keepdims=True).astype(np.float32)
    detail = f"filtered {kept} of {offset_count} components"
    if options.remove_floor and is_magnitude_noise(negative_count, values, sd):
        remove_noise_floor(values, sd)
        detail += " and removed the noise floor"
    return Estimate(values, stated_sd, detail, components.eigenvalues, kept)
