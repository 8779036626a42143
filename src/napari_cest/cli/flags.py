"""Command-line flags, derived from the declarations of options."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from cyclopts import Group, Parameter

from napari_cest.data.options import Options, declared
from napari_cest.pipeline import recipe

Command = TypeVar("Command", bound=Callable[..., Any])
Switch = Annotated[bool, Parameter(negative=())]
RECIPE_GROUPS: dict[str, Any] = {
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
