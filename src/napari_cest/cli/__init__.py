"""The commands."""

from napari_cest.cli.app import main

__all__ = ["main"]
