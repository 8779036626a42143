from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from napari_cest.data.errors import CestError
from napari_cest.simulate.acquisition import KURMI_ACQUISITION
from napari_cest.simulate.noise import add_rician_noise
from napari_cest.simulate.phantoms import tumour_phantom
from napari_cest.simulate.tissues import RAT_OFFSETS_PPM, random_rat_brain


@pytest.fixture(scope="module")
def clean():
    return tumour_phantom(noise=0, slices=3)


def test_raw_frames_normalise_to_the_truth(clean):
    assert clean.cest.offsets_ppm.tolist() == [-300, *RAT_OFFSETS_PPM, -300]
    assert len(RAT_OFFSETS_PPM) == 89
    raw = clean.cest.values[:, clean.mask]
    np.testing.assert_allclose(raw[1:-1] / raw[-1], clean.truth.spectra(), atol=1e-6)
    assert np.isnan(clean.truth.values[:, ~clean.mask]).all()
    assert clean.cest.mask is None
    assert "Simulated" in clean.cest.notes[0].text


def test_the_wassr_dip_lies_at_the_b0_map(clean):
    offsets = clean.wassr.offsets_ppm[1:]
    z = clean.wassr.values[1:, clean.mask]
    lowest = z.argmin(axis=0)
    parabola = 1 / (1 - z / clean.wassr.values[0, clean.mask])  # if the dip is Lorentzian
    before, at, after = (parabola[lowest + step, np.arange(z.shape[1])] for step in (-1, 0, 1))
    dip = offsets[lowest] + 0.0625 * (before - after) / (2 * (before + after - 2 * at))
    np.testing.assert_allclose(dip, clean.b0_ppm[clean.mask], atol=0.001)
    assert 0.1 < np.nanmax(np.abs(clean.b0_ppm)) < 0.22


def test_the_tumour_differs_from_the_other_hemisphere(clean):
    opposite = clean.tumour[..., ::-1]
    assert not (opposite & clean.tumour).any()
    assert clean.t1_s[clean.tumour].mean() > clean.t1_s[opposite].mean() + 0.2
    frames = dict(zip(clean.truth.offsets_ppm, clean.truth.values, strict=True))
    asymmetry = frames[-3.5] - frames[3.5]
    assert asymmetry[clean.tumour].mean() > asymmetry[opposite].mean() + 0.02


def test_anatomy_covers_the_same_space_on_a_finer_grid(clean):
    def centre_mm(mask, geometry):
        return geometry.affine @ [*np.argwhere(mask).mean(axis=0), 1]

    fine, coarse = clean.anatomy.geometry, clean.cest.geometry
    assert fine.voxel_mm[2] < coarse.voxel_mm[2]
    brain = clean.anatomy.frames[0] > 400
    assert centre_mm(brain, fine) == pytest.approx(centre_mm(clean.mask, coarse), abs=0.05)
    assert centre_mm(clean.tumour, coarse)[0] > 2  # on the right
    assert np.array_equal(coarse.upright(clean.mask), clean.mask)


def test_noise_has_the_asked_size_and_follows_the_seed(clean):
    noisy = tumour_phantom(noise=0.02, slices=3, seed=4).cest.values
    assert (noisy - clean.cest.values)[0, clean.mask].std() == pytest.approx(20, rel=0.05)
    assert np.array_equal(noisy, tumour_phantom(noise=0.02, slices=3, seed=4).cest.values)


def test_noise_is_rician():
    values = add_rician_noise(np.full(5000, 0.1), 0.1, rng=np.random.default_rng(0))
    assert stats.kstest(values, stats.rice(1, scale=0.1).cdf).pvalue > 0.01


@pytest.mark.parametrize("bad", [{"size": 4}, {"slices": 0}, {"size": 9999}, {"noise": -1}])
def test_impossible_phantoms_are_refused(bad):
    with pytest.raises(CestError):
        tumour_phantom(**bad)


def test_random_spectra_spread_around_typical_brain():
    acquisition = replace(KURMI_ACQUISITION, offsets_ppm=[-10, -3.5, 3.5])
    z = acquisition.z_spectra(random_rat_brain(300, seed=0))
    assert z.shape == (3, 300)
    assert z.mean(axis=1) == pytest.approx([0.749, 0.579, 0.633], abs=0.02)
    assert (z.std(axis=1) > 0.02).all()
