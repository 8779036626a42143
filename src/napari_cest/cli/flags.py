"""Command-line flags, derived from the declarations of options."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from cyclopts import Group, Parameter

from napari_cest.data.options import Options, declared, option
from napari_cest.pipeline import recipe

Command = TypeVar("Command", bound=Callable[..., Any])
Switch = Annotated[bool, Parameter(negative=())]
Source = Annotated[str, Parameter(help="A file or folder.")]
Folder = Annotated[Path, Parameter(help="The folder to write to.")]


class FileOptions(Options):
    """The keywords that the API's ``run``, ``compare`` and ``run_study`` share."""

    recipe: str | None = option(None, "Recipe", "Saved settings; other options override them.")
    figures: str = option("png,svg,pdf", "Figures", "Their formats, or none.")
    formats: str = option("none", "Formats", "Write the maps also as mat or dicom.")
    overwrite: bool = option(
        False,
        "Overwrite",
        "Also replace drawn ROIs, and files that were edited or that this command did not write. "
        "Inputs are never replaced.",
    )
    keep_paths: bool = option(
        False,
        "Keep paths",
        "Name the inputs' files and folders in the results. They may hold patients' names.",
    )


ANALYSIS_GROUPS: dict[str, Any] = {
    "Files": FileOptions,
    "Data": recipe.DataOptions,
    "Correct": recipe.CorrectOptions,
    "Denoise": recipe.DenoiseOptions,
    "Quantify": recipe.QuantifyOptions,
    "T1": recipe.T1Options,
    "Display": recipe.Display,
    "Regions": recipe.RegionOptions,
}


def with_flags(
    *, without: Collection[str] = (), **groups: type[Options]
) -> Callable[[Command], Command]:
    """Give a command's ``**options`` a flag for each field. Only those that were typed arrive."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        for order, (title, options) in enumerate(groups.items()):
            group = Group(title, sort_key=order + 1)
            own += [
                _flag(name, options, group) for name in options.model_fields if name not in without
            ]
        command.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        return command

    return decorate


def _flag(name: str, options: type[Options], group: Group) -> inspect.Parameter:
    field = options.model_fields[name]
    kinds = (field.annotation, *get_args(field.annotation))
    choices = next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ())
    unit = declared(field, "unit")
    help = f"{field.title}{f' in {unit}' if unit else ''}. {field.description}"
    if choices:
        help += f" One of: {', '.join(map(str, choices))}."
    if field.default not in (None, (), {}, ""):
        help += f" Default: {field.default}."
    # Values stay text: the options' own validation reads them, as it does for recipes and forms.
    kind = bool if bool in kinds else list[str] if get_origin(field.annotation) is tuple else str
    flag = Parameter(
        help=help,
        group=group,
        allow_leading_hyphen=name.endswith("offsets"),
        negative_iterable=(),
        negative_none=(),
        show_default=False,
        metavar=None if kind is bool else (unit or "value").upper() if unit.isascii() else "VALUE",
    )
    annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
