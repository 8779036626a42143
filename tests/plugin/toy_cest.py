"""Another package's method and denoiser. It imports only public names."""

from dataclasses import dataclass, replace

import numpy as np

import napari_cest as nc


class ToyOptions(nc.Options):
    ppm: float = nc.option(3.5, "Dip at", "Its offset.", unit="ppm", ge=2, le=5)
    notes: str | None = nc.option(None, "Notes", "A file that it never reads.", file="text")


@dataclass
class Triangle:
    """A level, less a triangular dip 2 ppm wide."""

    ppm: float
    level: np.ndarray
    depth: np.ndarray

    def split(self, offsets_ppm, voxels):
        shape = np.maximum(1 - np.abs(np.asarray(offsets_ppm) - self.ppm), 0)
        return {"dip": shape[:, None] * self.depth[voxels]}

    def predict(self, offsets_ppm, voxels):
        return self.level[voxels] - self.split(offsets_ppm, voxels)["dip"]


def dip(data, options, progress):
    z = data.z
    nearest = [np.abs(z.offsets_ppm - options.ppm - step).argmin() for step in (-1, 0, 1)]
    left, middle, right = z.spectra()[nearest]
    level = (left + right) / 2
    depth = level - middle
    sign = z.unmask(np.where(depth > 0, 1, 2), fill=0)
    maps = {
        "toy_depth": nc.Map(z.unmask(100 * depth), "Toy depth", "%", "level − Z", main=True),
        "toy_level": nc.Map(z.unmask(level), "Toy level", "", "flanks' mean", role="parameter"),
        "toy_sign": nc.Map(sign, "Toy sign", "", "", role="flag", classes=("dip", "bump")),
    }
    return nc.MethodResult(maps, Triangle(options.ppm, level, depth))


def shrink(spectra, options, progress):
    mean = spectra.values.mean(axis=1, keepdims=True)
    return nc.Estimate(0.9 * spectra.values + 0.1 * mean, 0.01, "shrunk")


TOY = nc.Method("toy", "Toy dip", dip, ToyOptions, "Toy 2020", "A dip was read at {ppm:g} ppm.")
IMPOSTOR = replace(TOY, name="mtrasym")
SHRINK = nc.Denoiser("shrink", "Shrinkage", shrink, nc.Options, "", quick=True)
