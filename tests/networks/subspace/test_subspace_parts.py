import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import uniform_filter

from napari_cest.networks.loop import seeded
from napari_cest.networks.subspace import filters
from napari_cest.networks.subspace.basis import COMPONENTS, block_scatter, spectral_basis
from napari_cest.networks.subspace.scenes import draw_examples, rotating_frame_z
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.physics.tissue import Pool, Tissue
from napari_cest.simulate.tissues import RAT_OFFSETS_PPM


def normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def basis_of(images, mean, offsets_ppm):
    return spectral_basis(
        block_scatter(images, torch.ones_like(images[:, :1])),
        mean[None],
        offsets_ppm[None],
        voxel_count=torch.tensor([images[0, 0].numel()]),
        correlation=torch.zeros(1, 4),
    )[0]


@given(st.integers(3, 40), st.integers(0, 100))
def test_the_basis_is_orthonormal_and_starts_along_the_mean(offset_count, seed):
    mean = normal(seed, offset_count).abs()
    basis = basis_of(normal(seed, 1, offset_count, 8, 8), mean, torch.linspace(-5, 5, offset_count))
    expected = torch.diag((torch.arange(COMPONENTS) < offset_count).float())
    assert torch.allclose(basis.T @ basis, expected, atol=1e-4)
    assert torch.allclose(basis[:, 0], mean / mean.norm(), atol=1e-5)


def test_the_basis_holds_amide_and_a_faint_patch_of_any_spectrum():
    offsets_ppm = torch.linspace(-6, 6, 89)
    unknown = torch.nn.functional.normalize(normal(1, 89), dim=0)
    images = normal(2, 1, 89, 64, 64)
    images[..., 21:30, 21:30] += 3 * unknown[:, None, None]  # below the voxels' own noise edge
    basis = basis_of(images, torch.ones(89), offsets_ppm)
    amide = 1 / (1 + 4 * (offsets_ppm - 3.5) ** 2)
    assert (basis.T @ amide).norm() > 0.93 * amide.norm()
    assert (basis.T @ unknown).norm() > 0.85


@given(st.sampled_from(filters.REACHES), st.integers(0, 100))
def test_smoothing_averages_masked_voxels_alone(reach, seed):
    mask = (normal(seed, 1, 1, 16, 16) > 0).float()
    steering = 3 * normal(seed, 1, filters.STEERING, 16, 16)
    values = torch.where(mask > 0, 2.0, 1e4)
    weights = filters.neighbour_weights(mask, steering, torch.ones(1, 8, 16, 16), reach)
    assert filters.detail(values, weights, reach).abs().max() < 1e-5


def test_distances_and_box_means_equal_their_plain_forms():
    values = normal(3, 1, 3, 12, 16)
    plain = torch.stack(
        [(n - values).norm(dim=1) / 3**0.5 for n in filters.neighbours(values, 2)], 1
    )
    assert torch.allclose(filters.distances(values, 2)[..., 2:-2, 2:-2], plain[..., 2:-2, 2:-2])
    expected = uniform_filter(values.numpy(), (1, 1, 5, 5), mode="constant")
    np.testing.assert_allclose(filters.box_mean(values, 5), expected, atol=1e-6)


def test_the_joint_filter_leaves_the_noise_of_one_direction():
    signal = 5 * normal(4, 1, 16, 1, 1) * normal(5, 1, 1, 32, 32)
    kept = filters.local_wiener(signal + normal(6, 1, 16, 32, 32), signal, torch.ones(1, 1, 32, 32))
    assert (kept - signal).square().sum(1).mean() == pytest.approx(1, abs=0.15)


def test_the_closed_form_follows_the_bloch_mcconnell_equations():
    pools = [(3.6, 0.001, 100, 0.004), (-3.3, 0.01, 20, 0.0008), (-2.3, 0.03, 35, 6e-5)]
    tissue = Tissue(1.5, 0.08, tuple(Pool(*pool) for pool in pools[:2]), Pool(*pools[2]))
    protocol = {"mhz": 200, "b1_ut": 1, "tsat_s": 3}
    z = rotating_frame_z(
        torch.tensor(RAT_OFFSETS_PPM),
        *torch.tensor([1.5, 0.08], dtype=torch.float64),
        pools,
        **protocol,
    )
    assert z.numpy() == pytest.approx(z_spectra(tissue, RAT_OFFSETS_PPM, **protocol), abs=0.02)


def test_examples_have_the_noise_that_they_declare():
    with seeded(0):
        examples = draw_examples(8, 30, 64)
    images = examples.images
    noise = (images.values[:, 1:] - examples.truth) / images.channel_noise()[:, 1:]
    variance = noise.square().sum((2, 3)) / images.mask.sum((2, 3))
    assert variance.median(0)[0][[0, 1, 10]] == pytest.approx(1, abs=0.25)
    assert not (images.values * (1 - images.mask)).any()
