"""How close the MSE that `compare` estimates without truth comes to the true one.

Prints the tables of docs/compare.md. Seeds 1 to 3, and from 100 up, served for development.
"""

import argparse
from dataclasses import asdict
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy import fft, ndimage

from napari_cest.comparison.run import compare
from napari_cest.correct.normalize import normalize
from napari_cest.io.load import load
from napari_cest.io.nifti_export import write_nifti
from napari_cest.simulate import paper_phantoms
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.phantom import S0_LEVEL
from napari_cest.simulate.phantoms import tumour_phantom

REPEATS, FRAMES_PER_REPEAT = 4, 44


def as_simulated(make, seed):
    phantom = make(seed=seed)
    return phantom, phantom.cest.values


def rescanned(seed, *, coil=False, zero_filled=False, shift_voxels=0.0):
    """The tumour phantom with noise of 0.02, and one fault of real scans."""
    phantom, rng = tumour_phantom(noise=Noise(0)), np.random.default_rng(seed)
    frames = phantom.cest.values
    if coil:
        frames = frames * np.geomspace(2, 0.5, frames.shape[2])[:, None]
    if shift_voxels:
        nearest = ndimage.distance_transform_edt(~phantom.mask, return_indices=True)[1]
        shifts = rng.normal(0, shift_voxels, (len(frames), 3)) * [0, 1, 1]
        moved = map(partial(ndimage.shift, order=1), frames[:, *nearest], shifts)
        frames = np.array(list(moved)) * phantom.mask
    noise = rng.standard_normal((2, *frames.shape))
    if zero_filled:
        sampled = abs(fft.fftfreq(frames.shape[-1])) < 0.25
        noise = fft.ifft2(fft.fft2(noise) * sampled * sampled[:, None]).real
    real, imaginary = noise * 0.02 * S0_LEVEL / noise.std()
    return phantom, np.hypot(frames + real, imaginary)


def _paper(make, **options):
    return partial(as_simulated, partial(make, size=64, **options))


CASES = {
    "Tumour, noise 0.01": partial(as_simulated, partial(tumour_phantom, noise=0.01)),
    "Tumour, noise 0.04": partial(as_simulated, partial(tumour_phantom, noise=0.04)),
    "Amide level, Kurmi's noise": _paper(paper_phantoms.amide_phantom, amide_fractions=[0.001]),
    "Shapes, noise 0.05": _paper(paper_phantoms.shapes_phantom),
    "Head, noise 0.05": _paper(partial(paper_phantoms.body_phantom, "head")),
    "Tubes, noise 0.05": _paper(paper_phantoms.tubes_phantom),
    "Tumour, surface coil (4 : 1)": partial(rescanned, coil=True),
    "Tumour, zero-filled twofold": partial(rescanned, zero_filled=True),
    "Tumour, frames jitter by 0.3 voxel": partial(rescanned, shift_voxels=0.3),
}


def phantom_errors(case, seed, methods):
    """Each method's estimated and true MSE."""
    phantom, frames = case(seed)
    with TemporaryDirectory() as folder:
        cest, truth, mask = (Path(folder, f"{name}.nii") for name in ("scan", "truth", "mask"))
        for path, values, series in (
            (cest, frames, phantom.cest),
            (truth, phantom.truth.values, phantom.truth),
        ):
            sidecar = asdict(series.protocol) | {"offsets_ppm": series.offsets_ppm}
            write_nifti(path, values, series.geometry, sidecar=sidecar)
        write_nifti(mask, phantom.mask, phantom.cest.geometry)
        result = compare(cest, truth=truth, mask=mask, methods=methods, b0="none", model="none")
    return {row["method"]: (row["estimated_mse"], row["true_mse"]) for row in result.scores}


def repeat_errors(scan, methods):
    """For each repeat: the distance from the others' mean, less that mean's own variance."""
    whole = normalize(load(scan))
    starts = range(0, REPEATS * FRAMES_PER_REPEAT, FRAMES_PER_REPEAT)
    with TemporaryDirectory() as folder:
        write_nifti(mask := Path(folder, "mask.nii"), whole.mask, whole.geometry)
        run = partial(compare, scan, mask=mask, methods=methods, b0="none", model="none")
        repeats = [run(frames=f"{n + 1}-{n + FRAMES_PER_REPEAT}").comparison for n in starts]
    for repeat in repeats:
        others = np.array([other.loaded.z.values for other in repeats if other is not repeat])
        own = np.nanmean(others.var(axis=0, ddof=1)) / len(others)
        yield {
            name: (
                trial.marks.estimated_mse,
                np.nanmean((trial.denoised.series.values - others.mean(axis=0)) ** 2) - own,
            )
            for name, trial in repeat.trials.items()
        }


def print_row(title, scans, verbose):
    scans = [{name: pair for name, pair in scan.items() if pair[1] > 0} for scan in scans]
    ratios = [estimated / true for scan in scans for estimated, true in scan.values()]
    regrets = [min(scan.values())[1] / min(true for _, true in scan.values()) for scan in scans]
    print(
        f"| {title} | {min(ratios):.2f} to {max(ratios):.2f} | "
        f"{regrets.count(1)} of {len(regrets)} | {max(regrets):.2f} |",
        flush=True,
    )
    for scan in scans if verbose else ():
        print(*(f"{name} {e / t:.2f} ({t:.1e})" for name, (e, t) in scan.items()), sep=", ")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[4, 5, 6])
    parser.add_argument("--methods", help="as for napari-cest compare")
    parser.add_argument("--repeats", help="the folder of the Pagel lab's scan with four repeats")
    parser.add_argument("--verbose", action="store_true", help="print each method's ratio")
    options = parser.parse_args()
    print("| Scan | Estimated / true MSE | True winner picked | Picked / best true MSE, at worst |")
    print("|---|---|---|---|")
    for title, case in CASES.items() if options.seeds else ():
        scans = [phantom_errors(case, seed, options.methods) for seed in options.seeds]
        print_row(title, scans, options.verbose)
    if options.repeats:
        scans = repeat_errors(options.repeats, options.methods)
        print_row("Real mouse tumour, against its repeats", scans, options.verbose)


if __name__ == "__main__":
    main()
