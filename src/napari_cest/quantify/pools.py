"""Pool models: the presets, their files, and whether a list of offsets can determine them."""

import re
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import tomli_w
from pydantic import Field, model_validator

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options
from napari_cest.data.tomlfile import read_versioned_toml

FORMAT_VERSION = 1
MAX_POOLS = 12
BACKGROUND_POOLS = "water", "mt"
_POOL_LABELS = {"noe": "NOE", "noe16": "NOE(−1.6)", "mt": "MT"}
_BROAD_PPM = 10.0  # a line this wide is a background, not a peak
_BACKGROUND_REACH_PPM = 4.9
_OFFSETS_PER_PARAMETER = 1.5
_NARROWEST_WATER_PPM, _WEAKEST_WATER = 0.1, 0.02
_STRONGEST_UT = 2.5


class Bounded(NamedTuple):
    """A parameter's start and bounds. Equal bounds hold it fixed."""

    start: float
    lower: float
    upper: float


def _check_order(name: str, value: Bounded) -> None:
    if not value.lower <= value.start <= value.upper:
        raise ValueError(
            f"the {name} starts at {value.start:g}, outside its bounds {value.lower:g} to "
            f"{value.upper:g}; give start, lower, upper"
        )


class Pool(Options):
    """One Lorentzian line. The width is the full width at half maximum."""

    name: str
    amplitude: Bounded
    centre_ppm: Bounded
    width_ppm: Bounded

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not re.fullmatch("[a-z][a-z0-9_]{0,30}", self.name):  # it becomes part of file names
            raise ValueError("name a pool with a small letter, and then up to 30 of a-z, 0-9 and _")
        for name in ("amplitude", "centre_ppm", "width_ppm"):
            _check_order(f"{self.name} {name}", getattr(self, name))
        if self.width_ppm.lower <= 0:
            raise ValueError(f"the {self.name} width must stay above 0; use 0.001 for no limit")
        return self

    @property
    def parameters(self) -> tuple[Bounded, Bounded, Bounded]:
        return self.amplitude, self.centre_ppm, self.width_ppm

    @property
    def is_solute(self) -> bool:
        """Not water or MT, by whichever name: their lines are broad beside their offset."""
        is_apart = abs(self.centre_ppm.start) > self.width_ppm.start / 4
        return is_apart and self.name not in BACKGROUND_POOLS


class PoolModel(Options):
    """Z = baseline − the sum of the pools. Each parameter is (start, lower, upper).

    Examples
    --------
    >>> water = {"amplitude": (0.9, 0, 1), "centre_ppm": (0, -1, 1), "width_ppm": (1.4, 0.3, 9)}
    >>> nc.PoolModel(pools=[{"name": "water", **water}]).names
    ['water']
    """

    name: str = "custom"
    baseline: Bounded = Bounded(1, 1, 1)
    pools: tuple[Pool, ...] = Field(min_length=1, max_length=MAX_POOLS)

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_order("baseline", self.baseline)
        if len(set(self.names)) < len(self.names):
            raise ValueError("two pools share a name; rename one")
        return self

    @property
    def names(self) -> list[str]:
        return [pool.name for pool in self.pools]

    @property
    def table(self) -> np.ndarray:
        """Rows of starts, lower and upper bounds, in the solver's order of parameters."""
        parameters = [value for pool in self.pools for value in pool.parameters]
        return np.array([*parameters, self.baseline], float).T

    def to_toml(self) -> str:
        return tomli_w.dumps({"format_version": FORMAT_VERSION, **self.model_dump(mode="json")})

    def why_undetermined(self, offsets_ppm: np.ndarray) -> str | None:
        """Why these offsets cannot determine the model, or ``None`` if they can."""
        _, lower, upper = self.table
        free = int((lower < upper).sum())
        needed = int(np.ceil(_OFFSETS_PER_PARAMETER * free))
        if len(offsets_ppm) < needed:
            return f"its {free} parameters need {needed} offsets, and there are {len(offsets_ppm)}"
        reasons = (_why_unsampled(pool, offsets_ppm) for pool in self.pools)
        return next((reason for reason in reasons if reason), None)


