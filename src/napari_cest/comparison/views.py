"""What the tiles and the table of a comparison show, in the dock and in the report."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap

from napari_cest.comparison import table
from napari_cest.comparison.trials import BASELINE, Comparison, Trial
from napari_cest.report.style import bulk_range, map_style
from napari_cest.report.wording import number, offset_text

FRAME, REMOVED, ERROR = "frame", "removed", "error"
TRUTH = "truth"
_FRAME_VIEWS = {FRAME: "Z", REMOVED: "Removed from Z", ERROR: "Z minus the truth"}
_REACH_SDS = 3
_SCORES = {
    "estimated_mse": (
        "Estimated MSE",
        "The mean squared error of Z, estimated without truth. It is too low where frames move.",
    ),
    "mse_reduction": ("MSE cut", "The estimated MSE without denoising, over this one."),
    "contrast_kept": ("Contrast kept", "Of a small test lesion that was added to this scan."),
    "residual_structure": (
        "Structure removed",
        "The strongest pattern in what was removed. Pure noise gives about 1; "
        "above 2, signal was removed too.",
    ),
    "seconds": ("Time (s)", "Of one run, without loading or training."),
    "true_mse": ("True MSE", "The mean squared error of Z against the truth."),
    "mae": ("MAE", "The mean absolute error of Z against the truth."),
    "psnr": ("PSNR (dB)", "Against the truth, for a peak of Z = 1."),
    "ssim": ("SSIM", "Against the truth, in windows of 7 × 7 voxels."),
}


@dataclass(frozen=True, eq=False)
class Tiles:
    """``images`` are upright (slice, y, x), by method, and share one colour scale."""

    title: str
    images: dict[str, np.ndarray]
    labels: dict[str, str]
    colours: Colormap
    limits: tuple[float, float]


@dataclass(frozen=True)
class Column:
    """``cells`` give each method's value, and that value as text."""

    title: str
    meaning: str
    cells: dict[str, tuple[float, str]]


def view_choices(comparison: Comparison) -> dict[str, str]:
    maps = {name: image.title for name, image in comparison.baseline.maps.items()}
    return maps | {v: label for v, label in _FRAME_VIEWS.items() if v != ERROR or comparison.truth}


def tiles(comparison: Comparison, view: str, frame: int) -> Tiles:
    """The scale comes from the scan alone, so it stays as results arrive."""
    z, truth = comparison.loaded.z, comparison.truth
    trials = {BASELINE: comparison.baseline, **comparison.trials}
    if view in comparison.baseline.maps:
        style = map_style(comparison.baseline.maps[view], comparison.recipe.display)
        images = {name: trial.maps[view].values for name, trial in trials.items()}
        title, colours, limits = style.title, style.colours, style.limits
    else:
        images = {name: trial.denoised.series.values[frame] for name, trial in trials.items()}
        title = f"{_FRAME_VIEWS[view]} at {offset_text(z.offsets_ppm[frame])}"
        reach = _REACH_SDS * comparison.noise_sd
        reach = reach if reach > 0 else float(np.ptp(bulk_range(z.values[frame]))) / 4
        colours, limits = colormaps["coolwarm"], (-reach, reach)
        if view == REMOVED:
            images = {name: z.values[frame] - image for name, image in images.items()}
        elif view == ERROR and truth:
            images = {name: image - truth.values[frame] for name, image in images.items()}
        else:
            images |= {TRUTH: truth.values[frame]} if truth else {}
            colours, limits = colormaps["gray"], bulk_range(z.values[frame], (0.5, 99.5))
    labels = {name: trials[name].label if name in trials else "Truth" for name in images}
    upright = {name: z.geometry.upright(image) for name, image in images.items()}
    return Tiles(title, upright, labels, colours, limits)


def score_columns(comparison: Comparison) -> list[Column]:
    trials = comparison.trials
    scores = {name: table.trial_scores(comparison, trial) for name, trial in trials.items()}
    known = table.trial_scores(comparison, comparison.baseline)

    def cells(key: str) -> dict[str, tuple[float, str]]:
        return {n: (own[key], _score_text(key, own[key], trials[n])) for n, own in scores.items()}

    return [Column(*_SCORES[key], cells(key)) for key in _SCORES if key in known]


def shift_columns(comparison: Comparison, name: str, labels: np.ndarray | None) -> list[Column]:
    """How each method moves the regions' means in the map ``name``."""
    image, regions = comparison.baseline.maps[name], table.region_masks(comparison, labels)
    shifts = {
        method: table.region_shifts(comparison, trial, name, regions)
        for method, trial in comparison.trials.items()
    }
    return [
        Column(
            f"Δ{image.label.split()[0]} {'difference' if region == table.DIFFERENCE else region}",
            f"How far {image.title}, {region}, moves from its undenoised {number(mean)}.",
            {method: (own[region], _signed(own[region])) for method, own in shifts.items()},
        )
        for region, mean in table.region_means(image.values, regions).items()
    ]


def _signed(value: float) -> str:
    sign = "+" if value > 0 else ""
    return "0" if abs(value) < 1e-7 else sign + number(value)


def _score_text(key: str, value: float, trial: Trial) -> str:
    if not math.isfinite(value):
        return "∞" if value > 0 else "–"
    rough = "≈ " if trial.marks.mse_is_rough and key in ("estimated_mse", "mse_reduction") else ""
    if key.endswith("mse"):
        return rough + f"{value:.2e}".replace("e-0", "e-").replace("-", "−")
    if key == "contrast_kept":
        return f"{100 * value:.0f} %".replace("-", "−")
    if key == "mse_reduction":
        return f"{rough}{value:.1f}×"
    if key == "seconds" and 0 < value < 0.01:
        return "< 0.01"
    decimals = {"residual_structure": 1, "seconds": 2, "psnr": 1}.get(key, 4)
    return f"{value:.{decimals}f}"
