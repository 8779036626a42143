"""Motion correction against SimpleITK's, on known motion and on scans that really moved.

    python benchmarks/motion.py DATA known    # errors against added motion, and times
    python benchmarks/motion.py DATA moved    # scans with motion of their own
    python benchmarks/motion.py DATA tune     # SimpleITK's settings, on other scans

DATA is the folder of public scans that tests/test_real_scans.py reads. docs/motion.md describes
the method and holds the results.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from zlib import crc32

import nibabel
import numpy as np
import SimpleITK as sitk
from scipy import ndimage
from scipy.spatial.transform import Rotation

import napari_cest as nc
from napari_cest.correct.mask import signal_mask
from napari_cest.simulate.noise import add_rician_noise
from napari_cest.simulate.phantom import S0_LEVEL

NEAR_WATER_PPM = 1.01
VOLUME_SLICES = 8
TURNED_HEAD = "vendor-dicom/siemens-mosaic-reversed/dcm2niix.nii.gz"


# A motion is a (frame, 4, 4) array. It takes a point at rest, in mm along (slice, y, x), to where
# it lies in each frame.


def rigid(shifts_mm, rotations_deg, centre_mm):
    turns = Rotation.from_rotvec(rotations_deg, degrees=True).as_matrix()
    motion = np.tile(np.eye(4), (len(turns), 1, 1))
    motion[:, :3, :3] = turns
    motion[:, :3, 3] = centre_mm + shifts_mm - turns @ centre_mm
    return motion


def pulled_back(series, motion):
    """The frames with ``motion`` undone, by cubic splines."""
    to_mm = np.diag([*series.geometry.voxel_mm, 1])
    in_voxels = np.linalg.inv(to_mm) @ motion @ to_mm
    return np.array(
        [
            ndimage.affine_transform(frame, matrix, mode="nearest")
            for frame, matrix in zip(series.values, in_voxels, strict=True)
        ]
    )


def dimension(series):
    return 3 if series.geometry.shape[0] >= VOLUME_SLICES else 2


def body_mm(series):
    return np.argwhere(signal_mask(series.values)) * series.geometry.voxel_mm


def distances_voxels(motion, other, series):
    """For each frame, the RMS distance over the body between where two motions put it.

    What all frames share is taken out first, as it depends only on the choice of reference.
    """
    points = body_mm(series)[::7]
    difference = np.linalg.inv(other) @ motion
    misses = points @ difference[:, :3, :3].mT + difference[:, None, :3, 3] - points
    misses -= np.median(misses[np.abs(series.offsets_ppm) > NEAR_WATER_PPM], axis=0)
    return np.sqrt((misses**2).sum(axis=2).mean(axis=1)) / series.geometry.voxel_mm[-1]


def with_motion(series, kind, *, noise, seed):
    """The series with motion added, and that motion. ``noise`` is added after it."""
    rng = np.random.default_rng(seed)
    count = len(series.values)
    # Shifts in voxels, then rotations in degrees
    size = np.array([0.5, 2, 2, 2, 1, 1] if dimension(series) == 3 else [0, 2, 2, 2, 0, 0])
    if kind == "still":
        poses = np.zeros((count, 6))
    elif kind == "drift":
        drift, jerk = size * rng.choice([-1, 1], (2, 6)) * rng.uniform(0.5, 1, (2, 6))
        clock = np.linspace(0, 1, count)[:, None]
        poses = clock * drift + (clock > rng.uniform(0.1, 0.9)) * jerk
    else:
        poses = size * rng.uniform(-1, 1, (count, 6))
    shifts_mm = poses[:, :3] * series.geometry.voxel_mm
    motion = rigid(shifts_mm, poses[:, 3:], body_mm(series).mean(axis=0))
    frames = series.values
    if kind != "still":
        frames = pulled_back(series, np.linalg.inv(motion)).clip(min=0)
    if noise:
        frames = add_rician_noise(frames, noise * S0_LEVEL, rng=rng)
    return series.replace(values=frames.astype(np.float32)), motion


def ours(series):
    found = nc.correct_motion(series)
    return rigid(found.shifts_mm, found.rotations_deg, found.centre_mm), found.series.values


@dataclass(frozen=True)
class Settings:
    metric: str = "mattes 32"
    optimiser: str = "regular step"
    shrink_factors: tuple = (2, 1)
    last_blur_voxels: float = 0.5
    mask_margin_voxels: int | None = 5
    interpolator: str = "Linear"
    max_points: int = 5000
    reference: str = "bright"  # or the "brightest" frame, or a second pass to the "mean"
    from_previous: bool = False  # start at the pose of the frame before
    dark_fraction: float = 0.0  # of the median frame; darker ones are interpolated in time


CHOICES = {
    "metric": [
        "correlation",
        "mattes 16",
        "mattes 32",
        "mattes 64",
        "joint 32",
        "ants 2",
        "ants 4",
    ],
    "optimiser": ["regular step", "conjugate gradient", "powell", "amoeba"],
    "last_blur_voxels": [0, 0.5, 1],
    "mask_margin_voxels": [None, 2, 5],
    "shrink_factors": [(1,), (2, 1), (4, 2, 1)],
    "interpolator": ["Linear", "BSpline"],
    "max_points": [2000, 5000, 20000],
    "reference": ["brightest", "bright", "mean"],
    "from_previous": [False, True],
    "dark_fraction": [0.0, 0.15, 0.3, 0.5],
}
# By dimension, from `tune`. In 2D, drift gains as much from interpolating dark frames as jumps
# lose, so SimpleITK gets whichever suits the motion. Ours is not told.
TUNED = {
    2: Settings("mattes 16", "powell", from_previous=True, dark_fraction=0.3),
    3: Settings("mattes 16", shrink_factors=(4, 2, 1), reference="mean", dark_fraction=0.15),
}


def registration(settings, mask, voxel_mm):
    method = sitk.ImageRegistrationMethod()
    match settings.metric.split():
        case ["correlation"]:
            method.SetMetricAsCorrelation()
        case ["mattes", bins]:
            method.SetMetricAsMattesMutualInformation(int(bins))
        case ["joint", bins]:
            method.SetMetricAsJointHistogramMutualInformation(int(bins))
        case ["ants", radius]:
            method.SetMetricAsANTSNeighborhoodCorrelation(int(radius))
    match settings.optimiser:
        case "regular step":
            method.SetOptimizerAsRegularStepGradientDescent(
                voxel_mm, voxel_mm / 200, 100, gradientMagnitudeTolerance=1e-10
            )
        case "conjugate gradient":
            method.SetOptimizerAsConjugateGradientLineSearch(
                1,
                30,
                1e-5,
                3,
                lineSearchMaximumIterations=8,
                maximumStepSizeInPhysicalUnits=voxel_mm,
            )
        case "powell":
            method.SetOptimizerAsPowell(10, 20, voxel_mm / 2, voxel_mm / 200, 1e-5)
        case "amoeba":
            method.SetOptimizerAsAmoeba(voxel_mm, 200, voxel_mm / 200, 1e-4)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetInterpolator(getattr(sitk, f"sitk{settings.interpolator}"))
    factors = settings.shrink_factors
    method.SetShrinkFactorsPerLevel(factors)
    blurs = [factor / 2 for factor in factors[:-1]] + [settings.last_blur_voxels]
    method.SetSmoothingSigmasPerLevel([blur * voxel_mm for blur in blurs])
    method.SetMetricFixedMask(mask)
    points = sitk.GetArrayViewFromImage(mask).sum()
    if points > settings.max_points:
        shares = [min(1, settings.max_points * f ** mask.GetDimension() / points) for f in factors]
        method.SetMetricSamplingStrategy(method.REGULAR)
        method.SetMetricSamplingPercentagePerLevel(shares, seed=1)
    return method


def theirs(series, settings):
    """SimpleITK's motion and aligned frames. A thin slab is registered by its mean slice."""
    ndim = dimension(series)
    spacing = [float(mm) for mm in series.geometry.voxel_mm[::-1][:ndim]]
    euler = sitk.Euler3DTransform if ndim == 3 else sitk.Euler2DTransform

    def image(array):
        result = sitk.GetImageFromArray(array)
        result.SetSpacing(spacing)
        return result

    def transform(parameters):
        result = euler()
        result.SetCenter(centre)
        result.SetParameters(parameters.tolist())
        return result

    def aligned(array, parameters):
        moved = sitk.Resample(image(array), transform(parameters), sitk.sitkBSpline, 0, 8, True)
        return sitk.GetArrayFromImage(moved)

    def register_all(reference, settings, poses):
        for index, frame in enumerate(frames):
            pose = transform(poses[max(index - 1, 0) if settings.from_previous else index])
            method = registration(settings, mask, spacing[0])
            method.SetInitialTransform(pose)
            try:
                method.Execute(image(reference), image(frame / frame.max()))
            except RuntimeError:  # it left the image, so the frame keeps its starting pose
                continue
            poses[index] = pose.GetParameters()

    frames = series.values if ndim == 3 else series.values.mean(axis=1)
    centre = body_mm(series).mean(axis=0)[::-1][:ndim].tolist()
    inside = signal_mask(series.values) | (settings.mask_margin_voxels is None)
    inside = ndimage.binary_dilation(inside, np.ones((1, 3, 3)), settings.mask_margin_voxels or 1)
    if ndim == 3:
        inside[[0, -1]] = False  # tissue enters and leaves the outer slices
    mask = image((inside if ndim == 3 else inside.any(axis=0)).astype(np.uint8))
    levels = frames.reshape(len(frames), -1).mean(axis=1)
    bright = np.argsort(levels)[::-1][: len(frames) // 2]
    reference = frames[bright[0 if settings.reference == "brightest" else len(bright) // 2]]
    poses = np.zeros((len(frames), euler().GetNumberOfParameters()))
    register_all(reference / reference.max(), settings, poses)
    if settings.reference == "mean":
        reference = np.mean([aligned(frames[index], poses[index]) for index in bright], axis=0)
        last_level = replace(settings, shrink_factors=(1,), from_previous=False)
        register_all(reference / reference.max(), last_level, poses)
    kept = np.flatnonzero(levels >= settings.dark_fraction * np.median(levels))
    poses = np.array([np.interp(range(len(frames)), kept, track[kept]) for track in poses.T]).T

    motion, result = np.tile(np.eye(4), (len(frames), 1, 1)), []
    for matrix, frame, pose in zip(motion, series.values, poses, strict=True):
        axes = slice(3 - ndim, 3)  # ITK's run the other way
        matrix[axes, axes] = np.reshape(transform(pose).GetMatrix(), (ndim, ndim))[::-1, ::-1]
        matrix[axes, 3] = transform(pose).TransformPoint([0.0] * ndim)[::-1]
        result.append(aligned(frame, pose) if ndim == 3 else [aligned(s, pose) for s in frame])
    return motion, np.array(result)


def bare(frames, offsets_ppm, voxel_mm):
    frames = np.nan_to_num(frames).astype(np.float32)
    geometry = nc.Geometry(frames.shape[1:], np.diag([*voxel_mm, 1.0]))
    return nc.CestSeries(frames, np.array(offsets_ppm, float), geometry)


def thinned(series, step):
    return bare(series.values[::step], series.offsets_ppm[::step], series.geometry.voxel_mm)


def scan(path, step=1):
    return thinned(nc.load(path), step)


def phantom(size, slices, step):
    return thinned(nc.tumour_phantom(size=size, slices=slices, noise=0).cest, step)


def head(path):
    """An EPI series without saturation."""
    image = nibabel.load(path)
    return bare(image.get_fdata().T, [300] * image.shape[3], image.header.get_zooms()[2::-1])


def still_head(path):
    """Copies of the first volume, as the others moved, scaled like the phantom's S0."""
    series = head(path)
    first = series.values[0] * S0_LEVEL / series.values[0, signal_mask(series.values)].mean()
    return bare([first] * 8, [300] * 8, series.geometry.voxel_mm)


def tuning_scans(data, ndim):
    """Each scan, and the noise to add to it."""
    if ndim == 3:
        return [
            (phantom(40, 12, 11), 0.02),
            (still_head(data / "vendor-dicom/philips-classic/EPI_asc_CLEAR_201.nii"), 0.02),
        ]
    return [
        (phantom(80, 1, 5), 0.02),
        (scan(data / "lab-files/mouse-brain-mplf/MouseBrain.mat", 4), 0),
        (scan(data / "epi-3t/PhantomEPI.mat", 7), 0),
        (scan(data / "nifti-invivo/CEST.nii", 3), 0),
    ]


def reported_scans(data):
    yield "Human brain, 7 T", scan(data / "human-brain-7t/Example_data.mat"), 0
    yield "Mouse head, EPI", scan(data / "epi-3t/MouseEPI.mat"), 0
    yield "Mouse flank", scan(data / "quantitative/acidocest-mouse/pre.nii.gz"), 0
    yield "Tubes", scan(data / "tubes-3t/cest_1p0uT.nii.gz"), 0
    yield "Siemens phantom, 3 slices", scan(data / "siemens-phantom/aptw"), 0
    yield "Simulated, noise 0.01", phantom(64, 1, 2), 0.01
    yield "Simulated, noise 0.04", phantom(64, 1, 2), 0.04
    yield "3D simulated, noise 0.01", phantom(64, 16, 3), 0.01
    yield "3D head, unsaturated", still_head(data / TURNED_HEAD), 0.02


def timed(method, series):
    start = time.process_time()
    return *method(series), time.process_time() - start


def tune(data, dimensions=(2, 3)):
    """Change one setting at a time, and keep what lowers the error by 3 % or more."""
    for ndim in dimensions:
        cases = [
            with_motion(series, kind, noise=noise, seed=100 + number)
            for number, (series, noise) in enumerate(tuning_scans(data, ndim))
            for kind in ("drift", "jumps")
        ]

        @cache
        def score(settings, cases=cases):
            start = time.process_time()
            errors = [distances_voxels(theirs(s, settings)[0], m, s).mean() for s, m in cases]
            mean = np.exp(np.log(errors).mean())
            print(f"{mean:.3f} {np.round(errors, 2)} {time.process_time() - start:.0f} s", settings)
            return mean

        best = Settings()
        for name, values in CHOICES.items():
            trials = [replace(best, **{name: value}) for value in values]
            if ndim == 3:  # there these two metrics lose by far, and are slow
                trials = [t for t in trials if not t.metric.startswith(("ants", "joint"))]
            trial = min(trials, key=score)
            if score(trial) < 0.97 * score(best):
                best = trial
        print(f"Best in {ndim}D:", best)


def known(data):
    print("Each cell is ours / SimpleITK's. Errors are in voxels, times in CPU seconds.")
    print("| Scan | Motion | Mean | Worst | Mean near water | Worst | Frames changed | Time |")
    ours(phantom(32, 1, 9))  # loads the libraries
    for name, still, noise in reported_scans(data):
        near = np.abs(still.offsets_ppm) < NEAR_WATER_PPM
        for kind in ("still", "drift", "jumps"):
            series, truth = with_motion(still, kind, noise=noise, seed=crc32(name.encode()))
            columns = []
            settings = TUNED[dimension(series)]
            if kind == "jumps" and dimension(series) == 2:
                settings = replace(settings, dark_fraction=0)
            for method in (ours, partial(theirs, settings=settings)):
                motion, frames, seconds = timed(method, series)
                errors = distances_voxels(motion, truth, series)
                far, water = errors[~near], errors[near] if near.any() else np.array([np.nan])
                figures = far.mean(), far.max(), water.mean(), water.max()
                changed = (frames != series.values).any(axis=(1, 2, 3)).sum()
                columns.append([*(f"{x:.3f}" for x in figures), str(changed), f"{seconds:.1f}"])
            cells = [" / ".join(pair) for pair in zip(*columns, strict=True)]
            print("|", " | ".join([name, kind, *cells]), "|")


def mismatch(series, motion, period):
    """How far frames away from water differ from what they should be like, as an RMS.

    That is the same offset ``period`` frames later, or else the mean of both neighbours. Frames
    are blurred, so that the smoothing of interpolation earns next to nothing.
    """
    frames = ndimage.gaussian_filter(pulled_back(series, motion), (0, 0, 1, 1))
    spectra = frames[:, signal_mask(series.values)]
    spectra /= spectra.mean(axis=1, keepdims=True)
    spectra[np.abs(series.offsets_ppm) < NEAR_WATER_PPM] = np.nan
    differences = spectra[period:] - spectra[:-period] if period else np.diff(spectra, 2, axis=0)
    return np.sqrt(np.nanmean(differences**2))


def moved(data):
    folder = data / "quantitative"
    pre, post = (scan(folder / f"acidocest-mouse/{name}.nii.gz") for name in ("pre", "post"))
    both = bare(np.vstack([pre.values, post.values]), [*pre.offsets_ppm] * 2, (1, 1, 1))
    print("| Scan | Largest motion | Median disagreement | Mismatch left |")
    for name, series, period in (
        ("Mouse stroke, 3 T", scan(folder / "plof-mouse-3t/cest.nii.gz"), 0),
        ("Mouse flank, before and after injection", both, len(pre.values)),
        ("Mouse flank, four repeats", scan(data / "bruker-mouse-tumour/4"), 44),
        ("3D head, turned", head(data / TURNED_HEAD), 1),
        ("3D head, GE", head(data / "vendor-dicom/ge-classic/DCM2NIIX_regression_test_4.nii"), 1),
        ("3D head, two volumes", head(data / "vendor-dicom/siemens-mosaic/ax_asc_35sl_6.nii"), 1),
    ):
        rest = np.tile(np.eye(4), (len(series.values), 1, 1))
        far = np.abs(series.offsets_ppm) > NEAR_WATER_PPM
        motions = ours(series)[0], theirs(series, TUNED[dimension(series)])[0]
        largest = [f"{distances_voxels(m, rest, series)[far].max():.2f}" for m in motions]
        apart = np.median(distances_voxels(*motions, series)[far])
        left = [
            f"{mismatch(series, m, period) / mismatch(series, rest, period):.3f}" for m in motions
        ]
        print(f"| {name} | {' / '.join(largest)} | {apart:.2f} | {' / '.join(left)} |")


if __name__ == "__main__":
    tasks = {"known": known, "moved": moved, "tune": tune}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=tasks)
    arguments = parser.parse_args()
    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    tasks[arguments.task](arguments.data)
