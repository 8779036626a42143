"""Holding a measured B0 map against the spectra, which show water's position too."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import ndimage

from napari_cest.correct.b0 import b0_map, dip_doubts_ppm, water_centres, why_no_water_dip
from napari_cest.data.acquisition import MHZ_PER_TESLA
from napari_cest.data.errors import Answer, CestError, Doubt
from napari_cest.data.series import CestSeries, Map, Note, some_voxels, spectra_at

B0Unit = Literal["ppm", "hz", "rad/s", "t", "mt", "ut"]
B0Sign = Literal["as-is", "negated"]
_LABELS = {"ppm": "ppm", "hz": "Hz", "rad/s": "rad/s", "t": "T", "mt": "mT", "ut": "µT"}
_USUAL_UNITS = "ppm", "hz", "rad/s", "t"
_CHECKED_VOXELS = 1000
_FEWEST_VOXELS = 20
_FLANK_PPM = 1.9, 6.1
_CORRELATED = 0.6
_HINTED = 0.35  # without a dip, a correlation only ever raises a question
_SMOOTHING_VOXELS = 1.5
_DIP_BIAS_PPM = 0.06  # pools near water move its dip by up to this
_LARGEST_ERROR_PPM = 0.1
_MISFIT_PPM, _MISFIT_DOUBTS = 0.08, 1.4  # a right map leaves less than one or the other
_LARGEST_TYPICAL_PPM = 2.0
_LARGEST_PPM, _FILL_VALUE = 20.0, 1e6  # beyond either, a voxel only marks a gap
_FLAT_PPM = 0.03
_ASK_SOURCE = "Give a WASSR or WASABI scan, or a B0 map (b0_map)"
_SELF = Answer("Take B0 from the spectra", {"b0": "self"})


@dataclass(frozen=True, eq=False)
class Shifts:
    """Water's position as the spectra show it, in some ``voxels`` of the flattened grid.

    Without a ``dip``, it comes from how a shift tilts the flanks. The tissue's own asymmetry
    then adds to it, so only its pattern across the image says something. ``doubt_ppm`` is the
    uncertainty of the dips, which three quarters of them stay within.
    """

    voxels: np.ndarray
    ppm: np.ndarray
    dip: bool
    doubt_ppm: float = np.inf

    def beside(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """These shifts and a map's ``values``, where both are known."""
        mapped = values.ravel()[self.voxels].astype(float)
        known = np.isfinite(self.ppm) & np.isfinite(mapped)
        return self.ppm[known], mapped[known]

    def slope(self, values: np.ndarray) -> float | None:
        """The shift in ppm for each unit of a map, or ``None`` if they do not vary together."""
        shifts, mapped = self.beside(values)
        if len(shifts) < _FEWEST_VOXELS:
            return None
        low, high = np.percentile(shifts, [2, 98])  # fat and edges are far off
        usual = (low <= shifts) & (shifts <= high)
        shifts, mapped = shifts[usual], mapped[usual]
        if not (np.ptp(mapped) and shifts.std() > 0.005):
            return None
        correlation = np.corrcoef(shifts, mapped)[0, 1]
        is_clear = abs(correlation) > (_CORRELATED if self.dip else _HINTED)
        return correlation * shifts.std() / mapped.std() if is_clear else None

    def error_ppm(self, map_ppm: np.ndarray) -> float:
        """How far the typical dip lies from 0 once this map is applied. NaN without a dip."""
        shifts, mapped = self.beside(map_ppm)
        return float(np.median(np.abs(shifts - mapped))) if self.dip and len(shifts) else np.nan


