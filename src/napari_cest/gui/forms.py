"""Forms, derived from the declarations of options."""

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from html import escape
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo
from qtpy.QtCore import Qt, QUrl, Signal
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QMenu,
    QPushButton,
    QTableWidget,
    QWidget,
)

from napari_cest.data.options import Options, declared
from napari_cest.gui.shortcuts import key_text

_CHOICE_LABELS = {
    "hz": "Hz",
    "wassr": "WASSR",
    "wasabi": "WASABI",
    "self": "the spectra",
    "map": "a B0 map",
    "lorentzian": "Lorentzian",
    "look-locker": "Look–Locker",
    "t": "T",
    "mt": "mT",
    "ut": "µT",
    "as-is": "as it is",
    "rician": "Rician",
    "kurmi": "Kurmi's",
    "auto": "automatic",
    None: "automatic",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_MARKED_STYLE = "QLineEdit, QComboBox { border: 1px solid #D81B60 }"
_TABLE_STYLE = """
    QHeaderView { padding: 0 }
    QHeaderView::section { padding: 0 4px }
    QTableView::indicator:unchecked { border: 1px solid #8C8C8C; width: 11px; height: 11px }
"""
ROW_PIXELS = 20
_SEPARATOR = " | "


class Choice(QComboBox):
    """A dropdown that stays narrow, and that scrolling through the dock cannot change."""

    def __init__(self, tip: str = "", *keys: str) -> None:
        super().__init__()
        self.setToolTip(tooltip(tip, *keys))
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setMaxVisibleItems(24)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def wheelEvent(self, event: Any) -> None:
        event.ignore()

    def step(self, by: int) -> None:
        if 0 <= self.currentIndex() + by < self.count():
            self.setCurrentIndex(self.currentIndex() + by)

    def offer(self, choices: dict[Any, str], current: Any) -> None:
        """Set the entries and the current one, without announcing a change."""
        self.blockSignals(True)
        if [(self.itemData(i), self.itemText(i)) for i in range(self.count())] != [
            *choices.items()
        ]:
            self.clear()
            for value, label in choices.items():
                self.addItem(label, value)
        self.setCurrentIndex(list(choices).index(current) if current in choices else -1)
        self.blockSignals(False)


class PathLine(QLineEdit):
    """Takes a dropped file as its path, where Qt would paste a URL into the text."""

    dropped = Signal(str)

    def dragEnterEvent(self, event: Any) -> None:
        event.setAccepted(len(dropped_paths(event)) == 1)

    def dragMoveEvent(self, event: Any) -> None:
        event.accept()

    def dropEvent(self, event: Any) -> None:
        self.dropped.emit(dropped_paths(event)[0])


class Form(QWidget):
    """A row for each named option. An empty field means the option's default.

    Numbers are typed as text, which spin boxes would round, and the options validate them.
    """

    edited = Signal(str, object)
    values_shown = Signal()

    def __init__(self, options: type[Options], names: Iterable[str] | None = None) -> None:
        super().__init__()
        self.controls: dict[str, Any] = {}
        self.in_use: list[str] = []
        self._fields = options.model_fields
        self._setters: dict[str, Callable[[Any], None]] = {}
        self._rows: dict[str, tuple[QWidget, QWidget]] = {}
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        layout.setFieldGrowthPolicy(layout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name in self._fields if names is None else names:
            field = self._fields[name]
            unit = declared(field, "unit")
            label = QLabel(f"{field.title} ({unit})" if unit else field.title)
            self._rows[name] = label, self._row(name, field)
            for widget in (label, self.controls[name]):
                widget.setToolTip(tooltip(_help(field)))
            self.controls[name].setObjectName(name)
            self.controls[name].setAccessibleName(label.text())
            layout.addRow(*self._rows[name])

    def show_values(self, options: Options) -> None:
        for name, setter in self._setters.items():
            setter(getattr(options, name))
        self.in_use = [n for n in self.controls if getattr(options, n) != self._fields[n].default]
        self.values_shown.emit()

    def show_row(self, name: str, visible: bool) -> None:
        for widget in self._rows[name]:
            widget.setVisible(visible)

    def mark(self, names: Collection[str]) -> None:
        """Outline these controls, and no others, as the ones to fill in."""
        for name, control in self.controls.items():
            if (style := _MARKED_STYLE * (name in names)) != control.styleSheet():
                control.setStyleSheet(style)

    def _row(self, name: str, field: FieldInfo) -> QWidget:
        kinds = (field.annotation, *get_args(field.annotation))
        announce = partial(self.edited.emit, name)
        if bool in kinds:
            box = self.controls[name] = QCheckBox()
            box.clicked.connect(announce)
            self._setters[name] = box.setChecked
            return box
        if choices := next((get_args(kind) for kind in kinds if get_origin(kind) is Literal), ()):
            values = (None, *choices) if type(None) in kinds else choices
            menu = self.controls[name] = Choice()
            menu.currentIndexChanged.connect(lambda index: announce(values[index]))
            labels = {value: _CHOICE_LABELS.get(value, str(value)) for value in values}
            self._setters[name] = partial(menu.offer, labels)
            return menu
        return self._text_row(name, field, is_number=int in kinds or float in kinds)

    def _text_row(self, name: str, field: FieldInfo, *, is_number: bool) -> QWidget:
        kind = declared(field, "file")
        line = self.controls[name] = PathLine() if kind else QLineEdit()
        is_list = get_origin(field.annotation) is tuple
        if field.default is None and (is_number or "Default:" in str(field.description)):
            line.setPlaceholderText("automatic")
        elif kind == "scan":
            line.setPlaceholderText("optional")
        shown = ""

        def show(value: Any) -> None:
            nonlocal shown
            text = _SEPARATOR.join(value) if is_list else "" if value is None else str(value)
            if not (line.hasFocus() and line.isModified()):
                line.setText(shown := text.removesuffix(".0") if is_number else text)
            if kind:  # a path rarely fits its field
                line.setToolTip(tooltip(f"{_help(field)}\n{text}".strip()))

        def commit() -> None:
            line.setModified(False)
            text = line.text().strip().strip('"')
            if text != shown:
                value = text.split(_SEPARATOR) if is_list else text
                value = text.replace(",", ".") if is_number else value
                self.edited.emit(name, value if text else field.default)

        def take(path: str) -> None:
            line.setText(_SEPARATOR.join([shown, path]) if is_list and shown else path)
            commit()

        def browse(folder: bool) -> None:
            start = str(Path(shown.split(_SEPARATOR)[-1]).parent) if shown else ""
            if path := choose_path(self, f"Choose: {field.title}", start, folder=folder):
                take(path)

        line.editingFinished.connect(commit)
        line.returnPressed.connect(line.clearFocus)  # or it would swallow the next shortcut
        self._setters[name] = show
        if not kind:
            return line
        line.dropped.connect(take)
        if kind == "scan":
            menu = QMenu(self)
            menu.addAction("File…", partial(browse, False))
            menu.addAction("Folder…", partial(browse, True))
            opener = menu_button("…", menu, "Choose a file or folder, or drop it on the field.")
        else:
            opener = button("…", partial(browse, False), "Choose a file, or drop it on the field.")
        opener.setFixedWidth(26)
        return row(line, opener)


def _help(field: FieldInfo) -> str:
    """An option's help, with its unit, range and default."""
    unit = declared(field, "unit")
    facts = [f"in {unit}"] * bool(unit) + [
        f"{words} {getattr(bound, name):,}"
        for bound in field.metadata
        for name, words in _BOUNDS.items()
        if hasattr(bound, name)
    ]
    if type(field.default) in (int, float):
        facts.append(f"by default {field.default:g}")
    limits = ", ".join(facts)
    return (
        f"{field.description} {limits[0].upper()}{limits[1:]}." if facts else f"{field.description}"
    )


def tooltip(text: str, *keys: str) -> str:
    """Plain text that wraps, with the shortcuts of these names below it."""
    body = escape(text, quote=False).replace("\n", "<br>")
    labels = [key.capitalize() for key in keys] if len(keys) > 1 else ["Shortcut"] * len(keys)
    lines = (f"{label}: <b>{key_text(key)}</b>" for label, key in zip(labels, keys, strict=True))
    return "".join(f"<p>{part}</p>" for part in (body, "<br>".join(lines)) if part)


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


def button(text: str, action: Callable[[], Any], tip: str = "", *keys: str) -> QPushButton:
    widget = QPushButton(text)
    widget.setAutoDefault(False)
    widget.setToolTip(tooltip(tip, *keys))
    widget.clicked.connect(lambda: action())
    return widget


def menu_button(text: str, menu: QMenu, tip: str = "", *keys: str) -> QPushButton:
    def drop_down() -> None:
        menu.popup(widget.mapToGlobal(widget.rect().bottomLeft()))

    widget = button(text, drop_down, tip, *keys)
    return widget


def table(
    columns: Mapping[str, str], rows: int = 0, *, row_pixels: int = ROW_PIXELS
) -> QTableWidget:
    """``columns`` give each title's tooltip."""
    widget = QTableWidget(rows, 0)
    title_columns(widget, columns)
    widget.verticalHeader().setMinimumSectionSize(row_pixels)
    widget.verticalHeader().setDefaultSectionSize(row_pixels)
    widget.setStyleSheet(_TABLE_STYLE)
    widget.setWordWrap(False)
    return widget


def title_columns(widget: QTableWidget, columns: Mapping[str, str]) -> None:
    widget.setColumnCount(len(columns))
    widget.setHorizontalHeaderLabels(list(columns))
    for place, tip in enumerate(columns.values()):
        widget.horizontalHeaderItem(place).setToolTip(tooltip(tip))


def row(*widgets: QWidget) -> QWidget:
    holder = QWidget()
    layout = QHBoxLayout(holder)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    return holder
