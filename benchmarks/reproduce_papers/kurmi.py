"""Kurmi's amide phantoms: errors of spectra and of APT and NOE maps."""

import numpy as np
from tables import chosen, heading, row, run

from napari_cest.data.series import Map
from napari_cest.quantify.lorentzian import fit_lorentzian
from napari_cest.quantify.rex import rex_maps
from napari_cest.simulate.metrics import score_map, score_spectra
from napari_cest.simulate.noise import KURMI_NOISE, KURMI_RICIAN_SDS, Noise
from napari_cest.simulate.paper_phantoms import AMIDE_FRACTIONS, amide_phantom

PUBLISHED = {  # MSE × 10⁴ and MAE
    "pca-median": (3.601, 0.01347),
    "mlsvd": (0.560, 0.00708),
    "nlmced": (4.099, 0.01497),
    "decent": (2.562, 0.00782),
    "dcae": (1.116, 0.00890),
    "dcae-cest": (0.516, 0.00639),
}
METHODS = ("none", *PUBLISHED)
VARIANTS = (
    "dcae-cest unguarded",
    "dcae-cest min-max",
    "decent alone",
    "nlmced k=89",
    "pca-median k=12",
    "resunet",
    "resunet alone",
)
STANDARD_AMIDE = 0.001


def arex_maps(series, phantom):
    maps = rex_maps(fit_lorentzian(series), Map(phantom.t1_s, "T1", "s", "simulated"))
    return {"APT": maps["apt_arex"].values, "NOE": maps["noe_arex"].values}


def evaluate(phantom, methods):
    """By method and by "Z", "APT" or "NOE": the scores, and the mean's bias in percent."""
    truth = {"Z": phantom.truth.values, **arex_maps(phantom.truth, phantom)}
    results = {}
    for method in methods:
        series = run(phantom.noisy, method).series
        for kind, values in {"Z": series.values, **arex_maps(series, phantom)}.items():
            scores = (score_spectra if kind == "Z" else score_map)(values, truth[kind])
            bias = 100 * np.nanmean(values - truth[kind]) / np.nanmean(truth[kind])
            results[method, kind] = scores, bias
    return results


def _cells(scores):
    return (
        f"{1e4 * scores.mse:.3f}",
        f"{scores.mae:.5f}",
        f"{scores.psnr_db:.1f}",
        f"{scores.ssim:.4f}",
    )


def standard_test(arguments):
    methods = chosen(METHODS + VARIANTS, arguments)
    results = evaluate(amide_phantom([STANDARD_AMIDE], seed=arguments.seed), methods)
    columns = ("Method", "MSE × 10⁴", "MAE", "PSNR, dB", "SSIM")
    heading("Spectra", *columns, "Paper's MSE × 10⁴", "Paper's MAE")
    for method in methods:
        row(f"`{method}`", *_cells(results[method, "Z"][0]), *PUBLISHED.get(method, ("", "")))
    for kind in ("APT", "NOE"):
        heading(f"{kind} map (AREX, 1/s)", *columns, "Bias, %")
        for method in methods:
            scores, bias = results[method, kind]
            row(f"`{method}`", *_cells(scores), f"{bias:+.1f}")


def sweeps(arguments):
    methods = chosen(METHODS, arguments)
    cases = {f"amide {100 * amide:g} %": (amide, KURMI_NOISE) for amide in AMIDE_FRACTIONS} | {
        f"Rician {sd:g}": (STANDARD_AMIDE, Noise(sd, KURMI_NOISE.gaussian_sd))
        for sd in KURMI_RICIAN_SDS[1:]
    }
    results = {
        case: evaluate(amide_phantom([amide], noise=noise, seed=arguments.seed), methods)
        for case, (amide, noise) in cases.items()
    }
    for kind in ("Z", "APT", "NOE"):
        for index, measure in enumerate(("MSE × 10⁴", "MAE", "PSNR, dB", "SSIM", "bias, %")):
            heading(f"{kind}: {measure}", "Case", *(f"`{method}`" for method in methods))
            for case, result in results.items():
                found = (result[method, kind] for method in methods)
                row(case, *((*_cells(scores), f"{bias:+.1f}")[index] for scores, bias in found))
