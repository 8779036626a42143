"""The networks that see neighbouring voxels: UNet, ResUNet and DECENT."""

from typing import TYPE_CHECKING

import numpy as np

from napari_cest.data.options import option
from napari_cest.data.progress import Progress
from napari_cest.denoisers.learned import NetworkOptions, run_network
from napari_cest.denoisers.neighbourhoods import masked_slices
from napari_cest.denoisers.spectra import Estimate, Spectra

if TYPE_CHECKING:
    from napari_cest.networks.selection import Selected

UNET_CITATION = "Radke et al. 2023, Diagnostics 13:3326"
DECENT_CITATION = "Chen et al. 2023, Magnetic Resonance in Medicine, doi:10.1002/mrm.29763"


class ImageOptions(NetworkOptions):
    pca_guide: bool = option(
        True,
        "PCA guide",
        "Start from the noise that the slice's principal components reveal. Off, the network "
        "works alone, as in its paper.",
    )


class UnetOptions(ImageOptions):
    noise_estimation: bool = option(
        True, "Noise estimation", "Estimate the noise and subtract it, or estimate the image."
    )


def image_network(
    spectra: Spectra, options: ImageOptions, progress: Progress, *, network: str
) -> Estimate:
    """Slide ``unet``, ``resunet`` or ``decent`` along the offsets of each slice."""
    from napari_cest.networks.inference import predict_slice

    def predict(selected: "Selected", report: Progress) -> tuple[np.ndarray, str]:
        model, noise_sd = selected.model, spectra.noise.level
        guide = options.pca_guide and bool(model.guided)
        values = np.empty_like(spectra.values)
        for voxels, inside in masked_slices(spectra.mask):

            def in_slice(done: float, voxels: slice = voxels) -> None:
                report((voxels.start + done * (voxels.stop - voxels.start)) / values.shape[1])

            values[:, voxels] = predict_slice(
                model, spectra.values[:, voxels], inside, noise_sd, guide=guide, progress=in_slice
            )
        return values, ", guided by PCA" if guide else ""

    return run_network(network, spectra, options, progress, predict)
