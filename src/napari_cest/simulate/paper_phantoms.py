"""The phantoms of Kurmi et al. (2024) and Radke et al. (2023).

As in both papers, noise is added to the Z-spectra, so the S0 frame is exact. ``seed`` draws the
layout, the tissues and the noise; the truth does not depend on ``noise``.
"""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import Progress, no_progress
from napari_cest.physics.tissue import Pool, Tissue
from napari_cest.simulate import label_maps
from napari_cest.simulate.acquisition import KURMI_ACQUISITION, RADKE_ACQUISITION, Acquisition
from napari_cest.simulate.noise import KURMI_NOISE, RADKE_NOISE, Noise
from napari_cest.simulate.phantom import S0_LEVEL, Phantom, acquire, check_request, simulated_notes
from napari_cest.simulate.tissues import WATER_PROTONS_MM, creatine_solution, random_rat_brain

AMIDE_FRACTIONS = (0.0004, 0.0006, 0.0008, 0.001, 0.0012, 0.0014, 0.0016, 0.0018)
TUBE_CREATINE_MM = (50, 100, 150, 200) * 2
_MOST_SOLUTES = 4


def amide_phantom(
    amide_fractions: Sequence[float] = AMIDE_FRACTIONS,
    *,
    size: int = 76,
    acquisition: Acquisition = KURMI_ACQUISITION,
    noise: Noise = KURMI_NOISE,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Phantom:
    """Kurmi's rat brain: a slice for each amide fraction, and all else drawn anew in each voxel."""
    check_request(size, len(amide_fractions), acquisition, seed, per_voxel=True)
    labels = np.indices((len(amide_fractions), size, size))[0] + 1
    amide = np.repeat(amide_fractions, size * size)
    tissue = random_rat_brain(labels.size, seed=seed, amide_fraction=amide)
    names = tuple(f"amide {100 * fraction:g} %" for fraction in amide_fractions)
    subject = "rat brain at set amide levels"
    return tissue_phantom(tissue, labels, names, subject, acquisition, noise, seed, progress)


def shapes_phantom(
    *,
    size: int = 128,
    slices: int = 1,
    acquisition: Acquisition = RADKE_ACQUISITION,
    noise: Noise = RADKE_NOISE,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Phantom:
    """Radke's random shapes: each label has its own pools, which vary from voxel to voxel."""
    check_request(size, slices, acquisition, seed, per_voxel=True)
    rng = np.random.default_rng(seed)
    labels = label_maps.shape_labels(size, slices, rng)
    inside = labels > 0
    # Turning and flipping one overlay gives each solute its own pattern.
    overlay = np.array([label_maps.shape_overlay(size, rng) for _ in range(slices)])
    patterns = [np.rot90(overlay[..., ::-1], turns, (1, 2))[inside] for turns in range(4)]
    r1, r2, first = rng.uniform(0.7, 1.3, (3, inside.sum()))
    scales = [0.5 + pattern for pattern in patterns]
    scales[0] = scales[0] * first
    drawn = _random_pools(labels[inside], acquisition, rng, scales)
    tissue = Tissue(drawn.t1_s / r1, drawn.t2_s / r2, drawn.solutes)
    names = tuple(f"region {n + 1}" for n in range(label_maps.SHAPE_LABELS))
    return tissue_phantom(
        tissue, labels, names, "random shapes", acquisition, noise, seed, progress
    )


def body_phantom(
    part: Literal["head", "abdomen"],
    *,
    size: int = 128,
    slices: int = 1,
    acquisition: Acquisition = RADKE_ACQUISITION,
    noise: Noise = RADKE_NOISE,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Phantom:
    """A head or an abdomen with one random spectrum per region, as in Radke's validation."""
    check_request(size, slices, acquisition, seed)
    parts = {
        "head": (label_maps.head_labels, label_maps.HEAD_NAMES),
        "abdomen": (label_maps.abdomen_labels, label_maps.ABDOMEN_NAMES),
    }
    if part not in parts:
        raise CestError(f"There is no phantom of the {part!r}. Choose head or abdomen.")
    draw, names = parts[part]
    rng = np.random.default_rng(seed)
    labels = draw(size, slices, rng)
    tissue = _random_pools(np.arange(len(names)), acquisition, rng, [1.0] * _MOST_SOLUTES)
    subject = f"regions like those of the {part}, with random pools"
    return tissue_phantom(
        tissue, labels, names, subject, acquisition, noise, seed, progress, per_label=True
    )


def tubes_phantom(
    *,
    size: int = 128,
    slices: int = 1,
    acquisition: Acquisition = RADKE_ACQUISITION,
    noise: Noise = RADKE_NOISE,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Phantom:
    """Eight tubes of ``TUBE_CREATINE_MM``, equal ones opposite each other, in a water bath."""
    check_request(size, slices, acquisition, seed)
    tissue = creatine_solution(np.array([*TUBE_CREATINE_MM, 0]))
    names = (*(f"tube {n}, {mm} mM" for n, mm in enumerate(TUBE_CREATINE_MM, start=1)), "bath")
    labels = label_maps.tube_labels(size, slices)
    return tissue_phantom(
        tissue, labels, names, "creatine tubes", acquisition, noise, seed, progress, per_label=True
    )


def tissue_phantom(
    tissue: Tissue,
    labels: np.ndarray,
    label_names: tuple[str, ...],
    subject: str,
    acquisition: Acquisition,
    noise: Noise,
    seed: int,
    progress: Progress = no_progress,
    *,
    per_label: bool = False,
) -> Phantom:
    """Scan a batch that holds one tissue per labelled voxel or, if ``per_label``, per label."""
    mask = labels > 0
    which = labels[mask] - 1 if per_label else slice(None)
    z = acquisition.z_spectra(tissue, progress=progress).astype(np.float32)
    cest, truth = acquire(
        z[:, which],
        np.float32(S0_LEVEL) * mask,
        Geometry.unoriented(labels.shape),
        acquisition,
        noise,
        rng=np.random.default_rng([seed, 1]),
        notes=simulated_notes(subject),
    )
    t1_s, b0_ppm = (
        truth.unmask(np.broadcast_to(value, z.shape[1])[which].astype(float))
        for value in (tissue.observed_t1_s, tissue.b0_ppm)
    )
    return Phantom(cest, truth, mask, labels.astype(np.int32), label_names, t1_s, b0_ppm)


def _random_pools(
    labels: np.ndarray,
    acquisition: Acquisition,
    rng: np.random.Generator,
    fraction_scales: Sequence[float | np.ndarray],
) -> Tissue:
    """Water and one to four solutes from Radke's ranges, the same wherever ``labels`` agree."""

    def draw(low: float, high: float) -> np.ndarray:
        return rng.uniform(low, high, labels.max() + 1)[labels]

    offsets = acquisition.offsets_ppm.clip(-6, 6)
    solute_count = draw(0, _MOST_SOLUTES)
    solutes = tuple(
        Pool(
            shift_ppm=draw(offsets.min(), offsets.max()),
            fraction=(n <= solute_count) * scale * draw(200, 1800) / WATER_PROTONS_MM,
            exchange_per_s=draw(50, 2050),
            t2_s=draw(0.001, 0.021),
            t1_s=draw(0.5, 2.5),
        )
        for n, scale in enumerate(fraction_scales)
    )
    return Tissue(draw(0.5, 1.2), draw(0.06, 0.3), solutes)
