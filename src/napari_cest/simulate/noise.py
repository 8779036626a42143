"""The noise of magnitude images."""

from dataclasses import dataclass

import numpy as np

from napari_cest.data.errors import CestError


def add_rician_noise(values: np.ndarray, sd: float, *, rng: np.random.Generator) -> np.ndarray:
    """The float32 magnitude of ``values`` after adding noise of ``sd`` to both channels."""
    noisy = np.array(values, np.float32)
    for frame in np.atleast_2d(noisy):  # one frame at a time keeps volumes lean
        real, imaginary = np.float32(sd) * rng.standard_normal((2, *frame.shape), np.float32)
        np.sqrt((frame + real) ** 2 + imaginary**2, out=frame)
    return noisy


@dataclass(frozen=True)
class Noise:
    """Rician noise, then Gaussian noise on the magnitude. Both SDs are fractions of S0.

    Kurmi et al. (2024) use both parts. Radke et al. (2023) add complex noise in k-space, which
    is the Rician part alone: an orthonormal transform leaves white noise white.
    """

    rician_sd: float
    gaussian_sd: float = 0.0

    def __post_init__(self) -> None:
        if not (0 <= self.rician_sd <= 1 and 0 <= self.gaussian_sd <= 1):
            raise CestError("Give a noise between 0 and 1, as a fraction of S0.")

    def add(self, values: np.ndarray, *, rng: np.random.Generator, s0: float = 1.0) -> np.ndarray:
        """A noisy float32 copy of ``values``, whose unsaturated level is ``s0``."""
        noisy = add_rician_noise(values, self.rician_sd * s0, rng=rng)
        if self.gaussian_sd:
            for frame in np.atleast_2d(noisy):
                frame += self.gaussian_sd * s0 * rng.standard_normal(frame.shape, np.float32)
        return noisy


KURMI_NOISE = Noise(0.01, 0.025)
"""The standard test of Kurmi et al."""
KURMI_RICIAN_SDS = (0.01, 0.02, 0.03, 0.04, 0.05)
RADKE_NOISE = Noise(0.05)
