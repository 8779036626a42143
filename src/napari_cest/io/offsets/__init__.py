"""Saturation offsets, from wherever scanners and people keep them."""

from napari_cest.io.offsets.read import read_offsets
from napari_cest.io.offsets.sidecar import protocol_json, read_sidecar, write_offsets

__all__ = ["protocol_json", "read_offsets", "read_sidecar", "write_offsets"]
