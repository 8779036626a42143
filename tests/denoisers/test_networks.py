from dataclasses import replace

import numpy as np
import pytest

from napari_cest.correct.normalize import normalize
from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import Cancelled, CestError
from napari_cest.denoisers.registry import denoise, run_denoiser
from napari_cest.io.load import load
from napari_cest.networks import selection
from napari_cest.networks.presets import PRESETS
from napari_cest.networks.weights import load_weights, save_weights, shipped_path
from napari_cest.quantify.lorentzian import fit_lorentzian
from napari_cest.quantify.rex import rex_maps
from napari_cest.simulate.acquisition import Acquisition
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.paper_phantoms import amide_phantom, shapes_phantom
from napari_cest.simulate.phantoms import tumour_phantom

IMAGE_NETWORKS = [
    ("unet", {}),
    ("unet", {"noise_estimation": False}),
    ("resunet", {}),
    ("resunet", {"noise_estimation": False}),
    ("decent", {}),
]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """An empty cache, and adaptations of a few steps."""
    monkeypatch.setenv("NAPARI_CEST_CACHE", str(tmp_path / "cache"))
    for name, preset in PRESETS.items():
        brief = replace(preset.adaptation, steps=4, groups=3, learning_rate=1e-5)
        monkeypatch.setitem(PRESETS, name, replace(preset, adaptation=brief))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def kurmi():
    return amide_phantom([0.001], size=48, seed=77)


@pytest.fixture(scope="module")
def clinical():
    acquisition = Acquisition(np.linspace(-6, 6, 37), 128, 2, 2)
    return tumour_phantom(size=37, slices=2, acquisition=acquisition, noise=Noise(0.02, 0.02))


def mse(series, phantom):
    return np.mean((series.spectra() - phantom.truth.spectra()) ** 2)


def test_dcae_cest_reaches_the_papers_error(kurmi, cache):
    result = run_denoiser(kurmi.noisy, "dcae-cest")
    assert mse(result.series, kurmi) < 5.16e-5
    assert "shipped weights" in result.summary
    assert not cache.exists()


def test_context_learning_changes_a_copy_and_repeats(clinical):
    first, again = (denoise(clinical.noisy, "dcae-cest").spectra() for _ in range(2))
    assert np.array_equal(first, again)
    without = denoise(clinical.noisy, "dcae-cest", context_rounds=0)
    assert np.mean((first - clinical.truth.spectra()) ** 2) < mse(without, clinical)


@pytest.mark.parametrize(("name", "options"), [*IMAGE_NETWORKS, ("dcae", {})])
def test_the_error_halves_on_another_protocol_without_the_safeguard(clinical, name, options):
    denoised = denoise(clinical.noisy, name, safeguard=False, **options)
    assert mse(denoised, clinical) < mse(clinical.noisy, clinical) / 2


@pytest.mark.parametrize(("name", "options"), IMAGE_NETWORKS)
def test_the_guide_halves_the_error_where_neighbours_are_unlike(name, options):
    acquisition = Acquisition(np.linspace(-5, 5, 27), 128, 1.5, 2)
    shapes = shapes_phantom(size=32, acquisition=acquisition, noise=Noise(0.015), seed=1)
    guided, alone = (
        run_denoiser(shapes.noisy, name, options | {"pca_guide": on}) for on in (True, False)
    )
    assert mse(guided.series, shapes) < min(
        mse(shapes.noisy, shapes) / 2, mse(alone.series, shapes)
    )
    assert "guided by PCA" in guided.summary
    assert "guided" not in alone.summary


@pytest.mark.parametrize(("name", "options"), IMAGE_NETWORKS)
def test_three_offsets_on_a_flat_image_leave_no_checkerboard(kurmi, name, options):
    noise = np.random.default_rng(0).normal(0, 0.02, (3, 24, 2, 24, 2)).astype(np.float32)
    # By chance the noise has a checkerboard of its own, which is not the network's.
    noise = (noise - noise.mean(axis=(1, 3), keepdims=True)).reshape(3, 1, 48, 48)
    flat = kurmi.truth.replace(values=0.7 + noise, offsets_ppm=np.array([-3.5, 3.0, 3.5]))
    images = denoise(flat, name, safeguard=False, **options).values[:, 0] - 0.7
    assert images.std() < 0.01
    by_parity = images.reshape(3, 24, 2, 24, 2).mean(axis=(1, 3))
    assert np.ptp(by_parity, axis=(1, 2)).max() < 0.001


def test_an_adaptation_is_announced_cached_and_replaced_when_damaged(clinical, cache):
    unknown = clinical.noisy.replace(protocol=Protocol(128))
    first_seen, second_seen = [], []
    first = run_denoiser(unknown, "dcae", progress=first_seen.append)
    second = run_denoiser(unknown, "dcae", progress=second_seen.append)
    assert "adapted" in first.summary
    assert any("B1 0.15 to 6 µT" in note.text for note in first.series.notes)
    assert first_seen == sorted(first_seen)
    assert len(second_seen) < len(first_seen)
    (stored,) = cache.rglob("*.safetensors")
    stored.write_bytes(b"cut")
    for other in (second.series, denoise(unknown, "dcae")):
        assert np.array_equal(first.series.spectra(), other.spectra())


