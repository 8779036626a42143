"""Notes, refusals and their answers, as every dock and dialog shows them."""

import re
from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QBoxLayout, QLabel, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from napari_cest.data.errors import OVERRIDE_HINT, Answer
from napari_cest.data.options import Options
from napari_cest.gui.widgets import button
from napari_cest.pipeline.recipe import Recipe

_ERROR_STYLE = "background: rgba(216, 27, 96, 55); border-left: 3px solid #D81B60; padding: 4px"
WARNING_STYLE = "background: rgba(230, 159, 0, 45); border-left: 3px solid #E69F00; padding: 4px"
SMALL_STYLE = "font-size: 11px"  # points would be a quarter smaller on macOS
_REFUSED_OPTION = re.compile(r"^Settings: (\w+): ")
_NAMED_OPTION = re.compile(r"\((\w+)(?:: [^()]*)?\)")
_OVERRIDE = re.compile(re.escape(OVERRIDE_HINT).replace(r"\{check\}", r"\w+"))  # it has a button


class Answers(QWidget):
    """``chosen`` gives the settings of the answer that was clicked."""

    chosen = Signal(object)

    def __init__(self, layout: type[QBoxLayout] = QVBoxLayout) -> None:
        super().__init__(visible=False)
        self.buttons: list[QPushButton] = []
        self._answers: Sequence[Answer] = ()
        layout(self, spacing=3).setContentsMargins(0, 0, 0, 4)

    def offer(self, answers: Sequence[Answer]) -> None:
        if answers == self._answers:
            return
        for old in self.buttons:
            old.hide()
            old.deleteLater()
        self._answers, self.buttons = answers, []
        for answer in answers:
            choose = partial(self.chosen.emit, answer.settings)
            tip = f"{answer.label}. This answer is kept with the settings."
            new = button(answer.label.replace("&", "&&"), choose, tip)
            # A long file name must not widen the dock.
            new.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self.layout().addWidget(new)
            new.show()
            self.buttons.append(new)
        self.setVisible(bool(answers))


def text_label(style: str = "") -> QLabel:
    label = QLabel(wordWrap=True, visible=False, styleSheet=f"QLabel {{ {style} }}")
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)  # a long path must not widen the dock
    return label


def error_label() -> QLabel:
    return text_label(_ERROR_STYLE)


def say(label: QLabel, text: str | None, options: type[Options] = Recipe) -> None:
    """Show ``text``, or hide the label. Messages name options as the API does; we use titles."""

    def titled(found: re.Match[str]) -> str:
        field = Recipe.model_fields.get(found[1])
        return f"(“{field.title}”)" if field else found[0]

    def refused(found: re.Match[str]) -> str:
        field = options.model_fields.get(found[1])
        return f"{field.title if field else found[1].replace('_', ' ').capitalize()}: "

    text = _OVERRIDE.sub("", text or "")
    label.setText(_NAMED_OPTION.sub(titled, _REFUSED_OPTION.sub(refused, text)))
    label.setVisible(bool(text))


def named_options(text: str) -> set[str]:
    """The options that a message asks for or refuses."""
    return {*_NAMED_OPTION.findall(text), *_REFUSED_OPTION.findall(text)}
