"""The last run's dots, tests and notes, a map at a time."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QPlainTextEdit, QStackedWidget, QTableWidgetItem, QWidget

from napari_cest.gui.canvas import Canvas
from napari_cest.gui.widgets import Choice, Table, row, stack, tooltip
from napari_cest.report.wording import number, p_value
from napari_cest.study.comparisons import Cell, StudyTest
from napari_cest.study.report.html import TEST_TITLES
from napari_cest.study.report.plots import draw_subjects, literal, shortened
from napari_cest.study.results import StudyResult

_REACH_PIXELS = 8
_COLUMNS = {
    "Test": "Two-sided, with one value for each subject.",
    "Denoiser": "The denoiser under which it was tested.",
    "p": "Not adjusted.",
    "Holm p": "Adjusted over the maps and comparisons of its family.",
    "Difference": "The first minus the second, in the map's unit.",
    "95 % CI": "Of the difference, in the map's unit.",
    "n": "Subjects.",
}


class ResultsPane(QWidget):
    """``picked`` gives the subject and the condition of a dot that was clicked."""

    picked = Signal(str, str)

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._result: StudyResult | None = None
        self.dots: dict[Any, list[tuple[str, Cell]]] = {}
        self.map = Choice("The map whose region means are compared.")
        self.view = Choice("A dot for each subject, every test, or the notes on the study.")
        self.view.setMinimumContentsLength(5)
        self.plot = Canvas(viewer, height=130)
        self.tests = Table(_COLUMNS)
        self.tests.horizontalHeader().setMinimumSectionSize(24)
        self.notes = QPlainTextEdit(readOnly=True)
        pages = QStackedWidget()
        for page in (self.plot, self.tests, self.notes):
            pages.addWidget(page)
        stack(self, row(self.map, self.view, grow=[self.map]), pages, spacing=2, grow=[pages])
        self.map.currentIndexChanged.connect(self._show_map)
        self.view.currentIndexChanged.connect(pages.setCurrentIndex)
        self.plot.mpl_connect("button_press_event", self._click)
        self.plot.mpl_connect("motion_notify_event", self._hover)

    def show_result(self, result: StudyResult | None) -> None:
        if result is self._result:
            return
        self._result = result
        if result is None:
            return
        titles = {name: result.titles[name] for name in (*result.main_maps, *result.titles)}
        shown = self.map.currentData()
        self.map.offer(titles, shown if shown in titles else next(iter(titles), None))
        lines = [f"⚠ {scan.row.title} failed: {scan.message}" for scan in result.failed]
        lines += [f"{'⚠' if note.warning else '•'} {note.text}" for note in result.notes]
        self.notes.setPlainText("\n".join(lines) or "Nothing to point out.")
        warnings = len(result.failed) + sum(note.warning for note in result.notes)
        views = "Dots", "Tests", f"Notes ⚠ {warnings}" if warnings else "Notes"
        self.view.offer(dict(enumerate(views)), max(0, self.view.currentIndex()))
        self._show_map()

    def _show_map(self) -> None:
        result, name = self._result, self.map.currentData()
        if result is None or name is None:
            self.plot.plot(None)
            self.tests.setRowCount(0)
            return

        def draw(axes: Axes) -> None:
            samples, tests = result.samples(name), result.headline_tests(name)
            self.dots = draw_subjects(axes, samples, tests if len(samples) <= 4 else (), "")
            self._label_briefly(axes, list(samples))
            for text in axes.texts:
                text.set_color(self.plot.text_colour)

        self.plot.plot(draw)
        self._fill_tests([test for test in result.tests if test.map == name])

    def _label_briefly(self, axes: Axes, cells: list[Cell]) -> None:
        """Two lines at most. Where there are groups or conditions, colour tells the region."""
        has_design = len({cell[:2] for cell in cells}) > 1
        places: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for x, cell in enumerate(cells):
            places[tuple(filter(None, cell[:2])) if has_design else (cell.roi,)].append(x)
        length = max(7, self.plot.width() // 9 // max(1, len(places)))
        labels = ["\n".join(literal(shortened(n, length)) for n in names) for names in places]
        axes.set_xticks([np.mean(xs) for xs in places.values()], labels)
        has_two_lines = any("\n" in label for label in labels)
        axes.set_xlabel(" " if has_two_lines else "")  # a blank title makes room for the second

    def _fill_tests(self, tests: list[StudyTest]) -> None:
        """Under each comparison's title, each test with its denoisers one below the other."""
        lines: list[tuple[str, ...]] = []
        for comparison in dict.fromkeys(test.comparison for test in tests):
            lines.append((comparison.title,))
            own = [test for test in tests if test.comparison == comparison]
            for test in sorted(own, key=lambda test: list(TEST_TITLES).index(test.test)):
                found = test.outcome
                p = p_value(found.p), p_value(test.p_holm)
                interval = f"{number(found.ci_low)} to {number(found.ci_high)}"
                rest = number(found.difference), interval, str(test.n)
                lines.append((TEST_TITLES[test.test], test.denoiser, *p, *rest))
        self.tests.setColumnHidden(1, len({test.denoiser for test in tests}) < 2)
        self.tests.clearSpans()
        self.tests.clearContents()
        self.tests.setRowCount(len(lines))
        for line, cells in enumerate(lines):
            for column, text in enumerate(cells if len(cells) > 1 else ()):
                self.tests.setItem(line, column, QTableWidgetItem(text))
        self.tests.resizeColumnsToContents()
        for line, cells in enumerate(lines):  # titles last, or they would widen their column
            if len(cells) == 1:
                self.tests.setSpan(line, 0, 1, self.tests.columnCount())
                self.tests.setItem(line, 0, QTableWidgetItem(cells[0]))

    def _dot_at(self, event: Any) -> tuple[str, Cell] | None:
        nearest, reach = None, _REACH_PIXELS * self.plot.devicePixelRatioF()
        for line, owners in self.dots.items():
            pixels = self.plot.axes[0].transData.transform(line.get_xydata())
            distances = np.hypot(*(pixels - (event.x, event.y)).T)
            if distances.min() < reach:
                nearest, reach = owners[distances.argmin()], distances.min()
        return nearest

    def _click(self, event: Any) -> None:
        if dot := self._dot_at(event):
            self.picked.emit(dot[0], dot[1].condition)

    def _hover(self, event: Any) -> None:
        tip, cursor = "", Qt.CursorShape.ArrowCursor
        if dot := self._dot_at(event):
            subject, cell = dot
            tip = f"Open {subject} ({', '.join(filter(None, cell))})"
            cursor = Qt.CursorShape.PointingHandCursor
        self.plot.setToolTip(tooltip(tip))
        self.plot.setCursor(cursor)
