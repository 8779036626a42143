"""Offsets and saturation in a Pulseq sequence."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.data.text import read_text
from napari_cest.io.offsets.checks import check_count, offset_array
from napari_cest.io.offsets.columns import NUMBER, parse_number
from napari_cest.io.offsets.facts import pulse_train, with_facts
from napari_cest.io.offsets.pulseq_events import played_saturation

_DEAD_TIME_SHARE = 0.02  # what a definition may differ by, as it leaves out the RF's dead times


def pulseq_offsets(path: Path) -> OffsetList:
    """The list under ``[DEFINITIONS]``, as often as the sequence plays it.

    Definitions are free notes, often left over from another sequence, so the events outrank them.
    """
    source = f"“{path.name}”"
    _, *parts = re.split(r"(?m)^ *\[([A-Z]+)\]", read_text(path, start_only=True))
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    lines = map(str.split, sections.get("DEFINITIONS", "").splitlines())
    words = {line[0].lower(): line[1:] for line in lines if line}
    if "offsets_ppm" not in words:
        raise CestError(
            f"{source} has no offsets_ppm under [DEFINITIONS]. Give the offsets as a list."
        )
    place = f"{source}, offsets_ppm"
    values = offset_array([parse_number(word, place) for word in words["offsets_ppm"]], place)
    definitions = {
        name: np.array(numbers, float).clip(-1e12, 1e12)
        for name, numbers in words.items()
        if numbers and all(re.fullmatch(NUMBER, word) for word in numbers)
    }
    announced = definitions.get("num_meas", [len(values)])[0]
    omits_s0 = "m0_offset" in definitions and announced == len(values) + 1
    one_pass = np.r_[definitions["m0_offset"][0], values] if omits_s0 else values

    played = played_saturation(sections, definitions) if values.any() else None
    if played and (listed := _as_played(one_pass, played.pop("offset_hz"))) is not None:
        facts = _checked(_defined(definitions, listed, len(one_pass)), played)
    else:
        listed = _at_each_power(one_pass, definitions, source)
        facts = _defined(definitions, listed, len(one_pass))
    if announced > len(listed) + 1:
        raise CestError(
            f"{source} lists {len(values)} offsets for {announced:g} measurements. "
            "Use a complete copy of the file."
        )
    check_count(len(listed), source)
    facts["pulse_shape"] = facts.get("pulse_shape") or _named_shape(words.get("seq_id_string", []))
    if omits_s0 and len(listed) == len(one_pass):
        facts = {name: fact[1:] if np.ndim(fact) else fact for name, fact in facts.items()}
        return with_facts(OffsetList(values, "ppm", source, omits_s0=True), facts)
    return with_facts(OffsetList(listed, "ppm", source), facts)


def _as_played(one_pass: np.ndarray, offsets_hz: np.ndarray) -> np.ndarray | None:
    """The offset of each readout, if the events play the list a whole number of times."""
    passes, rest = divmod(len(offsets_hz), len(one_pass))
    has_pulses = np.isfinite(offsets_hz)
    if rest or has_pulses.mean() < 0.5:  # a readout of its own has many ADC blocks to a frame
        return None
    if passes == 1:
        return one_pass
    played_hz = offsets_hz[has_pulses]
    for listed in (np.tile(one_pass, passes), np.repeat(one_pass, passes)):
        listed_ppm = listed[has_pulses]
        mhz = np.abs(played_hz).max() / max(np.abs(listed_ppm).max(), 1e-9)
        if mhz and np.allclose(played_hz, mhz * listed_ppm, rtol=0.01, atol=0.01 * mhz):
            return listed
    return None


def _at_each_power(
    one_pass: np.ndarray, definitions: dict[str, np.ndarray], source: str
) -> np.ndarray:
    """The offset of each readout, from the definitions alone."""
    powers = _powers(definitions)
    passes = 1 if len(powers) == len(one_pass) else len(powers)
    check_count(passes * len(one_pass), source)
    readable = {"b1pa": [len(powers)], "tsat": [passes, len(one_pass)]}
    for name, lengths in readable.items():
        if len(set(definitions.get(name, []))) > 1 and len(definitions[name]) not in lengths:
            raise CestError(
                f"{source} defines several values of {name}, and its events do not tell which "
                "frame has which saturation. Give the offsets as a table with a row for each "
                "frame: offset_ppm, b1_ut, tsat_s.",
                option="offsets",
            )
    return np.tile(one_pass, passes)


def _powers(definitions: dict[str, np.ndarray]) -> np.ndarray:
    """The root mean square of B1, whose older name is the continuous-wave power equivalent."""
    return definitions.get("b1rms", definitions.get("b1cwpe", np.array([np.nan])))


def _defined(
    definitions: dict[str, np.ndarray], listed: np.ndarray, pass_length: int
) -> dict[str, Any]:
    """Each frame's facts. A definition has one value, one for each offset, or one for each pass."""

    def spread(values: np.ndarray) -> np.ndarray:
        if len(values) in (1, pass_length):
            return np.resize(values, len(listed))
        if len(values) * pass_length == len(listed):
            return np.repeat(values, pass_length)
        return np.full(len(listed), np.nan)

    def defined(name: str) -> np.ndarray:
        return spread(definitions.get(name, np.array([np.nan])))

    def either(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(first), second, first)

    count = defined("n_pulses")
    train = pulse_train(count, defined("tp"), defined("td"))
    is_s0 = np.abs(listed) >= np.abs(defined("m0_offset"))
    return {
        "mhz": defined("freq")[0],
        "b1_ut": spread(_powers(definitions)),
        "tsat_s": either(defined("tsat"), train["tsat_s"]),
        "pulse_count": count,
        "duty_cycle": np.where(count == 1, 1, either(train["duty_cycle"], defined("dcsat"))),
        "recovery_s": either(np.where(is_s0, defined("trec_m0"), np.nan), defined("trec")),
    }


def _checked(defined: dict[str, Any], played: dict[str, Any]) -> dict[str, Any]:
    """The defined facts where the events bear them out, and else those of the events."""
    facts = defined | played
    for name in defined.keys() & played.keys():
        is_known = ~np.isnan(played[name])
        if np.allclose(defined[name][is_known], played[name][is_known], rtol=_DEAD_TIME_SHARE):
            facts[name] = defined[name]
        else:
            facts[name] = np.where(is_known, played[name], defined[name])
    return facts


def _named_shape(words: list[str]) -> str | None:
    """The Pulseq-CEST library names a sequence by its pulses, as in ``_36SincGauss_``."""
    found = re.search(r"_[0-9]+(sincgauss|gauss)(_|$)", " ".join(words).lower())
    return {"sincgauss": "sinc-gaussian", "gauss": "gaussian"}[found[1]] if found else None
