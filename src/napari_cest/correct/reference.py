"""Judging the reference: whether frames were divided by one, and whether a given one fits them."""

import numpy as np
from scipy import ndimage

from napari_cest.correct.mask import signal_mask
from napari_cest.data.acquisition import ALWAYS_S0_PPM, REFERENCE_PPM, Protocol
from napari_cest.data.errors import Answer, Doubt
from napari_cest.data.series import CestSeries, some_voxels, spectra_at

_ISOLATED = 0.4  # a far offset is S0 only if the next nearer one is below this share of it
_LOWEST_FAR_Z = 0.85  # beyond REFERENCE_PPM, even in white matter
_HIGHEST_Z = 1.05
_EVEN = 0.1  # the spread between voxels of Z far from water; a coil's shading is larger
_DARK = 0.15
_SAME_GAIN = 0.1
_FEWEST_AIR_VOXELS = 100
_SAMPLE_VOXELS = 4000
_STRONGEST_UT, _LOWEST_MHZ = 3.0, 123.0  # taken where the power or the field is unknown
_MT_REACH_HZ = 16_000  # the wings of the semisolid's line fade over this


def far_frames(offsets_ppm: np.ndarray, *, surely: bool) -> list[int]:
    """Frames far enough off to be S0. Near 100 ppm, only those that stand apart from the rest."""
    distance = np.abs(offsets_ppm)
    far = distance >= ALWAYS_S0_PPM
    if not (far.any() or surely) and distance.max() >= REFERENCE_PPM:
        outermost = distance > 0.99 * distance.max()
        if distance[~outermost].max(initial=0) < _ISOLATED * distance.max():
            far = outermost
    return np.flatnonzero(far).tolist()


