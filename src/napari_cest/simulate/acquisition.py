"""The protocol of a simulated scan."""

from dataclasses import dataclass

import numpy as np

from napari_cest.data.acquisition import MHZ_PER_TESLA, S0_PPM, Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.physics.pulses import CONTINUOUS, PulseTrain
from napari_cest.physics.tissue import Tissue
from napari_cest.simulate.tissues import RAT_B1_UT, RAT_MHZ, RAT_OFFSETS_PPM, RAT_TSAT_S

_MAX_OFFSETS = 1000


@dataclass(frozen=True, eq=False)
class Acquisition:
    """Saturation at ``offsets_ppm``, in that order. The list holds no S0 frame."""

    offsets_ppm: np.ndarray
    mhz: float
    b1_ut: float
    tsat_s: float
    pulses: PulseTrain = CONTINUOUS

    def __post_init__(self) -> None:
        offsets = np.asarray(self.offsets_ppm, float)
        object.__setattr__(self, "offsets_ppm", offsets)
        fits = offsets.ndim == 1 and 0 < len(offsets) <= _MAX_OFFSETS
        if not (fits and (abs(offsets) < abs(S0_PPM)).all()):
            raise CestError(
                f"Give 1 to {_MAX_OFFSETS} offsets inside ±{abs(S0_PPM):g} ppm. "
                "Leave out S0 frames: the phantom adds its own."
            )

    @property
    def protocol(self) -> Protocol:
        return Protocol(self.mhz, self.b1_ut, self.tsat_s, self.pulses.count)

    def z_spectra(self, tissue: Tissue, *, progress: Progress = no_progress) -> np.ndarray:
        """The noise-free spectra of ``tissue``, (offset, *batch)."""
        return z_spectra(
            tissue,
            self.offsets_ppm,
            mhz=self.mhz,
            b1_ut=self.b1_ut,
            tsat_s=self.tsat_s,
            pulses=self.pulses,
            progress=progress,
        )


KURMI_ACQUISITION = Acquisition(RAT_OFFSETS_PPM, RAT_MHZ, RAT_B1_UT, RAT_TSAT_S)
RADKE_ACQUISITION = Acquisition(
    np.linspace(-4, 4, 41),
    3 * MHZ_PER_TESLA,
    1.0,
    1.45,
    PulseTrain(15, 0.5, "gaussian", spoiled=True),
)
"""41 offsets at 3 T after pulses of 50 ms, from within the ranges of Radke et al. (2023)."""
