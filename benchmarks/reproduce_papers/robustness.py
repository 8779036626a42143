"""The networks away from their papers' protocols: other phantoms, real scans, and speed."""

import time

import numpy as np
from scipy.cluster.vq import kmeans2
from scipy.ndimage import gaussian_filter
from tables import NETWORKS, chosen, heading, row, run

from napari_cest.correct.normalize import normalize
from napari_cest.io.load import load
from napari_cest.physics.pulses import PulseTrain
from napari_cest.simulate.acquisition import Acquisition
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.paper_phantoms import amide_phantom, shapes_phantom
from napari_cest.simulate.phantoms import tumour_phantom

PROTOCOLS = {  # the acquisition, the matrix, the slices and the noise
    "3 T, 2 µT, 25 offsets": (Acquisition(np.linspace(-6, 6, 25), 127.7, 2, 2), 50, 3, 0.02),
    "7 T, 0.7 µT, 56 uneven": (
        Acquisition(np.r_[-100, -50, -20, -10, -6:1:0.5, 1:5.2:0.125, 6, 10, 20, 100], 298, 0.7, 3),
        97,
        1,
        0.01,
    ),
    "9.4 T, 1.5 µT, 121 offsets": (Acquisition(np.linspace(-6, 6, 121), 400, 1.5, 4), 40, 2, 0.05),
}
# The second sets were fixed before the shipped weights were trained. Nothing was chosen on them.
SECOND_PROTOCOLS = {
    "3 T, 1.2 µT pulsed, 31 offsets": (
        Acquisition(np.linspace(-5, 5, 31), 127.7, 1.2, 1.9, PulseTrain(10, 0.5, "gaussian")),
        62,
        1,
        0.03,
    ),
    "4.7 T, 3 µT, 45 uneven": (
        Acquisition(2 * np.sinh(np.linspace(-2.5, 2.5, 45)), 200, 3, 1),
        58,
        2,
        0.015,
    ),
    "7 T, 1.8 µT, 21 offsets": (Acquisition(np.linspace(-5, 5, 21), 298, 1.8, 1.5), 84, 1, 0.025),
    "11.7 T, 0.8 µT, 75 offsets": (
        Acquisition(np.linspace(-5.5, 5.5, 75), 500, 0.8, 3),
        45,
        3,
        0.04,
    ),
}
SECOND_SEED = 7919  # added to the first sets' seeds
SCANS = {
    "siemens-phantom/aptw": None,
    "rat-stroke-7t/z_2.nii.gz": 300.0,
    "rat-muscle-4p7t/als1_z.nii.gz": 200.0,
    "human-brain-7t/saturated.nii.gz": 297.1831,
    "tubes-3t/cest_1p0uT.nii.gz": 127.66,
    "bruker-mouse-tumour/4": None,
    "epi-3t/MouseEPI.mat": None,
    "epi-3t/PhantomEPI.mat": None,
    "nifti-invivo/CEST.nii": None,
}
SECOND_SCANS = (
    SCANS
    | {f"rat-stroke-7t/z_{number}.nii.gz": 300.0 for number in (0, 1, 3)}
    | {f"rat-muscle-4p7t/als{number}_z.nii.gz": 200.0 for number in (2, 3)}
    | {f"rat-muscle-4p7t/control{number}_z.nii.gz": 200.0 for number in range(1, 7)}
    | {"tubes-3t/cest_0p5uT.nii.gz": 127.66, "siemens-phantom/wasabi": None}
)
ALONE = ("unet alone", "resunet alone", "decent alone")
OTHERS = (
    "pca-median",
    "pca-nelson",
    "pca-malinowski",
    "mlsvd",
    "nlmced",
    "mppca",
    "boost-like",
    "nlm",
    "subspace-net",
)
PAPER_SECONDS = {"dcae": 6.7, "dcae-cest": 6.7, "decent": 5.1, "nlmced": 14.3}
LARGE_VOXELS = 100


