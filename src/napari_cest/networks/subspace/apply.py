"""Runs subspace-net on a scan: one basis for the volume, then the network on each slice."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress
from napari_cest.networks.device import best_device
from napari_cest.networks.subspace.basis import (
    COMPONENTS,
    block_scatter,
    component_images,
    spectral_basis,
)
from napari_cest.networks.subspace.filters import masked_mean
from napari_cest.networks.subspace.network import MULTIPLE, NAME, SubspaceNet
from napari_cest.networks.weights import load_weights
from napari_cest.noise.model import NoiseModel

_RETURNED_SHARE = 0.55
"""Of the local mean of what the network removed. It buys lesion contrast for a little noise."""


@torch.inference_mode()
def denoise_in_place(
    noise: NoiseModel,
    offsets_ppm: np.ndarray,
    slices: list[tuple[slice, np.ndarray]],
    *,
    noise_sd: np.ndarray,
    components: int,
    weights: Path,
    progress: Progress,
) -> None:
    """Denoise the float32 spectra of ``noise`` within at least ``components`` components.

    ``slices`` are those of ``masked_slices``. Each voxel's ``noise_sd`` replaces the measured one.
    """
    values, s0_share = noise.values, noise.s0_share
    correlation = noise.correlation[1:, 1:3].ravel()  # 1 and 2 apart along y, then x
    s0 = np.ones(len(noise_sd)) if noise.s0 is None else noise.s0
    device = best_device()
    model = load_network(weights).to(device)
    spectra = torch.from_numpy(values)
    sd, s0_row, lags = (torch.from_numpy(row).float()[None] for row in (noise_sd, s0, correlation))

    weight = sd**-2
    mean = spectra @ (weight / weight.sum()).T
    spectra -= mean
    scatters = [
        block_scatter(_images(spectra[:, voxels], inside), _images(weight[:, voxels], inside))
        for voxels, inside in slices
    ]
    basis = spectral_basis(
        torch.stack(scatters).sum(0),
        mean.T,
        torch.tensor(offsets_ppm.tolist())[None],
        voxel_count=torch.tensor([values.shape[1]]),
        correlation=lags,
        count=max(COMPONENTS, components),
    )[0]
    scores = basis.T @ spectra
    typical_sd = sd.log().mean().exp()
    rows = torch.cat([sd, s0_row / s0_row.median(), torch.ones_like(sd), scores])
    for done, (voxels, inside) in enumerate(slices, start=1):
        images = _images(rows[:, voxels], inside).to(device)
        seen = component_images(
            images[:, 3:],
            mean_length=mean.norm().to(device),
            typical_sd=typical_sd.to(device),
            noise_sd=images[:, :1],
            mask=images[:, 2:3],
            correlation=lags.to(device),
            s0=images[:, 1:2],
            s0_share=torch.tensor(s0_share, device=device),
        )
        estimate = model(seen)[-1]
        removed = masked_mean(masked_mean(seen.values - estimate, seen.mask, 3), seen.mask, 5)
        estimate = (estimate + _RETURNED_SHARE * removed)[0, 1:].cpu()
        scores[:, voxels] = typical_sd * estimate[:, *np.nonzero(inside)]
        progress(done / len(slices))
    torch.addmm(mean, basis, scores, out=spectra)


def load_network(path: Path) -> SubspaceNet:
    """The network in ``path``, read again only if the file has changed."""
    return _load(path, path.stat().st_mtime_ns if path.is_file() else 0)


@lru_cache(maxsize=2)
def _load(path: Path, modified_ns: int) -> SubspaceNet:
    weights = load_weights(path, network=NAME)
    try:
        with torch.device("meta"):  # skips the random start
            model = SubspaceNet(**weights.architecture)
        model.load_state_dict(weights.tensors, assign=True)
    except (TypeError, IndexError, RuntimeError):
        raise CestError(
            f"“{path}” does not fit this release's {NAME}. Train it again with napari-cest train."
        ) from None
    return model.to(memory_format=torch.channels_last).eval()  # type: ignore[call-overload]


def _images(rows: Tensor, inside: np.ndarray) -> Tensor:
    """(1, row, y, x) from (row, voxel), with zeros elsewhere, and padded to the network's sides."""
    padded = np.pad(inside, [(0, -side % MULTIPLE) for side in inside.shape])
    grid = rows.new_zeros(len(rows), padded.size)
    grid.index_copy_(1, torch.from_numpy(np.flatnonzero(padded)), rows)
    return grid.view(1, -1, *padded.shape)
