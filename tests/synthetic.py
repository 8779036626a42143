"""Small scans with a known answer, written without the package's own models."""

import nibabel
import numpy as np

import napari_cest as nc
from napari_cest.io.door import Door

OFFSETS = np.r_[-10:-6:1.25, -5:5.1:0.125, 6.25:10.1:1.25]
# Amplitude, centre and width.
POOLS = {
    "water": (0.8, 0.0, 1.4),
    "amide": (0.05, 3.5, 1.0),
    "guanidine": (0.03, 2.0, 1.2),
    "noe16": (0.02, -1.6, 0.8),
    "noe": (0.08, -3.5, 3.0),
    "mt": (0.12, -1.0, 30.0),
}


def line(x, amplitude, centre, width):
    return amplitude / (1 + 4 * ((np.asarray(x) - centre) / width) ** 2)


def spectrum(x, **pools):
    return 1 - sum(line(x, *pool) for pool in (POOLS | pools).values())


def series(offsets, values, *, shape=(1, 4, 5), mhz=200.0, **fields):
    """``values`` is one spectrum for every voxel, or (offset, voxel)."""
    values = np.asarray(values, np.float32)
    if values.ndim == 2:
        shape = (1, 1, values.shape[1])
    grid = np.broadcast_to(values.reshape(len(values), 1, 1, -1), (len(values), *shape)).copy()
    fields.setdefault("protocol", nc.Protocol(mhz))
    return nc.CestSeries(grid, np.asarray(offsets, float), nc.Geometry.unoriented(shape), **fields)


def z_series(offsets, values, **fields):
    raw = series(offsets, values, **fields)
    return raw.replace(mask=np.ones(raw.geometry.shape, bool), normalized=True)


def save(path, values, affine=None):
    """``values`` in the file's order, (x, y, slice[, frame])."""
    affine = np.diag([-0.5, 0.5, 2, 1]) if affine is None else affine
    nibabel.Nifti1Image(np.asarray(values, np.float32), affine).to_filename(path)
    return path


def save_scan(path, z, shape=(8, 6, 1), affine=None):
    """Raw frames, with the same ``z`` in every voxel."""
    return save(path, np.full((*shape, 1), 500.0) * z, affine)


def placed(source, geometry, role="anatomy", **options):
    """The first frame of an image, on a grid."""
    door = Door(geometry, **options)
    scan = door.read(role, source)
    return door.bring(scan.frames[0], scan.geometry, source)


def read(path):
    return nibabel.load(path).get_fdata()


def series_of(values, mask=None):
    """Z-spectra from (offset, slice, y, x), at even offsets."""
    mask = np.ones(values.shape[1:], bool) if mask is None else mask
    offsets, grid = np.linspace(-5, 5, len(values)), nc.Geometry.unoriented(mask.shape)
    return nc.CestSeries(values.astype(np.float32), offsets, grid, mask=mask, normalized=True)


def contents(folder, *, hidden=True):
    files = {f.relative_to(folder).as_posix(): f for f in folder.rglob("*") if f.is_file()}
    return {name: f.read_bytes() for name, f in files.items() if hidden or name[0] != "."}
