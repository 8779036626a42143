"""What a study keeps of each scan: a few numbers, never its images."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from napari_cest.data.names import without_names
from napari_cest.data.options import public_options
from napari_cest.data.series import MapKind, Note
from napari_cest.pipeline.analysis import Analysis
from napari_cest.pipeline.quantification import chosen_methods
from napari_cest.pipeline.regions import Regions
from napari_cest.quantify.registry import STANDARD
from napari_cest.quantify.rex import mtr_rex
from napari_cest.roi.statistics import RoiStats, roi_name

FORMAT_VERSION = 1
_POOL_OFFSETS_PPM = {"amide": np.arange(2, 5.01, 0.125), "noe": np.arange(-5, -1.99, 0.125)}


class _Plain(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class Curve(_Plain):
    """A region's mean spectrum. ``kind`` is ``z``, or like ``amide_arex`` or ``noe_mtrrex``."""

    kind: str
    roi: str
    offsets_ppm: list[float]
    values: list[float]


class Record(_Plain):
    """One scan's results.

    Attributes
    ----------
    settings_key, checksums, files_key
        Say whether it is still up to date: they stand for its settings, inputs and results.
    data_key
        The same for scans with the same frames, whatever their files are called or state.
    stats
        By denoiser. The recipe's comes first, under an empty name.
    sentences
        Of the quantification methods, for the methods paragraph.
    was_divided
        Whether the frames were divided by S0 here, or came normalised.
    protocol
        What should be the same for scans that are compared.
    quality
        Each step's one-line result.
    """

    format_version: int = FORMAT_VERSION
    settings_key: str
    checksums: dict[str, str]
    files_key: str = ""
    data_key: str = ""
    stats: dict[str, list[RoiStats]]
    titles: dict[str, str]
    formulas: dict[str, str]
    kinds: dict[str, MapKind] = {}
    sentences: list[str] = []
    was_divided: bool = True
    curves: list[Curve]
    protocol: dict[str, Any]
    quality: dict[str, str]
    failed_fraction: float
    notes: list[Note]

    def without_names(self, roles: Mapping[str, str]) -> Self:
        """A copy for exports."""
        texts = {
            field: {key: without_names(text, roles) for key, text in getattr(self, field).items()}
            for field in ("titles", "formulas", "quality")
        }
        notes = [replace(note, text=without_names(note.text, roles)) for note in self.notes]
        sentences = [without_names(text, roles) for text in self.sentences]
        return self.model_copy(update={**texts, "notes": notes, "sentences": sentences})


def protocol_of(analysis: Analysis) -> dict[str, Any]:
    z, fit, recipe = analysis.z, analysis.quantified.fit, analysis.recipe
    return {
        "offsets": z.offsets_ppm.tolist(),
        "field (T)": z.protocol.field_t,
        "B1 (µT)": z.protocol.b1_ut,
        "saturation time (s)": z.protocol.tsat_s,
        "pulses": z.protocol.pulse_count,
        "duty cycle": z.protocol.duty_cycle,
        "pulse shape": z.protocol.pulse_shape,
        "recovery (s)": z.protocol.recovery_s,
        "voxel size (mm)": sorted(z.geometry.voxel_mm),
        "B0 source": analysis.fields.source,
        "denoiser": recipe.denoise,
        "model": fit.model.name if fit else "none",
        "MTRasym offset (ppm)": ":".join(f"{end:g}" for end in sorted({*recipe.asym_window_ppm})),
        "further methods' options": _further_options(analysis),
    }


def _further_options(analysis: Analysis) -> str | None:
    """Those that differ from the defaults, and what the methods chose. A file goes by no name."""
    found = []
    for method, options in chosen_methods(analysis.recipe.settings):
        if method.name not in STANDARD and (
            applied := analysis.quantified.applied.get(method.name)
        ):
            values = {**public_options(options, exclude_defaults=True), **applied.result.chosen}
            found += [f"{method.name}.{name}={value}" for name, value in values.items()]
    return (", ".join(sorted(found)) or "default") if analysis.recipe.quantify else None


def data_key(analysis: Analysis) -> str:
    digest = hashlib.sha256()
    for frame in analysis.loaded.raw.values:
        digest.update(frame.tobytes())
    return digest.hexdigest()


def region_curves(analysis: Analysis, regions: Regions) -> list[Curve]:
    """Each region's Z-spectrum, and its amide and NOE lines as AREX, or without T1 as MTRRex."""
    curves = [
        Curve(kind="z", roi=s.roi, offsets_ppm=s.offsets_ppm.tolist(), values=s.mean.tolist())
        for s in regions.spectra
    ]
    fit, t1, inside = analysis.quantified.fit, analysis.maps.get("t1"), analysis.z.inside
    if fit is None:
        return curves
    labels = regions.labels[inside]
    voxels: dict[str, Any] = {
        roi_name(n): np.flatnonzero(labels == n) for n in np.unique(labels).tolist() if n
    }
    if not regions.labels.any():
        voxels = {regions.spectra[0].roi: np.arange(len(labels))}
    for pool in filter(fit.model.names.__contains__, _POOL_OFFSETS_PPM):
        offsets_ppm, kind = _POOL_OFFSETS_PPM[pool], f"{pool}_{'arex' if t1 else 'mtrrex'}"
        for roi, own in voxels.items():
            rex = mtr_rex(fit.predict(offsets_ppm, own), fit.line(pool, offsets_ppm, own))
            rex /= t1.values[inside][own] if t1 else 1
            if (known := np.isfinite(rex).all(axis=0)).any():
                means = rex[:, known].mean(axis=1, dtype=float).tolist()
                curves.append(Curve(kind=kind, roi=roi, offsets_ppm=[*offsets_ppm], values=means))
    return curves
