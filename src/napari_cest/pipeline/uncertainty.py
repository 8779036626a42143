"""Standard errors and noise bias, by running the whole pipeline on simulated repeat scans.

The residuals of a fit to denoised spectra say little about its error: the denoiser has moved
the noise into the shapes that the fit takes for signal. So fresh noise enters at the start.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_cest.correct.b0 import b0_from_spectra
from napari_cest.data.blas import serial_blas
from napari_cest.data.options import words
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import Map, Note, main_maps
from napari_cest.pipeline.computation import compute
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.quantification import Quantified
from napari_cest.pipeline.recipe import Settings
from napari_cest.pipeline.repeats import Repeats
from napari_cest.pipeline.work import Work
from napari_cest.quantify.registry import METHODS

_NEGLIGIBLE = 1e-4  # of a contrast; a share of less would be all rounding


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """For each contrast its error maps, by kind; and the processed spectra's standard error."""

    errors: dict[str, dict[str, Map]]
    z_se: np.ndarray
    notes: tuple[Note, ...]

    def added_to(self, quantified: Quantified) -> Quantified:
        """With ``NAME_se`` and ``NAME_bias``, in the voxels where the contrast has a value."""
        maps = dict(quantified.maps)
        for name in filter(maps.__contains__, self.errors):
            known = np.isfinite(maps[name].values)
            for kind, image in self.errors[name].items():
                values = np.where(known, image.values, np.nan)
                maps[f"{name}_{kind}"] = replace(image, values=values)
        return replace(quantified, maps=maps, notes=quantified.notes + self.notes, z_se=self.z_se)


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


@serial_blas()
def bootstrap(
    prepared: Prepared, settings: Settings, *, progress: Progress = no_progress
) -> Uncertainty:
    """Repeat self-correction and ``compute`` on ``settings.repeats`` simulated scans."""
    rng, done = np.random.default_rng(0), 0

    def report(*_: object) -> None:
        progress(done / settings.repeats)

    def contrasts(scan: Prepared, settings: Settings) -> dict[str, Map]:
        processed, quantified = compute(scan, settings, work=Work(report))
        maps = {name: image for name, image in quantified.maps.items() if image.role == "contrast"}
        return maps | {"z": Map(processed.z.values, "Z", "", "")}

    settings, left_out = _without_time_courses(settings)
    # Which voxels have a value is decided by the scan itself, not by its simulated repeats.
    prepared = replace(prepared, keep_misfits=True)
    repeats = [Repeats(power, report) for power in prepared.powers]
    noise_free = prepared.with_spectra([power.truth for power in repeats])
    truth = contrasts(noise_free, settings.replace(denoise="none"))
    moments = {name: _Moments(image.values) for name, image in truth.items()}
    while done < settings.repeats:
        drawn = [power.draw(rng) for power in repeats]
        b0 = b0_from_spectra(drawn[0]) if prepared.fields.source == "self" else prepared.b0
        for name, image in contrasts(prepared.with_spectra(drawn, b0=b0), settings).items():
            moments[name].add(image.values)
        done += 1

    z_se = moments.pop("z").mean_and_sd(settings.repeats / 2)[1]
    errors = {
        name: _error_maps(name, truth[name], deviations, settings.repeats)
        for name, deviations in moments.items()
    }
    origin = Note(
        f"Standard errors come from {settings.repeats} simulated repeat scans. They cover the "
        "noise of the CEST frames and S0, not errors of T1, a measured B0, motion or the model."
    )
    biases = (_bias_notes(truth[name], errors[name]["bias"]) for name in main_maps(truth)[:1])
    return Uncertainty(errors, z_se, (origin, *next(biases, ()), *left_out))


def _without_time_courses(settings: Settings) -> tuple[Settings, list[Note]]:
    """Only Z-spectra are simulated, so a method that reads the frames would seem free of noise."""
    methods = [METHODS[name] for name in words(settings.quantify)]
    kept = [m.name for m in methods if "time_course" not in m.takes]
    notes = [Note(f"{m.label} gets no standard errors.") for m in methods if m.name not in kept]
    return settings.replace(quantify=kept), notes


def _error_maps(name: str, truth: Map, deviations: _Moments, repeats: int) -> dict[str, Map]:
    bias, se = deviations.mean_and_sd(repeats / 2)
    over = f"{name} over {repeats} simulated repeat scans"
    bias_formula = f"mean of {over}, minus its value without their noise"
    label, unit = truth.label, truth.unit
    return {
        "se": Map(se, f"SE of {label}", unit, f"SD of {over}", role="error"),
        "bias": Map(bias, f"Noise bias of {label}", unit, bias_formula, role="error", signed=True),
    }


def _bias_notes(truth: Map, bias: Map) -> list[Note]:
    """The bias as a share of the value, for a contrast that cannot be near 0 by nature."""
    known = np.isfinite(bias.values)
    if truth.signed or not known.any() or (level := np.median(truth.values[known])) <= _NEGLIGIBLE:
        return []
    share = float(np.median(bias.values[known]) / level)
    way = "raises" if share > 0 else "lowers"
    text = f"Noise {way} a typical voxel's {truth.label} by {100 * abs(share):.0f} %."
    return [Note(f"{text} This is not corrected.", warning=abs(share) > 0.1)]
