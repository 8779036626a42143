"""SOAP (Vyas et al. 2024, arXiv:2409.11321): Adam, run in the eigenbasis of each layer's gradients.

Contrast can be a hundred times the noise. Its few directions then fill the gradients, and plain
Adam is slow to learn all the others.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM, _MEMORY = 0.95, 0.99
_STEPS_PER_BASIS = 20
_TINY = 1e-10


class Soap(torch.optim.Optimizer):
    """A weight has one basis for its outputs, one for its inputs and one for its kernel."""

    def __init__(self, parameters: Iterable[torch.nn.Parameter], learning_rate: float) -> None:
        super().__init__(parameters, {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state.update(_first_state(parameter))
                parameter.sub_(_direction(parameter.grad, state), alpha=group["lr"])


def _first_state(parameter: torch.Tensor) -> dict[str, torch.Tensor]:
    count = parameter.numel()
    state = {"mean": parameter.new_zeros(count), "square": parameter.new_zeros(count)}
    if parameter.ndim > 1:
        sides = (*parameter.shape[:2], parameter[0, 0].numel())
        for axis, side in enumerate(side for side in sides if side > 1):
            state[f"scatter{axis}"] = parameter.new_zeros(side, side)
            state[f"basis{axis}"] = torch.eye(side, device=parameter.device)
    return state | {"step": torch.zeros(())}


def _direction(gradient: torch.Tensor, state: dict[str, torch.Tensor]) -> torch.Tensor:
    axes = [axis for axis in range(3) if f"basis{axis}" in state]
    step = int(state["step"].add_(1))
    turned = gradient
    for axis in axes:  # each product moves the first axis to the end
        rows = turned.reshape(len(state[f"basis{axis}"]), -1)
        state[f"scatter{axis}"].addmm_(rows, rows.T, beta=_MEMORY)
        turned = rows.T @ state[f"basis{axis}"]
    turned = turned.flatten()
    mean = state["mean"].lerp_(turned, 1 - _MOMENTUM)
    square = state["square"].lerp_(turned.square(), 1 - _MEMORY)
    unbiased = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
    direction = mean.div(square.sqrt().add_(_TINY)).mul_(unbiased)
    for axis in reversed(axes):
        basis = state[f"basis{axis}"]
        direction = basis @ direction.reshape(-1, len(basis)).T
    if step % _STEPS_PER_BASIS == 1:
        for axis in axes:
            _renew_basis(state, axis)
    return direction.reshape(gradient.shape)


def _renew_basis(state: dict[str, torch.Tensor], axis: int) -> None:
    """Call it for every axis in turn. The moments are carried into the new basis."""
    basis = state[f"basis{axis}"]
    scatter = state[f"scatter{axis}"].cpu().double().nan_to_num()  # MPS has no eigh
    new = torch.linalg.eigh(scatter).eigenvectors.to(basis)
    turn = basis.T @ new
    for name, matrix in (("mean", turn), ("square", turn.square())):
        state[name] = (state[name].reshape(len(basis), -1).T @ matrix).flatten()
    basis.copy_(new)
