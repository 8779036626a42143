"""Clocks and tables."""

import subprocess
import sys
import time

import psutil


def seconds(function, *args, **kwargs):
    started = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - started


def command(*words, **options):
    """The seconds and the peak resident bytes of a napari-cest command."""
    flags = [
        f"--{name.replace('_', '-')}" + f"={v}" * (v is not True) for name, v in options.items()
    ]
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "napari_cest", *map(str, words), *flags], stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"It failed: {words} {flags}")
    return time.perf_counter() - started, peak


def figure(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def beside(ours_s, peer_s):
    return f"{figure(ours_s)} ({figure(peer_s / ours_s)}×)"


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)
