import pytest

from napari_cest.data.errors import CestError
from napari_cest.data.text import read_text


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
    with pytest.raises(CestError, match="UTF-8"):
        read_text(path)
    path.write_bytes(b"1\n" * 2**20)
    with pytest.raises(CestError, match="limit of 1 MB"):
        read_text(path, max_mb=1)
    assert read_text(path, max_mb=1, start_only=True).startswith("1\n1\n")
