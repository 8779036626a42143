"""Runs trained networks on masked spectra, (offset, voxel)."""

from typing import Any

import numpy as np
import torch
from torch import nn

from napari_cest.data.progress import Progress, no_progress
from napari_cest.networks.dcae import divergence
from napari_cest.networks.guide import linear_noise
from napari_cest.networks.library import on_device
from napari_cest.networks.loop import train_loop
from napari_cest.networks.training import KL_WEIGHT

_SPECTRA_PER_BATCH = 512
_SHIFTS = 4
_CONTEXT_SPECTRA, _CONTEXT_BATCH, _CONTEXT_RATE = 4096, 64, 1e-4


@torch.no_grad()
def predict_spectra(
    model: nn.Module, values: np.ndarray, *, progress: Progress = no_progress
) -> np.ndarray:
    """Each spectrum on its own, through a DCAE."""
    output = np.empty_like(values)
    for start in range(0, values.shape[1], _SPECTRA_PER_BATCH):
        voxels = np.s_[:, start : start + _SPECTRA_PER_BATCH]
        output[voxels] = model(on_device(values[voxels].T, _device(model))).cpu().numpy().T
        progress(min(1.0, (start + _SPECTRA_PER_BATCH) / values.shape[1]))
    return output


def learn_context(
    model: nn.Module,
    values: np.ndarray,
    references: np.ndarray,
    *,
    threshold: float,
    rounds: int,
    progress: Progress = no_progress,
) -> int:
    """Fine-tune a DCAE in place while its MSE against ``references`` exceeds ``threshold``.

    A round is one pass over the spectra, or over 4096 of them. Returns how many were run.
    """
    chosen = np.random.default_rng(0).permutation(values.shape[1])[:_CONTEXT_SPECTRA]
    values, references = values[:, chosen], references[:, chosen]
    inputs, targets = (
        on_device(spectra.T, _device(model)).split(_CONTEXT_BATCH)
        for spectra in (values, references)
    )

    def step_loss(step: int, rng: np.random.Generator) -> torch.Tensor:
        output = model(inputs[step])
        error = (output - targets[step]).square().mean(1)
        return (error + KL_WEIGHT * divergence(targets[step], output)).mean() / threshold

    for done in range(rounds):
        if np.mean((predict_spectra(model, values) - references) ** 2) <= threshold:
            return done
        train_loop(model, step_loss, steps=len(inputs), learning_rate=_CONTEXT_RATE, seed=done)
        progress((done + 1) / rounds)
    return rounds


@torch.no_grad()
def predict_slice(
    model: Any,
    values: np.ndarray,
    inside: np.ndarray,
    noise_sd: float,
    *,
    guide: bool,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Slide an image network along the offsets of the voxels ``inside``, and average the runs.

    Only a guided network can take the ``guide``.
    """
    count, window = len(values), min(model.window, len(values))
    starts = np.linspace(0, count - window, -(-(count - window) // model.stride) + 1).round()
    runs = [slice(start, start + window) for start in starts.astype(int)]
    runs *= -(-_SHIFTS // len(runs))  # a short list is run again, at the other shifts
    # A run knows least about the offsets at its ends.
    taper = np.sin(np.pi * (np.arange(window, dtype=np.float32) + 0.5) / window)[:, None]
    mean = values.mean(axis=1, keepdims=True)
    scaled = (values - mean) / noise_sd
    images = np.zeros((1 + model.guided, count, *inside.shape), np.float32)
    images[0][:, inside] = scaled
    if guide:
        noise = linear_noise(torch.from_numpy(scaled)[None], torch.ones(1))
        images[1][:, inside] = noise[0].numpy()
    total, weight = np.zeros_like(values), np.zeros((count, 1), np.float32)
    # In pairs, since torch gives a lone small volume a far slower convolution.
    for turns in np.array_split(range(len(runs)), max(1, len(runs) // 2)):
        outputs = _run(model, [images[:, runs[turn]] for turn in turns], turns)
        for turn, result in zip(turns, outputs, strict=True):
            total[runs[turn]] += taper * result[:, inside]
            weight[runs[turn]] += taper
        progress((turns[-1] + 1) / len(runs))
    return mean + noise_sd * total / weight


def _run(model: Any, runs: list[np.ndarray], turns: np.ndarray) -> list[np.ndarray]:
    """Each turn shifts its images against the pooling grid, which hides that grid."""
    inputs, frames, height, width = runs[0].shape
    sides = (
        -(-(side + _SHIFTS - 1) // model.multiple) * model.multiple for side in (height, width)
    )
    batch = np.zeros((inputs, len(runs), model.window, *sides), np.float32)
    corners = zip(turns % _SHIFTS, (turns + turns // 2) % _SHIFTS, strict=True)
    places = [
        np.s_[..., n, :frames, y : y + height, x : x + width] for n, (y, x) in enumerate(corners)
    ]
    for place, images in zip(places, runs, strict=True):
        batch[place] = images
    output = model(*on_device(batch, _device(model))).cpu().numpy()
    return [output[place] for place in places]


def _device(model: nn.Module) -> torch.device:
    return next(model.parameters()).device
