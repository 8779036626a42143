"""A linear estimate of the noise, which guided image networks start from and correct.

A convolution sees only its neighbours. Where these all differ, what tells noise from signal is the
covariance of the whole slice's spectra.
"""

import torch

_VOXELS_PER_NOISE_SAMPLE = 2  # real neighbours share some noise


def linear_noise(images: torch.Tensor, inside: torch.Tensor) -> torch.Tensor:
    """What a Wiener filter along the offsets removes from (batch, offset, y, x) of unit noise.

    ``inside`` is 1 or 0, and broadcasts to ``images``.
    """
    inside = inside.expand_as(images).flatten(2)
    counts = inside.sum(2, keepdim=True).clamp(min=1)
    values = images.flatten(2)
    values = (values - values.sum(2, keepdim=True) / counts) * inside
    exact = values.cpu().double()  # MPS has neither float64 nor eigh
    voxels = counts[:, 0].cpu()
    variances, vectors = torch.linalg.eigh(exact @ exact.mT / voxels[..., None])
    edge = (1 + (_VOXELS_PER_NOISE_SAMPLE * images.shape[1] / voxels).sqrt()) ** 2
    shares = torch.where(variances > edge, 1 / variances, 1)
    return (((vectors * shares[:, None]) @ vectors.mT).to(values) @ values).view_as(images)
