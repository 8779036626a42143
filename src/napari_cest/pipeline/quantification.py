"""Step 4: the maps."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.pipeline.recipe import QuantifyOptions
from napari_cest.pipeline.relaxation import read_t1
from napari_cest.pipeline.work import Work
from napari_cest.quantify.asymmetry import mtr_asymmetry
from napari_cest.quantify.contrasts import lorentzian_difference, rex_maps
from napari_cest.quantify.lorentzian import FitStatus, LorentzianFit, fit_lorentzian
from napari_cest.quantify.pools import PoolModel, choose_model, why_merged


@dataclass(frozen=True, eq=False)
class Quantified:
    """``maps`` are named like their files, with the main contrasts first.

    ``z_se`` is the standard error of the processed spectra, if the recipe asks for errors.
    """

    maps: dict[str, Map]
    fit: LorentzianFit | None
    notes: tuple[Note, ...]
    z_se: np.ndarray | None = None

    @property
    def summary(self) -> str:
        if self.fit is None:
            return "MTRasym only" if "mtrasym" in self.maps else "No contrast map"
        failed = int((self.fit.status == FitStatus.FAILED).sum())
        return f"{self.fit.model.name}, {len(self.fit.status):,} voxels, {failed:,} failed"


def main_maps(maps: Collection[str]) -> list[str]:
    """The contrasts that a paper would show: APT and NOE in their best form, and MTRasym."""
    rex = "arex" if "t1" in maps else "mtrrex"
    wanted = f"apt_{rex}", f"noe_{rex}", "mtrasym", "aptw_fluid_suppressed"
    return [name for name in wanted if name in maps]


def t1_step(work: Work, z: CestSeries, b1: Map | None, options: QuantifyOptions) -> Map | None:
    if options.t1 and options.r1:
        raise CestError("Both T1 and R1 were given. Leave one out.")
    if not (source := options.t1 or options.r1):
        return None
    return work.whole(
        "Mapping T1",
        read_t1,
        source,
        z,
        rate=bool(options.r1),
        method=options.t1_method,
        times=options.t1_times,
        tr_ms=options.t1_tr,
        relative_b1=b1,
    )


def quantify_step(
    work: Work, z: CestSeries, t1: Map | None, options: QuantifyOptions
) -> Quantified:
    """Every map that the offsets allow; a note gives the reason for each that is left out."""
    maps: dict[str, Map] = {}
    notes: list[Note] = []
    model: str | PoolModel | None = None if options.model == "none" else options.model
    if model == "auto":
        model, reason = choose_model(z.offsets_ppm, z.protocol.field_t, z.protocol.b1_ut)
        notes.append(Note(reason))
    fit = None if model is None else work("Fitting", fit_lorentzian, z, model)
    if fit is not None:
        maps |= work("Computing contrasts", rex_maps, fit, t1)
        notes += _fit_notes(fit, has_t1=t1 is not None)

    try:
        maps["mtrasym"] = work("Computing MTRasym", mtr_asymmetry, z, options.asym_window_ppm)
        notes += work("Checking", _asymmetry_notes, maps["mtrasym"], z)
        if options.fluid_suppression:
            maps["aptw_fluid_suppressed"] = work(
                "Computing MTRasym",
                mtr_asymmetry,
                z,
                options.asym_window_ppm,
                fluid_suppressed=True,
            )
    except CestError as refusal:
        notes.append(Note(str(refusal), warning=True))
    if fit is not None:
        try:
            maps |= work("Fitting the background", lorentzian_difference, z)
        except CestError as refusal:
            notes.append(Note(str(refusal)))
        maps |= fit.maps
    if t1 is not None:
        maps["t1"] = t1
    notes += dict.fromkeys(note for image in maps.values() for note in image.notes)
    return Quantified(maps, fit, tuple(notes))


def _asymmetry_notes(asymmetry: Map, z: CestSeries) -> list[Note]:
    missing = z.values[:, np.isnan(asymmetry.values) & z.inside]
    lost = np.isfinite(missing).any(axis=0).sum()
    reason = "their B0 shift takes its offsets outside the sampled range"
    return [Note(f"MTRasym is NaN in {lost:,} voxels, as {reason}.")] if lost else []


def _fit_notes(fit: LorentzianFit, *, has_t1: bool) -> list[Note]:
    at_bound = (fit.status == FitStatus.AT_A_BOUND).mean()
    text = f"A parameter ends at a bound in {100 * at_bound:.0f} % of the voxels."
    notes = [Note(text)] if at_bound >= 0.005 else []
    if (failed := fit.status == FitStatus.FAILED).any():
        text = f"Voxels without a spectrum or a converged fit are NaN: {failed.sum():,}."
        notes.append(Note(text, warning=bool(failed.mean() > 0.05)))
    if merged := why_merged(fit.series.protocol.b1_ut):
        notes.append(Note(f"Do not trust single pools: {merged}.", warning=True))
    if not has_t1:
        notes.append(Note("AREX needs T1: give a T1 or R1 map, or a T1 series."))
    return notes
