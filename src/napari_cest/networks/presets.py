"""Each network's sizes and training budgets."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn

from napari_cest.networks.dcae import Dcae
from napari_cest.networks.decent import Decent
from napari_cest.networks.unet import Unet


@dataclass(frozen=True)
class Budget:
    """``groups`` sizes the library of simulations. Images are ``patch`` voxels wide.

    Without ``soap``, the optimiser is Adam.
    """

    steps: int
    batch: int
    learning_rate: float
    groups: int
    patch: int = 0
    soap: bool = True


@dataclass(frozen=True)
class Preset:
    """``slim`` and ``paper`` are arguments of ``architecture``; the slim network is shipped."""

    architecture: Callable[..., nn.Module]
    slim: dict[str, Any]
    paper: dict[str, Any]
    training: Budget
    adaptation: Budget


_DCAE = Preset(
    Dcae,
    {"encoder": [16, 32, 48, 64], "decoder": [32, 16, 8, 8], "latent": 32, "activation": "elu"},
    {
        "encoder": [32, 64, 128, 256],
        "decoder": [256, 128, 64, 32],
        "latent": 32,
        "activation": "elu",
    },
    Budget(10_000, 128, 2e-3, 800),
    Budget(1500, 128, 1e-3, 200),
)


def _unet(*, residual: bool) -> Preset:
    shared = {"residual": residual, "noise_estimation": True}
    return Preset(
        Unet,
        {
            "window": 16,
            "widths": [48, 48, 64] if residual else [48, 64],
            "guided": True,
            "batch_norm": False,
            **shared,
        },
        {"window": 41, "widths": [100, 200, 400, 800, 1600], "batch_norm": True, **shared},
        Budget(7000 if residual else 9000, 8, 2e-3, 600, 24),
        Budget(500, 8, 2e-4, 50, 24),
    )


PRESETS = {
    "dcae": _DCAE,
    "dcae-cest": _DCAE,
    "dcae-base": replace(_DCAE, training=replace(_DCAE.training, steps=14_000)),
    "unet": _unet(residual=False),
    "resunet": _unet(residual=True),
    "decent": Preset(
        Decent,
        {"window": 16, "widths": [16, 32], "blocks": 1, "fusion_blocks": 1, "guided": True},
        {"window": 32, "widths": [64, 128, 256, 512], "blocks": 4, "fusion_blocks": 3},
        Budget(14_000, 4, 3e-3, 600, 16),
        Budget(300, 4, 3e-4, 50, 16),
    ),
}


def build(network: str, architecture: dict[str, Any], device: torch.device) -> nn.Module:
    """An untrained ``network``, laid out in memory as convolutions run fastest."""
    model = PRESETS[network].architecture(**architecture).to(device)
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    for parameter in model.parameters():
        if parameter.ndim in layouts:
            parameter.data = parameter.data.clone(memory_format=layouts[parameter.ndim])
    return model
