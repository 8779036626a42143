"""Phantoms as the dock opens them: written to disk, so that they take the path of real scans."""

from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

from napari_cest.data.progress import Progress, no_progress
from napari_cest.pipeline.simulation_options import SimulationOptions


def simulated_inputs(
    options: SimulationOptions,
    folder: Path,
    progress: Progress = no_progress,
    *,
    overwrite: bool = False,
) -> dict[str, str]:
    """Simulate into ``folder``, and return the recipe's inputs. The tumour is left to be drawn."""
    from napari_cest.pipeline.simulation import write_simulation

    write_simulation(options, folder, overwrite=overwrite, progress=progress)
    files = {name: folder / f"{name}.nii.gz" for name in ("cest", "wassr", "t1", "anatomy")}
    return {name: str(file) for name, file in files.items() if file.exists()}


def cache_folder(name: str) -> Path:
    return user_cache_path("napari-cest", False) / version("napari-cest") / name


def sample_inputs(progress: Progress = no_progress) -> dict[str, str]:
    folder = cache_folder("simulated-rat-brain")
    return simulated_inputs(SimulationOptions(size=96), folder, progress, overwrite=True)
