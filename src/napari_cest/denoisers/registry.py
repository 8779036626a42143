"""The denoisers on offer, and the one way to run them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from napari_cest.data.blas import serial_blas
from napari_cest.data.errors import CestError
from napari_cest.data.options import Options
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.registry import Entry, Registry
from napari_cest.data.series import CestSeries, Note
from napari_cest.denoisers import (
    block_matching,
    boost_like,
    dcae,
    image_networks,
    mlsvd,
    mppca,
    nlm,
    nlmced,
    pca,
    subspace_net,
)
from napari_cest.denoisers.learned import NetworkOptions
from napari_cest.denoisers.spatial import SpatialOptions
from napari_cest.denoisers.spectra import Estimate, Spectra, fill_gaps

DENOISED = "denoised"
"""The code of the note that says how a series was denoised."""


@dataclass(frozen=True)
class Denoiser(Entry):
    """A way to remove noise: ``function(Spectra, options, progress) -> Estimate``.

    Attributes
    ----------
    quick
        Fast enough to rerun on every change.
    requires
        An optional package that it imports.
    """

    quick: bool
    requires: str | None = None

    def unavailable(self) -> str | None:
        """Why it cannot run here, and the remedy; ``None`` if it can."""
        if self.requires is None:
            return None
        try:
            import_module(self.requires)
        except ImportError as error:
            return (
                f"{self.label} needs the {self.requires} package ({error}). "
                f"Install it with: pip install {self.requires}"
            )
        except OSError as error:
            return (
                f"{self.label} cannot load its library on this system ({error}). Try "
                f"pip install --force-reinstall {self.requires}, or choose another denoiser."
            )
        return None


@dataclass(frozen=True, eq=False)
class Denoised:
    """A denoised series, and what the method found.

    Attributes
    ----------
    noise_sd
        Of the input, as a fraction of S0. NaN if ``none`` had too few voxels to estimate it.
    eigenvalues, kept
        Of the spectra's covariance, descending, and how many components were kept or
        filtered.
    """

    series: CestSeries
    summary: str
    noise_sd: float
    eigenvalues: np.ndarray | None = None
    kept: int | None = None


def _unchanged(spectra: Spectra, options: Options, progress: Progress) -> Estimate:
    try:
        noise_sd = spectra.noise.level
    except CestError:
        noise_sd = np.nan
    return Estimate(spectra.values, noise_sd, "not denoised")


def _pca(name: str, label: str, criterion: Callable[[np.ndarray], int]) -> Denoiser:
    function = partial(pca.pca, criterion=criterion)
    return Denoiser(name, label, function, pca.PcaOptions, pca.CITATION, quick=True)


def _unet(name: str, label: str) -> Denoiser:
    function = partial(image_networks.image_network, network=name)
    options, citation = image_networks.UnetOptions, image_networks.UNET_CITATION
    return Denoiser(name, label, function, options, citation, quick=False)


DENOISERS = Registry(
    Denoiser,
    "napari_cest.denoisers",
    Denoiser("none", "None", _unchanged, Options, "", quick=True),
    _pca("pca-median", "PCA (Median)", pca.median_criterion),
    _pca("pca-nelson", "PCA (Nelson)", pca.nelson_criterion),
    _pca("pca-malinowski", "PCA (Malinowski)", pca.malinowski_criterion),
    Denoiser(
        "subspace-net",
        "subspace-net",
        subspace_net.subspace_net,
        subspace_net.SubspaceNetOptions,
        subspace_net.CITATION,
        quick=True,
    ),
    Denoiser("nlm", "Non-local means", nlm.nlm, nlm.NlmOptions, nlm.CITATION, quick=False),
    Denoiser(
        "bm3d",
        "BM3D",
        block_matching.block_matching,
        SpatialOptions,
        block_matching.CITATION,
        quick=False,
        requires="bm3d",
    ),
    Denoiser("mlsvd", "MLSVD", mlsvd.mlsvd, mlsvd.MlsvdOptions, mlsvd.CITATION, quick=True),
    Denoiser("nlmced", "NLmCED", nlmced.nlmced, nlmced.NlmcedOptions, nlmced.CITATION, quick=False),
    Denoiser("mppca", "MP-PCA", mppca.mppca, mppca.MppcaOptions, mppca.CITATION, quick=False),
    Denoiser(
        "boost-like",
        "BOOST-like",
        boost_like.boost_like,
        boost_like.BoostOptions,
        boost_like.CITATION,
        quick=False,
    ),
    Denoiser("dcae", "DCAE", dcae.dcae, NetworkOptions, dcae.CITATION, quick=False),
    Denoiser(
        "dcae-cest",
        "DCAE-CEST",
        dcae.dcae_cest,
        dcae.DcaeCestOptions,
        dcae.CITATION,
        quick=False,
    ),
    _unet("unet", "UNet"),
    _unet("resunet", "ResUNet"),
    Denoiser(
        "decent",
        "DECENT",
        partial(image_networks.image_network, network="decent"),
        image_networks.ImageOptions,
        image_networks.DECENT_CITATION,
        quick=False,
    ),
)


def run_denoiser(
    series: CestSeries,
    name: str,
    options: Mapping[str, Any] | None = None,
    *,
    progress: Progress = no_progress,
) -> Denoised:
    """Denoise the masked Z-spectra of ``series``. Values that are missing stay NaN."""
    denoiser, settings = DENOISERS.find(name), DENOISERS.parse(name, dict(options or {}))
    if reason := denoiser.unavailable():
        raise CestError(reason)
    series.require_normalized()
    progress(0.0)

    values = series.spectra().astype(np.float32, copy=False)
    known = np.isfinite(values)
    offsets, voxels = known.any(axis=1), known.any(axis=0)
    if not voxels.any():
        raise CestError("The mask holds no spectra to denoise. Check the mask and the S0 image.")
    mask = series.unmask(np.asarray(voxels), fill=False)
    complete = known.all()
    usable = values
    if not complete:
        usable = values[np.ix_(offsets, voxels)]
        fill_gaps(usable, known[np.ix_(offsets, voxels)])
    s0 = None if series.s0 is None else series.s0[0][mask]
    spectra = Spectra(usable, series.offsets_ppm[offsets], mask, series.protocol, s0)
    with serial_blas():
        estimate = denoiser.call(spectra, settings, progress, Estimate)
    if np.shape(estimate.values) != usable.shape:
        raise denoiser.fault(f"returned the shape {np.shape(estimate.values)}, not {usable.shape}")
    if not np.isfinite(estimate.values).all():
        raise denoiser.fault("returned values that are NaN or infinite")
    progress(1.0)

    noise = f"; noise {100 * estimate.noise_sd:.2g} % of S0" if estimate.noise_sd >= 0 else ""
    if name == "none":
        return Denoised(series, f"Not denoised{noise}", estimate.noise_sd)
    if complete:
        values = np.asarray(estimate.values, np.float32)
    else:
        values[np.ix_(offsets, voxels)] = estimate.values
        values[~known] = np.nan
    summary = f"{denoiser.label}: {estimate.detail}{noise}"
    notes = (Note(f"Denoised by {summary}.", code=DENOISED), *estimate.notes)
    denoised = series.replace(*notes, values=series.unmask(values))
    return Denoised(denoised, summary, estimate.noise_sd, estimate.eigenvalues, estimate.kept)


def denoise(
    series: CestSeries, name: str, *, progress: Progress = no_progress, **options: Any
) -> CestSeries:
    """Remove noise from Z-spectra. Do it before the B0 correction, which would colour the noise.

    Parameters
    ----------
    series
        Z-spectra, (offset, slice, y, x).
    name
        One of ``DENOISERS``.
    options
        That denoiser's own, which ``napari-cest denoisers`` lists.

    Returns
    -------
    CestSeries
        Of the same shape. Values that were missing stay NaN.

    Examples
    --------
    >>> z = nc.normalize(nc.load("cest.nii.gz"))
    >>> nc.denoise(z, "pca-median", components=6).values.shape == z.values.shape
    True
    """
    return run_denoiser(series, name, options, progress=progress).series
