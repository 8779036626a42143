"""The variance of a difference of two regions' means, when neighbouring voxels are correlated.

Each region is modelled as its mean, plus white noise, plus a smooth field whose correlation is
Gaussian or exponential, with a length along each axis. The likelihood of each such model comes
from contrasts that are blind to the region's mean (as in REML), so removing it biases nothing.
Small regions cannot tell the models apart; averaging over them turns that doubt into fewer
degrees of freedom.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

# Regions are averaged into cells. That bounds the cost, and lets the slow variation, which is
# what disturbs a mean, decide the fit.
_MAX_CELLS = 72
# Gaussian correlation: how many lengths along (slice, y, x), and the longest in voxels. A 3D
# region is narrow for its voxel count, so it must allow for fields that it cannot span.
_PLANAR_LENGTHS = (3, 6, 6), 4.0
_SOLID_LENGTHS = (4, 7, 7), 6.0
_ROUGH_LENGTHS = ((6.0,), (3.0, 9.0), (3.0, 9.0))  # of exponential correlation, in voxels
_RATIO_COUNT = 10  # of smooth to white variance, besides zero
_LOWEST_RATIO = 0.5
_HIGHEST_RATIO = 2000.0
# Added as if it were white noise. Without it, the finest ripples of a very smooth field, which
# depend on the filter's exact shape, would decide the fit.
_FLOOR = 0.03

# The prior, tuned on simulated noise: see benchmarks/roi_false_positives.py.
_WHITE_ODDS = 0.15
_ROUGH_ODDS = 0.15  # of an exponential correlation, against a Gaussian one
_SMOOTHEST_ODDS = 0.2  # of the highest ratio, against the lowest
_ANISOTROPY_ODDS = 0.05  # for each pair of unequal lengths, against each equal pair
_UNLIKE_ODDS = 0.15  # likewise, for regions that differ in their ratio

_MARGIN = np.array([1, 6, 6])  # voxels around a region that count as its surroundings
_FAINT = 0.1  # the correlation of neighbours that the surroundings are asked to rule out
_WHITENESS_LIMITS = (-2.0, 4.5)


@dataclass(frozen=True, eq=False)
class _Cells:
    """Each voxel's cell, the cells' sizes, and per axis their spread over its positions."""

    index: np.ndarray
    counts: np.ndarray
    profiles: list[np.ndarray]


@dataclass(frozen=True, eq=False)
class _Region:
    """What the models predict for a region's shape, per unit of white variance.

    ``precisions`` of the contrasts are (lengths, ratio, contrast); the arrays after it are
    (lengths, ratio).
    """

    cells: _Cells
    contrasts: np.ndarray
    precisions: np.ndarray
    log_determinant: np.ndarray
    variance_of_mean: np.ndarray

    def fit(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each model's log likelihood and white variance."""
        means = np.bincount(self.cells.index, values - values.mean()) / self.cells.counts
        squares = (means @ self.contrasts) ** 2
        squares += _FLOOR * squares.mean() + 1e-30
        white = self.precisions @ squares / len(squares)
        return -0.5 * (self.log_determinant + len(squares) * np.log(white)), white


def difference_variance(
    values: tuple[np.ndarray, np.ndarray],
    positions: tuple[np.ndarray, np.ndarray],
    whiteness: float,
) -> tuple[float, float]:
    """The variance of the difference of means, and its degrees of freedom.

    Each region gives its finite values and their integer positions, (3, voxel).
    ``whiteness`` is the result of ``surrounding_whiteness``.
    """
    one, other, coupling, log_prior = _design(*(at.astype(np.int32).tobytes() for at in positions))
    (fit_one, white_one), (fit_other, white_other) = one.fit(values[0]), other.fit(values[1])
    # From here on, arrays run over (lengths, first region's ratio, second region's ratio).
    log_weight = log_prior + fit_one[:, :, None] + fit_other[:, None]
    log_weight[0, 0, 0] += whiteness
    weight = np.exp(log_weight - log_weight.max())
    weight /= weight.sum()
    first = (white_one * one.variance_of_mean)[:, :, None]
    second = (white_other * other.variance_of_mean)[:, None]
    shared = coupling * np.sqrt(white_one)[:, :, None] * np.sqrt(white_other)[:, None]
    log_variance = np.log(first + second - 2 * shared)
    # Satterthwaite: a variance with df degrees of freedom has a relative variance of 2/df.
    share = first / (first + second)
    doubt = 2 * share**2 / one.contrasts.shape[1] + 2 * (1 - share) ** 2 / other.contrasts.shape[1]
    centre = np.sum(weight * log_variance)
    doubt = np.sum(weight * (doubt + (log_variance - centre) ** 2))
    return float(np.exp(centre)), float(max(1.0, 2 / doubt))


