"""What the papers' networks share as denoisers: options, the choice of weights, the safeguard."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_cest.data.options import Options, option
from napari_cest.data.progress import Progress
from napari_cest.data.series import Note
from napari_cest.denoisers.safeguard import restore_signal
from napari_cest.denoisers.spectra import Estimate, Spectra, left_alone
from napari_cest.noise.model import NOISELESS_SD

if TYPE_CHECKING:
    from napari_cest.networks.selection import Selected

_ADAPTATION_SHARE = 0.9  # of the progress bar, where there is one
_MUCH_RESTORED = 0.5

Prediction = Callable[["Selected", Progress], tuple[np.ndarray, str]]
"""From the network: the denoised spectra, and words to add to the summary."""


class NetworkOptions(Options):
    safeguard: bool = option(
        True,
        "Safeguard",
        "Put back what the network removed beyond noise, so that regions keep their means.",
    )
    weights: str | None = option(
        None,
        "Weights",
        "A file from napari-cest train. Left empty, the shipped weights, adapted if need be.",
        file="text",
    )


def run_network(
    network: str,
    spectra: Spectra,
    options: NetworkOptions,
    progress: Progress,
    predict: Prediction,
) -> Estimate:
    """Run ``predict`` with weights that were trained for this scan."""
    from napari_cest.networks.selection import select_network

    noise_sd = spectra.noise.level
    if noise_sd < NOISELESS_SD:
        return left_alone(spectra)
    adapted = 0.0

    def adapting(done: float) -> None:
        nonlocal adapted
        adapted = _ADAPTATION_SHARE * done
        progress(adapted)

    selected = select_network(
        network,
        spectra.offsets_ppm,
        spectra.protocol,
        noise_sd,
        noise_estimation=getattr(options, "noise_estimation", True),
        own=Path(options.weights).expanduser() if options.weights else None,
        progress=adapting,
    )
    values, words = predict(selected, lambda done: progress(adapted + (1 - adapted) * done))
    notes = list(selected.notes)
    if options.safeguard:
        restored = restore_signal(spectra.values, values, spectra.mask, spectra.noise.voxel_sd)
        words += f", {restored:.0%} of its change put back"
        if restored > _MUCH_RESTORED:
            text = (
                f"Most of what {network} removed was not noise, and was put back: these spectra "
                "are unlike its training, or too clean for it. Another denoiser may do better."
            )
            notes.append(Note(text, warning=True))
    return Estimate(values, noise_sd, selected.origin + words, notes=tuple(notes))
