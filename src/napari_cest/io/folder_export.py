"""Replace the results in a folder as a whole, and never anything that is not ours to replace.

An export works in a hidden folder within the target. It writes to ``new``, and then swaps: the
earlier results move to ``earlier``, the new ones move in, and their manifest moves in last.
While that manifest waits in the hidden folder, the swap can be undone, also after a kill.
"""

import json
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from napari_cest.data.errors import CestError
from napari_cest.data.names import file_sha256
from napari_cest.io.atomic import CannotWrite, atomic_path, cannot_write

MANIFEST = "manifest.json"
FORMAT_VERSION = 1
_UNFINISHED = ".unfinished-"


class WouldOverwrite(CestError):
    """The folder holds files that are replaced only when asked."""


@contextmanager
def replacing_results(
    folder: Path,
    *,
    kind: str = "scan",
    inputs: Collection[Path] = (),
    handmade: Collection[str] = (),
    overwrite: bool = False,
) -> Iterator[Path]:
    """Yield an empty folder whose files, once all are written, replace the last export.

    A manifest lists what was written, so that no stale result stays among new ones. Files
    that it does not list, that changed since, or that it marks ``handmade``, are replaced only
    with ``overwrite``, and ``inputs`` never. Results of another ``kind`` are not ours either.
    """
    work = _new_work_folder(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        undo_unfinished(folder)
        (work / "earlier").mkdir(parents=True)
        (work / "new").mkdir()
        yield work / "new"
        if not (work / "earlier").is_dir():
            raise CestError(f"Another export to “{folder}” took over. Give each its own folder.")
        _commit(work, kind, inputs, handmade, overwrite)
    except (OSError, CannotWrite) as error:
        cause = error if isinstance(error, OSError) else error.__cause__
        assert isinstance(cause, OSError)
        raise cannot_write(folder, cause) from cause
    finally:
        with suppress(OSError):  # the next export tries again
            _undo(work)


def require_replaceable(
    folder: Path, newer: Path, *, inputs: Collection[Path] = (), overwrite: bool = False
) -> None:
    """Refuse now if the export in ``newer`` could not replace that in ``folder`` later."""
    _in_the_way(folder, exported_digests(newer), "scan", inputs, overwrite)


def undo_unfinished(folder: Path) -> None:
    """Put back the results that a killed export moved aside, and remove what it wrote."""
    for work in list(folder.glob(f"{_UNFINISHED}*")):
        # Renamed first, so that an export that is still running can no longer swap.
        _undo(work.rename(_new_work_folder(folder)))


def exported_digests(folder: Path, kind: str = "scan") -> dict[str, str]:
    """Each file's SHA-256 as the last export wrote it. Empty if there was none of this kind."""
    return _read_manifest(folder, kind)[0]


def exported_files(folder: Path, kind: str = "scan") -> list[str]:
    """Those that are still there. An edited manifest cannot make them point outside the folder."""
    return sorted(exported_digests(folder, kind).keys() & _names(folder))


def is_handmade(source: str | None) -> bool:
    """Whether a file is a drawing among a scan's results, which a later export may replace."""
    file = Path(source or "")
    return bool(source) and file.name in _read_manifest(file.parent, "scan")[1]


def _new_work_folder(folder: Path) -> Path:
    return folder / f"{_UNFINISHED}{secrets.token_hex(4)}"


def _in_the_way(
    folder: Path, new: dict[str, str], kind: str, inputs: Collection[Path], overwrite: bool
) -> tuple[set[str], set[str]]:
    """The files that must leave for the ``new`` ones, and those that equal them and can stay."""
    earlier, earlier_handmade = _read_manifest(folder, kind)
    # Earlier names come from the disk, so that an edited manifest cannot point outside the folder.
    # New ones are looked up, as Windows and macOS take a user's T1.nii.gz for our t1.nii.gz.
    present = {
        name: file_sha256(folder / name)
        for name in {*new, *earlier.keys() & _names(folder)}
        if (folder / name).is_file()
    }
    unchanged = {name for name in present if present[name] == new.get(name)}
    sources = [path for path in inputs if path.is_file()]
    is_input = {name for name in present if any(map((folder / name).samefile, sources))}
    if clashing := sorted(is_input & set(new) - unchanged - {"recipe.toml"}):
        raise CestError(
            f"The results would replace the input “{', '.join(clashing)}” in “{folder}”. "
            "Choose another folder."
        )
    ours = {name for name in present if present[name] == earlier.get(name)} - earlier_handmade
    precious = set(present) - ours - unchanged - is_input
    if (folder / MANIFEST).exists() and not earlier:
        precious.add(MANIFEST)
    if precious and not overwrite:
        raise WouldOverwrite(
            f"“{folder}” holds “{', '.join(sorted(precious))}”: drawn, edited or made by other "
            "work. Choose another folder, or allow replacing them (overwrite)."
        )
    return set(present) - unchanged - (is_input - set(new)), unchanged


def _commit(
    work: Path, kind: str, inputs: Collection[Path], handmade: Collection[str], overwrite: bool
) -> None:
    folder = work.parent
    new = {name: file_sha256(work / "new" / name) for name in _names(work / "new")}
    leaving, unchanged = _in_the_way(folder, new, kind, inputs, overwrite)
    earlier_handmade = _read_manifest(folder, kind)[1]
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "sha256": new,
        "handmade": sorted({*handmade, *(earlier_handmade & unchanged)}),
    }
    with atomic_path(work / MANIFEST) as temporary:
        temporary.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
    for name in [MANIFEST] * (folder / MANIFEST).is_file() + sorted(leaving):
        _move(name, folder, work / "earlier")
    for name in sorted(set(new) - unchanged):
        _move(name, work / "new", folder)
    _move(MANIFEST, work, folder)


def _undo(work: Path) -> None:
    """Take back a swap that began and did not end. Every step can be repeated."""
    folder = work.parent
    if (work / MANIFEST).is_file():
        new = json.loads((work / MANIFEST).read_bytes())["sha256"]
        for name in (new.keys() & _names(folder)) - set(_names(work / "new")):
            if file_sha256(folder / name) == new[name]:
                _move(name, folder, work / "new")
        for name in sorted(_names(work / "earlier"), key=MANIFEST.__eq__):
            if not (folder / name).exists():
                _move(name, work / "earlier", folder)
        (work / MANIFEST).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(exist_ok=True)
    (source / name).replace(target / name)


def _names(folder: Path) -> list[str]:
    files = (*folder.glob("*"), *folder.glob("*/*"))
    return sorted(file.relative_to(folder).as_posix() for file in files if file.is_file())


def _read_manifest(folder: Path, kind: str) -> tuple[dict[str, str], set[str]]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["kind"] == kind:
            return dict(manifest["sha256"]), set(manifest["handmade"])
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return {}, set()
