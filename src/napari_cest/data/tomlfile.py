"""Versioned TOML files of settings."""

import tomllib
from pathlib import Path
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.text import read_text


def read_versioned_toml(path: Path, *, kind: str, version: int) -> dict[str, Any]:
    """The settings of a file of up to ``version``. One typed by hand need not state its own."""
    try:
        settings = tomllib.loads(read_text(path, has_names=True))
    except tomllib.TOMLDecodeError as error:
        raise CestError(
            f"“{path}” is not a {kind} in TOML: {error}. Correct it, and write paths with /."
        ) from None
    if not settings:
        raise CestError(f"“{path}” holds no settings. Choose another {kind}, or save it again.")
    found = settings.pop("format_version", version)
    if str(found) not in map(str, range(1, version + 1)):
        raise CestError(
            f"“{path}” is a {kind} of format {found!r}, and this release reads up to {version}. "
            "Update napari-cest."
        )
    return settings


def without_none(value: Any) -> Any:
    """TOML has no way to write ``None``."""
    if isinstance(value, dict):
        return {key: without_none(item) for key, item in value.items() if item is not None}
    return [without_none(item) for item in value] if isinstance(value, list) else value
