"""Score the denoisers against the tumour phantom's truth. Prints the table of docs/denoising.md."""

import argparse

import numpy as np

from napari_cest.denoisers.registry import DENOISERS, run_denoiser
from napari_cest.physics.bloch_mcconnell import z_spectra
from napari_cest.simulate.noise import add_rician_noise
from napari_cest.simulate.phantoms import tumour_phantom
from napari_cest.simulate.tissues import rat_brain

METHODS = [
    ("none", {}),
    ("pca-median", {}),
    ("pca-nelson", {}),
    ("pca-malinowski", {}),
    ("nlm", {}),
    ("nlm", {"domain": "frames"}),
    ("bm3d", {}),
    ("bm3d", {"domain": "frames"}),
]
LESION = np.s_[:, 0, 32:35, 42:45]  # 3 × 3 voxels in the healthy striatum


def lesion_change(offsets_ppm):
    """What 80 % more amide does to a spectrum."""
    tissues = rat_brain(amide_fraction=np.array([0.001, 0.0018]))
    return np.diff(z_spectra(tissues, offsets_ppm, mhz=200, b1_ut=1, tsat_s=5))[..., None]


def measured(truth, noise, seed):
    """``truth`` after Rician noise and division by the mean of two noisy S0 frames."""
    rng = np.random.default_rng(seed)
    s0 = add_rician_noise(truth.s0.repeat(2, axis=0), 1000 * noise, rng=rng).mean(axis=0)
    return truth.replace(
        values=add_rician_noise(truth.values * truth.s0, 1000 * noise, rng=rng) / s0
    )


def score(name, options, noise, seed):
    """RMS errors of Z and MTRasym(3.5 ppm) in percent, and the lesion's contrast kept."""
    truth = tumour_phantom(noise=0).truth
    change = lesion_change(truth.offsets_ppm)
    lesioned = truth.replace(values=truth.values.copy())
    lesioned.values[LESION] += change
    # The same noise with and without the lesion isolates what the denoiser does to it.
    plain, marked = (
        run_denoiser(measured(series, noise, seed), name, options).series
        for series in (truth, lesioned)
    )
    error = plain.spectra() - truth.spectra()
    asymmetry_error = error[truth.offsets_ppm == -3.5] - error[truth.offsets_ppm == 3.5]
    kept = np.mean((marked.values - plain.values)[LESION] * change) / np.mean(change**2)
    return 100 * np.array([np.sqrt(np.mean(error**2)), np.sqrt(np.mean(asymmetry_error**2)), kept])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--noise", type=float, nargs="+", default=[0.01, 0.03])
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    print("| Noise | Method | Z error, % | MTRasym error, points | Lesion kept, % |")
    print("|---|---|---|---|---|")
    for noise in arguments.noise:
        for name, options in METHODS:
            if DENOISERS[name].unavailable():
                continue
            scores = [score(name, options, noise, seed) for seed in range(arguments.seeds)]
            z, asymmetry, kept = np.mean(scores, axis=0)
            label = ", ".join([f"`{name}`", *options.values()])
            print(f"| {noise} | {label} | {z:.2f} | {asymmetry:.2f} | {kept:.0f} |", flush=True)


if __name__ == "__main__":
    main()
