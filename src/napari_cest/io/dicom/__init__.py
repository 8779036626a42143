"""DICOM: headers are read, grouped into series, stacked into volumes, and only then decoded."""
