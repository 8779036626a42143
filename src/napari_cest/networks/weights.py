"""Weights as safetensors files that say what they were trained for. Nothing is ever pickled."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from platformdirs import user_cache_path
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from napari_cest.data.errors import CestError
from napari_cest.io.atomic import atomic_path

FORMAT_VERSION = 1
_METADATA_KEY = "napari_cest"
_REMEDY = "Give a file that napari-cest train wrote."


@dataclass(frozen=True, eq=False)
class Weights:
    """A network's tensors with their contract. All but ``tensors`` is stored as JSON.

    Attributes
    ----------
    architecture
        The arguments that build the network.
    trained_for
        The protocol, or the range of protocols, that the training covered.
    command
        The command that repeats the training.
    validation
        Figures on simulations that the training did not see.
    """

    network: str
    tensors: Mapping[str, torch.Tensor]
    architecture: dict[str, Any] = field(default_factory=dict)
    trained_for: dict[str, Any] = field(default_factory=dict)
    command: str = ""
    validation: dict[str, Any] = field(default_factory=dict)


def save_weights(weights: Weights, path: Path, *, half: bool = False) -> Path:
    """Write ``weights``; ``half`` stores float32 as float16, which halves the file."""
    tensors = {}
    for name, tensor in weights.tensors.items():
        dtype = torch.float16 if half and tensor.dtype == torch.float32 else tensor.dtype
        tensors[name] = tensor.detach().to("cpu", dtype).contiguous()
        if not tensors[name].isfinite().all():
            raise CestError(f"Training diverged, so “{path}” was not written. Try another seed.")
    contract = {name: value for name, value in vars(weights).items() if name != "tensors"}
    metadata = {_METADATA_KEY: json.dumps({"format_version": FORMAT_VERSION, **contract})}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, metadata))
    return path


def load_weights(path: Path, *, network: str) -> Weights:
    """Read the weights of ``network`` onto the CPU, with float16 widened to float32."""
    if not path.is_file():
        raise CestError(f"There is no weights file “{path}”. {_REMEDY}")
    try:
        with safe_open(path, "pt") as file:
            contract = dict(json.loads(file.metadata()[_METADATA_KEY]))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        version = contract.pop("format_version")
        if version == FORMAT_VERSION:
            wide = {k: t.float() if t.dtype == torch.float16 else t for k, t in tensors.items()}
            weights = Weights(tensors=wide, **contract)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        raise CestError(
            f"“{path}” is damaged, or holds no napari-cest weights. {_REMEDY}"
        ) from None
    if version != FORMAT_VERSION:
        raise CestError(
            f"“{path}” holds weights of format {version!r}, and this release reads format "
            f"{FORMAT_VERSION}. Update napari-cest."
        )
    if weights.network != network:
        raise CestError(f"“{path}” holds weights of {weights.network}, not of {network}. {_REMEDY}")
    return weights


def shipped_path(name: str) -> Path:
    """The file of the weights ``name`` that come with the package."""
    return Path(__file__).parent / "shipped" / f"{name}.safetensors"


def cached_path(name: str, key: Any) -> Path:
    """Where this user keeps the weights ``name`` that were trained for ``key``, any JSON value.

    ``NAPARI_CEST_CACHE`` names another folder than the system's usual one.
    """
    folder = Path(os.environ.get("NAPARI_CEST_CACHE") or user_cache_path("napari-cest"))
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:16]
    return folder / "weights" / f"{name}-{digest}.safetensors"
