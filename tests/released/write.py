"""Write the files that a release stores, into a folder named after its version.

Run it with that release on the path: ``python write.py 0.2.0``. The folders here come from the
commits 1b74894 (0.1.0), 74fb38e (0.2.0) and 0f770bd (0.3.0). Never write them again.
"""

import re
import shutil
import sys
from pathlib import Path

import nibabel
import numpy as np

import napari_cest as nc
from napari_cest.io.offsets.sidecar import write_offsets
from napari_cest.quantify.pools import PRESETS

KEPT = "recipe.toml", "manifest.json", "roi_stats.csv", "study_record.json", "subjects.csv"

folder = Path(sys.argv[1]).resolve()
folder.mkdir()
rng = np.random.default_rng(0)
offsets = np.r_[-300, -6:6.1:0.25]
rois = np.zeros((10, 10, 1), np.uint8)
rois[1:4, 2:8], rois[6:9, 2:8] = 1, 2


def save(name, values):
    nibabel.Nifti1Image(values, np.diag([-0.5, 0.5, 2, 1])).to_filename(folder / name)


def line(amplitude, centre, width):
    return amplitude / (1 + 4 * ((offsets - centre) / width) ** 2)


for name, amide in ("a", 0.05), ("b", 0.06):
    z = 1 - line(0.8, 0, 1.4) - line(0.08, -3.5, 3) - line(0.12, -2.5, 50)
    z = z - line(amide * (1 + (rois == 1))[..., None], 3.5, 1.5)
    save(f"{name}.nii.gz", (1000 * z + rng.normal(0, 2, z.shape)).astype(np.int16))
    write_offsets(folder / f"{name}.json", offsets, nc.Protocol(300.0, 1.0, 5.0, 1))
save("t1.nii.gz", rng.uniform(1.7, 1.9, rois.shape).astype(np.float32))
save("rois.nii.gz", rois)
save("mask.nii.gz", np.ones_like(rois))
(folder / "pools.toml").write_text(PRESETS["four-pool"].replace(name="mine").to_toml())
rows = (f"{name},{name}.nii.gz,t1.nii.gz,rois.nii.gz,mask.nii.gz\n" for name in "ab")
(folder / "study.csv").write_text("subject,cest,t1,rois,mask\n" + "".join(rows))

settings = {
    "model": folder / "pools.toml",
    "denoise": "pca-median",
    "denoise_options": {"components": 3},
    "asym_ppm": "3:4",
    "clinical_scale": True,
    "drift": False,
    "b0": "none",
}
images = {name: folder / f"{name}.nii.gz" for name in ("t1", "rois", "mask")}
nc.run(folder / "a.nii.gz", out=folder / "results", figures=(), **images, **settings)
study = nc.study_from_table(folder / "study.csv")
study = type(study)(study.rows, study.recipe.replace(**settings))
project = folder / "rats.cest-project"
nc.save_project(study, project)
project.write_text(re.sub('saved_in = ".*"', 'saved_in = "/elsewhere"', project.read_text()))
nc.run_study(project, out=folder / "study", workers=0, figures=())
shutil.rmtree(folder / "study/figures", ignore_errors=True)
for path in [*(folder / "results").rglob("*"), *(folder / "study").rglob("*")]:
    if path.is_file() and path.name not in KEPT:
        path.unlink()
