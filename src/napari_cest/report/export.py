"""Step 6: write every result of an analysis to a folder."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.options import words
from napari_cest.data.progress import Progress, no_progress, thread_count
from napari_cest.io.folder_export import is_handmade, replacing_results
from napari_cest.io.mat_export import write_mat
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.table import write_csv
from napari_cest.pipeline.analysis import Analysis
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import RECIPE, exported_text, input_paths, recipe_toml
from napari_cest.pipeline.regions import Regions
from napari_cest.quantify.pools import PRESETS
from napari_cest.report.figures import FIGURE_FORMATS, quality_figure, render, standard_figures
from napari_cest.report.html import report_html
from napari_cest.roi.comparison import RoiTest
from napari_cest.roi.statistics import RoiStats

ROI_LEGEND = "1 tumour, 2 contralateral, further labels free"
MAP_FORMATS = "mat", "dicom"


def export(
    analysis: Analysis,
    regions: Regions,
    folder: str | Path,
    *,
    figures: str | Sequence[str] = FIGURE_FORMATS,
    formats: str | Sequence[str] = (),
    overview: bytes | None = None,
    overwrite: bool = False,
    keep_paths: bool = False,
    progress: Progress = no_progress,
) -> None:
    """Write maps, tables, figures, the recipe and the report, in place of an earlier export.

    Nothing in ``folder`` changes until all is written. Regions that the recipe does not name
    count as drawn: a later export replaces them only with ``overwrite``. Maps are written as
    NIfTI, and also in ``formats``, some of ``MAP_FORMATS``. With an ``overview``, a PNG, the
    report shows that, and no figure is drawn. No input is named but by role and checksum,
    unless ``keep_paths`` asks for it.
    """
    figures, formats = check_formats(figures, formats)
    folder, recipe = Path(folder).expanduser(), analysis.recipe
    handmade = {}
    if regions.labels.any() and (not recipe.rois or is_handmade(recipe.rois)):
        handmade["rois"] = "rois.nii.gz"
    if analysis.mask_painted or is_handmade(recipe.mask):
        handmade["mask"] = "mask.nii.gz"
    repeatable = _with_inline_model(analysis).replace(
        **{option: folder / name for option, name in handmade.items()}
    )
    inputs = input_paths(recipe.replace(**dict.fromkeys(handmade)))
    public = exported_text(recipe, keep_paths=keep_paths)
    with (
        replacing_results(
            folder, inputs=inputs, handmade=handmade.values(), overwrite=overwrite
        ) as staging,
        # Compression releases the GIL, so the images are written while the figures are drawn.
        ThreadPoolExecutor(thread_count()) as pool,
    ):
        geometry, known = analysis.z.geometry, {str(recipe.cest): analysis.loaded.reference}
        saved = pool.submit(recipe_toml, repeatable, folder, keep_paths=keep_paths, known=known)
        writing = [
            pool.submit(write_nifti, staging / f"{name}.nii.gz", values, geometry, sidecar=sidecar)
            for name, values, sidecar in _images(analysis, regions, public)
        ]
        _write_tables(staging, analysis, regions)
        _write_other_formats(staging, analysis, regions, formats)
        if overview is None:
            pictures = _write_figures(staging, analysis, regions, figures, progress)
        else:
            pictures = {"maps": overview}
        page = report_html(analysis, regions, pictures, keep_paths=keep_paths)
        (staging / RECIPE).write_text(saved.result(), encoding="utf-8")
        (staging / "report.html").write_text(page, encoding="utf-8")
        for job in writing:
            job.result()
        progress(1.0)


def check_formats(
    figures: str | Sequence[str], formats: str | Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Both as tuples of known formats. They may come as text like ``png,svg`` or ``none``."""

    def named(given: str | Sequence[str] | None) -> tuple[str, ...]:
        text = given if isinstance(given, str) else " ".join(given or ())
        return tuple(word for word in words(text) if word != "none")

    figures, formats = named(figures), named(formats)
    if unknown := set(figures) - set(FIGURE_FORMATS):
        raise CestError(f"Cannot draw {', '.join(unknown)} figures. Choose from png, svg and pdf.")
    if unknown := set(formats) - set(MAP_FORMATS):
        raise CestError(f"Cannot write maps as {', '.join(unknown)}. Choose from mat and dicom.")
    return figures, formats


def _with_inline_model(analysis: Analysis) -> Recipe:
    """A pool file may change or vanish, so the recipe holds its content."""
    recipe, fit = analysis.recipe, analysis.quantified.fit
    if fit is None or recipe.model in ("auto", *PRESETS):
        return recipe
    return recipe.replace(model=fit.model)


def _images(
    analysis: Analysis, regions: Regions, public: Callable[[str], str]
) -> Iterable[tuple[str, Any, dict[str, Any]]]:
    z = analysis.z
    protocol = {name: value for name, value in asdict(z.protocol).items() if value is not None}
    formula = "S/S0, after the denoising and corrections of recipe.toml"
    yield "z", z.values, {"unit": "", "formula": formula, "offsets_ppm": z.offsets_ppm, **protocol}
    yield "mask", z.inside, {"unit": "", "formula": "1 where the scan was analysed"}
    yield "rois", regions.labels, {"unit": "", "formula": ROI_LEGEND}
    for name, image in analysis.maps.items():
        notes = [public(note.text) for note in image.notes]
        sidecar = {"label": image.label, "unit": image.unit, "formula": image.formula}
        yield name, image.values, {**sidecar, "notes": notes}


def _write_tables(folder: Path, analysis: Analysis, regions: Regions) -> None:
    write_csv(folder / "roi_stats.csv", _columns(RoiStats), map(astuple, regions.stats))
    write_csv(
        folder / "roi_tests.csv",
        ["map", "unit", *_columns(RoiTest)],
        ((name, analysis.maps[name].unit, *astuple(test)) for name, test in regions.tests.items()),
    )
    write_csv(
        folder / "roi_spectra.csv",
        ["roi", "offset_ppm", "mean", "sd", "n"],
        (
            (spectrum.roi, *point)
            for spectrum in regions.spectra
            for point in zip(
                spectrum.offsets_ppm, spectrum.mean, spectrum.sd, spectrum.n, strict=True
            )
        ),
    )


def _columns(row_type: type) -> list[str]:
    return [field.name for field in fields(row_type)]


def _write_other_formats(
    folder: Path, analysis: Analysis, regions: Regions, formats: Sequence[str]
) -> None:
    if "mat" in formats:
        write_mat(folder / "maps.mat", analysis.z, analysis.maps, regions.labels)
    if "dicom" in formats:
        from napari_cest.io.parametric_map import write_parametric_maps

        write_parametric_maps(folder / "dicom", analysis.maps, analysis.z.geometry)


def _write_figures(
    folder: Path, analysis: Analysis, regions: Regions, formats: Sequence[str], progress: Progress
) -> dict[str, bytes]:
    """Returns each figure as PNG, for the report."""
    figures = standard_figures(analysis, regions)
    pictures = {"quality": render(quality_figure(analysis), "png")}
    (folder / "figures").mkdir()
    for done, (name, figure) in enumerate(figures.items()):
        progress(done / len(figures))
        pictures[name] = render(figure, "png")
        for suffix in formats:
            content = pictures[name] if suffix == "png" else render(figure, suffix)
            (folder / "figures" / f"{name}.{suffix}").write_bytes(content)
    return pictures
