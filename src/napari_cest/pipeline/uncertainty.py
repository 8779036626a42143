"""Standard errors and noise bias, by running the whole pipeline on simulated repeat scans.

The residuals of a fit to denoised spectra say little about its error: the denoiser has moved
the noise into the shapes that the fit takes for signal. So fresh noise enters at the start.
"""

from dataclasses import dataclass, replace

import numpy as np

from napari_cest.correct.b0 import b0_from_spectra
from napari_cest.correct.normalize import Normalization
from napari_cest.data.errors import CestError
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.denoisers.components import principal_components
from napari_cest.denoisers.registry import run_denoiser
from napari_cest.pipeline.fields import Fields
from napari_cest.pipeline.processing import process_step
from napari_cest.pipeline.quantification import Basis, quantify_step
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.work import Work

ERROR_SUFFIXES = "_se", "_bias"
_CONTRASTS = "_arex", "_mtrrex", "_ld", "_amplitude", "mtrasym", "aptw_fluid_suppressed"
_SMOOTHER = "subspace-net"
_SIGNS = np.array([-1, 1], np.int8)
_BLOCKS = 100  # at least; the voxels of one share a random sign, and so keep their correlation
_FEWEST = 12  # offsets from which noise can be told from signal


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


class _Repeats:
    """Repeat scans: an estimate of the noise-free spectra, plus noise like the scan's own."""

    def __init__(self, scan: Normalization, progress: Progress) -> None:
        z = scan.series
        if z.names:
            raise CestError(
                "Standard errors take the noise from neighbouring voxels, and a table of spectra "
                "has none. Switch them off (uncertainty)."
            )
        spectra = z.spectra()
        self._complete = np.isfinite(spectra).all(axis=0)
        spectra = spectra[:, self._complete]
        if len(spectra) < _FEWEST:
            raise CestError(
                f"Standard errors need {_FEWEST} or more offsets to tell noise from signal, and "
                f"this scan has {len(spectra)}. Switch them off (uncertainty)."
            )
        if spectra.shape[1] <= len(spectra):
            raise CestError(
                "Standard errors need more voxels than offsets to tell noise from signal. "
                "Enlarge the mask, or switch them off (uncertainty)."
            )
        components = principal_components(spectra)
        rank = components.signal_rank
        # Rotations of these images keep each voxel's noise level, and its neighbours' correlation.
        self._noise_images = components.scores(spectra, len(spectra))[rank:]
        # The spread of their variances is that of one draw, and each new draw has its own.
        variances = np.maximum(components.eigenvalues[rank:, None], 1e-20)
        level = variances.mean() / (1 - rank / spectra.shape[1])
        self._noise_images *= np.sqrt(level / variances).astype(np.float32)
        self._s0_share = scan.s0_noise_share
        index, y, x = np.argwhere(z.inside)[self._complete].T
        side = max(1, int(np.sqrt(len(x) / _BLOCKS)))
        boxes = np.ravel_multi_index((index, y // side, x // side), z.inside.shape)
        self._blocks = np.unique(boxes, return_inverse=True)[1]
        # Noise left in the estimate would pass for texture, which a denoiser then keeps.
        self.truth = run_denoiser(z, _SMOOTHER, progress=progress).series

    def draw(self, rng: np.random.Generator) -> CestSeries:
        images, needed = self._noise_images, len(self.truth.values) + 1
        # Random signs make the images independent of the scan's own noise, and of their copies:
        # the signal's components and S0 need noise too.
        signs = rng.choice(_SIGNS, (needed, self._blocks.max() + 1))[:, self._blocks]
        rotation, _ = np.linalg.qr(rng.standard_normal((needed, needed), np.float32))
        noise = rotation @ (images[rng.permutation(needed) % len(images)] * signs)
        signal = self.truth.spectra()[:, self._complete] + noise[1:]
        return self._on_grid(self.truth, signal * (1 + self._s0_share * noise[0]))

    def _on_grid(self, z: CestSeries, spectra: np.ndarray) -> CestSeries:
        masked = np.full((len(spectra), len(self._complete)), np.nan, np.float32)
        masked[:, self._complete] = spectra
        return z.replace(values=z.unmask(masked))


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

    repeats = [_Repeats(scan, report) for scan in scans]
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
