"""The command that compares denoisers."""

from pathlib import Path
from typing import Any

from napari_cest.cli.console import print_notes, progress_bar
from napari_cest.cli.flags import RECIPE_GROUPS, Switch, with_flags
from napari_cest.comparison.options import CompareOptions


@with_flags(
    Scoring=CompareOptions,
    **RECIPE_GROUPS,
    without=["cest", "uncertainty"],
)
def compare(
    source: str | None = None,
    /,
    *,
    out: Path,
    methods: str | None = None,
    recipe: Path | None = None,
    overwrite: Switch = False,
    keep_paths: Switch = False,
    **options: Any,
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
    recipe
        Saved settings; other options override them.
    overwrite
        Also replace files that were edited, or that no comparison wrote.
    keep_paths
        Name the inputs' files and folders in the results. They may hold patients' names.
    """
    from napari_cest.comparison.run import compare as compare_scan
    from napari_cest.comparison.table import cautions
    from napari_cest.comparison.views import score_columns

    with progress_bar() as progress:
        result = compare_scan(
            source,
            out=out,
            methods=methods,
            recipe=recipe,
            overwrite=overwrite,
            keep_paths=keep_paths,
            progress=progress,
            **options,
        )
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
