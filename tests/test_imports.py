import subprocess
import sys

import pytest

API = "import napari_cest.pipeline.training; from napari_cest import *"


@pytest.mark.parametrize(
    ("code", "spared"),
    [
        ("import napari_cest.cli.app, napari_cest.pipeline.simulation_options", "numpy"),
        ("import napari_cest.denoisers.registry", "bm3d skimage torch"),
        ("import napari_cest.gui.launch", "numba scipy matplotlib pydicom torch"),
        (API, "qtpy PyQt6 napari torch"),
    ],
    ids=["help", "registry", "empty dock", "api"],
)
def test_heavy_libraries_load_only_on_use(code, spared):
    program = f"import sys; {code}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not set(spared.split()) & set(imported)
