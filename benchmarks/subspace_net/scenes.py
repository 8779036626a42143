"""Scans with a known truth, which share nothing with the network's training generator.

Regions are Voronoi cells, textures are sums of plane waves, and each voxel's spectrum solves
the Bloch–McConnell equations.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.data.geometry import Geometry
from napari_cest.data.series import CestSeries
from napari_cest.physics.tissue import Pool
from napari_cest.simulate.acquisition import KURMI_ACQUISITION, Acquisition
from napari_cest.simulate.noise import KURMI_NOISE, Noise, add_rician_noise
from napari_cest.simulate.tissues import RAT_BRAIN, rat_brain

TEXTURE = 0.1  # SD of each property inside a region, as a share of its range
LESION_WIDTH = 8
AMIDE_RISE = 0.0007
CASES = (  # tesla, µT, offsets, ± ppm, noise, region width in voxels
    (3.0, 2.0, 30, 6, 0.01, 20),
    (3.0, 0.8, 45, 5, 0.02, 5),
    (3.0, 1.2, 60, 6, 0.04, 10),
    (4.7, 1.0, 90, 8, 0.03, 3),
    (4.7, 0.6, 51, 5, 0.01, 8),
    (7.0, 0.9, 56, 6, 0.02, 14),
    (7.0, 2.0, 41, 8, 0.03, 6),
    (9.4, 1.0, 75, 6, 0.04, 20),
    (9.4, 0.7, 33, 5, 0.02, 10),
)


@dataclass(frozen=True, eq=False)
class Scene:
    """Tissue properties and proton density for each voxel of ``mask``."""

    mask: np.ndarray
    properties: dict
    density: np.ndarray

    def spectra(self, acquisition, *, amide=0.0, agent=0.0):
        """Z (offset, voxel) with more ``amide``, or an ``agent`` at 4.2 and 5.5 ppm."""
        tissue = rat_brain(
            **self.properties | {"amide_fraction": self.properties["amide_fraction"] + amide}
        )
        if np.any(agent):
            pools = (Pool(4.2, agent, 300.0, 0.02), Pool(5.5, agent / 2, 600.0, 0.02))
            tissue = replace(tissue, solutes=tissue.solutes + pools)
        return acquisition.z_spectra(tissue).astype(np.float32)

    def series(self, spectra, acquisition, s0=None):
        empty = CestSeries(
            np.empty((len(spectra), *self.mask.shape), np.float32),
            acquisition.offsets_ppm,
            Geometry(self.mask.shape, np.eye(4)),
            acquisition.protocol,
            self.mask,
            normalized=True,
        )
        s0 = None if s0 is None else empty.unmask(s0[None])
        return empty.replace(values=empty.unmask(spectra), s0=s0)


def draw_scene(rng, region_width, *, size=64, slices=1):
    """An oval of textured regions about ``region_width`` voxels wide, with B0 within ±0.3 ppm."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    mask = np.array([np.hypot(y / 0.44, x / 0.48) < size] * slices)
    points = np.argwhere(mask) * [3, 1, 1]  # slices are three voxels thick

    def waves(shortest, longest):
        directions = rng.normal(size=(3, 12))
        directions *= 2 * np.pi / np.hypot(*directions[1:]) / rng.uniform(shortest, longest, 12)
        directions[0] = directions[1] * rng.normal(size=12)
        return np.sin(points @ directions + rng.uniform(0, 2 * np.pi, 12)).sum(axis=1) / np.sqrt(6)

    count = round(size**2 / region_width**2 * max(1, 3 * slices / region_width))
    centres = rng.uniform(0, [3 * slices - 3, size, size], (count, 3))
    bend = 0.1 * region_width * np.stack([waves(region_width, 3 * region_width) for _ in "zyx"], 1)
    region = KDTree(centres).query(points + bend)[1]
    properties = {}
    for name, (_, low, high) in RAT_BRAIN.items():
        level = rng.uniform(size=count)[region] + TEXTURE * waves(4, 24)
        properties[name] = low + (high - low) * level.clip(-0.1, 1.1)
    shim = waves(size, 3 * size)
    properties["b0_ppm"] = np.interp(shim, [shim.min(), shim.max()], [-0.3, 0.3])
    density = rng.uniform(0.75, 1.25, count)[region] * np.exp(0.03 * waves(4, 24))
    return Scene(mask, properties, density * np.exp(0.15 * waves(2 * size, 4 * size)))


def protocol_cases(seed, *, noisy_s0, slices=1, every=1):
    """(label, noisy series, true spectra) for each of ``CASES``.

    With ``noisy_s0`` the Rician noise falls on raw frames and on the one S0 that divides them.
    Otherwise it falls on the Z-spectra, as in the papers.
    """
    for index, (tesla, b1_ut, count, span_ppm, noise, width) in list(enumerate(CASES))[::every]:
        rng = np.random.default_rng([seed, index])
        offsets_ppm = np.linspace(-span_ppm, span_ppm, count)
        acquisition = Acquisition(offsets_ppm, tesla * MHZ_PER_TESLA, b1_ut, 3.0)
        scene = draw_scene(rng, width, slices=slices)
        truth = scene.spectra(acquisition)
        if noisy_s0:
            density = scene.density / np.median(scene.density)
            s0 = add_rician_noise(density, noise, rng=rng)
            noisy = add_rician_noise(truth * density, noise, rng=rng) / s0
        else:
            s0, noisy = None, Noise(noise).add(truth, rng=rng)
        label = f"{tesla:g} T, {count} offsets, noise {noise}, width {width}"
        yield label, scene.series(noisy, acquisition, s0), truth


def lesion_cases(seed, count, **change):
    """(series without, series with, true difference, lesion, truth without) at Kurmi's protocol.

    Both series have the same noise. ``change`` is what ``Scene.spectra`` adds in the lesion.
    """
    for index in range(count):
        rng = np.random.default_rng([seed, 100 + index])
        scene = draw_scene(rng, (20, 10, 5, 14)[index % 4])
        centre = rng.uniform(18, 46, 2).round() + 0.5
        lesion = np.hypot(*(np.argwhere(scene.mask)[:, 1:] - centre).T) < LESION_WIDTH / 2
        plain = scene.spectra(KURMI_ACQUISITION)
        marked = scene.spectra(KURMI_ACQUISITION, **{k: v * lesion for k, v in change.items()})
        pair = [
            KURMI_NOISE.add(z, rng=np.random.default_rng([seed, 200 + index]))
            for z in (plain, marked)
        ]
        without, with_lesion = (scene.series(z, KURMI_ACQUISITION) for z in pair)
        yield without, with_lesion, marked - plain, lesion, plain
