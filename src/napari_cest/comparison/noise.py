"""The noise of a scan, known closely enough to estimate a denoiser's error from it.

A good denoiser leaves a fiftieth of the noise's variance, so that variance must be right to
well under 1 %. Denoisers themselves need far less, and ``measure_noise`` serves them.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d, gaussian_filter

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Note
from napari_cest.denoisers.components import Components, principal_components
from napari_cest.denoisers.noise_floor import is_magnitude_noise
from napari_cest.denoisers.noise_model import NOISELESS_SD, measure_noise
from napari_cest.denoisers.spectra import Spectra

_FEWEST_OFFSETS = 12
_VOXELS_PER_OFFSET = 2
_PILOT_BLUR_VOXELS = 1.5
_DARK_SDS, _DARK_BLUR_VOXELS = 1.5, 3.0
_NEAR_LAGS, _FAR_LAGS = 8, slice(4, None)
_FEW_PAIRS = 1000
_LEAST_CORRELATION = 0.03
_MOST_FAINT_SIGNAL = 0.1
_LEAST_OF_EXPECTED = 0.3
_MUCH_FROM_S0 = 0.3
_EDGE_MARGIN = 1.05
_MUCH_CORRELATION = 0.2
_FEW_SAMPLES = 300
_MOST_SIGNAL_SHARE = 1 / 3
_UNEVEN_FRAMES = 0.15  # a frame's variance counts as its own beyond this, and beyond chance


@dataclass(frozen=True, eq=False)
class ScanNoise:
    """Arrays are (offset, voxel), over the ``offsets`` and the ``mask`` that have no gaps.

    Attributes
    ----------
    level
        Smoothed spectra.
    sd
        Of each value's own noise.
    s0_sd
        The relative noise of each voxel's S0, which scales its whole spectrum.
    floor
        How far magnitude noise raises each value on average.
    correlation
        (axis, lag) between voxels 0, 1, 2, ... apart along slices, y and x.
    signal_rank
        The spectral components that hold more than noise.
    """

    offsets: np.ndarray
    mask: np.ndarray
    level: np.ndarray
    sd: np.ndarray
    s0_sd: np.ndarray
    floor: np.ndarray
    correlation: np.ndarray
    signal_rank: int

    @cached_property
    def typical_sd(self) -> float:
        return float(np.median(self.sd))

    @cached_property
    def variance(self) -> float:
        return float(np.mean(self.sd**2 + (self.level * self.s0_sd) ** 2, dtype=float))

    @property
    def shared_voxels(self) -> float:
        """How many voxels count as one independent sample."""
        return _shared_voxels(self.correlation)

    @property
    def s0_scatter(self) -> float:
        """The SD of S0's part in ``variance`` between scans: it is one draw for each voxel."""
        parts = np.mean((self.level * self.s0_sd) ** 2, axis=0, dtype=float)
        return float(np.sqrt(2 * self.shared_voxels * parts @ parts) / len(parts))

    def select(self, values: np.ndarray) -> np.ndarray:
        """From (offset, slice, y, x) to the layout of these arrays."""
        return values[:, self.mask][self.offsets]

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Fresh noise of this covariance: in the spectra, and as a fraction of S0 in S0.

        Random signs scatter less than Gaussian numbers do in the sums that they serve.
        """
        kernels = [(axis, _kernel(lags)) for axis, lags in enumerate(self.correlation) if lags[1]]

        def field() -> np.ndarray:
            grid = 2 * rng.integers(2, size=self.mask.shape, dtype=np.int8) - np.float32(1)
            for axis, kernel in kernels:
                grid = convolve1d(grid, kernel, axis, mode="wrap")
            return grid[self.mask] / np.sqrt(np.mean(grid**2))

        in_s0 = self.s0_sd * field()
        return self.sd * np.stack([field() for _ in self.sd]) - self.level * in_s0, in_s0


def scan_noise(z: CestSeries, expected_s0_share: float = 0.0) -> ScanNoise:
    """``expected_s0_share`` is S0's variance over a frame's, going by the counts of frames."""
    known = np.isfinite(z.values) & z.inside
    offsets = known.sum(axis=(1, 2, 3)) > z.inside.sum() / 2
    mask = known[offsets].all(axis=0) & z.inside
    values = z.values[:, mask][offsets]
    offset_count, voxel_count = values.shape
    if offset_count < _FEWEST_OFFSETS or voxel_count < _VOXELS_PER_OFFSET * offset_count:
        raise CestError(
            f"The error cannot be estimated from {offset_count} offsets and {voxel_count} voxels: "
            f"that takes {_FEWEST_OFFSETS} offsets, and {_VOXELS_PER_OFFSET} voxels for each."
        )
    s0 = None if z.s0 is None else z.s0[0][mask]
    components = principal_components(values)
    rough = measure_noise(Spectra(values, z.offsets_ppm[offsets], mask, s0=s0), components)
    if np.median(rough.sd) < 10 * NOISELESS_SD:
        raise CestError("The error cannot be estimated, as the spectra hold no noise.")

    level = blur_in_mask(values, mask, _PILOT_BLUR_VOXELS, hollow=True)
    floor, shape = np.zeros_like(level), np.ones_like(level)
    if is_magnitude_noise(int((values < 0).sum()), level, rough.sd):
        floor, shape = _magnitude_noise(values, level, mask, rough.sd)
    white = (values - components.mean) / rough.sd
    frame_gain, correlation = _frame_gains(white, shape, mask)
    white /= np.sqrt(frame_gain)
    scale, rank = _remaining_variance(white, shape, rough.sd**2, mask, correlation)
    sd = rough.sd * np.sqrt(scale * frame_gain * shape, dtype=np.float32)
    # Counting frames is exact, unless S0 was averaged beforehand or simulated without noise.
    is_noisy = rough.s0_share > _LEAST_OF_EXPECTED * expected_s0_share
    share = expected_s0_share if is_noisy else rough.s0_share
    s0_sd = rough.sd * np.float32(np.sqrt(scale * share))
    return ScanNoise(offsets, mask, level, sd, s0_sd, floor, correlation, rank)


def doubts(noise: ScanNoise, *, has_s0: bool) -> tuple[Note, ...]:
    """The noise that was found, and what makes errors estimated from it less sure."""
    notes = [Note(f"The noise is {100 * noise.typical_sd:.2g} % of S0 in a typical value.")]
    if not has_s0:
        text = "The scan came normalised, so the noise of its S0 counts as signal."
        notes.append(Note(f"{text} Methods that smooth it away score worse than they should."))
    if (from_s0 := 1 - np.mean(noise.sd**2) / noise.variance) > _MUCH_FROM_S0:
        text = f"S0 causes {100 * from_s0:.0f} % of the noise's variance."
        notes.append(Note(f"{text} It scales whole spectra, so only spatial methods remove it."))
    if (neighbours := noise.correlation[:, 1].max()) > _MUCH_CORRELATION:
        text = f"Neighbouring voxels share their noise (r = {neighbours:.2f}), as zero-filling or"
        notes.append(Note(f"{text} filtering causes. The estimates allow for it."))
    offset_count, voxel_count = noise.sd.shape
    if voxel_count / noise.shared_voxels < _FEW_SAMPLES:
        notes.append(Note("The mask holds few independent voxels: estimates are rough.", True))
    if noise.signal_rank > offset_count * _MOST_SIGNAL_SHARE:
        text = (
            f"{noise.signal_rank} of {offset_count} spectral components hold more than noise, as "
            "when motion or artefacts vary between frames. The estimates count those as signal, "
            "so they favour methods that change little."
        )
        notes.append(Note(text, warning=True))
    return tuple(notes)


def blur_in_mask(
    values: np.ndarray, mask: np.ndarray, sd_voxels: float, *, hollow: bool = False
) -> np.ndarray:
    """Blur each row of (image, voxel) within slices, letting nothing in from outside.

    A ``hollow`` blur leaves out the voxel's own value, and with it its noise, unless it is alone.
    """
    grid, own = np.zeros(mask.shape, np.float32), hollow * 0.99 / (2 * np.pi * sd_voxels**2)

    def blur(row: np.ndarray | float) -> np.ndarray:
        grid[mask] = row
        return gaussian_filter(grid, sd_voxels, mode="constant", axes=(1, 2))[mask] - own * row

    return np.stack([blur(row) for row in values]) / blur(1.0)


def _magnitude_noise(
    values: np.ndarray, level: np.ndarray, mask: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The floor under each value, and its variance as a share of ``sd`` squared.

    Near zero the mean magnitude says little of the signal, so a wider mean of squares is used.
    """
    from scipy.stats import rice

    signal = np.sqrt(((level / sd) ** 2 - 1).clip(0))
    dark = np.flatnonzero((signal < _DARK_SDS).any(axis=1))
    if dark.size:
        squares = blur_in_mask((values[dark] / sd) ** 2 - 2, mask, _DARK_BLUR_VOXELS, hollow=True)
        wide = np.sqrt(squares.clip(0))
        signal[dark] = np.where(wide < _DARK_SDS, wide, signal[dark])
    table = np.linspace(0, 20, 81)
    mean, variance = rice.stats(table)
    floor = sd * np.interp(signal, table, mean - table, right=0).astype(np.float32)
    return floor, np.interp(signal, table, variance, right=1).astype(np.float32)


