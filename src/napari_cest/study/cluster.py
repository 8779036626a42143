"""Independent tasks on a dask.distributed cluster."""

import logging
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from threading import Event
from typing import Any, TypeVar

from napari_cest.data.errors import CestError
from napari_cest.data.progress import thread_count

Result = TypeVar("Result")
_POLL_S = 0.2
_CONNECT_S = 10
_LOCAL_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.scheduler.allowed-failures": 0,  # run_tasks decides what is tried again
    "distributed.scheduler.worker-ttl": None,  # a long fit must not pass for a dead worker
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.tick.limit": "1h",
}
_LOST = (
    "The worker was lost twice while it ran this scan, most likely for lack of memory. "
    "Use fewer workers, or give them more memory."
)


@contextmanager
def connect(*, workers: int, scheduler: str | None = None) -> Iterator[Any]:
    """A client of ``scheduler``, or of a new cluster of ``workers`` processes.

    That one listens on loopback only and, as other users of a shared machine can reach
    loopback too, admits only holders of its one-off TLS key.
    """
    import dask
    from distributed import Client

    with ExitStack() as stack:
        if scheduler:
            try:
                client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
            except (OSError, ValueError, TypeError) as error:
                raise CestError(
                    f"Cannot reach a dask scheduler at {scheduler} (“{error}”). Check the address, "
                    "like tcp://node1:8786, and that the scheduler runs."
                ) from None
        else:
            stack.enter_context(dask.config.set(_LOCAL_SETTINGS))
            client = Client(stack.enter_context(_local_cluster(workers)), set_as_default=False)
        yield stack.enter_context(client)


def _local_cluster(workers: int) -> Any:
    from distributed import LocalCluster

    try:
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            memory_limit=0,  # an equal share would stop a scan that the machine could hold
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
        )
    except (RuntimeError, OSError) as error:
        raise CestError(
            f"Cannot start the workers (“{error}”). In a script, put the call under "
            "if __name__ == '__main__'. Or do without them, with 0 workers."
        ) from error


def run_tasks(
    client: Any, tasks: Sequence[Callable[[], Result]], *, on_wait: Callable[[int], None]
) -> Iterator[tuple[int, Result | CestError]]:
    """Each task's index with its result, or with why it has none, as they finish.

    Only as many tasks are out as there are worker threads, so a lost worker touches few. Those
    are tried once more, each alone. ``on_wait`` gets the number of threads, and may raise.
    """
    from distributed import KilledWorker

    queue, suspects = deque(range(len(tasks))), deque[int]()
    running: dict[Any, int] = {}
    retried, finished = set[int](), Event()
    try:
        while queue or suspects or running:
            slots = _slots_by_host(client)
            on_wait(slots.total())
            while (queue and len(running) < max(1, slots.total())) or (suspects and not running):
                index = (queue or suspects).popleft()
                future = client.submit(_on_worker, tasks[index], slots, pure=False)
                future.add_done_callback(lambda _: finished.set())
                running[future] = index
            finished.wait(_POLL_S)
            finished.clear()
            for future in [future for future in running if future.done()]:
                index = running.pop(future)
                try:
                    yield index, future.result()
                except (KilledWorker, CancelledError):
                    if index in retried:
                        yield index, CestError(_LOST)
                    else:
                        retried.add(index)
                        suspects.append(index)
                except Exception as fault:
                    text = f"The worker could not run it ({fault_text(fault)})."
                    yield index, CestError(f"{text} Install the same napari-cest on every worker.")
                future.release()
    finally:
        with suppress(Exception):
            client.cancel(list(running))


def fault_text(fault: Exception) -> str:
    """An unexpected error, of which exports keep only the type: its text may hold any name."""
    text = re.sub("[“”]", '"', str(fault))
    return f"{type(fault).__name__}: “{text}”"


def _slots_by_host(client: Any) -> Counter[str]:
    slots: Counter[str] = Counter()
    try:
        for address, threads in client.nthreads().items():
            slots[_host(address)] += threads
    except Exception as error:
        raise CestError(
            "The dask scheduler was lost. Run the study again: finished scans are kept."
        ) from error
    return slots


def _host(address: str) -> str:
    return address.rpartition(":")[0]


_cores_before_sharing = cache(thread_count)


def _on_worker(task: Callable[[], Result], slots: Counter[str]) -> Result:
    """Run ``task`` on its share of this host's cores."""
    from distributed import get_worker
    from threadpoolctl import threadpool_limits

    cores = _cores_before_sharing()
    threads = max(1, cores // (slots[_host(get_worker().address)] or cores))
    os.environ["NAPARI_CEST_THREADS"] = str(threads)
    threadpool_limits(threads)
    return task()