def surrounding_whiteness(volume: np.ndarray, positions: tuple[np.ndarray, np.ndarray]) -> float:
    """The log odds for white noise from the voxels around the regions; 0 if there are none.

    Small regions cannot rule out a faint smooth field by themselves. The odds are bounded,
    because the surroundings may differ from them: anatomy there only makes the test cautious.
    """
    pairs = correlation_sum = 0.0
    for region in positions:
        low = np.maximum(region.min(axis=1) - _MARGIN, 0)
        around = volume[tuple(map(slice, low, region.max(axis=1) + 1 + _MARGIN))].astype(float)
        for excluded in positions:
            local = excluded - low[:, None]
            within = ((local >= 0) & (local < np.array(around.shape)[:, None])).all(axis=0)
            around[tuple(local[:, within])] = np.nan
        around[np.isinf(around)] = np.nan
        finite = around[np.isfinite(around)]
        steps = np.concatenate([np.diff(around, axis=axis).ravel() for axis in (1, 2)])
        steps = steps[np.isfinite(steps)]
        if len(steps) and np.ptp(finite) > 0:
            pairs += len(steps)
            correlation_sum += len(steps) - steps @ steps / (2 * finite.var())
    return float(np.clip(_FAINT * (_FAINT * pairs / 2 - correlation_sum), *_WHITENESS_LIMITS))


@lru_cache(maxsize=2)  # one pair of regions is tested on many maps
def _design(*packed: bytes) -> tuple[_Region, _Region, np.ndarray, np.ndarray]:
    """Both regions, the covariance of their means per unit of white SDs, and the log prior."""
    positions = [np.frombuffer(region, np.int32).reshape(3, -1) for region in packed]
    axes = [np.flatnonzero(np.bincount(axis)) for axis in np.hstack(positions)]
    depth, *plane = np.max([np.ptp(region, axis=1) + 1 for region in positions], axis=0)
    counts, least = _SOLID_LENGTHS if depth > 1 else _PLANAR_LENGTHS
    longest = [max(least, extent / 6) for extent in (depth, max(plane), max(plane))]
    kernels = list(map(_kernels, axes, longest, counts, _ROUGH_LENGTHS))
    one, other = (_into_cells(region, axes) for region in positions)
    lowest = _LOWEST_RATIO / np.sqrt(max(one.counts.mean(), other.counts.mean()))
    ratios = np.r_[0, np.geomspace(lowest, _HIGHEST_RATIO, _RATIO_COUNT)]
    coupling = _overlap(one, other, kernels)[:, None, None] * np.sqrt(np.outer(ratios, ratios))
    log_prior = _log_prior([len(kernel) for kernel in kernels], len(ratios))
    return _predict(one, kernels, ratios), _predict(other, kernels, ratios), coupling, log_prior


