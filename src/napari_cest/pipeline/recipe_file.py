"""Recipes as TOML. They name inputs by checksum or, if asked, by a path relative to the file."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

from napari_cest.data.errors import CestError
from napari_cest.data.names import is_reference, without_names
from napari_cest.data.options import file_options
from napari_cest.data.registry import Entry
from napari_cest.data.series import Note
from napari_cest.data.tomlfile import read_versioned_toml, without_none
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.io.folder_export import WouldOverwrite, exported_digests, exported_files
from napari_cest.io.folders import files_under, format_of
from napari_cest.io.scans import split_source
from napari_cest.pipeline import references
from napari_cest.pipeline.recipe import Recipe, file_fields
from napari_cest.quantify.pools import PRESETS
from napari_cest.quantify.registry import METHODS

FORMAT_VERSION = 2  # version 1 knew no checksums, and is read as it is
RECIPE = "recipe.toml"
_MODEL_NAMES = {"auto", "none", *PRESETS}
_EXPORTED_DRAWINGS = "rois.nii.gz", "mask.nii.gz"


def read_recipe(path: str | Path) -> Recipe:
    """Read saved settings.

    Parameters
    ----------
    path
        A TOML file, such as the ``recipe.toml`` of an export.

    Returns
    -------
    Recipe
        An input that the file names by checksum becomes its path, if this machine has used
        it or it lies near the file. Otherwise it must be given before the recipe can run.

    Examples
    --------
    >>> _ = nc.run("cest.nii.gz", out="first-results", model="none", figures="none")
    >>> nc.read_recipe("first-results/recipe.toml").model
    'none'
    """
    path = Path(path)
    recipe = _as_written(path)
    nearby = references.Surroundings(path.resolve().parent)

    def located(name: str, text: str) -> str:
        if is_reference(text):
            known = references.remembered(text, _role(name), path.parent)
            return known or nearby.find(text, _role(name)) or text
        joined = path.parent / os.path.expanduser(text)  # noqa: PTH111 - never raises
        return str(joined) if _role(name) or _names_a_file(joined) else text

    return _with_paths(recipe, located)


def recipe_toml(
    recipe: Recipe, folder: Path, *, keep_paths: bool = False, known: Mapping[str, str] = {}
) -> str:
    """The text of a recipe file that will lie in ``folder``. ``known`` checksums save time."""

    def saved(name: str, text: str) -> str:
        if is_reference(text) or not (_role(name) or _names_a_file(text)):
            return text
        relative = _relative(text, folder)
        if keep_paths and re.search("[\ud800-\udfff]", relative):  # bytes that are not UTF-8
            raise CestError(
                f"A recipe cannot hold the path “{relative!a}”, as it is not UTF-8. Rename it."
            )
        if keep_paths or relative in _EXPORTED_DRAWINGS:
            return relative
        reference = known.get(text) or references.reference_to(text, _role(name))
        references.remember(reference, text, folder)
        return reference

    settings = _with_paths(recipe, saved).model_dump(mode="json", exclude_none=True)
    return tomli_w.dumps({"format_version": FORMAT_VERSION, **without_none(settings)})


def input_roles(recipe: Recipe) -> dict[str, str]:
    """For each way in which a message may name an input, what an export calls it instead."""
    roles: dict[str, str] = {}
    for name, text in _files(recipe):
        path, _ = split_source(text)
        title = Recipe.model_fields[name].title if name in Recipe.model_fields else name
        roles |= dict.fromkeys((text, Path(text).name, str(path), path.name), f"{title} input")
    return roles


def exported_text(recipe: Recipe, *, keep_paths: bool) -> Callable[[str], str]:
    """What every note passes through on its way into an export."""
    return str if keep_paths else partial(without_names, roles=input_roles(recipe))


def input_paths(recipe: Recipe) -> list[Path]:
    """The files and folders that the recipe names."""
    return [split_source(text)[0].resolve() for _, text in _files(recipe)]


def require_inputs(recipe: Recipe) -> None:
    """Ask for the inputs that a recipe names by checksum, and that were not found."""
    if missing := dict.fromkeys(name for name, text in _files(recipe) if is_reference(text)):
        named = " ".join(f"({name})" for name in missing)
        raise CestError(
            "The recipe names its inputs by checksum, and some were moved, were changed or are on "
            f"another machine. Give them again: {named}."
        )


def results_recipe(folder: str | Path) -> Path | None:
    """The recipe of the analysis that was exported to ``folder``, if that is all that it holds."""
    folder = Path(os.path.expanduser(folder))  # noqa: PTH111 - never raises
    if not folder.is_dir() or RECIPE not in (exported := exported_digests(folder)):
        return None
    others = (f for f in files_under(folder) if f.relative_to(folder).as_posix() not in exported)
    return None if any(map(format_of, others)) else folder / RECIPE


def require_same_scan(folder: Path, reference: str) -> None:
    """Refuse to replace the results in ``folder`` if they are those of another scan."""
    if RECIPE in exported_files(folder):
        with suppress(CestError):  # an edited recipe is protected as such
            saved = _as_written(folder / RECIPE).cest or ""  # its checksum spares finding the scan
            if not is_reference(saved):
                saved = read_recipe(folder / RECIPE).cest or ""
            if references.are_copies(saved, reference):
                return
        raise WouldOverwrite(
            f"“{folder}” holds the results of another scan. Choose another folder, or replace them."
        )


def combine(
    cest: str | Path | None, saved: Recipe | str | Path | None, options: dict[str, Any]
) -> tuple[Recipe, tuple[Note, ...]]:
    """A saved recipe, overridden by ``options``, for the scan ``cest``.

    One examination's ROIs and maps must never be applied to another unasked. A folder of
    results stands for the analysis that wrote it.
    """
    notes = []
    if cest is not None and (earlier := results_recipe(cest)):
        notes.append(Note("This is a folder of results, so its analysis was opened again."))
        cest = read_recipe(earlier).cest if saved else None  # another recipe, for that scan
        saved = saved or earlier
    recipe = saved if isinstance(saved, Recipe) else read_recipe(saved) if saved else Recipe()
    if cest is None:
        return recipe.with_inputs(**options), tuple(notes)
    if recipe.cest and not _same_scan(str(cest), recipe.cest):
        dropped = [name for name in recipe.own_to_scan() if name not in ("cest", *options)]
        recipe = recipe.for_scan(cest)
        if named := ", ".join(dropped):
            text = f"The recipe was saved for another scan, so its {named} went unused."
            notes.append(Note(text, warning=True, unused=f"recipe's {named}"))
    recipe = recipe.with_inputs(**options, cest=cest)
    nearby = references.Surroundings(split_source(cest)[0].resolve())

    def found(name: str, text: str) -> str:
        return (is_reference(text) and nearby.find(text, _role(name))) or text

    return _with_paths(recipe, found), tuple(notes)


def _as_written(path: Path) -> Recipe:
    settings = read_versioned_toml(path, kind="recipe", version=FORMAT_VERSION)
    spelled = {name.lower().replace("-", "_"): value for name, value in settings.items()}
    return Recipe.parse(spelled, source=f"“{path}”")


def _same_scan(source: str, saved: str) -> bool:
    (path, selector), (saved_path, saved_selector) = split_source(source), split_source(saved)
    if (path.resolve(), selector) == (saved_path.resolve(), saved_selector):
        return True
    return references.are_copies(source, saved)


def _relative(source: str, folder: Path) -> str:
    path, selector = split_source(source)
    path = path.parent.resolve() / path.name
    if path.drive == folder.resolve().drive:
        path = Path(os.path.relpath(path, folder.resolve()))
    return path.as_posix() + (f"#{selector}" if selector else "")


def _role(name: str) -> str | None:
    """The setting's name if it holds an image, which is the part that the image plays."""
    return name if name in file_fields("scan") else None


