"""Options are declared once; forms, flags and validation derive from the declaration."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from napari_cest.data.errors import CestError

FileKind = Literal["", "scan", "text"]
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


def public_options(options: "Options", *, changed_only: bool = False) -> dict[str, Any]:
    """The values for an export, in which a file goes by no name."""
    values = options.model_dump(exclude_defaults=changed_only)
    fields = type(options).model_fields
    return values | {n: "own file" for n in values if values[n] and declared(fields[n], "file")}


def words(text: str | None) -> list[str]:
    """The names in ``a, b c = d``, in lower case and each once: ``a``, ``b`` and ``c=d``."""
    joined = re.sub(r"\s*=\s*", "=", text or "")
    return list(dict.fromkeys(re.findall(r"[^\s,;]+", joined.lower())))


class Options(BaseModel):
    """A frozen set of validated options."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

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

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some options changed."""
        return self.parse({**dict(self), **changes})

    def section(self, options: type[Section]) -> Section:
        """Only the options that a base class declares, so that a cache can tell if they change."""
        values = {name: getattr(self, name) for name in options.model_fields}
        return cast(Section, options.model_construct(**values))
