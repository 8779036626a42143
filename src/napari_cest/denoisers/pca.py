"""Principal component denoising, with the three criteria of Breitling et al. (2019)."""

from collections.abc import Callable

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options, option
from napari_cest.data.progress import Progress
from napari_cest.denoisers.components import refuse_excess_components
from napari_cest.denoisers.spectra import Estimate, Spectra
from napari_cest.noise.components import noise_edge
from napari_cest.noise.model import MIN_OFFSETS, NoiseModel

CITATION = "Breitling et al. 2019, NMR in Biomedicine 32:e4133"


class PcaOptions(Options):
    components: int | None = option(
        None, "Components", "How many to keep. Left empty, the criterion decides.", ge=1, le=1000
    )


def median_criterion(eigenvalues: np.ndarray) -> int:
    """The components that exceed the median of the noise's by a fixed factor."""
    roots = np.sqrt(eigenvalues)
    noise = eigenvalues[roots <= 2 * np.median(roots)]
    return int((eigenvalues >= 1.29**2 * np.median(noise)).sum())


def nelson_criterion(eigenvalues: np.ndarray) -> int:
    """The first component from which the eigenvalues fall on a line, with R² above 0.8."""
    for kept in range(1, len(eigenvalues) - 1):
        tail = eigenvalues[kept - 1 :] - eigenvalues[kept - 1 :].mean()
        index = np.arange(len(tail)) - (len(tail) - 1) / 2
        if (index @ tail) ** 2 > 0.8 * (index @ index) * (tail @ tail):
            return kept
    return len(eigenvalues)


def malinowski_criterion(eigenvalues: np.ndarray) -> int:
    """The minimum of Malinowski's indicator function."""
    tail_sums = np.cumsum(eigenvalues[::-1])[:0:-1]
    remaining = np.arange(len(tail_sums), 0, -1)
    return int(np.argmin(np.sqrt(tail_sums / remaining) / remaining**2.0)) + 1


def pca(
    spectra: Spectra,
    options: PcaOptions,
    progress: Progress,
    *,
    criterion: Callable[[np.ndarray], int],
) -> Estimate:
    """Keep the mean spectrum and the leading components."""
    offset_count, voxel_count = spectra.values.shape
    if voxel_count <= offset_count:
        raise CestError(
            f"PCA needs more voxels than offsets, but the mask holds {voxel_count} voxels for "
            f"{offset_count} offsets. Enlarge the mask, or choose NLM or BM3D."
        )
    if offset_count < 3:
        raise CestError(f"PCA needs at least 3 offsets, not {offset_count}. Choose NLM or BM3D.")
    refuse_excess_components(options.components, offset_count)
    components, noise_sd = spectra.noise.components, spectra.noise.level
    progress(0.5)
    kept = options.components or max(1, criterion(components.eigenvalues))
    values = components.rebuild(components.scores(spectra.values, kept), out=spectra.values)
    detail = f"kept {kept} of {offset_count} components" + (" as set" if options.components else "")
    return Estimate(values, noise_sd, detail, components.eigenvalues, kept)


def rank_above_noise(noise: NoiseModel) -> int:
    """The Median criterion or, where the median is no noise, the Marchenko–Pastur edge."""
    offset_count, voxel_count = noise.values.shape
    eigenvalues = noise.components.eigenvalues
    if voxel_count > offset_count >= MIN_OFFSETS:
        return max(1, median_criterion(eigenvalues))
    edge = noise.level**2 * noise_edge(offset_count, voxel_count)
    return max(1, int((eigenvalues > edge).sum()))
