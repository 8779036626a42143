"""Careless and unlucky inputs, each made from one scan whose truth is known.

A case gives the options of a run. It must give the true values, either at once or after the one
answer that it names; or be refused in the words that it names.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import nibabel
import numpy as np
import pytest
from synthetic import line, spectrum

MHZ, T1_S = 300.0, 1.8
X = np.r_[-10, -8, -6, -5:5.1:0.25, 6, 8, 10]
CLINICAL = np.array([-4, -3.5, -3, 3, 3.5, 4])
AFFINE = np.array([[-0.5, 0, 0, 10], [0, 0.5, 0, -9], [0, 0, 2, 3], [0, 0, 0, 1]])
_x, _y = np.meshgrid(np.arange(40), np.arange(36), indexing="ij")
BODY = (np.hypot((_x - 16) / 11, (_y - 15) / 10) < 1)[..., None]
TUMOUR = ((abs(_x - 12) < 3) & (abs(_y - 12) < 3))[..., None]
LABELS = TUMOUR + 2 * ((abs(_x - 21) < 3) & (abs(_y - 18) < 3))[..., None]
B0_PPM = (0.016 * (_y - 14.3) + 0.008 * (_x - 16))[..., None]
S0 = (BODY * (500 + 25 * _x[..., None]))[..., None]
T1 = np.where(TUMOUR, 2.4, T1_S) * BODY
TUMOUR_AMIDE = 0.09, 3.5, 1.8  # broad, so that interpolation does not blunt it
_Z = spectrum(np.array([-3.5, 3.5]), amide=TUMOUR_AMIDE)
TRUE = {
    "mtrasym": pytest.approx(100 * (_Z[0] - _Z[1]), abs=0.25),
    "t1": pytest.approx(2.4, rel=0.01),
    "apt_arex": pytest.approx((1 / _Z[1] - 1 / (_Z[1] + TUMOUR_AMIDE[0])) / 2.4, rel=0.06),
}


@dataclass(frozen=True)
class Case:
    options: Callable
    answer: str = ""
    refusal: str = ""
    unused: str = ""
    maps: tuple[str, ...] = tuple(TRUE)


CASES: dict[str, Case] = {}


def case(**expected):
    def add(options):
        CASES[options.__name__] = Case(options, **expected)
        return options

    return add


def signal(x, power=1.0):
    """Magnitude frames, (x, y, slice, frame). A far offset gives S0."""
    shifted = np.asarray(x) - B0_PPM[..., None]
    z = np.where(TUMOUR[..., None], spectrum(shifted, amide=TUMOUR_AMIDE), spectrum(shifted))
    return _noisy(S0 * (1 - (1 - z) * np.where(np.abs(shifted) < 2, 1, power)))


def _noisy(clean):
    real, imaginary = np.random.default_rng(clean.shape[-1]).normal(0, 1.5, (2, *clean.shape))
    return np.hypot(clean + real, imaginary)


class Lab:
    """Writes the inputs into ``folder``."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def image(self, name, values, affine=AFFINE, **sidecar):
        path = self.folder / f"{name}.nii"
        nibabel.Nifti1Image(np.asarray(values, np.float32), affine).to_filename(path)
        if sidecar:
            path.with_suffix(".json").write_text(json.dumps(sidecar, default=np.ndarray.tolist))
        return str(path)

    def scan(self, x=None, values=None, **sidecar):
        x = np.r_[-300, X] if x is None else x
        facts = {"offsets_ppm": x, "mhz": MHZ, "b1_ut": 1.0} | sidecar
        return self.image("cest", _frames(tuple(x)) if values is None else values, **facts)

    def options(self, name):
        own = CASES[name].options(self)
        usual = {"cest": self.scan} | {"rois": lambda: self.image("labels", LABELS)}
        if "r1" not in own:
            usual["t1"] = lambda: self.image("relaxation", T1)
        return {key: make() for key, make in usual.items() if key not in own} | own


@cache
def _frames(x):
    return signal(x)


def typed(x):
    return "; ".join(f"{value:g}" for value in x)


def wasabi(b1_ut, pulse_s):
    x = np.linspace(-1.5, 1.5, 41)
    nutation, detuning = 42.577 * b1_ut * 0.85, (x - B0_PPM[..., None]) * MHZ
    effective = np.hypot(nutation, detuning)
    z = np.abs(0.95 - 1.7 * (nutation / effective * np.sin(np.pi * pulse_s * effective)) ** 2)
    return _noisy(S0 * np.concatenate([np.ones_like(z[..., :1]), z], -1)), np.r_[-300, x]