def _why_unsampled(pool: Pool, offsets_ppm: np.ndarray) -> str | None:
    centre, width = pool.centre_ppm.start, pool.width_ppm.start
    if width >= _BROAD_PPM:
        if np.abs(offsets_ppm).max() < _BACKGROUND_REACH_PPM:
            return f"the broad {pool.name} pool needs offsets out to 5 ppm or more"
        return None
    distances = offsets_ppm - centre
    free = sum(value.lower < value.upper for value in pool.parameters)
    if (np.abs(distances) < 1.01).sum() < free or np.abs(distances).min() > 0.6:
        return f"too few offsets lie within 1 ppm of the {pool.name} pool at {centre:g} ppm"
    flank = min(width / 2, 1.0)
    if min(distances.max(), -distances.min()) < flank - 0.01:
        return (
            f"the {pool.name} pool needs offsets on both flanks, from {centre - flank:g} to "
            f"{centre + flank:g} ppm"
        )
    return None


def _preset(name: str, baseline: tuple[float, ...] = (1, 1, 1), **pools: tuple) -> PoolModel:
    lines = [
        {"name": pool, "amplitude": amplitude, "centre_ppm": centre, "width_ppm": width}
        for pool, (amplitude, centre, width) in pools.items()
    ]
    return PoolModel.parse({"name": name, "baseline": baseline, "pools": lines})


_WATER = (0.9, 0.02, 1), (0, -1, 1), (1.4, 0.3, 10)
_AMIDE = (0.025, 0, 0.2), (3.5, 3, 4), (0.5, 0.4, 3)
PRESETS = {
    model.name: model
    for model in (
        _preset(
            "six-pool",
            water=_WATER,
            amide=_AMIDE,
            guanidine=((0.01, 0, 0.2), (2, 1, 3), (1.5, 0.5, 5)),
            noe16=((0.001, 0, 0.2), (-1.5, -2, -1), (1, 0.001, 1.5)),
            noe=((0.02, 0, 1), (-3.5, -4.5, -2.5), (3, 1, 5)),
            mt=((0.1, 0, 1), (0, -4, 4), (25, 10, 100)),
        ),
        _preset(
            "five-pool",
            baseline=(1, 0.5, 1),
            water=_WATER,
            amide=_AMIDE,
            amine=((0.01, 0, 0.2), (2.2, 1, 2.5), (1.5, 1, 3.5)),
            noe=((0.02, 0, 0.4), (-3.5, -4.5, -2), (3, 1, 5)),
            mt=((0.1, 0, 1), (-2, -4, -2), (25, 10, 100)),
        ),
        _preset(
            "four-pool",
            water=((0.9, 0.4, 1), (0, -2, 2), (2.3, 1, 6)),
            amide=((0.01, 0, 0.25), (3.5, 3.5, 3.5), (2, 1, 12.5)),
            noe=((0.01, 0, 0.25), (-3.5, -3.5, -3.5), (4, 2, 15)),
            mt=((0.1, 0.001, 0.35), (-2.5, -2.5, -2.5), (60, 30, 150)),
        ),
    )
}


def pool_label(name: str) -> str:
    return _POOL_LABELS.get(name, name.capitalize())


def pool_model(model: str | Path | PoolModel, *, field_t: float | None = None) -> PoolModel:
    """A preset by name, or the model in a pool file."""
    if isinstance(model, PoolModel):
        return model
    if model == "six-pool" and field_t is not None and field_t > 6:
        # The water line is narrower in ppm at 7 T and above.
        water, *others = PRESETS["six-pool"].pools
        narrow = water.replace(width_ppm=water.width_ppm._replace(lower=_NARROWEST_WATER_PPM))
        return PRESETS["six-pool"].replace(pools=(narrow, *others))
    if str(model) in PRESETS:
        return PRESETS[str(model)]
    if not Path(model).is_file():
        raise CestError(
            f"There is no model “{model}”. Choose {', '.join(PRESETS)}, none, or a pool file."
        )
    settings = read_versioned_toml(Path(model), kind="pool file", version=FORMAT_VERSION)
    return PoolModel.parse(settings, source=f"“{model}”")


def with_free_water(model: PoolModel) -> PoolModel:
    """A preset whose water line may be as narrow and as weak as the data make it."""
    water, *solutes = model.pools
    free = water.replace(
        amplitude=water.amplitude._replace(lower=_WEAKEST_WATER),
        width_ppm=water.width_ppm._replace(lower=_NARROWEST_WATER_PPM),
    )
    return model.replace(pools=(free, *solutes))


def why_merged(b1_ut: float | None) -> str | None:
    """Why Lorentzians cannot separate the pools at this power, or ``None`` if they can."""
    if b1_ut is None or b1_ut <= _STRONGEST_UT:
        return None
    return f"at {b1_ut:.2g} µT the pools' lines merge, and Lorentzians cannot tell them apart"
