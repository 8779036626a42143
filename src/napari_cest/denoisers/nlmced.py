"""NLmCED: non-local means whose weights also compare a coherence-enhancing diffusion term.

Arrays are (voxel, offset), and ``windows`` lists each voxel's 3 × 3 neighbours, so the volume
(y, x, offset) ends at the mask.
"""

import math

import numpy as np
from numba import njit
from scipy.ndimage import convolve1d

from napari_cest.data.options import option
from napari_cest.data.progress import Progress, run_in_chunks
from napari_cest.denoisers.components import refuse_excess_components
from napari_cest.denoisers.neighbourhoods import masked_slices, square_windows
from napari_cest.denoisers.pca import PcaOptions, rank_above_noise
from napari_cest.denoisers.spectra import Estimate, Spectra, left_alone
from napari_cest.noise.model import NOISELESS_SD

CITATION = "Romdhane et al. 2021, Magnetic Resonance in Medicine, doi:10.1002/mrm.28676"

_ALPHA = 0.001
_GUIDE_TAPS = np.array([0.04, 0.92, 0.04], np.float32)
_TENSOR_TAPS = np.array([0.25, 0.5, 0.25], np.float32)
_TENSOR_ENTRIES = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
_BEFORE_AND_AFTER = ((1, 7), (3, 5))  # places in a window, along y and x
_VOXELS_PER_CHUNK = 512


class NlmcedOptions(PcaOptions):
    iterations: int = option(6, "Iterations", "More is smoother.", ge=1, le=30)
    strength: float = option(
        1.8, "Strength", "The weights' bandwidth, in noise SDs. More is smoother.", ge=0.1, le=10
    )


def nlmced(spectra: Spectra, options: NlmcedOptions, progress: Progress) -> Estimate:
    """Average 3 × 3 × 3 neighbours in the leading components, weighted by their likeness."""
    refuse_excess_components(options.components, len(spectra.values))
    components, noise_sd = spectra.noise.components, spectra.noise.level
    if noise_sd < NOISELESS_SD:
        return left_alone(spectra)
    values, offset_count = spectra.values, len(spectra.values)
    kept = options.components or rank_above_noise(spectra.noise)
    basis = components.vectors[:, :kept]
    bandwidth = options.strength * noise_sd * math.sqrt(kept / offset_count)

    # Without the mean spectrum, neighbouring offsets are alike however they are spaced.
    values -= components.mean
    for voxels, image in masked_slices(spectra.mask):
        volume = values[:, voxels].T @ basis @ basis.T
        rest = values[:, voxels].T - volume
        windows, inside = square_windows(image[None], 3)
        guide = _smooth(volume, windows, _GUIDE_TAPS)
        features = np.stack([guide, diffusion_term(guide, windows)]) / np.float32(bandwidth)
        for done in range(1, options.iterations + 1):
            volume = _average(volume, features, windows, inside)
            # Nearly all noise, but dropping it would bias the means of large regions.
            rest = sum(rest[place] for place in windows.T) / 9
            progress((voxels.start + len(volume) * done / options.iterations) / values.shape[1])
        values[:, voxels] = (volume @ basis @ basis.T + rest).T
    # Weighted means drift towards the commoner values, so the mean spectrum is put back exactly.
    values += components.mean - values.mean(axis=1, keepdims=True)
    detail = f"{options.iterations} iterations on {kept} of {offset_count} components"
    return Estimate(values, noise_sd, detail, components.eigenvalues, kept)


