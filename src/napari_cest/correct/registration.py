"""Rigid registration of images whose contrast differs, with the standard error of each result.

A frame is modelled as the moved reference times a smooth gain, plus a smooth offset. That covers
saturation, and the dark bands that B0 draws near water. Gauss–Newton steps fit the motion.

A pose is six numbers: a shift in mm along (slice, y, x), then a rotation vector in radians
about those axes. It says where the reference's tissue has gone.
"""

from itertools import combinations_with_replacement

import numpy as np
from scipy.ndimage import affine_transform
from scipy.spatial.transform import Rotation

from napari_cest.correct.sampling import blurred, sample

IN_PLANE = [1, 2, 3]
ALL_AXES = [0, 1, 2, 3, 4, 5]

_MAX_POINTS = 5000
_MIN_POINTS = 100
_MAX_STEPS = 15
_CONVERGED_VOXELS = 0.003  # per voxel of blur
_OUTLIER_SDS = 4.0
_SD_PER_MEDIAN = 1.48  # of the sizes of Gaussian noise
_PATCHES = 40  # misfit is taken to be shared within a patch, and independent between them


class RigidSpace:
    """The poses of an object on a grid. ``free`` indexes the numbers of a pose that may vary."""

    def __init__(self, body: np.ndarray, voxel_mm: tuple[float, ...], free: list[int]) -> None:
        self.free = free
        self.voxel_mm = np.array(voxel_mm)
        points_mm = np.argwhere(body) * self.voxel_mm
        self.centre_mm = points_mm.mean(axis=0)
        some_mm = points_mm[:: 1 + len(points_mm) // _MAX_POINTS]
        self.voxels_per_unit = np.sqrt((self.velocities(some_mm) ** 2).sum(axis=2).mean(axis=1))
        """How far each number of a pose moves the object, as an RMS in voxels."""

    def velocities(self, points_mm: np.ndarray) -> np.ndarray:
        """(6, point, axis): how each number of a pose moves each point, in voxels."""
        axes = np.eye(3)[:, None]
        turns = np.cross(axes, points_mm - self.centre_mm)
        return np.concatenate([np.broadcast_to(axes, turns.shape), turns]) / self.voxel_mm

    def voxel_map(self, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The matrix and offset that take a voxel of the reference to where its tissue is."""
        turn = Rotation.from_rotvec(pose[3:]).as_matrix()
        offset_mm = self.centre_mm + pose[:3] - turn @ self.centre_mm
        return turn * self.voxel_mm / self.voxel_mm[:, None], offset_mm / self.voxel_mm

    def undo(self, image: np.ndarray, pose: np.ndarray, *, order: int) -> np.ndarray:
        """Move ``image`` back from ``pose``, repeating its border."""
        matrix, offset = self.voxel_map(pose)
        if self.free == ALL_AXES:
            return affine_transform(image, matrix, offset, order=order, mode="nearest")
        in_plane = matrix[1:, 1:], offset[1:]
        return np.stack(
            [affine_transform(s, *in_plane, order=order, mode="nearest") for s in image]
        )

    def blur(self, image: np.ndarray, voxels: float) -> np.ndarray:
        """A Gaussian blur, equally wide in mm along the axes of motion."""
        sigma = voxels * self.voxel_mm[1:].mean() / self.voxel_mm
        sigma[0] = max(sigma[0], 0.6) if self.free == ALL_AXES else 0
        return blurred(image, sigma)


def relative_to(poses: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """(frame, 6) poses as seen from the pose ``origin``."""
    turns = Rotation.from_rotvec(poses[:, 3:]) * Rotation.from_rotvec(origin[3:]).inv()
    return np.hstack([poses[:, :3] - turns.apply(origin[:3]), turns.as_rotvec()])


class Target:
    """A reference at one blur, reduced to the ``usable`` points where it has most structure.

    ``degree`` is that of the polynomials for gain and offset.
    """

    def __init__(
        self, reference: np.ndarray, usable: np.ndarray, space: RigidSpace, blur: float, degree: int
    ) -> None:
        self.space, self.blur = space, blur
        image = space.blur(reference / (np.abs(reference).max() or 1), blur)
        slopes = np.array(
            [np.gradient(image, axis=a) if n > 1 else 0 * image for a, n in enumerate(image.shape)]
        )
        # The blur includes the flat ground on both sides of an edge, which pins gain and offset.
        structure = space.blur((slopes[1:] ** 2).sum(axis=0), 1.5)[usable]
        count = max(len(structure) // 2, 4 * _MIN_POINTS)
        points = np.argwhere(usable)[np.argsort(structure)[-count:]]
        points = np.random.default_rng(0).permutation(points)[:_MAX_POINTS]
        self.points = points.astype(float)
        self.too_small = len(self.points) < _MIN_POINTS
        if self.too_small:
            return
        at = tuple(points.T)
        scale = np.abs(image[at]).max() or 1.0
        velocities = space.velocities(self.points * space.voxel_mm)[space.free]
        self.unit = 1 / space.voxels_per_unit[space.free]
        self.slopes = np.einsum("kpa,ap->pk", velocities, slopes[:, *at]) * self.unit / scale

        # The contrast is linear in its coefficients: polynomials times the reference, and alone.
        extent = np.ptp(self.points, axis=0) + 1
        position = (self.points - self.points.min(axis=0) + 0.5) / extent
        axes = [np.ones(len(position)), *(2 * position.T[extent > 1] - 1)]
        terms = combinations_with_replacement(axes, degree)
        self.polynomials = np.array([np.prod(term, axis=0) for term in terms]).T
        self.contrast = np.hstack([self.polynomials * image[at][:, None] / scale, self.polynomials])

        spanned = slice(None) if space.free == ALL_AXES else slice(1, None)
        across = round(_PATCHES ** (1 / len(extent[spanned]))) + 1
        cells = (position[:, spanned] * across).astype(int)
        self.patches = np.ravel_multi_index(tuple(cells.T), [across] * cells.shape[1], order="F")

        # The points half a voxel ahead and then behind, for each free number in turn
        halves = [half * direction for direction in np.eye(len(space.free)) for half in (0.5, -0.5)]
        nudges = [space.voxel_map(self._stepped(np.zeros(6), half)) for half in halves]
        self.nudged = np.vstack([self.points @ matrix.T + offset for matrix, offset in nudges])

    def register(self, frame: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The pose of ``frame``, and the standard errors of its free numbers in voxels."""
        failed = start, np.full(len(self.space.free), np.inf)
        if self.too_small or np.ptp(frame) == 0:
            return failed
        image = self.space.blur(frame / np.abs(frame).max(), self.blur)
        pose, trust = start, np.ones(len(self.points))
        for _ in range(_MAX_STEPS):
            values, seen = sample(image, self.points, *self.space.voxel_map(pose))
            if seen.sum() < _MIN_POINTS:
                return failed
            # Fit the contrast, and then the motion to what no change of contrast could explain.
            weights = (trust * seen)[:, None]
            weighted = self.contrast * weights
            regress = np.linalg.pinv(weighted.T @ self.contrast, 1e-10, hermitian=True)
            coefficients = regress @ (values @ weighted)
            residual = values - self.contrast @ coefficients
            gain = self.polynomials @ coefficients[: self.polynomials.shape[1]]
            jacobian = gain[:, None] * self.slopes
            jacobian -= self.contrast @ (regress @ (weighted.T @ jacobian))
            pull = jacobian * weights
            step = -np.linalg.lstsq(pull.T @ jacobian, residual @ pull, rcond=1e-8)[0]
            longest = np.abs(step).max()
            overshoot = max(1, longest / (2 * self.blur))  # slopes hold only as far as the blur
            pose = self._stepped(pose, step / overshoot)
            if longest < _CONVERGED_VOXELS * self.blur**2:
                break
            spread = _SD_PER_MEDIAN * np.median(np.abs(residual[seen])) + 0.01 * values.std() + 1e-9
            trust = 1 / (1 + (residual / (_OUTLIER_SDS * spread)) ** 2)  # Cauchy weights
        return pose, self._standard_errors(image, pose, pull, residual) + np.abs(step)

    def _standard_errors(
        self, image: np.ndarray, pose: np.ndarray, pull: np.ndarray, residual: np.ndarray
    ) -> np.ndarray:
        """A sandwich estimate, so a wrong contrast counts as well as noise.

        Its slope comes from the frame, as the reference's own noise would pass for structure.
        """
        nudged = sample(image, self.nudged, *self.space.voxel_map(pose))[0].reshape(-1, len(pull))
        slope = ((nudged[::2] - nudged[1::2]) @ pull).T
        scores = np.array([np.bincount(self.patches, part * residual) for part in pull.T])
        errors = np.linalg.norm(np.linalg.pinv(slope, 1e-8) @ scores, axis=1)
        responds = slope.diagonal() > 1e-6 * max(slope.max(), 1e-3)
        return np.where(responds, errors, np.inf)

    def _stepped(self, pose: np.ndarray, step_voxels: np.ndarray) -> np.ndarray:
        back = np.zeros(6)
        back[self.space.free] = -step_voxels * self.unit
        return relative_to(pose[None], back)[0]
