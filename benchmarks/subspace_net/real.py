"""Cases made from public real scans."""

import numpy as np

from napari_cest.correct.normalize import normalize
from napari_cest.denoisers.registry import denoise
from napari_cest.io.load import load
from napari_cest.simulate.noise import add_rician_noise

SCANS = {  # for the final figures, for tuning, and the frequency in MHz
    "rat stroke": ("rat-stroke-7t/z_2.nii.gz", "rat-stroke-7t/z_0.nii.gz", 300.0),
    "rat muscle": ("rat-muscle-4p7t/als1_z.nii.gz", "rat-muscle-4p7t/control1_z.nii.gz", 200.0),
    "human brain": ("human-brain-7t/saturated.nii.gz", None, 297.1831),
    "in vivo NIfTI": (None, "nifti-invivo/CEST.nii", None),
    "mouse tumour": ("bruker-mouse-tumour/4", None, None),
    "mouse EPI": ("epi-3t/MouseEPI.mat", None, None),
    "tubes EPI": (None, "epi-3t/PhantomEPI.mat", None),
    "tubes": ("tubes-3t/cest_1p0uT.nii.gz", "tubes-3t/cest_0p5uT.nii.gz", 127.66),
    "Siemens tubes": ("siemens-phantom/aptw", None, None),
}
ANATOMY = ("rat stroke", "rat muscle", "human brain", "in vivo NIfTI")
_REPEATS, _FRAMES_PER_REPEAT = 4, 44


def scan_names(*, tuning):
    return [name for name, sources in SCANS.items() if sources[tuning]]


def real_scans(data, *, tuning):
    """(name, Z-spectra). Scans that tuning may see are left out of the final figures."""
    for name in scan_names(tuning=tuning):
        *sources, mhz = SCANS[name]
        s0 = data / "human-brain-7t/s0.nii.gz" if name == "human brain" else None
        yield name, normalize(load(data / sources[tuning], mhz=mhz, s0=s0))


def anatomy_cases(data, seed, *, tuning, reference):
    """(name, noisy series, truth): scans denoised by ``reference``, with Rician noise added."""
    rng = np.random.default_rng(seed)
    for name, series in real_scans(data, tuning=tuning):
        if name in ANATOMY:
            clean = denoise(series, reference).replace(s0=None)
            for sd in (0.02, 0.03, 0.04):
                noisy = clean.replace(values=add_rician_noise(clean.values, sd, rng=rng))
                yield name, noisy, clean.spectra()


def repeat_cases(data):
    """(one repeat of the mouse tumour scan, the mean of the other three), in one mask."""
    folder = data / "bruker-mouse-tumour/4"
    mask = normalize(load(folder)).mask
    starts = range(0, _REPEATS * _FRAMES_PER_REPEAT, _FRAMES_PER_REPEAT)
    repeats = [
        normalize(load(folder, mask=mask, frames=f"{start + 1}-{start + _FRAMES_PER_REPEAT}"))
        for start in starts
    ]
    shared = np.all([repeat.mask for repeat in repeats], axis=0)  # each loses its darkest voxels
    repeats = [repeat.replace(mask=shared) for repeat in repeats]
    for repeat in repeats:
        yield repeat, np.mean([other.spectra() for other in repeats if other is not repeat], axis=0)


def region_shift(series, denoised, noise_sd):
    """The largest move of a region's mean spectrum, as a share of 0.003 + 2 standard errors.

    The regions are the mask and its quadrants. Offsets count where Z exceeds 5 noise SDs.
    """
    y, x = np.argwhere(series.mask)[:, 1:].T
    quadrant = 2 * (y > np.median(y)) + (x > np.median(x))
    raw, moved = series.spectra(), denoised.spectra() - series.spectra()
    shares = []
    for region in [quadrant >= 0, *(quadrant == index for index in range(4))]:
        limit = 0.003 + 2 * np.nanstd(raw[:, region], axis=1) / np.sqrt(region.sum())
        counts = np.nanmean(raw[:, region], axis=1) > 5 * noise_sd
        shares.append((abs(np.nanmean(moved[:, region], axis=1)) / limit)[counts].max(initial=0))
    return max(shares)
