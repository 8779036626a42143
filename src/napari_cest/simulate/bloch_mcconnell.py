"""The simulator, under the name that the manual gives it."""

from napari_cest.physics.bloch_mcconnell import z_spectra as z_spectra
