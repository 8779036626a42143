"""Simulated spectra on a dense grid, from which batches take any offsets and B0 shifts."""

from dataclasses import replace

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from torch.nn.functional import grid_sample

from napari_cest.data.acquisition import ALWAYS_S0_PPM
from napari_cest.data.progress import Progress, no_progress
from napari_cest.networks.conditions import Conditions, Range
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.physics.tissue import MtModel, Pool, Tissue
from napari_cest.simulate.tissues import RAT_BRAIN, random_rat_brain, rat_brain

GROUP_SIZE = 16
"""Tissues of one kind that share a protocol and a B1 error, and so may share an image."""

_KNEE_PPM = 1.5  # the grid is even in asinh(offset / knee): fine at water, coarse far out
_STEP = 0.035
_UPSAMPLING = 4  # by a spline, so that linear interpolation is then exact enough
_B0_MARGIN_PPM = 2.0
_FAT = Tissue(0.35, 0.008, b0_ppm=-3.45)
_MT_T2_S: dict[MtModel, Range] = {"lorentzian": (1.5e-5, 1e-4), "super-lorentzian": (6e-6, 2e-5)}


class Library:
    """``spectra`` is (group, tissue, grid point), on the training's device."""

    def __init__(
        self,
        conditions: Conditions,
        groups: int,
        *,
        seed: int,
        device: torch.device,
        progress: Progress = no_progress,
    ) -> None:
        reach_ppm = np.abs(conditions.offsets_ppm or ALWAYS_S0_PPM).max() + _B0_MARGIN_PPM
        self._reach = float(np.arcsinh(reach_ppm / _KNEE_PPM))
        grid = np.linspace(-1, 1, 2 * round(self._reach / _STEP) + 1)
        fine = np.linspace(-1, 1, _UPSAMPLING * (len(grid) - 1) + 1)
        spline = CubicSpline(grid, np.eye(len(grid)))(fine)
        offsets_ppm = _KNEE_PPM * np.sinh(self._reach * grid)
        rng = np.random.default_rng(seed)
        coarse = []
        for group in range(groups):
            coarse.append(_simulate_group(group, conditions, offsets_ppm, rng).T)
            progress((group + 1) / groups)
        self.spectra = on_device(np.array(coarse), device) @ on_device(spline.T, device)
        self.conditions, self.device = conditions, device
        listed = conditions.offsets_ppm
        self.offsets_ppm = None if listed is None else on_device(np.array(listed), device)

    def draw(self, batch: int, tissues: int, *, brain_only: bool = False) -> torch.Tensor:
        """(batch, tissue, grid point): for each item, tissues of one group."""
        spectra = self.spectra[::5] if brain_only else self.spectra
        group = torch.randint(len(spectra), (batch, 1), device=self.device)
        return spectra[group, torch.randint(GROUP_SIZE, (batch, tissues), device=self.device)]

    def sample(self, spectra: torch.Tensor, offsets_ppm: torch.Tensor) -> torch.Tensor:
        """What ``draw`` gave, at offsets (batch, ...), as (batch, tissue, ...)."""
        x = (torch.asinh(offsets_ppm / _KNEE_PPM) / self._reach).flatten(1)[:, None]
        at = torch.stack([x, torch.zeros_like(x)], dim=-1)
        # MPS has no border padding, so the positions are clamped instead.
        values = grid_sample(spectra[:, :, None], at.clamp(-1, 1), align_corners=True)
        return values.reshape(*spectra.shape[:2], *offsets_ppm.shape[1:])


def on_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, np.float32)).to(device)


def _simulate_group(
    group: int, conditions: Conditions, offsets_ppm: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(offset, tissue). Of five groups, one is rat brain, two other tissue, two solutions."""
    mhz, b1_ut, tsat_s = (
        float(_log_uniform(rng, span, 1)[0])
        for span in (conditions.mhz, conditions.b1_ut, conditions.tsat_s)
    )
    is_brain = group % 5 == 0
    if is_brain:
        tissue = random_rat_brain(GROUP_SIZE, seed=int(rng.integers(2**63)))
    elif group % 5 in (1, 3):
        tissue = _any_tissue(rng)
    else:
        tissue = _solutions(rng, (3e-4 if group % 5 == 4 else 2e-3, 2e-2))
    # Nutation that outlasts the pulse rings faster than the grid can follow.
    tissue = replace(tissue, t2_s=np.minimum(tissue.t2_s, tsat_s / 3))
    b1_ut *= np.exp(rng.normal(0, 0.04 if is_brain else 0.2))
    z = z_spectra(tissue, offsets_ppm, mhz=mhz, b1_ut=b1_ut, tsat_s=tsat_s)
    if not is_brain:
        fat = z_spectra(_FAT, offsets_ppm, mhz=mhz, b1_ut=b1_ut / 3, tsat_s=tsat_s)
        z[:, 0] += rng.uniform(-0.2, 1) * (fat - z[:, 0])  # below 0, its phase opposes water's
    return np.abs(z)


def _any_tissue(rng: np.random.Generator) -> Tissue:
    """From muscle to fluid: rat brain's pools scaled widely, any MT, and at times an agent."""

    def spread(sd: float) -> np.ndarray:
        return np.exp(rng.normal(0, sd) + rng.normal(0, sd, GROUP_SIZE))

    varied = {name: typical * spread(0.4) for name, (typical, _, _) in RAT_BRAIN.items()}
    varied |= {"t1_s": 1.6 * spread(0.25), "t2_s": 0.055 * spread(0.45)}
    tissue = rat_brain(**varied)
    solutes = [
        replace(pool, shift_ppm=pool.shift_ppm + rng.normal(0, 0.12)) for pool in tissue.solutes
    ]
    mt_model = list(_MT_T2_S)[rng.integers(len(_MT_T2_S))]
    mt_t2_s = _log_uniform(rng, _MT_T2_S[mt_model], 1) * spread(0.1)
    mt = Pool(rng.uniform(-2.8, 0), varied["mt_fraction"], 35 * spread(0.2), mt_t2_s)
    agent = _random_pool(rng, (1e-4, 2e-3), present=0.3)
    return replace(tissue, solutes=(*solutes, agent), mt=mt, mt_model=mt_model)


def _solutions(rng: np.random.Generator, fraction: Range) -> Tissue:
    """Water without MT, and up to four solutes."""
    pools = tuple(_random_pool(rng, fraction, present=0.6) for _ in range(4))
    return Tissue(_log_uniform(rng, (0.5, 3.5)), _log_uniform(rng, (0.04, 1.5)), pools)


def _random_pool(rng: np.random.Generator, fraction: Range, *, present: float) -> Pool:
    return Pool(
        shift_ppm=rng.uniform(-5.5, 7, GROUP_SIZE),
        fraction=_log_uniform(rng, fraction) * (rng.random(GROUP_SIZE) < present),
        exchange_per_s=_log_uniform(rng, (40, 6000)),
        t2_s=_log_uniform(rng, (0.001, 0.02)),
    )


def _log_uniform(rng: np.random.Generator, span: Range, count: int = GROUP_SIZE) -> np.ndarray:
    return np.exp(rng.uniform(np.log(span[0]), np.log(span[1]), count))
