"""From options to a simulated scan on disk, with its truth."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.correct.reference import far_frames
from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.data.errors import CestError
from napari_cest.data.geometry import Geometry
from napari_cest.data.progress import Progress, no_progress
from napari_cest.data.series import CestSeries
from napari_cest.io.folder_export import replacing_results
from napari_cest.io.nifti_export import write_nifti
from napari_cest.io.offsets.read import read_offsets
from napari_cest.io.offsets.units import to_ppm
from napari_cest.physics.pulses import CONTINUOUS, PulseTrain
from napari_cest.pipeline.simulation_options import SimulationOptions
from napari_cest.simulate import paper_phantoms
from napari_cest.simulate.acquisition import KURMI_ACQUISITION, RADKE_ACQUISITION, Acquisition
from napari_cest.simulate.noise import KURMI_NOISE, RADKE_NOISE, Noise
from napari_cest.simulate.phantom import Phantom
from napari_cest.simulate.phantoms import TumourPhantom, tumour_phantom

_RAT_BRAINS = ("tumour", "amide-levels")
_PHANTOMS: dict[str, Callable[..., Phantom]] = {
    "tumour": tumour_phantom,
    "amide-levels": paper_phantoms.amide_phantom,
    "shapes": paper_phantoms.shapes_phantom,
    "head": partial(paper_phantoms.body_phantom, "head"),
    "abdomen": partial(paper_phantoms.body_phantom, "abdomen"),
    "tubes": paper_phantoms.tubes_phantom,
}


def make_phantom(options: SimulationOptions, *, progress: Progress = no_progress) -> Phantom:
    """The phantom that ``options`` describe."""
    return _PHANTOMS[options.phantom](
        **_layout(options),
        acquisition=_acquisition(options),
        noise=_noise(options),
        seed=options.seed,
        progress=progress,
    )


def write_simulation(
    options: SimulationOptions,
    folder: str | Path,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Path:
    """Write a phantom and its truth to ``folder``, and return the path of the noisy scan.

    An earlier simulation there is replaced, unless one of its files has been changed and
    ``overwrite`` is off.
    """
    folder = Path(folder).expanduser()
    phantom = make_phantom(options, progress=lambda fraction: progress(0.7 * fraction))
    images = _images(phantom)
    with replacing_results(folder, kind="simulation", overwrite=overwrite) as staging:
        label = {"simulated": True, "description": phantom.cest.notes[0].text}
        for done, (name, (array, geometry, sidecar)) in enumerate(images.items(), start=1):
            write_nifti(staging / f"{name}.nii.gz", array, geometry, sidecar=label | sidecar)
            progress(0.7 + 0.3 * done / len(images))
        record = json.dumps(label | {"options": options.model_dump()}, indent=2)
        (staging / "simulation.json").write_text(record + "\n", encoding="utf-8")
    return folder / "cest.nii.gz"


def _layout(options: SimulationOptions) -> dict[str, Any]:
    layout: dict[str, Any] = {"size": options.size} if options.size else {}
    if options.phantom != "amide-levels":
        if options.amide_percent is not None:
            raise CestError(
                f"The {options.phantom} phantom has no amide level to set. "
                "Leave amide_percent empty, or choose amide-levels."
            )
        return layout | {"slices": options.slices or 1}
    if options.amide_percent is not None:
        return layout | {"amide_fractions": [options.amide_percent / 100] * (options.slices or 1)}
    if options.slices not in (None, len(paper_phantoms.AMIDE_FRACTIONS)):
        raise CestError(
            "The amide-levels phantom has a slice for each of its eight levels. "
            "Leave slices empty, or choose one level with amide_percent."
        )
    return layout


def _acquisition(options: SimulationOptions) -> Acquisition:
    own = KURMI_ACQUISITION if options.phantom in _RAT_BRAINS else RADKE_ACQUISITION
    mhz = options.field_t * MHZ_PER_TESLA if options.field_t else own.mhz
    offsets_ppm = own.offsets_ppm
    if options.offsets.strip():
        offsets_ppm, _ = to_ppm(read_offsets(options.offsets), unit=None, mhz=mhz)
        if far_frames(offsets_ppm, surely=True):
            raise CestError(
                f"A frame {abs(offsets_ppm).max():g} ppm from water is an S0 frame, and the "
                "phantom adds its own. Leave it out."
            )
    b1_ut, tsat_s = options.b1_ut or own.b1_ut, options.tsat_s or own.tsat_s
    return Acquisition(offsets_ppm, mhz, b1_ut, tsat_s, _pulses(options, own.pulses))


def _pulses(options: SimulationOptions, own: PulseTrain) -> PulseTrain:
    shape = options.pulse_shape
    if shape == "continuous" or (shape == "auto" and own.continuous):
        if options.pulse_count not in (None, 1) or options.duty_cycle not in (None, 1):
            raise CestError(
                "Continuous saturation has no pulse count or duty cycle. "
                "Leave them empty, or choose a pulse_shape such as gaussian."
            )
        return CONTINUOUS
    train = RADKE_ACQUISITION.pulses
    count = options.pulse_count or train.count
    if count == 1 and options.duty_cycle not in (None, 1):
        raise CestError("One pulse has no pause. Leave duty_cycle empty, or give more pulses.")
    duty_cycle = 1.0 if count == 1 else options.duty_cycle or train.duty_cycle
    return replace(
        train, count=count, duty_cycle=duty_cycle, shape=own.shape if shape == "auto" else shape
    )


def _noise(options: SimulationOptions) -> Noise:
    own = KURMI_NOISE if options.phantom in _RAT_BRAINS else RADKE_NOISE
    model = options.noise_model
    kurmi = model == "kurmi" or (model == "auto" and options.phantom == "amide-levels")
    rician_sd = own.rician_sd if options.noise is None else options.noise
    return Noise(rician_sd, KURMI_NOISE.gaussian_sd if kurmi else 0.0)


def _images(phantom: Phantom) -> dict[str, tuple[np.ndarray, Geometry, dict[str, Any]]]:
    """Each file's array, grid and sidecar."""
    grid = phantom.cest.geometry

    def series(scan: CestSeries) -> tuple[np.ndarray, Geometry, dict[str, Any]]:
        return scan.values, grid, asdict(scan.protocol) | {"offsets_ppm": scan.offsets_ppm}

    images = {
        "cest": series(phantom.cest),
        "truth_z": series(phantom.truth),
        "mask": (phantom.mask, grid, {}),
        "labels": (phantom.labels, grid, {"labels": dict(enumerate(phantom.label_names, 1))}),
        "b0": (phantom.b0_ppm, grid, {"unit": "ppm"}),
        "t1": (phantom.t1_s, grid, {"unit": "s"}),
    }
    if isinstance(phantom, TumourPhantom):
        rois = np.select([phantom.tumour, phantom.tumour[..., ::-1] & phantom.mask], [1, 2])
        images["rois"] = rois, grid, {"labels": {1: "tumour", 2: "contralateral"}}
        images["wassr"] = series(phantom.wassr)
        images["anatomy"] = phantom.anatomy.frames[0], phantom.anatomy.geometry, {}
    return images
