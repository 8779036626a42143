"""A study's CSV files."""

from collections import defaultdict
from dataclasses import astuple, fields
from pathlib import Path

from napari_cest.io.table import write_csv
from napari_cest.study.comparisons import StudyTest, SubjectValue
from napari_cest.study.results import KEPT_EARLIER, StudyResult
from napari_cest.study.spectra import mean_spectra

STATUS, SUBJECTS = "status.csv", "subjects.csv"
_TEST_COLUMNS = (
    "map test n difference ci_low ci_high t p p_holm df statistic effect_size effect_kind unit "
    "compared first second group condition roi denoiser n_first n_second family family_size"
)


def write_status(folder: Path, result: StudyResult) -> None:
    rows = []
    for scan, name in zip(result.scans, result.study.folders, strict=True):
        row, message = scan.row, scan.message
        if result.kept_earlier and scan.status == "failed":
            message += f" {KEPT_EARLIER}"
        rows.append((row.subject, scan.status, message, row.group, row.condition, name))
    write_csv(
        folder / STATUS, ["subject", "status", "message", "group", "condition", "folder"], rows
    )


def write_tables(folder: Path, result: StudyResult) -> None:
    write_status(folder, result)
    columns = [field.name for field in fields(SubjectValue)]
    write_csv(folder / SUBJECTS, columns, map(astuple, result.values))
    write_csv(folder / "tests.csv", _TEST_COLUMNS.split(), map(_test_row, result.tests))
    _write_wide(folder / "subjects_wide.csv", result)
    write_csv(
        folder / "spectra.csv",
        ["spectrum", "group", "condition", "roi", "offset_ppm", "mean", "sd", "n"],
        (
            (kind, *cell, *point)
            for kind, cells in mean_spectra(result.analysed).items()
            for cell, s in cells.items()
            for point in zip(s.offsets_ppm, s.mean, s.sd, s.n, strict=True)
        ),
    )


def _test_row(test: StudyTest) -> tuple[object, ...]:
    found, comparison = test.outcome, test.comparison
    return (
        *(test.map, test.test, test.n, found.difference, found.ci_low, found.ci_high, found.t),
        *(found.p, test.p_holm, found.df, found.statistic, found.effect_size, found.effect_kind),
        *(test.unit, comparison.factor, *comparison.sides, *comparison.within.values()),
        *(test.denoiser, test.n_first, test.n_second),
        *("main" if test.is_main else "other", test.family_size),
    )


def _write_wide(path: Path, result: StudyResult) -> None:
    """A row for each subject and a column for each sample, as Prism wants paired data."""
    subjects: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    columns: dict[str, None] = {}
    for name in dict.fromkeys((*result.main_maps, *result.titles)):
        for cell, sample in result.samples(name).items():
            column = " ".join(filter(None, (name, cell.condition, cell.roi)))
            columns[column] = None
            for subject, mean in sample.items():
                subjects[subject, cell.group][column] = mean
    rows = ((*who, *map(means.get, columns)) for who, means in subjects.items())
    write_csv(path, ["subject", "group", *columns], rows)
