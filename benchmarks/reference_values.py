"""The reference values of tests/test_real_scans.py, computed without napari_cest.

    python benchmarks/reference_values.py DATA

DATA is the folder of public scans that the test reads. Each method is written out from its
definition in docs/methods.md, voxel by voxel. The human brain takes a few minutes.
"""

import re
import sys
from pathlib import Path

import nibabel
import numpy as np
import pydicom
from scipy.interpolate import CubicSpline, PchipInterpolator
from scipy.io import loadmat
from scipy.optimize import least_squares

GAMMA_HZ_PER_UT = 42.5764

# Start, lower and upper bound of each pool's amplitude, centre in ppm and full width in ppm:
# the Zu lab's table for 7 T.
SIX_POOLS = np.array(
    [
        [(0.9, 0.02, 1), (0, -1, 1), (1.4, 0.1, 10)],  # water
        [(0.025, 0, 0.2), (3.5, 3, 4), (0.5, 0.4, 3)],  # amide
        [(0.01, 0, 0.2), (2, 1, 3), (1.5, 0.5, 5)],  # guanidine
        [(0.001, 0, 0.2), (-1.5, -2, -1), (1, 0.001, 1.5)],  # NOE at −1.6 ppm
        [(0.02, 0, 1), (-3.5, -4.5, -2.5), (3, 1, 5)],  # NOE
        [(0.1, 0, 1), (0, -4, 4), (25, 10, 100)],  # MT
    ]
)
WATER, AMIDE, NOE = 0, 1, 4


def show(name, value, in_test):
    print(f"  {name}: {np.round(value, 4)} (the test has {in_test})")


def image(path):
    """The one slice of a NIfTI file: (x, y) or (x, y, frame)."""
    return nibabel.load(path).get_fdata()[:, :, 0]


def bright(s0):
    return s0 > 0.15 * np.percentile(s0[s0 > s0.mean()], 95)


def lines(pools, offsets_ppm):
    """Each pool's Lorentzian, (pool, offset)."""
    amplitude, centre, width = pools.T[:, :, None]
    return amplitude / (1 + 4 * ((offsets_ppm - centre) / width) ** 2)


def fit_six_pools(offsets_ppm, z):
    """The pools, (pool, 3), and the residual."""

    def residual(parameters):
        return 1 - lines(parameters.reshape(-1, 3), offsets_ppm).sum(axis=0) - z

    def jacobian(parameters):
        amplitude, centre, width = parameters.reshape(-1, 3).T[:, :, None]
        distance = (offsets_ppm - centre) / width
        shape = 1 / (1 + 4 * distance**2)
        by_centre = 8 * amplitude * distance * shape**2 / width
        return -np.stack([shape, by_centre, by_centre * distance], axis=1).reshape(-1, len(z)).T

    start, lower, upper = SIX_POOLS.reshape(-1, 3).T
    fit = least_squares(residual, start, jacobian, (lower, upper), ftol=1e-6)
    return fit.x.reshape(-1, 3), fit.fun


def mtr_rex(pools, pool, offsets_ppm):
    """The largest 1/Z − 1/Zref at these offsets, where Zref lacks the pool."""
    each = lines(pools, offsets_ppm)
    z = 1 - each.sum(axis=0)
    return np.max(1 / z - 1 / (z + each[pool]))


def centre_by_symmetry(offsets_ppm, z):
    """The centre that best mirrors the points within 2 ppm onto the spectrum's spline."""
    near = np.abs(offsets_ppm) <= 2
    centres = offsets_ppm[z.argmin()] + np.arange(-0.5, 0.5, 0.001)
    mirrored = CubicSpline(offsets_ppm, z)(2 * centres[:, None] - offsets_ppm[near])
    return centres[((mirrored - z[near]) ** 2).mean(axis=1).argmin()]


def asymmetry_percent(offsets_ppm, z, b0_ppm, at_ppm):
    below, above = PchipInterpolator(offsets_ppm, z)([b0_ppm - at_ppm, b0_ppm + at_ppm])
    return 100 * (below - above)


def rat_stroke(data):
    folder = data / "rat-stroke-7t"
    offsets_ppm = np.loadtxt(folder / "offsets_hz.txt") / 300
    z, r1 = image(folder / "z_2.nii.gz"), image(folder / "r1_2.nii.gz")
    brain = z.any(axis=-1)
    fits = [fit_six_pools(offsets_ppm, spectrum) for spectrum in z[brain]]
    show("Voxels", brain.sum(), 417)
    for name, pool, reach_ppm, centre_ppm, in_test in (
        ("APT", AMIDE, 0.25, 3.5, 0.049),
        ("NOE", NOE, 0.5, -3.5, 0.135),
    ):
        window = offsets_ppm[np.abs(offsets_ppm - centre_ppm) <= reach_ppm]
        arex = r1[brain] * [mtr_rex(pools, pool, window) for pools, _ in fits]
        show(f"Median {name} AREX, 1/s", np.median(arex), in_test)
    show("Median RMSE", np.median([np.sqrt(np.mean(left**2)) for _, left in fits]), 0.0046)