def is_of_order_one(frames: np.ndarray) -> bool:
    """Whether the frames could be Z values, allowing for a background of divided noise."""
    image = np.nan_to_num(frames[:: max(1, len(frames) // 8)], posinf=0, neginf=0).mean(axis=0)
    if not (image > 0).any():
        return False
    typical, high = np.percentile(image[image > 0], [75, 99])
    return bool(typical < 2 and 0.2 < high < 15)


def is_normalized(series: CestSeries) -> bool:
    """Whether the frames were divided by S0. Intensities that were scaled to 0..1 were not."""
    if not is_of_order_one(series.values):
        return False
    distance = np.abs(series.offsets_ppm)
    farthest = np.nan_to_num(series.values[distance.argmax()], posinf=0, neginf=0)
    body = signal_mask(farthest[None])
    if not body.any():
        return True
    low, level, high = np.percentile(farthest[body], [25, 50, 75])
    if distance.max() >= REFERENCE_PPM and level < _LOWEST_FAR_Z:
        return False
    # Dividing evens out the coil's shading, and makes air as bright as tissue or blanks it.
    air = np.abs(farthest[~body])
    has_dark_air = air.size > _FEWEST_AIR_VOXELS and 0 < np.median(air) < _DARK * level
    if has_dark_air and (high - low > 2 * _EVEN * level or level < 0.4):
        return False
    # Dividing all by the largest value leaves just that one at 1.
    is_scaled = np.nanmax(series.values) == 1 and np.count_nonzero(series.values == 1) <= 2
    return not (is_scaled and body.sum() > _FEWEST_AIR_VOXELS)


def check_s0(series: CestSeries, s0: np.ndarray, median_z: np.ndarray, gain: float) -> None:
    """Refuse a separate S0 that is flipped, or whose receiver gain is not that of the frames.

    ``median_z`` is each frame's typical Z, after dividing by ``s0``, which ``gain`` has scaled.
    """
    distance = np.abs(series.offsets_ppm)
    known = np.isfinite(median_z)
    unsaturated, reach_ppm = median_z[known & (distance >= ALWAYS_S0_PPM)], distance[known].max()
    top = np.sort(median_z[known])[-2:][0]  # the second highest, as one frame may be corrupt
    if _is_flipped(s0[-1], series.values[np.nanargmax(median_z)]):
        raise Doubt(
            "S0 is like the frames only when it is flipped. Give an S0 that was converted in the "
            "same way as they were (s0).",
            check="s0",
            anyway="Use S0 as it is",
        )
    answers = []
    if unsaturated.size:
        ratio = 1 / float(np.median(unsaturated))
        if abs(ratio - 1) < _HIGHEST_Z - 1:
            return
        cause = f"S0 is {ratio:.3g} times as bright as the series' own unsaturated frames"
        measured = float(f"{ratio * gain:.4g}")
        answers = [Answer(f"Divide S0 by {measured:g}", {"s0_gain": measured})]
    elif not _lowest_z(reach_ppm, series.protocol) <= top <= _HIGHEST_Z:
        cause = f"Divided by S0, the typical spectrum reaches {top:.3g} far from water"
    elif noise_ratio := _other_noise(series, s0):  # too rough a measure to correct by
        cause = "The air in S0 is noisier than in the frames"
        if noise_ratio < 1:
            cause = "Unless S0 has more averages, its air is too quiet beside that of the frames"
    else:
        return
    raise Doubt(
        f"{cause}, as if S0 had another receiver gain or scale. Give an S0 that was acquired "
        "like the frames (s0), or its gain over theirs (s0_gain).",
        *answers,
        check="s0",
        anyway="Use S0 as it is",
    )


def _is_flipped(s0: np.ndarray, frame: np.ndarray) -> bool:
    """Whether a mirror image of ``s0`` leaves under half as much of ``frame`` unexplained."""
    s0, frame = (np.nan_to_num(image, posinf=0, neginf=0).astype(float) for image in (s0, frame))
    if not (np.ptp(s0) and np.ptp(frame)):
        return False
    as_it_is, *mirrored = (
        1 - np.corrcoef(np.flip(s0, axes).ravel(), frame.ravel())[0, 1] ** 2
        for axes in ((), 0, 1, 2, (1, 2))
    )
    return s0.size > _FEWEST_AIR_VOXELS and min(mirrored) < as_it_is / 2 - 1e-3


def _lowest_z(offset_ppm: float, protocol: Protocol) -> float:
    """A bound that the strongest MT of any tissue leaves room for: about twice its saturation."""
    if offset_ppm < 3:
        return 0.0
    wings = np.exp(-((offset_ppm * (protocol.mhz or _LOWEST_MHZ) / _MT_REACH_HZ) ** 2))
    saturation = 0.8 * max(protocol.b1_ut or _STRONGEST_UT, 1) ** 2 * np.sqrt(10 / offset_ppm)
    return min(1 / (1 + saturation * wings), 0.92)  # relaxation and drift may take a little


def _other_noise(series: CestSeries, s0: np.ndarray) -> float | None:
    """The level of the air in S0 over that in the frames, if they differ: a gain scales it too."""
    body = signal_mask(s0[:1])
    air = ~ndimage.binary_dilation(body, np.ones((1, 5, 5))) & np.isfinite(s0[0]) & (s0[0] != 0)
    if air.sum() < _FEWEST_AIR_VOXELS or not body.any():
        return None

    def level(frames: np.ndarray, where: np.ndarray) -> np.ndarray:
        sample = spectra_at(frames, some_voxels(where, _SAMPLE_VOXELS))
        return np.median(np.abs(np.nan_to_num(sample)), axis=1).astype(float)

    noise, signal = level(series.values, air), level(series.values, body)
    if not noise.all() or not np.ptp(signal):
        return None
    # Air holds noise, and ghosts that grow with the signal.
    ghosts, floor = np.polyfit((signal / signal.max()) ** 2, noise**2, 1)
    expected = floor + max(ghosts, 0) * (np.median(level(s0, body)) / signal.max()) ** 2
    ratio = float(np.median(level(s0, air)) / np.sqrt(expected)) if expected > 0 else 1.0
    chance = 3.5 / np.sqrt(min(air.sum(), _SAMPLE_VOXELS))  # three standard errors of a median
    return ratio if abs(ratio - 1) > max(_SAME_GAIN, chance) else None