def other_protocols(arguments, protocols=PROTOCOLS, seed=0):
    methods = chosen((*NETWORKS, *ALONE, *OTHERS), arguments)
    heading("MSE before over MSE after", "Protocol", "Phantom", *(f"`{m}`" for m in methods))
    for name, (acquisition, size, slices, sd) in protocols.items():
        for label, draw in (("tumour", tumour_phantom), ("shapes", shapes_phantom)):
            phantom = draw(
                size=size,
                slices=slices,
                acquisition=acquisition,
                noise=Noise(sd),
                seed=arguments.seed + seed,
            )
            before, *after = (
                np.mean((run(phantom.noisy, m).series.spectra() - phantom.truth.spectra()) ** 2)
                for m in ("none", *methods)
            )
            row(name, label, *(f"{before / mse:.1f}" for mse in after))


def large_regions(series, seed):
    """Boolean (region, voxel): the mask, its quadrants, discs, and four classes of tissue."""
    rng = np.random.default_rng(seed)
    slices, y, x = np.nonzero(series.mask)
    regions = [np.ones(len(y), bool)]
    regions += [((y < np.median(y)) == a) & ((x < np.median(x)) == b) for a, b in np.ndindex(2, 2)]
    for at, radius in zip(rng.integers(len(y), size=20), [7, 12] * 10, strict=True):
        regions.append((slices == slices[at]) & (np.hypot(y - y[at], x - x[at]) < radius))
    # Classes come from blurred spectra: chosen by their own noise, means would regress anyway.
    blurred, cover = (
        gaussian_filter(np.nan_to_num(images), (0, 0, 1.5, 1.5))[:, series.mask]
        for images in (series.values, series.mask[None].astype(float))
    )
    classes = kmeans2((blurred / cover).T, 4, minit="++", rng=rng)[1]
    regions += [classes == number for number in range(4)]
    return [region for region in regions if region.sum() >= LARGE_VOXELS]


def worst_shift(series, denoised, regions):
    """The largest move of a region's mean, as a share of 0.003 plus twice its standard error."""
    before, after = series.spectra(), denoised.series.spectra()
    worst = 0.0
    for region in regions:
        mean = before[:, region].mean(axis=1)
        limit = 0.003 + 2 * before[:, region].std(axis=1) / np.sqrt(region.sum())
        shares = abs(after[:, region].mean(axis=1) - mean) / limit
        worst = max(worst, shares[mean > 5 * denoised.noise_sd].max(initial=0))
    return worst


def real_scans(arguments, scans=SCANS, seed=0, *, unguarded=True):
    if arguments.data is None:
        print("\nThe real scans need --data.")
        return
    methods = chosen(NETWORKS, arguments)
    title = "Largest shift over its limit, with the safeguard" + " (and without)" * unguarded
    heading(title, "Scan", *(f"`{method}`" for method in methods), "`pca-median`")
    for source, mhz in scans.items():
        s0 = (arguments.data / source).with_name("s0.nii.gz")
        series = normalize(load(arguments.data / source, mhz=mhz, s0=s0 if s0.exists() else None))
        regions = large_regions(series, seed)

        def shift(method, series=series, regions=regions):
            return f"{worst_shift(series, run(series, method), regions):.2f}"

        cells = (shift(m) + (f" ({shift(f'{m} unguarded')})" if unguarded else "") for m in methods)
        row(source.removesuffix(".nii.gz"), *cells, shift("pca-median"))


def second_protocols(arguments):
    other_protocols(arguments, SECOND_PROTOCOLS, SECOND_SEED)


def second_real_scans(arguments):
    real_scans(arguments, SECOND_SCANS, SECOND_SEED, unguarded=False)


def speed(arguments):
    series = amide_phantom([0.001], size=64, seed=arguments.seed).noisy

    def seconds(method):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            run(series, method)
            times.append(time.perf_counter() - start)
        return min(times)

    peer = seconds("nlm frames")
    heading("64 × 64 × 89", "Method", "Seconds", "Over NLM on frames", "Over the paper's time")
    for method in chosen((*NETWORKS, "nlmced"), arguments):
        own, paper = seconds(method), PAPER_SECONDS.get(method)
        row(f"`{method}`", f"{own:.2f}", f"{own / peer:.2f}", f"{own / paper:.2f}" if paper else "")
