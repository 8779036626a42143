"""Load the kernels before the first scan needs them."""

import subprocess
import sys
from collections.abc import Callable
from threading import get_ident

import numpy as np

from napari_cest.correct.b0 import b0_from_spectra, correct_b0
from napari_cest.data.compiling import when_compiling
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries
from napari_cest.quantify.difference import lorentzian_difference
from napari_cest.quantify.lorentzian import fit_lorentzian


class _NotCompiled(Exception):
    pass


def load_kernels(on_compiling: Callable[[], None]) -> None:
    """Load them from numba's cache. What is missing there is compiled in another process.

    The compiler holds the GIL, so in this process it would stall the window.
    """
    own_thread = get_ident()

    def refuse() -> None:
        if get_ident() == own_thread:
            raise _NotCompiled

    try:
        with when_compiling(refuse):
            _use_kernels()
    except _NotCompiled:
        on_compiling()
        subprocess.run([sys.executable, "-m", __name__], check=False)
        _use_kernels()


def _use_kernels() -> None:
    """One voxel, so that no stage starts threads."""
    offsets_ppm = np.linspace(-9, 9, 73)
    values = (1 - 0.9 / (1 + offsets_ppm**2)).astype(np.float32).reshape(-1, 1, 1, 1)
    z = CestSeries(values, offsets_ppm, Geometry.unoriented((1, 1, 1)), normalized=True)
    z = correct_b0(z, b0_from_spectra(z))
    for model in "four-pool", "five-pool", "six-pool":  # each compiles to its own code
        fit_lorentzian(z, model)
    lorentzian_difference(z)


if __name__ == "__main__":
    _use_kernels()
