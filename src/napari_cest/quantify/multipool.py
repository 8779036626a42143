"""The Lorentzian fit as a method: which model is fitted, and what a user is told of the fit."""

import numpy as np

from napari_cest.data.progress import Progress
from napari_cest.data.series import Note
from napari_cest.quantify.choice import choose_model
from napari_cest.quantify.lorentzian import FitStatus, LorentzianFit, fit_lorentzian
from napari_cest.quantify.method import Measurement, Method, MethodResult
from napari_cest.quantify.options import LorentzianOptions
from napari_cest.quantify.pools import PoolModel, why_merged

_STATUS_NOTES = {
    FitStatus.HELD_BY_A_BOUND: "Voxels in which a bound of the model holds back a value",
    FitStatus.FAILED: "Voxels without a spectrum or a converged fit are NaN",
    FitStatus.MISFIT: "Voxels that the model does not explain, such as fat, are NaN",
}
_WORRYING_SHARE = 0.1


def _quantify(data: Measurement, options: LorentzianOptions, progress: Progress) -> MethodResult:
    model: str | PoolModel | None = options.model
    notes = []
    if model == "auto":
        model, reason = choose_model(data.sample)
        notes.append(reason)
    if model is None or model == "none":
        return MethodResult({}, notes=tuple(notes))
    fit = fit_lorentzian(
        data.z, model, keep_misfits=data.keep_misfits, noise_sd=data.noise_sd, progress=progress
    )
    return MethodResult(
        fit.maps,
        fit,
        notes=(*notes, *_fit_notes(fit)),
        summary=f"{fit.model.name}, {len(fit.failed):,} voxels, {fit.failed.sum():,} failed",
        chosen={"model": fit.model.name},
        table=_bounds(fit.model),
    )


def _fit_notes(fit: LorentzianFit) -> list[Note]:
    counts, notes = np.bincount(fit.status, minlength=len(FitStatus)), []
    for status, text in _STATUS_NOTES.items():
        if count := counts[status]:
            is_many = bool(count > _WORRYING_SHARE * counts.sum())
            notes.append(Note(f"{text}: {count:,}.", warning=is_many))
    if merged := why_merged(fit.series.protocol.b1_ut):
        notes.append(Note(f"Do not trust single pools: {merged}.", warning=True))
    return notes


def _bounds(model: PoolModel) -> list[list[str]]:
    rows = {pool.name: pool.parameters for pool in model.pools} | {"baseline": (model.baseline,)}
    table = [["Pool: start (lower, upper)", "Amplitude", "Centre (ppm)", "Width (ppm)"]]
    for name, values in rows.items():
        table.append([name, *("{:g} ({:g}, {:g})".format(*value) for value in values)])
    return table


METHOD = Method(
    "lorentzian",
    "Lorentzian fit",
    _quantify,
    LorentzianOptions,
    citation="",
    sentence="Each voxel was fitted with a sum of Lorentzians (the {model} model) by bounded "
    "least squares.",
)
