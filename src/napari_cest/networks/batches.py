"""Training batches of spectra and of images, drawn on the device from torch's generator."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import interpolate, pad

from napari_cest.networks.conditions import Range
from napari_cest.networks.library import Library
from napari_cest.simulate.noise import KURMI_NOISE, KURMI_RICIAN_SDS

_PAPER_NOISE_SHARE = 0.35
_TISSUES_PER_IMAGE = 6


class Batch(NamedTuple):
    """Offsets are axis 1. ``noise_sd`` and ``inside``, which is 1 or 0, broadcast to the rest."""

    noisy: torch.Tensor
    clean: torch.Tensor
    noise_sd: torch.Tensor
    inside: torch.Tensor


class _Dice:
    """Random values for each item of a batch, with ``ndim`` axes in all."""

    def __init__(self, count: int, ndim: int, device: torch.device) -> None:
        self.shape, self.device = (count, *[1] * (ndim - 1)), device

    def _shape(self, axes: tuple[int, ...]) -> tuple[int, ...]:
        return (self.shape[0], *axes, *self.shape[1 + len(axes) :])

    def uniform(self, low: float, high: float, *axes: int) -> torch.Tensor:
        return torch.empty(self._shape(axes), device=self.device).uniform_(low, high)

    def log_uniform(self, span: Range, *axes: int) -> torch.Tensor:
        return self.uniform(math.log(span[0]), math.log(span[1]), *axes).exp()

    def normal(self, *axes: int) -> torch.Tensor:
        return torch.randn(self._shape(axes), device=self.device)

    def chance(self, probability: float, *axes: int) -> torch.Tensor:
        return torch.empty(self._shape(axes), device=self.device).bernoulli_(probability)

    def field(self, channels: int, cells: int, size: int) -> torch.Tensor:
        """Smooth images of about unit SD, with ``cells`` features across."""
        coarse = self.normal(channels, cells, cells)
        return interpolate(coarse, (size, size), mode="bicubic")


def spectra_batch(
    library: Library, count: int, rng: np.random.Generator, *, rician_only: bool = False
) -> Batch:
    """Single Z-spectra, (count, offset), with Rician and then Gaussian noise."""
    dice = _Dice(count, 2, library.device)
    offsets = _offsets(library, count, int(np.exp(rng.uniform(np.log(12), np.log(140)))))
    b0_ppm = dice.normal() * (0.25 * dice.chance(0.45) + 0.8 * dice.chance(0.08))
    pair = library.sample(library.draw(count, 2), offsets - b0_ppm)
    clean = pair[:, 0].lerp(pair[:, 1], dice.uniform(0, 0.5) * dice.chance(0.5))

    sd, angle = dice.log_uniform(library.conditions.noise_sd), dice.uniform(-1, 1.5).clamp(min=0)
    paper = dice.chance(_PAPER_NOISE_SHARE)
    rician_sd = (sd * angle.cos()).lerp(dice.log_uniform((0.007, max(KURMI_RICIAN_SDS))), paper)
    gaussian_sd = (sd * angle.sin()).lerp(torch.full_like(sd, KURMI_NOISE.gaussian_sd), paper)
    gaussian_sd = gaussian_sd * (not rician_only)
    # An error in S0 scales the whole spectrum, which no single spectrum can reveal.
    clean = clean * (dice.normal() * (sd + 0.1 * dice.chance(0.1)) * (1 - paper)).exp()
    return _with_noise(clean, rician_sd, gaussian_sd)


def paper_batch(library: Library, count: int, *, rician_only: bool = False) -> Batch:
    """Spectra like those that Kurmi et al. trained on: rat brain alone, with their noise."""
    spectra = library.draw(count, 1, brain_only=True)
    clean = library.sample(spectra, _offsets(library, count, 0))[:, 0]
    rician_sd = _Dice(count, 2, library.device).log_uniform((0.007, max(KURMI_RICIAN_SDS)))
    gaussian_sd = torch.full_like(rician_sd, KURMI_NOISE.gaussian_sd * (not rician_only))
    return _with_noise(clean, rician_sd, gaussian_sd)


def _with_noise(clean: torch.Tensor, rician_sd: torch.Tensor, gaussian_sd: torch.Tensor) -> Batch:
    real, imaginary, added = torch.randn(3, *clean.shape, device=clean.device)
    noisy = torch.hypot(clean + rician_sd * real, rician_sd * imaginary) + gaussian_sd * added
    return Batch(noisy, clean, torch.hypot(rician_sd, gaussian_sd), torch.ones_like(clean))


def image_batch(
    library: Library, count: int, rng: np.random.Generator, *, window: int, size: int
) -> Batch:
    """Runs of ``window`` offsets, (count, offset, y, x), as the image networks receive them.

    That is: less a mean spectrum, in units of the noise, and 0 outside the mask or past the end
    of a short list. Frame-to-frame fluctuation and the Rician floor count as signal, since
    removing either would move the means of regions.
    """
    dice = _Dice(count, 4, library.device)
    short = rng.random() < 0.12
    length = rng.integers(3, window) if short else window * (128 / window) ** rng.random()
    offsets = _offsets(library, count, int(length))
    frames = min(window, offsets.shape[1])
    first = torch.randint(offsets.shape[1] - frames + 1, (count, 1), device=library.device)
    offsets = offsets.gather(1, first + torch.arange(frames, device=library.device))

    speckled = dice.chance(0.2)  # each voxel its own tissue
    b0_ppm = (dice.field(1, 3, size) + 0.2 * dice.field(1, 8, size)) * dice.log_uniform((3e-3, 0.3))
    b0_ppm += dice.normal(1, size, size) * dice.uniform(0, 0.1) * speckled * dice.chance(0.5)
    b0_ppm += dice.normal() * 0.15
    pure = library.sample(
        library.draw(count, _TISSUES_PER_IMAGE), offsets[..., None, None] - b0_ppm
    )
    clean = (pure * _shares(dice, size, speckled)[:, :, None]).sum(dim=1)
    clean = _with_varied_rates(dice, clean, offsets[..., None, None])

    noise_sd = dice.log_uniform(library.conditions.noise_sd)
    noise_sd = noise_sd.lerp(dice.log_uniform((0.005, 0.05)), dice.chance(0.6))
    unevenness = dice.field(1, 4, size) + dice.field(1, 12, size) * dice.chance(0.5)
    local_sd = (unevenness * dice.uniform(-0.3, 0.45).clamp(min=0)).exp()
    local_sd = noise_sd * local_sd / local_sd.square().mean((2, 3), keepdim=True).sqrt()
    flicker = dice.normal(frames) + dice.field(frames, 3, size) * dice.uniform(0, 0.7)
    clean = clean * (1 + flicker * dice.log_uniform((0.001, 0.015)) * dice.chance(0.35))
    clean = torch.hypot(clean, local_sd * dice.chance(0.6))
    noise = _noise(dice, frames + 1, size) * local_sd
    s0_error = noise[:, :1] * dice.uniform(0.4, 1) * dice.chance(0.6)
    noisy = clean * (1 + s0_error) + noise[:, 1:]

    outline = dice.field(1, 3, size) + dice.field(1, 12, size) * dice.uniform(0, 0.4)
    inside = (outline - outline.mean((2, 3), keepdim=True) > dice.uniform(-3, 0)).float()
    mean = (noisy * inside).sum((2, 3), keepdim=True) / inside.sum((2, 3), keepdim=True)
    elsewhere = pure[:, -1].mean((2, 3), keepdim=True)  # the rest of the scan adds to its mean
    mean = mean.lerp(elsewhere, dice.uniform(0, 0.7) * dice.chance(0.3))
    scale = inside / (noise_sd * (0.12 * dice.normal()).exp())  # the noise is only estimated
    noisy, clean, inside = (
        pad(images, (0, 0, 0, 0, 0, window - frames))
        for images in ((noisy - mean) * scale, (clean - mean) * scale, inside.expand_as(clean))
    )
    return Batch(noisy, clean, torch.ones_like(noise_sd), inside)


def _offsets(library: Library, count: int, length: int) -> torch.Tensor:
    """The library's own list for each item or, without one, random lists of ``length``."""
    if library.offsets_ppm is not None:
        return library.offsets_ppm.expand(count, -1)
    dice = _Dice(count, 2, library.device)
    coarseness = dice.normal(6) * dice.uniform(0, 0.8) * dice.chance(0.5)
    along = interpolate(coarseness[:, None], length)[:, 0].exp().cumsum(1)
    along = (along - along[:, :1]) / (along[:, -1:] - along[:, :1])
    u = 1 - (1 - along) * (2 - dice.uniform(0, 0.7) * dice.chance(0.25))
    edge = dice.uniform(0.7, 0.95)
    beyond = ((u.abs() - edge) / (1 - edge)).clamp(min=0)
    far_ppm = dice.log_uniform((1.5, 100)) * dice.chance(0.5)
    return u * dice.log_uniform((3, 10)) + u.sign() * far_ppm * beyond**2.5


