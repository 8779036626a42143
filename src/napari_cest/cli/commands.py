"""The commands for one scan. Each imports its work late, so that its --help is quick."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from napari_cest.cli.console import print_notes, progress_bar
from napari_cest.cli.flags import RECIPE_GROUPS, Switch, with_flags
from napari_cest.data.options import Options
from napari_cest.pipeline import recipe as sections
from napari_cest.pipeline.simulation_options import SimulationOptions
from napari_cest.pipeline.training_options import TrainingOptions

with_input_flags = with_flags(Input=sections.ScanOptions, without=["cest"])


@with_flags(
    **RECIPE_GROUPS,
    without=["cest"],
)
def run(
    source: str | None = None,
    /,
    *,
    out: Path,
    recipe: Path | None = None,
    figures: str = "png,svg,pdf",
    formats: str = "none",
    overwrite: Switch = False,
    keep_paths: Switch = False,
    **options: Any,
) -> None:
    """
    Parameters
    ----------
    source
        The CEST series: a file or folder, or a folder of results. Default: the recipe's.
    out
        The folder for the results.
    recipe
        Saved settings; other options override them.
    figures
        The formats of the figures, or none.
    formats
        Write the maps also as mat or dicom.
    overwrite
        Also replace drawn ROIs, and files that no export wrote. Inputs are never replaced.
    keep_paths
        Name the inputs' files and folders in the results. They may hold patients' names.
    """
    from napari_cest.report.run import run as run_scan

    with progress_bar() as progress:
        result = run_scan(
            source,
            out=out,
            recipe=recipe,
            figures=figures,
            formats=formats,
            overwrite=overwrite,
            keep_paths=keep_paths,
            progress=progress,
            **options,
        )
    for title, step in result.analysis.steps.items():
        print(f"{title}: {result.analysis.headlines[title]}")
        print_notes(step.notes)
    print(f"Regions: {', '.join(spectrum.roi for spectrum in result.regions.spectra)}")
    print_notes(result.regions.notes)
    print(f"Wrote the maps, tables and report.html to {out}")


@with_input_flags
def info(
    source: str, /, *, as_json: Annotated[Switch, Parameter("--json")] = False, **options: Any
) -> None:
    """
    Parameters
    ----------
    source
        A file or folder.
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
def convert(source: str, /, *, out: Path, overwrite: Switch = False, **options: Any) -> None:
    """
    Parameters
    ----------
    source
        A file or folder.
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
def simulate(*, out: Path, **options: Any) -> None:
    """
    Parameters
    ----------
    out
        The folder to write to.
    """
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
