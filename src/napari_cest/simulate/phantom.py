"""What every phantom holds, and the steps that they share."""

from dataclasses import dataclass

import numpy as np

from napari_cest.data.acquisition import S0_PPM
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries, Note
from napari_cest.simulate.acquisition import Acquisition
from napari_cest.simulate.noise import Noise

S0_LEVEL = 1000.0
_MAX_VOXELS = 256 * 256 * 32
_MAX_VALUES = 100 * _MAX_VOXELS


@dataclass(frozen=True, eq=False)
class Phantom:
    """A simulated study. Arrays are (slice, y, x); maps are NaN outside ``mask``.

    Attributes
    ----------
    cest
        Noisy raw intensities in acquisition order, with S0 frames, as a scanner would give them.
    truth
        The Z-spectra of ``cest`` without noise, offsets ascending. They include the B0 shift.
    labels
        0 outside the mask. Label 1 is the first of ``label_names``.
    """

    cest: CestSeries
    truth: CestSeries
    mask: np.ndarray
    labels: np.ndarray
    label_names: tuple[str, ...]
    t1_s: np.ndarray
    b0_ppm: np.ndarray

    @property
    def noisy(self) -> CestSeries:
        """``cest`` as Z-spectra, with the offsets and the mask of ``truth``."""
        raw = self.cest.replace(mask=self.mask)
        spectra = raw.spectra()
        s0 = spectra[raw.offsets_ppm == S0_PPM].mean(axis=0)
        z = [spectra[raw.offsets_ppm == at].mean(axis=0) / s0 for at in self.truth.offsets_ppm]
        return self.truth.replace(values=raw.unmask(np.array(z)), s0=raw.unmask(s0[None], 0))


def check_request(
    size: int, slices: int, acquisition: Acquisition, seed: int, *, per_voxel: bool = False
) -> None:
    """Refuse a phantom that is too small to draw or too large to hold.

    One that is simulated ``per_voxel`` keeps a table of pools for each, so it must be smaller.
    """
    most = min(_MAX_VOXELS, _MAX_VALUES // len(acquisition.offsets_ppm)) // (4 if per_voxel else 1)
    if size < 16 or slices < 1 or size * size * slices > most:
        raise CestError(
            f"Cannot simulate {slices} slices of {size} × {size}. Choose a size of 16 or more, "
            f"at least one slice, and at most {most:,} voxels."
        )
    if seed < 0:
        raise CestError("Give a seed from 0.")


def simulated_notes(subject: str) -> tuple[Note, ...]:
    return (Note(f"Simulated data: {subject}, not a measurement."),)


def acquire(
    z: np.ndarray,
    s0: np.ndarray,
    geometry: Geometry,
    acquisition: Acquisition,
    noise: Noise,
    *,
    rng: np.random.Generator,
    notes: tuple[Note, ...],
    noisy_s0_frames: int = 0,
) -> tuple[CestSeries, CestSeries]:
    """The raw scan and the truth of ``z``, (offset, voxel), at the voxels where ``s0`` is not 0.

    S0 comes first and, if there are two, last. With no noisy frames there is one exact one.
    """
    mask = s0 > 0
    offsets = np.r_[S0_PPM, acquisition.offsets_ppm, [S0_PPM] * (noisy_s0_frames - 1)]
    clean = np.zeros((len(offsets), *geometry.shape), np.float32)
    clean[offsets == S0_PPM] = s0
    inside_s0 = s0[mask]
    for frame, z_frame in zip(clean[1:], z, strict=False):
        frame[mask] = abs(z_frame) * inside_s0  # a magnitude image hides an inverted Mz
    noisy = noise.add(clean, rng=rng, s0=S0_LEVEL)
    if not noisy_s0_frames:
        noisy[0] = s0
    ascending, first = np.unique(acquisition.offsets_ppm, return_index=True)
    truth = clean[first + 1]
    with np.errstate(invalid="ignore"):  # 0/0 leaves NaN outside the mask
        truth /= clean[0]
    protocol = acquisition.protocol
    return (
        CestSeries(noisy, offsets, geometry, protocol, notes=notes),
        CestSeries(truth, ascending, geometry, protocol, mask, clean[:1].copy(), True, notes),
    )
