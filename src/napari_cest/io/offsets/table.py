"""Finding the rows of numbers in a text, with their header, separator and decimal mark."""

import re

from napari_cest.data.errors import CestError
from napari_cest.io.offsets.checks import check_count
from napari_cest.io.offsets.columns import OFFSET_NAME, UNIT, Table
from napari_cest.io.table import SEPARATORS, Rows, split_cells

_PLAIN = str.maketrans(
    dict.fromkeys("−–—‐‑‒﹣－", "-")  # noqa: RUF001
    | dict.fromkeys("\u00a0\u2009\u202f", " ")
    | dict.fromkeys("“”", '"')
    | dict.fromkeys("\ufeff\u200b\x1a", "")
)
_PUNCTUATION = " \t,;\"'[](){}"
_NUMERIC_CHARACTERS = re.compile(r"[-+0-9.eE:\s,;\"]*")
_FIRST_CELL_NUMERIC = re.compile(r"[-+]?\.?[0-9][-+0-9.eE:]*[ \"]*[,;\t]")
# A first value that went wrong, which must not pass for a title.
_MISTYPED = re.compile(
    r"(?:[a-z]+ )?[-+]\.?\d\S*"  # a sign and a digit, then anything
    r"|\ufffd+-?\.?\d\S*"  # a minus in another encoding
    r"|\d[\d.,oOl]*"  # letters for digits
    r"|#[A-Z/]+[!?0A]!?"  # a spreadsheet's error
    r"|(?i:[sm]0|nan|n/a|[-+]?inf)"
)
_IN_PARENTHESES = re.compile(r"\([0-9.]+(?:,[0-9]+)?\)")  # negative, to a spreadsheet
_UNIT_CELL = re.compile(r"(?i)|ppm|k?hz|.?t|.?s|sec|min|a\.?u\.?|[-%1]")
_COMMA_BETWEEN_DIGITS = re.compile(r"[0-9],[0-9]")
_HAS_MARK = re.compile(r"[-+0-9:]*[0-9][.,][0-9]")
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_COMMENT = re.compile(r"(?:^|(?<=\s))(?:#|%|//)(?![A-Z/]+[!?0A])")  # but not #DIV/0! or #N/A
# Words before numbers, as in "offsets_ppm = [1 2 3]".
_LABEL = re.compile(r"[^\W\d][^0-9,;\t=:]{0,80}?[ ,;\t=:\"[(]{1,80}(?=[-+.0-9])")


def parse_table(text: str, source: str) -> Table:
    """The numbers in a typed list or a saved table. Refusals call it ``source``."""
    # Spreadsheets save empty rows too, so this bound is loose; the offsets are counted later.
    check_count(max(text.count("\n"), text.count("\r")) / 10, source)
    if grouped := re.search(r"[0-9][\u00a0\u2009\u202f'’][0-9]{3}(?![0-9])", text):
        raise CestError(f"{source}: {grouped[0]!r} has a thousands separator. Remove it.")
    lines, comments = _lines(text.translate(_PLAIN))
    above, data = _split_off_header(lines, source)
    units = {word.lower() for line in data.values() for word in UNIT.findall(line)}
    body = [_bare(line) for line in data.values()]
    header = (above or comments or [""])[-1]
    separator = _separator(body, header, source)
    rows = [_cells(line, separator, source) for line in body]

    width = max(map(len, rows))
    names = _cells(header, separator, source) if width > 1 else [header]
    if separator == " " and len(names) != width:  # "offset (ppm)" is one name
        names = re.findall(r"\S+(?: [(\[]\S*)?", header)
    if width > 1 and len(above) > 1:
        names = _with_upper_row(names, _cells(above[-2], separator, source))

    filled = sorted({column for row in rows for column, cell in enumerate(row) if cell}) or [0]
    names = [names[column] for column in filled] if filled[-1] < len(names) else []
    rows = [[row[column] for column in filled if column < len(row)] for row in rows]
    rows = _with_decimal_points(rows, source)
    return Table(source, rows, list(data), names, comments + above, units)


def _with_upper_row(names: list[str], upper: list[str]) -> list[str]:
    """Join a heading of two rows, such as B1 above µT. A title has fewer cells than a heading."""
    if len(upper) != len(names) or sum(map(bool, upper)) < 2:
        return names
    if not all(_UNIT_CELL.fullmatch(name.strip("()[]")) for name in names):
        return names
    pairs = zip(upper, names, strict=True)
    return [name if _ends_in(name, unit) else f"{name} {unit}".strip() for name, unit in pairs]


def _ends_in(name: str, unit: str) -> bool:
    return re.findall(r"[^\W_]+", name)[-1:] == re.findall(r"[^\W_]+", unit)


def _lines(text: str) -> tuple[dict[int, str], list[str]]:
    """The lines with content by their number, and the comments."""
    lines, comments = {}, []
    for number, whole in enumerate(text.splitlines(), start=1):
        line, *comment = _COMMENT.split(whole, maxsplit=1)
        comments += [words.strip() for words in comment]
        if line.strip(_PUNCTUATION):
            lines[number] = line.strip(" ")
    return lines, comments


def _bare(line: str) -> str:
    """A line of numbers without unit words, brackets, or spaces inside ranges."""
    line = re.sub(f"(?i) ?{UNIT.pattern}", "", line)
    if not _IN_PARENTHESES.search(line):
        line = re.sub(r"[][(){}']|\.\.\.$", "", line)
    return ":".join(part.strip(" ") for part in line.split(":"))


def _is_numeric(line: str) -> bool:
    bare = _bare(line)
    is_date = re.search(r"[0-9]-[0-9]+-[0-9]|\.[0-9]+\.[0-9]{4}", bare)
    return bool(_NUMERIC_CHARACTERS.fullmatch(bare) and re.search("[0-9]", bare) and not is_date)