def siemens_scan(folder):
    """The offsets, Z as (slice, row, column, offset), S0, and the frequency in MHz."""
    files = [pydicom.dcmread(path) for path in folder.iterdir()]
    files.sort(key=lambda file: (file.SliceLocation, file.AcquisitionNumber))
    listed = re.search(r"^offsets_ppm (.*)", folder.with_suffix(".seq").read_text(), re.MULTILINE)
    offsets_ppm = np.array(listed[1].split(), float)
    frames = np.array([file.pixel_array for file in files], float)
    frames = np.moveaxis(frames.reshape(-1, len(offsets_ppm), *frames.shape[1:]), 1, -1)
    z = frames[..., 1:] / np.maximum(frames[..., :1], 1)
    return offsets_ppm[1:], z, frames[..., 0], float(files[0].ImagingFrequency)


def fit_wasabi(offsets_ppm, z, mhz):
    """B0 in ppm and B1 in µT, for a pulse of 5 ms (Schuenke et al. 2017)."""

    def model(b0_ppm, b1_ut, c, d):
        nutation_hz = GAMMA_HZ_PER_UT * b1_ut
        effective_hz = np.hypot(nutation_hz, (offsets_ppm - b0_ppm) * mhz)
        flipped = (nutation_hz / effective_hz * np.sin(np.pi * 0.005 * effective_hz)) ** 2
        return np.abs(c - d * flipped)

    c = z.max()
    grid = np.mgrid[-1:1:0.05, 2:5.5:0.1, 1.2 * c : 2.1 * c : 0.2 * c].reshape(3, -1, 1)
    misfits = ((model(grid[0], grid[1], c, grid[2]) - z) ** 2).sum(axis=1)
    b0_ppm, b1_ut, d = grid[:, misfits.argmin(), 0]
    return least_squares(lambda parameters: model(*parameters) - z, [b0_ppm, b1_ut, c, d]).x[:2]


def siemens_phantom(data):
    offsets_ppm, z, s0, _ = siemens_scan(data / "siemens-phantom/aptw")
    wasabi_ppm, wasabi, _, mhz = siemens_scan(data / "siemens-phantom/wasabi")

    def fields(voxels):
        spectra = wasabi[voxels].reshape(-1, len(wasabi_ppm))
        return np.array([fit_wasabi(wasabi_ppm, spectrum, mhz) for spectrum in spectra]).T

    def asymmetries(voxels, b0_ppm, at_ppm):
        pairs = zip(z[voxels].reshape(len(b0_ppm), -1), b0_ppm, strict=True)
        return np.array([asymmetry_percent(offsets_ppm, *pair, at_ppm) for pair in pairs])

    patch = np.s_[1, 145:150, 95:100]
    b0_ppm, b1_ut = fields(patch)
    show("B0 in the patch, ppm", b0_ppm.mean(), -0.069)
    show("Relative B1", b1_ut.mean() / 3.7, 1.02)
    show("MTRasym at 3 ppm, %", asymmetries(patch, b0_ppm, 3).mean(), 2.31)
    show(
        "The same, uncorrected",
        asymmetries(patch, 0 * b0_ppm, 3).mean(),
        "no value; the manual has 2.04",
    )

    some = tuple(np.argwhere(bright(s0))[::41].T)
    b0_ppm, _ = fields(some)
    # The scan ends at ±4 ppm, so this extrapolates by each voxel's B0.
    show("MTRasym at 4 ppm, all tubes", asymmetries(some, b0_ppm, 4).mean(), "0.4 ± 0.4")
    own_ppm = np.array([centre_by_symmetry(offsets_ppm, spectrum) for spectrum in z[some]])
    show("Symmetry against WASABI, RMS", np.sqrt(np.mean((own_ppm - b0_ppm) ** 2)), "< 0.12")


