"""Simulated repeats of a scan, for its standard errors."""

import numpy as np

from napari_cest.correct.normalize import Normalization
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress
from napari_cest.data.series import CestSeries
from napari_cest.denoisers.components import principal_components
from napari_cest.denoisers.registry import run_denoiser

_SMOOTHER = "subspace-net"
_SIGNS = np.array([-1, 1], np.int8)
_BLOCKS = 100  # at least; the voxels of one share a random sign, and so keep their correlation
_FEWEST = 12  # offsets from which noise can be told from signal


class Repeats:
    """Repeat scans: an estimate of the noise-free spectra, plus noise like the scan's own."""

    def __init__(self, scan: Normalization, progress: Progress) -> None:
        z = scan.series
        if z.names:
            raise CestError(
                "Standard errors take the noise from neighbouring voxels, and a table of spectra "
                "has none. Switch them off (uncertainty)."
            )
        spectra = z.spectra()
        self._complete = np.isfinite(spectra).all(axis=0)
        spectra = spectra[:, self._complete]
        if len(spectra) < _FEWEST:
            raise CestError(
                f"Standard errors need {_FEWEST} or more offsets to tell noise from signal, and "
                f"this scan has {len(spectra)}. Switch them off (uncertainty)."
            )
        if spectra.shape[1] <= len(spectra):
            raise CestError(
                "Standard errors need more voxels than offsets to tell noise from signal. "
                "Enlarge the mask, or switch them off (uncertainty)."
            )
        components = principal_components(spectra)
        rank = components.signal_rank
        # Rotations of these images keep each voxel's noise level, and its neighbours' correlation.
        self._noise_images = components.scores(spectra, len(spectra))[rank:]
        # The spread of their variances is that of one draw, and each new draw has its own.
        variances = np.maximum(components.eigenvalues[rank:, None], 1e-20)
        level = variances.mean() / (1 - rank / spectra.shape[1])
        self._noise_images *= np.sqrt(level / variances).astype(np.float32)
        self._s0_share = scan.s0_noise_share
        index, y, x = np.argwhere(z.inside)[self._complete].T
        side = max(1, int(np.sqrt(len(x) / _BLOCKS)))
        boxes = np.ravel_multi_index((index, y // side, x // side), z.inside.shape)
        self._blocks = np.unique(boxes, return_inverse=True)[1]
        # Noise left in the estimate would pass for texture, which a denoiser then keeps.
        self.truth = run_denoiser(z, _SMOOTHER, progress=progress).series

    def draw(self, rng: np.random.Generator) -> CestSeries:
        images, needed = self._noise_images, len(self.truth.values) + 1
        # Random signs make the images independent of the scan's own noise, and of their copies:
        # the signal's components and S0 need noise too.
        signs = rng.choice(_SIGNS, (needed, self._blocks.max() + 1))[:, self._blocks]
        rotation, _ = np.linalg.qr(rng.standard_normal((needed, needed), np.float32))
        noise = rotation @ (images[rng.permutation(needed) % len(images)] * signs)
        signal = self.truth.spectra()[:, self._complete] + noise[1:]
        return self._on_grid(self.truth, signal * (1 + self._s0_share * noise[0]))

    def _on_grid(self, z: CestSeries, spectra: np.ndarray) -> CestSeries:
        masked = np.full((len(spectra), len(self._complete)), np.nan, np.float32)
        masked[:, self._complete] = spectra
        return z.replace(values=z.unmask(masked))
