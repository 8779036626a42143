from functools import partial

import numpy as np
import pytest

from napari_cest.correct.normalize import normalize
from napari_cest.data.errors import CestError
from napari_cest.physics.pulses import PulseTrain
from napari_cest.simulate.acquisition import Acquisition
from napari_cest.simulate.metrics import score_spectra
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.paper_phantoms import (
    amide_phantom,
    body_phantom,
    shapes_phantom,
    tubes_phantom,
)
from napari_cest.simulate.phantoms import tumour_phantom

PHANTOMS = {
    "amide": partial(amide_phantom, [0.001, 0.002]),
    "shapes": partial(shapes_phantom, slices=2),
    "head": partial(body_phantom, "head", slices=2),
    "abdomen": partial(body_phantom, "abdomen", slices=2),
    "tubes": partial(tubes_phantom, slices=2),
    "tumour": partial(tumour_phantom, slices=2),
}
SHUFFLED = Acquisition([3.5, -3.5, 0, 2, -20, 3.5, -2], 300, 1.5, 1, PulseTrain(4, 0.8))


@pytest.mark.parametrize("name", PHANTOMS)
def test_without_noise_a_scan_normalises_to_its_truth(name):
    phantom = PHANTOMS[name](size=21, acquisition=SHUFFLED, noise=Noise(0))
    assert phantom.cest.offsets_ppm[1:8].tolist() == SHUFFLED.offsets_ppm.tolist()
    assert phantom.truth.offsets_ppm.tolist() == [-20, -3.5, -2, 0, 2, 3.5]
    assert phantom.truth.protocol.pulse_count == 4
    for z in (phantom.noisy, normalize(phantom.cest.replace(mask=phantom.mask))):
        np.testing.assert_allclose(z.values, phantom.truth.values, atol=1e-6)
    assert np.array_equal(phantom.labels > 0, phantom.mask)
    assert np.array_equal(phantom.t1_s > 0, phantom.mask)
    assert phantom.labels.max() <= len(phantom.label_names)
    assert "Simulated" in phantom.cest.notes[0].text


@pytest.mark.parametrize("name", PHANTOMS)
def test_the_seed_decides_everything_and_the_noise_leaves_the_truth_alone(name):
    make = partial(PHANTOMS[name], size=16, acquisition=SHUFFLED)
    first = make(seed=1)
    np.testing.assert_array_equal(make(seed=1).cest.values, first.cest.values)
    np.testing.assert_array_equal(make(seed=1, noise=Noise(0.2)).truth.values, first.truth.values)
    assert not np.array_equal(make(seed=2).cest.values, first.cest.values)


def test_amide_rises_from_slice_to_slice_under_the_papers_noise():
    phantom = amide_phantom(size=24)
    assert score_spectra(phantom.noisy.values, phantom.truth.values).mse == pytest.approx(
        7.3e-4, rel=0.02
    )
    at = {x: phantom.truth.values[phantom.truth.offsets_ppm == x][0] for x in (2.75, 3.625, 4.5)}
    dip = ((at[2.75] + at[4.5]) / 2 - at[3.625]).mean(axis=(1, 2))
    assert len(dip) == 8
    assert (np.diff(dip) > 0).all()


def test_tubes_rise_with_creatine_and_equal_ones_lie_opposite():
    truth = (phantom := tubes_phantom(size=48)).truth
    below, above = (truth.values[abs(truth.offsets_ppm - x).argmin()] for x in (-2, 2))
    means = [(below - above)[phantom.labels == label].mean() for label in (9, 1, 2, 3, 4)]
    assert means[0] == pytest.approx(0, abs=1e-6)
    assert (np.diff(means) > 0.02).all()
    np.testing.assert_array_equal(above, above[:, ::-1, ::-1])


@pytest.mark.parametrize("part", ["head", "abdomen"])
def test_every_region_is_drawn_and_has_one_spectrum(part):
    phantom = body_phantom(part)
    assert np.unique(phantom.truth.spectra(), axis=1).shape[1] == len(phantom.label_names)


@pytest.mark.parametrize(
    "make",
    [
        partial(shapes_phantom, size=8),
        partial(shapes_phantom, size=1024),
        partial(tubes_phantom, seed=-1),
        partial(amide_phantom, []),
        partial(body_phantom, "knee"),
        partial(Acquisition, [300, 1], 200, 1, 1),
        partial(Noise, 5),
    ],
)
def test_an_impossible_phantom_is_refused(make):
    with pytest.raises(CestError):
        make()
