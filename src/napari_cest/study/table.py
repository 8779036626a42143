"""A study from its table."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.io.table import may_be_table, read_table
from napari_cest.pipeline.recipe import Recipe
from napari_cest.study.cells import is_empty, name_in, reason_in, repeat_in, setting_in
from napari_cest.study.columns import COLUMNS, OTHER_NAMES, require_ignorable, time_columns
from napari_cest.study.inputs import exists, located, with_paths
from napari_cest.study.study import Row, Study

REQUIRED = "subject", "cest"


def is_study_table(path: str | Path) -> bool:
    """Whether a file is a workbook, or a text table that names subjects: a glance, no check."""
    return may_be_table(Path(path), required=REQUIRED)


def study_from_table(path: str | Path) -> Study:
    """Read a study from its table.

    Parameters
    ----------
    path
        CSV or XLSX, with a row for each scan. Paths in it are relative to it.

    Returns
    -------
    Study

    Examples
    --------
    >>> nc.study_from_table("rats/study.csv").rows[0].subject
    'simulated-rat-1'
    """
    path = Path(path).expanduser().absolute()
    lines = _lines(path)
    columns: dict[str, set[str]] = defaultdict(set)
    for cells in lines.values():
        for column, text in cells.items():
            columns[column].add(text)
    kept = [
        cells for where, cells in lines.items() if not reason_in(cells.get("exclude", ""), where)
    ]
    times = time_columns(kept)
    notes = [
        Note(f"The column {c} tells a subject's scans apart: it is a condition.") for c in times
    ]
    for column in sorted(columns.keys() - {*COLUMNS, *times}):
        require_ignorable(column, columns[column], columns.keys(), path)
        notes.append(Note(f"The column {column} was ignored."))
    rows = tuple(_row(cells, columns, times, path, where) for where, cells in lines.items())
    try:
        return Study(rows, notes=tuple(notes))
    except CestError as refusal:
        raise refusal.about(f"“{path.name}”") from None


def _lines(table: Path) -> dict[str, dict[str, str]]:
    """The cells of each row that says something, by what a message calls that row."""
    lines = {}
    for number, typed in read_table(table, required=REQUIRED).items():
        where = f"Row {number} of “{table.name}”"
        for other, name in OTHER_NAMES.items():
            if other in typed and name in typed:
                raise CestError(f"{where} has both {other} and {name}. Keep one of these columns.")
        cells = {OTHER_NAMES.get(column, column): text for column, text in typed.items()}
        if any(not is_empty(cells[column]) for column in cells.keys() & COLUMNS):
            lines[where] = cells
    if not lines:
        raise CestError(f"“{table.name}” lists no scan. Add a row for each under the header.")
    return lines


def _row(
    cells: dict[str, str], columns: dict[str, set[str]], times: list[str], table: Path, where: str
) -> Row:
    def name(column: str) -> str:
        text = name_in(cells.get(column, ""), columns[column])
        return f"{column} {text}" if column in times and text.isdigit() else text

    if not name("subject"):
        raise CestError(f"{where} has no subject. Name the subject in every row.")
    if cells.keys() & COLUMNS == {"subject"}:
        raise CestError(f"{where} names no scan. Fill in its cest cell, or delete the row.")
    settings = {
        option: setting_in(option, text)
        for option, text in cells.items()
        if option in Recipe.model_fields and not is_empty(text)
    }
    settings = Recipe.parse_given(settings, source=where)
    settings = located(with_paths(settings, lambda text, _: _moved(text, table)), table.parent)
    return Row(
        name("subject"),
        Recipe.parse_given(settings, source=where),
        group=name("group"),
        condition=", ".join(filter(None, map(name, ("condition", *times)))),
        excluded=reason_in(cells.get("exclude", ""), where),
        repeat=repeat_in(cells.get("repeat", ""), columns["repeat"]),
    )


def _moved(text: str, table: Path) -> str:
    """A full Windows path through the table's folder still holds after that folder has moved."""
    typed, folder = PureWindowsPath(text), table.parent.name.casefold()
    parts = [part.casefold() for part in typed.parts]
    if typed.drive and not exists(text) and folder in parts:
        return "/".join(typed.parts[parts.index(folder) + 1 :])
    return text
