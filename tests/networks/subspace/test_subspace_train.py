import pytest
import torch

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.networks.subspace import train
from napari_cest.networks.subspace.apply import load_network
from napari_cest.networks.weights import Weights, load_weights, save_weights, shipped_path
from napari_cest.pipeline import training
from napari_cest.pipeline.training_options import TrainingOptions


def test_the_shipped_weights_say_where_they_come_from():
    path = shipped_path("subspace-net")
    weights = load_weights(path, network="subspace-net")
    assert path.stat().st_size < 5e6
    assert weights.architecture == train.ARCHITECTURE
    assert f"--steps {train.STEPS} --seed 0" in weights.command
    assert weights.validation["component_mse_reduction"] > 5


def test_a_resumed_training_ends_where_an_unbroken_one_does(tmp_path, monkeypatch):
    monkeypatch.setenv("NAPARI_CEST_DEVICE", "cpu")
    monkeypatch.setattr(train, "ARCHITECTURE", {"widths": [4, 4]})
    monkeypatch.setattr(train, "BATCH", 1)
    monkeypatch.setattr(train, "GROUP_TILES", 4)
    monkeypatch.setattr(train, "VALIDATION_GROUPS", 1)

    def cancel(fraction):
        raise Cancelled

    options = TrainingOptions(network="subspace-net", steps=3, seed=5)
    whole = training.train(options, tmp_path / "whole.safetensors")
    broken = tmp_path / "broken.safetensors"
    with pytest.raises(Cancelled):
        training.train(options, broken, progress=cancel)
    training.train(options.model_copy(update={"resume": True}), broken)
    first, second = (load_network(path).state_dict() for path in (whole, broken))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert first["stages.1.correct.weight"].any()  # it starts at zero
    assert {*tmp_path.iterdir()} == {whole, broken}


@pytest.mark.parametrize("options", [{"steps": 0}, {"seed": -1}])
def test_senseless_budgets_are_refused(options):
    with pytest.raises(ValueError, match="greater than or equal"):
        TrainingOptions(network="subspace-net", **options)


@pytest.mark.parametrize("architecture", [{}, {"widths": []}, {"widths": [8]}])
def test_weights_of_another_shape_are_refused(tmp_path, architecture):
    weights = Weights("subspace-net", {"bias": torch.ones(1)}, architecture)
    with pytest.raises(CestError, match="does not fit"):
        load_network(save_weights(weights, tmp_path / "odd.safetensors"))