def _shares(dice: _Dice, size: int, speckled: torch.Tensor) -> torch.Tensor:
    """Each tissue's share of each voxel: regions of any size and contrast, with texture."""
    count = _TISSUES_PER_IMAGE
    claims = dice.field(count, 3, size) + dice.normal(count) * 0.6
    for cells in (6, 12, 20):
        claims += dice.field(count, cells, size) * dice.uniform(0, 5 / cells, count) ** 1.5
    spots = dice.field(count, 12, size) - dice.uniform(1.7, 3, count)
    claims += 6 * spots.clamp(min=0)
    grain = dice.normal(count, size, size)
    claims = claims * dice.log_uniform((2, 1000))
    shares = claims.lerp(grain * dice.uniform(1, 3), speckled).softmax(1)
    strong = dice.chance(0.55)
    shares = shares * (dice.log_uniform((0.05, 2), count) + strong).clamp(max=1)
    texture = dice.field(count, 16, size) + grain * dice.uniform(0, 1)
    shares = shares + texture * dice.log_uniform((0.003, 0.08)) * dice.chance(0.6)
    shares[:, 0] += 1 - shares.sum(dim=1)
    return shares


def _with_varied_rates(dice: _Dice, z: torch.Tensor, offsets_ppm: torch.Tensor) -> torch.Tensor:
    """Vary 1/Z − 1 from voxel to voxel: all of it, as T1 does, and in two bands, as pools do."""
    size, water = z.shape[-1], torch.zeros(1, device=z.device)
    patterns = dice.normal(3, size, size).lerp(
        dice.field(3, 8, size), dice.uniform(-1, 1, 3).relu()
    )
    patterns *= dice.log_uniform((0.03, 0.3)) * dice.uniform(0.3, 1, 3) * dice.chance(0.45)
    change = patterns[:, :1]
    for pattern, centre in zip(
        patterns[:, 1:].split(1, 1), (water, dice.uniform(-5, 5)), strict=True
    ):
        change = change + pattern / (1 + ((offsets_ppm - centre) / dice.uniform(0.7, 3)) ** 2)
    z = z.abs()
    return z / (z + (1 - z).relu() * change.exp()).where(z < 1, 1)


def _noise(dice: _Dice, frames: int, size: int) -> torch.Tensor:
    """Gaussian noise of unit SD that neighbours may share, as after filtering or zero-filling."""
    noise = dice.normal(frames, size, size)
    shared = dice.chance(0.25) * dice.uniform(0, 0.6)
    for axis in (2, 3):
        weight = shared * dice.uniform(0.5, 1)
        noise = noise + weight * (noise.roll(1, axis) + noise.roll(-1, axis))
        noise = noise / (1 + 2 * weight**2).sqrt()
    return noise
