"""Small files whose headers claim too much are refused, in a process short of memory."""

import gzip
import json
import math
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from dicom_files import classic, stored_values
from dicom_files import save as save_dicom
from scanner_files import write_bruker, write_fdf
from scipy.io import savemat
from synthetic import save, save_scan

from napari_cest.io.limits import MAX_FRAMES, MAX_VALUES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

CAPPED = """
import json, resource, sys
import h5py, openpyxl, pymatreader
import napari_cest.io.bruker, napari_cest.io.dicom, napari_cest.study.table
import napari_cest.report.run, napari_cest.study.run
from napari_cest.cli import main
main(sys.argv[1:])  # loads the libraries
with open("/proc/self/statm") as usage:
    cap = int(usage.read().split()[0]) * resource.getpagesize() + 400 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
answers = {}
for name, words in json.load(sys.stdin).items():
    try:
        main(words)
    except SystemExit as refusal:
        answers[name] = str(refusal)
print(json.dumps(answers))
"""
FORMATS = "nifti gzip frames dicom bruker mat5 mat73 struct par fdf csv rows"
IMAGES = "mask rois s0 anatomy t1 r1 b0-map b1-map wassr wasabi"
OTHERS = "range list recipe model spread table"


def nifti_header(path, shape):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    header["vox_offset"] = 352
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        file.write(header.binaryblock + bytes(100))
    return path


def sparse(path, megabytes):
    with path.open("wb") as file:
        file.write(b"1\n" * 2**23 + b"1\n")
        file.truncate(megabytes * 2**20)
    return path


def oversized_scans(folder):
    huge = 30000, 30000, 4
    datasets = classic(stored_values(2, 1), Rows=60000, Columns=60000)
    save_dicom(folder / "dicom", datasets)

    savemat(folder / "v5.mat", {"z": np.ones((3, 5, 7))})
    content = (folder / "v5.mat").read_bytes()
    content = content.replace(struct.pack("3i", 3, 5, 7), struct.pack("3i", *huge))
    (folder / "v5.mat").write_bytes(content)
    for name, variable in (("v73.mat", "z"), ("struct.mat", "scan/z")):
        with h5py.File(folder / name, "w", userblock_size=512) as file:
            file.create_dataset(variable, huge, "f8", chunks=True)
            file[variable].attrs["MATLAB_class"] = np.bytes_("double")
        with (folder / name).open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\x02IM")

    sample = Path(nibabel.__file__).parent / "tests/data/phantom_EPI_asc_CLEAR_2_1.PAR"
    (folder / "a.PAR").write_bytes(re.sub(rb" 64 +64 ", b" 30000 30000 ", sample.read_bytes()))
    (folder / "a.REC").write_bytes(bytes(100))

    (fdf := folder / "a.img/a.fdf").parent.mkdir()
    write_fdf(fdf, np.ones((3, 4)), slices=1, frames=1)
    fdf.write_bytes(fdf.read_bytes().replace(b"{4, 3}", b"{60000, 60000}"))
    (folder / "rows.csv").write_bytes(b"1.5,2\n" * (MAX_FRAMES + 1))
    return {
        "nifti": nifti_header(folder / "a.nii", huge),
        "gzip": nifti_header(folder / "a.nii.gz", huge),
        "frames": nifti_header(folder / "frames.nii", (1, 1, 1, 30000)),
        "dicom": folder / "dicom",
        "bruker": write_bruker(folder / "4", np.ones(9), [(2, "MOVIE")], size=(60000, 60000)),
        "mat5": folder / "v5.mat",
        "mat73": folder / "v73.mat",
        "struct": folder / "struct.mat",
        "par": folder / "a.PAR",
        "fdf": fdf.parent,
        "csv": sparse(folder / "a.csv", 1000),
        "rows": folder / "rows.csv",
    }


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    scan = save_scan(folder / "cest.nii", [1, 0.8, 0.1, 0.7], shape=(400, 400, 1))
    run = ["run", scan, "--offsets", "300, -3.5, 0, 3.5", "--mhz", 200, "--out", folder / "out"]
    scans = oversized_scans(folder)
    with zipfile.ZipFile(folder / "a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/sharedStrings.xml", bytes(2**27 + 1))
    # Small itself, but not on the scan's grid.
    coarse = save(folder / "s0.nii", np.ones((2, 2, 1, 9000)), np.diag([-100, 100, 2, 1]))
    commands = {name: ["info", source] for name, source in scans.items()}
    commands |= {name: [*run, f"--{name}", scans["gzip"]] for name in IMAGES.split()}
    commands |= {name: [*run, f"--{name}", scans["csv"]] for name in ("recipe", "model")}
    commands |= {
        "range": ["info", scan, "--offsets", "0:1e-9:5"],
        "list": ["info", scan, "--offsets", scans["csv"]],
        "spread": [*run, "--s0", coarse],
        "table": ["study", folder / "a.xlsx", "--out", folder / "out"],
        "memory": ["info", nifti_header(folder / "big.nii.gz", (1024, 1024, 1000))],
    }
    commands = {name: list(map(str, words)) for name, words in commands.items()}
    small = save_scan(folder / "small.nii", [1, 0.8, 0.1, 0.7])
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, "info", str(small)],
        input=json.dumps(commands).encode(),
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize("name", f"{FORMATS} {IMAGES} {OTHERS}".split())
def test_too_large_an_input_is_refused_by_its_limit(answers, name):
    assert "than the limit of" in answers[name]


def test_a_scan_within_the_limit_but_beyond_the_memory_is_refused(answers):
    assert "big.nii.gz” does not fit in the free memory" in answers["memory"]


def test_the_limits_admit_ten_whole_brains():
    assert 10 * math.prod((128, 128, 32, 89)) <= MAX_VALUES and MAX_FRAMES >= 10 * 89
