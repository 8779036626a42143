"""Simulated rats that differ from each other, with a known change in their tumours."""

from dataclasses import dataclass, replace

import numpy as np

from napari_cest.data.series import CestSeries
from napari_cest.physics.tissue import Tissue
from napari_cest.simulate.acquisition import KURMI_ACQUISITION
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.phantom import S0_LEVEL, acquire, check_request, simulated_notes
from napari_cest.simulate.rat_anatomy import (
    PROTON_DENSITY,
    TISSUE_NAMES,
    coronal_grid,
    draw_brain,
    rat_tissues,
)

NOE_DROP = 0.25
"""The tumour's loss of NOE(−3.5) protons. Its amide is unchanged."""
_T1_RISE, _DENSITY_RISE = 0.15, 0.15
_BETWEEN_RATS_SD, _BETWEEN_SIDES_SD = 0.08, 0.04
_AMIDE, _NOE = 0, 4  # among the solutes


@dataclass(frozen=True, eq=False)
class Rat:
    """``rois`` label the tumour 1 and its mirror image 2."""

    cest: CestSeries
    t1_s: np.ndarray
    rois: np.ndarray


def simulate_rat(seed: int, *, effect: float = 1.0, size: int = 64, noise: float = 0.01) -> Rat:
    """A rat brain at 4.7 T. With an ``effect`` of 0, its two sides differ only by chance.

    Amide and NOE vary by 8 % between rats, and by 4 % between the regions of one rat.
    """
    check_request(size, 1, KURMI_ACQUISITION, seed)
    rng, geometry = np.random.default_rng(seed), coronal_grid(size, 1)
    brain, shares = draw_brain(geometry)
    lesion = shares[TISSUE_NAMES.index("rim")] + shares[TISSUE_NAMES.index("core")]
    lesion = np.roll(lesion, round(rng.uniform(-0.04, 0.04) * size), axis=1)
    shares[..., : size // 2] = shares[..., : -(size // 2) - 1 : -1]  # healthy on both sides
    mask = brain > 0.5
    own = 1 + _BETWEEN_RATS_SD * rng.standard_normal(2)
    tumour, opposite = own * (1 + _BETWEEN_SIDES_SD * rng.standard_normal((2, 2)))
    parts = (
        (lesion, _scaled(tumour[0], tumour[1] * (1 - effect * NOE_DROP), 1 + effect * _T1_RISE)),
        (lesion[..., ::-1], _scaled(*opposite)),
        (1 - lesion - lesion[..., ::-1], _scaled(*own)),
    )
    z, r1 = 0, 0
    for cover, tissues in parts:
        weights = (shares * cover)[:, mask]
        z = z + KURMI_ACQUISITION.z_spectra(tissues) @ weights
        r1 = r1 + 1 / np.asarray(tissues.observed_t1_s) @ weights
    density = np.tensordot(PROTON_DENSITY / PROTON_DENSITY[0], shares, 1)
    s0 = S0_LEVEL * density * (1 + effect * _DENSITY_RISE * lesion) * mask
    notes = simulated_notes("a rat brain with a tumour")
    scan = geometry, KURMI_ACQUISITION, Noise(noise)
    cest, _ = acquire(np.asarray(z), s0, *scan, rng=rng, notes=notes, noisy_s0_frames=2)
    t1_s = np.full(geometry.shape, np.nan, np.float32)
    t1_s[mask] = 1 / r1
    inside = mask & (lesion > 0.5)
    return Rat(cest, t1_s, np.select([inside, inside[..., ::-1]], [1, 2]).astype(np.uint8))


def _scaled(amide: float, noe: float, t1: float = 1.0) -> Tissue:
    tissues = rat_tissues()
    solutes = list(tissues.solutes)
    for index, factor in ((_AMIDE, amide), (_NOE, noe)):
        solutes[index] = replace(solutes[index], fraction=solutes[index].fraction * factor)
    return replace(tissues, solutes=tuple(solutes), t1_s=tissues.t1_s * t1)