def wassr(lab, sign=1):
    x = np.linspace(-1, 1, 21)
    frames = _noisy(S0 * (1 - line(x - B0_PPM[..., None], 0.8, 0, 0.4)))
    return lab.image("wassr", frames, offsets_ppm=sign * x)


@case()
def clean(lab):
    return {}


# The acquisition


@case()
def the_same_offsets_typed(lab):
    return {"offsets": typed(np.r_[1560, X])}


@case(answer="Use the scan's own offsets")
def offsets_against_the_sidecar(lab):
    return {"offsets": typed(np.r_[-300, -X])}


@case(answer="Flip the sign")
def a_sidecar_with_the_other_sign(lab):
    return {"cest": lab.scan(np.r_[-300, -X], signal(np.r_[-300, X]))}


@case()
def a_flipped_list_beside_a_right_wassr(lab):
    return {"offsets": typed(np.r_[-300, -X]), "flip_sign": True, "wassr": wassr(lab)}


@case()
def a_wassr_with_the_other_sign(lab):
    return {"wassr": wassr(lab, -1)}


@case(answer="Use 1 µT")
def a_power_against_the_sidecar(lab):
    return {"b1": 3.5}


@case(unused="frequency")
def a_frequency_against_the_sidecar(lab):
    return {"mhz": 127.7}


@case(refusal="frequency cannot be 7")
def tesla_given_as_the_frequency(lab):
    x = np.r_[-300, X]
    return {"cest": lab.image("cest", signal(x), offsets_ppm=x), "mhz": 7}


@case(answer="Use 1 µT")
def two_powers_in_one_scan(lab):
    x = np.r_[-300, X, X]
    frames = np.concatenate([signal(np.r_[-300, X]), signal(X, power=1.6)], -1)
    return {"cest": lab.scan(x, frames, b1_ut=[0] + [1] * len(X) + [2] * len(X))}


@case(answer="Use 2 s")
def two_saturation_times_in_a_table(lab):
    rows = [f"{x},{t}" for t in (0.5, 2) for x in (-300, *X)]
    (table := lab.folder / "frames.csv").write_text("\n".join(["offset_ppm,tsat_s", *rows]))
    frames = np.concatenate([signal(np.r_[-300, X], power=0.5), signal(np.r_[-300, X])], -1)
    return {"cest": lab.image("cest", frames, mhz=MHZ), "offsets": str(table)}


@case(answer="Leave out frame 44")
def a_corrupt_frame(lab):
    frames = signal(np.r_[-300, X])
    frames[..., 43] *= 0.5
    return {"cest": lab.scan(values=frames)}


# S0


@case(refusal="air in S0 is noisier")
def a_bright_s0(lab):
    return {"cest": lab.scan(X), "s0": lab.image("reference", 1.25 * signal([-300]))}


@case()
def a_bright_s0_with_its_gain(lab):
    return a_bright_s0(lab) | {"s0_gain": 1.25}


@case(answer="Divide S0 by")
def a_dim_s0_beside_the_scans_own(lab):
    return {"s0": lab.image("reference", 0.8 * signal([-300]))}


@case(refusal="another receiver gain")
def a_bright_s0_without_air(lab):
    frames, s0 = signal(X) * BODY[..., None], 2 * S0
    return {"cest": lab.scan(X, frames), "s0": lab.image("reference", s0)}


@case(refusal="only when it is flipped")
def a_flipped_s0_of_a_round_body(lab):
    s0 = signal([-300])
    s0[:33] = s0[32::-1]  # about the middle of the body, so that the outline stays
    crop = np.s_[:33]
    rest = {"rois": lab.image("labels", LABELS[crop]), "t1": lab.image("relaxation", T1[crop])}
    return {"cest": lab.scan(X, signal(X)[crop]), "s0": lab.image("reference", s0[crop])} | rest


@case(refusal="S0 is darker than saturated frames")
def a_dim_s0_in_the_scan(lab):
    frames = signal(np.r_[-300, X])
    frames[..., 0] *= 0.7
    return {"cest": lab.scan(values=frames)}


@case(refusal="as if it were the true S0")
def an_s0_acquired_last_and_listed_first(lab):
    return {"cest": lab.scan(values=signal(np.r_[X, -300]))}


@case()
def a_mask_and_a_region_that_reach_into_air(lab):
    labels = np.where(_x[..., None] > 32, 1, LABELS)
    return {"mask": lab.image("all", np.ones_like(LABELS)), "rois": lab.image("labels", labels)}


