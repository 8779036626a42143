"""Options are declared once; forms, flags and validation derive from the declaration."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, cast, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator
from pydantic.fields import FieldInfo

from napari_cest.data.errors import CestError
from napari_cest.data.names import file_sha256

FileKind = Literal["", "scan", "text"]
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")  # or three decimals: it is refused
Section = TypeVar("Section", bound="Options")


def option(
    default: Any, title: str, help: str, *, unit: str = "", file: FileKind = "", **limits: Any
) -> Any:
    """Declare a field of an ``Options`` class.

    Parameters
    ----------
    title, help, unit
        The label of its form row, its tooltip, and the unit that both show.
    file
        ``"scan"`` if it names an image of one examination, ``"text"`` if it may name another file.
    limits
        pydantic's ``ge``, ``gt``, ``le`` and ``lt``.

    Returns
    -------
    pydantic.fields.FieldInfo

    Examples
    --------
    >>> class Blur(nc.Options):
    ...     sigma: float = nc.option(1.0, "Width", "The SD of the blur.", unit="voxels", gt=0)
    >>> Blur.parse({"sigma": "2"}).sigma
    2.0
    """
    extra: dict[str, Any] = {"unit": unit, "file": file}
    return Field(default, title=title, description=help, json_schema_extra=extra, **limits)


def declared(field: FieldInfo, key: Literal["unit", "file"]) -> str:
    """What ``option`` was told of a field."""
    extra = field.json_schema_extra
    return str(extra.get(key, "")) if isinstance(extra, dict) else ""


def file_options(options: type["Options"]) -> dict[str, str]:
    """The ``FileKind`` of each option that may name a file."""
    kinds = {name: declared(field, "file") for name, field in options.model_fields.items()}
    return {name: kind for name, kind in kinds.items() if kind}


def public_options(options: "Options", **which: Any) -> dict[str, Any]:
    """The values for an export. A file goes by no name, but by the start of its checksum."""
    values = options.model_dump(**which)
    for name, kind in file_options(type(options)).items():
        if values.get(name):
            path = os.path.expanduser(str(values[name]))  # noqa: PTH111 - it may be typed text
            is_shared = kind == "text" and os.path.isfile(path)  # noqa: PTH113
            values[name] = f"file {file_sha256(Path(path))[:8]}" if is_shared else "own"
    return values


def types_in(annotation: Any) -> list[Any]:
    """All that an annotation names, like ``tuple``, ``float`` and a literal's words."""
    inner = [found for part in get_args(annotation) for found in types_in(part)]
    return [get_origin(annotation) or annotation, *inner]


def words(text: str | None) -> list[str]:
    """The names in ``a, b c = d``, in lower case and each once: ``a``, ``b`` and ``c=d``."""
    joined = re.sub(r"\s*=\s*", "=", text or "")
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", joined.lower())))


def _as_meant(given: Any, types: list[Any]) -> Any:
    if str in types or not isinstance(given, str):
        return str(given) if str in types and isinstance(given, Path) else given
    if float in types or int in types:
        text = given.strip().replace("−", "-")
        return text if _THOUSANDS.fullmatch(text) else text.replace(",", ".")
    choices = (word for word in types if isinstance(word, str))
    return next((word for word in choices if word.lower() == given.lower()), given)


class Options(BaseModel):
    """A frozen set of validated options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _as_typed(cls, given: Any, about: ValidationInfo) -> Any:
        """Paths, decimal commas, choices in another letter case, and lists of numbers like 1:2."""
        types = types_in(cls.model_fields[str(about.field_name)].annotation)
        is_list = tuple in types or list in types
        if is_list and isinstance(given, str) and str not in types:
            if "," in given and not re.search("[|:]", given):
                raise ValueError("separate the numbers by colons, like 1:2.5")
            given = re.split("[|:]", given)
        if is_list and isinstance(given, list | tuple):
            return [_as_meant(item, types) for item in given]
        return _as_meant(given, types)

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, source: str = "Settings") -> Self:
        """Validate ``values``, refusing in words a user can act on."""
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                name = ".".join(map(str, problem["loc"]))
                reason = problem["msg"].removeprefix("Value error, ")
                if problem["type"] == "extra_forbidden":
                    reason = "there is no such setting; check its spelling"
                problems.append(f"{name}: {reason}" if name else reason)
            raise CestError(f"{source}: {'; '.join(problems)}") from None

    @classmethod
    def parse_given(cls, values: Mapping[str, Any], *, source: str = "Settings") -> dict[str, Any]:
        """Like ``parse``, but only the options that ``values`` name, as a dictionary."""
        parsed = cls.parse(values, source=source)
        return {name: getattr(parsed, name) for name in values}

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some options changed."""
        return self.parse({**dict(self), **changes})

    def section(self, options: type[Section]) -> Section:
        """Only the options that a base class declares, so that a cache can tell if they change."""
        values = {name: getattr(self, name) for name in options.model_fields}
        return cast(Section, options.model_construct(**values))
