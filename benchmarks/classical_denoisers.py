"""Prints the tables of docs/denoisers-classical.md, on scans that no default was chosen on."""

import numpy as np
from denoise_accuracy import score

from napari_cest.denoisers.registry import denoise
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

METHODS = ("pca-median", "mlsvd", "nlmced", "mppca", "boost-like")


def phantoms():
    uneven = Acquisition(np.sinh(np.linspace(-4, 4, 57)), 297, 0.9, 4)
    clinical = Acquisition(np.linspace(-6, 6, 25), 128, 2, 2, PulseTrain(36, 0.9, "sinc-gaussian"))
    fine = Acquisition(np.linspace(-6, 6, 121), 400, 0.7, 3)
    sparse = Acquisition([-4, -3.5, -3, 3, 3.5, 4], 128, 1.5, 1)
    yield "Amide 0.14 %, 76², 4.7 T, 89 offsets, Kurmi's noise", amide_phantom([0.0014], seed=7)
    yield (
        "Tumour, 5 × 48², 7 T, 57 uneven offsets, 0.02",
        tumour_phantom(size=48, slices=5, acquisition=uneven, noise=0.02, seed=7),
    )
    yield (
        "Abdomen, 3 × 96², 3 T pulsed, 25 offsets, 0.03",
        body_phantom("abdomen", size=96, slices=3, acquisition=clinical, noise=Noise(0.03), seed=7),
    )
    yield (
        "Shapes, 80², 9.4 T, 121 offsets, 0.01",
        shapes_phantom(size=80, acquisition=fine, noise=Noise(0.01), seed=7),
    )
    yield "Tubes, 128², 3 T pulsed, 41 offsets, 0.15", tubes_phantom(noise=Noise(0.15), seed=7)
    yield (
        "Abdomen, 72², 3 T, 6 offsets, 0.02",
        body_phantom("abdomen", size=72, acquisition=sparse, noise=Noise(0.02), seed=8),
    )


def print_gains():
    print("| Scan and noise |", " | ".join(f"`{name}`" for name in METHODS), "|")
    print("|---" * (len(METHODS) + 1) + "|")
    for label, phantom in phantoms():
        noisy = phantom.noisy
        before, *after = (
            score_spectra(series.values, phantom.truth.values).mse
            for series in (noisy, *(denoise(noisy, name) for name in METHODS))
        )
        print(f"| {label} |", " | ".join(f"{before / mse:.1f}" for mse in after), "|", flush=True)


def print_lesion_kept():
    for noise in (0.01, 0.03):
        kept = (np.mean([score(name, {}, noise, seed)[2] for seed in range(3)]) for name in METHODS)
        print(f"| {noise} |", " | ".join(f"{percent:.0f}" for percent in kept), "|", flush=True)


if __name__ == "__main__":
    print_gains()
    print_lesion_kept()
