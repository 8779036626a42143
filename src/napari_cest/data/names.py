"""Keeping the names of inputs out of exports: folders and series are named after patients.

In every note and refusal, the name of a folder, file, series or variable stands between “ and ”,
as does any text from a library that may repeat it. The dock and the console show it. An export
passes each text through ``without_names``.
"""

import hashlib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

_NAME = re.compile("“[^”]*”")
_LISTED_IN_REFUSALS = 12
CHECKSUM = "sha256:"


def is_reference(text: object) -> bool:
    """Whether an input is named by its checksum."""
    return isinstance(text, str) and text.startswith(CHECKSUM)


def file_sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def without_names(text: str, roles: Mapping[str, str]) -> str:
    """``text`` with each name replaced by its role in ``roles``, or else left out."""
    for name in sorted(roles, key=len, reverse=True):
        text = text.replace(f"“{name}”", f"[{roles[name]}]")
    return _NAME.sub("[name withheld]", text)


def first_few(items: Sequence[str], most: int = _LISTED_IN_REFUSALS) -> str:
    """Like ``a, b and 3 more``."""
    listed, more = ", ".join(items[:most]), len(items) - most
    return f"{listed} and {more} more" if more > 0 else listed
