"""Whether a scan's noise is known well enough to estimate a denoiser's error from it."""

from dataclasses import replace

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Note
from napari_cest.noise.model import MIN_OFFSETS, NOISELESS_SD, NoiseModel, measure_noise
from napari_cest.noise.spatial import on_grid, voxels_per_sample

_VOXELS_PER_OFFSET = 2
_LEAST_OF_COUNTED = 0.3
_MUCH_FROM_S0 = 0.3
_MUCH_CORRELATION = 0.2
_FEW_SAMPLES = 300
_MOST_SIGNAL_SHARE = 1 / 3
_MOST_VOXELS = 20_000
_FEWEST_VOXELS = 50
_TELLING_SHARE = 0.02  # of the noise's variance: what a good denoiser leaves
_TIMES_CHANCE = 5


def scan_noise(z: CestSeries, counted_s0_share: float = 0.0) -> NoiseModel:
    """``measure_noise``, refusing a scan that shows too little of it."""
    noise = measure_noise(z)
    offset_count, voxel_count = noise.values.shape
    if offset_count < MIN_OFFSETS or voxel_count < _VOXELS_PER_OFFSET * offset_count:
        raise CestError(
            f"The error cannot be estimated from {offset_count} offsets and {voxel_count} voxels: "
            f"that takes {MIN_OFFSETS} offsets, and {_VOXELS_PER_OFFSET} voxels for each."
        )
    if np.median(noise.voxel_sd) < 10 * NOISELESS_SD:
        raise CestError("The error cannot be estimated, as the spectra hold no noise.")
    # Counting frames is exact, unless S0 was averaged beforehand or simulated without noise.
    if noise.s0_share > _LEAST_OF_COUNTED * counted_s0_share:
        return replace(noise, counted_s0_share=counted_s0_share)
    return noise


def doubts(noise: NoiseModel) -> tuple[Note, ...]:
    """The noise that was found, and what makes errors estimated from it less sure."""
    notes = [Note(f"The noise is {100 * noise.level:.2g} % of S0.")]
    if noise.s0 is None:
        text = "The scan came normalised, so the noise of its S0 counts as signal."
        notes.append(Note(f"{text} Methods that smooth it away score worse than they should."))
    if (from_s0 := 1 - np.mean(noise.value_sd**2) / noise.variance) > _MUCH_FROM_S0:
        text = f"S0 causes {100 * from_s0:.0f} % of the noise's variance."
        notes.append(Note(f"{text} It scales whole spectra, so only spatial methods remove it."))
    if (neighbours := noise.correlation[:, 1].max()) > _MUCH_CORRELATION:
        text = f"Neighbouring voxels share their noise (r = {neighbours:.2f}), as zero-filling or"
        notes.append(Note(f"{text} filtering causes. The estimates allow for it."))
    if noise.independent_voxels < _FEW_SAMPLES:
        text = "The mask holds few independent voxels: estimates are rough."
        notes.append(Note(text, warning=True))
    if noise.full_rank > len(noise.values) * _MOST_SIGNAL_SHARE:
        text = (
            f"{noise.full_rank} of {len(noise.values)} spectral components hold more than noise, "
            "as when motion or artefacts vary between frames. The estimates count those as "
            "signal, so they favour methods that change little."
        )
        notes.append(Note(text, warning=True))
    return tuple(notes)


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
    """Whether frames shift against each other. Error estimates take such shifts for signal."""
    if jitter_share(noise) < _TELLING_SHARE:
        return (Note("Slow drift, ghosts and slight motion count as signal, not as error."),)
    still, remedy = ("still ", "") if corrected else ("", " Switch on motion correction (motion).")
    text = (
        f"The frames {still}shift against each other. That counts as signal, so "
        "the true errors can be several times the estimates."
    )
    return (Note(text + remedy, warning=True),)
