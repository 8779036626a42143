"""Notice when numba compiles a kernel, which it does once after each installation."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba.core import event

COMPILING = "Compiling, once after installing"


class _Listener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def on_start(self, started: Any) -> None:
        kernel = started.data["dispatcher"]
        if kernel.py_func.__module__.startswith("napari_cest") and kernel.stats.cache_path:
            self._callback()

    def on_end(self, ended: Any) -> None:
        pass


def when_compiling(callback: Callable[[], None]) -> AbstractContextManager[Any]:
    """Call ``callback`` before each kernel that is compiled, in the thread that compiles it."""
    return event.install_listener("numba:compile", _Listener(callback))
