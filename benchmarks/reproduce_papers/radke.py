"""Radke's noise sweep on head and abdomen, and the creatine tubes."""

import numpy as np
from scipy.ndimage import binary_erosion
from tables import chosen, heading, row, run

from napari_cest.quantify.asymmetry import mtr_asymmetry
from napari_cest.simulate.metrics import score_spectra
from napari_cest.simulate.noise import Noise
from napari_cest.simulate.paper_phantoms import TUBE_CREATINE_MM, body_phantom, tubes_phantom

METHODS = (
    "none",
    "pca-median",
    "pca-nelson",
    "pca-malinowski",
    "nlm frames",
    "bm3d",
    "unet",
    "unet direct",
    "resunet",
    "resunet direct",
    "unet alone",
    "resunet alone",
)
RADKE_RICIAN_SDS = (0.01, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25)
THICK_SLICE_NOISE = 0.01
THIN_SLICE_NOISE = THICK_SLICE_NOISE * 10 / 1.5
SWEEP_METHODS = tuple(method for method in METHODS if method != "bm3d")  # it takes minutes


def noise_sweep(arguments):
    phantoms = [
        [
            body_phantom(part, size=64, noise=Noise(sd), seed=arguments.seed + index)
            for index, part in enumerate(("head", "abdomen"))
        ]
        for sd in RADKE_RICIAN_SDS
    ]
    heading("PSNR in dB, by noise SD", "Method", *RADKE_RICIAN_SDS)
    for method in chosen(SWEEP_METHODS, arguments):
        psnr = [
            [
                score_spectra(run(p.noisy, method).series.values, p.truth.values).psnr_db
                for p in pair
            ]
            for pair in phantoms
        ]
        row(f"`{method}`", *(f"{value:.1f}" for value in np.mean(psnr, axis=1)))


def tubes(arguments):
    thick, thin = (
        tubes_phantom(noise=Noise(sd), seed=arguments.seed)
        for sd in (THICK_SLICE_NOISE, THIN_SLICE_NOISE)
    )
    levels = sorted(set(TUBE_CREATINE_MM))
    creatine_mm = np.array([0, *TUBE_CREATINE_MM, 0])[thin.labels[0]]
    regions = [binary_erosion(creatine_mm == level) for level in levels]

    def report(label, series):
        values = mtr_asymmetry(series, (1.5, 2.5)).values[0]
        tube = [values[region] for region in regions]
        apart = (tube[-1].mean() - tube[-2].mean()) / np.hypot(tube[-1].std(), tube[-2].std())
        row(label, *(f"{v.mean():.1f} ± {v.std():.1f}" for v in tube), f"{apart:.1f}")

    columns = (f"{level} mM" for level in levels)
    heading("MTRasym(1.5–2.5 ppm), %", "Method", *columns, "150 from 200 mM, in SDs")
    report("10 mm slice", thick.noisy)
    for method in chosen(METHODS, arguments):
        report(f"`{method}`", run(thin.noisy, method).series)
