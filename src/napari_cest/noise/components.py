"""The principal components of masked spectra, and which of them stand above the noise."""

from dataclasses import dataclass

import numpy as np

_VOXELS_PER_CHUNK = 8192
_VOXELS_PER_NOISE_SAMPLE = 4  # allows for twofold zero-filling in both directions


@dataclass(frozen=True, eq=False)
class Components:
    """The mean spectrum (offset, 1), and the covariance's eigenvalues and vectors, descending."""

    mean: np.ndarray
    eigenvalues: np.ndarray
    vectors: np.ndarray
    voxel_count: int

    def scores(self, values: np.ndarray, count: int) -> np.ndarray:
        """The weights (component, voxel) of the first ``count`` components."""
        basis = self.vectors[:, :count].T
        return basis @ values - basis @ self.mean

    def rebuild(self, scores: np.ndarray, *, out: np.ndarray) -> np.ndarray:
        """The inverse of ``scores``."""
        np.matmul(self.vectors[:, : len(scores)], scores, out=out)
        out += self.mean
        return out

    def projector(self, rank: int) -> np.ndarray:
        """(offset, offset): keeps what the first ``rank`` components leave of a spectrum."""
        return self.vectors[:, rank:] @ self.vectors[:, rank:].T

    def residuals(self, values: np.ndarray, rank: int) -> np.ndarray:
        """What the mean and the first ``rank`` components leave of (offset, voxel)."""
        residuals = self.projector(rank) @ values
        residuals -= self.projector(rank) @ self.mean
        return residuals

    def count_above(self, factor: float) -> int:
        """How many leading eigenvalues exceed ``factor`` times the mean of those after them."""
        sums_after = np.cumsum(self.eigenvalues[::-1])[-2::-1]
        means_after = sums_after / np.arange(len(sums_after), 0, -1)
        return int(np.cumprod(self.eigenvalues[:-1] > factor * means_after).sum())

    @property
    def signal_rank(self) -> int:
        """How many components stand clear of the noise, for any ratio of voxels to offsets.

        They pass Gavish and Donoho's (2014) threshold. That rests on the median, which collapses
        where few voxels share their noise, so they must also pass the Marchenko–Pastur edge
        of the components after them.
        """
        short, long = sorted((len(self.eigenvalues), self.voxel_count - 1))
        if short == 0:
            return 0
        aspect = min(1.0, _VOXELS_PER_NOISE_SAMPLE * short / long)
        factor = np.polyval([0.56, -0.95, 1.82, 1.43], aspect)
        clear = self.eigenvalues > factor**2 * np.median(self.eigenvalues[:short])
        edge = noise_edge(len(self.eigenvalues), self.voxel_count / _VOXELS_PER_NOISE_SAMPLE)
        return min(int(clear.sum()), self.count_above(edge))


def noise_edge(offset_count: int, sample_count: float) -> float:
    """The Marchenko–Pastur edge: the largest eigenvalue that noise of unit variance gives."""
    return (1 + np.sqrt(offset_count / sample_count)) ** 2


def principal_components(values: np.ndarray) -> Components:
    """Decompose (offset, voxel)."""
    offset_count, voxel_count = values.shape
    mean = values.mean(axis=1, dtype=float, keepdims=True)
    scatter = np.zeros((offset_count, offset_count))
    for start in range(0, voxel_count, _VOXELS_PER_CHUNK):  # float64 without a whole copy
        centred = values[:, start : start + _VOXELS_PER_CHUNK] - mean
        scatter += centred @ centred.T
    eigenvalues, vectors = np.linalg.eigh(scatter / max(1, voxel_count - 1))
    return Components(
        mean.astype(np.float32),
        eigenvalues[::-1].clip(0),
        vectors[:, ::-1].astype(np.float32),
        voxel_count,
    )
