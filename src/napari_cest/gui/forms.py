"""Forms, whose rows magicgui builds from the declarations of options."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from types import NoneType
from typing import Any

from magicgui.type_map import TypeMap
from magicgui.widgets import CheckBox, ComboBox, LineEdit
from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QFormLayout, QLabel, QMenu, QWidget

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options, declared, types_in
from napari_cest.gui.widgets import (
    PathRow,
    button,
    choose_path,
    fit_to_dock,
    menu_button,
    stack,
    tooltip,
)

_SPELLINGS = "Hz", "T", "mT", "WASSR", "WASABI", "Lorentzian", "Rician"
_CHOICE_LABELS = {word.lower(): word for word in _SPELLINGS} | {
    "self": "the spectra",
    "map": "a B0 map",
    "look-locker": "Look–Locker",
    "ut": "µT",
    "as-is": "as it is",
    "kurmi": "Kurmi's",
    "auto": "automatic",
}
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}
_MARKED_STYLE = "QLineEdit, QComboBox { border: 1px solid #D81B60 }"
_SEPARATOR = " | "
_TYPE_MAP = TypeMap(simple_types={bool: CheckBox})  # the global one is slow with napari's types


class Dropdown(ComboBox):
    null_string = "automatic"


class Text(LineEdit):
    """An option as text, for pydantic to parse. Spin boxes round numbers, and turn None into 0."""

    def __init__(self, field: FieldInfo) -> None:
        super().__init__()
        types = types_in(field.annotation)
        self._field, self._shown = field, ""
        self._is_list = tuple in types or list in types
        self._if_empty = None if NoneType in types else field.get_default(call_default_factory=True)
        is_number = int in types or float in types
        if self._if_empty is None and (is_number or "Default:" in str(field.description)):
            self.native.setPlaceholderText("automatic")
        elif declared(field, "file") == "scan":
            self.native.setPlaceholderText("optional")
        # With the focus, the line would swallow the next shortcut.
        self.native.returnPressed.connect(self.native.clearFocus)

    @property
    def is_edited(self) -> bool:
        return self._text() != self._shown

    def get_value(self) -> Any:
        text = self._text()
        if not text:
            return self._if_empty
        return text.split(_SEPARATOR) if self._is_list else text

    def set_value(self, value: Any) -> None:
        if self.native.hasFocus() and self.native.isModified():  # the user is still typing
            return
        self._shown = _as_text(value)
        self.native.setText(self._shown)
        if declared(self._field, "file"):  # a path rarely fits its line
            self.tooltip = tooltip(f"{_help(self._field)}\n{self._shown}".strip())

    def path_row(self) -> PathRow:
        """This line with a button to browse. A scan may be a folder."""
        if declared(self._field, "file") == "scan":
            menu = QMenu(self.native)
            menu.addAction("File…", lambda: self._browse(folder=False))
            menu.addAction("Folder…", lambda: self._browse(folder=True))
            browse = menu_button("…", menu, "Choose a file or folder, or drop it on the field.")
        else:
            browse = button("…", self._browse, "Choose a file, or drop it on the field.")
        path_row = PathRow(self.native, browse)
        path_row.dropped.connect(self._enter_path)
        return path_row

    def _text(self) -> str:
        return self.native.text().strip().strip('"')  # Windows copies a path with quotes

    def _browse(self, *, folder: bool = False) -> None:
        last = self._text().split(_SEPARATOR)[-1]
        start = str(Path(last).parent) if last else ""
        if path := choose_path(self.native, f"Choose: {self.label}", start, folder=folder):
            self._enter_path(path)

    def _enter_path(self, path: str) -> None:
        earlier = self._text() if self._is_list else ""
        self.native.setText(earlier + _SEPARATOR + path if earlier else path)
        self.native.editingFinished.emit()


class Form(QWidget):
    """A row for each named option, at first with its default.

    ``edited`` gives an option's name and its new value, which the options have yet to validate.
    ``controls`` are the Qt widgets, and ``in_use`` names those that differ from their default.
    """

    edited = Signal(str, object)
    values_shown = Signal()

    def __init__(self, options: type[Options], names: Iterable[str] | None = None) -> None:
        super().__init__()
        self._defaults = options.model_construct()
        self._widgets: dict[str, Any] = {}
        self._rows: dict[str, tuple[QWidget, ...]] = {}
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        layout.setFieldGrowthPolicy(layout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name in options.model_fields if names is None else names:
            self._rows[name] = self._row(name, options.model_fields[name])
            layout.addRow(*self._rows[name])
        self.controls = {name: widget.native for name, widget in self._widgets.items()}
        self.show_values(self._defaults)

    def values(self) -> dict[str, Any]:
        return {name: widget.value for name, widget in self._widgets.items()}

    def show_values(self, options: Options) -> None:
        self.in_use: list[str] = []
        for name, widget in self._widgets.items():
            value = getattr(options, name)
            with widget.changed.blocked():
                widget.value = value
            if value != getattr(self._defaults, name):
                self.in_use.append(name)
        self.values_shown.emit()

    def show_row(self, name: str, visible: bool) -> None:
        for widget in self._rows[name]:
            widget.setVisible(visible)

    def mark(self, names: Collection[str]) -> None:
        """Outline these controls, and no others, as the ones to fill in."""
        for name, control in self.controls.items():
            style = _MARKED_STYLE if name in names else ""
            if style != control.styleSheet():
                control.setStyleSheet(style)

    def _row(self, name: str, field: FieldInfo) -> tuple[QWidget, ...]:
        widget = self._widgets[name] = _widget(field)
        title = field.title or name.replace("_", " ").capitalize()
        unit = declared(field, "unit")
        widget.label = f"{title} ({unit})" if unit else title
        widget.tooltip = tip = tooltip(_help(field))
        widget.native.setObjectName(name)
        widget.native.setAccessibleName(widget.label)
        if isinstance(widget, Text):
            widget.native.editingFinished.connect(lambda: self._finish_typing(name))
        else:
            widget.changed.connect(lambda value: self.edited.emit(name, value))
        if isinstance(widget, CheckBox):
            widget.text = widget.label.replace("&", "&&")
            return (widget.native,)
        is_path = isinstance(widget, Text) and declared(field, "file")
        return QLabel(widget.label, toolTip=tip), widget.path_row() if is_path else widget.native

    def _finish_typing(self, name: str) -> None:
        line = self._widgets[name]
        line.native.setModified(False)
        if line.is_edited:
            self.edited.emit(name, line.value)


class EntryForm(Form):
    """The options of a denoiser or a quantification method, which a recipe holds as a dictionary.

    ``store`` receives them after each edit. ``attempt`` shows refusals.
    """

    def __init__(self, options: type[Options], attempt: Callable, store: Callable) -> None:
        super().__init__(options)
        self._declared, self._attempt, self._store = options, attempt, store
        self._stored: dict[str, Any] = {}
        self.edited.connect(self._edit)

    def show_stored(self, stored: dict[str, Any]) -> None:
        self._stored = stored
        try:
            self.show_values(self._declared.parse(stored))
        except CestError:  # a recipe's faulty options: the run refuses them, in this step
            self.show_values(self._declared())

    def _edit(self, name: str, value: Any) -> None:
        self._attempt(self._change, name, value)
        self.show_stored(self._stored)  # a refused entry goes back to the value in use

    def _change(self, name: str, value: Any) -> None:
        known = {k: v for k, v in self._stored.items() if k in self._declared.model_fields}
        self._store(self._declared.parse({**known, name: value}))


class Fold(QWidget):
    """A form that is folded away. Its header counts the settings in use, so none acts unseen."""

    def __init__(self, title: str, form: Form, tip: str) -> None:
        super().__init__()
        self._title, self.form = title, form
        self.header = button("", lambda: self.expand(form.isHidden()), tip)
        self.header.setStyleSheet(
            "QPushButton { text-align: left; background: transparent; padding: 1px }"
        )
        form.layout().setContentsMargins(10, 4, 0, 4)
        stack(self, self.header, form)
        form.values_shown.connect(self._show_header)
        self.expand(False)

    def expand(self, expanded: bool) -> None:
        self.form.setVisible(expanded)
        self._show_header()

    def _show_header(self) -> None:
        arrow = "▸" if self.form.isHidden() else "▾"
        count = f"  ({len(self.form.in_use)} set)" if self.form.in_use else ""
        self.header.setText(f"{arrow} {self._title}{count}")


def _widget(field: FieldInfo) -> Any:
    """The box or dropdown that magicgui picks for the field's type, and text for all else."""
    kind, details = _TYPE_MAP.get_widget_class(annotation=field.annotation, raise_on_unknown=False)
    is_optional = NoneType in types_in(field.annotation)
    if kind is CheckBox and not is_optional:
        return CheckBox()
    if kind is CheckBox:
        choices = [("yes", True), ("no", False)]
    elif kind is ComboBox:
        values = [value for value in details["choices"] if value is not None]
        choices = [(_CHOICE_LABELS.get(value, str(value)), value) for value in values]
    else:
        return Text(field)
    dropdown = Dropdown(choices=choices, nullable=is_optional)
    fit_to_dock(dropdown.native)
    return dropdown


def _as_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return _SEPARATOR.join(map(_as_text, value))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _help(field: FieldInfo) -> str:
    """An option's help, with its unit, range and default."""
    unit = declared(field, "unit")
    facts = [f"in {unit}"] if unit else []
    for bound in field.metadata:
        for name, words in _BOUNDS.items():
            if hasattr(bound, name):
                facts.append(f"{words} {getattr(bound, name):,}")
    if type(field.default) in (int, float):
        facts.append(f"by default {field.default:g}")
    limits = ", ".join(facts)
    sentence = f"{limits[0].upper()}{limits[1:]}." if limits else ""
    return f"{field.description or ''} {sentence}".strip()
