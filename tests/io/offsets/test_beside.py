import pytest

from napari_cest.data.errors import CestError
from napari_cest.io.offsets.beside import offsets_beside

CEST, OTHER, WASSR = "3.5 0 -3.5", "-3.5 0 3.5", "0.5 0 -0.5"
SEQ = f"[DEFINITIONS]\noffsets_ppm {CEST}"


@pytest.fixture
def beside(tmp_path_factory):
    def find(scan, files, count=3):
        folder = tmp_path_factory.mktemp("day")
        for name, text in {scan: "", **files}.items():
            if name.endswith("/"):
                (folder / name).mkdir()
            else:
                (folder / name).write_text(text)
        found = offsets_beside(folder / scan, count)
        return found and found.source.split()[0].strip("“”")

    return find


@pytest.mark.parametrize(
    ("scan", "files", "expected"),
    [
        ("a.nii.gz", {"a.json": '{"offsets_ppm": [1, 2, 3]}', "offsets.txt": CEST}, "a.json"),
        ("a.nii.gz", {"a.json": '{"EchoTime": 1}', "offsets.txt": CEST}, "offsets.txt"),
        ("a.nii", {"offsets.txt": CEST, "offsets_long.txt": "1 2 3 4"}, "offsets.txt"),
        ("a.nii", {"offsets.txt": "1 2 3 4"}, "offsets.txt"),
        ("a.nii", {"offsets_hz.txt": "1050 0 -1050", "offsets_ppm.txt": CEST}, "offsets_ppm.txt"),
        ("a.nii", {"protocol.csv": "ppm\n3\n0\n-3"}, "protocol.csv"),
        ("a.nii", {"TREC.txt": "1 2 3", "notes.txt": "nothing moved"}, None),
        ("a.nii", {"b.nii": "", "b.json": '{"offsets_ppm": [1, 2, 3]}'}, None),
        ("a.nii", {"wassr_offsets.txt": WASSR}, None),
        ("cest.nii", {"offsets.txt": WASSR}, None),
        ("wassr.nii", {"offsets.txt": CEST}, None),
        ("wassr.nii", {"offsets.txt": CEST, "wassr_offsets.txt": WASSR}, "wassr_offsets.txt"),
        ("cest.nii", {"offsets.txt": CEST, "wassr_offsets.txt": WASSR}, "offsets.txt"),
        ("wasabi.nii", {"wassr_offsets.txt": WASSR}, None),
        ("dicom/", {"dicom/LIST.txt": CEST}, "LIST.txt"),
        ("dicom/", {"Offsetlist.txt": CEST}, "Offsetlist.txt"),
        ("a.nii", {"a.csv": "ppm,z\n-3,0.5\n0,0.1\n3,0.5"}, None),
        ("a.nii", {"a.csv": "ppm,B1 (uT)\n-3,1\n0,1\n3,2", "offsets.txt": CEST}, "a.csv"),
        ("apt/", {"apt.seq": SEQ, "other.seq": SEQ}, "apt.seq"),
        ("7/", {"other.seq": SEQ + " 4"}, None),
        ("run.1/", {"run.1.txt": CEST, "run.2.txt": OTHER}, "run.1.txt"),
    ],
)
def test_which_list_belongs_to_a_scan(beside, scan, files, expected):
    assert beside(scan, files) == expected


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"offsets1.txt": CEST, "offsets2.txt": OTHER}, r"differ: “offsets1\.txt”, “offsets2"),
        ({"offsets1.txt": "1 2", "offsets2.txt": "1 2 3 4"}, r"3 frames.*offsets1\.txt” has 2"),
        ({"low.seq": SEQ + "\nB1rms 1", "high.seq": SEQ + "\nB1rms 2"}, "they differ"),
        ({"offsets.txt": "1\n2x\n3"}, "line 2"),
        ({"a.json": "{", "offsets.txt": CEST}, "not valid JSON"),
    ],
)
def test_doubt_is_refused(beside, files, cause):
    with pytest.raises(CestError, match=cause):
        beside("a.nii", files)


def test_a_sequence_next_to_a_folder_is_offered_and_not_taken(beside):
    with pytest.raises(CestError, match="nothing shows that it was played") as refusal:
        beside("7/", {"APTw.seq": SEQ, "other.seq": SEQ + " 4", "empty.seq": ""})
    (answer,) = refusal.value.answers
    assert answer.settings["offsets"].endswith("APTw.seq")


def test_lists_that_agree_pool_their_facts(tmp_path):
    (tmp_path / "offsets.json").write_text('{"offsets_ppm": [3.5, 0, -3.5], "mhz": 300}')
    (tmp_path / "offsets.csv").write_text("ppm,b1_ut\n3.5,1\n0,1\n-3.5,2")
    found = offsets_beside(tmp_path / "a.nii", 3)
    assert (found.protocol.mhz, found.columns["b1_ut"].tolist()) == (300, [1, 1, 2])
