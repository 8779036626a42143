"""Plots that the dock and the report share. Each draws on the axes it is given."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from napari_cest.correct.motion import Motion
from napari_cest.data.series import Map
from napari_cest.denoisers.registry import Denoised
from napari_cest.pipeline.loading import Loaded
from napari_cest.quantify.asymmetry import mirrored_z
from napari_cest.report.style import ACCENT, ALERT, NEUTRAL, series_colour
from napari_cest.roi.statistics import RoiSpectrum, roi_name

_SHOWN_PPM = 10.5
_MOST_DOTS = 300
_MOST_IN_LEGEND = 20


def offset_limits(offsets_ppm: np.ndarray) -> tuple[float, float]:
    """Falling to the right, and without the far offsets that would squeeze the rest."""
    near = offsets_ppm[np.abs(offsets_ppm) <= _SHOWN_PPM]
    shown = near if len(near) > max(1, len(offsets_ppm) / 2) else offsets_ppm
    margin = 0.03 * np.ptp(shown)
    return shown.max() + margin, shown.min() - margin


def label_spectrum(axes: Axes, offsets_ppm: np.ndarray) -> None:
    axes.set(xlim=offset_limits(offsets_ppm), xlabel="Offset (ppm)", ylabel="Z")


def region_colour(roi: str) -> str:
    labels = (label for label in range(1, 256) if roi_name(label) == roi)
    return next((series_colour(label - 1) for label in labels), NEUTRAL)


def _colours(spectra: Sequence[RoiSpectrum]) -> list[str]:
    """Regions keep their colours, and the columns of a table take one each."""
    colours = [region_colour(spectrum.roi) for spectrum in spectra]
    are_columns = len(spectra) > 1 and NEUTRAL in colours
    return [series_colour(index) for index in range(len(spectra))] if are_columns else colours


def draw_roi_spectra(axes: Axes, spectra: Sequence[RoiSpectrum]) -> None:
    """Mean spectra, each in a band of one SD across its voxels."""
    for spectrum, colour in zip(spectra, _colours(spectra), strict=True):
        x, mean, sd = spectrum.offsets_ppm, spectrum.mean, spectrum.sd
        axes.fill_between(x, mean - sd, mean + sd, color=colour, alpha=0.25, linewidth=0)
        axes.plot(x, mean, ".-", color=colour, linewidth=1, markersize=3)
    label_spectrum(axes, spectra[0].offsets_ppm)
    lines, columns = axes.get_lines()[-len(spectra) :], 1 + len(spectra) // 7
    if len(spectra) <= _MOST_IN_LEGEND:
        names = [spectrum.roi.replace("$", r"\$") for spectrum in spectra]  # or it would be maths
        axes.legend(
            lines, names, loc="lower left", frameon=False, fontsize=8, handlelength=1, ncols=columns
        )


def draw_roi_values(axes: Axes, image: Map, labels: np.ndarray) -> None:
    """Each region's voxels as dots, under their median and quartiles."""
    painted = labels > 0
    numbers, values = labels[painted], image.values[painted]
    present = np.unique(numbers).tolist()
    rng = np.random.default_rng(0)
    for position, label in enumerate(present):
        own = values[(numbers == label) & np.isfinite(values)]
        if own.size:
            dots, colour = own[:: 1 + own.size // _MOST_DOTS], series_colour(label - 1)
            jitter = rng.uniform(-0.25, 0.25, dots.size)
            axes.plot(position + jitter, dots, ".", color=colour, alpha=0.45, markersize=3)
            quartiles = np.percentile(own, [25, 50, 75])
            axes.hlines(
                quartiles, position - 0.35, position + 0.35, colour, linewidths=[0.8, 2, 0.8]
            )
    names = [roi_name(label) if len(present) < 4 else str(label) for label in present]
    axes.set_xticks(range(len(present)), names)
    axes.set_xlim(-0.6, len(present) - 0.4)
    axes.set_title(image.title, fontsize="medium")


def draw_frames(axes: Axes, loaded: Loaded) -> None:
    """Each acquired frame's mean Z, with crosses on those left out."""
    normalized, offsets = loaded.normalization, loaded.raw.offsets_ppm
    means = normalized.frame_means
    skipped = normalized.skipped_frames
    used = np.setdiff1d(np.arange(len(offsets)), [*skipped, *normalized.s0_frames])
    used = used[np.argsort(offsets[used])]
    axes.plot(offsets[used], means[used], ".-", color=ACCENT, linewidth=0.8, markersize=3)
    axes.plot(offsets[skipped], means[skipped], "x", color=ALERT)
    label_spectrum(axes, loaded.z.offsets_ppm)
    axes.set_ylabel("Mean Z")


def draw_eigenvalues(axes: Axes, denoised: Denoised) -> None:
    assert denoised.eigenvalues is not None
    values = np.maximum(denoised.eigenvalues, 1e-14)
    numbers, kept = np.arange(1, len(values) + 1), denoised.kept or 0
    axes.semilogy(numbers[kept:], values[kept:], ".", color=NEUTRAL, markersize=3)
    axes.semilogy(
        numbers[:kept], values[:kept], "o", color=ALERT, markersize=3, label=f"{kept} kept"
    )
    axes.set(xlabel="Component", ylabel="Eigenvalue")
    axes.minorticks_off()
    axes.legend(loc="upper right", frameon=False)


def draw_motion(axes: Axes, motion: Motion) -> None:
    frames = np.arange(1, len(motion.shifts_mm) + 1)
    for index, axis in enumerate(("slice", "y", "x")):
        for track, style, label in (
            (motion.shifts_mm[:, index], "-", f"{axis} (mm)"),
            (motion.rotations_deg[:, index], ":", f"about {axis} (°)"),
        ):
            if track.any() or label == "x (mm)":
                axes.plot(
                    frames, track, style, color=series_colour(index), linewidth=1, label=label
                )
    axes.set(xlabel="Frame", ylabel="Motion", ymargin=0.35)
    axes.legend(
        loc="upper center",
        frameon=False,
        ncols=3,
        fontsize="small",
        columnspacing=0.8,
        handlelength=1.2,
    )


def asymmetry_curve(offsets_ppm: np.ndarray, spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positive offsets, and MTRasym there in percent, for ``spectra`` (offset, voxel)."""
    positive = offsets_ppm[offsets_ppm > 0]
    below, above = mirrored_z(offsets_ppm, spectra, positive)
    return positive, 100 * (below - above)


def label_asymmetry(axes: Axes, offsets_ppm: np.ndarray) -> None:
    axes.axhline(0, color=NEUTRAL, linewidth=0.5)
    reach = max(offset_limits(offsets_ppm)[0], 1.0)
    axes.set(xlim=(reach, 0), xlabel="Offset (ppm)", ylabel="MTRasym (%)")


def draw_roi_asymmetry(axes: Axes, spectra: Sequence[RoiSpectrum]) -> None:
    for spectrum, colour in zip(spectra, _colours(spectra), strict=True):
        positive_ppm = spectrum.offsets_ppm[spectrum.offsets_ppm > 0]
        axes.plot(positive_ppm, spectrum.asymmetry, ".-", color=colour, linewidth=1, markersize=3)
    label_asymmetry(axes, spectra[0].offsets_ppm)