def _is_faulty_row(line: str) -> bool:
    first, *others = re.split(r"[,;\t]", line, maxsplit=1)
    return bool(_MISTYPED.fullmatch(first.strip(_PUNCTUATION)) and all(map(_is_numeric, others)))


def _is_named_row(line: str) -> bool:
    """Whether it is like "cortex, 0.9, 0.1, 0.8": some words, then several numbers."""
    cells = re.split(r"[,;\s]+", line.strip(_PUNCTUATION))
    return len(cells) > 2 and all(map(_is_numeric, cells[-2:]))


def _is_labelled_row(line: str, header: str) -> bool:
    """Whether it is like "amide, 3.5" below "kind, offset": a number under the offsets' name."""
    separator = max(SEPARATORS, key=header.count)
    names, cells = header.split(separator), line.split(separator)
    if len(names) != len(cells) or any(map(_is_numeric, names)):
        return False
    pairs = zip(names[1:], cells[1:], strict=True)
    return any(OFFSET_NAME.search(name) and _is_numeric(cell) for name, cell in pairs)


def _split_off_header(lines: dict[int, str], source: str) -> tuple[list[str], dict[int, str]]:
    """The lines above the first row of numbers, and the lines from there on by their number."""
    above: list[str] = []
    rest = dict(lines)
    for number, line in lines.items():
        if above and _is_labelled_row(line, above[-1]):
            return above, rest
        stripped = line.strip(_PUNCTUATION)
        label = _LABEL.match(stripped)
        is_last = len(rest) == 1
        if is_last and above and _is_named_row(line) and _is_named_row(above[-1]):
            raise CestError(
                f"{source}: its lists run along the rows. Transpose the table, so that the "
                "offsets stand in one column, headed offset_ppm or offset_hz."
            )
        if _is_faulty_row(stripped):
            return above, rest
        if is_last and label and _is_numeric(numbers := stripped[label.end() :]):
            return [*above, label[0]], {number: _with_outer_quotes(numbers, label[0])}
        # With a label, as in "ppm, 1, 2", numbers above other rows are the names of columns.
        if _FIRST_CELL_NUMERIC.match(stripped) or (_is_numeric(line) and not label):
            return above, rest
        if is_last and re.match(r"[-+.0-9]", stripped):
            return above, rest
        above.append(rest.pop(number))
    raise CestError(f"{source}: no list of numbers was found. Give one row or one column of them.")


def _with_outer_quotes(numbers: str, label: str) -> str:
    """Give quoted cells back the first and last quote, which went with the label and the end."""
    if '"' in numbers and label.endswith('"'):
        numbers = f'"{numbers}'
    return f'{numbers}"' if numbers.count('"') % 2 else numbers


def _separator(body: list[str], header: str, source: str) -> str:
    """What separates cells. Unless it is the comma, commas between digits are decimal.

    ``csv.Sniffer`` cannot do this: it takes decimal commas for separators.
    """
    # A quoted cell counts as a word.
    text = "\n".join(re.sub(r'"[^"]*"', "q", line).rstrip("; ") for line in body)
    for separator in ";\t":
        if separator in text and not re.search(r",[\s+-]", text):
            return separator
    if "," not in text:
        return " "
    if not _COMMA_BETWEEN_DIGITS.search(text):
        return ","
    comma_counts = {line.count(",") for line in text.splitlines()}
    if len(body) > 1 and comma_counts == {header.count(",")}:
        return ","
    words = text.split()
    if "." in text or re.search(r",[^\s,]*,[^ ]|,[^\s0-9]|[^0-9],", text):  # no decimal commas
        spaces_separate_too = " " in text and not re.search(r", |[a-zA-Z]", text)
        if not spaces_separate_too:
            return ","
    elif not re.search(r",(\s|$)", text):
        has_whole_number = any("," not in word for word in words)
        has_telling_zero = re.search(r"-0,|,0[0-9]", text)  # -0 and 05 are no numbers of their own
        if has_whole_number or has_telling_zero or len(words) > len(body):
            return " "
    example = next(filter(_COMMA_BETWEEN_DIGITS.search, words)).strip(",")
    raise CestError(
        f"{source}: the comma in {example[:40]!r} may be a decimal comma or separate two numbers. "
        "Write decimals with a point, or put a space after each separating comma."
    )


def _cells(line: str, separator: str, source: str) -> list[str]:
    if separator == " ":
        line = line.strip("; \t").replace("\t", " ")
    [cells] = split_cells([line], separator, source)
    return [cell.strip(" \t;") for cell in cells] or [""]


def _with_decimal_points(rows: Rows, source: str) -> Rows:
    """Replace decimal commas, once sure that no comma or point groups thousands."""
    cells = {cell for row in rows for cell in row}
    marked = [cell for cell in cells if _HAS_MARK.match(cell)]
    with_comma = [cell for cell in marked if "," in cell]
    mixed = with_comma and any("." in cell for cell in marked)
    maybe_grouped = marked and all(map(_MAY_BE_THOUSANDS.fullmatch, marked))
    if maybe_grouped and not with_comma:  # 1.024 after 512, 640, 768 and 896
        whole = {abs(int(cell)) for cell in cells if re.fullmatch(r"[-+]?[0-9]{2,3}", cell)}
        maybe_grouped = sum(size > 20 for size in whole) > 3
    if mixed or maybe_grouped:
        raise CestError(
            f"{source}: the mark in {min(with_comma or marked)[:40]!r} may be decimal or group "
            "thousands. Write decimals with a point, and thousands without a mark."
        )
    if not with_comma:
        return rows
    return [[re.sub(r"(?<=[0-9]),(?=[0-9])", ".", cell) for cell in row] for row in rows]
