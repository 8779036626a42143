"""An image's axes in the subject, and what its right and left rest on."""

import numpy as np

from napari_cest.data.series import Note

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""From the axes of DICOM and Bruker to those of NIfTI. It is its own inverse."""


def is_valid_affine(affine: np.ndarray) -> bool:
    """Whether it is finite, and its voxels have a volume."""
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def position_notes(position: str) -> list[Note]:
    """A note that names the subject's ``position``, if the header states one.

    Scanners turn their axes by the position that the operator entered. An animal that lies
    prone and was entered as supine has its right and left swapped, and no header shows it.
    """
    if not position:
        return []
    text = (
        f"R and L follow the position entered at the scanner: {position}. "
        "If the subject lay the other way up, swap them (swap_sides)."
    )
    return [Note(text)]
