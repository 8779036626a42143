"""Loads the kernels in the background, once for all viewers."""

from functools import cache
from threading import Event, Thread

from qtpy.QtCore import QObject, Signal

from napari_cest.data.compiling import COMPILING
from napari_cest.gui.jobs import Job
from napari_cest.pipeline.warmup import load_kernels


class Warmup(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.is_compiling = False
        self._done = Event()
        Thread(target=self._run, name="napari-cest warm-up").start()

    def wait(self, job: Job) -> None:
        while not self._done.wait(0.05):
            job.progress(COMPILING if self.is_compiling else "Starting", 0.0)

    def _run(self) -> None:
        try:
            load_kernels(lambda: self._announce(True))
        finally:
            self._done.set()
            self._announce(False)

    def _announce(self, is_compiling: bool) -> None:
        self.is_compiling = is_compiling
        self.changed.emit()


@cache
def warmup() -> Warmup:
    return Warmup()
