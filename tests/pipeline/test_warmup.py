import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_cest

_FIRST_RUN = """
import sys
import napari_cest as nc
from napari_cest.data.compiling import when_compiling
from napari_cest.pipeline.warmup import load_kernels

assert nc.__file__.startswith(sys.argv[1])
load_kernels(lambda: print("compiling"))
with when_compiling(lambda: print("again")):
    load_kernels(lambda: print("again"))
    print(nc.run(sys.argv[2]).analysis.quantified.summary)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache cannot be moved here")
def test_a_read_only_install_compiles_once_into_the_users_cache(tmp_path, simulated):
    install = tmp_path / "site packages" / "napari_cest"
    source = Path(napari_cest.__file__).parent
    shutil.copytree(source, install, ignore=shutil.ignore_patterns("__pycache__", "shipped"))
    # Permissions do not bind root. A file in the way of the cache folder does.
    for package in install.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    before = sorted(install.rglob("*"))
    variables = {"PYTHONPATH": str(install.parent), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    said = subprocess.check_output(
        [sys.executable, "-c", _FIRST_RUN, install, simulated / "cest.nii.gz"],
        env=os.environ | variables | {"NUMBA_CACHE_DIR": ""},
        text=True,
    )
    assert said.startswith("compiling\nsix-pool") and "again" not in said
    assert sorted(install.rglob("*")) == before and any((tmp_path / "cache").rglob("*.nbc"))
