"""The autoencoders of Kurmi et al. (2024): the conventional one, and DCAE-CEST."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.options import option
from napari_cest.data.progress import Progress, no_progress
from napari_cest.denoisers.learned import NetworkOptions, run_network
from napari_cest.denoisers.neighbourhoods import square_windows
from napari_cest.denoisers.pca import PcaOptions, median_criterion, pca
from napari_cest.denoisers.spectra import Estimate, Spectra
from napari_cest.noise.model import MIN_OFFSETS

if TYPE_CHECKING:
    from napari_cest.networks.selection import Selected

CITATION = "Kurmi, Viswanathan and Zu 2024, bioRxiv, doi:10.1101/2024.06.07.597818"


class DcaeCestOptions(NetworkOptions):
    context_rounds: int = option(
        3,
        "Context rounds",
        "At most this many passes of fine-tuning towards this scan's PCA. 0 turns it off.",
        ge=0,
        le=20,
    )
    range_normalisation: Literal["off", "min-max", "percentiles"] = option(
        "off",
        "Range normalisation",
        "Stretch the APT and NOE maps to the range that PCA gives, or to its 1st and 99th "
        "percentiles. This changes their values.",
    )


def dcae(spectra: Spectra, options: NetworkOptions, progress: Progress) -> Estimate:
    """Denoise each spectrum on its own."""
    return _autoencode("dcae", spectra, options, progress, rounds=0)


def dcae_cest(spectra: Spectra, options: DcaeCestOptions, progress: Progress) -> Estimate:
    """As ``dcae``, with its own weights and after context learning on this scan."""
    estimate = _autoencode("dcae-cest", spectra, options, progress, rounds=options.context_rounds)
    if options.range_normalisation == "off":
        return estimate
    from napari_cest.denoisers.range_normalisation import match_map_ranges

    percentile = 0 if options.range_normalisation == "min-max" else 1
    note = match_map_ranges(
        replace(spectra, values=estimate.values), _median_pca(spectra).values, percentile
    )
    return replace(estimate, notes=(*estimate.notes, note))


def context_references(spectra: Spectra) -> tuple[np.ndarray, float]:
    """Median PCA averaged over like neighbours, and the MSE that noise leaves in that PCA."""
    cleaned = _median_pca(spectra)
    left = cleaned.noise_sd**2 * (cleaned.kept or 1) / len(cleaned.values)
    windows, inside = square_windows(spectra.mask, 3)
    total, weights = np.zeros_like(cleaned.values), np.zeros(len(windows), np.float32)
    for neighbour, is_masked in zip(windows.T, inside.T, strict=True):
        other = cleaned.values[:, neighbour]
        # A plain mean would teach the network to flatten every edge and all texture.
        distance = np.mean((other - cleaned.values) ** 2, axis=0) / (2 * left)
        weight = np.exp(-(distance - 1).clip(0, 50)) * is_masked
        total += weight * other
        weights += weight
    return total / weights, left


def _median_pca(spectra: Spectra) -> Estimate:
    offset_count, voxel_count = spectra.values.shape
    if voxel_count <= offset_count:
        raise CestError(
            "Context learning and range normalisation rest on PCA, which needs more voxels than "
            f"offsets, not {voxel_count} for {offset_count}. Enlarge the mask, or turn them off."
        )
    own = replace(spectra, values=spectra.values.copy())
    return pca(own, PcaOptions(), no_progress, criterion=median_criterion)


def _autoencode(
    network: str, spectra: Spectra, options: NetworkOptions, progress: Progress, *, rounds: int
) -> Estimate:
    from napari_cest.networks.inference import learn_context, predict_spectra

    offsets = spectra.offsets_ppm
    if len(offsets) < MIN_OFFSETS:
        raise CestError(
            f"{network} sees one spectrum at a time, so it needs {MIN_OFFSETS} offsets or "
            f"more, not {len(offsets)}. Choose a denoiser that uses neighbours, such as resunet."
        )
    if rounds and spectra.values.shape[1] <= len(offsets):
        _median_pca(spectra)  # refuses now, not after an adaptation

    def predict(selected: "Selected", report: Progress) -> tuple[np.ndarray, str]:
        trained = np.array(selected.conditions.offsets_ppm or offsets)
        rows = selected.conditions.rows_of(offsets)
        assert rows is not None
        # Frames that were left out are interpolated on the way in, and dropped on the way out.
        fill = np.array([np.interp(trained, trained[rows], unit) for unit in np.eye(len(rows))])
        fill = fill.T.astype(np.float32)
        values, words = fill @ spectra.values, ""
        if missing := len(trained) - len(offsets):
            words = f", {missing} of its offsets interpolated"
        if rounds:
            references, threshold = context_references(spectra)
            used = learn_context(
                selected.model,
                values,
                fill @ references,
                threshold=threshold,
                rounds=rounds,
                progress=lambda done: report(done / 2),
            )
            words += f", {used} of {rounds} context rounds"
        output = predict_spectra(selected.model, values, progress=lambda d: report((1 + d) / 2))
        return output[rows], words

    return run_network(network, spectra, options, progress, predict)
