"""The tutorial study: simulated rats on disk, with their table."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_cest.data.progress import Progress, no_progress
from napari_cest.io.folder_export import replacing_results
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.table import write_csv
from napari_cest.simulate.cohort import simulate_rat

_IMAGES = "cest", "t1", "rois"


def write_tutorial_study(
    folder: str | Path,
    *,
    rats: int = 6,
    size: int = 64,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Path:
    """Write rats whose tumours have 25 % less NOE and the same amide.

    Parameters
    ----------
    rats, size
        How many, and the width of their images in voxels.

    Returns
    -------
    Path
        The study's table.

    Examples
    --------
    >>> nc.write_tutorial_study("two-rats", rats=2, size=32).name
    'study.csv'
    """
    folder = Path(folder).expanduser().absolute()
    subjects = [f"simulated-rat-{number}" for number in range(1, rats + 1)]
    with replacing_results(folder, kind="tutorial") as staging:
        for index, subject in enumerate(subjects):
            progress(index / rats)
            rat = simulate_rat(seed + index, size=size)
            series = asdict(rat.cest.protocol) | {"offsets_ppm": rat.cest.offsets_ppm}
            images: Any = (rat.cest.values, series), (rat.t1_s, {"unit": "s"}), (rat.rois, {})
            for name, (values, sidecar) in zip(_IMAGES, images, strict=True):
                path = staging / subject / f"{name}.nii.gz"
                write_nifti(path, values, rat.cest.geometry, sidecar={"simulated": True, **sidecar})
        rows = ([subject, *(f"{subject}/{n}.nii.gz" for n in _IMAGES)] for subject in subjects)
        write_csv(staging / "study.csv", ["subject", *_IMAGES], rows)
    return folder / "study.csv"
