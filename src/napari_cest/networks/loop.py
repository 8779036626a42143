"""The one training loop: seeded, with progress, cancelling, checkpoints and resuming."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.networks.soap import Soap
from napari_cest.networks.weights import Weights, load_weights, save_weights

_CHECKPOINT_EVERY_S = 30.0
_WARM_UP_SHARE = 0.03
_GRADIENT_LIMIT = 1.0

StepLoss = Callable[[int, np.random.Generator], torch.Tensor]
"""The loss of a step, counted from 0. It draws all that is random from the generator, or from
torch's own, which is seeded for the step as well."""


@dataclass(frozen=True)
class Checkpoint:
    """Where a training saves its state. ``command`` identifies it, so no other resumes from it."""

    path: Path
    command: str
    resume: bool = False


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch inside the block, as for building a network, and restore its state afterwards."""
    with torch.random.fork_rng([0] if torch.cuda.is_available() else []):
        torch.manual_seed(seed)
        yield


def train_loop(
    model: nn.Module,
    step_loss: StepLoss,
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    soap: bool = False,
    checkpoint: Checkpoint | None = None,
    progress: Progress = no_progress,
) -> None:
    """Run Adam, or SOAP, on ``model``, which is on its device and ends in evaluation mode.

    The rate warms up and then falls along a cosine. Each step has its own seed,
    so a resumed training ends where an unbroken one would.
    """
    optimizer = (
        Soap(model.parameters(), learning_rate)
        if soap
        else torch.optim.Adam(model.parameters(), learning_rate, betas=(0.9, 0.99), fused=True)
    )
    first = _restore(checkpoint, model, optimizer) if checkpoint and checkpoint.resume else 0
    saved_at = -math.inf  # the first step is saved, so a place that cannot be written shows early
    model.train()
    with seeded(seed):
        for step in range(first, steps):
            rng = np.random.default_rng([seed, step])
            torch.manual_seed(int(rng.integers(2**63)))
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * _annealing(step, steps)
            optimizer.zero_grad()
            step_loss(step, rng).backward()
            nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_LIMIT)
            optimizer.step()
            try:
                progress((step + 1) / steps)
            except (Cancelled, KeyboardInterrupt):
                if checkpoint:
                    _save(checkpoint, model, optimizer, step + 1)
                raise
            if checkpoint and time.monotonic() - saved_at > _CHECKPOINT_EVERY_S:
                _save(checkpoint, model, optimizer, step + 1)
                saved_at = time.monotonic()
    model.eval()


def _annealing(step: int, steps: int) -> float:
    warmth = min(1.0, (step + 1) / max(1.0, _WARM_UP_SHARE * steps))
    return warmth * (1 + math.cos(math.pi * step / steps)) / 2


def _save(
    checkpoint: Checkpoint, model: nn.Module, optimizer: torch.optim.Optimizer, done: int
) -> None:
    tensors = {f"model/{name}": tensor for name, tensor in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{_kind(optimizer)}/{index}/{name}": tensor for name, tensor in state.items()}
    tensors["done"] = torch.tensor(done)
    save_weights(Weights("checkpoint", tensors, command=checkpoint.command), checkpoint.path)


def _restore(checkpoint: Checkpoint, model: nn.Module, optimizer: torch.optim.Optimizer) -> int:
    """Load the state, and return how many steps were done."""
    if not checkpoint.path.exists():
        raise CestError(f"There is no checkpoint {checkpoint.path}. Train without resuming.")
    saved = load_weights(checkpoint.path, network="checkpoint")
    if saved.command != checkpoint.command:
        raise CestError(
            f"{checkpoint.path} belongs to another training: {saved.command}. "
            "Repeat those options, or train without resuming."
        )
    moments = {k: t for k, t in saved.tensors.items() if k.startswith(f"{_kind(optimizer)}/")}
    if not moments:
        raise CestError(f"{checkpoint.path} is from another release. Train without resuming.")
    model.load_state_dict({name: saved.tensors[f"model/{name}"] for name in model.state_dict()})
    state: dict[int, dict[str, torch.Tensor]] = {}
    parameters = list(model.parameters())
    for key, tensor in moments.items():
        kind, index, name = key.split("/")
        if kind == "adam" and tensor.ndim:  # fused, it pairs values by their place in memory
            tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
        state.setdefault(int(index), {})[name] = tensor
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    return int(saved.tensors["done"])


def _kind(optimizer: torch.optim.Optimizer) -> str:
    return type(optimizer).__name__.lower()