def observed_shifts(series: CestSeries) -> Shifts:
    """Water's position in some evenly spread voxels; NaN where the offsets cannot show it."""
    voxels = some_voxels(series.inside, _CHECKED_VOXELS)
    offsets, spectra = series.offsets_ppm, spectra_at(series.values, voxels)
    if why_no_water_dip(offsets) is None:
        centres, unexplained = water_centres(offsets, spectra)
        doubts = dip_doubts_ppm(offsets, spectra, unexplained)[np.isfinite(centres)]
        doubt_ppm = float(np.percentile(doubts, 75)) if doubts.size else np.inf
        return Shifts(voxels, centres.astype(float), dip=True, doubt_ppm=doubt_ppm)
    distance = np.abs(offsets)
    is_mirrored = np.abs(offsets[:, None] + offsets).min(axis=1) < 0.05
    flanks = is_mirrored & (_FLANK_PPM[0] < distance) & (distance < _FLANK_PPM[1])
    shifts, typical = np.full(len(voxels), np.nan), np.median(np.nan_to_num(spectra), axis=1)
    if flanks.sum() >= 4 and (slope := np.polyfit(distance[flanks], typical[flanks], 1)[0]) > 0.003:
        # Water at +δ lowers Z(+x) and raises Z(−x), each by the slope times δ.
        below, above = (series.values[flanks & (s * offsets > 0)].mean(axis=0) for s in (-1, 1))
        shifts = _smoothed((below - above) / (2 * slope)).ravel()[voxels]
    return Shifts(voxels, shifts, dip=False)


def _smoothed(image: np.ndarray) -> np.ndarray:
    known, sigma = np.isfinite(image), (0, _SMOOTHING_VOXELS, _SMOOTHING_VOXELS)
    total = ndimage.gaussian_filter(np.where(known, image, 0).astype(float), sigma)
    return total / np.where(known, ndimage.gaussian_filter(known.astype(float), sigma), np.nan)


def b0_unit_in(text: str) -> B0Unit | None:
    """The unit that a header's field or a file's name states."""
    text = text.lower().replace("µ", "u").replace("μ", "u").replace("tesla", "t")
    if text in _LABELS:
        return text  # type: ignore[return-value]
    words = set(re.findall("[a-z]+", text.replace("hertz", "hz")))
    named = [
        unit for unit, word in (("ppm", "ppm"), ("hz", "hz"), ("rad/s", "rads")) if word in words
    ]
    return named[0] if len(named) == 1 else None  # type: ignore[return-value]


def unmapped(values: np.ndarray) -> np.ndarray:
    """The patches of exact zeros, by which maps mark what they do not cover."""
    zeros, square = values == 0, np.ones((1, 3, 3), bool)
    if (zeros | np.isnan(values)).all():  # then it says that there is no shift
        return np.zeros_like(zeros)
    patches = ndimage.binary_erosion(zeros, square, border_value=1)
    return ndimage.binary_dilation(patches, square, iterations=2, mask=zeros)


