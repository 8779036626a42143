"""Every setting of an analysis. The dock's forms and the commands' flags come from here."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import field_validator

from napari_cest.data.acquisition import FACTS, PulseShape
from napari_cest.data.names import is_reference
from napari_cest.data.options import Options, file_options, option, words
from napari_cest.io.placement import parse_match
from napari_cest.quantify.options import AsymmetryOptions, LorentzianOptions

_LIKE_OFFSETS = (
    "One per frame, in ppm or Hz: a file or text. Default: the header, or a list beside it."
)


CHECKS = (
    *("offsets", "unit", *(fact.option for fact in FACTS.values())),
    *("spectrum", "sign", "frames", "s0", "b0", "wassr", "wasabi", "t1", "columns", "fit"),
)
"""What ``override`` may name: the facts in which the settings prevail, and checks of the data."""
ANSWERS = "skip_frames", "override", "match", "s0_gain", "b0_map_sign", "swap_sides"
"""Each answers a question about one scan, and would silence that question for all others."""
_ANSWERS_ABOUT = {  # an input's check, and the settings that vouch for that one file
    "s0": ("s0", "s0_gain"),
    "b0_map": ("b0", "b0_map_sign"),
    "wassr": ("wassr", "b0_map_sign"),
    "wasabi": ("wasabi", "b0_map_sign"),
    "t1": ("t1",),
    "r1": ("t1",),
}


def _as_text(given: Any) -> str:
    return ", ".join(map(str, given)) if isinstance(given, list | tuple) else str(given or "")


def _named_values(given: str, example: str) -> dict[str, str]:
    """Text like ``a=1, b=2`` as a dictionary."""
    pairs = [pair.partition("=") for pair in re.split(r"[,;]\s*(?=[\w.-]+\s*=)", given)]
    if not all(equals for _, equals, _ in pairs):
        raise ValueError(f"write them like {example}")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _is_replaced(before: Any, after: Any) -> bool:
    """An input that was known by its checksum alone is only being given again."""
    if isinstance(before, str) and isinstance(after, str):
        return not is_reference(before) and Path(before).resolve() != Path(after).resolve()
    return bool(before) and before != after


def _scan(title: str, help: str) -> Any:
    return option(None, title, help, file="scan")


def _offsets(title: str, help: str) -> Any:
    return option(None, title, help, file="text")


class ScanOptions(Options):
    """What is needed to read a series."""

    cest: str | None = _scan(
        "CEST",
        "The saturated frames: a file or folder. Add #NAME for one series or variable in it.",
    )
    offsets: str | None = _offsets(
        "Offsets",
        "One per frame, in acquisition order, in ppm or Hz: a file, or text like "
        "-300, -4:0.25:4. "
        "Default: the header, or a list beside the data.",
    )
    unit: Literal["ppm", "hz"] | None = option(
        None, "Unit", "The unit of offset lists that state none."
    )
    mhz: float | None = option(
        None,
        "Frequency",
        "The scanner's proton frequency, where no header states it: 127.7 at 3 T, 298 at 7 T. "
        "It converts Hz to ppm, and guides the choice of pools.",
        unit="MHz",
        ge=1,
        le=1500,
    )
    frames: str | None = option(
        None, "CEST frames", "The frames to use, counted from 1, like 15-63. Default: all."
    )
    b1: float | None = option(
        None,
        "B1",
        "The saturation's rms amplitude, where no header states it. In a scan with several "
        "powers, the one to analyse.",
        unit="µT",
        gt=0,
        le=100,
    )
    tsat: float | None = option(
        None,
        "Saturation",
        "The saturation's duration, where no header states it.",
        unit="s",
        gt=0,
        le=100,
    )
    recovery: float | None = option(
        None,
        "Recovery",
        "The time from a readout to the next saturation, where no header states it.",
        unit="s",
        ge=0,
        le=1000,
    )
    pulse_count: int | None = option(
        None, "Pulses", "How many pulses the saturation has; 1 if continuous.", ge=1, le=100_000
    )
    duty_cycle: float | None = option(
        None, "Duty cycle", "A pulse's share of one pulse and one pause.", ge=0.001, le=1
    )
    pulse_shape: PulseShape | None = option(None, "Pulse shape", "The shape of each pulse.")
    flip_sign: bool = option(
        False, "Flip sign", "Negate the offsets, for lists that have amide on the negative side."
    )
    override: str | None = option(
        None,
        "Override",
        "The checks that are wrong about this scan, like offsets, b1. A refusal names its check.",
    )

    @field_validator("override", mode="before")
    @classmethod
    def _known_checks(cls, given: Any) -> str | None:
        names = words(_as_text(given).replace("-", "_"))
        if unknown := [name for name in names if name not in CHECKS]:
            raise ValueError(f"there is no check {unknown[0]}; choose from {', '.join(CHECKS)}")
        return ", ".join(names) or None

    def overrides(self, check: str) -> bool:
        """Whether the user has said that this one of ``CHECKS`` is wrong about the scan."""
        return check in words(self.override)


class DataOptions(ScanOptions):
    s0: str | None = _scan("S0", "Reference image(s) that are not part of the series.")
    s0_gain: float | None = option(
        None, "S0 gain", "The receiver gain of that S0 over the series' own.", gt=0
    )
    s0_frames: str | None = option(
        None, "S0 frames", "Counted from 1, like 1-2, 51; or none. Default: found by their offset."
    )
    skip_frames: str | None = option(
        None, "Leave out", "Frames to ignore, counted from 1, like 4, 17-19."
    )
    drift: bool = option(True, "Correct drift", "Interpolate S0 in time; otherwise average it.")
    swap_sides: bool = option(
        False, "Swap R and L", "For a subject that lay otherwise than the scanner was told."
    )
    match: str | None = option(
        None,
        "Match images by",
        "Where an image's header disagrees with the scan's: position or voxel, for all images or "
        "like rois=voxel, t1=position.",
    )
    mask: str | None = _scan("Mask", "The voxels to analyse. Default: automatic.")
    anatomy: str | None = _scan("Anatomy", "An image to show under the maps.")

    @field_validator("match", mode="before")
    @classmethod
    def _known_ways(cls, given: Any) -> str | None:
        ways = parse_match(_as_text(given))
        if unknown := ways.keys() - {"", *file_fields("scan")}:
            raise ValueError(f"no image is called {min(unknown)}; write it like rois=voxel")
        return ", ".join(f"{role}={way}".lstrip("=") for role, way in ways.items()) or None


class CorrectOptions(Options):
    b0: Literal["auto", "none", "wassr", "wasabi", "self", "map"] = option(
        "auto",
        "B0 from",
        "By default WASABI, WASSR or a map, in that order; else such a scan of the same "
        "examination that lies beside this one; else the spectra themselves.",
    )
    wassr: str | None = _scan("WASSR", "A low-power series around water, for B0 correction.")
    wassr_offsets: str | None = _offsets("WASSR offsets", _LIKE_OFFSETS)
    wassr_frames: str | None = option(
        None, "WASSR frames", "Counted from 1. Without a WASSR file, they are in the CEST series."
    )
    wassr_method: Literal["symmetry", "lorentzian"] = option(
        "symmetry", "WASSR method", "Maximum symmetry, or a Lorentzian fit."
    )
    wasabi: str | None = _scan("WASABI", "A series with one short block pulse; gives B0 and B1.")
    wasabi_offsets: str | None = _offsets("WASABI offsets", _LIKE_OFFSETS)
    wasabi_b1: float | None = option(
        None,
        "WASABI B1",
        "Its nominal amplitude, for a B1 map, where no file says.",
        unit="µT",
        gt=0,
        le=100,
    )
    wasabi_ms: float | None = option(
        None, "WASABI pulse", "Its length, where no file says.", unit="ms", gt=0, le=20
    )
    b0_map: str | None = _scan(
        "B0 map", "Water's position on the nominal offset axis, in any unit."
    )
    b0_map_unit: Literal["ppm", "hz", "rad/s", "t", "mt", "ut"] | None = option(
        None, "B0 map unit", "Default: as its header, sidecar or name says, or as fits the spectra."
    )
    b0_map_sign: Literal["as-is", "negated"] | None = option(
        None, "B0 sign", "Of a measured B0. Default: as fits the spectra."
    )
    motion: bool = option(False, "Correct motion", "Shift and rotate each frame onto the others.")
    b1_scans: tuple[str, ...] = option(
        (), "Other powers", "The same protocol at other powers, for B1 correction.", file="scan"
    )
    b1_powers: str | None = option(
        None, "Their B1", "One for each of those scans, where no header says.", unit="µT"
    )
    b1_map: str | None = _scan(
        "B1 map", "Relative B1, as a fraction or percent. Default: WASABI's."
    )


class T1Options(Options):
    t1: str | None = _scan("T1", "A T1 map in s or ms, or a series to fit. AREX needs T1 or R1.")
    r1: str | None = _scan("R1", "An R1 map in 1/s or 1/ms, for AREX, in place of T1.")
    t1_method: Literal["inversion", "saturation", "flip-angle", "look-locker"] | None = option(
        None, "T1 series", "Its kind, where no header says. Variable TR counts as saturation."
    )
    t1_times: str | None = _offsets(
        "T1 times", "One per frame, in s or ms, or flip angles in degrees, where no header says."
    )
    t1_tr: float | None = option(
        None, "T1 series TR", "For variable flip angles.", unit="ms", gt=0, le=10000
    )


class RegionOptions(Options):
    rois: str | None = _scan("ROIs", "A label image: 1 tumour, 2 contralateral, others free.")


class Inputs(RegionOptions, T1Options, CorrectOptions, DataOptions):
    """The files of one examination, and how to read them: all that ``prepare`` needs."""

    @field_validator(
        "offsets", "wassr_offsets", "wasabi_offsets", "t1_times", "b1_powers", mode="before"
    )
    @classmethod
    def _numbers_as_text(cls, value: Any) -> Any:
        if value is None or isinstance(value, str | Path):
            return value
        numbers = value if hasattr(value, "__iter__") else [value]
        return "; ".join(str(number) for number in numbers)


class DenoiseOptions(Options):
    denoise: str = option("none", "Denoiser", "Its name; `napari-cest denoisers` lists them.")
    denoise_options: dict[str, Any] = option(
        {}, "Options", "The denoiser's own options, like components=6."
    )

    @field_validator("denoise")
    @classmethod
    def _in_lower_case(cls, name: str) -> str:
        return name.strip().lower()

    @field_validator("denoise_options", mode="before")
    @classmethod
    def _from_text(cls, options: Any) -> Any:
        if not isinstance(options, str):
            return options
        values = _named_values(options, "components=6, domain=frames")
        return {name.replace("-", "_"): value for name, value in values.items()}


class QuantifyOptions(AsymmetryOptions, LorentzianOptions):
    quantify: str | None = option(
        None, "Further methods", "Their names, like a, b. `napari-cest methods` lists them."
    )
    quantify_options: dict[str, dict[str, Any]] = option(
        {}, "Their options", "Each with its method, like method.option=6."
    )
    uncertainty: bool = option(
        False,
        "Standard errors",
        "Add each contrast's standard error and noise bias, as maps. "
        "It repeats the analysis many times.",
    )
    repeats: int = option(
        32, "Repeats", "How many scans are simulated for the standard errors.", ge=8, le=1000
    )

    @field_validator("quantify", mode="before")
    @classmethod
    def _names(cls, given: Any) -> str | None:
        return ", ".join(name for name in words(_as_text(given)) if name != "none") or None

    @field_validator("quantify_options", mode="before")
    @classmethod
    def _by_method(cls, given: Any) -> Any:
        nested: dict[str, dict[str, Any]] = {}
        if not isinstance(given, dict):
            given = _named_values(str(given), "method.option=6")
        for key, value in given.items():
            method, dot, name = key.partition(".")
            if not (dot or isinstance(value, dict)):
                raise ValueError(f"name the method too, like method.{key}={value}")
            own = {name.replace("-", "_"): value} if dot else value
            nested.setdefault(method.lower(), {}).update(own)
        return nested


class Settings(QuantifyOptions, DenoiseOptions):
    """What the scans of a study share: all that ``compute`` needs."""

    @property
    def own_options(self) -> dict[str, Any]:
        """The denoiser's options, and the further methods' as ``method.option``."""
        further = self.quantify_options.items()
        dotted = {f"{method}.{name}": own[name] for method, own in further for name in own}
        return self.denoise_options | dotted

    def replace(self, **changes: Any) -> Self:
        """A copy with some settings changed.

        Another denoiser starts from its own defaults. A further method keeps the options that
        are not named, until it is left out.
        """
        if changes.get("denoise", self.denoise) != self.denoise:
            changes.setdefault("denoise_options", {})
        if "quantify" in changes or "quantify_options" in changes:
            new = QuantifyOptions.parse(
                {
                    "quantify": changes.get("quantify", self.quantify),
                    "quantify_options": changes.get("quantify_options") or {},
                }
            )
            options = {name: self.quantify_options.get(name, {}) for name in words(new.quantify)}
            for name, own in new.quantify_options.items():
                options[name] = options.get(name, {}) | own
            changes["quantify_options"] = {name: own for name, own in options.items() if own}
        return super().replace(**changes)


class Display(Options):
    """How results are shown. A change here computes nothing again."""

    clinical_scale: bool = option(
        False, "Clinical scale", "Show MTRasym in rainbow colours from −5 to +5 %."
    )


class Recipe(Display, Settings, Inputs):
    """The ``inputs``, ``settings`` and ``display`` of one analysis, under one list of keywords.

    The keywords are the options of ``napari-cest run``, with underscores for hyphens.

    Examples
    --------
    >>> recipe = nc.Recipe(cest="cest.nii.gz", denoise="pca-median")
    >>> recipe.inputs.cest, recipe.replace(denoise="nlm").settings.denoise
    ('cest.nii.gz', 'nlm')
    """

    @property
    def inputs(self) -> Inputs:
        return self.section(Inputs)

    @property
    def settings(self) -> Settings:
        return self.section(Settings)

    @property
    def display(self) -> Display:
        return self.section(Display)

    def answered(self, settings: dict[str, Any]) -> dict[str, Any]:
        """The changes that an ``Answer`` makes. It adds to earlier answers, and undoes none."""
        adding = [name for name in ("override", "match", "skip_frames") if settings.get(name)]
        earlier = {name: getattr(self, name) for name in adding if getattr(self, name)}
        return settings | {name: f"{text}, {settings[name]}" for name, text in earlier.items()}

    def without_answers(self, *roles: str) -> dict[str, Any]:
        """The changes that take back what was answered about the inputs with these ``roles``."""
        about = [_ANSWERS_ABOUT[role] for role in roles if role in _ANSWERS_ABOUT]
        checks = {check for check, *_ in about}
        matches = [way for way in words(self.match) if way.partition("=")[0] not in roles]
        changes: dict[str, Any] = {name: None for _, *names in about for name in names}
        changes["match"] = ", ".join(matches) or None
        changes["override"] = ", ".join(c for c in words(self.override) if c not in checks) or None
        return {name: value for name, value in changes.items() if value != getattr(self, name)}

    def with_inputs(self, **changes: Any) -> Self:
        """Like ``replace``, but what was answered about a file does not pass to its successor."""
        after = self.replace(**changes)
        gone = [n for n in file_fields("scan") if _is_replaced(getattr(self, n), getattr(after, n))]
        return self.replace(**(self.without_answers(*gone) | changes))

    def for_scan(self, cest: str | Path) -> Self:
        """These settings for another scan, without this one's images and left-out frames."""
        defaults = {name: Recipe.model_fields[name].default for name in self.own_to_scan()}
        return self.replace(**{**defaults, "cest": cest})

    def own_to_scan(self) -> list[str]:
        """The settings in use that describe this one examination."""
        return [name for name in (*file_fields("scan"), *ANSWERS) if getattr(self, name)]


def file_fields(*kinds: str) -> list[str]:
    return [name for name, kind in file_options(Recipe).items() if kind in kinds]
