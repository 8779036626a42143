import pytest
import torch

from napari_cest.data.errors import Cancelled, CestError
from napari_cest.networks.loop import Checkpoint, seeded, train_loop


def fit_line(*, seed=0, steps=60, **options):
    with seeded(seed):
        model = torch.nn.Linear(1, 1)

    def step_loss(step, rng):
        x = torch.randn(32, 1) + rng.normal()
        return (model(x) - (2 * x + 1)).square().mean()

    train_loop(model, step_loss, steps=steps, learning_rate=0.3, seed=seed, **options)
    return model.weight.item(), model.bias.item()


def cancel_halfway(fraction):
    if fraction >= 0.5:
        raise Cancelled


def test_learns_and_repeats_without_touching_the_global_generator():
    before = torch.get_rng_state()
    assert fit_line() == pytest.approx((2, 1), abs=0.05)
    assert fit_line() == fit_line() != fit_line(seed=1)
    assert torch.equal(before, torch.get_rng_state())


def test_a_resumed_training_ends_where_an_unbroken_one_does(tmp_path):
    out = tmp_path / "line.checkpoint"
    with pytest.raises(Cancelled):
        fit_line(checkpoint=Checkpoint(out, "a", resume=False), progress=cancel_halfway)
    seen = []
    resumed = fit_line(checkpoint=Checkpoint(out, "a", resume=True), progress=seen.append)
    assert resumed == fit_line()
    assert len(seen) == 30
    with pytest.raises(CestError, match="another training: a"):
        fit_line(checkpoint=Checkpoint(out, "b", resume=True))


def test_soap_learns_weak_directions_that_adam_is_slow_to():
    def error_left(soap):
        with seeded(0):
            model = torch.nn.Conv1d(8, 3, 2)
            mixing = torch.linalg.qr(torch.randn(8, 8))[0] * torch.logspace(0, 2, 8)
            x = mixing @ torch.randn(64, 8, 2)
            y = torch.nn.Conv1d(8, 3, 2)(x).detach()

        def loss(*_):
            return (model(x) - y).square().mean()

        train_loop(model, loss, steps=120, learning_rate=0.03, seed=0, soap=soap)
        return loss().item()

    assert error_left(soap=True) < error_left(soap=False) / 4


def test_a_checkpoint_of_another_optimiser_is_refused(tmp_path):
    fit_line(steps=2, checkpoint=Checkpoint(tmp_path / "x", "a", resume=False))
    with pytest.raises(CestError, match="another release"):
        fit_line(soap=True, checkpoint=Checkpoint(tmp_path / "x", "a", resume=True))


def test_resuming_needs_a_checkpoint(tmp_path):
    with pytest.raises(CestError, match="no checkpoint"):
        fit_line(checkpoint=Checkpoint(tmp_path / "x", "a", resume=True))
