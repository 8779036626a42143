"""Turning a Siemens or GE flip-angle map into relative B1."""

import numpy as np

from napari_cest.data.errors import CestError

_STORED_PER_DEGREE = 10
_PLAUSIBLE_PERCENT = (25, 200)


def relative_b1_percent(stored: np.ndarray, nominal_degrees: float, name: str) -> np.ndarray:
    """The flip angle that was reached, in percent of the nominal one.

    Some sequences state the angle of their readout, or scale the map otherwise. The result is
    then several times off, and is refused.
    """
    measured = stored[stored > 0]
    if nominal_degrees > 0 and measured.size:
        to_percent = 100 / _STORED_PER_DEGREE / nominal_degrees
        lowest, highest = _PLAUSIBLE_PERCENT
        if lowest < np.median(measured) * to_percent < highest:
            return stored * np.float32(to_percent)
    raise CestError(
        f"{name} is a flip-angle map whose values do not fit the {nominal_degrees:g}° in its "
        "header. Divide it by the value that stands for the nominal angle, and give it as NIfTI."
    )
