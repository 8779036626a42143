"""Step 4: the maps of each quantification method."""

from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np

from napari_cest.data.errors import Answer, CestError
from napari_cest.data.options import Options, words
from napari_cest.data.series import Map, Note, Role
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.processing import Processed
from napari_cest.pipeline.recipe import Settings
from napari_cest.pipeline.work import Work
from napari_cest.quantify.method import Fit, Measurement, Method, Need
from napari_cest.quantify.registry import METHODS, STANDARD, Applied, run_method

ERRORS = "se", "bias"
"""A contrast's error maps are named like it, with one of these appended."""
_OTHER_RESULTS = (
    *("z", "mask", "rois", "t1", "b0", "b1", "b1_extrapolated"),
    *("manifest", "study_record"),  # JSON files, like a map's sidecar
    *("offsets_ppm", "affine", "units"),  # in maps.mat
)


@dataclass(frozen=True, eq=False)
class Quantified:
    """``applied`` holds the methods that gave maps, and ``maps`` are named like their files.

    ``available`` is what the scan offers to methods. ``z_se`` is the standard error of the
    processed spectra, if the settings ask for errors.
    """

    applied: dict[str, Applied]
    maps: dict[str, Map]
    notes: tuple[Note, ...]
    available: dict[Need, Any] = field(default_factory=dict)
    z_se: np.ndarray | None = None

    @property
    def fit(self) -> Any:
        """The Lorentzian fit, or ``None``."""
        return self.available.get("fit")

    def fit_behind(self, map_name: str) -> Fit | None:
        """The fit of the method that made this map, or else the first fit that there is."""
        fitted = [each.result for each in self.applied.values() if each.result.fit is not None]
        own = [result for result in fitted if map_name in result.maps]
        return next((result.fit for result in own + fitted), None)

    def errors_of(self, map_name: str) -> dict[str, Map]:
        """This map's standard error and noise bias, by their names, if they were computed."""
        names = [f"{map_name}_{kind}" for kind in ERRORS]
        return {name: self.maps[name] for name in names if name in self.maps}

    @property
    def summary(self) -> str:
        parts = [
            each.result.summary or each.method.label
            for name, each in self.applied.items()
            if each.result.summary or name not in STANDARD
        ]
        labels = ", ".join(each.method.label for each in self.applied.values())
        return "; ".join(parts) or (f"{labels} only" if labels else "No contrast map")


def in_order(maps: dict[str, Map]) -> dict[str, Map]:
    """The main maps first, and then the others by their role."""
    roles = get_args(Role)
    order = sorted(maps, key=lambda name: (not maps[name].main, roles.index(maps[name].role)))
    return {name: maps[name] for name in order}


def chosen_methods(settings: Settings) -> list[tuple[Method, Options]]:
    """The standard methods and those asked for, with their options. Refuses misspelt ones."""
    asked = words(settings.quantify)
    for name in asked:
        try:
            METHODS.find(name)
        except CestError as refusal:
            raise _go_without(name, str(refusal), settings) from None
    for name in settings.quantify_options:
        if name in STANDARD:
            own = ", ".join(f"({option})" for option in METHODS[name].options.model_fields)
            raise CestError(f"Give {name} no options here (quantify_options). Use {own or 'none'}.")
        if name not in asked:
            raise CestError(f"Options were given for {name}, but it does not run (quantify).")
    chosen = [(METHODS[name], settings.section(METHODS[name].options)) for name in STANDARD]
    for name in (name for name in asked if name not in STANDARD):
        options = METHODS.parse(name, settings.quantify_options.get(name, {}))
        chosen.append((METHODS[name], options))
    return chosen


def quantify_step(
    work: Work,
    prepared: Prepared,
    processed: Processed,
    settings: Settings,
    methods: list[tuple[Method, Options]],
) -> Quantified:
    """A standard method that the scan cannot support is left out. Any other is refused."""
    noise_sd = 0.0 if settings.denoise == "none" else np.nan_to_num(processed.denoised.noise_sd)
    common = processed.z, prepared.sample, float(noise_sd), prepared.keep_misfits
    available = prepared.available
    if len(processed.powers) > 1:
        available["powers"] = processed.powers
    applied: dict[str, Applied] = {}
    maps: dict[str, Map] = {}
    notes: list[Note] = []
    for method, options in methods:
        if reason := method.why_unsupported(available):
            if method.name in words(settings.quantify):
                raise _go_without(method.name, reason, settings)
            continue
        # Only what it declares, so that it does not run again when something else changes.
        declared = {name: available.get(name) for name in method.takes}
        data = work("Checking", Measurement, *common, **declared)
        done = work(method.label, run_method, method, data, options)
        _refuse_taken_names(done, maps)
        maps |= done.result.maps
        notes += done.result.notes
        if done.result.maps:
            applied[method.name] = done
        if method.name == STANDARD[0]:
            available["fit"] = done.result.fit
    if prepared.t1 is not None:
        maps["t1"] = prepared.t1
        if not any("t1" in each.method.takes for each in applied.values()):
            notes.append(Note("Without a fit there is no AREX, so T1 is only shown.", unused="T1"))
    notes += dict.fromkeys(note for image in maps.values() for note in image.notes)
    return Quantified(applied, in_order(maps), tuple(notes), available)


def _go_without(name: str, cause: str, settings: Settings) -> CestError:
    rest = ", ".join(other for other in words(settings.quantify) if other != name) or "none"
    answer = Answer(f"Go without {name}", {"quantify": rest})
    return CestError(f"{cause} Or go without it (quantify: {rest}).", answer, option="quantify")


def _refuse_taken_names(done: Applied, earlier: dict[str, Map]) -> None:
    for name in done.result.maps:
        if name in earlier or name in _OTHER_RESULTS or name.rpartition("_")[2] in ERRORS:
            raise done.method.fault(f"named a map {name}, which is the name of another result")
