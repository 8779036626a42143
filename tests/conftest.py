from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import settings
from platformdirs import PlatformDirs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public scans, which is not part of the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scans are absent")
    return folder


@pytest.fixture(autouse=True)
def private_user_folders(monkeypatch, tmp_path_factory):
    """Keep backups and caches out of the real user's folders, and apart between tests."""
    home = tmp_path_factory.mktemp("user")
    (home / "data").mkdir()
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))  # for the processes that a test starts
    monkeypatch.setattr(PlatformDirs, "user_data_dir", str(home / "data" / "napari-cest"))
    monkeypatch.setattr(PlatformDirs, "user_cache_dir", str(home / "cache"))


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """A folder with the 64 × 64 tumour phantom: cest, wassr, t1, rois, b0 and so on. Read only."""
    from napari_cest.pipeline.simulation import write_simulation
    from napari_cest.pipeline.simulation_options import SimulationOptions

    return write_simulation(SimulationOptions(), tmp_path_factory.mktemp("phantom")).parent


@pytest.fixture(scope="session")
def simulated_volume(tmp_path_factory):
    """The same with four slices, 40 voxels wide."""
    from napari_cest.pipeline.simulation import write_simulation
    from napari_cest.pipeline.simulation_options import SimulationOptions

    options = SimulationOptions(size=40, slices=4)
    return write_simulation(options, tmp_path_factory.mktemp("volume")).parent


@pytest.fixture
def toy(monkeypatch):
    """The method of tests/plugin, registered as a script would."""
    import napari_cest as nc

    monkeypatch.syspath_prepend(Path(__file__).parent / "plugin")
    monkeypatch.setattr(nc.METHODS, "_has_plugins", True)  # or the rest of it would load for good
    monkeypatch.setattr(nc.DENOISERS, "_has_plugins", True)
    monkeypatch.setitem(nc.METHODS, "toy", import_module("toy_cest").TOY)
    return nc.METHODS["toy"]
