"""The parts of the manual that are written elsewhere: the README, help and docstrings."""

import re
from pathlib import Path
from typing import Any

import napari_cest
from napari_cest.cli.app import app


def readme() -> str:
    text = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    outside_the_site = r"\[([^]]*)\]\((?!docs/|http|#)[^)]*\)"
    return re.sub(outside_the_site, r"\1", text).replace("](docs/", "](")


def commands() -> str:
    """From the first command on: the site has its own title and table of contents."""
    text = app.generate_docs(heading_level=1)
    return text[text.index("## napari-cest ") :]


def python_names() -> str:
    return "\n\n".join(f"::: napari_cest.{name}" for name in sorted(napari_cest.__all__))


def define_env(env: Any) -> None:
    env.macro(readme)
    env.macro(commands)
    env.macro(python_names)