def test_new_shipped_weights_pass_over_what_was_adapted_from_the_old(
    clinical, cache, tmp_path, monkeypatch
):
    denoise(clinical.noisy, "dcae")
    old = load_weights(shipped_path("dcae-base"), network="dcae-base")
    new = replace(old, tensors={name: 0.99 * tensor for name, tensor in old.tensors.items()})
    files = {"dcae": shipped_path("dcae"), "dcae-base": save_weights(new, tmp_path / "new")}
    monkeypatch.setattr(selection, "shipped_path", files.get)
    denoise(clinical.noisy, "dcae")
    assert len(list(cache.rglob("*.safetensors"))) == 2


def test_a_cancelled_adaptation_leaves_nothing(clinical, cache):
    def cancel(fraction):
        if fraction > 0.3:
            raise Cancelled

    with pytest.raises(Cancelled):
        denoise(clinical.noisy, "dcae", progress=cancel)
    assert not cache.exists()


def test_a_cache_that_cannot_be_written_costs_only_a_warning(clinical, cache):
    cache.write_text("a file, not a folder")
    notes = denoise(clinical.noisy, "dcae").notes
    assert any(note.warning and "NAPARI_CEST_CACHE" in note.text for note in notes)


@pytest.mark.parametrize(
    ("name", "protocol"), [("dcae", Protocol(200)), ("unet", Protocol(200, 12, 0.1))]
)
def test_shipped_weights_do_not_run_beyond_what_they_know(kurmi, name, protocol):
    assert "adapted" in run_denoiser(kurmi.noisy.replace(protocol=protocol), name).summary


def test_own_weights_run_only_where_they_fit(kurmi, clinical, tmp_path):
    own = str(shipped_path("dcae"))
    assert "dcae.safetensors" in run_denoiser(kurmi.noisy, "dcae", {"weights": own}).summary
    unstated = denoise(kurmi.noisy.replace(protocol=Protocol(200)), "dcae", weights=own)
    assert any(note.warning and "B1 1 µT" in note.text for note in unstated.notes)
    with pytest.raises(CestError, match=r"not trained for this scan.*frequency is 128"):
        denoise(clinical.noisy, "dcae", weights=own)
    with pytest.raises(CestError, match="not of unet"):
        denoise(kurmi.noisy, "unet", weights=own)
    with pytest.raises(CestError, match="without noise estimation"):
        denoise(kurmi.noisy, "unet", weights=str(shipped_path("unet-direct")))
    hollow = replace(load_weights(shipped_path("dcae"), network="dcae"), tensors={})
    with pytest.raises(CestError, match="do not form a dcae"):
        denoise(kurmi.noisy, "dcae", weights=str(save_weights(hollow, tmp_path / "hollow")))


def test_the_autoencoders_refuse_what_they_cannot_do(kurmi):
    noisy = kurmi.noisy
    few = noisy.replace(values=noisy.values[::12], offsets_ppm=noisy.offsets_ppm[::12])
    with pytest.raises(CestError, match="12 offsets"):
        denoise(few, "dcae")
    one_row = noisy.mask & (np.arange(48) == 0)
    with pytest.raises(CestError, match="more voxels than offsets"):
        denoise(noisy.replace(mask=one_row), "dcae-cest")


def test_range_normalisation_gives_the_maps_the_range_of_pca():
    noisy = tumour_phantom(size=40, noise=0.02).noisy

    def ranges(series):
        maps = rex_maps(fit_lorentzian(series))
        return np.array([np.nanpercentile(m.values, [1, 99]) for m in maps.values() if m.main])

    matched = denoise(noisy, "dcae-cest", range_normalisation="percentiles")
    wanted = ranges(denoise(noisy, "pca-median"))
    np.testing.assert_allclose(ranges(matched), wanted, atol=0.01)
    assert abs(ranges(denoise(noisy, "dcae-cest")) - wanted).max() > 0.01
    assert matched.notes[-1].warning


@pytest.mark.parametrize("name", ["dcae-cest", "unet", "resunet", "decent"])
@pytest.mark.parametrize("source", ["rat-stroke-7t/z_2.nii.gz", "bruker-mouse-tumour/4"])
def test_halves_of_a_real_scan_keep_their_mean_spectra(real_data, name, source):
    series = normalize(load(real_data / source, mhz=300 if "stroke" in source else None))
    result = run_denoiser(series, name)
    for position in np.nonzero(series.mask)[1:]:
        half = position < np.median(position)
        before, after = series.spectra()[:, half], result.series.spectra()[:, half]
        limit = 0.003 + 2 * result.noise_sd / np.sqrt(half.sum())
        clear = before.mean(axis=1) > 5 * result.noise_sd
        assert abs(after - before.astype(float))[clear].mean() > 0
        assert abs((after - before).mean(axis=1))[clear].max() < limit
