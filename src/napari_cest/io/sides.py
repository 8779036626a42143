"""Saying what an image's right and left rest on."""

from napari_cest.data.series import Note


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
