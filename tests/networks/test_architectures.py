import numpy as np
import pytest
import torch
from scipy.stats import entropy

from napari_cest.networks.dcae import divergence
from napari_cest.networks.guide import linear_noise
from napari_cest.networks.presets import PRESETS, build

CPU = torch.device("cpu")


@pytest.mark.parametrize(("network", "millions"), [("unet", 131), ("resunet", 252)])
def test_full_sizes_are_those_of_the_paper(network, millions):
    with torch.device("meta"):
        model = PRESETS[network].architecture(**PRESETS[network].paper)
    assert round(sum(p.numel() for p in model.parameters()) / 1e6) == millions


@pytest.mark.parametrize("network", ["unet", "resunet", "decent"])
def test_full_sizes_keep_the_shape(network):
    with torch.device("meta"):
        model = PRESETS[network].architecture(**PRESETS[network].paper)
        images = torch.empty(2, model.window, 64, 128)
    assert model(images).shape == images.shape


@pytest.mark.parametrize("size", ["slim", "paper"])
@pytest.mark.parametrize("length", [12, 89, 96, 301])
def test_the_autoencoder_takes_any_length(size, length):
    model = build("dcae", getattr(PRESETS["dcae"], size), CPU)
    assert model(torch.rand(3, length)).shape == (3, length)


@pytest.mark.parametrize("network", ["unet", "resunet"])
@pytest.mark.parametrize("noise_estimation", [True, False])
def test_an_untrained_unet_returns_its_input(network, noise_estimation):
    model = build(network, PRESETS[network].slim | {"noise_estimation": noise_estimation}, CPU)
    images = 50 * torch.randn(1, model.window, 16, 16)
    assert (model(images, 0 * images) - images).std() < 1


def test_decent_has_no_scale_of_its_own():
    model = build("decent", PRESETS["decent"].slim, CPU)
    inputs = torch.randn(2, 1, 8, 8, 8)
    torch.testing.assert_close(model(*8 * inputs), 8 * model(*inputs))


def test_the_guide_finds_the_noise_beside_strong_components_and_nothing_outside():
    rng = np.random.default_rng(0)
    signal = 30 * rng.normal(size=(20, 2)) @ rng.normal(size=(2, 3000)) + 5
    noise, inside = rng.normal(size=(20, 3000)), rng.random(3000) < 0.7
    images = torch.tensor((signal + noise) * inside).float()[None]
    found = linear_noise(images, torch.tensor(inside).float())[0].numpy()
    assert np.mean((found - noise)[:, inside] ** 2) == pytest.approx(2 / 20, abs=0.02)
    assert not found[:, ~inside].any()


def test_divergence_equals_scipys():
    p, q = np.random.default_rng(0).uniform(0.01, 1, (2, 5, 30))
    np.testing.assert_allclose(divergence(torch.tensor(p), torch.tensor(q)), entropy(p, q, axis=1))
