"""The report of a study: a single HTML file that needs nothing else."""

from base64 import b64encode
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from napari_cest.report.html import render_page
from napari_cest.study.comparisons import StudyTest
from napari_cest.study.report.methods import methods_text
from napari_cest.study.results import StudyResult
from napari_cest.study.scan import read_sheet

TEST_TITLES = {
    "paired-t": "Paired t",
    "wilcoxon": "Wilcoxon",
    "welch-t": "Welch's t",
    "student-t": "Student's t",
    "mann-whitney": "Mann–Whitney",
}


def write_report(path: Path, result: StudyResult, pictures: Mapping[str, bytes]) -> None:
    by_comparison: dict[str, list[StudyTest]] = defaultdict(list)
    by_denoiser: dict[tuple[str, str], dict[str, StudyTest]] = defaultdict(dict)
    for test in result.tests:
        if test.denoiser == result.study.denoiser:
            by_comparison[test.comparison.title].append(test)
        if test.is_main and test.test in ("paired-t", "welch-t"):
            by_denoiser[test.comparison.title, test.map][test.denoiser] = test
    page = render_page(
        "study/report/report.html.j2",
        pictures,
        result=result,
        subjects=len({row.subject for row, _ in result.analysed}),
        by_comparison=by_comparison,
        by_denoiser=by_denoiser,
        test_titles=TEST_TITLES,
        methods=methods_text(result) if result.analysed else "",
        links=[f"{quote(folder)}/report.html" for folder in result.study.folders],
    )
    # The sheets are most of the file, so they pass through memory one at a time.
    start, *pieces = page.encode().split(b"<sheet>")
    with path.open("wb") as stream:
        stream.write(start)
        for scan, piece in zip((s for s in result.scans if s.record), pieces, strict=True):
            stream.write(b64encode(read_sheet(scan.folder)) + piece)
