"""The small widgets and layouts that every dock is made of."""

from collections.abc import Callable, Collection, Mapping
from html import escape
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, QTimer, QUrl, Signal
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QMenu,
    QPushButton,
    QScrollArea,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)
from superqt.utils import signals_blocked

from napari_cest.gui.shortcuts import key_text

ROW_PIXELS = 20
_TABLE_STYLE = """
    QHeaderView { padding: 0 }
    QHeaderView::section { padding: 0 4px }
    QTableView::indicator:unchecked { border: 1px solid #8C8C8C; width: 11px; height: 11px }
"""


class Choice(QComboBox):
    """A dropdown whose entries change."""

    def __init__(self, tip: str = "", *keys: str) -> None:
        super().__init__(toolTip=tooltip(tip, *keys))
        fit_to_dock(self)

    def step(self, by: int) -> None:
        if 0 <= self.currentIndex() + by < self.count():
            self.setCurrentIndex(self.currentIndex() + by)

    def offer(self, choices: dict[Any, str], current: Any) -> None:
        """Set the entries and the current one, without announcing a change."""
        offered = [(self.itemData(i), self.itemText(i)) for i in range(self.count())]
        with signals_blocked(self):
            if offered != list(choices.items()):
                self.clear()
                for value, label in choices.items():
                    self.addItem(label, value)
            self.setCurrentIndex(list(choices).index(current) if current in choices else -1)


class Table(QTableWidget):
    """``columns`` give each title's tooltip. ``headed`` rows have a number or a title."""

    def __init__(
        self,
        columns: Mapping[str, str],
        rows: int = 0,
        *,
        row_pixels: int = ROW_PIXELS,
        editable: bool = False,
        headed: bool = False,
    ) -> None:
        super().__init__(rows, 0, styleSheet=_TABLE_STYLE, wordWrap=False)
        self.title_columns(columns)
        self.verticalHeader().setMinimumSectionSize(row_pixels)
        self.verticalHeader().setDefaultSectionSize(row_pixels)
        self.verticalHeader().setHidden(not headed)
        if not editable:
            self.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)

    def title_columns(self, columns: Mapping[str, str]) -> None:
        self.setColumnCount(len(columns))
        for place, (title, tip) in enumerate(columns.items()):
            self.setHorizontalHeaderItem(place, Item(title, tip))


class Item(QTableWidgetItem):
    """A cell of a table, or a title."""

    def __init__(self, text: str = "", tip: str = "", *, bold: bool = False) -> None:
        super().__init__(text)
        self.setToolTip(tooltip(tip))
        if bold:
            font = self.font()
            font.setBold(True)
            self.setFont(font)


def fit_to_dock(dropdown: QComboBox) -> None:
    """Keep a dropdown narrow, and unchanged by scrolling through the dock."""
    dropdown.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    dropdown.setMinimumContentsLength(8)
    dropdown.setMaxVisibleItems(24)
    dropdown.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
    dropdown.wheelEvent = lambda event: event.ignore()


class PathRow(QWidget):
    """A line beside the button that browses for its path. A file can be dropped on either."""

    dropped = Signal(str)

    def __init__(self, line: QLineEdit, browse: QPushButton) -> None:
        super().__init__(acceptDrops=True)
        line.setAcceptDrops(False)  # it would paste a URL into its text
        browse.setFixedWidth(26)
        _fill(QHBoxLayout(self), (line, browse), spacing=4)

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(len(dropped_paths(event)) == 1)

    def dropEvent(self, event: Any) -> None:
        self.dropped.emit(dropped_paths(event)[0])


def tooltip(text: str, *keys: str) -> str:
    """Plain text that wraps, with the shortcuts of these names below it."""
    body = escape(text, quote=False).replace("\n", "<br>")
    shortcuts = []
    for key in keys:
        label = key.capitalize() if len(keys) > 1 else "Shortcut"
        shortcuts.append(f"{label}: <b>{key_text(key)}</b>")
    return "".join(f"<p>{part}</p>" for part in (body, "<br>".join(shortcuts)) if part)


def dropped_paths(event: Any) -> list[str]:
    return [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]


def choose_path(parent: QWidget, title: str, start: str = "", *, folder: bool = False) -> str:
    if folder:
        return QFileDialog.getExistingDirectory(parent, title, start)
    return QFileDialog.getOpenFileName(parent, title, start)[0]


def choose_target(parent: QWidget, title: str, name: str, pattern: str) -> Path | None:
    """Ask where to save. The dialog itself asks before replacing a file."""
    path, _ = QFileDialog.getSaveFileName(parent, title, name, pattern)
    return Path(path) if path else None


def reveal(path: Path) -> None:
    """Open a report in the browser, or a folder in the file manager."""
    QDesktopServices.openUrl(QUrl.fromLocalFile(str(path)))


def single_shot(parent: Any, function: Callable[[], Any], delay_ms: int = 0) -> QTimer:
    """A timer that calls ``function`` once, ``delay_ms`` after its last ``start``."""
    return QTimer(parent, singleShot=True, interval=delay_ms, timeout=function)


def button(text: str, action: Callable[[], Any], tip: str = "", *keys: str) -> QPushButton:
    widget = QPushButton(text, autoDefault=False, toolTip=tooltip(tip, *keys))
    widget.clicked.connect(lambda: action())
    return widget


def menu_button(text: str, menu: QMenu, tip: str = "", *keys: str) -> QPushButton:
    def drop_down() -> None:
        menu.popup(widget.mapToGlobal(widget.rect().bottomLeft()))

    widget = button(text, drop_down, tip, *keys)
    return widget


def row(*widgets: QWidget, grow: Collection[QWidget] = ()) -> QWidget:
    """Widgets side by side. Those in ``grow`` share the spare room."""
    holder = QWidget()
    _fill(QHBoxLayout(holder), widgets, spacing=4, grow=grow)
    return holder


def stack(holder: QWidget, *widgets: QWidget, spacing: int = 0, grow: Collection = ()) -> None:
    """Lay out widgets one below the other in ``holder``. Those in ``grow`` share the spare room."""
    _fill(QVBoxLayout(holder), widgets, spacing, grow)


def column(*widgets: QWidget, spacing: int, grow: Collection[QWidget] = ()) -> QWidget:
    """A ``stack`` in a new widget."""
    holder = QWidget()
    stack(holder, *widgets, spacing=spacing, grow=grow)
    return holder


def scrolling(*widgets: QWidget, spacing: int) -> QScrollArea:
    """Widgets one below the other, with a scroll bar if they need one."""
    page, area = column(*widgets, spacing=spacing), QScrollArea(widgetResizable=True)
    page.layout().addStretch()
    page.setContentsMargins(0, 0, 2, 0)
    area.setWidget(page)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    return area


def _fill(layout: Any, widgets: Collection[QWidget], spacing: int, grow: Collection = ()) -> None:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(spacing)
    for widget in widgets:
        layout.addWidget(widget, stretch=int(widget in grow))
