"""DICOM: headers are read, grouped into series, stacked into volumes, and only then decoded."""

from napari_cest.io.dicom.reader import OWN_SCALE, read_dicom

__all__ = ["OWN_SCALE", "read_dicom"]
