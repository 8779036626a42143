"""DICOM: headers are read, grouped into series, stacked into volumes, and only then decoded."""

from napari_cest.io.dicom.reader import read_dicom

__all__ = ["read_dicom"]
