"""The files that settings name: where they are, and whether they have changed."""

import hashlib
import json
import os
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.names import file_sha256
from napari_cest.data.scan import Scan
from napari_cest.io.door import read_input
from napari_cest.io.neighbours import b0_scan_beside
from napari_cest.io.scans import read_scan, split_source
from napari_cest.io.statements import own_statements
from napari_cest.pipeline.recipe import Recipe, file_fields
from napari_cest.pipeline.references import SERIES, with_offsets

UNREADABLE = "unreadable"
_OLD = "0.2.0 "


def with_paths(settings: Mapping[str, Any], change: Callable[[str, bool], str]) -> dict[str, Any]:
    """Apply ``change`` to what may be a path. It is told whether the text surely is one."""
    changed, images = dict(settings), file_fields("scan")
    for name in settings.keys() & file_fields("scan", "text"):
        if isinstance(value := settings[name], list | tuple):
            changed[name] = tuple(change(item, True) for item in value)
        elif value and isinstance(value, str):
            changed[name] = change(value, name in images)
    if further := settings.get("quantify_options"):
        changed["quantify_options"] = {
            method: {n: change(v, False) if isinstance(v, str) else v for n, v in own.items()}
            for method, own in further.items()
        }
    return changed


def exists(source: str | Path) -> bool:
    """Whether a file or folder is there, with or without a ``#selector``."""
    return any(map(os.path.exists, (source, str(source).rpartition("#")[0])))


def located(settings: Mapping[str, Any], *folders: Path) -> dict[str, Any]:
    """Absolute paths: each from the first of ``folders`` that has it, or else from the first."""

    def locate(text: str, is_path: bool) -> str:
        typed = os.path.expanduser(text)  # noqa: PTH111 - never raises
        spellings = typed, typed.replace("\\", "/")
        places = [os.path.normpath(folder / s) for folder in folders for s in spellings]
        there = filter(exists if is_path else os.path.isfile, places)
        return next(there, places[1] if is_path else text)

    return with_paths(settings, locate)


def checksums(recipe: Recipe) -> dict[str, str]:
    """A SHA-256 for each input, under its role: ``t1``, ``b1_scans``, ``b1_scans+``, ...

    Images count as they are read, so that sidecars, offset lists beside them and the other
    files of a series count too, and dates and copies do not.
    """
    return {role: _checksum(role, source) for role, source in _sources(recipe).items()}


def changed_inputs(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Inputs that cannot be read, or whose content is no longer what it was."""
    return [
        name for name in now if now[name] == UNREADABLE or before.get(name) not in (None, now[name])
    ]


def by_role(stored: Mapping[str, str]) -> dict[str, str]:
    """Checksums under today's keys. Those of 0.2.0, like ``t1: t1.nii.gz``, get a mark."""
    found: dict[str, str] = {}
    for key, digest in stored.items():
        option, is_old, _ = key.partition(":")
        found[_free_role(option, found)] = _OLD + digest if is_old else digest
    return found


def renewed(stored: Mapping[str, str], recipe: Recipe) -> dict[str, str]:
    """``stored``, with today's checksum for each of 0.2.0 whose input is unchanged."""
    found = dict(stored)
    old = {role: d.removeprefix(_OLD) for role, d in stored.items() if d.startswith(_OLD)}
    for role, source in _sources(recipe).items() if old else ():
        with suppress(CestError, OSError):
            if role in old and old[role] in _old_checksums(role, source):
                found[role] = _checksum(role, source)
    return found


def _free_role(option: str, taken: Container[str]) -> str:
    while option in taken:
        option += "+"
    return option


def _is_image(role: str) -> bool:
    return role.rstrip("+") in file_fields("scan")


def _sources(recipe: Recipe) -> dict[str, str]:
    found: dict[str, str] = {}
    named = {name: getattr(recipe, name) for name in file_fields("scan", "text")}
    if recipe.cest and recipe.b0 == "auto" and not (recipe.wassr or recipe.wasabi or recipe.b0_map):
        named["wassr"] = (entry := b0_scan_beside(recipe.cest)) and entry.source
    for name, value in (*named.items(), *recipe.own_options.items()):
        for source in value if isinstance(value, tuple) else [value]:
            if source and isinstance(source, str) and (_is_image(name) or os.path.isfile(source)):  # noqa: PTH113
                found[_free_role(name, found)] = source
    return found


def _voxel_digest(scan: Scan) -> Any:
    digest = hashlib.sha256()
    for frame in scan.frames:
        digest.update(frame.tobytes())
    if scan.s0 is not None:
        digest.update(scan.s0.tobytes())
    return digest


def _grid(scan: Scan) -> tuple[Any, ...]:
    return scan.frames.shape, scan.geometry.affine.round(6).tolist()


def _checksum(role: str, source: str) -> str:
    try:
        if not _is_image(role):
            return file_sha256(Path(source))
        scan = with_offsets(read_input(role, source), role, source)
        is_series = role.rstrip("+") in SERIES
        statements = own_statements(scan, split_source(source)[0])[0] if is_series else []
    except (CestError, OSError):
        return UNREADABLE
    relaxation = scan.relaxation and scan.relaxation.values.tolist()
    facts: list[Any] = [_grid(scan), scan.unit, _stated(scan.protocol), relaxation]
    facts += [_stated(statement.protocol) for statement in statements]
    if offsets := scan.offsets:
        columns = {name: values.tolist() for name, values in offsets.columns.items()}
        facts += [offsets.values.tolist(), offsets.unit, _stated(offsets.protocol), columns]
    digest = _voxel_digest(scan)
    digest.update(json.dumps(facts, sort_keys=True, default=float).encode())
    return digest.hexdigest()


def _stated(protocol: Protocol) -> dict[str, Any]:
    """Without its gaps, so that a new field of ``Protocol`` changes no checksum."""
    return {name: value for name, value in asdict(protocol).items() if value is not None}


def _old_checksums(role: str, source: str) -> Iterator[str]:
    """What 0.2.0 may have stored. It read less of a header, so any fact may have been a gap."""
    if not _is_image(role):
        yield file_sha256(Path(source))
        return
    scan = with_offsets(read_scan(source), role, source)
    lists = ["None"]
    if offsets := scan.offsets:
        for unit, protocol in product({offsets.unit, None}, _old_protocols(offsets.protocol)):
            lists.append(f"({offsets.values.tolist()}, {unit!r}, {protocol})")
    relaxations = None, scan.relaxation and scan.relaxation.values.tolist()
    choices = product({scan.unit, ""}, _old_protocols(scan.protocol), relaxations, lists)
    voxels = _voxel_digest(scan)
    for unit, protocol, relaxation, listed in choices:
        digest = voxels.copy()
        digest.update(f"({_grid(scan)}, {unit!r}, {protocol}, {relaxation}, {listed})".encode())
        yield digest.hexdigest()


def _old_protocols(protocol: Protocol) -> list[str]:
    facts = protocol.mhz, protocol.b1_ut, protocol.tsat_s, protocol.pulse_count
    text = "Protocol(mhz={!r}, b1_ut={!r}, tsat_s={!r}, pulse_count={!r})"
    return [text.format(*known) for known in product(*({fact, None} for fact in facts))]
