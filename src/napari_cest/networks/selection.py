"""Finds weights that were trained for a scan: the user's, the shipped ones, or adapted ones."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from torch import nn

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.names import file_sha256
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import Note
from napari_cest.networks.conditions import Conditions
from napari_cest.networks.device import best_device
from napari_cest.networks.loop import seeded
from napari_cest.networks.presets import PRESETS, build
from napari_cest.networks.training import Plan, train_network
from napari_cest.networks.weights import (
    Weights,
    cached_path,
    load_weights,
    save_weights,
    shipped_path,
)

_ADAPTATION_VERSION = 2  # raise it when the simulations change, so that caches are passed over


@dataclass(frozen=True, eq=False)
class Selected:
    """A network of the caller's own, ready to run. ``origin`` is a few words on its weights."""

    model: nn.Module
    conditions: Conditions
    origin: str
    notes: tuple[Note, ...] = ()


def select_network(
    network: str,
    offsets_ppm: np.ndarray,
    protocol: Protocol,
    noise_sd: float,
    *,
    noise_estimation: bool = True,
    own: Path | None = None,
    progress: Progress = no_progress,
) -> Selected:
    """The weights ``own`` if they fit; without any, the shipped ones, adapted if they do not fit.

    ``progress`` is called only during an adaptation.
    """
    if own is not None:
        selected = _ready(own, network, f"weights “{own.name}”", protocol)
        if getattr(selected.model, "noise_estimation", True) != noise_estimation:
            raise CestError(
                f"“{own}” was trained {'without' if noise_estimation else 'with'} noise "
                "estimation. Set that option to match."
            )
        if misfits := selected.conditions.misfits(offsets_ppm, protocol, noise_sd):
            raise CestError(
                f"“{own}” was not trained for this scan: {'; '.join(misfits)}. "
                "Train weights for it, or leave the weights empty."
            )
        return selected

    name = network if noise_estimation else f"{network}-direct"
    shipped = _ready(shipped_path(name), network, "shipped weights", protocol)
    misfits = shipped.conditions.misfits(offsets_ppm, protocol, noise_sd)
    if not (misfits or shipped.conditions.assumptions(protocol, narrow_only=True)):
        return shipped

    if network.startswith("dcae"):  # one adaptation serves both
        name = network = "dcae-base"
    start = load_weights(shipped_path(name), network=network)
    conditions = Conditions.of(offsets_ppm, protocol, noise_sd)
    plan = Plan(network, start.architecture, conditions, PRESETS[network].adaptation)
    path = cached_path(name, [_ADAPTATION_VERSION, asdict(plan), file_sha256(shipped_path(name))])
    origin = "weights adapted to this protocol"
    try:
        return _ready(path, network, origin, protocol)
    except CestError:  # not cached yet, or damaged
        command = f"adapted from the weights of: {start.command}"
        adapted = train_network(plan, command=command, start=start.tensors, progress=progress)
    selected = _built(adapted, origin, protocol)
    try:
        save_weights(adapted, path)
    except CestError as error:
        lost = Note(f"{error} Set NAPARI_CEST_CACHE, or each run will adapt anew.", warning=True)
        return replace(selected, notes=(*selected.notes, lost))
    return selected


def _ready(path: Path, network: str, origin: str, protocol: Protocol) -> Selected:
    weights = load_weights(path, network=network)
    try:
        return _built(weights, origin, protocol)
    except (TypeError, KeyError, IndexError, RuntimeError):
        raise CestError(
            f"The tensors in “{path}” do not form a {network}. Train the weights again."
        ) from None


def _built(weights: Weights, origin: str, protocol: Protocol) -> Selected:
    with seeded(0):  # building draws random numbers, which are not the caller's to lose
        model = build(weights.network, weights.architecture, best_device())
    model.load_state_dict(weights.tensors)
    conditions = Conditions.from_json(weights.trained_for)
    assumed = ", ".join(conditions.assumptions(protocol))
    text = f"The scan does not state all of its protocol. The network covers {assumed}."
    note = Note(text, warning=bool(conditions.assumptions(protocol, narrow_only=True)))
    return Selected(model.eval(), conditions, origin, (note,) if assumed else ())
