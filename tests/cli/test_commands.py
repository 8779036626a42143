import json
import subprocess
import sys

import numpy as np
import pytest
from synthetic import read, save_scan, spectrum

import napari_cest as nc
from napari_cest.cli import main

X = np.r_[-300, -4:4.1:0.25]


@pytest.fixture
def scan(tmp_path):
    return str(save_scan(tmp_path / "scan.nii", np.r_[1, spectrum(X[1:])]))


def test_flags_override_a_recipe(scan, tmp_path):
    out = tmp_path / "out"
    main(
        [
            "run",
            scan,
            "--offsets",
            "-300, -4:0.25:4",
            "--no-drift",
            "--b0",
            "none",
            "--out",
            str(out),
        ]
    )
    main(["run", "--recipe", str(out / "recipe.toml"), "--asym-ppm", "2", "--out", str(out)])
    assert read(out / "mtrasym.nii.gz") == pytest.approx(100 * (spectrum(-2) - spectrum(2)), 1e-4)
    assert nc.read_recipe(out / "recipe.toml").drift is False


def test_info_and_convert_need_no_offsets_but_keep_them(scan, tmp_path, capsys):
    main(["info", scan, "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["shape"], found["offsets_ppm"]) == ([34, 1, 6, 8], None)
    target = tmp_path / "new" / "converted.nii.gz"
    convert = ["convert", scan, "--out", str(target)]
    main([*convert, "--offsets", "-60000, -800:50:800", "--unit", "hz", "--mhz", "200"])
    np.testing.assert_array_equal(read(target), read(scan))
    assert nc.load(target).offsets_ppm.tolist() == X.tolist()
    with pytest.raises(SystemExit, match="exists"):
        main(convert)
    with pytest.raises(SystemExit, match="is the input"):
        main(["convert", scan, "--out", scan, "--overwrite"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--offsets", "-4:0.25:4"], "scan.nii” has 34 frames, but there are 33"),
        (["--offsets", "-800:50:850"], "frequency"),
        (["--offsets", "-300, -4:0.25:4", "--model", "six-pool"], "cannot determine"),
        (["--offsets", "-300, -4:0.25:4", "--denoise", "magic"], "pca-median"),
        (["--offsets", "-300, -4:0.25:4", "--b0", "wassr"], "none was given"),
        (["--mhz", "three"], "mhz"),
        (["--recipe", "absent.toml"], "absent.toml"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(scan, tmp_path, flags, words):
    with pytest.raises(SystemExit, match=words):
        main(["run", scan, "--out", str(tmp_path / "out"), *flags])
    assert not (tmp_path / "out").exists()


def test_a_refusal_is_one_line_with_a_failing_status():
    command = [sys.executable, "-m", "napari_cest", "info", "absent.nii"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "absent.nii" in done.stderr
