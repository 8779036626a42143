"""How many spectral components to keep, for any number of voxels and offsets."""

import numpy as np

from napari_cest.denoisers.components import Components, estimate_noise_sd, principal_components
from napari_cest.denoisers.pca import median_criterion, refuse_excess_components
from napari_cest.denoisers.spectra import Spectra

FEW_OFFSETS = 12
"""Below this, the spectra alone cannot tell noise from signal."""


def decompose(spectra: Spectra, wanted: int | None = None) -> tuple[Components, float]:
    """The principal components and the noise SD, if ``wanted`` components can be kept."""
    refuse_excess_components(wanted, len(spectra.values))
    components = principal_components(spectra.values)
    return components, estimate_noise_sd(spectra, components)


def rank_above_noise(components: Components, noise_sd: float) -> int:
    """The Median criterion or, where the median is no noise, the Marchenko–Pastur edge."""
    eigenvalues = components.eigenvalues
    if components.voxel_count > len(eigenvalues) >= FEW_OFFSETS:
        return max(1, median_criterion(eigenvalues))
    edge = (noise_sd * (1 + np.sqrt(len(eigenvalues) / components.voxel_count))) ** 2
    return max(1, int((eigenvalues > edge).sum()))
