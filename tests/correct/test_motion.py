import nibabel
import numpy as np
import pytest
from scipy.ndimage import affine_transform, binary_erosion, shift
from scipy.spatial.transform import Rotation

from napari_cest.correct.motion import _bridge_gaps, correct_motion
from napari_cest.correct.normalize import normalize
from napari_cest.data.errors import Cancelled, CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries
from napari_cest.io.load import load
from napari_cest.simulate.noise import add_rician_noise
from napari_cest.simulate.phantoms import tumour_phantom

EVERY_FOURTH = np.r_[0, 1:90:4]  # S0 and 23 offsets, one of them on water


def thinned(series, frames=EVERY_FOURTH):
    return series.replace(values=series.values[frames], offsets_ppm=series.offsets_ppm[frames])


def displaced(series, shifts_voxels, rotations_deg):
    """The series after turning about the object's centre and shifting, with noise."""
    voxel = np.array(series.geometry.voxel_mm)
    centre = np.argwhere(series.values[0] > 0).mean(axis=0)
    frames = []
    for frame, moved, turned in zip(series.values, shifts_voxels, rotations_deg, strict=True):
        back = Rotation.from_rotvec(turned, degrees=True).as_matrix().T * voxel / voxel[:, None]
        frames.append(
            affine_transform(frame, back, centre - back @ (centre + moved), mode="nearest")
        )
    return series.replace(values=add_rician_noise(frames, 10, rng=np.random.default_rng(0)))


def error_voxels(motion, shifts_voxels):
    return np.linalg.norm(
        motion.shifts_mm / motion.series.geometry.voxel_mm - shifts_voxels, axis=1
    )


@pytest.fixture(scope="module")
def clean():
    return thinned(tumour_phantom(noise=0).cest)


def test_drift_and_a_jerk_are_recovered_in_every_frame(clean):
    time = np.linspace(0, 1, len(clean.values))[:, None]
    shifts = time * [0, 1.5, -2.5] + (time > 0.8) * [0, 2, 1]
    rotations = time * [4, 0, 0]
    motion = correct_motion(displaced(clean, shifts, rotations))
    assert error_voxels(motion, shifts).max() < 0.2
    assert np.abs(motion.rotations_deg - rotations).max() < 0.6
    core = binary_erosion(clean.values[0, 0] > 0, iterations=3)
    assert np.std((motion.series.values - clean.values)[:, 0, core]) < 12
    assert "Frames 13 are too dark" in motion.series.notes[-1].text
    assert np.isnan(motion.series.values[-1, 0, -1]).all()  # its tissue had left the image
    assert normalize(motion.series).mask.sum() == pytest.approx(
        (clean.values[0] > 0).sum(), rel=0.2
    )


def test_independent_jitter_is_recovered_away_from_water(clean):
    shifts = np.random.default_rng(1).uniform(-4, 4, (len(clean.values), 3)) * [0, 1, 1]
    shifts[0] = 0
    motion = correct_motion(displaced(clean, shifts, 0 * shifts))
    assert error_voxels(motion, shifts)[clean.offsets_ppm != 0].max() < 0.2


def test_a_volume_is_corrected_in_three_dimensions():
    clean = thinned(tumour_phantom(size=48, slices=16, noise=0).cest, np.r_[0, 5:90:10])
    time = np.linspace(0, 1, len(clean.values))[:, None]
    shifts, rotations = time * [0.7, -1.5, 1], time * [3, -2, 1.5]
    motion = correct_motion(displaced(clean, shifts, rotations))
    assert error_voxels(motion, shifts).max() < 0.2
    assert np.abs(motion.rotations_deg - rotations).max() < 0.8
    assert "3D" in motion.summary


def test_separate_s0_is_aligned_in_a_slab_with_a_mask_and_gaps():
    phantom = tumour_phantom(slices=2)
    series = thinned(phantom.cest, np.r_[1:30:4])
    series.values[2, 0, 30, 30] = np.nan
    s0 = shift(phantom.cest.values[:1], (0, 0, 2, -1), order=0, mode="nearest")
    result = correct_motion(series.replace(s0=s0, mask=phantom.mask)).series
    assert np.array_equal(result.values, series.values, equal_nan=True)
    assert np.abs(result.s0 - phantom.cest.values[:1])[:, phantom.mask].mean() < 8


