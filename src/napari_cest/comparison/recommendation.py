"""Which method to use, and why."""

from dataclasses import dataclass
from math import inf, isfinite

from napari_cest.comparison.trials import BASELINE, Comparison, Trial

_AS_GOOD = 1.1  # scores this close differ by chance
_NO_ERROR = 1e-12  # the rounding of float32, squared
_LOW_CONTRAST = 0.85
_MUCH_STRUCTURE = 2.0


@dataclass(frozen=True)
class Recommendation:
    """``method`` is ``None`` where nothing can be said."""

    method: str | None
    reason: str


def recommend(comparison: Comparison) -> Recommendation:
    """The method that shows a small lesion best: the least error over contrast kept, squared.

    Least error alone would reward blurring the lesion away. Not denoising always competes.
    """
    baseline = comparison.baseline
    is_estimated = isfinite(baseline.marks.estimated_mse)
    if not (is_estimated or baseline.true):
        reason = "No recommendation: the error is unknown. Go by the contrast kept and the images."
        return Recommendation(None, reason)

    def error(trial: Trial) -> float:
        mse = trial.marks.estimated_mse if is_estimated or not trial.true else trial.true.mse
        return max(mse, _NO_ERROR)

    def cost(trial: Trial) -> float:
        kept = min(1.0, trial.marks.contrast_kept)
        return error(trial) / kept**2 if kept > 0 and isfinite(error(trial)) else inf

    def merits(trial: Trial) -> str:
        return (
            f"cuts the {'estimated' if is_estimated else 'true'} MSE "
            f"{'roughly ' if trial.marks.mse_is_rough else ''}"
            f"{error(baseline) / error(trial):.1f}-fold and "
            f"keeps {100 * trial.marks.contrast_kept:.0f} % of the test lesion's contrast"
        )

    trials = {BASELINE: baseline, **comparison.trials}.values()
    (best, *others), smoothest = sorted(trials, key=cost), min(trials, key=error)
    if best.method == BASELINE or cost(baseline) <= _AS_GOOD * cost(best):
        reason = "Do not denoise: no method tried removes enough error for the contrast it loses."
        if smoothest.method != BASELINE:
            reason += f" {smoothest.label}, with the least error, {merits(smoothest)}."
        return Recommendation(BASELINE, reason)

    sentences = [f"Use {best.label}: it {merits(best)}, the best balance of the two."]
    if cost(smoothest) > _AS_GOOD * cost(best):
        sentences.append(
            f"{smoothest.label} has less error, but keeps only "
            f"{100 * smoothest.marks.contrast_kept:.0f} %."
        )
    if close := [trial.label for trial in others if cost(trial) <= _AS_GOOD * cost(best)]:
        sentences.append(f"About as good: {'; '.join(close)}.")
    if best.marks.contrast_kept < _LOW_CONTRAST:
        sentences.append("Small lesions will look weaker than they are.")
    if best.marks.residual_structure > _MUCH_STRUCTURE:
        sentences.append("It also removes some structure: look at what it removed.")
    return Recommendation(best.method, " ".join(sentences))