def _into_cells(positions: np.ndarray, axes: list[np.ndarray]) -> _Cells:
    local = positions - positions.min(axis=1, keepdims=True)
    extents = local.max(axis=1) + 1
    widths = np.ones(3, int)
    while True:
        grid = np.ceil(extents / widths).astype(int)
        may_fit = positions.shape[1] <= _MAX_CELLS * widths.prod()
        if may_fit:
            boxes = np.ravel_multi_index(tuple(local // widths[:, None]), grid)
            occupied = np.bincount(boxes) > 0
            if occupied.sum() <= _MAX_CELLS:
                break
        widest = grid.argmax()
        widths[widest] += 1 + widths[widest] // 4
    cell = (np.cumsum(occupied) - 1)[boxes]
    counts = np.bincount(cell)
    profiles = []
    for along, axis in zip(positions, axes, strict=True):
        slots = cell * len(axis) + np.searchsorted(axis, along)
        tally = np.bincount(slots, minlength=len(counts) * len(axis))
        profiles.append(tally.reshape(len(counts), -1) / counts[:, None])
    return _Cells(cell, counts, profiles)


def _kernels(axis: np.ndarray, longest: float, count: int, rough: tuple[float, ...]) -> np.ndarray:
    """Correlations between the positions of one axis, (length, position, position).

    First none, then the exponential ones, then those that Gaussian filters give white noise.
    """
    if len(axis) == 1:
        return np.ones((1, 1, 1))
    lag = np.abs(axis[:, None] - axis)
    sigmas = np.geomspace(0.5, longest, count)
    exponential = [np.exp(-lag / length) for length in rough]
    return np.array([lag == 0, *exponential, *(np.exp(-((lag / (2 * s)) ** 2)) for s in sigmas)])


def _predict(cells: _Cells, kernels: list[np.ndarray], ratios: np.ndarray) -> _Region:
    between = [p @ kernel @ p.T for p, kernel in zip(cells.profiles, kernels, strict=True)]
    contrasts = _contrasts(cells, between)
    rows, columns = np.triu_indices(len(contrasts))
    pair_weights = contrasts[rows] * contrasts[columns] * np.where(rows == columns, 1, 2)[:, None]
    smooth = _over_lengths([pairs[:, rows, columns] for pairs in between]) @ pair_weights
    expected = 1 + ratios[:, None] * smooth[:, None]
    variance_of_mean = 1 / len(cells.index) + np.outer(_overlap(cells, cells, kernels), ratios)
    return _Region(cells, contrasts, 1 / expected, np.log(expected).sum(axis=-1), variance_of_mean)


def _contrasts(cells: _Cells, between: list[np.ndarray]) -> np.ndarray:
    """(cell, contrast): waves on the region that are blind to its mean.

    White noise leaves them independent with unit variance, and smooth fields nearly independent.
    """
    root = np.sqrt(cells.counts)
    blind = np.linalg.qr(root[:, None], mode="complete")[0][:, 1:] * root[:, None]
    # A little anisotropy turns the waves along the axes, where the lengths can be told apart.
    z, y, x = between
    typical = z.mean(axis=0) * y.mean(axis=0) * x[-5:].mean(axis=0)
    return blind @ np.linalg.eigh(blind.T @ typical @ blind)[1]


def _overlap(one: _Cells, other: _Cells, kernels: list[np.ndarray]) -> np.ndarray:
    """The smooth field's mean correlation between two regions' voxels, for all lengths."""
    z, y, x = (
        (first @ kernel @ second.T).reshape(len(kernel), -1)
        for first, kernel, second in zip(one.profiles, kernels, other.profiles, strict=True)
    )
    shares = np.outer(one.counts / one.counts.sum(), other.counts / other.counts.sum()).ravel()
    return (((z * shares)[:, None] * y) @ x.T).ravel()


def _over_lengths(per_axis: list[np.ndarray]) -> np.ndarray:
    """The products of three (length, pair) arrays, for every combination of lengths."""
    z, y, x = per_axis
    return (z[:, None, None] * y[:, None] * x).reshape(-1, z.shape[1])


def _log_prior(length_counts: list[int], ratio_count: int) -> np.ndarray:
    """Favours white noise, equal smoothing along y and x, and regions that are alike."""
    _, y, x = lengths = np.indices(length_counts).reshape(3, -1, 1, 1)
    rough = [(at > 0) & (at <= len(some)) for at, some in zip(lengths, _ROUGH_LENGTHS, strict=True)]
    by_ratio = np.sqrt(np.geomspace(1, _SMOOTHEST_ODDS, ratio_count))
    alike = np.eye(ratio_count, dtype=bool)
    prior = np.where(y == x, 1, _ANISOTROPY_ODDS) * np.where(alike, 1, _UNLIKE_ODDS)
    prior *= np.where(np.any(rough, axis=0), _ROUGH_ODDS, 1) * np.outer(by_ratio, by_ratio)
    prior[:, 0, 0] = prior[0] = 1e-12  # all of these are white noise
    prior[0, 0, 0] = _WHITE_ODDS * prior.sum()
    return np.log(prior)
