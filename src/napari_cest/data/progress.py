"""Progress by callback, and chunked work on all cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

Progress = Callable[[float], None]
"""Receives the finished fraction, 0 to 1. It may raise ``Cancelled``."""


def no_progress(fraction: float) -> None:
    """The callback for callers who do not watch."""


def thread_count() -> int:
    """The cores this process may use, unless ``NAPARI_CEST_THREADS`` says otherwise."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(os.environ.get("NAPARI_CEST_THREADS") or usable or 1))


def run_in_chunks(
    work: Callable[[slice], object], count: int, *, size: int, progress: Progress = no_progress
) -> None:
    """Call ``work`` on slices of ``range(count)`` in a thread pool.

    ``work`` must release the GIL to gain from this. numba's own ``parallel=True`` is no option:
    beside napari's parallel kernels it can abort the process.
    """
    chunks = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if len(chunks) == 1:
        work(chunks[0])
        return progress(1.0)
    pool = ThreadPoolExecutor(thread_count())
    try:
        for done, _ in enumerate(pool.map(work, chunks), start=1):
            progress(done / len(chunks))
    finally:
        pool.shutdown(cancel_futures=True)
