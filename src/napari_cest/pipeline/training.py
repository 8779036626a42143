"""Trains a network and writes its weights."""

import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_cest.data.acquisition import ALWAYS_S0_PPM, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.networks.conditions import Conditions
from napari_cest.noise.model import MIN_OFFSETS
from napari_cest.pipeline.training_options import TrainingOptions
from napari_cest.simulate.acquisition import KURMI_ACQUISITION

if TYPE_CHECKING:
    from napari_cest.networks.training import Plan

_PAPER_SHARE = 0.7
_AUTOENCODERS = ("dcae", "dcae-cest")
_PAPER_LEARNING_RATE = 1e-4  # the wide networks diverge at the slim ones' rate


def train(options: TrainingOptions, out: Path, *, progress: Progress = no_progress) -> Path:
    """Write the weights to ``out``. Until then, a checkpoint lies beside it."""
    from napari_cest.networks.loop import Checkpoint
    from napari_cest.networks.subspace.train import STEPS, train_subspace_net
    from napari_cest.networks.training import train_network
    from napari_cest.networks.weights import save_weights

    if out.suffix != ".safetensors" or out.is_dir():
        raise CestError(f"Cannot write weights to {out}. Name a file that ends in .safetensors.")
    _refuse_idle_options(options)
    if options.network == "subspace-net":
        steps, seed = options.steps or STEPS, options.seed
        command = f"napari-cest train subspace-net --out {out.name} --steps {steps} --seed {seed}"
        run = partial(train_subspace_net, steps, seed)
    else:
        plan = training_plan(options)
        command, run = _command(options, plan), partial(train_network, plan)
    checkpoint = Checkpoint(out.with_name(f"{out.name}.checkpoint"), command, options.resume)
    save_weights(run(command=command, checkpoint=checkpoint, progress=progress), out, half=True)
    checkpoint.path.unlink(missing_ok=True)
    return out


def training_plan(options: TrainingOptions) -> "Plan":
    """The training of one of the papers' networks that ``options`` ask for."""
    from napari_cest.networks.presets import PRESETS
    from napari_cest.networks.training import Plan

    preset = PRESETS[options.network]
    architecture, budget = preset.slim, preset.training
    if options.size == "paper":
        architecture = preset.paper
        budget = replace(budget, learning_rate=_PAPER_LEARNING_RATE, soap=False)
    if not options.noise_estimation:
        architecture = architecture | {"noise_estimation": False}
    budget = replace(
        budget, steps=options.steps or budget.steps, batch=options.batch or budget.batch
    )
    budget = replace(budget, groups=min(budget.groups, budget.steps))  # a trial starts at once
    cest = options.network == "dcae-cest"
    as_kurmi = options.network in _AUTOENCODERS and options.offsets is None
    return Plan(
        options.network,
        architecture,
        _conditions(options),
        budget,
        options.seed,
        curriculum=cest,
        two_step=cest,
        kl_term=cest,
        paper_share=_PAPER_SHARE * as_kurmi,
    )


def _conditions(options: TrainingOptions) -> Conditions:
    protocol = Protocol(options.mhz, options.b1, options.tsat)
    if options.offsets is None:
        if options.network not in _AUTOENCODERS:
            return Conditions.of(None, protocol)
        kurmi = KURMI_ACQUISITION
        return Conditions.of(kurmi.offsets_ppm, protocol.filled_from(kurmi.protocol))

    from napari_cest.io.offsets.read import read_offsets
    from napari_cest.io.offsets.units import to_ppm

    listed = read_offsets(options.offsets)
    protocol = protocol.filled_from(listed.protocol)
    offsets_ppm = np.unique(to_ppm(listed, unit=None, mhz=protocol.mhz)[0])
    offsets_ppm = offsets_ppm[np.abs(offsets_ppm) < ALWAYS_S0_PPM]
    fewest = MIN_OFFSETS if options.network.startswith("dcae") else 1
    if len(offsets_ppm) < fewest:
        raise CestError(
            f"{options.offsets} gives {len(offsets_ppm)} offsets besides S0, and "
            f"{options.network} needs {fewest} or more. Check the list."
        )
    return Conditions.of(offsets_ppm, protocol)


def _changed(options: TrainingOptions) -> dict[str, object]:
    return options.model_dump(exclude_defaults=True, exclude={"network", "resume"})


def _refuse_idle_options(options: TrainingOptions) -> None:
    idle = set(_changed(options))
    if options.network == "subspace-net":
        idle -= {"steps", "seed"}
    else:
        idle &= set() if options.network.endswith("unet") else {"noise_estimation"}
    if idle:
        names = ", ".join(sorted(idle)).replace("_", "-")
        raise CestError(f"The training of {options.network} cannot set {names}. Leave that out.")


def _command(options: TrainingOptions, plan: "Plan") -> str:
    """The command line that repeats a training, with no path of this machine in it."""
    settings = _changed(options) | {"steps": plan.budget.steps, "seed": plan.seed}
    if options.offsets:
        conditions = plan.conditions
        settings["offsets"] = ",".join(f"{x:g}" for x in conditions.offsets_ppm or ()) + " ppm"
        spans = {"mhz": conditions.mhz, "b1": conditions.b1_ut, "tsat": conditions.tsat_s}
        settings |= {name: low for name, (low, high) in spans.items() if low == high}
    flags = (
        f"--no-{name.replace('_', '-')}" if value is False else f"--{name}={value}"
        for name, value in settings.items()
    )
    out = f"--out={options.network}.safetensors"
    return shlex.join(["napari-cest", "train", options.network, *flags, out])