def _names_a_file(text: str | Path) -> bool:
    # Unlike Path's, these take typed lists that are too long to be a file name.
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def _files(recipe: Recipe) -> list[tuple[str, str]]:
    """Each setting that names a file, and its text."""
    found = []

    def collect(name: str, text: str) -> str:
        if _role(name) or is_reference(text) or _names_a_file(text):
            found.append((name, text))
        return text

    _with_paths(recipe, collect)
    return found


def _with_paths(recipe: Recipe, change: Callable[[str, str], str]) -> Recipe:
    """Apply ``change`` to each setting that may name a file."""
    changes: dict[str, Any] = {}
    for name in file_fields("scan", "text"):
        value = getattr(recipe, name)
        if isinstance(value, tuple):
            changes[name] = [change(name, item) for item in value]
        elif value and isinstance(value, str) and not (name == "model" and value in _MODEL_NAMES):
            changes[name] = change(name, value)

    def changed(entry: Entry | None, own: dict[str, Any]) -> dict[str, Any]:
        files = file_options(entry.options) if entry else {}
        return own | {name: change(name, str(own[name])) for name in files if own.get(name)}

    if recipe.denoise_options:
        changes["denoise_options"] = changed(DENOISERS.get(recipe.denoise), recipe.denoise_options)
    further = recipe.quantify_options.items()
    changes["quantify_options"] = {name: changed(METHODS.get(name), own) for name, own in further}
    return recipe.replace(**changes)
