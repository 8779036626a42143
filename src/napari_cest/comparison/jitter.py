"""Whether frames shift against each other. Error estimates take such shifts for signal."""

import numpy as np

from napari_cest.data.series import Note
from napari_cest.noise.model import NoiseModel
from napari_cest.noise.spatial import on_grid, voxels_per_sample

_MOST_VOXELS = 20_000
_FEWEST_VOXELS = 50
_TELLING_SHARE = 0.02  # of the noise's variance: what a good denoiser leaves
_TIMES_CHANCE = 5


def jitter_share(noise: NoiseModel) -> float:
    """How much of a typical frame's step from its neighbours is a shift within the slice.

    A small shift adds the image's gradient, with which neither noise nor contrast correlates.
    It is 0 where chance could explain it.
    """
    signal = noise.values if noise.s0 is None else noise.values * noise.s0
    image = on_grid(signal.mean(axis=0), noise.mask, np.nan).astype(float)
    padded = np.pad(image, ((0, 0), (1, 1), (1, 1)), constant_values=np.nan)
    slopes = (slope[:, 1:-1, 1:-1] for slope in np.gradient(padded, axis=(1, 2)))
    columns = np.stack([np.ones_like(image), image, *slopes])[:, noise.mask].T
    inner = np.flatnonzero(np.isfinite(columns).all(axis=1))
    if len(inner) < _FEWEST_VOXELS:
        return 0.0
    inner = inner[:: 1 + len(inner) // _MOST_VOXELS]
    steps = np.diff(signal[:, inner], 2, axis=0)
    parts = (steps @ np.linalg.qr(columns[inner])[0]) ** 2
    rest = np.sum(steps**2, axis=1, dtype=float) - parts[:, :2].sum(axis=1)
    share = float(np.median(parts[:, 2:].sum(axis=1) / rest.clip(1e-30)))
    by_chance = 2 * voxels_per_sample(noise.correlation) / len(inner)
    return share if share > _TIMES_CHANCE * by_chance else 0.0


def jitter_notes(noise: NoiseModel, *, corrected: bool) -> tuple[Note, ...]:
    if jitter_share(noise) < _TELLING_SHARE:
        return (Note("Slow drift, ghosts and slight motion count as signal, not as error."),)
    text = (
        f"The frames {'still ' * corrected}shift against each other. That counts as signal, so "
        "the true errors can be several times the estimates."
    )
    return (Note(text + " Switch on motion correction (motion)." * (not corrected), warning=True),)
