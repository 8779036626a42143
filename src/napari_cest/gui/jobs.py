"""Background work: the one adapter from progress callbacks to Qt signals."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import Any

from qtpy.QtCore import QObject, Qt, Signal

from napari_cest.data.compiling import COMPILING, when_compiling
from napari_cest.data.errors import Cancelled, CestError


def guarded(function: Callable[..., Any], on_refusal: Callable[[CestError], Any]) -> Callable:
    """``function``, but it hands a refusal to ``on_refusal`` instead of raising it."""

    def call(*arguments: Any) -> None:
        try:
            function(*arguments)
        except CestError as refusal:
            on_refusal(refusal)

    return call


class Job:
    """What a running function holds, to report progress and partial results."""

    def __init__(self, runner: "Runner") -> None:
        self._runner = runner
        self.cancelled = Event()

    def progress(self, label: str, fraction: float) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self.post(self._runner.progressed.emit, label, fraction)

    def post(self, function: Callable[..., Any], *args: Any) -> None:
        """Call ``function`` in the window's thread, unless this job was cancelled by then."""
        if not self.cancelled.is_set():
            self._runner.posted.emit(self, partial(function, *args))


class Runner(QObject):
    """Runs one job at a time. A new job cancels the last, whose results are then dropped."""

    progressed = Signal(str, float)
    busy_changed = Signal()
    posted = Signal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, "napari-cest")
        self._job: Job | None = None
        self.posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return self._job is not None

    def require_idle(self) -> None:
        if self.busy:
            raise CestError("Earlier work is still under way. Wait, or cancel that.")

    def start(
        self,
        function: Callable[[Job], Any],
        on_done: Callable[[Any], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        """``on_error`` receives a ``CestError`` or ``Cancelled``, also one from ``on_done``."""
        if self._job is not None:
            self._job.cancelled.set()
        job = self._job = Job(self)

        def run() -> None:
            try:
                job.progress("Starting", 0.0)
                with when_compiling(partial(job.post, self.progressed.emit, COMPILING, 0.0)):
                    outcome = function(job)
                job.post(self._finish, guarded(on_done, on_error), outcome)
            except (CestError, Cancelled) as stop:
                job.post(self._finish, on_error, stop)
            except Exception as fault:
                logging.getLogger(__name__).exception("A job failed")
                text = f"Unexpected {type(fault).__name__}: {fault}. The terminal has the details."
                job.post(self._finish, on_error, CestError(text))

        self._thread.submit(run)
        self.busy_changed.emit()

    def cancel(self) -> None:
        """Stop at the next progress report. Neither of the job's callbacks is called."""
        if self._job is not None:
            self._job.cancelled.set()
            self._job = None
            self.busy_changed.emit()

    def _deliver(self, job: Job, call: Callable[[], None]) -> None:
        if job is self._job:
            call()

    def _finish(self, callback: Callable[[Any], None], outcome: Any) -> None:
        self._job = None
        callback(outcome)
        self.busy_changed.emit()
