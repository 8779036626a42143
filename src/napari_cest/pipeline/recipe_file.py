"""Recipes as TOML. Paths in the file are relative to it, so a folder can be moved whole."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tomli_w

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.data.tomlfile import read_versioned_toml
from napari_cest.io.scans import split_source
from napari_cest.pipeline.recipe import Recipe, file_fields
from napari_cest.quantify.pools import PRESETS

FORMAT_VERSION = 1
_MODEL_NAMES = {"auto", "none", *PRESETS}


def read_recipe(path: str | Path) -> Recipe:
    path = Path(path)
    settings = read_versioned_toml(path, kind="recipe", version=FORMAT_VERSION)
    spelled = {name.lower().replace("-", "_"): value for name, value in settings.items()}
    recipe = Recipe.parse(spelled, source=str(path))

    def located(name: str, text: str) -> str:
        joined = path.parent / os.path.expanduser(text)  # noqa: PTH111 - never raises
        return str(joined) if name in file_fields("scan") or _names_a_file(joined) else text

    return _with_paths(recipe, located)


def recipe_toml(recipe: Recipe, folder: Path, *, keep_paths: bool = False) -> str:
    """The text of a recipe file that will lie in ``folder``."""

    def relative(name: str, text: str) -> str:
        if name not in file_fields("scan") and not _names_a_file(text):
            return text
        path, selector = split_source(text)
        path = path.parent.resolve() / path.name
        if path.drive == folder.resolve().drive:
            path = Path(os.path.relpath(path, folder.resolve()))
        if re.search("[\ud800-\udfff]", str(path)):  # how Python holds bytes that are not UTF-8
            raise CestError(
                f"A recipe cannot hold the path {str(path)!a}, as it is not UTF-8. Rename it."
            )
        return path.as_posix() + (f"#{selector}" if selector else "")

    settings = _with_paths(recipe, relative).model_dump(mode="json", exclude_none=True)
    options = settings["denoise_options"].items()
    settings["denoise_options"] = {name: value for name, value in options if value is not None}
    return tomli_w.dumps({"format_version": FORMAT_VERSION, **settings})


def input_roles(recipe: Recipe) -> dict[str, str]:
    """For each way in which a message may name an input, what an export calls it instead."""
    roles = {}

    def collect(name: str, text: str) -> str:
        path, _ = split_source(text)
        for spelling in (text, Path(text).name, str(path), path.name):
            roles[spelling] = f"{Recipe.model_fields[name].title} input"
        return text

    _with_paths(recipe, collect)
    return roles


def input_paths(recipe: Recipe) -> list[Path]:
    """The files and folders that the recipe names."""
    found = []

    def collect(name: str, text: str) -> str:
        if name in file_fields("scan") or _names_a_file(text):
            found.append(split_source(text)[0].resolve())
        return text

    _with_paths(recipe, collect)
    return found


def combine(
    cest: str | Path | None, saved: Recipe | str | Path | None, options: dict[str, Any]
) -> tuple[Recipe, tuple[Note, ...]]:
    """A saved recipe, overridden by ``options``, for the scan ``cest``.

    One examination's ROIs and maps must never be applied to another unasked.
    """
    recipe = saved if isinstance(saved, Recipe) else read_recipe(saved) if saved else Recipe()
    notes = []
    if cest is not None and recipe.cest and _identity(cest) != _identity(recipe.cest):
        dropped = [name for name in recipe.own_to_scan() if name not in ("cest", *options)]
        recipe = recipe.for_scan(cest)
        if dropped:
            text = (
                f"The recipe was saved for another scan, so its {', '.join(dropped)} went unused."
            )
            notes.append(Note(text, warning=True))
    return recipe.replace(**options, cest=cest or recipe.cest), tuple(notes)


def _identity(source: str | Path) -> tuple[Path, str | None]:
    path, selector = split_source(source)
    return path.resolve(), selector


def _names_a_file(text: str | Path) -> bool:
    # Unlike Path's, these take typed lists that are too long to be a file name.
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def _with_paths(recipe: Recipe, change: Callable[[str, str], str]) -> Recipe:
    changes: dict[str, Any] = {}
    for name in file_fields("scan", "text"):
        value = getattr(recipe, name)
        if isinstance(value, tuple):
            changes[name] = [change(name, item) for item in value]
        elif value and isinstance(value, str) and not (name == "model" and value in _MODEL_NAMES):
            changes[name] = change(name, value)
    return recipe.replace(**changes)
