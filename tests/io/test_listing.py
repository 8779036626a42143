import shutil
from contextlib import suppress
from pathlib import Path

import nibabel
import numpy as np
import pytest
from dicom_files import classic, save, stored_values

from napari_cest.data.acquisition import Protocol
from napari_cest.data.errors import CestError
from napari_cest.data.scan import OffsetList
from napari_cest.io.folder_export import replacing_results
from napari_cest.io.listing import list_scans
from napari_cest.io.neighbours import b0_scan_beside
from napari_cest.io.roles import series_role, volume_role
from napari_cest.io.scans import read_scan

SERIES = stored_values(6, 2)


def roles(folder):
    entries = list_scans(folder)
    return {
        Path(entry.source).relative_to(folder).as_posix(): entry.role
        for entry in entries
        if entry.role
    }


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("siemens-phantom", {"aptw": "cest", "wasabi": "wasabi"}),
        ("bruker-mouse-tumour", {"3": "anatomy", "4": "cest"}),
        ("t1-ir-phantom", {"dicom": "t1"}),
        ("nifti-invivo", {"CEST.nii": "cest", "mask.nii": "mask"}),
        ("epi-3t", {"MouseEPI.mat": "cest", "PhantomEPI.mat": "cest"}),
        ("vendor-dicom", {"philips-field-map/dicom#801.fieldmap": "b0-map"}),
        ("offset-lists", {}),
        (
            "human-brain-7t",
            {
                "Example_data.mat": "cest",
                "b0_ppm.nii.gz": "b0-map",
                "b1_relative.nii.gz": "b1-map",
                "s0.nii.gz": "s0",
                "saturated.nii.gz": "cest",
                "t1_ms.nii.gz": "t1",
            },
        ),
        (
            "rat-stroke-7t",
            {f"{n}_{i}.nii.gz": r for n, r in (("z", "cest"), ("r1", "r1")) for i in range(4)},
        ),
    ],
)
def test_roles_in_real_folders(real_data, folder, expected):
    assert roles(real_data / folder) == expected


def test_every_entry_of_a_flat_study_reads_as_listed(tmp_path):
    inversions = [classic(SERIES[:1], number=10 + n, InversionTime=100 * (n + 1)) for n in range(3)]
    per_offset = [
        classic(SERIES[:1], number=20 + n, SeriesDescription=f"cest {n}", EchoTime=3)
        for n in range(5)
    ]
    named = [
        classic(SERIES[:frames], number=number, SeriesDescription=name, EchoTime=number + 4)
        for number, name, frames in [(1, "Localizer", 1), (2, "t1_mprage", 1), (3, "APTw", 6)]
    ]
    save(tmp_path, *inversions, *per_offset, *named)
    save(tmp_path / "other", classic(SERIES, number=3, SeriesDescription="WASSR"))
    seen = []
    entries = list_scans(tmp_path, progress=seen.append)
    assert [entry.role for entry in entries] == [None, "anatomy", "cest", "t1", "cest", "wassr"]
    assert seen == sorted(seen) and seen[-1] == 1
    for entry in entries:
        assert read_scan(entry.source).frames.shape == (entry.frame_count, *entry.shape)


def test_parrec_entries_read_as_listed(tmp_path):
    samples = Path(nibabel.__file__).parent / "tests" / "data"
    for file in samples.glob("phantom_EPI_asc_CLEAR_2_1.*"):
        shutil.copy(file, tmp_path)
    (entry,) = list_scans(tmp_path)
    assert read_scan(entry.source).frames.shape == (entry.frame_count, *entry.shape)


@pytest.mark.parametrize("kind", ["scan", "study", "comparison", "simulation"])
def test_results_are_not_listed_but_inputs_beside_them_are(tmp_path, kind):
    image = nibabel.Nifti1Image(SERIES.T, np.eye(4))
    nibabel.save(image, tmp_path / "cest.nii")
    with replacing_results(tmp_path, kind=kind) as staging:
        nibabel.save(image, staging / "z.nii.gz")
    assert list(roles(tmp_path)) == ["cest.nii", *["z.nii.gz"] * (kind == "simulation")]


