"""Where the voxels lie, in the scanner, in the file and on the screen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product
from typing import Self

import numpy as np

SAME_PLACE_VOXELS = 0.01  # headers round their positions
# Radiological display: for each slice normal (R, A or S), the world axis and direction
# of slices, rows and columns.
_UPRIGHT = {
    0: ((0, -1), (2, -1), (1, -1)),  # sagittal, LIP
    1: ((1, -1), (2, -1), (0, -1)),  # coronal, PIL
    2: ((2, +1), (1, -1), (0, -1)),  # axial, SPL
}


@dataclass(frozen=True, eq=False)
class Geometry:
    """The grid of an image whose arrays end in the axes (slice, y, x).

    Arrays are never flipped on loading: for an ordinary NIfTI file they are its transpose,
    and for DICOM they are (slice, row, column). ``upright`` turns them for display.

    Attributes
    ----------
    shape
        Voxels along (slice, y, x).
    affine
        Takes (slice, y, x, 1) to RAS millimetres.
    oriented
        False where the file held no position: the affine then gives voxel sizes only.
    file_axes
        The file's axis behind each of (slice, y, x). Exports restore that order.
    second_affine
        Where a file holds two transforms that disagree, the one that is not used.
    disputed_axes
        Converters disagree about the axes of this format, so an image that was made from
        the scan may state other ones.
    sides_swapped
        The header has left and right the wrong way round. Only their labels change.
    """

    shape: tuple[int, int, int]
    affine: np.ndarray
    oriented: bool = True
    file_axes: tuple[int, int, int] = (2, 1, 0)
    second_affine: np.ndarray | None = None
    disputed_axes: bool = False
    sides_swapped: bool = False

    @classmethod
    def unoriented(
        cls, shape: tuple[int, int, int], voxel_mm: tuple[float, float, float] = (1.0, 1.0, 1.0)
    ) -> Self:
        """The grid of a bare array; both arguments run (slice, y, x)."""
        return cls(shape, np.diag([*voxel_mm, 1.0])[[2, 1, 0, 3]], oriented=False)

    @property
    def voxel_mm(self) -> tuple[float, float, float]:
        """Voxel size along (slice, y, x)."""
        thickness, height, width = np.linalg.norm(self.affine[:3, :3], axis=0).tolist()
        return thickness, height, width

    def refined(self, factor: int) -> Self:
        """The same field of view with ``factor`` times as many voxels along y and x."""
        shrink = np.diag([1, 1 / factor, 1 / factor, 1])
        shrink[1:3, 3] = (1 / factor - 1) / 2
        slices, rows, columns = self.shape
        shape = slices, rows * factor, columns * factor
        return replace(self, shape=shape, affine=self.affine @ shrink)

    def is_same_grid(self, other: Self, *, within: float = SAME_PLACE_VOXELS) -> bool:
        """Whether each voxel lies where ``other`` has the voxel of the same index."""
        corners = np.array(list(product(*((-0.5, size - 0.5) for size in other.shape), [1.0]))).T
        moved = np.linalg.solve(self.affine, other.affine @ corners) - corners
        return self.shape == other.shape and bool(np.abs(moved).max() < within)

    @property
    def file_affine(self) -> np.ndarray:
        """The affine for arrays in the file's axis order."""
        return self.affine[:, [*np.argsort(self.file_axes), 3]]

    def to_file(self, array: np.ndarray) -> np.ndarray:
        """A view of ([frame,] slice, y, x) in the file's axis order, frames last."""
        frames = array.ndim - 3
        return array.transpose(*(np.argsort(self.file_axes) + frames), *range(frames))

    def upright(self, array: np.ndarray) -> np.ndarray:
        """A view of (..., slice, y, x) as radiologists see it."""
        swap, flips = self._upright
        return np.flip(array.swapaxes(-1, -2) if swap else array, flips)

    def from_upright(self, array: np.ndarray) -> np.ndarray:
        """The inverse of ``upright``."""
        swap, flips = self._upright
        flipped = np.flip(array, flips)
        return flipped.swapaxes(-1, -2) if swap else flipped

    def voxel_at_upright(self, index: Sequence[int]) -> tuple[int, ...] | None:
        """The (slice, y, x) of an index into an upright array, or ``None`` if it is outside."""
        along = [np.broadcast_to(axis, self.shape) for axis in np.indices(self.shape, sparse=True)]
        upright = [self.upright(axis) for axis in along]
        if not all(0 <= at < size for at, size in zip(index, upright[0].shape, strict=True)):
            return None
        return tuple(int(axis[tuple(index)]) for axis in upright)

    @property
    def upright_voxel_mm(self) -> tuple[float, float, float]:
        """Voxel size along the axes of an upright array."""
        thickness, height, width = self.voxel_mm
        return (thickness, width, height) if self._upright[0] else (thickness, height, width)

    @property
    def side_labels(self) -> tuple[str, str] | None:
        """The anatomical directions at the left and right of an upright image, if known."""
        if not self.oriented:
            return None
        if self._world_axes[0] == 0:
            return "A", "P"
        return ("L", "R") if self.sides_swapped else ("R", "L")

    @cached_property
    def _world_axes(self) -> tuple[int, ...]:
        """The world axis nearest to each of (slice, y, x)."""
        cosines = np.abs(self.affine[:3, :3]) / self.voxel_mm
        return max(permutations(range(3)), key=lambda axes: cosines[axes, (0, 1, 2)].sum())

    @cached_property
    def _upright(self) -> tuple[bool, tuple[int, ...]]:
        """Whether rows and columns swap, and which axes then flip."""
        if not self.oriented:
            return False, ()
        wanted = _UPRIGHT[self._world_axes[0]]
        flips = tuple(
            position - 3
            for position, (world, sign) in enumerate(wanted)
            if self.affine[world, self._world_axes.index(world)] * sign < 0
        )
        return self._world_axes[1] != wanted[1][0], flips
