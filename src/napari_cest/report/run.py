"""One scan from its files to its exported results: the API's ``run``, and the command's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from napari_cest.data.series import Map, Note
from napari_cest.pipeline.analysis import Analysis, analyse
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import combine
from napari_cest.pipeline.regions import Regions, measure
from napari_cest.pipeline.work import StageProgress, Work


@dataclass(frozen=True, eq=False)
class Result:
    """What ``run`` returns: each step of the ``analysis``, and the ``regions``' statistics."""

    analysis: Analysis
    regions: Regions

    @property
    def maps(self) -> dict[str, Map]:
        """Every map, named like its file."""
        return self.analysis.maps

    @property
    def notes(self) -> tuple[Note, ...]:
        """All that was inferred, checked or left out."""
        return (*self.analysis.notes, *self.regions.notes)


def run(
    cest: str | Path | None = None,
    *,
    out: str | Path | None = None,
    recipe: Recipe | str | Path | None = None,
    figures: str | Sequence[str] = ("png", "svg", "pdf"),
    formats: str | Sequence[str] = (),
    overwrite: bool = False,
    keep_paths: bool = False,
    progress: StageProgress | None = None,
    **options: Any,
) -> Result:
    """Analyse one scan and, if ``out`` is given, write every result there.

    Parameters
    ----------
    cest
        The CEST series, or a folder of results whose analysis is to be repeated.
    recipe
        Saved settings.
    figures, formats
        The figures' formats, or ``"none"``; and ``"mat"`` or ``"dicom"`` beside NIfTI.
    overwrite
        Also replace drawn regions, and files that no export wrote.
    keep_paths
        Name the inputs in the results. Otherwise they go by role and checksum.
    options
        The fields of ``Recipe``. They override those of ``recipe``.

    Returns
    -------
    Result
        Its ``maps``, ``regions`` and ``notes``.

    Examples
    --------
    >>> apt = nc.run("cest.nii.gz", t1="t1.nii.gz", denoise="pca-median").maps["apt_arex"]
    >>> apt.values.ndim, apt.unit
    (3, '1/s')
    """
    settings, notes = combine(cest, recipe, options)
    work = Work(progress)
    analysis = analyse(settings, work=work)
    labels, doubts = analysis.loaded.door.labels(settings.rois) if settings.rois else (None, ())
    regions = work("Measuring", measure, analysis.z, analysis.maps, labels, *notes, *doubts)
    if out is not None:
        from napari_cest.report.export import export

        write = partial(export, overwrite=overwrite, keep_paths=keep_paths)
        work("Exporting", write, analysis, regions, out, figures=figures, formats=formats)
    return Result(analysis, regions)