@case(refusal="Z in percent")
def z_in_percent(lab):
    return {"cest": lab.scan(X, 100 * signal(X) / np.maximum(S0, 1) * BODY[..., None])}


@case(unused="S0")
def an_s0_with_normalised_data(lab):
    z = signal(X) / np.maximum(S0, 1) * BODY[..., None]
    return {"cest": lab.scan(X, z), "s0": lab.image("reference", S0)}


@case()
def raw_data_scaled_to_one(lab):
    frames = signal(np.r_[-300, X])
    return {"cest": lab.scan(np.r_[-100, X], frames / frames.max())}


@case(refusal="scaled to about 1")
def raw_data_scaled_to_one_without_s0(lab):
    return {"cest": lab.scan(X, signal(X) / signal(X).max())}


# B0


@case()
def a_b0_map_in_hz_without_a_unit(lab):
    return {"b0_map": lab.image("field", B0_PPM * MHZ)}


@case()
def a_negated_b0_map_in_radians(lab):
    return {"b0_map": lab.image("field", -2 * np.pi * B0_PPM * MHZ)}


@case()
def a_b0_map_that_covers_half(lab):
    """The regions' other voxels have no value, which leaves the true mean."""
    return {"b0_map": lab.image("field", B0_PPM * MHZ * (_y[..., None] > 11))}


@case()
def a_b0_map_in_tesla(lab):
    return {"b0_map": lab.image("field", B0_PPM * MHZ / 42.577e6, Units="T")}


@case(answer="It is in Hz")
def a_b0_map_under_a_wrong_unit(lab):
    return {"b0_map": lab.image("field_ppm", B0_PPM * MHZ)}


@case(answer="Take B0 from the spectra", unused="B0 map")
def a_b0_map_of_another_adjustment(lab):
    return {"b0_map": lab.image("field", B0_PPM + 0.4)}


@case(answer="Take B0 from the spectra", unused="B0 map")
def a_transposed_b0_map(lab):
    return {"b0_map": lab.image("field", (0.016 * (_x - 16) - 0.008 * (_y - 15))[..., None])}


@case(answer="Negate the B0 map", unused="T1", maps=("mtrasym",))
def six_offsets_and_a_negated_map(lab):
    x = np.r_[-300, CLINICAL]
    shifted = x - B0_PPM[..., None]
    broad = 1 - line(shifted, 0.9, 0, 6)
    extra = np.where(TUMOUR, TRUE["mtrasym"].expected / 100, TRUE["mtrasym"].expected / 100 - 0.005)
    frames = _noisy(S0 * (broad - extra[..., None] * (shifted > 0)))
    return {"cest": lab.scan(x, frames, b1_ut=2), "b0_map": lab.image("field", -B0_PPM)}


@case(refusal="B0 cannot be corrected")
def six_offsets_and_no_b0(lab):
    x = np.r_[-300, CLINICAL]
    return {"cest": lab.scan(x, _noisy(S0 * (1 - line(x - B0_PPM[..., None], 0.9, 0, 6))))}


@case()
def a_wasabi_with_an_unstated_pulse(lab):
    frames, x = wasabi(7, 0.0025)
    return {"wasabi": lab.image("rabi", frames, offsets_ppm=x)}


@case(refusal="nominal amplitude")
def b1_correction_by_a_wasabi_with_an_unstated_pulse(lab):
    frames, x = wasabi(4.5, 0.005)
    other = lab.image("high", signal(np.r_[-300, X], 1.3), offsets_ppm=np.r_[-300, X], b1_ut=1.3)
    return {"wasabi": lab.image("rabi", frames, offsets_ppm=x), "b1_scans": [other]}


@case(unused="B1 map")
def a_b1_map_without_other_powers(lab):
    return {"b1_map": lab.image("transmit", 0.85 * BODY)}


@case(refusal="1.3 µT is no more saturated")
def another_power_under_a_wrong_label(lab):
    x = np.r_[-300, X]
    other = lab.image("other", signal(x, 0.7), offsets_ppm=x)
    return {"b1_scans": [other], "b1_powers": "1.3", "b1_map": lab.image("transmit", 0.85 * BODY)}


@case(unused="Powers")
def powers_without_their_scans(lab):
    return {"b1_powers": "0.5, 2"}


@case(unused="B0 map")
def two_sources_of_b0(lab):
    return {"wassr": wassr(lab), "b0_map": lab.image("field", B0_PPM)}