def b0_from_values(
    values: np.ndarray,
    series: CestSeries,
    *,
    unit: B0Unit | None = None,
    blank: np.ndarray | None = None,
    trusted: bool = False,
) -> Map:
    """A given map on the series' grid, in ppm. Where no ``unit`` is stated, the spectra tell it.

    ``blank`` marks the voxels that are NaN in ``values`` because the file had patches of zeros
    there. They are 0 if the spectra confirm that.
    """
    values = np.where(series.inside & np.isfinite(values), values, np.nan).astype(float)
    values[np.abs(values) > _FILL_VALUE] = np.nan
    shifts, mhz = observed_shifts(series), series.protocol.mhz
    zeros = np.zeros_like(series.inside) if blank is None else blank & series.inside
    if np.isnan(values).all() and not zeros.any():
        raise CestError("The B0 map has no value inside the mask. Check the file.")
    shown = None if trusted else _unit_shown(values, shifts, mhz)
    taken = unit or (shown if shifts.dip else None) or "ppm"
    # The flanks tell the order of magnitude, and no more.
    leeway = 2 if shifts.dip else 20
    if shown and not 1 / leeway < _ppm_per(taken, mhz) / _ppm_per(shown, mhz) < leeway:
        raise Doubt(
            f"The B0 map would be read as {_LABELS[taken]}, but fits the spectra in "
            f"{_LABELS[shown]}. Give its unit (b0_map_unit).",
            *_units_but(taken),
            check="b0",
        )
    shift_ppm = values * _ppm_per(taken, mhz)
    sizes = np.abs(shift_ppm[np.nan_to_num(shift_ppm) != 0])
    typical = float(np.median(sizes)) if sizes.size else _FLAT_PPM
    if typical > _LARGEST_TYPICAL_PPM or (typical < 1e-4 and not (unit or shown == taken)):
        raise CestError(
            f"Read as {_LABELS[taken]}, the B0 map's typical shift would be {typical:.3g} ppm. "
            "Check that it is a B0 map, and give its unit (b0_map_unit).",
            *_units_but(taken),
        )
    shift_ppm[np.abs(shift_ppm) > _LARGEST_PPM] = np.nan
    in_zeros, _ = shifts.beside(np.where(zeros, 0, np.nan))
    if in_zeros.size and not shifts.dip:  # the flanks can only show that the shift is even
        in_zeros = in_zeros - np.median(in_zeros)
    if in_zeros.size and np.percentile(np.abs(in_zeros), 90) < _FLAT_PPM:
        shift_ppm[zeros] = 0
    why = ", in which it fits the spectra" if shown == taken and not unit else ""
    return b0_map(shift_ppm, "the given map", Note(f"Read the B0 map as {_LABELS[taken]}{why}."))


def checked_b0(
    b0: Map, series: CestSeries, *, sign: B0Sign | None, trusted: bool, retuned_ppm: float = 0.0
) -> Map:
    """A measured map with the sign that the spectra show. One that they contradict is refused.

    ``retuned_ppm`` is how far the scanner's frequency was higher for the map than for the scan.
    """
    shifts, notes = observed_shifts(series), list(b0.notes)
    values, slope = b0.values, shifts.slope(b0.values)
    is_reversed = slope is not None and -2.5 < slope < -0.4
    if slope is None:
        is_reversed = shifts.error_ppm(values) > shifts.error_ppm(-values) + _DIP_BIAS_PPM
    if is_reversed and sign is None and not (shifts.dip or trusted):
        raise CestError(
            "The spectra's asymmetry runs against the B0 map, as if its sign were reversed. "
            "Positive must mean that water lies at a positive offset. Say which holds "
            "(b0_map_sign: negated or as-is).",
            Answer("Negate the B0 map", {"b0_map_sign": "negated"}),
            Answer("Keep its sign", {"b0_map_sign": "as-is"}),
        )
    if sign == "negated" or (is_reversed and sign is None and not trusted):
        why = "as asked" if sign else "as only then does it fit the spectra's water dips"
        notes.append(Note(f"The B0 map was negated, {why}."))
        values = 0 - values
    if retuned_ppm and shifts.error_ppm(values + retuned_ppm) < shifts.error_ppm(values):
        notes.append(Note(f"Added the {retuned_ppm:+.2f} ppm by which the scanner was retuned."))
        values = values + np.float32(retuned_ppm)
    elif retuned_ppm and not (shifts.dip or trusted):
        raise Doubt(
            f"The scanner's frequency for the B0 scan differs by {retuned_ppm:+.2f} ppm from that "
            "for the CEST scan, so the map may be off by as much. Give a B0 scan of the same "
            "adjustment.",
            check="b0",
            anyway="Use it all the same",
        )
    if not trusted:
        _refuse_misfit(values, shifts)
    if np.isfinite(error_ppm := shifts.error_ppm(values)):
        notes.append(Note(f"Water lies {error_ppm:.3f} ppm from 0 after B0 correction (median)."))
    return replace(b0, values=values, notes=tuple(notes))


