"""The one model of a scan's noise, for the checks, the denoisers, Compare and standard errors.

Noise is what the signal's principal components leave of each spectrum. So the model needs no
background, and it holds where neighbouring voxels share their noise.
"""

from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries
from napari_cest.noise import spatial
from napari_cest.noise.components import Components, noise_edge, principal_components
from napari_cest.noise.floor import floor_and_variance, is_magnitude_noise

MIN_OFFSETS = 12
"""With fewer, a spectrum alone cannot tell its noise from its shape."""

NOISELESS_SD = 1e-6  # the rounding of float32
MAD_PER_SD = 0.6745  # the median size of Gaussian noise
_BLUR_VOXELS = 1.5
_EDGE_MARGIN = 1.05
_UNEVEN_FRAMES = 0.15  # a frame's variance counts as its own beyond this, and beyond chance


@dataclass(frozen=True, eq=False)
class NoiseModel:
    """The noise of Z-spectra, as fractions of S0.

    Each part is measured on first use, so ``values`` must not change before then. The parts
    refine each other: from ``level`` for the scan, through ``voxel_sd``, to ``value_sd``.

    Attributes
    ----------
    values
        Finite (offset, voxel), of the voxels of ``mask``, (slice, y, x).
    s0
        Each voxel's reference intensity, or ``None`` if the data came normalised.
    counted_s0_share
        ``s0_share`` going by the numbers of frames that were averaged. At 0 it is measured.
    frames
        The frames of the series that ``values`` holds; by default all.
    """

    values: np.ndarray
    mask: np.ndarray
    s0: np.ndarray | None = None
    counted_s0_share: float = 0.0
    frames: np.ndarray | EllipsisType = ...

    @cached_property
    def components(self) -> Components:
        return principal_components(self.values)

    @cached_property
    def level(self) -> float:
        """The RMS over the mask of the noise that differs between offsets. Users see this."""
        return noise_level(self.values, self.mask, self.components)

    @property
    def is_spectral(self) -> bool:
        """Whether the spectra show the noise. If not, it is taken as even and uncorrelated."""
        return min(self.values.shape) >= MIN_OFFSETS

    @property
    def voxel_sd(self) -> np.ndarray:
        """The SD in each voxel."""
        return self._in_space[0]

    @property
    def correlation(self) -> np.ndarray:
        """(axis, lag): between voxels 0, 1, 2, ... apart along slices, y and x."""
        return self._in_space[1]

    @property
    def independent_voxels(self) -> float:
        return self.values.shape[1] / spatial.voxels_per_sample(self.correlation)

    @cached_property
    def s0_share(self) -> float:
        """The noise variance of S0 over that of one offset: 1 for one frame of each."""
        if self.counted_s0_share or self.s0 is None or not self.is_spectral:
            return self.counted_s0_share
        brightness = self.components.mean[:, 0] @ self.values
        sd, correlation = self._in_space
        return spatial.measure_s0_share(brightness, self.s0, sd, correlation, self.mask)

    @cached_property
    def smoothed(self) -> np.ndarray:
        """(offset, voxel): the spectra of each voxel's neighbours, free of its own noise."""
        return spatial.blur_in_mask(self.values, self.mask, _BLUR_VOXELS, hollow=True)

    @property
    def floor(self) -> np.ndarray:
        """(offset, voxel): how far magnitude noise raises each value on average."""
        return self._magnitude[0]

    @cached_property
    def value_sd(self) -> np.ndarray:
        """(offset, voxel): the SD of each value, exact enough to estimate errors from."""
        variance = self._calibration[0] * self._frame_variance * self._magnitude[1]
        return self.voxel_sd * np.sqrt(variance, dtype=np.float32)

    @cached_property
    def s0_sd(self) -> np.ndarray:
        """The relative SD of each voxel's S0, whose noise scales the whole spectrum."""
        return self.voxel_sd * np.sqrt(self._calibration[0] * self.s0_share, dtype=np.float32)

    @cached_property
    def variance(self) -> float:
        """The mean variance of a value, with S0's part."""
        return float(np.mean(self.value_sd**2 + (self.smoothed * self.s0_sd) ** 2, dtype=float))

    @property
    def full_rank(self) -> int:
        """How many spectral components hold any signal, however faint."""
        return self._calibration[1]

    def select(self, values: np.ndarray) -> np.ndarray:
        """From a series' (offset, slice, y, x) to the model's (offset, voxel)."""
        return values[:, self.mask][self.frames]

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Fresh noise of this covariance: in the spectra, and in S0 as a fraction of it."""
        matrices = {
            axis: spatial.correlating_matrix(lags, self.mask.shape[axis])
            for axis, lags in enumerate(self.correlation)
            if lags[1]
        }

        def unit_noise() -> np.ndarray:
            # Random signs scatter less than Gaussian numbers do in the sums that they serve.
            image = 2 * rng.integers(2, size=self.mask.shape, dtype=np.int8) - np.float32(1)
            for axis, matrix in matrices.items():
                image = np.moveaxis(np.tensordot(matrix, image, (1, axis)), 0, axis)
            return image[self.mask] / np.sqrt(np.mean(image**2))

        in_s0 = self.s0_sd * unit_noise()
        in_frames = self.value_sd * np.stack([unit_noise() for _ in self.values])
        return in_frames - self.smoothed * in_s0, in_s0

    def add(
        self, z: CestSeries, in_z: np.ndarray, in_s0: np.ndarray, *, elsewhere: float = 0.0
    ) -> CestSeries:
        """``z`` plus the noise of a ``draw``, and plus ``elsewhere`` where the model has gaps."""
        change = np.full_like(z.values, elsewhere)
        change[self.frames] = spatial.on_grid(in_z, self.mask, elsewhere)
        s0 = None if z.s0 is None else z.s0 * (1 + spatial.on_grid(in_s0, self.mask))
        return z.replace(values=z.values + change, s0=s0)

    @property
    def _rank(self) -> int:
        """The signal's components, leaving at least a third for the noise."""
        return min(self.components.signal_rank, 2 * min(self.values.shape) // 3)

    @cached_property
    def _in_space(self) -> tuple[np.ndarray, np.ndarray]:
        offset_count, voxel_count = self.values.shape
        least = NOISELESS_SD / 2
        if not self.is_spectral:
            uncorrelated = np.tile(np.eye(1, spatial.LAGS), (3, 1))
            return np.full(voxel_count, max(self.level, least), np.float32), uncorrelated
        residuals = self.components.residuals(self.values, self._rank)
        freedom = offset_count - self._rank
        variance = np.einsum("ov,ov->v", residuals, residuals) / freedom
        variance *= voxel_count / (voxel_count - 1 - self._rank)  # the components were fitted
        variance = variance.clip(max(least**2, 1e-4 * float(np.median(variance))))
        residuals /= np.sqrt(variance)
        correlation, noise_share = spatial.noise_correlation(residuals, self.mask)
        variance = spatial.smooth_variance(variance, freedom, correlation, self.mask, self.s0)
        return np.sqrt(noise_share * variance), correlation

    @cached_property
    def _magnitude(self) -> tuple[np.ndarray, np.ndarray]:
        """The floor, and the share of ``voxel_sd`` squared that each value has above it."""
        if is_magnitude_noise(int(np.sum(self.values < 0)), self.smoothed, self.voxel_sd):
            return floor_and_variance(self.values, self.smoothed, self.mask, self.voxel_sd)
        return np.zeros_like(self.values), np.ones_like(self.values)

    @cached_property
    def _frame_variance(self) -> np.ndarray:
        """(offset, 1), relative. It differs where only some offsets were repeated."""
        residuals = self.components.residuals(self.values, self._rank) / self.voxel_sd
        expected = self.components.projector(self._rank) ** 2 @ self._magnitude[1].mean(axis=1)
        ratio = np.mean(residuals**2, axis=1).clip(1e-12) / expected.clip(1e-6)
        ratio /= np.percentile(ratio, 50, method="higher")
        by_chance = 3 * np.sqrt(2 / self.independent_voxels)
        is_even = abs(ratio - 1) < max(_UNEVEN_FRAMES, by_chance)
        return np.where(is_even, 1, ratio / ratio[is_even].mean()).clip(0.05, 20)[:, None]

    @cached_property
    def _calibration(self) -> tuple[float, int]:
        """The factor by which ``voxel_sd`` squared is off, and ``full_rank``.

        A good denoiser leaves a fiftieth of the noise's variance, so to score it that variance
        must be right to well under 1 %. Once the noise is made even, faint signal stands out.
        """
        even = (self.values - self.components.mean) / self.voxel_sd
        even /= np.sqrt(self._frame_variance)
        components, samples = principal_components(even), self.independent_voxels
        edge = _EDGE_MARGIN * noise_edge(len(even), samples)
        most = np.ceil(min(2 * len(even) / 3, samples / 2))
        rank = min(components.count_above(edge), int(most))
        residuals = components.residuals(even, rank)
        _, noise_share = spatial.noise_correlation(residuals, self.mask)
        found = noise_share * np.sum(residuals**2, axis=0)
        expected = np.diag(components.projector(rank)) @ self._magnitude[1]
        expected *= 1 - (rank + 1) / samples  # the components were fitted
        weights = self.voxel_sd.astype(float) ** 2
        return float(found @ weights / (expected @ weights)), rank


def measure_noise(z: CestSeries, counted_s0_share: float = 0.0) -> NoiseModel:
    """The noise of ``z``, in the frames that most voxels have and the voxels that have those."""
    values = z.spectra()
    known = np.isfinite(values)
    frames = np.flatnonzero(np.count_nonzero(known, axis=1) > known.shape[1] / 2)
    voxels = known[frames].all(axis=0)
    if not known.all():
        values = values[np.ix_(frames, voxels)]
    mask = z.unmask(voxels, fill=False)
    s0 = None if z.s0 is None else z.s0[0][mask]
    return NoiseModel(values, mask, s0, counted_s0_share, frames)


def noise_level(values: np.ndarray, mask: np.ndarray, components: Components) -> float:
    """``NoiseModel.level``. With few offsets, neighbours in the weakest component give it."""
    offset_count, voxel_count = values.shape
    if min(offset_count, voxel_count) >= MIN_OFFSETS:
        rank = components.signal_rank
        scatter = components.eigenvalues[rank:].sum() * (voxel_count - 1)
        return float(np.sqrt(scatter / ((voxel_count - 1 - rank) * (offset_count - rank))))
    if voxel_count > offset_count:
        weakest = spatial.on_grid(components.vectors[:, -1] @ values, mask, np.nan)
        steps = np.concatenate([np.diff(weakest, axis=axis).ravel() for axis in (1, 2)])
        steps = steps[np.isfinite(steps)]
        if len(steps) >= MIN_OFFSETS:
            return float(np.median(np.abs(steps)) / (MAD_PER_SD * np.sqrt(2)))
    raise CestError(
        f"The noise cannot be estimated from {voxel_count} voxels and {offset_count} offsets. "
        "Enlarge the mask."
    )