def tubes(data):
    folder = data / "tubes-3t"
    offsets_ppm = np.loadtxt(folder / "offsets_ppm.txt")[2:-2]
    frames, labels = image(folder / "cest_1p0uT.nii.gz"), image(folder / "rois.nii.gz")
    count = frames.shape[-1]

    def corrected_asymmetry(signal):
        # Two S0 frames come first and two last.
        ends = signal[:2].mean(), signal[-2:].mean()
        z = (signal / np.interp(range(count), [0.5, count - 1.5], ends))[2:-2]
        return asymmetry_percent(offsets_ppm, z, centre_by_symmetry(offsets_ppm, z), 3)

    means = [np.mean([corrected_asymmetry(s) for s in frames[labels == n]]) for n in range(1, 7)]
    show("Mean MTRasym at 3 ppm, %", means, [5.1, 3.6, 2.05, 1.6, -0.2, 0.3])


def is_explained(offsets_ppm, z, pools, residual):
    """False for fat, and for a residual well above the voxel's noise."""
    is_fat = z[np.abs(offsets_ppm).argmin()] > 0.3 and pools[NOE, 0] > pools[WATER, 0] / 2
    far = residual[np.abs(offsets_ppm) > 1.4]
    noise = np.diff(far).std() / np.sqrt(2)
    misses_far = np.sqrt(np.mean(far**2)) > max(np.hypot(noise, 0.015), 1.5 * noise)
    misses_all = np.sqrt(np.mean(residual**2)) > max(0.04, 3 * noise)
    return not (is_fat or misses_far or misses_all)


def human_brain(data):
    folder = data / "human-brain-7t"
    offsets_ppm = np.loadtxt(folder / "offsets_ppm.txt")
    names = "saturated", "s0", "b0_ppm", "t1_ms"
    saturated, s0, b0_ppm, t1_ms = (image(folder / f"{name}.nii.gz") for name in names)
    head = bright(saturated.mean(axis=-1)) & np.isfinite(b0_ppm) & (t1_ms > 100) & (t1_ms < 10_000)
    z, b0_ppm, t1_s = saturated[head] / s0[head], b0_ppm[head], t1_ms[head] / 1000
    own_ppm = np.array([centre_by_symmetry(offsets_ppm, spectrum) for spectrum in z[::5]])
    show("Offsets", len(offsets_ppm), 57)
    show("Symmetry against the B0 map, median", np.median(np.abs(own_ppm - b0_ppm[::5])), "< 0.02")

    arex = []
    for spectrum, shift_ppm, t1 in zip(z, b0_ppm, t1_s, strict=True):
        corrected = PchipInterpolator(offsets_ppm, spectrum)(offsets_ppm + shift_ppm)
        pools, residual = fit_six_pools(offsets_ppm, corrected)
        if is_explained(offsets_ppm, corrected, pools, residual):
            arex.append(mtr_rex(pools, NOE, np.linspace(-4, -3, 9)) / t1)
    show("Voxels that the model does not explain", len(z) - len(arex), "> 300")
    show("Mean NOE AREX of the others, 1/s", np.mean(arex), 0.1255)


def inversion_recovery(data):
    """The authors' own fit (Barral et al. 2010), which comes with the scan."""
    fit = loadmat(data / "t1-ir-phantom/authors_fit.mat")
    show("Median T1, ms", np.median(fit["ll_T1"][:, :, 0, 0][fit["mask"] > 0]), 264)


def offset_counts(data):
    """The distinct offsets of each list, but for those of S0."""
    method = (data / "bruker-mouse-tumour/4/method").read_text()
    bruker_hz = re.search(r"\$MT_Offsets_NoM0=\(.*?\)([^#$]*)", method)[1].split()
    for name, offsets_ppm, in_test in (
        ("nifti-invivo", np.loadtxt(data / "nifti-invivo/freqlist.txt"), 41),
        ("bruker-mouse-tumour", np.array(bruker_hz, float) / 300, 41),
        ("MouseEPI", loadmat(data / "epi-3t/MouseEPI.mat")["offs_all"], 73),
        ("PhantomEPI", loadmat(data / "epi-3t/PhantomEPI.mat")["offs_all"], 103),
        ("tubes-3t", np.loadtxt(data / "tubes-3t/offsets_ppm.txt"), 47),
        ("rat-stroke-7t", np.loadtxt(data / "rat-stroke-7t/offsets_hz.txt") / 300, 69),
        ("rat-muscle-4p7t", np.loadtxt(data / "rat-muscle-4p7t/offsets_ppm.txt"), 89),
    ):
        show(name, len(np.unique(offsets_ppm[np.abs(offsets_ppm) < 90])), in_test)


if __name__ == "__main__":
    (folder,) = sys.argv[1:]
    for part in (
        rat_stroke,
        siemens_phantom,
        tubes,
        inversion_recovery,
        offset_counts,
        human_brain,
    ):
        print(part.__name__)
        part(Path(folder))
