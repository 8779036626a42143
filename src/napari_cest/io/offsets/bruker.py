"""Offsets and saturation in a ParaVision scan's ``method`` and ``acqp``."""

from pathlib import Path
from typing import Any

import numpy as np
from brukerapi.jcampdx import JCAMPDX

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList, OffsetUnit
from napari_cest.data.series import Protocol
from napari_cest.io.limits import check_header_file
from napari_cest.io.offsets.checks import MAX_OFFSETS, header_protocol, offset_array

# In order of trust. Readers disagree on the unit of Fp_SatOffset, so its values must tell.
_LISTS: dict[str, OffsetUnit | None] = {
    "MT_Offsets_NoM0": "hz",
    "CestArray": "hz",
    "Cest_Offsets": "hz",
    "SatFreqList": "hz",
    "Fp_SatOffsetHz": "hz",
    "Fp_SatOffset": None,
    "PVM_SatTransFreqValues": "ppm",
    "PVM_ppgFreqList1": "hz",
    "PVM_MagTransFL": "hz",
}


class Parameters:
    """One ParaVision parameter file. One that is absent has no parameters."""

    def __init__(self, path: Path) -> None:
        self.path = path
        check_header_file(path)
        try:
            self._file = JCAMPDX(path) if path.is_file() else {}
        except Exception as error:  # brukerapi's errors have no common base
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> CestError:
        return CestError(f"{self.path} is damaged ({error}). Copy the scan from the scanner again.")

    def value(self, name: str, default: Any = None) -> Any:
        try:
            return self._file[name].value if name in self._file else default
        except Exception as error:
            raise self._damaged(error) from None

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

    def constant(self, name: str) -> float | None:
        """The value of an array that does not vary."""
        distinct = np.unique(self.numbers(name))
        return float(distinct[0]) if len(distinct) == 1 else None

    def is_off(self, name: str) -> bool:
        return str(self.value(name)) == "Off"


def bruker_offsets(scan_folder: Path) -> OffsetList | None:
    """The offsets of one pass through the list; a scan may repeat it."""
    return method_offsets(scan_folder / "method")


def bruker_protocol(scan_folder: Path) -> Protocol:
    return _protocol(Parameters(scan_folder / "method"), Parameters(scan_folder / "acqp"))


def method_offsets(path: Path) -> OffsetList | None:
    method, acqp = Parameters(path), Parameters(path.with_name("acqp"))

    def found(values: np.ndarray, unit: OffsetUnit | None, name: str, inferred: bool) -> OffsetList:
        source = f"{name} in the Bruker parameters"
        protocol = _protocol(method, acqp)
        return OffsetList(offset_array(values, source), unit, source, protocol, inferred=inferred)

    for name, unit in _LISTS.items():
        values = method.numbers(name)
        # Modules that are switched off keep a default or stale list.
        unused = any(
            name.startswith(module) and method.is_off(f"{module}OnOff")
            for module in ("PVM_SatTrans", "PVM_MagTrans")
        )
        if len(values) > 1 and values.any() and not unused:
            return found(values, unit, name, unit is None)
    start, end, step = (method.first(f"SatFreq{name}") for name in ("Start", "End", "Inc"))
    if start is not None and end is not None and step and abs((end - start) / step) < MAX_OFFSETS:
        count = int(abs((end - start) / step) + 1e-6) + 1
        values = (start + np.copysign(step, end - start) * np.arange(count)).round(10)
        return found(values, "ppm", "SatFreqStart, SatFreqEnd and SatFreqInc", True)
    # Other modules, such as fat suppression, use this list too.
    values = acqp.numbers("ACQ_O2_list")
    if len(np.unique(values)) > 2 and len(values) == acqp.first("NR"):
        return found(values, "hz", "ACQ_O2_list", True)
    return None


def _protocol(method: Parameters, acqp: Parameters) -> Protocol:
    b1_ut = method.constant("Fp_SatPows")
    count = length_ms = gap_ms = None
    if str(method.value("PVM_MagTransOnOff")) == "On":
        b1_ut = b1_ut or method.first("PVM_MagTransPower")
        count, length_ms = method.first("PVM_MagTransPulsNumb"), method.first("PVM_MagTransPulse1")
        gap_ms = method.first("PVM_MagTransInterDelay")
    elif not method.is_off("PVM_SatTransOnOff"):
        b1_ut = b1_ut or method.first("PVM_SatTransPulseAmpl_uT")
    if method.first("CestPulses"):
        count, length_ms = method.first("CestPulses"), method.first("PresatPulse")
    tsat_s = None
    if count and length_ms and (count == 1 or gap_ms is not None):
        tsat_s = round((count * length_ms + (count - 1) * (gap_ms or 0)) / 1e3, 9)
    mhz = method.first("PVM_FrqWork") or acqp.first("BF1")
    return header_protocol(mhz=mhz, b1_ut=b1_ut, tsat_s=tsat_s, pulse_count=count)
