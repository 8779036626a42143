"""The commands for one scan. Each imports its work late, so that its --help is quick."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from napari_cest.cli.console import print_notes, progress_bar
from napari_cest.cli.flags import ANALYSIS_GROUPS, Folder, Source, Switch, with_flags
from napari_cest.comparison.options import CompareOptions
from napari_cest.data.options import Options
from napari_cest.pipeline import recipe as sections
from napari_cest.pipeline.simulation_options import SimulationOptions
from napari_cest.pipeline.training_options import TrainingOptions

with_input_flags = with_flags(Input=sections.ScanOptions, without=["cest"])


@with_flags(**ANALYSIS_GROUPS, without=["cest"])
def run(source: str | None = None, /, *, out: Path, **options: Any) -> None:
    """
    Parameters
    ----------
    source
        The CEST series: a file or folder, or a folder of results. Default: the recipe's.
    out
        The folder for the results.
    """
    from napari_cest.report.run import run as run_scan

    with progress_bar() as progress:
        result = run_scan(source, out=out, progress=progress, **options)
    for title, step in result.analysis.steps.items():
        print(f"{title}: {result.analysis.headlines[title]}")
        print_notes(step.notes)
    print(f"Regions: {', '.join(spectrum.roi for spectrum in result.regions.spectra)}")
    print_notes(result.regions.notes)
    print(f"Wrote the maps, tables and report.html to {out}")


@with_flags(
    Scoring=CompareOptions, **ANALYSIS_GROUPS, without=["cest", "uncertainty", "figures", "formats"]
)
def compare(
    source: str | None = None, /, *, out: Path, methods: str | None = None, **options: Any
) -> None:
    """
    Parameters
    ----------
    source
        The CEST series: a file or folder. Default: the recipe's.
    out
        The folder for scores.csv and the report.
    methods
        Names like pca-median,nlm, or all. Default: all that need no training, and only the
        quick ones on a large scan. The one named by --denoise runs with --denoise-options.
    """
    from napari_cest.comparison.run import compare as compare_scan
    from napari_cest.comparison.table import cautions
    from napari_cest.comparison.views import score_columns

    with progress_bar() as progress:
        result = compare_scan(source, out=out, methods=methods, progress=progress, **options)
    comparison = result.comparison
    print(f"Data: {comparison.loaded.summary}")
    print_notes([*(note for note in comparison.loaded.notes if note.warning), *comparison.notes])
    columns, width = score_columns(comparison)[:6], max(map(len, ["Method", *comparison.trials]))
    print("Method".ljust(width), *(f"{column.title:>10}" for column in columns))
    for name in comparison.trials:
        print(name.ljust(width), *(c.cells[name][1].rjust(max(10, len(c.title))) for c in columns))
    for name, trial in comparison.trials.items():
        for text in cautions(trial):
            print(f"Warning: {name}: {text}")
    for name, reason in comparison.refusals.items():
        print(f"Warning: {name} did not run: {reason}")
    print(result.recommendation.reason)
    print(f"Wrote scores.csv and report.html to {out}")


@with_input_flags
def info(
    source: Source, /, *, as_json: Annotated[Switch, Parameter("--json")] = False, **options: Any
) -> None:
    """
    Parameters
    ----------
    as_json
        Print JSON.
    """
    from napari_cest.pipeline.inspection import describe

    with progress_bar() as progress:
        found = describe(source, sections.ScanOptions.parse(options), partial(progress, "Reading"))
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for scan in found.pop("scans", ()):
        size = " × ".join(map(str, scan["shape"]))
        print(f"{scan['source']}\n  {scan['role'] or 'no role'}: {scan['reason']}")
        print(f"  {scan['description']}; frames: {scan['frame_count']}; voxels: {size}")
    notes, sources = found.pop("notes", ()), found.pop("sources", {})
    for key, value in found.items():
        items = value if isinstance(value, list) else ["unknown" if value is None else value]
        text = ", ".join(f"{item:.6g}" if isinstance(item, float) else str(item) for item in items)
        print(f"{key}: {text}", *([f"(from {sources[key]})"] if key in sources else []))
    print(*notes, sep="\n")


@with_input_flags
def convert(source: Source, /, *, out: Path, overwrite: Switch = False, **options: Any) -> None:
    """
    Parameters
    ----------
    out
        The file to write, ending in .nii.gz or .nii.
    overwrite
        Replace that file and its sidecar if they exist.
    """
    from napari_cest.pipeline.inspection import convert as convert_scan

    settings = sections.ScanOptions.parse(options)
    with progress_bar() as progress:
        notes = convert_scan(
            source, out, settings, overwrite=overwrite, progress=partial(progress, "Reading")
        )
    print_notes(notes)
    print(f"Wrote {out}")


@with_flags(Phantom=SimulationOptions)
def simulate(*, out: Folder, **options: Any) -> None:
    from napari_cest.pipeline.simulation import write_simulation

    settings = SimulationOptions.parse(options)
    with progress_bar() as progress:
        scan = write_simulation(settings, out, progress=partial(progress, "Simulating"))
    print(f"Wrote {scan}, with its truth beside it")


@with_flags(Training=TrainingOptions, without=["network"])
def train(network: str, /, *, out: Path, **options: Any) -> None:
    """
    Parameters
    ----------
    network
        dcae, dcae-cest, dcae-base, unet, resunet, decent or subspace-net.
    out
        The weights file to write, ending in .safetensors.
    """
    from napari_cest.pipeline.training import train as train_network

    settings = TrainingOptions.parse({**options, "network": network})
    with progress_bar() as progress:
        print(f"Wrote {train_network(settings, out, progress=partial(progress, 'Training'))}")


def denoisers() -> None:
    from napari_cest.denoisers.registry import DENOISERS

    for name, denoiser in DENOISERS.items():
        _print_entry(f"{name}: {denoiser.unavailable() or denoiser.label}", denoiser.options)
    print(*DENOISERS.broken.values(), sep="\n")


def methods() -> None:
    from napari_cest.quantify.registry import METHODS, STANDARD

    for name, method in METHODS.items():
        how = "runs by default" if name in STANDARD else f"add it with --quantify {name}"
        heading = f"{name}: {method.label}; {how}. {method.why_unsupported({}) or ''}"
        _print_entry(heading.rstrip(), method.options)
    print(*METHODS.broken.values(), sep="\n")


def _print_entry(heading: str, options: type[Options]) -> None:
    print(heading)
    for name, field in options.model_fields.items():
        default = "" if field.default is None else f" Default: {field.default}."
        print(f"  {name}: {field.description or ''}{default}")
