"""Simulated scans for training, with any protocol, drawn on torch's default device."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.networks.subspace import fields
from napari_cest.networks.subspace.basis import (
    Images,
    block_scatter,
    component_images,
    spectral_basis,
)
from napari_cest.networks.subspace.fields import chance, log_uniform, uniform

FIELD_T = (2.8, 12.0)
B1_UT = (0.25, 4.0)
NOISE_SD = (0.003, 0.12)

_POOLS = (  # shift in ppm, fraction, exchange in 1/s, T2 in s
    (3.55, 1e-3, 60, 0.004),
    (2.9, 2e-3, 4000, 0.01),
    (2.0, 4e-4, 500, 0.01),
    (-1.6, 2e-3, 45, 0.002),
    (-3.4, 1e-2, 20, 7e-4),
    (-1.8, 7e-2, 30, 4e-5),
    (0.0, 3e-4, 500, 0.02),  # moved to anywhere, as an agent might be
)


class Examples(NamedTuple):
    """The parts of noisy ``Images``, their true components, and what lesions make of those."""

    values: Tensor
    truth: Tensor
    lesions: Tensor
    noise: Tensor
    mask: Tensor
    correlation: Tensor

    @property
    def images(self) -> Images:
        return Images(self.values, self.noise, self.mask, self.correlation)


def rotating_frame_z(
    offsets_ppm: Tensor,
    t1_s: Tensor,
    t2_s: Tensor,
    pools: list[tuple[Tensor, Tensor, Tensor, Tensor]],
    *,
    mhz: Tensor,
    b1_ut: Tensor,
    tsat_s: Tensor,
) -> Tensor:
    """Z from the decay rate along the effective field, with a Lorentzian loss for each pool.

    ``pools`` hold shift, fraction, exchange rate and T2. The network sees component images and
    no spectra, so this closed form serves as well as the Bloch–McConnell equations.
    """
    power = (2 * math.pi * MHZ_PER_TESLA * b1_ut) ** 2
    offset = 2 * math.pi * mhz * offsets_ppm
    sine2 = power / (power + offset**2)
    rate = torch.lerp(1 / t1_s, 1 / t2_s, sine2)
    for shift_ppm, fraction, exchange, pool_t2_s in pools:
        damping = exchange + 1 / pool_t2_s
        width2 = damping**2 + power * damping / exchange
        distance2 = (offset - 2 * math.pi * mhz * shift_ppm) ** 2
        rate = rate + fraction * power * damping / (width2 + distance2)
    steady = (1 - sine2) / (t1_s * rate)
    return torch.lerp(steady, 1 - sine2, torch.exp(-rate * tsat_s))


def draw_examples(count: int, offset_count: int, size: int) -> Examples:
    """``count`` scans of ``size`` × ``size``, each with its own protocol, tissues and noise."""
    scene = (count, 1, 1, 1)
    offsets_ppm = _offsets(count, offset_count)
    mask = fields.masks(count, size)
    maps = fields.tissue_maps(count, 3 + 2 * len(_POOLS), size)
    z = _fluctuating(_spectra(offsets_ppm, maps[:, 1:]))
    typical_sd = torch.where(
        chance(0.6, *scene), uniform(0.008, 0.045, *scene), log_uniform(*NOISE_SD, *scene)
    )
    lesions = _lesions(z, offsets_ppm) * typical_sd

    coil = fields.shims(count, 1, size) * uniform(0, 0.45, *scene)
    density = (maps[:, :1] * log_uniform(0.03, 0.4, *scene) + coil).clamp(-1.5, 1.5).exp()
    from_raw = chance(0.5, *scene)
    density = torch.where(from_raw, density, 1.0)
    window, correlation = _k_space_windows(count, size)

    def resolved(images: Tensor) -> Tensor:
        return torch.fft.irfft2(torch.fft.rfft2(images) * window[..., : size // 2 + 1])

    s0 = resolved(density).maximum(0.5 * density)
    truth = resolved((z + lesions) * density) / s0
    noise = resolved(torch.randn(count, offset_count + 1, size, size))
    noise = noise / window.square().mean((2, 3), keepdim=True).sqrt()
    uneven = fields.textures(count, 1, size, (3, 15)) * uniform(-0.4, 0.4, *scene).clamp(min=0)
    noise_sd = typical_sd * uneven.exp() / s0
    s0_share = log_uniform(0.08, 2, *scene).clamp(max=1) * (from_raw & chance(0.8, *scene))
    s0_error = (1 + s0_share.sqrt() * noise_sd * noise[:, :1]).clamp(min=0.4)
    noisy = (truth + noise_sd * noise[:, 1:]) / s0_error

    # What follows is what a real scan goes through, with the errors of its estimates.
    doubt = 0.04 * (torch.randn(scene) + fields.textures(count, 1, size, (1, 5)))
    noise_sd = noise_sd * doubt.exp() / s0_error
    correlation = correlation + 0.015 * torch.randn(count, 4)
    voxel_count = mask.sum((2, 3), keepdim=True)
    typical_sd = ((noise_sd.log() * mask).sum((2, 3), keepdim=True) / voxel_count).exp()
    weight = mask / noise_sd**2
    mean = (noisy * weight).sum((2, 3), keepdim=True) / weight.sum((2, 3), keepdim=True)
    basis = spectral_basis(
        block_scatter(noisy - mean, weight),
        mean.flatten(1),
        offsets_ppm.flatten(1),
        voxel_count=voxel_count.flatten(),
        correlation=correlation,
    )

    def scores(values: Tensor) -> Tensor:
        return torch.einsum("cok,coyx->ckyx", basis, values)

    images = component_images(
        scores(noisy - mean),
        mean_length=mean.norm(dim=1, keepdim=True),
        typical_sd=typical_sd,
        noise_sd=noise_sd,
        mask=mask,
        correlation=correlation,
        s0=s0 * s0_error,
        s0_share=s0_share * (0.2 * torch.randn(scene)).exp(),
    )
    lesions = resolved(lesions * density) / s0
    truth, lesions = (scores(part) * mask / typical_sd for part in (truth - mean, lesions))
    return Examples(images.values, truth, lesions, images.noise, mask, correlation)


def _offsets(count: int, offset_count: int) -> Tensor:
    """Even lists, and lists that are denser near water or reach far out."""
    scene = (count, 1, 1, 1)
    line = torch.linspace(-1, 1, offset_count)[:, None, None]
    reach = uniform(-1.5, 1, *scene).clamp(min=0) * log_uniform(2, 60, *scene)
    return line * uniform(3.8, 8, *scene) + reach * line**9


def _spectra(offsets_ppm: Tensor, maps: Tensor) -> Tensor:
    count, size = len(maps), maps.shape[-1]
    scene = (count, 1, 1, 1)
    variation = iter((maps * log_uniform(0.5, 1.6, *scene)).split(1, 1))

    def varied(typical: float, between: float, within: float) -> Tensor:
        """Log-normal about ``typical``, between scans and within each."""
        within_scan = within * (0.35 * torch.randn(scene)).exp() * next(variation)
        return typical * (between * torch.randn(scene) + within_scan).exp()

    pools = []
    for shift_ppm, fraction, exchange, t2_s in _POOLS:
        shift = shift_ppm + 0.1 * torch.randn(scene) if shift_ppm else uniform(-6, 7, *scene)
        present = chance(0.9 if shift_ppm else 0.3, *scene)
        pool_t2_s = t2_s * (0.4 * torch.randn(scene)).exp()
        amount = varied(fraction, 0.35, 0.28) * present
        pools.append((shift, amount, varied(exchange, 0.35, 0.18), pool_t2_s))
    b0_shim, b1_shim = fields.shims(count, 2, size).split(1, 1)
    b0_ppm = b0_shim * uniform(0, 0.22, *scene) + 0.05 * torch.randn(scene)
    ripple = fields.textures(count, 1, size, (2, 12)) * log_uniform(0.005, 0.12, *scene)
    steps = maps[:, -1:] + uniform(-2, 1, *scene).clamp(min=0) * torch.randn(b0_ppm.shape)
    b0_ppm = (
        b0_ppm + ripple * chance(0.5, *scene) + steps * uniform(-0.2, 0.06, *scene).clamp(min=0)
    )
    b1_ut = log_uniform(*B1_UT, *scene).sqrt() * log_uniform(*B1_UT, *scene).sqrt()
    return rotating_frame_z(
        offsets_ppm - b0_ppm,
        varied(1.6, 0.25, 0.11),
        varied(0.07, 0.5, 0.2),
        pools,
        mhz=MHZ_PER_TESLA * log_uniform(*FIELD_T, *scene),
        b1_ut=b1_ut * (b1_shim * uniform(-0.15, 0.2, *scene).clamp(min=0)).exp(),
        tsat_s=uniform(0.7, 5, *scene),
    )


def _fluctuating(z: Tensor) -> Tensor:
    """Frames whose gain and position waver. That is part of the scan, and is to be kept."""
    count, offset_count, size = z.shape[:3]
    scene, frames = (count, 1, 1, 1), (count, offset_count, 1, 1)
    patterns = torch.cat([fields.shims(count, 3, size), fields.textures(count, 5, size, (1, 8))], 1)
    strength = uniform(0.3, 0.9, count, 1, 1) ** torch.arange(8)
    gain = torch.einsum("cop,cpyx->coyx", torch.randn(count, offset_count, 8) * strength, patterns)
    z = z * (
        1 + (gain + torch.randn(frames)) * log_uniform(1e-3, 0.02, *scene) * chance(0.2, *scene)
    )
    voxels = log_uniform(0.02, 0.3, *scene) * chance(0.1, *scene)
    return z + voxels * sum(slope * torch.randn(frames) for slope in torch.gradient(z, dim=(2, 3)))


def _lesions(z: Tensor, offsets_ppm: Tensor) -> Tensor:
    """Small patches in which one peak changes, by a few noise SDs over the whole spectrum."""
    count, size = len(z), z.shape[-1]
    scene, patches = (count, 1, 1, 1), 2 * (size // 64) ** 2
    radius = log_uniform(2.5, 6.5, count, patches, 1, 1)
    inside = fields.outlines(count, patches, size, radius, margin=8)
    cover = (inside / fields.edge_widths(count, patches)).sigmoid() * chance(0.6, *radius.shape)
    centre = torch.where(chance(0.6, *scene), uniform(3.3, 3.7, *scene), uniform(-5, 6, *scene))
    peak = z**2 / (1 + 4 * ((offsets_ppm - centre) / log_uniform(0.5, 2.5, *scene)) ** 2)
    peak = peak / (peak.mean((2, 3), keepdim=True).norm(dim=1, keepdim=True) + 1e-6)
    strength = log_uniform(1.5, 6, *scene) * torch.randn(scene).sign()
    return peak * strength * cover.amax(1, keepdim=True)


def _k_space_windows(count: int, size: int) -> tuple[Tensor, Tensor]:
    """Zero-filling and apodisation as (count, 1, ky, kx), and the noise correlation they cause."""
    axes = (count, 2, 1)
    frequency = 2 * torch.fft.fftfreq(size).abs()
    limit = log_uniform(0.42, 1.1, count, 1, 1) * (0.15 * torch.randn(axes)).exp()
    taper = uniform(-1, 1.5, count, 1, 1).clamp(min=0)
    lines = (frequency <= limit) * torch.exp(-taper * (frequency / limit.clamp(max=1)) ** 2)
    lines = torch.where(chance(0.25, count, 1, 1), lines, 1.0)
    covariance = torch.fft.ifft(lines**2).real
    correlation = (covariance[..., 1:3] / covariance[..., :1]).flatten(1)
    return lines[:, :1, :, None] * lines[:, 1:, None, :], correlation
