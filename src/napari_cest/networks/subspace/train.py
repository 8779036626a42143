"""Trains subspace-net on simulated scans."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from napari_cest.data.progress import Progress
from napari_cest.networks.device import best_device
from napari_cest.networks.loop import Checkpoint, seeded, train_loop
from napari_cest.networks.subspace import scenes
from napari_cest.networks.subspace.network import NAME, SubspaceNet
from napari_cest.networks.subspace.scenes import Examples
from napari_cest.networks.weights import Weights

STEPS = 3000
ARCHITECTURE: dict[str, Any] = {"widths": [32, 48, 64]}
BATCH = 3
VALIDATION_GROUPS = 24
GROUP_TILES = 8
"""How many tiles are simulated at once, all with the same number of offsets."""

_TILE = 64
_CROP = 48
_STEPS_PER_GROUP = 12
_GROUPS_IN_USE = 16
_OFFSET_COUNTS = (3, 120)
_LEARNING_RATE = 2e-3
_ERROR_FLOOR = 0.1  # in noise variances per voxel: about what the basis itself loses
_LESION_WEIGHT = 5.0
_VISIBLE_LESION = 200.0  # its energy, in noise variances


def train_subspace_net(
    steps: int, seed: int, *, command: str, checkpoint: Checkpoint, progress: Progress
) -> Weights:
    """Train from nothing, and validate."""
    device = best_device()
    with seeded(seed):
        model = SubspaceNet(**ARCHITECTURE).to(device)
    pool = _Pool(seed, device)

    def step_loss(step: int, rng: np.random.Generator) -> Tensor:
        batch = pool.batch(step, rng)
        first, second = model(batch.images)
        return _loss(second, batch, _LESION_WEIGHT) + 0.3 * _loss(first, batch, 0)

    train_loop(
        model,
        step_loss,
        steps=steps,
        learning_rate=_LEARNING_RATE,
        seed=seed,
        checkpoint=checkpoint,
        progress=progress,
    )
    trained_for = {
        "source": "simulated scans, each with its own protocol",
        "offset_count": _OFFSET_COUNTS,
        "field_t": scenes.FIELD_T,
        "b1_ut": scenes.B1_UT,
        "noise_sd": scenes.NOISE_SD,
    }
    validation = _validate(model, device)
    return Weights(NAME, model.state_dict(), ARCHITECTURE, trained_for, command, validation)


class _Pool:
    """The latest groups of tiles. Each has its own seed, so a resumed training finds them again."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.seed, self.device = seed, device
        self.groups: dict[int, Examples] = {}
        self.tiles: list[Tensor] = []

    def batch(self, step: int, rng: np.random.Generator) -> Examples:
        newest = step // _STEPS_PER_GROUP
        if newest not in self.groups:
            self.groups = {
                index: self.groups.get(index) or _draw_group([self.seed, index, 1], self.device)
                for index in range(max(0, newest + 1 - _GROUPS_IN_USE), newest + 1)
            }
            self.tiles = [torch.cat(parts) for parts in zip(*self.groups.values(), strict=True)]
        chosen = torch.randint(len(self.tiles[0]), (BATCH,), device=self.device)
        *images, correlation = (part[chosen] for part in self.tiles)
        y, x = rng.integers(_TILE - _CROP + 1, size=2)
        images = [image[..., y : y + _CROP, x : x + _CROP] for image in images]
        if rng.random() < 0.5:
            images = [image.mT.contiguous() for image in images]
            correlation = correlation.roll(2, 1)
        axes = [axis for axis in (2, 3) if rng.random() < 0.5]
        values, truth, lesions, noise, mask = (image.flip(axes) for image in images)
        signs = torch.randn_like(values[..., :1, :1]).sign()
        signs[:, :2] = 1
        truth, lesions = truth * signs[:, 1:], lesions * signs[:, 1:]
        return Examples(values * signs, truth, lesions, noise, mask, correlation)


def _draw_group(key: list[int], device: torch.device) -> Examples:
    """``GROUP_TILES`` tiles, cut from scans of one or four tiles."""
    rng = np.random.default_rng(key)
    across = int(rng.choice([1, 1, 2]))  # larger scans have a cleaner basis
    usual = rng.random() < 0.8
    low, high = (28, 95) if usual else _OFFSET_COUNTS
    offset_count = round(math.exp(rng.uniform(math.log(low), math.log(high))))
    with seeded(int(rng.integers(2**63))), device:
        drawn = scenes.draw_examples(GROUP_TILES // across**2, offset_count, across * _TILE)

    def tiled(image: Tensor) -> Tensor:
        return torch.cat([tile for row in image.split(_TILE, 2) for tile in row.split(_TILE, 3)])

    *images, correlation = drawn
    return Examples._make([*map(tiled, images), correlation.repeat(across**2, 1)])


def _errors(estimate: Tensor, batch: Examples) -> tuple[Tensor, Tensor, Tensor]:
    """For each tile: the squared error per voxel, and its lesions' energy and share lost."""
    weight = batch.mask / batch.noise[:, 1:]
    error, lesions = (estimate[:, 1:] - batch.truth) * weight, batch.lesions * weight
    tile = (1, 2, 3)
    energy = lesions.square().sum(tile)
    lost = -(error * lesions).sum(tile) / energy.clamp(min=1)
    return error.square().sum(tile) / batch.mask.sum(tile).clamp(min=1), energy, lost


def _loss(estimate: Tensor, batch: Examples, lesion_weight: float) -> Tensor:
    """The logarithm lets easy scans count as much as hard ones. Dimmed lesions cost extra."""
    error, energy, lost = _errors(estimate, batch)
    visible = energy**2 / (energy**2 + _VISIBLE_LESION**2)
    loss = (error + _ERROR_FLOOR).log() + (lesion_weight * visible * lost**2).log1p()
    weight = (batch.mask.mean((1, 2, 3)) * 4).clamp(max=1)
    return (loss * weight).mean()


@torch.no_grad()
def _validate(model: SubspaceNet, device: torch.device) -> dict[str, float]:
    """Medians over tiles that no training draws."""
    gains, kept = [], []
    for index in range(VALIDATION_GROUPS):
        group = _draw_group([0, index, 2], device)
        for tiles in zip(*(part.split(BATCH) for part in group), strict=True):
            batch = Examples(*tiles)
            error, energy, lost = _errors(model(batch.images)[-1], batch)
            gains.append((_errors(batch.values, batch)[0] / error)[error > 0])
            kept.append(1 - lost[energy > _VISIBLE_LESION])
    return {
        "tiles": len(torch.cat(gains)),
        "component_mse_reduction": round(torch.cat(gains).median().item(), 2),
        "lesion_contrast_kept": round(torch.cat(kept).median().item(), 3),
    }
