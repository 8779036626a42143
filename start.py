"""Set napari-cest up in .venv, from pinned versions, and start it or test it.

python start.py          open napari with the docks and the sample
python start.py test     run the tests; further arguments go to pytest
python start.py check    run everything that must pass: linters, the manual's build, the tests
python start.py ARGS     anything else goes to the napari-cest command
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
PINS = ROOT / "constraints.txt"
QT_PACKAGES = [
    *("libgl1", "libegl1", "libgl1-mesa-dri", "libglx-mesa0", "libxkbcommon-x11-0"),
    *("libdbus-1-3", "libfontconfig1", "libglib2.0-0", "fonts-dejavu-core"),
    *(f"libxcb-{name}" for name in ("cursor0", "icccm4", "image0", "keysyms1", "randr0")),
    *(f"libxcb-{name}" for name in ("render-util0", "xinerama0", "shape0")),
]
SCREEN_PACKAGES = ["xvfb", "xauth"]
TEST = "pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal"
CHECKS = [
    "ruff check .",
    "ruff format --check .",
    "mypy",
    "lint-imports",
    "zensical build --strict --clean",
    f"{TEST} -q --durations=10",
]


def install_system_packages(wanted: list[str]) -> None:
    if not shutil.which("apt-get"):
        print("Qt needs your distribution's equivalents of:", *wanted)
        return
    fields = "${db:Status-Status} ${Package} ${Provides}\n"
    listing = subprocess.check_output(["dpkg-query", "-W", "-f", fields], text=True)
    lines = (line for line in listing.splitlines() if line.startswith("installed"))
    present = {word for line in lines for word in line.replace(",", " ").split()}
    if missing := [name for name in wanted if name not in present]:
        print("Installing system packages:", *missing, flush=True)
        sudo = [] if os.geteuid() == 0 else ["sudo"]
        apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        subprocess.check_call([*apt, "update"])
        subprocess.check_call([*apt, "install", "-y", "--no-install-recommends", *missing])


def install_python_packages(extra: str) -> None:
    recipe = PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)
    stamp = ENVIRONMENT / f"installed-{extra}-{hashlib.sha256(recipe).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT}. This takes some minutes, once.", flush=True)
    if Path(sys.prefix).resolve() != ENVIRONMENT:  # Windows cannot replace a running python.exe
        subprocess.check_call([sys.executable, "-m", "venv", ENVIRONMENT])
    pip = [PYTHON, "-m", "pip", "install", "--disable-pip-version-check", "--no-compile"]
    subprocess.check_call([*pip, "-c", PINS.name, "-e", f".[{extra}]"], cwd=ROOT)
    stamp.touch()


def run_tool(tool: str, *arguments: str) -> int:
    environment = os.environ | {
        "PYTHONIOENCODING": "utf-8",  # a Windows pipe has no ✓ or µ
        "PYTHONDONTWRITEBYTECODE": "",  # or each process that a test starts compiles every library
        # The test workers share the cores, which idle threads must not hold by spinning.
        "OMP_WAIT_POLICY": "PASSIVE",
        "OPENBLAS_NUM_THREADS": "1",
    }
    return subprocess.call([PYTHON.with_stem(tool), *arguments], cwd=ROOT, env=environment)


def check() -> int:
    """Run every check, also after one has failed."""
    failed = []
    for line in CHECKS:
        print(f"== {line}", flush=True)
        if run_tool(*line.split()):
            failed.append(line)
    print(f"Failed: {'; '.join(failed)}" if failed else "All checks passed.")
    return int(bool(failed))


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036 - this script runs before pip can say so
        sys.exit("napari-cest needs Python 3.11 or newer. Run this script with one.")
    testing = arguments[:1] in (["test"], ["check"])
    if sys.platform == "linux":
        needs_venv = importlib.util.find_spec("ensurepip") is None
        install_system_packages(
            QT_PACKAGES + SCREEN_PACKAGES * testing + ["python3-venv"] * needs_venv
        )
    install_python_packages("dev" if testing else "all")
    if arguments[:1] == ["check"]:
        return check()
    if testing:
        return run_tool(*TEST.split(), *arguments[1:])
    return subprocess.call([PYTHON, "-m", "napari_cest", *(arguments or ["--sample"])])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as failure:
        sys.exit(f"Set-up stopped, as this failed: {' '.join(map(str, failure.cmd))}")