def test_broken_scans_are_listed_with_the_cause(tmp_path):
    save(tmp_path / "a", classic(SERIES, SeriesDescription="cest"))[2, 1].unlink()
    (tmp_path / "cest.nii").write_text("broken")
    (tmp_path / "results.csv").write_text("roi,mean\ntumour,2\n")
    with suppress(OSError):  # on Windows, links need a privilege
        (tmp_path / "a" / "loop").symlink_to(tmp_path)
    dicom, nifti = list_scans(tmp_path)
    assert dicom.role is nifti.role is None
    assert "incomplete" in dicom.reason and "damaged" in nifti.reason
    with pytest.raises(CestError, match="not a folder"):
        list_scans(tmp_path / "absent")


@pytest.mark.parametrize(
    ("name", "reach_ppm", "protocol", "role"),
    [
        ("gre_cest_MP044_WASABI", 2, {}, "wasabi"),
        ("cestFISP", 1.5, {"b1_ut": 0.3}, "wassr"),
        ("scan", 2, {"tsat_s": 0.005, "b1_ut": 3.7}, "wasabi"),
        ("scan", 1.5, {"tsat_s": 2, "b1_ut": 2}, "cest"),
        ("wassr_then_cest", 7, {}, "cest"),
        ("gre_cest", 0, {}, "t1"),
    ],
)
def test_header_offsets_decide_the_role(name, reach_ppm, protocol, role):
    offsets = OffsetList(np.linspace(-reach_ppm, reach_ppm, 21), "ppm", "x", Protocol(**protocol))
    assert series_role(name, offsets, from_header=True)[0] == role


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("T1w", "anatomy"),
        ("t1", "t1"),
        ("rat1_M0", "s0"),
        ("mtrasym_b0corr", None),
        ("tumor1", None),
    ],
)
def test_names_of_single_volumes(name, role):
    assert volume_role(name, acquired=False)[0] == role


def study(folder, **b0_elements):
    save(folder / "cest", classic(SERIES, SeriesDescription="APTw"))
    save(folder / "b0", classic(SERIES, number=2, SeriesDescription="WASSR", **b0_elements))
    return folder / "cest"


def test_b0_scan_beside_the_real_phantom(real_data):
    entry = b0_scan_beside(real_data / "siemens-phantom/aptw")
    assert (entry.source, entry.role) == (str(real_data / "siemens-phantom/wasabi"), "wasabi")
    for source in (
        "siemens-phantom/wasabi",
        "bruker-mouse-tumour/4",
        "nifti-invivo/CEST.nii",
        "no",
    ):
        assert b0_scan_beside(real_data / source) is None


def test_b0_scan_is_found_among_broken_neighbours(tmp_path, monkeypatch):
    cest = study(tmp_path)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "1.dcm").write_text("broken")
    monkeypatch.chdir(cest)
    for source in (".", next(cest.iterdir()), f"{tmp_path}#1"):
        assert b0_scan_beside(source).description == "WASSR"


@pytest.mark.parametrize(
    "difference",
    [
        {"PatientID": "subject-2"},
        {"StudyInstanceUID": "1.7"},
        {"FrameOfReferenceUID": "1.7"},
        {"ImagingFrequency": 123.25002},
    ],
)
def test_b0_scan_of_another_examination_or_adjustment_is_not_offered(tmp_path, difference):
    assert b0_scan_beside(study(tmp_path, **difference)) is None


def test_of_two_b0_scans_neither_is_offered(tmp_path):
    save(tmp_path / "again", classic(SERIES, number=3, SeriesDescription="WASABI"))
    assert b0_scan_beside(study(tmp_path)) is None


@pytest.mark.parametrize("same_study", [True, False])
def test_bruker_b0_scan_must_be_of_the_same_study(real_data, tmp_path, same_study):
    for number in ("4", "5"):
        for name in ("method", "acqp", "visu_pars", "pdata/1/visu_pars", "pdata/1/2dseq"):
            content = (real_data / "bruker-mouse-tumour/4" / name).read_bytes()
            if number == "5" and name == "method":
                head, rest = content.split(b"##$MT_Offsets_NoM0=")
                listed = b"##$MT_Offsets_NoM0=( 4 )\n-300 -100 100 300\n"
                content = head + listed + rest[rest.index(b"##$") :]
            if number == "5":
                content = content.replace(b"cestFISP_PRE_INJ", b"WASSR")
                content = content if same_study else content.replace(b"9495.545", b"9495.546")
            (tmp_path / number / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / number / name).write_bytes(content)
    entry = b0_scan_beside(tmp_path / "4")
    assert (entry and entry.source) == (str(tmp_path / "5") if same_study else None)
