"""Real scans give the same maps from the dock, the command and the API."""

import numpy as np
import pytest
from synthetic import read

import napari_cest as nc
from napari_cest.cli.app import main

SCANS = {
    "rat-stroke-7t/z_2.nii.gz": {"r1": "r1_2.nii.gz", "mhz": 300, "uncertainty": True},
    "human-brain-7t/saturated.nii.gz": {
        "s0": "s0.nii.gz",
        "t1": "t1_ms.nii.gz",
        "b0_map": "b0_ppm.nii.gz",
        "denoise": "pca-median",
    },
    "siemens-phantom/aptw": {"asym_ppm": 3},
}


@pytest.mark.parametrize("name", SCANS)
def test_the_three_agree(name, user, real_data, tmp_path):
    scan = real_data / name
    options = {k: scan.parent / v if str(v).endswith(".gz") else v for k, v in SCANS[name].items()}
    result = nc.run(scan, **options)
    flags = [
        f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in options.items()
    ]
    main(["run", str(scan), "--out", str(tmp_path / "command"), "--figures", "none", *flags])
    user.session.open_scan(str(scan), **options)
    user.wait()
    user.export(tmp_path / "dock")
    for key, image in result.maps.items():
        expected = result.analysis.z.geometry.to_file(image.values)
        for folder in ("command", "dock"):
            np.testing.assert_array_equal(read(tmp_path / folder / f"{key}.nii.gz"), expected, key)
