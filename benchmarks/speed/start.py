"""How long things take to start, as the median of fresh processes."""

import os
import subprocess
import sys
from statistics import median
from tempfile import TemporaryDirectory

import scans
from timing import command, figure, print_header, print_row, seconds

_OPEN_DOCKS = """
import time
started = time.perf_counter()
import napari
from qtpy.QtWidgets import QApplication
viewer = napari.Viewer()
QApplication.processEvents()
opened = time.perf_counter()
from napari_cest.gui.launch import add_dock
dock = add_dock(viewer)
QApplication.processEvents()
usable = time.perf_counter()
dock.loaded.connect(QApplication.quit)
QApplication.exec()
print(opened - started, usable - opened, time.perf_counter() - opened)
"""

print_header("Start", "Seconds")
bare = median(seconds(subprocess.run, [sys.executable, "-c", "import numpy"]) for _ in range(9))
print_row("Python and NumPy alone", figure(bare))
for words in (["--help"], ["run", "--help"]):
    print_row(
        f"`napari-cest {' '.join(words)}`", figure(median(command(*words)[0] for _ in range(9)))
    )
starts = [subprocess.check_output([sys.executable, "-c", _OPEN_DOCKS]).split() for _ in range(5)]
names = "napari alone", "Then, until the dock takes a scan", "Or until it has loaded all behind it"
for column, name in enumerate(names):
    print_row(name, figure(median(float(times[column]) for times in starts)))
with TemporaryDirectory() as folder:
    inputs = scans.simulated(folder, 64, 1)
    os.environ["NUMBA_CACHE_DIR"] = folder
    first = command("run", inputs.pop("cest"), out=f"{folder}/out", **inputs)[0]
    print_row("The first `run` after installing, on 64 × 64", figure(first))
