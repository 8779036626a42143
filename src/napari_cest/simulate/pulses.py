"""Pulse trains, under the name that the manual gives them."""

from napari_cest.physics.pulses import PulseTrain as PulseTrain
