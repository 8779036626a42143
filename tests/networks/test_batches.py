from functools import partial

import numpy as np
import pytest
import torch

from napari_cest.networks import library as libraries
from napari_cest.networks.batches import image_batch, spectra_batch
from napari_cest.networks.conditions import Conditions
from napari_cest.networks.library import GROUP_SIZE, Library
from napari_cest.networks.loop import seeded
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.simulate.acquisition import KURMI_ACQUISITION as KURMI
from napari_cest.simulate.tissues import random_rat_brain

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def library():
    return Library(Conditions(), 5, seed=0, device=CPU)


def test_sampling_the_library_equals_simulating_at_those_offsets(monkeypatch):
    simulate = partial(z_spectra, random_rat_brain(GROUP_SIZE, seed=0), mhz=200, b1_ut=1, tsat_s=5)
    monkeypatch.setattr(libraries, "_simulate_group", lambda g, c, x, r: simulate(x))
    library = Library(Conditions.of(KURMI.offsets_ppm, KURMI.protocol), 1, seed=0, device=CPU)
    sampled = library.sample(library.spectra, library.offsets_ppm[None] - 0.33)[0].T
    np.testing.assert_allclose(sampled, simulate(KURMI.offsets_ppm - 0.33), atol=3e-4)


def test_spectra_carry_the_noise_that_the_batch_states(library):
    with seeded(0):
        batch = spectra_batch(library, 2000, np.random.default_rng(0))
    clear = batch.clean > 5 * batch.noise_sd
    assert ((batch.noisy - batch.clean) / batch.noise_sd)[clear].std() == pytest.approx(1, abs=0.03)


def test_the_curriculum_starts_with_magnitudes_alone(library):
    with seeded(0):
        easy, hard = (
            spectra_batch(library, 500, np.random.default_rng(0), rician_only=only)
            for only in (True, False)
        )
    assert easy.noisy.min() >= 0 > hard.noisy.min()


@pytest.mark.parametrize("seed", range(6))
def test_images_have_about_unit_noise_and_nothing_outside(library, seed):
    with seeded(seed):
        batch = image_batch(library, 16, np.random.default_rng(seed), window=12, size=16)
    inside = batch.inside.bool()
    assert batch.noisy.shape == (16, 12, 16, 16)
    assert not batch.noisy[~inside].any()
    assert 0.85 < (batch.noisy - batch.clean)[inside].std() < 1.4
