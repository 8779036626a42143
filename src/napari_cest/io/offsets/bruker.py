"""Offsets and saturation in a ParaVision scan's ``method`` and ``acqp``."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from brukerapi.jcampdx import JCAMPDX

from napari_cest.data.acquisition import MHZ_PER_TESLA, S0_PPM, Protocol
from napari_cest.data.scan import OffsetList, OffsetUnit
from napari_cest.io.damage import refusing_damage
from napari_cest.io.limits import MAX_FRAMES, check_header_file
from napari_cest.io.offsets.checks import MAX_MHZ, header_protocol, offset_array
from napari_cest.io.offsets.facts import pulse_train, with_facts

# In order of trust. Readers disagree on the unit of Fp_SatOffset, so its values must tell.
_LISTS: dict[str, OffsetUnit | None] = {
    "MT_Offsets_NoM0": "hz",
    "CestArray": "hz",
    "Cest_Offsets": "hz",
    "SatFreqList": "hz",
    "Fp_SatOffsetHz": "hz",
    "Fp_SatOffset": None,
    "PVM_SatTransFL": "hz",  # the list that is played
    "PVM_SatTransFreqValues": None,  # as typed, in PVM_SatTransFreqUnit
    "PVM_ppgFreqList1": "hz",
    "PVM_MagTransFL": "hz",
}
_TYPED_UNITS: dict[str, OffsetUnit] = {"unit_hz": "hz", "unit_ppm": "ppm"}


class Parameters:
    """One ParaVision parameter file. One that is absent has no parameters."""

    def __init__(self, path: Path) -> None:
        self.path = path
        check_header_file(path)
        with refusing_damage(path, "Bruker"):
            self._file = JCAMPDX(path) if path.is_file() else {}

    def value(self, name: str, default: Any = None) -> Any:
        with refusing_damage(self.path, "Bruker"):
            return self._file[name].value if name in self._file else default

    def numbers(self, name: str) -> np.ndarray:
        """A flat array, empty unless the parameter is there and numeric."""
        value = self.value(name)
        is_numeric = isinstance(value, int | float | np.ndarray)
        array = np.ravel(value if is_numeric else [])
        return array.astype(float) if array.dtype.kind in "iuf" else np.empty(0)

    def first(self, name: str) -> float | None:
        """The first number of an array or structure."""
        value = self.value(name)
        if isinstance(value, list):
            return value[0] if value and isinstance(value[0], int | float) else None
        return next(iter(self.numbers(name).tolist()), None)

    def is_off(self, name: str) -> bool:
        return str(self.value(name)) == "Off"


def bruker_protocol(scan_folder: Path) -> Protocol:
    """The frequency, and what all frames share of the saturation."""
    facts = _facts(Parameters(scan_folder / "method"), Parameters(scan_folder / "acqp"))
    return header_protocol(**{name: _shared(values) for name, values in facts.items()})


def bruker_offsets(scan_folder: Path) -> OffsetList | None:
    """The offsets of one pass through the list; a scan may repeat it."""
    method, acqp = Parameters(scan_folder / "method"), Parameters(scan_folder / "acqp")
    found = _listed(method, acqp)
    if found is None:
        return None
    name, values, unit, inferred = found
    source = f"{name} in the Bruker parameters"
    offsets = OffsetList(offset_array(values, source), unit, source, inferred=inferred)
    facts = _facts(method, acqp)
    if name.startswith("PVM_SatTrans") and str(method.value("PVM_SatTransRefScan")) == "On":
        offsets = _with_reference(offsets, method, acqp, facts["mhz"])
    per_frame = {
        name: values if np.shape(values) == offsets.values.shape else _shared(values)
        for name, values in facts.items()
    }
    return with_facts(offsets, per_frame)


def _listed(
    method: Parameters, acqp: Parameters
) -> tuple[str, np.ndarray, OffsetUnit | None, bool] | None:
    """The list's name, its values and unit, and whether it is a guess."""
    for name, unit in _LISTS.items():
        # Modules that are switched off keep a default or stale list.
        if method.value(name) is None or any(
            name.startswith(module) and method.is_off(f"{module}OnOff")
            for module in ("PVM_SatTrans", "PVM_MagTrans")
        ):
            continue
        values = method.numbers(name)
        if not len(values) and np.size(method.value(name)) > 1:
            return None  # It is illegible, and the lists below it may be stale.
        if name == "PVM_SatTransFreqValues":
            if len(method.numbers("PVM_SatTransFL")) == 1:
                continue  # One frequency is played, whatever was typed before.
            unit = _TYPED_UNITS.get(str(method.value("PVM_SatTransFreqUnit")))
        if len(values) > 1 and values.any():
            return name, values, unit, unit is None
    start, end, step = (method.first(f"SatFreq{name}") for name in ("Start", "End", "Inc"))
    if start is not None and end is not None and step and abs((end - start) / step) < MAX_FRAMES:
        count = int(abs((end - start) / step) + 1e-6) + 1
        values = (start + np.copysign(step, end - start) * np.arange(count)).round(10)
        return "SatFreqStart, SatFreqEnd and SatFreqInc", values, "ppm", True
    # Other modules, such as fat suppression, use this list too.
    values = acqp.numbers("ACQ_O2_list")
    if len(np.unique(values)) > 2 and len(values) == acqp.first("NR"):
        return "ACQ_O2_list", values, "hz", True
    return None


