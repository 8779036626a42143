"""Standard errors and noise bias, by running the whole pipeline on simulated repeat scans.

The residuals of a fit to denoised spectra say little about its error: the denoiser has moved
the noise into the shapes that the fit takes for signal. So fresh noise enters at the start.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_cest.correct.b0 import b0_from_spectra
from napari_cest.correct.normalize import Normalization
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.processing import process_step
from napari_cest.pipeline.quantification import Basis, quantify_step
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.repeats import Repeats
from napari_cest.pipeline.work import Work

ERROR_SUFFIXES = "_se", "_bias"
_CONTRASTS = "_arex", "_mtrrex", "_ld", "_amplitude", "mtrasym", "aptw_fluid_suppressed"


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """``NAME_se`` and ``NAME_bias`` for each contrast, and the processed spectra's error."""

    maps: dict[str, Map]
    z_se: np.ndarray
    notes: tuple[Note, ...]

    def where_known(self, values: dict[str, Map]) -> dict[str, Map]:
        """The errors of those voxels that have a value."""
        known = {name: np.isfinite(values[name.rpartition("_")[0]].values) for name in self.maps}
        return {
            name: replace(image, values=np.where(known[name], image.values, np.nan))
            for name, image in self.maps.items()
        }


class _Moments:
    """The mean and SD of the finite deviations from a centre."""

    def __init__(self, centre: np.ndarray) -> None:
        self._centre = centre
        self._count, self._sum, self._squares = np.zeros((3, *centre.shape), np.float32)

    def add(self, values: np.ndarray) -> None:
        deviation = values - self._centre
        self._count += np.isfinite(deviation)
        self._sum += np.nan_to_num(deviation, copy=False)
        self._squares += deviation**2

    def mean_and_sd(self, fewest: float) -> tuple[np.ndarray, np.ndarray]:
        count = np.where(self._count >= fewest, self._count, np.nan)
        mean = self._sum / count
        return mean, np.sqrt(np.maximum(self._squares - count * mean**2, 0) / (count - 1))


def bootstrap(
    scans: tuple[Normalization, ...],
    fields: Fields,
    basis: Basis,
    recipe: Recipe,
    *,
    progress: Progress = no_progress,
) -> Uncertainty:
    """Repeat denoising, self-correction and quantification ``recipe.repeats`` times."""
    rng, done = np.random.default_rng(0), 0

    def report(*_: object) -> None:
        progress(done / recipe.repeats)

    def quantify(spectra: list[CestSeries], b0: Fields, settings: Recipe) -> dict[str, Map]:
        processed = process_step(Work(report), spectra, b0, settings)
        maps = quantify_step(Work(report), processed, basis, settings).maps
        contrasts = {name: image for name, image in maps.items() if name.endswith(_CONTRASTS)}
        return contrasts | {"z": Map(processed.z.values, "Z", "", "")}

    repeats = [Repeats(scan, report) for scan in scans]
    # Which voxels have a value is decided by the scan itself, not by its simulated repeats.
    recipe = recipe.replace(**recipe.answered({"override": "fit"}))
    truth = quantify([scan.truth for scan in repeats], fields, recipe.replace(denoise="none"))
    moments = {name: _Moments(image.values) for name, image in truth.items()}
    while done < recipe.repeats:
        drawn = [scan.draw(rng) for scan in repeats]
        b0 = replace(fields, b0=b0_from_spectra(drawn[0])) if fields.source == "self" else fields
        for name, image in quantify(drawn, b0, recipe).items():
            moments[name].add(image.values)
        done += 1

    z_se = moments.pop("z").mean_and_sd(recipe.repeats / 2)[1]
    maps, over = {}, f"over {recipe.repeats} simulated repeat scans"
    for name, deviations in moments.items():
        image, (bias, se) = truth[name], deviations.mean_and_sd(recipe.repeats / 2)
        maps[f"{name}_se"] = Map(se, f"SE of {image.label}", image.unit, f"SD of {name} {over}")
        formula = f"mean of {name} {over}, minus its value without their noise"
        maps[f"{name}_bias"] = Map(bias, f"Noise bias of {image.label}", image.unit, formula)
    return Uncertainty(maps, z_se, _notes(truth, maps, recipe.repeats))


def _notes(truth: dict[str, Map], errors: dict[str, Map], repeats: int) -> tuple[Note, ...]:
    notes = [
        Note(
            f"Standard errors come from {repeats} simulated repeat scans. They cover the noise of "
            "the CEST frames and S0, not errors of T1, a measured B0, motion or the model."
        )
    ]
    name = "apt_arex" if "apt_arex" in truth else "apt_mtrrex"
    if name in truth and (known := np.isfinite(errors[f"{name}_bias"].values)).any():
        level = np.median(truth[name].values[known])
        if level > 1e-4:
            share = float(np.median(errors[f"{name}_bias"].values[known]) / level)
            way = "raises" if share > 0 else "lowers"
            text = f"Noise {way} a typical voxel's {truth[name].label} by {100 * abs(share):.0f} %."
            notes.append(Note(f"{text} This is not corrected.", warning=abs(share) > 0.1))
    return tuple(notes)
