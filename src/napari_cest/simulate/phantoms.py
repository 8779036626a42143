"""The tumour sample: a simulated rat brain with everything that a study needs."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from napari_cest.data.acquisition import Protocol
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.scan import Scan
from napari_cest.data.series import CestSeries
from napari_cest.simulate.acquisition import KURMI_ACQUISITION, Acquisition
from napari_cest.simulate.noise import Noise, add_rician_noise
from napari_cest.simulate.phantom import S0_LEVEL, Phantom, acquire, check_request, simulated_notes
from napari_cest.simulate.rat_anatomy import (
    PROTON_DENSITY,
    TISSUE_NAMES,
    centred_mm,
    coronal_grid,
    draw_brain,
    rat_tissues,
)
from napari_cest.simulate.tissues import RAT_MHZ, RAT_TSAT_S

_WASSR = Acquisition(np.linspace(-1, 1, 33), RAT_MHZ, 0.2, RAT_TSAT_S)
_B0_STEP_PPM = 1 / 128
_ECHO_TIME_S = 0.09
_NOTES = simulated_notes("a rat brain with a tumour")


@dataclass(frozen=True, eq=False)
class TumourPhantom(Phantom):
    """A phantom with a raw WASSR scan, and a T2-weighted ``anatomy`` on a finer grid.

    Its voxels mix tissues; ``labels`` name the largest share.
    """

    wassr: CestSeries
    tumour: np.ndarray
    anatomy: Scan


def tumour_phantom(
    *,
    size: int = 64,
    slices: int = 1,
    noise: float | Noise = 0.01,
    seed: int = 0,
    acquisition: Acquisition = KURMI_ACQUISITION,
    progress: Progress = no_progress,
) -> TumourPhantom:
    """A coronal rat brain with a tumour in its right hemisphere, by default at 4.7 T.

    Parameters
    ----------
    size, slices
        The grid is (slices, size, size).
    noise, seed
        The Rician SD as a fraction of grey matter's S0. The seed changes only the noise.
    acquisition
        The offsets and the saturation, as a ``napari_cest.simulate.acquisition.Acquisition``.

    Returns
    -------
    TumourPhantom
        The raw scans, with the true Z-spectra, T1 in seconds and B0 in ppm.

    Examples
    --------
    >>> nc.tumour_phantom(size=32, noise=0.02).noisy.values.shape
    (89, 1, 32, 32)
    """
    check_request(size, slices, acquisition, seed)
    model = noise if isinstance(noise, Noise) else Noise(noise)
    rng = np.random.default_rng(seed)
    geometry = coronal_grid(size, slices)
    brain, shares = draw_brain(geometry)
    mask = brain > 0.5
    b0_ppm = _b0_ppm(geometry)
    s0 = S0_LEVEL * np.tensordot(PROTON_DENSITY / PROTON_DENSITY[0], shares, 1) * mask

    def scan(
        protocol: Acquisition, s0_frames: int, progress: Progress
    ) -> tuple[CestSeries, CestSeries]:
        z = _mixed_spectra(shares[:, mask], b0_ppm[mask], protocol, progress)
        return acquire(
            z, s0, geometry, protocol, model, rng=rng, notes=_NOTES, noisy_s0_frames=s0_frames
        )

    cest, truth = scan(acquisition, 2, progress)
    wassr, _ = scan(replace(_WASSR, mhz=acquisition.mhz), 1, no_progress)
    t1_s = 1 / np.tensordot(1 / np.asarray(rat_tissues().observed_t1_s), shares, 1)
    tumour_share = shares[TISSUE_NAMES.index("rim")] + shares[TISSUE_NAMES.index("core")]
    fine = coronal_grid(max(size * 3 // 2, 192), slices)
    return TumourPhantom(
        cest=cest,
        truth=truth,
        mask=mask,
        labels=((shares.argmax(axis=0) + 1) * mask).astype(np.int32),
        label_names=TISSUE_NAMES,
        t1_s=np.where(mask, t1_s, np.nan).astype(np.float32),
        b0_ppm=np.where(mask, b0_ppm, np.nan).astype(np.float32),
        wassr=wassr,
        tumour=mask & (tumour_share > 0.5),
        anatomy=_t2_weighted(fine, acquisition.mhz, model.rician_sd, rng),
    )


def _b0_ppm(geometry: Geometry) -> np.ndarray:
    """An imperfect shim, and the pull of the ear canals below the brain."""
    depth, down, left = centred_mm(geometry)
    ears = np.exp(-((np.abs(left) - 6) ** 2 + (down - 4) ** 2) / 12)
    return 0.013 * left + 0.010 * down + 0.006 * depth - 0.002 * down**2 + 0.12 * ears


def _mixed_spectra(
    shares: np.ndarray, b0_ppm: np.ndarray, acquisition: Acquisition, progress: Progress
) -> np.ndarray:
    """(offset, voxel): the pure tissues' spectra, mixed and interpolated between B0 shifts."""
    steps, beyond = np.divmod(b0_ppm / _B0_STEP_PPM, 1)
    shifts_ppm = np.arange(steps.min(), steps.max() + 2)[:, None] * _B0_STEP_PPM
    tissues = rat_tissues(acquisition.mhz)
    shifted = replace(tissues, b0_ppm=tissues.b0_ppm + shifts_ppm)
    pure = acquisition.z_spectra(shifted, progress=progress)
    table = np.ascontiguousarray(pure.reshape(len(pure), -1).T, np.float32)
    weights = np.r_[shares * (1 - beyond), shares * beyond].T
    rows = (steps - steps.min()).astype(int)[:, None] * len(shares) + np.arange(weights.shape[1])
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    mixing = csr_array((weights.ravel(), rows.ravel(), starts), (len(weights), len(table)))
    return (mixing @ table).T


def _t2_weighted(geometry: Geometry, mhz: float, noise: float, rng: np.random.Generator) -> Scan:
    brain, shares = draw_brain(geometry)
    signal = PROTON_DENSITY * np.exp(-_ECHO_TIME_S / np.asarray(rat_tissues().t2_s))
    image = S0_LEVEL * brain * np.tensordot(signal / signal[0], shares, 1)
    frames = add_rician_noise(image[None], 2 * noise * S0_LEVEL, rng=rng)
    return Scan(frames, geometry, Protocol(mhz), notes=_NOTES)
