"""Simulated repeats of a scan, for its standard errors."""

import numpy as np

from napari_cest.correct.normalize import Normalization
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress
from napari_cest.data.series import CestSeries
from napari_cest.denoisers.registry import run_denoiser
from napari_cest.noise.model import MIN_OFFSETS, NOISELESS_SD, measure_noise

_SMOOTHER = "boost-like"  # leaves the least noise of those that need no torch


class Repeats:
    """Repeat scans: ``truth``, an estimate of the noise-free spectra, plus the scan's noise."""

    def __init__(self, scan: Normalization, progress: Progress) -> None:
        z = scan.series
        if z.names:
            raise CestError(
                "Standard errors take the noise from neighbouring voxels, and a table of spectra "
                "has none. Switch them off (uncertainty)."
            )
        self._noise = measure_noise(z, scan.s0_noise_share**2)
        offset_count, voxel_count = self._noise.values.shape
        if offset_count < MIN_OFFSETS:
            raise CestError(
                f"Standard errors need {MIN_OFFSETS} or more offsets to tell noise from signal, "
                f"and this scan has {offset_count}. Switch them off (uncertainty)."
            )
        if voxel_count <= offset_count:
            raise CestError(
                "Standard errors need more voxels than offsets to tell noise from signal. "
                "Enlarge the mask, or switch them off (uncertainty)."
            )
        # Faint artefacts differ between scans too. ``level`` counts them, and a draw does not.
        drawn_level = float(np.sqrt(np.mean(self._noise.value_sd**2)))
        self._gain = self._noise.level / max(drawn_level, NOISELESS_SD)
        # Noise left in the estimate would pass for texture, which a denoiser then keeps.
        self.truth = run_denoiser(z, _SMOOTHER, progress=progress).series

    def draw(self, rng: np.random.Generator) -> CestSeries:
        """One repeat. It is NaN where gaps in the scan leave the noise unknown."""
        in_z, in_s0 = self._noise.draw(rng)
        return self._noise.add(self.truth, self._gain * in_z, self._gain * in_s0, elsewhere=np.nan)
