"""The principal components of a denoiser's spectra, the noise that they show, and their limits."""

from napari_cest.data.errors import CestError
from napari_cest.denoisers.spectra import Spectra
from napari_cest.noise.components import Components, principal_components
from napari_cest.noise.model import noise_level

__all__ = ["estimate_noise_sd", "principal_components", "refuse_excess_components"]


def estimate_noise_sd(spectra: Spectra, components: Components) -> float:
    """``spectra.noise.level``, from components that are already at hand."""
    return noise_level(spectra.values, spectra.mask, components)


def refuse_excess_components(wanted: int | None, offset_count: int) -> None:
    if wanted is not None and wanted > offset_count:
        raise CestError(
            f"Cannot keep {wanted} components of {offset_count} offsets. "
            "Lower the number, or leave it empty."
        )