def diffusion_term(volume: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """2 div(D ∇u), where D comes from the structure tensor."""
    gradient = np.stack([_derivative(volume, windows, axis) for axis in range(3)])
    tensor = [_smooth(gradient[i] * gradient[j], windows, _TENSOR_TAPS) for i, j in _TENSOR_ENTRIES]
    flux = _flux(np.reshape(tensor, (6, -1)), gradient.reshape(3, -1)).reshape(gradient.shape)
    return 2 * np.sum([_derivative(flux[axis], windows, axis) for axis in range(3)], axis=0)


def _derivative(volume: np.ndarray, windows: np.ndarray, axis: int) -> np.ndarray:
    if axis == 2:
        return convolve1d(volume, [0.5, 0, -0.5], mode="nearest")
    before, after = _BEFORE_AND_AFTER[axis]
    return (volume[windows[:, after]] - volume[windows[:, before]]) / 2


def _smooth(volume: np.ndarray, windows: np.ndarray, taps: np.ndarray) -> np.ndarray:
    weights = np.outer(taps, taps).ravel()
    in_plane = sum(weight * volume[place] for weight, place in zip(weights, windows.T, strict=True))
    return convolve1d(in_plane, taps, mode="nearest")


@njit(cache=True, nogil=True, error_model="numpy")
def _flux(tensor: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """D ∇u. D is the quadratic in the tensor that maps its eigenvalues to the diffusivities."""
    flux = np.zeros_like(gradient)
    for i in range(gradient.shape[1]):
        mean = (np.float64(tensor[0, i]) + tensor[1, i] + tensor[2, i]) / 3
        yy, xx, oo = tensor[0, i] - mean, tensor[1, i] - mean, tensor[2, i] - mean
        yx, yo, xo = np.float64(tensor[3, i]), np.float64(tensor[4, i]), np.float64(tensor[5, i])
        spread = math.sqrt((yy**2 + xx**2 + oo**2 + 2 * (yx**2 + yo**2 + xo**2)) / 6)
        if spread < 1e-15:
            continue
        # The eigenvalues less their mean, ascending, by the trigonometric solution of the cubic.
        determinant = yy * (xx * oo - xo**2) - yx * (yx * oo - yo * xo) + yo * (yx * xo - xx * yo)
        angle = math.acos(min(1.0, max(-1.0, determinant / (2 * spread**3)))) / 3
        low, high = 2 * spread * math.cos(angle + 2 * math.pi / 3), 2 * spread * math.cos(angle)
        middle = -low - high
        if min(middle - low, high - middle) < 1e-6 * spread:
            continue  # no direction is singled out
        m1, m2, m3 = low + mean, middle + mean, high + mean
        coherence = 18 * spread**2
        contrast = (m2 - m3) / (m2 + m3) * (1 - (m1 - m2) / (m1 + m3))
        d2 = abs(math.tanh(contrast / coherence))
        d3 = _ALPHA + (1 - _ALPHA) * math.exp(-math.log(2) / coherence)
        slope = (d2 - _ALPHA) / (middle - low)
        bend = ((d3 - d2) / (high - middle) - slope) / (high - low)
        gy, gx, go = gradient[0, i], gradient[1, i], gradient[2, i]
        y, x, o = bend * gy, bend * gx, bend * go
        for root, term in ((middle, slope), (low, _ALPHA)):  # Newton's form, from the inside out
            y, x, o = (
                (yy - root) * y + yx * x + yo * o + term * gy,
                yx * y + (xx - root) * x + xo * o + term * gx,
                yo * y + xo * x + (oo - root) * o + term * go,
            )
        flux[0, i], flux[1, i], flux[2, i] = y, x, o
    return flux


def _average(
    volume: np.ndarray, features: np.ndarray, windows: np.ndarray, inside: np.ndarray
) -> np.ndarray:
    averaged = np.empty_like(volume)

    def work(chunk: slice) -> None:
        _weighted_means(volume, features, windows[chunk], inside[chunk], averaged[chunk])

    run_in_chunks(work, len(volume), size=_VOXELS_PER_CHUNK)
    return averaged


@njit(cache=True, nogil=True, fastmath=True)
def _weighted_means(
    volume: np.ndarray,
    features: np.ndarray,
    windows: np.ndarray,
    inside: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(out)):
        own = windows[row, 4]
        for offset in range(out.shape[1]):
            total = weights = 0.0
            for place in range(9):
                if not inside[row, place]:
                    continue
                other = windows[row, place]
                for near in range(max(0, offset - 1), min(out.shape[1], offset + 2)):
                    distance = (features[0, other, near] - features[0, own, offset]) ** 2
                    distance += (features[1, other, near] - features[1, own, offset]) ** 2
                    if distance < 4:  # beyond, the weight is lost in rounding
                        weight = math.exp(-distance * distance)
                        total += weight * volume[other, near]
                        weights += weight
            out[row, offset] = total / weights
