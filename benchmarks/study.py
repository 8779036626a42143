"""Time a whole study, or count the false positives of null studies.

python benchmarks/study.py              forty 64 × 64 × 89 rats through the command
python benchmarks/study.py --null 200   so many six-rat studies without any effect
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from scipy import stats

import napari_cest as nc
from napari_cest.data.progress import thread_count
from napari_cest.simulate.cohort import simulate_rat
from napari_cest.study.statistics import run_test
from napari_cest.study.tutorial import write_tutorial_study


def timed(command):
    """Wall time, the CPU time of all processes, and the largest resident size of any."""
    start, cpu, largest = time.perf_counter(), {}, 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None:
        try:
            for each in (process, *process.children(recursive=True)):
                cpu[each.pid] = sum(each.cpu_times()[:2])
                largest = max(largest, each.memory_info().rss)
        except psutil.NoSuchProcess:
            pass
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"It failed: {' '.join(command)}")
    wall = time.perf_counter() - start
    return f"{wall:.1f} s, CPU {sum(cpu.values()):.1f} s, largest process {largest / 2**20:.0f} MB"


def time_study(subjects):
    with TemporaryDirectory() as folder:
        table = write_tutorial_study(Path(folder, "data"), rats=subjects)
        command = [sys.executable, "-m", "napari_cest", "study", str(table)]
        command += ["--out", f"{folder}/out", "--denoise", "pca-median", "--model", "six-pool"]
        print(f"{subjects} subjects on {thread_count()} cores: {timed(command)}")
        print(f"Again, with nothing changed: {timed(command)}")


def noe_values(seed):
    """The NOE AREX of a healthy rat's voxels, in its two regions."""
    rat = simulate_rat(seed, effect=0, size=32)
    z = nc.normalize(rat.cest.replace(mask=rat.rois > 0))
    maps = nc.rex_maps(nc.fit_lorentzian(z, "six-pool"), nc.Map(rat.t1_s, "T1", "s", ""))
    return [maps["noe_arex"].values[rat.rois == label].astype(float) for label in (1, 2)]


def null_studies(count):
    by_subject, pooled = [], []
    for study in range(count):
        sides = list(zip(*(noe_values(6 * study + rat) for rat in range(6)), strict=True))
        means = (np.array(list(map(np.nanmean, side))) for side in sides)
        by_subject.append(run_test("paired-t", *means).p)
        pooled.append(stats.ttest_ind(*map(np.concatenate, sides), nan_policy="omit").pvalue)
    for name, p in (("paired t on six subjects", by_subject), ("t on pooled voxels", pooled)):
        print(f"{name}: p < 0.05 in {np.less(p, 0.05).sum()} of {count} null studies")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=40)
    parser.add_argument("--null", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.null:
        null_studies(arguments.null)
    else:
        time_study(arguments.subjects)
