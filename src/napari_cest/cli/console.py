"""Progress and notes in a terminal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from napari_cest.data.series import Note


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """A bar on standard error, where that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    from napari_cest.data.compiling import COMPILING, when_compiling

    console = Console(stderr=True)
    with (
        Progress(console=console, transient=True, disable=not console.is_terminal) as bar,
        when_compiling(cache(lambda: console.print(f"{COMPILING}. Later runs start at once."))),
    ):
        task = bar.add_task("Starting", total=1.0)
        yield lambda label, fraction: bar.update(task, description=label, completed=fraction)


def print_notes(notes: Iterable["Note"]) -> None:
    for note in notes:
        print(f"  {note}")
