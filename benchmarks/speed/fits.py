"""Every fit against a loop of scipy.optimize.curve_fit, in one run.

SciPy is timed on a random sample of the voxels, with the same model, starts and bounds. Where
we find starts by a grid search, ours includes the search and SciPy is given its result for free.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import scans
from peers import scipy_loop, scipy_pools
from timing import print_header, print_row

import napari_cest as nc
from napari_cest.data.progress import thread_count
from napari_cest.data.scan import RelaxationSeries
from napari_cest.quantify.pools import pool_model
from napari_cest.simulate.acquisition import KURMI_ACQUISITION
from napari_cest.simulate.tissues import RAT_OFFSETS_PPM, random_rat_brain

VOXELS = 128 * 128
FEWEST_VOXELS = 10_000  # a smaller scan is tiled


def as_series(offsets_ppm, spectra, protocol):
    shape = (1, 1, spectra.shape[1])
    values = spectra.astype(np.float32).reshape(-1, *shape)
    grid = nc.Geometry.unoriented(shape)
    return nc.CestSeries(values, offsets_ppm, grid, protocol, np.ones(shape, bool), None, True)


def best_seconds(function):
    """The first call may compile."""
    times = []
    for _ in range(4):
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times[1:]), result


def print_fit(name, voxels, seconds, scipy_seconds, *more):
    cells = f"{voxels:,}", f"{1e6 * seconds / voxels:.1f}", f"{1e3 * scipy_seconds:.1f}"
    print_row(name, *cells, f"{scipy_seconds * voxels / seconds:,.0f}×", *more)


def compare_pools(name, z, model_name, sample_size, rng):
    model = pool_model(model_name, field_t=z.protocol.field_t)
    spectra = z.spectra()
    sample = rng.choice(spectra.shape[1], min(sample_size, spectra.shape[1]), replace=False)
    each, errors = scipy_pools(model, z.offsets_ppm, spectra[:, sample])
    tiles = -(-FEWEST_VOXELS // spectra.shape[1])
    tiled = as_series(z.offsets_ppm, np.tile(spectra, tiles), z.protocol)
    seconds, fit = best_seconds(lambda: nc.fit_lorentzian(tiled, model))
    quality = residual_ratios(fit.solution.rmse[sample], errors)
    print_fit(f"{name}, {model_name}", len(fit.status), seconds, each, *quality)


def residual_ratios(rmse, scipy_errors):
    ratios = (rmse**2 / scipy_errors)[np.isfinite(scipy_errors)]
    return f"{np.mean(ratios):.3f}", f"{100 * np.mean(ratios < 1.05):.0f} %"


def compare_loose_fit(z, sample_size):
    """The quickest settings in use: loose tolerances, and centres that move only with water."""
    model = pool_model("four-pool", field_t=z.protocol.field_t)
    table = np.array(model.table)[:, :-1].reshape(3, -1, 3)
    centres_ppm = table[0, :, 1]
    start, *bounds = np.c_[table[:, :, 0], table[:, :, 2], table[:, 0, 1]]

    def tied(x, *values):
        lines = zip(values[:4], values[4:8], centres_ppm + values[8], strict=True)
        return 1 - sum(a / (1 + 4 * ((x - centre) / width) ** 2) for a, width, centre in lines)

    settings = {"method": "dogbox", "xtol": 1e-4, "ftol": 1e-3}
    spectra, starts = z.spectra()[:, :sample_size], [start] * sample_size
    each, errors = scipy_loop(tied, z.offsets_ppm, spectra, starts, bounds, **settings)
    seconds, fit = best_seconds(lambda: nc.fit_lorentzian(z, model))
    quality = residual_ratios(fit.solution.rmse[:sample_size], errors)
    print_fit("The same, four-pool, against dogbox", VOXELS, seconds, each, *quality)


def compare_other(name, ours, model, x, truth, bounds, sample_size, rng):
    """``truth`` is (parameter, voxel). SciPy starts within 5 % of it."""
    data = model(x[:, None], *truth) + rng.normal(0, 0.003, (len(x), VOXELS))
    seconds, _ = best_seconds(lambda: ours(data))
    starts = truth.T[:sample_size] * rng.uniform(0.95, 1.05, (sample_size, len(truth)))
    each, _ = scipy_loop(model, x, data[:, :sample_size], starts, bounds)
    print_fit(name, VOXELS, seconds, each, "", "")


def other_fits(rng):
    def draw(*ranges):
        return np.array([rng.uniform(*limits, VOXELS) for limits in ranges])

    def wasabi(x, c, d, b1_ut, shift):
        nu, delta = 42.5764 * b1_ut, (x - shift) * 123.26
        swing = np.sin(np.pi * 0.005 * np.hypot(nu, delta)) ** 2
        return np.abs(c - d * nu**2 / (nu**2 + delta**2) * swing)

    def dip(x, level, depth, shift, width):
        return level - depth / (1 + 4 * ((x - shift) / width) ** 2)

    def inversion(t, level, depth, t1_s):
        return np.abs(level * (1 - depth * np.exp(-t / t1_s)))

    def saturation(t, level, t1_s):
        return level * (1 - np.exp(-t / t1_s))

    def flip_angle(degrees, level, t1_s):
        angle, e = np.radians(degrees), np.exp(-0.015 / t1_s)
        return level * np.sin(angle) * (1 - e) / (1 - e * np.cos(angle))

    x, protocol = np.linspace(-2, 2, 31), nc.Protocol(123.26, 3.7, 0.005)
    yield (
        "WASABI",
        lambda data: nc.fit_wasabi(as_series(x, data, protocol)),
        *(wasabi, x, draw((0.6, 0.8), (1, 1.4), (3, 4.4), (-0.4, 0.4))),
        ((0, 0, 0, -2), (1, 2, 20, 2)),
    )
    yield (
        "WASSR, Lorentzian",
        lambda data: nc.b0_from_wassr(as_series(x / 2, data, protocol), method="lorentzian"),
        *(dip, x / 2, draw((0.95, 1), (0.8, 0.9), (-0.4, 0.4), (0.3, 0.5))),
        ((0, 0, -1, 0.02), (2, 2, 1, 8)),
    )
    t1_s, everywhere = (0.8, 2.5), np.ones((1, 1, VOXELS), bool)
    for method, model, values, ranges in (
        ("inversion", inversion, np.geomspace(0.05, 8, 8), ((0.9, 1), (1.8, 2), t1_s)),
        ("look-locker", inversion, np.linspace(0.05, 6, 30), ((0.5, 0.6), (2.4, 2.8), t1_s)),
        ("saturation", saturation, np.geomspace(0.2, 8, 6), ((0.9, 1), t1_s)),
        ("flip-angle", flip_angle, np.array([2.0, 5, 10, 20]), ((10, 14), t1_s)),
    ):
        series = RelaxationSeries(method, values, 0.015)
        yield (
            f"T1, {method}",
            lambda data, series=series: nc.fit_t1(data[:, None, None], series, everywhere),
            *(model, values, draw(*ranges), (0.01, 20)),
        )


def main():
    parser = argparse.ArgumentParser(description="Time every fit against SciPy's loop.")
    parser.add_argument("data", nargs="?", type=Path, help="the folder of real scans")
    parser.add_argument("--sample", type=int, default=400, help="voxels that SciPy fits")
    parser.add_argument("--seed", type=int, default=2024)
    args = parser.parse_args()
    rng = np.random.default_rng(args.seed)
    print(f"{thread_count()} threads\n")
    print_header(
        "Fit", "Voxels", "µs a voxel", "SciPy, ms", "Faster", "Residual ratio", "Within 5 %"
    )
    clean = KURMI_ACQUISITION.z_spectra(random_rat_brain(VOXELS, seed=args.seed)).astype(np.float32)
    z = as_series(RAT_OFFSETS_PPM, clean + rng.normal(0, 0.01, clean.shape), nc.Protocol(200))
    compare_pools("Simulated, noise 0.01", z, "six-pool", args.sample, rng)
    compare_loose_fit(z, args.sample)
    for name, inputs in scans.real(args.data).items() if args.data else ():
        real = nc.run(**inputs | {"model": "none", "b0": "none"}).analysis.z
        for model in dict.fromkeys(["six-pool", inputs["model"]]):
            if not pool_model(model, field_t=real.protocol.field_t).why_undetermined(
                real.offsets_ppm
            ):
                compare_pools(name, real, model, args.sample, rng)
    for case in other_fits(rng):
        compare_other(*case, args.sample, rng)


if __name__ == "__main__":
    main()
