"""Runs each denoiser on one scan, and scores it."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from napari_cest.comparison.error import estimate_error, residual_structure
from napari_cest.comparison.lesion import Lesion, contrast_kept, place_lesion
from napari_cest.comparison.noise import doubts, jitter_notes, scan_noise
from napari_cest.comparison.options import CompareOptions
from napari_cest.comparison.truth import find_truth
from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.progress import Progress
from napari_cest.data.series import CestSeries, Map, Note, main_maps
from napari_cest.denoisers.learned import NetworkOptions
from napari_cest.denoisers.registry import DENOISERS, Denoised, run_denoiser
from napari_cest.noise.model import NoiseModel
from napari_cest.pipeline.computation import compute
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.recipe import DataOptions, Recipe
from napari_cest.pipeline.work import Work
from napari_cest.simulate.metrics import Scores, score_spectra

BASELINE = "none"
_MOST_VALUES_FOR_SLOW = 2_000_000  # a little more than one slice of 128 × 128 × 89
_SSIM_WINDOW = 7

Methods = Mapping[str, dict[str, Any]]
"""Each denoiser's name, with its options."""


@dataclass(frozen=True)
class BlindScores:
    """What is known of a method without truth. NaN where the scan cannot tell."""

    estimated_mse: float
    mse_is_rough: bool
    contrast_kept: float
    residual_structure: float
    seconds: float


@dataclass(frozen=True, eq=False)
class Trial:
    """One method's result. ``maps`` are the main contrasts, as ``run`` would give them."""

    method: str
    options: dict[str, Any]
    denoised: Denoised
    maps: dict[str, Map]
    marks: BlindScores
    true: Scores | None
    warnings: tuple[str, ...]

    @property
    def label(self) -> str:
        return method_label(self.method, self.options)


@dataclass(frozen=True, eq=False)
class Comparison:
    """``trials`` are in the order of arrival. ``refusals`` give the reasons of those that failed.

    ``baseline`` is the scan without denoising, whether or not ``none`` is among the trials.
    ``lesion_frame`` is the frame in which the test lesion is deepest, and ``noise_sd`` is the
    noise level, or NaN.
    """

    recipe: Recipe
    loaded: Loaded
    baseline: Trial
    truth: CestSeries | None
    lesion_frame: int
    noise_sd: float
    trials: dict[str, Trial]
    refusals: dict[str, str]
    notes: tuple[Note, ...]


def method_label(name: str, options: Mapping[str, Any]) -> str:
    label = "Not denoised" if name == BASELINE else DENOISERS[name].label
    return f"{label}, {options_text(name, options)}" if options else label


def options_text(method: str, options: Mapping[str, Any]) -> str:
    """Like ``components=6``. It reaches figures and tables, so it names no file."""
    return ", ".join(f"{name}={value}" for name, value in DENOISERS[method].public(options).items())


def may_train(name: str) -> bool:
    """Whether it first adapts its weights, for minutes, to a protocol that they do not cover."""
    return issubclass(DENOISERS[name].options, NetworkOptions)


def default_methods(z: CestSeries) -> list[str]:
    """All that need no training or, for a large scan, the quick ones among them."""
    is_small = len(z.values) * z.inside.sum() <= _MOST_VALUES_FOR_SLOW
    return [
        name
        for name, denoiser in DENOISERS.items()
        if (denoiser.quick or is_small) and not may_train(name)
    ]


def quickest_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (may_train(name), not DENOISERS[name].quick))


def run_trials(
    work: Work,
    recipe: Recipe,
    prepared: Prepared,
    methods: Methods,
    options: CompareOptions,
    *,
    on_start: Callable[[str], None] = lambda method: None,
) -> Comparison:
    """Try ``methods``, the quick ones first. Pass the same ``work`` again to reuse results."""
    loaded = prepared.loaded
    z, data = loaded.z, recipe.section(DataOptions)
    if z.names:
        raise CestError("Denoisers need the voxels of a scan, and this is a table of spectra.")
    truth, truth_notes = work("Reading the truth", find_truth, options.truth, z, data, loaded.door)
    noise, noise_notes = work("Measuring the noise", _measure_noise, loaded)
    lesion = work("Placing the lesion", place_lesion, z, options.replace(truth=None))

    def attempt(name: str, settings: dict[str, Any]) -> Trial:
        on_start(name)
        own = recipe.settings.replace(denoise=name, denoise_options=settings)
        processed, quantified = compute(prepared, own, work=work)
        series, maps = processed.denoised.series, quantified.maps
        marks = work("Scoring", _blind_scores, z, series, name, settings, noise, lesion)
        true = work("Scoring", _true_scores, series, truth) if truth else None
        warnings = tuple(note.text for note in series.notes[len(z.notes) :] if note.warning)
        contrasts = {key: maps[key] for key in main_maps(maps)}
        return Trial(name, settings, processed.denoised, contrasts, marks, true, warnings)

    notes = (*noise_notes, lesion.note, *truth_notes)
    baseline, frame = attempt(BASELINE, {}), int(lesion.change.argmin())
    trials, refusals = {}, {}
    for name in quickest_first(methods):
        try:
            trials[name] = attempt(name, methods[name])
        except CestError as refusal:
            refusals[name] = str(refusal)
        except Cancelled:
            raise
        except Exception as fault:  # such as too little memory: it must not cost the others
            logging.getLogger(__name__).exception("%s failed", name)
            refusals[name] = f"Unexpected {type(fault).__name__}: {fault}"
    sd = np.nan if noise is None else noise.level
    return Comparison(recipe, loaded, baseline, truth, frame, sd, trials, refusals, notes)


def _measure_noise(loaded: Loaded) -> tuple[NoiseModel | None, tuple[Note, ...]]:
    z = loaded.z
    try:
        noise = scan_noise(z, 0.0 if z.s0 is None else loaded.normalization.s0_noise_share**2)
    except CestError as refusal:
        return None, (Note(str(refusal), warning=True),)
    jitter = jitter_notes(noise, corrected=loaded.motion is not None)
    return noise, (*doubts(noise), *jitter)


def _blind_scores(
    z: CestSeries,
    denoised: CestSeries,
    name: str,
    options: dict[str, Any],
    noise: NoiseModel | None,
    lesion: Lesion,
    progress: Progress,
) -> BlindScores:
    """Two or three further runs. They are the timed ones, as the first loads and compiles."""
    if name == BASELINE:
        raw = np.nan if noise is None else noise.variance + np.mean(noise.floor**2, dtype=float)
        return BlindScores(float(raw), False, 1.0, 0.0, 0.0)
    seconds: list[float] = []

    def rerun(series: CestSeries) -> CestSeries:
        start, done = perf_counter(), min(1, len(seconds))
        result = run_denoiser(series, name, options, progress=lambda f: progress((done + f) / 2))
        seconds.append(perf_counter() - start)
        return result.series

    kept = contrast_kept(z, denoised, lesion, rerun)
    if noise is None:
        return BlindScores(np.nan, False, kept, np.nan, min(seconds))
    error = estimate_error(z, denoised, noise, rerun)
    structure = residual_structure(z, denoised, noise)
    return BlindScores(error.mse, error.is_rough, kept, structure, min(seconds))


def _true_scores(denoised: CestSeries, truth: CestSeries) -> Scores:
    return score_spectra(denoised.values, truth.values, denoised.inside, window=_SSIM_WINDOW)