def check_uncorrected(series: CestSeries, *, asked: bool) -> Note:
    """Going without B0 correction is refused where the spectra show a need, unless ``asked``."""
    shifts = observed_shifts(series)
    if asked:
        error_ppm = shifts.error_ppm(np.zeros(series.geometry.shape))
        if error_ppm > _LARGEST_ERROR_PPM:
            text = f"Water lies {error_ppm:.3f} ppm from 0, which distorts MTRasym. Correct B0."
            return Note(f"B0 was not corrected, as asked. {text}", warning=True)
        return Note("B0 was not corrected, as asked.")
    reason, known = why_no_water_dip(series.offsets_ppm), shifts.ppm[np.isfinite(shifts.ppm)]
    if len(known) >= _FEWEST_VOXELS and _spread(known) > _LARGEST_ERROR_PPM:
        raise CestError(
            f"B0 cannot be corrected from the spectra, as {reason}. Yet their asymmetry varies as "
            f"an uneven B0 would make it. {_ASK_SOURCE}, or choose to go without (b0: none).",
            Answer("Go without B0 correction", {"b0": "none"}),
        )
    return Note(f"B0 was not corrected: {reason}. {_ASK_SOURCE}.", warning=True)


def _units_but(unit: str) -> list[Answer]:
    others = (other for other in _USUAL_UNITS if other != unit)
    return [Answer(f"It is in {_LABELS[other]}", {"b0_map_unit": other}) for other in others]


def _spread(shifts_ppm: np.ndarray) -> float:
    """The interquartile range, which a lesion or a rim of fat leaves as it is."""
    return float(np.subtract(*np.percentile(shifts_ppm, [75, 25])))


def _refuse_misfit(map_ppm: np.ndarray, shifts: Shifts) -> None:
    seen, mapped = shifts.beside(map_ppm)
    if len(seen) >= _FEWEST_VOXELS and _spread(mapped) > _FLAT_PPM + 3 * _spread(seen):
        raise Doubt(
            "The spectra do not show the shifts of the B0 map, as if they were corrected already. "
            "Leave the map out, or choose no correction (b0: none).",
            Answer("They are corrected already", {"b0": "none"}),
            check="b0",
            anyway="Apply the map all the same",
        )
    error_ppm = np.percentile(np.abs(seen - mapped), 75) if len(seen) else 0
    if error_ppm > max(_MISFIT_PPM, _MISFIT_DOUBTS * shifts.doubt_ppm):
        raise Doubt(
            f"After B0 correction, water would still lie {error_ppm:.2f} ppm or more from 0 in a "
            "quarter of the voxels. Check that the B0 source belongs to this scan and is not "
            "flipped, or take B0 from the spectra (b0: self).",
            _SELF,
            check="b0",
            anyway="Apply the map all the same",
        )


def _ppm_per(unit: str, mhz: float | None) -> float:
    if unit == "ppm":
        return 1.0
    if mhz is None:
        raise CestError(f"A B0 map in {_LABELS[unit]} needs the scanner frequency. Give it (mhz).")
    per_microtesla = {"ut": 1, "mt": 1e3, "t": 1e6}
    hz = {"hz": 1, "rad/s": 1 / (2 * np.pi)}.get(unit) or MHZ_PER_TESLA * per_microtesla[unit]
    return hz / mhz


def _unit_shown(values: np.ndarray, shifts: Shifts, mhz: float | None) -> B0Unit | None:
    """The unit in which the map fits the spectra, with either sign."""
    scales = {unit: _ppm_per(unit, mhz) for unit in (_USUAL_UNITS if mhz else ["ppm"])}
    if (slope := shifts.slope(values)) is not None:
        leeway = 1.5 if shifts.dip else 2
        fitting = [u for u, scale in scales.items() if 1 / leeway < abs(slope) / scale < leeway]
    else:
        errors = {
            unit: min(shifts.error_ppm(sign * scale * values) for sign in (1, -1))
            for unit, scale in scales.items()
        }
        unmoved = shifts.error_ppm(0 * values)
        fitting = [unit for unit in errors if errors[unit] < unmoved / 2 - _DIP_BIAS_PPM / 2]
    return fitting[0] if len(fitting) == 1 else None  # type: ignore[return-value]
