"""Files that users trained with the first release still give what they gave then."""

import numpy as np
import pytest
import torch

from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries
from napari_cest.denoisers.registry import run_denoiser
from napari_cest.networks.presets import build
from napari_cest.networks.weights import Weights, save_weights

UNET = {"window": 16, "batch_norm": False, "noise_estimation": True}
RELEASED = {
    "dcae": {
        "encoder": [16, 32, 48, 64],
        "decoder": [32, 16, 8, 8],
        "latent": 32,
        "activation": "elu",
    },
    "unet": UNET | {"widths": [32, 48], "residual": False},
    "resunet": UNET | {"widths": [32, 40, 48], "residual": True},
    "decent": {"window": 16, "widths": [16, 24], "blocks": 1, "fusion_blocks": 1},
}
CHANGES = {
    "dcae": [-1.14864, -1.5057, -1.24062],
    "unet": [-0.00267, -0.00646, -0.04531],
    "resunet": [-0.00918, 0.05154, -0.10742],
    "decent": [-0.00428, 0.0015, -0.00024],
}


def changes(network, folder):
    """What arbitrary weights do to three values of a small scan."""
    rng = np.random.default_rng(0)
    model = build(network, RELEASED[network], torch.device("cpu"))
    tensors = {
        name: torch.tensor(rng.normal(0, tensor[0].numel() ** -0.5, tensor.shape)).float()
        for name, tensor in sorted(model.state_dict().items())
    }
    path = save_weights(Weights(network, tensors, RELEASED[network]), folder / "w.safetensors")
    values = rng.normal(0.7, 0.02, (20, 2, 9, 11)).astype(np.float32)
    grid = Geometry.unoriented(values.shape[1:])
    series = CestSeries(values, np.linspace(-5, 5, 20), grid, normalized=True)
    result = run_denoiser(series, network, {"weights": str(path), "safeguard": False})
    assert "guided" not in result.summary
    return (result.series.values - values).ravel()[[0, 2000, -1]]


@pytest.mark.parametrize("network", RELEASED)
def test_the_result_is_unchanged(network, tmp_path):
    assert changes(network, tmp_path) == pytest.approx(CHANGES[network], abs=2e-5)
