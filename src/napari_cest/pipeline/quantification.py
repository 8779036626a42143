"""Step 4: the maps."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.processing import Processed
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.relaxation import read_t1
from napari_cest.pipeline.work import Work
from napari_cest.quantify.asymmetry import mtr_asymmetry
from napari_cest.quantify.choice import choose_model
from napari_cest.quantify.contrasts import lorentzian_difference, rex_maps
from napari_cest.quantify.lorentzian import FitStatus, LorentzianFit, fit_lorentzian
from napari_cest.quantify.pools import PoolModel, why_merged


@dataclass(frozen=True)
class Basis:
    """What the maps rest on, whichever denoiser runs: the pool model and T1."""

    model: str | PoolModel | None
    t1: Map | None
    notes: tuple[Note, ...]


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
        failed = self.fit.failed
        return f"{self.fit.model.name}, {len(failed):,} voxels, {failed.sum():,} failed"


def main_maps(maps: Collection[str]) -> list[str]:
    """The contrasts that a paper would show: APT and NOE in their best form, and MTRasym."""
    rex = "arex" if "t1" in maps else "mtrrex"
    wanted = f"apt_{rex}", f"noe_{rex}", "mtrasym", "aptw_fluid_suppressed"
    return [name for name in wanted if name in maps]


def basis_step(work: Work, loaded: Loaded, fields: Fields, recipe: Recipe) -> Basis:
    if recipe.t1 and recipe.r1:
        raise CestError("Both T1 and R1 were given. Leave one out.")
    t1 = None
    if source := recipe.t1 or recipe.r1:
        t1 = work.whole(
            "Mapping T1",
            read_t1,
            loaded.door,
            source,
            loaded.z,
            rate=bool(recipe.r1),
            method=recipe.t1_method,
            times=recipe.t1_times,
            tr_ms=recipe.t1_tr,
            relative_b1=fields.b1,
            trusted=recipe.overrides("t1"),
        )
    if recipe.model != "auto":
        return Basis(None if recipe.model == "none" else recipe.model, t1, ())
    model, reason = work("Choosing the model", choose_model, loaded.z, fields.b0)
    return Basis(model, t1, (reason,))


def quantify_step(work: Work, processed: Processed, basis: Basis, options: Recipe) -> Quantified:
    """Every map that the offsets allow; a note gives the reason for each that is left out."""
    z, t1, fit = processed.z, basis.t1, None
    maps: dict[str, Map] = {}
    notes = list(basis.notes)
    if basis.model is not None:
        noise_sd = 0.0 if options.denoise == "none" else processed.denoised.noise_sd
        judging = {"keep_misfits": options.overrides("fit"), "noise_sd": np.nan_to_num(noise_sd)}
        fit = work("Fitting", fit_lorentzian, z, basis.model, **judging)
    elif t1 is not None:
        notes.append(Note("Without a fit there is no AREX, so T1 is only shown.", unused="T1"))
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
    counts, notes = np.bincount(fit.status, minlength=len(FitStatus)), []
    reasons = {
        FitStatus.HELD_BY_A_BOUND: "Voxels in which a bound of the model holds back a value",
        FitStatus.FAILED: "Voxels without a spectrum or a converged fit are NaN",
        FitStatus.MISFIT: "Voxels that the model does not explain, such as fat, are NaN",
    }
    for status, reason in reasons.items():
        if count := counts[status]:
            notes.append(Note(f"{reason}: {count:,}.", warning=bool(count > 0.1 * counts.sum())))
    if merged := why_merged(fit.series.protocol.b1_ut):
        notes.append(Note(f"Do not trust single pools: {merged}.", warning=True))
    if not has_t1:
        notes.append(Note("AREX needs T1: give a T1 or R1 map, or a T1 series."))
    return notes
