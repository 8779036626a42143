"""The columns of a table of spectra never affect each other."""

import numpy as np
import pandas as pd
import pytest
from synthetic import OFFSETS, spectrum

import napari_cest as nc

X = np.r_[-300, OFFSETS, -300]
_DRIFT = np.linspace(0, 0.04, len(X))
COLUMNS = {
    "steady": 1000 * spectrum(X),
    "falling, dim": 50 * spectrum(X, amide=(0.08, 3.5, 1)) * (1 - _DRIFT),
    "=rising $": 900 * spectrum(X - 0.2) * (1 + _DRIFT),
    "normalised": spectrum(X, water=(0.8, 0, 0.25)),
}


def table(path, names):
    pd.DataFrame({"offset_ppm": X} | {name: COLUMNS[name] for name in names}).to_csv(
        path, index=False
    )
    return path


@pytest.mark.parametrize("mhz", [None, 127.7, 300])
def test_each_column_has_the_row_that_it_would_have_alone(tmp_path, mhz):
    together = nc.run(table(tmp_path / "all.csv", COLUMNS), mhz=mhz).regions.stats
    for name in COLUMNS:
        alone = nc.run(table(tmp_path / "one.csv", [name]), mhz=mhz).regions.stats
        means = {row.map: row.mean for row in together if row.roi == name}
        assert means == pytest.approx({row.map: row.mean for row in alone}, abs=1e-5, nan_ok=True)
        assert np.isfinite(means["mtrasym"])


def test_the_export_names_the_columns(tmp_path):
    nc.run(table(tmp_path / "all.csv", COLUMNS), out=tmp_path / "out", figures="png")
    names = pd.read_csv(tmp_path / "out/roi_stats.csv").roi.unique().tolist()
    assert names == ["steady", "falling, dim", "'=rising $", "normalised"]


def test_no_denoiser_mixes_them(tmp_path):
    with pytest.raises(nc.CestError, match="would mix the columns"):
        nc.run(table(tmp_path / "all.csv", COLUMNS), denoise="pca-median")
