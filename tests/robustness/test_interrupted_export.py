import errno
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from synthetic import OFFSETS, contents, save_scan, spectrum

import napari_cest as nc
from napari_cest.cli import main
from napari_cest.io.atomic import atomic_path
from napari_cest.io.folder_export import replacing_results, undo_unfinished

OLD = {"b0.nii": "old b0", "stale.nii": "old", "mask.nii": "same", "figures/a.png": "old figure"}
NEW = {"b0.nii": "new b0", "t1.nii": "new", "mask.nii": "same", "dicom/b0.dcm": "new map"}


def export(folder, files, **options):
    with replacing_results(folder, **options) as staging:
        for name, text in files.items():
            (staging / name).parent.mkdir(exist_ok=True)
            (staging / name).write_text(text, encoding="utf-8")


@pytest.fixture
def out(tmp_path):
    export(tmp_path / "out", OLD)
    (tmp_path / "out/notes.txt").write_bytes(b"mine")
    return tmp_path / "out"


def on_each_change(monkeypatch, action):
    """Call ``action`` before each rename or removal, but not for those that it makes."""
    busy = []

    def watched(function):
        def call(*arguments, **options):
            if not busy:
                busy.append(True)
                try:
                    action()
                finally:
                    busy.clear()
            return function(*arguments, **options)

        return call

    for name in ("replace", "rename", "unlink", "rmdir"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))


def states_during(work, folder):
    """Copies of the folder as a kill at each step of ``work`` would leave it."""
    copies = []
    with pytest.MonkeyPatch.context() as patch:
        on_each_change(
            patch, lambda: copies.append(shutil.copytree(folder, Path(f"{folder}-{len(copies)}")))
        )
        work()
    return copies


def test_a_kill_at_any_step_mixes_nothing_and_loses_nothing(out):
    old = contents(out)
    killed = states_during(lambda: export(out, NEW), out)
    new = contents(out)
    mid_swap = [folder for folder in killed if not (folder / "manifest.json").exists()]
    assert len(mid_swap) > 5
    twice = states_during(lambda: undo_unfinished(mid_swap[-1]), mid_swap[-1])
    for folder in killed + twice:
        seen = contents(folder, hidden=False)
        assert seen.items() <= old.items() or seen.items() <= new.items()
        assert "manifest.json" not in seen or seen in (old, new)
        undo_unfinished(folder)
        assert contents(folder) == (new if seen == new else old)
        export(folder, NEW)
        assert contents(folder) == new and not list(folder.glob(".*"))


def test_the_next_export_recovers_from_a_real_kill_in_mid_swap(out):
    program = """
import os, pathlib, signal, sys
from napari_cest.io.folder_export import replacing_results
def kill(event, arguments):
    if event == "os.rename" and arguments[1].endswith("t1.nii"):
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
sys.addaudithook(kill)
with replacing_results(pathlib.Path(sys.argv[1])) as staging:
    for name in ("b0.nii", "t1.nii"):
        (staging / name).write_bytes(b"killed")
"""
    old = contents(out)
    assert subprocess.run([sys.executable, "-c", program, out]).returncode != 0
    assert contents(out, hidden=False) == {"b0.nii": b"killed", "notes.txt": b"mine"}
    with pytest.raises(nc.Cancelled), replacing_results(out):
        raise nc.Cancelled
    assert contents(out) == old


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (PermissionError(13, "In use"), nc.CestError)],
)
def test_ctrl_c_or_a_locked_file_during_the_swap_undoes_it(out, error, raised):
    old = contents(out)
    for fatal in range(6):

        def fail(steps=itertools.count(), fatal=fatal):  # noqa: B008
            if not (out / "manifest.json").exists() and next(steps) == fatal:
                raise error

        with pytest.MonkeyPatch.context() as patch, pytest.raises(raised):
            on_each_change(patch, fail)
            export(out, NEW)
        assert contents(out) == old


def test_of_two_exports_at_once_the_later_stands_whole(out):
    with pytest.raises(nc.CestError, match="Another export"), replacing_results(out) as staging:
        export(out, NEW)
        with atomic_path(staging / "late.nii") as file:
            file.write_bytes(b"late")
    assert contents(out).keys() == {*NEW, "manifest.json", "notes.txt"}


def test_an_input_is_known_under_another_spelling(out, tmp_path):
    """As T1.nii is t1.nii on Windows and macOS."""
    (tmp_path / "T1.nii").write_bytes(b"measured")
    os.link(tmp_path / "T1.nii", out / "t1.nii")
    with pytest.raises(nc.CestError, match=r"replace the input “t1\.nii"):
        export(out, NEW, inputs=[tmp_path / "T1.nii"], overwrite=True)


def test_a_write_removes_what_a_killed_one_left(tmp_path):
    for name in (".0123abcd-a[1].nii", ".notmine1-a[1].nii"):
        (tmp_path / name).touch()
    with atomic_path(tmp_path / "a[1].nii") as file:
        file.touch()
    assert contents(tmp_path).keys() == {"a[1].nii", ".notmine1-a[1].nii"}


@pytest.fixture
def command(tmp_path):
    scan = save_scan(tmp_path / "cest.nii", np.r_[1, spectrum(OFFSETS)])
    offsets = "; ".join(map(str, np.r_[300, OFFSETS]))
    words = ["run", str(scan), "--offsets", offsets, "--model", "none", "--figures", "none"]
    return lambda *more: main([*words, "--out", str(tmp_path / "out"), *more])


def test_a_full_disk_keeps_the_earlier_results(command, out):
    resource = pytest.importorskip("resource")
    old, limits = contents(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    nc.run(out.with_name("cest.nii"), offsets=np.r_[300, OFFSETS], model="none")  # compiles
    resource.setrlimit(resource.RLIMIT_FSIZE, (200, limits[1]))
    try:
        with pytest.raises(SystemExit, match=r"Cannot write \S*out”: .*Free some space"):
            command()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(out) == old and not list(out.glob(".*"))


def test_a_read_only_folder_keeps_the_earlier_results(command, out, monkeypatch):
    old, make = contents(out), os.mkdir

    def deny(path, *arguments, **options):
        if str(path).startswith(f"{out}{os.sep}"):
            raise PermissionError(errno.EACCES, "Permission denied")
        make(path, *arguments, **options)

    monkeypatch.setattr(os, "mkdir", deny)
    with pytest.raises(SystemExit, match=r"Permission denied\. Choose a folder"):
        command()
    assert contents(out) == old
