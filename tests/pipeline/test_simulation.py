import json
from typing import get_args

import numpy as np
import pytest
from synthetic import contents

from napari_cest.correct.normalize import normalize
from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import Cancelled, CestError
from napari_cest.io.load import load
from napari_cest.io.nifti import read_nifti
from napari_cest.pipeline.simulation import make_phantom, write_simulation
from napari_cest.pipeline.simulation_options import SimulationOptions

SMALL = SimulationOptions(size=16, offsets="4:-1:-4")
KINDS = get_args(SimulationOptions.model_fields["phantom"].annotation)


@pytest.mark.parametrize("kind", KINDS)
def test_the_scan_loads_without_options_and_matches_its_truth(tmp_path, kind):
    protocol = {"field_t": 7, "b1_ut": 2, "tsat_s": 1, "pulse_shape": "block", "pulse_count": 5}
    options = SMALL.replace(phantom=kind, noise=0, noise_model="rician", **protocol)
    seen = []
    scan = load(write_simulation(options, tmp_path / "new", progress=seen.append))
    assert scan.protocol == Protocol(7 * 42.5764, 2, 1, 5)
    assert scan.offsets_ppm[1:10].tolist() == list(range(4, -5, -1))
    truth = read_nifti(tmp_path / "new" / "truth_z.nii.gz").frames
    mask = read_nifti(tmp_path / "new" / "mask.nii.gz").frames[0] > 0
    np.testing.assert_allclose(normalize(scan.replace(mask=mask)).values, truth, atol=1e-6)
    sidecars = (path for path in tmp_path.glob("new/*.json") if path.name != "manifest.json")
    assert all(json.loads(path.read_text())["simulated"] for path in sidecars)
    assert seen == sorted(seen)
    assert seen[-1] == 1


def test_the_tumour_comes_with_all_that_an_analysis_needs(tmp_path):
    write_simulation(SimulationOptions(size=32), tmp_path)
    assert load(tmp_path / "wassr.nii.gz").protocol.b1_ut == 0.2
    assert read_nifti(tmp_path / "anatomy.nii.gz").geometry.shape == (1, 192, 192)
    t1, rois = read_nifti(tmp_path / "t1.nii.gz"), read_nifti(tmp_path / "rois.nii.gz").frames
    assert t1.unit == "s"
    assert (rois == 1).sum() == (rois == 2).sum()
    assert t1.frames[rois == 1].mean() > t1.frames[rois == 2].mean() + 0.2


@pytest.mark.parametrize(
    ("changes", "sd"),
    [
        ({"phantom": "amide-levels"}, np.hypot(0.01, 0.025)),
        ({"phantom": "amide-levels", "noise_model": "rician", "amide_percent": 0}, 0.01),
        ({"phantom": "tubes"}, 0.05),
        ({"phantom": "head", "noise_model": "kurmi", "noise": 0}, 0.025),
    ],
)
def test_the_noise_is_as_asked(changes, sd):
    phantom = make_phantom(SMALL.replace(offsets="5:0.5:10", **changes))
    assert np.nanstd(phantom.noisy.values - phantom.truth.values) == pytest.approx(sd, rel=0.08)


def test_offsets_in_hz_are_converted_at_the_simulated_field():
    phantom = make_phantom(SMALL.replace(offsets="-700, 200, 700 Hz"))
    assert phantom.truth.offsets_ppm.tolist() == [-3.5, 1, 3.5]


def test_a_new_simulation_replaces_all_of_the_old_and_nothing_else(tmp_path):
    write_simulation(SMALL, tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    write_simulation(SMALL.replace(phantom="tubes"), tmp_path)
    assert not (tmp_path / "wassr.nii.gz").exists()
    assert (tmp_path / "notes.txt").read_text() == "mine"
    record = json.loads((tmp_path / "simulation.json").read_text())
    assert SimulationOptions.parse(record["options"]) == SMALL.replace(phantom="tubes")


@pytest.mark.parametrize("simulated_before", [False, True])
@pytest.mark.parametrize("name", ["cest.nii.gz", "labels.nii.gz", "t1.json", "simulation.json"])
def test_a_users_file_is_never_replaced(tmp_path, name, simulated_before):
    if simulated_before:
        write_simulation(SMALL, tmp_path)
    (tmp_path / name).write_text("[1]")
    before = contents(tmp_path)
    with pytest.raises(CestError, match=f"{name}.*another folder"):
        write_simulation(SMALL.replace(phantom="head"), tmp_path)
    assert contents(tmp_path) == before


def test_cancelling_leaves_the_earlier_simulation(tmp_path):
    def cancel(fraction):
        if fraction > 0.8:
            raise Cancelled

    write_simulation(SMALL, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(Cancelled):
        write_simulation(SMALL.replace(seed=1), tmp_path, progress=cancel)
    assert contents(tmp_path) == before


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CestError, match="Choose a folder"):
        write_simulation(SMALL, tmp_path / "file")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"amide_percent": 0.1}, "no amide level"),
        ({"phantom": "amide-levels", "slices": 3}, "eight levels"),
        ({"pulse_count": 10}, "Continuous"),
        ({"phantom": "head", "pulse_shape": "continuous", "duty_cycle": 0.5}, "Continuous"),
        ({"phantom": "head", "pulse_count": 1, "duty_cycle": 0.5}, "no pause"),
        ({"offsets": "-300, -4:1:4"}, "S0 frame"),
        ({"offsets": "-4:1:4 Hz"}, "Correct the unit"),
        ({"offsets": "missing.txt"}, "does not exist"),
        ({"size": 1024, "slices": 512}, "at most"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, changes, words):
    with pytest.raises(CestError, match=words):
        write_simulation(SMALL.replace(**changes), tmp_path / "new")
    assert not (tmp_path / "new").exists()
