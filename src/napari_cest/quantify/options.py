"""The options of the standard methods, which have flags of their own. They load no numba."""

import re
from typing import Any

from pydantic import field_validator

from napari_cest.data.options import Options, option
from napari_cest.quantify.pools import PoolModel

_NUMBER = r"\d*[.,]?\d+"


class LorentzianOptions(Options):
    model: str | PoolModel = option(
        "auto",
        "Pools",
        "six-pool, five-pool, four-pool, a pool file, or none. auto chooses by how they fit.",
        file="text",
    )


class AsymmetryOptions(Options):
    asym_ppm: str = option(
        "3.5", "MTRasym at", "An offset like 3.5, or a window like 3:4.", unit="ppm"
    )
    fluid_suppression: bool = option(
        False,
        "Fluid-suppressed APTw",
        "Add an APTw map in which fluid is dark. It is calibrated for 3 T and 2 µT.",
    )

    @field_validator("asym_ppm", mode="before")
    @classmethod
    def _offset_or_window(cls, given: Any) -> str:
        text = ":".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        ends = re.fullmatch(rf"\s*\+?({_NUMBER})\s*(?:[:–-]\s*({_NUMBER}))?\s*(?:ppm)?\s*", text)
        numbers = [end.replace(",", ".") for end in ends.groups() if end] if ends else []
        if not numbers or not all(0 < float(number) <= 100 for number in numbers):
            raise ValueError("give a positive offset like 3.5, or a window like 3:4")
        return ":".join(numbers)

    @property
    def asym_window_ppm(self) -> tuple[float, float]:
        ends = [float(end) for end in self.asym_ppm.split(":")]
        return min(ends), max(ends)
