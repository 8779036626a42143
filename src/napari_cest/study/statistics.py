"""Two-sided tests on one value per subject. SciPy gives every p."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import stats

_TAIL = 0.025
_MOST_EXACT = 50
_NO_SPREAD = 1e-7  # of the values: float32 maps resolve no less


@dataclass(frozen=True)
class Outcome:
    """The first sample against the second, with a 95 % confidence interval.

    For t-tests ``difference`` is that of the means. For rank tests it is the Hodges–Lehmann
    estimate, which has no interval if too few subjects could ever reach p < 0.05.
    """

    difference: float
    ci_low: float
    ci_high: float
    t: float
    df: float
    statistic: float
    p: float
    effect_size: float
    effect_kind: str


def run_test(name: str, first: np.ndarray, second: np.ndarray) -> Outcome | None:
    """The test ``name``, one of ``TESTS``; ``None`` for under two subjects or no variation."""
    if min(len(first), len(second)) < 2:
        return None
    samples = [first - second] if name in PAIRED_TESTS else [first, second]
    if max(map(np.ptp, samples)) <= _NO_SPREAD * np.abs(np.r_[first, second]).max():
        return None
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # one constant sample
        return TESTS[name](first, second)


def holm(p: Sequence[float]) -> np.ndarray:
    """Holm's step-down adjustment."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _paired_t(first: np.ndarray, second: np.ndarray) -> Outcome:
    result, differences = stats.ttest_rel(first, second), first - second
    mean, t = differences.mean(), result.statistic
    size = mean / differences.std(ddof=1)
    interval = result.confidence_interval()
    return _outcome("Cohen's dz", mean, *interval, t, result.df, t, result.pvalue, size)


def _independent_t(first: np.ndarray, second: np.ndarray, *, equal_var: bool) -> Outcome:
    result = stats.ttest_ind(first, second, equal_var=equal_var)
    difference, t, df = first.mean() - second.mean(), result.statistic, len(first) + len(second) - 2
    pooled_sd = np.sqrt((len(first) * first.var() + len(second) * second.var()) / df)
    size = difference / pooled_sd * (1 - 3 / (4 * df - 1))
    interval = result.confidence_interval()
    return _outcome("Hedges' g", difference, *interval, t, result.df, t, result.pvalue, size)


def _wilcoxon(first: np.ndarray, second: np.ndarray) -> Outcome:
    result, differences = stats.wilcoxon(first, second), first - second
    unequal = differences[differences != 0]
    ranks = stats.rankdata(np.abs(unequal))
    walsh = np.add.outer(differences, differences)[np.triu_indices(len(differences))] / 2
    size = ranks @ np.sign(unequal) / ranks.sum()
    return _rank_outcome(walsh, _signed_rank_cut(len(differences)), result, size)


def _mann_whitney(first: np.ndarray, second: np.ndarray) -> Outcome:
    result, shifts = stats.mannwhitneyu(first, second), np.subtract.outer(first, second).ravel()
    size = 2 * result.statistic / shifts.size - 1
    return _rank_outcome(shifts, _rank_sum_cut(len(first), len(second)), result, size)


def _rank_outcome(
    shifts: np.ndarray, cut: int, result: tuple[float, float], size: float
) -> Outcome:
    ordered = np.sort(shifts)
    interval = (ordered[cut - 1], ordered[-cut]) if cut else (np.nan, np.nan)
    return _outcome("rank-biserial r", np.median(shifts), *interval, np.nan, np.nan, *result, size)


def _outcome(effect_kind: str, *numbers: float) -> Outcome:
    return Outcome(*map(float, numbers), effect_kind=effect_kind)  # type: ignore[misc, arg-type]


@cache
def _signed_rank_cut(n: int) -> int:
    """How many values of the statistic lie in the lower tail under the null hypothesis."""
    if n > _MOST_EXACT:
        return _normal_cut(n * (n + 1) / 4, n * (n + 1) * (2 * n + 1) / 24)
    counts = np.ones(1)
    for rank in range(1, n + 1):
        counts = np.r_[counts, np.zeros(rank)] + np.r_[np.zeros(rank), counts]
    return int((counts.cumsum() <= _TAIL * counts.sum()).sum())


@cache
def _rank_sum_cut(m: int, n: int) -> int:
    """The same for U, whose counts are the coefficients of a Gaussian binomial."""
    if m + n > _MOST_EXACT:
        return _normal_cut(m * n / 2, m * n * (m + n + 1) / 12)
    counts = np.zeros(m * n + m + n + 1, np.int64)
    counts[0] = 1
    for step in range(1, m + 1):
        counts[n + step :] -= counts[: -n - step].copy()
        for start in range(step):
            counts[start::step] = counts[start::step].cumsum()
    return int((counts.cumsum() <= _TAIL * counts.sum()).sum())


def _normal_cut(mean: float, variance: float) -> int:
    return max(0, int(mean + stats.norm.ppf(_TAIL) * np.sqrt(variance) + 0.5))


TESTS: dict[str, Callable[[np.ndarray, np.ndarray], Outcome]] = {
    "paired-t": _paired_t,
    "wilcoxon": _wilcoxon,
    "welch-t": partial(_independent_t, equal_var=False),
    "student-t": partial(_independent_t, equal_var=True),
    "mann-whitney": _mann_whitney,
}
PAIRED_TESTS = "paired-t", "wilcoxon"
GROUP_TESTS = "welch-t", "student-t", "mann-whitney"
