"""The commands for studies."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

from napari_cest.cli.console import print_notes, progress_bar
from napari_cest.cli.flags import ANALYSIS_GROUPS, Folder, Switch, with_flags
from napari_cest.data.errors import CestError
from napari_cest.study.options import StudyOptions


@with_flags(Statistics=StudyOptions, **ANALYSIS_GROUPS, without=["cest"])
def study(
    table: Path,
    /,
    *,
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    scan_figures: Switch = False,
    **options: Any,
) -> None:
    """
    Parameters
    ----------
    table
        CSV or XLSX with a row for each scan: subject, cest, and optionally group, condition,
        repeat, exclude and any option below. Its columns override the options and the recipe.
        Or a project.
    out
        The folder for the results.
    workers
        Processes of the local cluster. Default: one for each core. 0 works in this process.
    scheduler
        The address of a dask scheduler to use instead, like tcp://node1:8786.
    scan_figures
        Also draw each scan's own figures, as run does. It is slower.
    """
    from napari_cest.study.run import run_study

    with progress_bar() as bar:
        shown = set()

        def progress(label: str, fraction: float) -> None:
            bar(label, fraction)
            if not sys.stderr.isatty() and label not in shown:  # the log of a batch job
                shown.add(label)
                print(label, file=sys.stderr, flush=True)

        options |= {"workers": workers, "scheduler": scheduler, "scan_figures": scan_figures}
        result = run_study(table, out=out, progress=progress, **options)
    _print_summary(result)
    print(f"Wrote {'status.csv' if result.kept_earlier else 'the tables and report.html'} to {out}")
    if result.failed:
        lines = "".join(f"\n  {scan.row.title}: {scan.message}" for scan in result.failed)
        raise CestError(f"{len(result.failed)} of {len(result.scans)} scans failed:{lines}")


def _print_summary(result: Any) -> None:
    from napari_cest.report.wording import number, p_text

    reused = sum(scan.reused for scan in result.scans)
    print(f"{len(result.analysed)} scans have results; {reused} of them were up to date.")
    for name in result.main_maps:
        for test in result.headline_tests(name):
            found = test.outcome
            print(
                f"{name}, {test.comparison.title}: {number(found.difference)} "
                f"({number(found.ci_low)} to {number(found.ci_high)}), {test.test}, n = {test.n}, "
                f"{p_text(found.p)}, Holm {p_text(test.p_holm)}"
            )
    print_notes(result.notes)
    if warned := sum(bool(scan.record and scan.message) for scan in result.scans):
        print(f"  Scans with warnings of their own, which status.csv lists: {warned}")


def tutorial(*, out: Folder) -> None:
    from napari_cest.study.tutorial import write_tutorial_study

    with progress_bar() as progress:
        table = write_tutorial_study(out, progress=partial(progress, "Simulating"))
    print(f'Wrote six simulated rats. Analyse them with: napari-cest study "{table}" --out results')