@case(maps=("mtrasym",))
def another_power_stored_right_to_left_with_another_gain(lab):
    """Z is linear in the power, and the scan received 0.8 of the nominal one."""
    x, mirror = np.r_[-300, X], np.array([[-1, 0, 0, 39], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    high = 1.1 * signal(x, 1.2)[::-1]
    return {
        "cest": lab.scan(X, signal(X, 0.8)),
        "s0": lab.image("reference", signal([-300])),
        "b1_scans": [lab.image("high", high, AFFINE @ mirror, offsets_ppm=x, b1_ut=1.5)],
        "b1_map": lab.image("transmit", 0.8 * BODY),
        "b0_map": lab.image("field", B0_PPM),
    }


# T1


@case(answer="It is a map of R1")
def r1_given_as_t1(lab):
    return {"t1": lab.image("relaxation", BODY / np.maximum(T1, 1))}


@case()
def r1_with_its_unit_given_as_t1(lab):
    return {"t1": lab.image("relaxation", BODY / np.maximum(T1, 1), Units="1/s")}


@case(answer="It is a map of T1")
def t1_given_as_r1(lab):
    return {"r1": lab.image("relaxation", T1)}


@case(refusal="ordinary MR image")
def a_weighted_image_given_as_t1(lab):
    return {"t1": lab.image("relaxation", 2 * signal([-300])[..., 0])}


@case()
def failed_voxels_in_the_t1_map(lab):
    t1_ms = 1000 * T1
    t1_ms[11, 11], t1_ms[13, 13], t1_ms[11, 13] = 12, 50, 250
    return {"t1": lab.image("relaxation", t1_ms)}


_TIMES_S = np.array([0.05, 0.2, 0.5, 1, 2, 4, 8])


def _recovery(lab, depth):
    decay = np.exp(-_TIMES_S / np.maximum(T1, 1)[..., None])
    return lab.image("series", _noisy(S0 * (1 - depth * decay)))


@case()
def an_incomplete_saturation(lab):
    return {"t1": _recovery(lab, 0.85), "t1_method": "saturation", "t1_times": typed(_TIMES_S)}


@case(refusal="in the frames' order")
def t1_times_in_another_order(lab):
    return {"t1": _recovery(lab, 2), "t1_method": "inversion", "t1_times": typed(_TIMES_S[::-1])}


# Place


@case(answer="Match voxel by voxel")
def regions_with_voxels_times_ten(lab):
    return {"rois": lab.image("labels", LABELS, np.diag([10, 10, 10, 1]) @ AFFINE)}


@case(answer="Match voxel by voxel")
def t1_with_voxels_times_ten(lab):
    return {"t1": lab.image("relaxation", T1, np.diag([10, 10, 10, 1]) @ AFFINE)}


@case(answer="Match voxel by voxel")
def regions_with_another_converters_axes(lab):
    return {"rois": lab.image("labels", LABELS, AFFINE[[0, 2, 1, 3]])}


@case(answer="Match voxel by voxel")
def regions_with_a_blank_header(lab):
    return {"rois": lab.image("labels", LABELS, np.eye(4))}


@case(answer="Match voxel by voxel")
def regions_without_a_position(lab):
    return {"rois": lab.image("labels", LABELS, None)}


@case(answer="Match voxel by voxel")
def regions_with_two_transforms(lab):
    moved = AFFINE.copy()
    moved[0, 3] += 2
    image = nibabel.Nifti1Image(LABELS.astype(np.uint8), moved)
    image.set_qform(AFFINE, 1)
    image.set_sform(moved, 2)
    image.to_filename(lab.folder / "labels.nii")
    return {"rois": str(lab.folder / "labels.nii")}


@case()
def regions_stored_half_a_turn_round(lab):
    turn = np.array([[-1, 0, 0, 39], [0, -1, 0, 35], [0, 0, 1, 0], [0, 0, 0, 1]])
    return {"rois": lab.image("labels", LABELS[::-1, ::-1], AFFINE @ turn)}


@case()
def t1_without_a_position_whose_outline_fits(lab):
    return {"t1": lab.image("relaxation", T1, None)}


@case(refusal="only when flipped or turned")
def t1_flipped_under_the_scans_header(lab):
    return {"t1": lab.image("relaxation", T1[::-1, ::-1])}


# The model


@case()
def an_unknown_field(lab):
    x = np.r_[-300, X]
    return {"cest": lab.image("cest", signal(x), offsets_ppm=x)}


@case(unused="T1", maps=("mtrasym",))
def t1_without_a_fit(lab):
    return {"model": "none"}
