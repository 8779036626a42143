"""Runs the stages of an analysis, reusing those whose arguments have not changed."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Any, TypeVar

import numpy as np

Result = TypeVar("Result")
StageProgress = Callable[[str, float], None]
"""Receives the stage's name and its finished fraction. It may raise ``Cancelled``."""

_REMEMBERED_BYTES = 2**30
_COPIES_PER_RUN = 4
_MOST_RUNS = 16


@dataclass
class _Entry:
    call: tuple[Any, ...]
    result: Any
    runs: set[int]


class Work:
    """``work(label, function, ...)`` is ``function(...)``, with progress and a memory.

    Options and masks are compared by value, and data by identity: an unchanged stage returns the
    same object, so the stages after it are found unchanged too.
    """

    def __init__(self, progress: StageProgress | None = None) -> None:
        self.progress = progress
        self._entries: list[_Entry] = []
        self._run = 0
        self._finished: list[int] = []

    def __call__(
        self, label: str, function: Callable[..., Result], *args: Any, **kwargs: Any
    ) -> Result:
        call = (function, *args, *kwargs, *kwargs.values())
        if entry := self._find(call):
            entry.runs.add(self._run)
            return entry.result

        def report(fraction: float) -> None:
            if self.progress is not None:
                self.progress(label, fraction)

        report(0.0)
        if "progress" in signature(function).parameters:
            kwargs["progress"] = report
        result = function(*args, **kwargs)
        self._entries.append(_Entry(call, result, {self._run}))
        return result

    def recall(self, function: Callable[..., Result], *args: Any) -> Result | None:
        """The result of this call, if it is known."""
        entry = self._find((function, *args))
        return entry.result if entry else None

    def remember(self, result: Any, function: Callable[..., Any], *args: Any) -> None:
        """Take the result of a call that was made elsewhere."""
        self._entries.append(_Entry((function, *args), result, {self._run}))

    def start_run(self) -> None:
        """Forget what only runs that were cut short have used, but for the last of them."""
        self._keep({*self._finished, self._run})
        self._run += 1

    def finish_run(self, data_bytes: int) -> None:
        """Forget old runs. Small scans keep many, so that going back to a denoiser is instant."""
        kept = np.clip(_REMEMBERED_BYTES // (_COPIES_PER_RUN * data_bytes), 1, _MOST_RUNS)
        self._finished = [*self._finished, self._run][-kept:]
        self._keep(set(self._finished))

    def _find(self, call: tuple[Any, ...]) -> _Entry | None:
        alike = (entry for entry in self._entries if len(entry.call) == len(call))
        return next((entry for entry in alike if all(map(_same, entry.call, call))), None)

    def _keep(self, runs: set[int]) -> None:
        self._entries = [entry for entry in self._entries if entry.runs & runs]


def _same(one: Any, other: Any) -> bool:
    if one is other:
        return True
    arrays = [item for item in (one, other) if isinstance(item, np.ndarray)]
    if not arrays:
        return one == other
    return all(array.dtype == bool for array in arrays) and np.array_equal(one, other)
