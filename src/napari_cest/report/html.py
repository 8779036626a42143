"""The report of one scan: a single HTML file that needs nothing else."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup

from napari_cest.data.series import main_maps
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.pipeline.analysis import Analysis
from napari_cest.pipeline.loading import Loaded
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.recipe_file import exported_text
from napari_cest.pipeline.regions import Regions
from napari_cest.report.wording import number, p_value

_PACKAGES = "napari-cest", "numpy", "scipy", "numba"


@pass_context
def _made_public(context: Context, value: Any) -> Any:
    """Every text on a page passes through here, so that none can name an input."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return context.get("public", str)(value) if is_text and "“" in value else value


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("napari_cest", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_made_public,
    )
    templates.filters |= {"number": number, "p_value": p_value}
    return templates


def render_page(template: str, pictures: Mapping[str, bytes], **values: Any) -> str:
    """Fill a template of this package, escaping all text. ``pictures`` are PNG files by name."""
    return (
        _templates()
        .get_template(template)
        .render(
            pictures={name: b64encode(png).decode() for name, png in pictures.items()},
            versions=", ".join(f"{package} {version(package)}" for package in _PACKAGES),
            **values,
        )
    )


def report_html(
    analysis: Analysis, regions: Regions, pictures: Mapping[str, bytes], *, keep_paths: bool = False
) -> str:
    main = main_maps(analysis.maps)
    return render_page(
        "report/report.html.j2",
        pictures,
        **naming(analysis.recipe, analysis.loaded, keep_paths=keep_paths),
        analysis=analysis,
        regions=regions,
        main=main,
        errors=[error for name in main for error in analysis.quantified.errors_of(name)],
        warnings=[note for note in (*analysis.notes, *regions.notes) if note.warning],
        citation=DENOISERS[analysis.recipe.denoise].citation,
    )


def naming(recipe: Recipe, loaded: Loaded, *, keep_paths: bool) -> dict[str, Any]:
    """The scan's ``name`` in a report, and the function that makes a text ``public``."""
    checksum = loaded.reference.split(":")[1][:8]
    name = Path(str(recipe.cest)).name if keep_paths else f"scan {checksum}"
    return {"name": name, "public": exported_text(recipe, keep_paths=keep_paths)}
