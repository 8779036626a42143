"""A coronal rat brain with a tumour, as smooth shapes that can be drawn on any grid."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from napari_cest.data.geometry import Geometry
from napari_cest.physics.tissue import Tissue
from napari_cest.simulate.tissues import RAT_MHZ, rat_brain

_FIELD_OF_VIEW_MM = 19.2
_SLAB_MM = 11.0

_COLUMNS = ("t1_s", "t2_s", "amide_fraction", "amine_fraction", "guanidine_fraction")
_COLUMNS_BELOW_WATER = ("noe16_fraction", "noe_fraction", "mt_fraction")
# T1 and T2 in s, pool fractions in percent, proton density.
_TISSUES = {
    "grey": (1.70, 0.078, 0.100, 0.30, 0.030, 0.25, 1.00, 7.0, 0.85),
    "cortex": (1.80, 0.088, 0.105, 0.34, 0.034, 0.22, 0.92, 6.4, 0.88),
    "striatum": (1.62, 0.074, 0.095, 0.27, 0.026, 0.30, 1.08, 7.6, 0.85),
    "white": (1.40, 0.060, 0.080, 0.20, 0.020, 0.35, 1.35, 9.8, 0.72),
    "ventricle": (2.90, 0.170, 0.030, 0.08, 0.008, 0.06, 0.25, 1.5, 1.00),
    "rim": (2.00, 0.105, 0.180, 0.30, 0.028, 0.16, 0.72, 5.0, 0.92),
    "core": (2.20, 0.125, 0.150, 0.24, 0.020, 0.12, 0.60, 4.2, 0.95),
}
_TABLE = np.array(list(_TISSUES.values())).T

TISSUE_NAMES = tuple(_TISSUES)
PROTON_DENSITY = _TABLE[-1]


def rat_tissues(mhz: float = RAT_MHZ) -> Tissue:
    """The tissues of ``TISSUE_NAMES`` as one batch, each with its water dip at 0 ppm."""
    values = (*_TABLE[:2], *_TABLE[2:-1] / 100)
    tissues = rat_brain(**dict(zip(_COLUMNS + _COLUMNS_BELOW_WATER, values, strict=True)))
    return replace(tissues, b0_ppm=-tissues.exchange_shift_ppm(mhz))


def coronal_grid(size: int, slices: int) -> Geometry:
    """A centred grid whose slices run backwards, rows downwards and columns leftwards."""
    pixel_mm, thickness_mm = _FIELD_OF_VIEW_MM / size, min(1.0, _SLAB_MM / slices)
    affine = np.eye(4)
    affine[:3, :3] = [[0, 0, -pixel_mm], [-thickness_mm, 0, 0], [0, -pixel_mm, 0]]
    affine[:3, 3] = -affine[:3, :3] @ (np.array([slices, size, size]) - 1) / 2
    return Geometry((slices, size, size), affine)


def centred_mm(geometry: Geometry) -> tuple[np.ndarray, ...]:
    """Broadcastable (slice, y, x) coordinates about the centre of the grid."""
    axes = zip(geometry.shape, geometry.voxel_mm, strict=True)
    return np.ix_(*(((np.arange(n) - (n - 1) / 2) * mm).astype(np.float32) for n, mm in axes))


def draw_brain(geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
    """How much of each voxel is brain, and each tissue's share of that, (tissue, slice, y, x)."""
    depth, down, left = centred_mm(geometry)
    edge_mm = max(geometry.voxel_mm[2] / 5, 0.03)
    taper = np.sqrt(1 - (depth / 8.5) ** 2)
    y, side = down / taper, np.abs(left) / taper

    def ellipse(across: np.ndarray, along: np.ndarray, width: float, height: float) -> np.ndarray:
        """Roughly the distance inside its outline, in mm."""
        return (1 - np.sqrt((across / width) ** 2 + (along / height) ** 2)) * min(width, height)

    def soft(inside_mm: np.ndarray, blur: float = 1.0) -> np.ndarray:
        return expit(inside_mm / (edge_mm * blur))

    fissure = np.exp(-side / 0.55) * (y < 0)
    outline = np.maximum(
        ellipse(side - 1.9, y + 0.1 - 0.25 * fissure, 5.8, 5.0), ellipse(side, y - 3.2, 3.6, 2.2)
    )
    under_cortex = ellipse(side - 1.9, y - 0.65 - 0.4 * fissure, 3.9, 3.4)
    callosum_mm = 0.36 - 0.035 * side - 0.06 * np.maximum(y, 0)
    lobes = 0.10 * np.sin(2.3 * left + 1.0) * np.cos(1.9 * down + depth)
    tumour = 2.0 * (1 - np.sqrt(((left + 3.7) ** 2 + (down - 0.1) ** 2 + depth**2 / 3) / 4)) + lobes
    layers = (
        ("cortex", soft(-under_cortex) * soft(3.6 - y, 6)),
        ("striatum", soft(ellipse(side - 3.3, y - 0.5, 1.9, 2.3), 2)),
        ("white", soft(callosum_mm - np.abs(under_cortex)) * soft(2.6 - y, 3)),
        ("white", soft(ellipse(side - 1.7, y - 2.9, 0.55, 0.33))),
        ("ventricle", soft(ellipse(side - 1.05 - 0.13 * (y - 0.4) ** 2, y + 0.4, 0.36, 1.45))),
        ("ventricle", soft(ellipse(side, y - 3.6, 0.17, 0.8))),
        ("rim", soft(tumour)),
        ("core", soft(tumour - 0.75 + lobes, 2)),
        ("white", 0.1 * _texture(depth, down, left, seed=1)),
        ("cortex", 0.1 * _texture(depth, down, left, seed=2)),
    )
    shares = np.zeros((len(TISSUE_NAMES), *geometry.shape), np.float32)
    shares[0] = 1
    for name, cover in layers:
        shares *= 1 - cover
        shares[TISSUE_NAMES.index(name)] += cover
    return soft(outline), shares


def _texture(depth: np.ndarray, down: np.ndarray, left: np.ndarray, *, seed: int) -> np.ndarray:
    """Mottling between 0 and 1 that is the same on every grid."""
    waves = np.random.default_rng(seed).normal(0, 2.5, (16, 4)).tolist()
    total = sum(np.sin(a * depth / 2 + b * down + c * left + phase) for a, b, c, phase in waves)
    return expit(total / 2.5)
