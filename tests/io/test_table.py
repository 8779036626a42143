import csv

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from napari_cest.data.errors import CestError
from napari_cest.io.table import read_table, write_csv

REQUIRED = "subject", "cest"
WANTED = [
    {"subject": "Jörg", "cest": "a.nii", "b0_map": "b.nii"},
    {"subject": "2", "cest": "c.nii"},
]


@pytest.mark.parametrize(
    "text",
    [
        "subject,cest,b0_map\nJörg,a.nii,b.nii\n2,c.nii,\n",
        "\ufeffSubject;CEST;B0 map;;\r\nJörg;a.nii;b.nii;;\r\n;;;;\r\n2;c.nii;;;\r\n\r\n",
        "sep=;\nMy study, 2024\n\n subject ; cest ; --b0-map\n Jörg ; a.nii ; b.nii\n2;c.nii",
        'subject\tcest\tb0_map\r"Jörg"\t"a.nii"\tb.nii\r2\tc.nii\r',
    ],
)
def test_spreadsheet_spellings_give_one_table(tmp_path, text):
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    assert list(read_table(path, required=REQUIRED).values()) == WANTED


def test_workbook_on_a_later_sheet_with_numbers_and_a_formula_like_name(tmp_path):
    book = Workbook()
    sheet = book.create_sheet()
    for row in (["Rats"], [], ["SUBJECT", "cest", "mhz"], ["=1+1", "a", 200.5], [], [2.0, "c"]):
        sheet.append(row)
    book.save(path := tmp_path / "t.XLSX")
    assert read_table(path, required=REQUIRED) == {
        4: {"subject": "=1+1", "cest": "a", "mhz": "200.5"},
        6: {"subject": "2", "cest": "c"},
    }


def test_a_second_sheet_of_scans_is_not_dropped(tmp_path):
    book = Workbook()
    for sheet in (book.active, book.create_sheet()):
        sheet.append(REQUIRED)
        sheet.append([sheet.title, "a.nii"])
    book.save(path := tmp_path / "t.xlsx")
    with pytest.raises(CestError, match="several sheets"):
        read_table(path, required=REQUIRED)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", b"name,scan\na,b", "subject and cest"),
        ("t.csv", b"", "subject and cest"),
        ("t.csv", b"subject,cest\n\0\0", "UTF-8"),
        ("t.csv", "subject,cest\nJörg,a".encode("cp1252"), "UTF-8"),
        ("t.csv", b"subject,cest,offsets\na,b,-300,-4:1:4", "Row 2 .* more cells"),
        ("t.csv", b'subject,cest\n"a,b\nc,d\n', "Row 2 .* quote"),
        ("t.csv", b"subject,cest,T1,t1\na,b,c,d", "t1 twice"),
        ("t.csv", b"subject,cest\n" + b"a,b\n" * 10_001, "10,000 rows"),
        ("t.xlsx", b"subject,cest", "not XLSX"),
    ],
    ids=range(9),
)
def test_refusals_name_the_cause(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(CestError, match=cause):
        read_table(path, required=REQUIRED)


@given(st.text(alphabet='ab,;"\n\r\t\0= é', max_size=30))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    (path := tmp_path_factory.mktemp("t") / "t.csv").write_text(f"subject,cest\n{text}", "utf-8")
    try:
        rows = read_table(path, required=REQUIRED)
    except CestError as refusal:
        assert "t.csv" in str(refusal)
    else:
        assert all(row and row.keys() <= set(REQUIRED) for row in rows.values())


def test_written_text_is_never_a_formula_and_numbers_stay_numbers(tmp_path):
    write_csv(path := tmp_path / "t.csv", ["a", "b"], [["=1+1", -0.5], ["x,y", float("nan")]])
    assert list(csv.reader(path.read_text("ascii").splitlines()))[1:] == [
        ["'=1+1", "-0.5"],
        ["x,y", ""],
    ]
    write_csv(path, ["a"], [["Jörg"]])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    assert pd.read_csv(path).a[0] == "Jörg"