def _with_reference(
    offsets: OffsetList, method: Parameters, acqp: Parameters, mhz: float | None
) -> OffsetList:
    """The list with the frame without power, which ParaVision 360 acquires first."""
    values = offsets.values
    s0 = S0_PPM if offsets.unit == "ppm" else S0_PPM * (mhz or MAX_MHZ)
    pass_length = method.first("PVM_SatTransRepetitions")
    pass_length = pass_length or len(method.numbers("PVM_SatTransFreqValues")) + 1
    frame_count = min(int(acqp.first("NR") or 0), MAX_FRAMES)
    repeats = frame_count > pass_length or (method.first("PVM_NRepetitions") or 1) > 1
    if len(values) == pass_length:  # The played list has a place for the reference.
        if repeats and abs(values[0]) < abs(s0) / 3:
            # The pulse program turns the power off only once, so later passes saturate there.
            passes = max(frame_count // len(values), int(method.first("PVM_NRepetitions") or 1))
            values = np.tile(values, min(passes, MAX_FRAMES // len(values)))
            offsets = replace(offsets, inferred=True)
        return replace(offsets, values=np.r_[s0, values[1:]])
    if frame_count % len(values) == 1 and frame_count % (len(values) + 1):
        values = np.tile(values, frame_count // len(values))  # one reference for all passes
    return replace(offsets, values=np.r_[s0, values])


def _shared(values: Any) -> Any:
    """A single value, or that of an array which does not vary."""
    if np.ndim(values) == 0:
        return values
    return values[0] if len(set(values)) == 1 else None


def _facts(method: Parameters, acqp: Parameters) -> dict[str, Any]:
    """The frequency and the saturation. Fingerprinting methods have a value for each frame."""
    facts = {}
    if method.first("CestPulses"):  # This method states its power only as an attenuation.
        facts = _train(method, "PresatPulse", "CestPulses", "", "")
    elif str(method.value("PVM_MagTransOnOff")) == "On":
        names = ("Pulse1", "PulsNumb", "InterDelay", "Power")
        facts = _train(method, *(f"PVM_MagTrans{name}" for name in names))
    elif not method.is_off("PVM_SatTransOnOff"):
        names = ("Pulse", "NPulses", "InterPulseDelay", "PulseAmpl_uT")
        facts = _train(method, *(f"PVM_SatTrans{name}" for name in names))
    if len(recovery_s := method.numbers("Fp_TRDels")):
        facts["recovery_s"] = recovery_s
    return facts | {"mhz": method.first("PVM_FrqWork") or acqp.first("BF1")}


def _train(
    method: Parameters, pulse_name: str, count_name: str, pause_name: str, peak_name: str
) -> dict[str, Any]:
    """The facts of a saturation module, from the names of its parameters."""

    def number(name: str) -> float:
        return np.nan if (value := method.first(name)) is None else value

    peak_ut: Any = number(peak_name)
    length_ms: Any = number(pulse_name)
    shape, mean_square = _pulse_shape(method.value(pulse_name), peak_ut, peak_name)
    if len(powers := method.numbers("Fp_SatPows")):
        peak_ut = powers
        lengths = method.numbers("Fp_SatDur")
        length_ms = lengths if len(lengths) == len(powers) else length_ms
    if (locked := method.numbers("Fp_SLflag")).any():
        shape = "spin-lock" if locked.all() else None
    if method.value(pulse_name) is None:  # With no pulse stated, the amplitude is continuous.
        return {"b1_ut": peak_ut}
    rms_ut = peak_ut * np.sqrt(mean_square)
    train = pulse_train(number(count_name), length_ms / 1e3, number(pause_name) / 1e3, rms_ut)
    return train | {"pulse_shape": shape}


def _pulse_shape(pulse: Any, amplitude_ut: float, amplitude_name: str) -> tuple[str | None, float]:
    """A pulse's shape, and its mean square relative to the amplitude's square, or NaN."""
    if not isinstance(pulse, list):
        return None, np.nan
    if any(re.fullmatch(r"<?bp[0-9]*\.exc>?", str(item)) for item in pulse):
        return "block", 1.0
    shape = "gaussian" if re.search(r"\bgauss[0-9]*\.exc", str(pulse)) else None
    try:  # ParaVision 5 has words in these places, and states no power integral.
        length_ms, flip_degrees, mean, mean_square = (float(pulse[i]) for i in (0, 2, 6, 7))
    except (ValueError, TypeError, IndexError):
        return shape, np.nan
    # The amplitude of SatTrans is the peak. For MagTrans, the flip angle must bear that out.
    as_peak_degrees = 360 * MHZ_PER_TESLA * amplitude_ut * mean * length_ms / 1e3
    is_peak = "SatTrans" in amplitude_name or np.isclose(flip_degrees, as_peak_degrees, rtol=0.02)
    shape = "block" if mean == mean_square == 1 else shape
    return shape, mean_square if (is_peak or shape == "block") and 0 < mean_square <= 1 else np.nan
