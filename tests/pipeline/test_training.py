import shlex

import numpy as np
import pytest

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.networks.weights import load_weights, shipped_path
from napari_cest.pipeline.training import train, training_plan
from napari_cest.pipeline.training_options import TrainingOptions

SHIPPED = ["dcae", "dcae-cest", "dcae-base", "decent"]
SHIPPED += ["unet", "unet-direct", "resunet", "resunet-direct"]


def options_of(command):
    _, _, network, *flags = shlex.split(command)
    values = dict(flag[2:].split("=") for flag in flags if "=" in flag and "--out" not in flag)
    estimation = "--no-noise-estimation" not in flags
    return TrainingOptions.parse({"network": network, "noise_estimation": estimation, **values})


@pytest.mark.parametrize("network", ["dcae-cest", "resunet", "decent"])
def test_a_cancelled_training_resumes_to_the_same_file(tmp_path, network):
    def cancel(fraction):
        if fraction > 0.5:
            raise Cancelled

    options = TrainingOptions(network=network, steps=4, batch=2, seed=3)
    seen = []
    whole = train(options, tmp_path / "whole.safetensors", progress=seen.append)
    assert seen == sorted(seen)
    assert seen[-1] == 1
    out = tmp_path / "broken.safetensors"
    with pytest.raises(Cancelled):
        train(options, out, progress=cancel)
    assert not out.exists()
    assert train(options.replace(resume=True), out).read_bytes() == whole.read_bytes()
    assert sorted(tmp_path.iterdir()) == [out, whole]


def test_the_stored_command_repeats_the_training_and_names_no_path(tmp_path):
    listed = tmp_path / "offsets.txt"
    listed.write_text("ppm\n-300\n" + "\n".join(map(str, np.linspace(4, -4, 17))))
    options = TrainingOptions(network="dcae", offsets=str(listed), mhz=128, steps=2, batch=4)
    first = train(options, tmp_path / "first.safetensors")
    weights = load_weights(first, network="dcae")
    assert weights.trained_for["offsets_ppm"] == np.linspace(-4, 4, 17).tolist()
    assert str(tmp_path) not in weights.command
    again = train(options_of(weights.command), tmp_path / "again.safetensors")
    assert again.read_bytes() == first.read_bytes()


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_weights_are_what_their_command_trains(name):
    weights = load_weights(shipped_path(name), network=name.removesuffix("-direct"))
    plan = training_plan(options_of(weights.command))
    assert plan.architecture == weights.architecture
    assert plan.conditions == plan.conditions.from_json(weights.trained_for)
    assert weights.validation["mse_gain_median"] > 2


def test_all_shipped_weights_stay_under_30_mb():
    assert sum(path.stat().st_size for path in shipped_path("dcae").parent.iterdir()) < 30e6


@pytest.mark.parametrize(
    ("settings", "name", "words"),
    [
        ({"network": "dcae"}, "weights.pt", "ends in .safetensors"),
        ({"network": "decent", "noise_estimation": False}, "w.safetensors", "noise-estimation"),
        ({"network": "subspace-net", "b1": 2}, "w.safetensors", "cannot set b1"),
        ({"network": "dcae", "offsets": "-3.5, 0, 3.5"}, "w.safetensors", "12 or more"),
    ],
)
def test_what_cannot_be_trained_is_refused(tmp_path, settings, name, words):
    with pytest.raises(CestError, match=words):
        train(TrainingOptions(**settings), tmp_path / name)
