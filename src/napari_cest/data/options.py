"""Options are declared once; forms, flags and validation derive from the declaration."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.fields import FieldInfo

from napari_cest.data.errors import CestError

FileKind = Literal["", "scan", "text"]
"""Whether an option names an image of this one examination, or may name a reusable file."""


def option(
    default: Any, title: str, help: str, *, unit: str = "", file: FileKind = "", **limits: Any
) -> Any:
    """Declare a field of an ``Options`` class. ``limits`` are pydantic's ``ge``, ``le``, ..."""
    extra: dict[str, Any] = {"unit": unit, "file": file}
    return Field(default, title=title, description=help, json_schema_extra=extra, **limits)


def declared(field: FieldInfo, key: Literal["unit", "file"]) -> str:
    """What ``option`` was told of a field."""
    extra = field.json_schema_extra
    return str(extra.get(key, "")) if isinstance(extra, dict) else ""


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
