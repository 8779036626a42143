"""The inputs, as the options of a run."""

from pathlib import Path

import numpy as np

import napari_cest as nc
from napari_cest.io.nifti import sidecar_path
from napari_cest.pipeline.simulation import write_simulation
from napari_cest.pipeline.simulation_options import SimulationOptions

SIZES = {"64 × 64": (64, 1), "256 × 256": (256, 1), "128 × 128 × 32": (128, 32)}
_FILES = "cest", "wassr", "t1", "rois"


def simulated(folder, size, slices):
    """The tumour phantom, with 89 offsets."""
    folder = Path(folder, f"{size}x{slices}")
    write_simulation(SimulationOptions(size=size, slices=slices, seed=77), folder)
    return {name: str(folder / f"{name}.nii.gz") for name in _FILES} | {"model": "six-pool"}


def all_tissue(inputs, folder, slices):
    """128 × 128 × ``slices``, tiled from the middle of a 128 × 128 phantom: no background."""
    changed = {}
    for name in _FILES:
        source, target = Path(inputs[name]), Path(folder, f"tissue{slices}", f"{name}.nii.gz")
        frames = nc.read_scan(source).frames
        middle = frames[:, frames.shape[1] // 2, None, 48:80, 32:96]
        tiled = np.tile(middle, (1, slices, 4, 2))
        if name == "rois":
            tiled[..., 32:, :] = tiled[..., 64:] = tiled[:, 16:] = 0
        grid = nc.Geometry.unoriented(tiled.shape[1:])
        nc.write_nifti(target, tiled if len(tiled) > 1 else tiled[0], grid)
        sidecar_path(target).write_bytes(sidecar_path(source).read_bytes())
        changed[name] = str(target)
    return inputs | changed


def real(folder):
    def files(within, **names):
        return {option: str(Path(folder, within, name)) for option, name in names.items()}

    stroke = files("rat-stroke-7t", cest="z_2.nii.gz", r1="r1_2.nii.gz")
    brain = files("human-brain-7t", cest="saturated.nii.gz", s0="s0.nii.gz", t1="t1_ms.nii.gz")
    tubes = files("tubes-3t", cest="cest_1p0uT.nii.gz", rois="rois.nii.gz")
    return {
        "Rat stroke": stroke | {"mhz": 300, "model": "six-pool"},
        "Rat muscle": files("rat-muscle-4p7t", cest="als1_z.nii.gz")
        | {"mhz": 200, "model": "six-pool"},
        "Human brain": brain | {"mhz": 297.18, "model": "six-pool"},
        "Tubes": tubes | {"mhz": 127.66, "model": "four-pool"},
        "Bruker mouse": files("bruker-mouse-tumour", cest="4") | {"model": "four-pool"},
    }