def _beyond(components: Components, rank: int) -> np.ndarray:
    """The projector on what the first ``rank`` components leave."""
    return components.vectors[:, rank:] @ components.vectors[:, rank:].T


def _frame_gains(
    white: np.ndarray, shape: np.ndarray, mask: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's relative variance, (offset, 1), and the correlation between voxels.

    Frames differ where only some offsets were repeated, or each has an S0 of its own.
    """
    components = principal_components(white)
    projector = _beyond(components, min(components.signal_rank, 2 * len(white) // 3))
    rest = projector @ white
    lags = _autocorrelation(rest, mask)
    correlation = (lags - _faint_signal(lags)) / (1 - _faint_signal(lags))
    correlation[(abs(correlation) < _LEAST_CORRELATION) | (lags == 0)] = 0
    gain = np.mean(rest**2, axis=1) / (projector**2 @ shape.mean(axis=1)).clip(1e-6)
    gain /= np.percentile(gain, 50, method="higher")
    chance = 3 * np.sqrt(2 * _shared_voxels(correlation) / white.shape[1])
    is_even = abs(gain - 1) < max(_UNEVEN_FRAMES, chance)
    gain = np.where(is_even, 1, gain / gain[is_even].mean())
    return gain.clip(0.05, 20)[:, None], correlation


def _remaining_variance(
    white: np.ndarray,
    shape: np.ndarray,
    weights: np.ndarray,
    mask: np.ndarray,
    correlation: np.ndarray,
) -> tuple[float, int]:
    """The variance beyond all components that pass the Marchenko–Pastur edge, and their count."""
    offset_count, voxel_count = white.shape
    components, samples = principal_components(white), voxel_count / _shared_voxels(correlation)
    edge = _EDGE_MARGIN * (1 + np.sqrt(offset_count / samples)) ** 2
    eigenvalues, rank = components.eigenvalues, 0
    while rank < min(2 * offset_count / 3, samples / 2) and (
        eigenvalues[rank] > edge * eigenvalues[rank + 1 :].mean()
    ):
        rank += 1
    projector = _beyond(components, rank)
    rest = projector @ (white - components.mean)
    noise = np.sum(rest**2, axis=0) * (1 - _faint_signal(_autocorrelation(rest, mask)))
    expected = np.diag(projector) @ shape * (1 - (rank + 1) / samples)
    return float(np.sum(noise * weights, dtype=float) / np.sum(expected * weights)), rank


def _autocorrelation(rows: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(axis, lag) of (image, voxel); 0 where too few pairs lie so far apart."""
    numbers = np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1)
    by_voxel = np.ascontiguousarray(rows.T)
    power = np.mean(by_voxel**2, dtype=float)
    lags = np.zeros((3, _NEAR_LAGS + 1))
    lags[:, 0] = 1
    for axis, lag in np.ndindex(3, _NEAR_LAGS):
        along = np.moveaxis(numbers, axis, 0)
        pairs = np.stack([along[: -lag - 1].ravel(), along[lag + 1 :].ravel()])
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        one, other = pairs[:, :: 1 + pairs.shape[1] // 20_000]
        if len(one) * len(rows) >= _FEW_PAIRS:
            lags[axis, lag + 1] = np.mean(by_voxel[one] * by_voxel[other], dtype=float) / power
    return lags


def _faint_signal(lags: np.ndarray) -> float:
    """The share of the variance that is signal after all: noise does not reach so far."""
    return float(np.clip(lags[1:, _FAR_LAGS].mean(), 0, _MOST_FAINT_SIGNAL))


def _shared_voxels(correlation: np.ndarray) -> float:
    return float(np.prod(2 * (correlation**2).sum(axis=1) - 1))


def _kernel(lags: np.ndarray) -> np.ndarray:
    """The filter that gives white noise these correlations."""
    power = np.fft.hfft(lags, 4 * len(lags)).clip(0)
    return np.fft.fftshift(np.fft.ifft(np.sqrt(power)).real)
