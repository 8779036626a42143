"""The quantification methods on offer, and the one way to run them."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from napari_cest.data.names import without_names
from napari_cest.data.options import Options, public_options
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.registry import Registry
from napari_cest.data.series import CestSeries, Map
from napari_cest.quantify import asymmetry, difference, multipool, rex
from napari_cest.quantify.method import Fit, Measurement, Method, MethodResult

METHODS = Registry(
    Method,
    "napari_cest.methods",
    multipool.METHOD,
    rex.METHOD,
    asymmetry.METHOD,
    difference.METHOD,
)
STANDARD = "lorentzian", "rex", "mtrasym", "lorentzian-difference"
"""These run on every scan that supports them."""

_MAP_NAME = re.compile(r"[a-z][a-z0-9_]{0,60}")


@dataclass(frozen=True, eq=False)
class Applied:
    """A method's checked ``result``, and its ``sentence`` with the values that were used."""

    method: Method
    result: MethodResult
    sentence: str


def run_method(
    method: Method, data: Measurement, options: Options, *, progress: Progress = no_progress
) -> Applied:
    """Run ``method``, and refuse a result that the rest of the program could not trust."""
    protected = {name: _read_only(value) for name, value in vars(data).items() if name != "sample"}
    result = method.call(replace(data, **protected), options, progress, MethodResult)
    maps = {name: _checked(method, name, image, data.z) for name, image in result.maps.items()}
    if result.fit is not None:
        _check_fit(method, result.fit, data.z)
    try:
        sentence = method.sentence.format_map({**public_options(options), **result.chosen})
    except (KeyError, ValueError) as error:
        raise method.fault(f"cannot fill in its sentence ({error})") from None
    if method.citation:
        sentence = f"{sentence.removesuffix('.')} ({method.citation.removesuffix('.')})."
    return Applied(method, replace(result, maps=maps), sentence)


def _read_only(value: Any) -> Any:
    """Other methods, and the next run, use the same arrays."""
    if isinstance(value, tuple):
        return tuple(map(_read_only, value))
    if isinstance(value, CestSeries):
        return replace(value, values=_read_only(value.values), mask=_read_only(value.mask))
    if isinstance(value, Map):
        return replace(value, values=_read_only(value.values))
    return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value


def _checked(method: Method, name: str, image: Map, z: CestSeries) -> Map:
    """The map as float32 with NaN outside the mask or, if it is a flag, as bytes with 0 there."""
    if not _MAP_NAME.fullmatch(str(name)):
        raise method.fault(
            f"named a map {name!r}; use a letter, and then up to 60 of a-z, 0-9 and _"
        )
    values, has_value = np.ma.getdata(image.values), ~np.ma.getmaskarray(image.values)
    if values.shape != z.geometry.shape or values.dtype.kind not in "biuf":
        found = f"{values.dtype} of shape {values.shape}"
        raise method.fault(f"returned {name} as {found}, not as numbers of {z.geometry.shape}")
    texts = {text: without_names(getattr(image, text), {}) for text in ("label", "unit", "formula")}
    image = replace(image, **texts)  # type: ignore[arg-type]
    if image.role != "flag":
        values = np.where(z.inside & has_value & np.isfinite(values), values, np.nan)
        return replace(image, values=values.astype(np.float32, copy=False))
    values = np.where(z.inside & has_value, values, 0)
    if not (image.classes and np.isin(values, range(len(image.classes) + 1)).all()):
        raise method.fault(f"returned the flag {name} with values that its classes do not name")
    return replace(image, values=values.astype(np.uint8, copy=False))


def _check_fit(method: Method, fit: Fit, z: CestSeries) -> None:
    """Try it on the last voxel now, or it would fail under the cursor."""
    last = [int(z.inside.sum()) - 1]
    curves = fit.predict(z.offsets_ppm, last), *fit.split(z.offsets_ppm, last).values()
    if any(np.shape(curve) != (len(z.offsets_ppm), 1) for curve in curves):
        raise method.fault("returned a fit whose curves are not (offset, voxel)")
