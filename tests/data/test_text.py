import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_cest.data.errors import CestError
from napari_cest.data.text import read_text

# A guess from the look of these cells takes some of their mixtures in UTF-8 for Windows-1252.
CELLS = ["B1 (µT)", "Jörg", "é", "–1", "°C", "“a”", "1\u00a0500", "±", "Ø", "cest", "-3.5", "0,25"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(cells=st.lists(st.sampled_from([*CELLS, "−3.5", "Δω", "鼠", "\n"]), max_size=12))
def test_text_is_read_as_it_was_written(tmp_path_factory, encoding, cells):
    content = ";".join(cells).encode(encoding, errors="ignore")
    (path := tmp_path_factory.getbasetemp() / "written.txt").write_bytes(content)
    assert read_text(path) == content.decode(encoding)


def test_every_line_end_becomes_a_newline(tmp_path):
    (path := tmp_path / "a.txt").write_bytes(b"1\r\n2\r3\n")
    assert read_text(path) == "1\n2\n3\n"


def test_a_title_in_another_code_page_does_not_spoil_the_numbers(tmp_path):
    (path := tmp_path / "a.txt").write_bytes("周波数\n1\n".encode("shift_jis") + b"\x81")
    assert read_text(path).split("\n")[1] == "1"


def test_refusals(tmp_path):
    with pytest.raises(CestError, match="Cannot read"):
        read_text(path := tmp_path / "a.txt")
    path.write_text("1\n2\n", encoding="utf-16-le")  # without a byte-order mark
    with pytest.raises(CestError, match="not plain text"):
        read_text(path)
    path.write_bytes(b"1\n" * 2**20)
    with pytest.raises(CestError, match="limit of 1 MB"):
        read_text(path, max_mb=1)
    assert read_text(path, max_mb=1, start_only=True).startswith("1\n1\n")
