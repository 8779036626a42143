"""The scores as rows, the same for the dock, the report and scores.csv."""

from typing import Any

import numpy as np

from napari_cest.comparison.recommendation import recommend
from napari_cest.comparison.trials import Comparison, Trial, options_text
from napari_cest.roi.statistics import CONTRALATERAL, TUMOUR, roi_name

DIFFERENCE = "tumour − contralateral"
WHOLE_MASK = "mask"


def region_masks(comparison: Comparison, labels: np.ndarray | None) -> dict[str, np.ndarray]:
    """Each region inside the mask or, where none is drawn, the mask."""
    inside = comparison.loaded.z.inside
    numbers = [] if labels is None else np.unique(labels[inside & (labels > 0)]).tolist()
    return {roi_name(n): inside & (labels == n) for n in numbers} or {WHOLE_MASK: inside}


def region_means(values: np.ndarray, regions: dict[str, np.ndarray]) -> dict[str, float]:
    """A map's mean in each region, and the tumour's less the contralateral one."""
    means = {}
    for name, region in regions.items():
        known = values[region & np.isfinite(values)]
        means[name] = float(known.mean(dtype=float)) if known.size else np.nan
    if {roi_name(TUMOUR), roi_name(CONTRALATERAL)} <= means.keys():
        means[DIFFERENCE] = means[roi_name(TUMOUR)] - means[roi_name(CONTRALATERAL)]
    return means


def region_shifts(
    comparison: Comparison, trial: Trial, name: str, regions: dict[str, np.ndarray]
) -> dict[str, float]:
    """How far denoising moves each of ``region_means`` in the map ``name``, in its unit."""
    before = region_means(comparison.baseline.maps[name].values, regions)
    after = region_means(trial.maps[name].values, regions)
    return {region: after[region] - before[region] for region in before}


def trial_scores(comparison: Comparison, trial: Trial) -> dict[str, float]:
    """The scores that need no regions, by their column in scores.csv."""
    marks, true = trial.marks, trial.true
    scores = {
        "estimated_mse": marks.estimated_mse,
        "contrast_kept": marks.contrast_kept,
        "seconds": marks.seconds,
        "mse_reduction": comparison.baseline.marks.estimated_mse / marks.estimated_mse,
        "residual_structure": marks.residual_structure,
    }
    if true is None:
        return scores
    return scores | {"true_mse": true.mse, "mae": true.mae, "psnr": true.psnr_db, "ssim": true.ssim}


def score_rows(comparison: Comparison, labels: np.ndarray | None = None) -> list[dict[str, Any]]:
    """A row for each method. That of a method that refused holds its reason, and NaN."""
    regions, best = region_masks(comparison, labels), recommend(comparison).method

    def numbers(trial: Trial) -> dict[str, float]:
        return trial_scores(comparison, trial) | {
            f"{name}_shift_{_column(region)}": shift
            for name in comparison.baseline.maps
            for region, shift in region_shifts(comparison, trial, name, regions).items()
        }

    rows = [
        {
            "method": name,
            **numbers(trial),
            "recommended": name == best,
            "options": options_text(trial.method, trial.options),
            "status": "ok",
            "message": " ".join(cautions(trial)),
        }
        for name, trial in comparison.trials.items()
    ]
    unknown = dict.fromkeys(numbers(comparison.baseline), np.nan)
    failed = {"recommended": False, "options": "", "status": "failed"}
    return rows + [
        {"method": name, **unknown, **failed, "message": reason}
        for name, reason in comparison.refusals.items()
    ]


def cautions(trial: Trial) -> list[str]:
    rough = "Its error is so far below the noise that the estimate is rough."
    return [rough] * trial.marks.mse_is_rough + list(trial.warnings)


def _column(region: str) -> str:
    return "difference" if region == DIFFERENCE else region.lower().replace(" ", "")
