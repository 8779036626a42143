"""Keeping NumPy's own threads out of the way of ours."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
_limit, _lock, _holders = ExitStack(), Lock(), 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Run matrix products on one thread, for work that fills the cores by itself.

    BLAS threads spin after each product, which can halve the speed of the others. The limit
    holds for the whole process, so only the last thread to leave lifts it.
    """
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()
