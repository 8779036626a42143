"""What the dialogs share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QDialog, QHBoxLayout, QPushButton, QTableWidget, QVBoxLayout, QWidget

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options
from napari_cest.gui.jobs import guarded
from napari_cest.gui.messages import error_label, say, text_label
from napari_cest.gui.widgets import button
from napari_cest.pipeline.recipe import Recipe

TALL_ROW_PIXELS = 26


class Dialog(QDialog):
    """Emits ``chosen`` with its ``choice()``. A refusal shows inside it, and keeps it open."""

    chosen = Signal(object)
    options: type[Options] = Recipe  # whose titles name the settings in a refusal

    def __init__(self, parent: QWidget, title: str, hint: str, accept: str, tip: str) -> None:
        super().__init__(parent, windowTitle=title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.error, explanation = error_label(), text_label()
        self.content, self.buttons = QHBoxLayout(), QHBoxLayout()
        self.buttons.addStretch()
        self.buttons.addWidget(button("Cancel", self.reject, "Close, and change nothing.", "Esc"))
        self.accept_button = self.action(accept, self._accept, tip)
        self.buttons.addWidget(self.accept_button)
        layout = QVBoxLayout(self)
        layout.addWidget(explanation)
        layout.addLayout(self.content, 1)
        layout.addWidget(self.error)
        layout.addLayout(self.buttons)
        say(explanation, hint)

    def choice(self) -> Any:
        raise NotImplementedError

    def action(self, text: str, function: Callable[[], Any], tip: str) -> QPushButton:
        return button(text, partial(self.attempt, function), tip)

    def attempt(self, function: Callable[[], Any]) -> None:
        say(self.error, None)
        guarded(function, lambda refusal: say(self.error, str(refusal), self.options))()

    def _accept(self) -> None:
        self.chosen.emit(self.choice())
        self.accept()


def cell_number(widget: QTableWidget, row: int, column: int) -> float:
    item = widget.item(row, column)
    text = item.text() if item else ""
    try:
        return float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        raise CestError(f"Row {row + 1} has {text!r}, where a number belongs.") from None