@pytest.mark.parametrize("noise", [0, 0.01, 0.04])
def test_a_still_phantom_is_left_exactly_as_it_was(noise):
    series = thinned(tumour_phantom(noise=noise, seed=2).cest)
    assert np.array_equal(correct_motion(series).series.values, series.values)


@pytest.mark.parametrize(
    ("image", "offsets", "settings"),
    [
        ("tubes-3t/cest_1p0uT.nii.gz", "tubes-3t/offsets_ppm.txt", {}),
        ("siemens-phantom/aptw", "siemens-phantom/aptw.seq", {}),
        ("rat-stroke-7t/z_2.nii.gz", "rat-stroke-7t/offsets_hz.txt", {"mhz": 300.0}),
    ],
)
def test_still_real_scans_are_left_exactly_as_they_were(real_data, image, offsets, settings):
    series = load(real_data / image, offsets=real_data / offsets, **settings)
    result = correct_motion(series).series
    assert np.array_equal(result.values, series.values)
    assert not any("seem to have moved" in note.text for note in result.notes)


def test_a_wild_measurement_near_water_does_not_stand_among_jumps():
    tracks = np.random.default_rng(5).uniform(-3, 3, (20, 1))
    errors = np.full((20, 1), 0.02)
    tracks[[8, 12], 0], errors[[8, 12]] = (40, 1), 0.2
    assert _bridge_gaps(tracks, errors).tolist() == [8]
    assert abs(tracks[8, 0]) < 3 and tracks[12, 0] == 1


def test_a_turn_of_the_head_that_is_not_corrected_is_a_warning(real_data):
    image = nibabel.load(real_data / "vendor-dicom/siemens-mosaic/ax_asc_35sl_6.nii")
    values = image.get_fdata(dtype=np.float32).T
    geometry = Geometry.unoriented(values.shape[1:], image.header.get_zooms()[2::-1])
    note = correct_motion(CestSeries(values, np.arange(2.0), geometry)).series.notes[-1]
    assert note.warning and "seem to have moved" in note.text


def test_a_masked_normalised_series_keeps_its_zeros_and_follows_the_inside():
    rng = np.random.default_rng(3)
    y, x = np.mgrid[:48, :48]
    inside = np.hypot(y - 24, x - 24) < 20
    moves = np.r_[np.zeros(5), np.ones(3)]
    values = np.array([0.6 + 0.2 * np.sin((x - move) / 2) * np.cos(y / 2.5) for move in moves])
    values = ((values + rng.normal(0, 0.005, values.shape)) * inside)[:, None].astype(np.float32)
    motion = correct_motion(CestSeries(values, np.arange(8.0), Geometry.unoriented((1, 48, 48))))
    assert motion.shifts_mm[:, 2] == pytest.approx(moves, abs=0.1)
    assert not motion.series.values[:, 0, ~inside].any()
    assert np.nanmax(np.abs(motion.series.values[-1] - values[0])) < 0.06


@pytest.mark.parametrize("noise", [0, 0.1])
def test_frames_without_structure_are_left_with_a_warning(noise):
    values = np.random.default_rng(4).normal(1, noise, (12, 1, 32, 32)).astype(np.float32)
    motion = correct_motion(CestSeries(values, np.arange(12.0), Geometry.unoriented((1, 32, 32))))
    assert np.array_equal(motion.series.values, values)
    assert motion.series.notes[-1].warning


def test_an_empty_frame_borrows_its_motion(clean):
    series = thinned(displaced(clean, *np.zeros((2, len(clean.values), 3))), np.r_[:8])
    series.values[3], series.values[5] = 0, np.nan
    assert "Frames 4, 6 " in correct_motion(series).series.notes[-1].text


def test_unusable_series_are_refused(clean):
    with pytest.raises(CestError, match="before normalize"):
        correct_motion(clean.replace(normalized=True))
    with pytest.raises(CestError, match="no signal"):
        correct_motion(clean.replace(values=0 * clean.values))
    with pytest.raises(CestError, match="16 voxels"):
        correct_motion(
            CestSeries(np.ones((2, 1, 1, 9)), np.r_[0, 1], Geometry.unoriented((1, 1, 9)))
        )


def test_it_can_be_cancelled(clean):
    def cancel(fraction):
        raise Cancelled

    with pytest.raises(Cancelled):
        correct_motion(clean, progress=cancel)
