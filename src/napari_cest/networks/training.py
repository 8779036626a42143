"""Trains the papers' networks on simulations."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from napari_cest.data.progress import Progress, no_progress
from napari_cest.networks.batches import Batch, image_batch, paper_batch, spectra_batch
from napari_cest.networks.conditions import Conditions
from napari_cest.networks.dcae import Dcae, divergence
from napari_cest.networks.device import best_device, has_fast_bfloat16
from napari_cest.networks.guide import linear_noise
from napari_cest.networks.library import Library
from napari_cest.networks.loop import Checkpoint, seeded, train_loop
from napari_cest.networks.presets import Budget, build
from napari_cest.networks.weights import Weights

KL_WEIGHT = 0.01
_FIRST_STEP_SHARE = 0.4  # of two-step training, on both powers
_RICIAN_ONLY_SHARE = 0.25  # of each step, in the curriculum
_GUIDED_SHARE = 0.5  # of the images; the rest teach the network to do without
_SIMULATION_SHARE = 0.1  # of the progress bar
_GOOD_ENOUGH = 0.03  # of the noise's variance: errors far below it no longer pull
_VALIDATION_BATCHES, _VALIDATION_GROUPS = 64, 40


@dataclass(frozen=True)
class Plan:
    """All that decides a training's result. The three switches are DCAE-CEST's.

    ``paper_share`` of each batch of spectra is like Kurmi's own training set.
    """

    network: str
    architecture: dict[str, Any]
    conditions: Conditions
    budget: Budget
    seed: int = 0
    curriculum: bool = False
    two_step: bool = False
    kl_term: bool = False
    paper_share: float = 0.0


def train_network(
    plan: Plan,
    *,
    command: str,
    start: Mapping[str, torch.Tensor] | None = None,
    checkpoint: Checkpoint | None = None,
    progress: Progress = no_progress,
) -> Weights:
    """Simulate, train from scratch or from the tensors ``start``, and validate."""
    device, budget = best_device(), plan.budget
    with seeded(plan.seed):
        model = build(plan.network, plan.architecture, device)
    if start is not None:
        model.load_state_dict(start)

    def simulate(conditions: Conditions, groups: int, stream: int, **options: Any) -> Library:
        return Library(conditions, groups, seed=3 * plan.seed + stream, device=device, **options)

    target = simulate(
        plan.conditions, budget.groups, 0, progress=lambda done: progress(done * _SIMULATION_SHARE)
    )
    stages = [(0, budget.steps, [target])]
    if plan.two_step:
        low, high = plan.conditions.b1_ut
        weaker = replace(plan.conditions, b1_ut=(low / 2, high / 2))
        both = [target, simulate(weaker, max(1, budget.groups // 4), 1)]
        switch = round(_FIRST_STEP_SHARE * budget.steps)
        stages = [(0, switch, both), (switch, budget.steps, [target])]

    # Images come in units of their noise, for which bfloat16 is exact enough; spectra do not.
    halved = not isinstance(model, Dcae) and has_fast_bfloat16(device)

    def step_loss(step: int, rng: np.random.Generator) -> torch.Tensor:
        first, last, libraries = next(stage for stage in stages if step < stage[1])
        easy = plan.curriculum and step - first < _RICIAN_ONLY_SHARE * (last - first)
        library = libraries[step % len(libraries)]
        narrow = int(plan.paper_share * budget.batch)
        batch = _draw(model, library, replace(budget, batch=budget.batch - narrow), rng, easy)
        if narrow:
            parts = zip(batch, paper_batch(library, narrow, rician_only=easy), strict=True)
            batch = Batch(*map(torch.cat, parts))
        inputs = _inputs(model, batch, guided_share=_GUIDED_SHARE)
        with torch.autocast("cpu", enabled=halved):
            output = model(*inputs).float()
        error = _mean_square(output, batch)
        if plan.kl_term and step >= stages[-1][0]:
            error = error + KL_WEIGHT * divergence(batch.clean, output)
        # In logarithms a halved error counts the same at every noise level.
        return (error / batch.noise_sd.flatten().square() + _GOOD_ENOUGH).log().mean()

    train_loop(
        model,
        step_loss,
        steps=budget.steps,
        learning_rate=budget.learning_rate,
        seed=plan.seed,
        soap=budget.soap,
        checkpoint=checkpoint,
        progress=lambda done: progress(_SIMULATION_SHARE + done * (1 - _SIMULATION_SHARE)),
    )
    unseen = simulate(plan.conditions, min(budget.groups, _VALIDATION_GROUPS), 2)
    trained_for, validation = asdict(plan.conditions), _validate(model, unseen, budget)
    tensors = model.state_dict()
    return Weights(plan.network, tensors, plan.architecture, trained_for, command, validation)


def _draw(
    model: Any, library: Library, budget: Budget, rng: np.random.Generator, rician_only: bool
) -> Batch:
    if isinstance(model, Dcae):
        return spectra_batch(library, budget.batch, rng, rician_only=rician_only)
    size = -(-budget.patch // model.multiple) * model.multiple
    return image_batch(library, budget.batch, rng, window=model.window, size=size)


def _inputs(model: nn.Module, batch: Batch, *, guided_share: float) -> list[torch.Tensor]:
    if not getattr(model, "guided", False):
        return [batch.noisy]
    guide = linear_noise(batch.noisy, batch.inside)
    return [batch.noisy, guide * (torch.rand_like(batch.noise_sd) < guided_share)]


def _mean_square(values: torch.Tensor, batch: Batch) -> torch.Tensor:
    """Each item's error against its truth."""
    squares = (values - batch.clean).square() * batch.inside
    return squares.flatten(1).sum(1) / batch.inside.flatten(1).sum(1)


@torch.no_grad()
def _validate(model: nn.Module, library: Library, budget: Budget) -> dict[str, Any]:
    """By how much the network divides the MSE of spectra or images from other tissues."""
    gains = []
    with seeded(0):
        rng = np.random.default_rng(0)
        for _ in range(min(budget.steps, _VALIDATION_BATCHES)):
            batch = _draw(model, library, budget, rng, rician_only=False)
            output = model(*_inputs(model, batch, guided_share=1))
            before, after = (_mean_square(z, batch) for z in (batch.noisy, output))
            gains += (before / after).tolist()
    low, median = np.percentile(gains, [10, 50]).round(2).tolist()
    return {"items": len(gains), "mse_gain_median": median, "mse_gain_10th_percentile": low}
