"""Notes and refusals, as every dock and dialog shows them."""

import re
from collections.abc import Callable
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options
from napari_cest.pipeline.recipe import Recipe

_ERROR_STYLE = "background: rgba(216, 27, 96, 55); border-left: 3px solid #D81B60; padding: 4px"
WARNING_STYLE = "background: rgba(230, 159, 0, 45); border-left: 3px solid #E69F00; padding: 4px"
SMALL_STYLE = "font-size: 11px"  # points would be a quarter smaller on macOS
_REFUSED_OPTION = re.compile(r"^Settings: (\w+): ")
_NAMED_OPTION = re.compile(r"\((\w+)(?:: [^()]*)?\)")
_OVERRIDE = re.compile(r" If all is as it should be, say so \(override: \w+\)\.")  # it has a button


def text_label(style: str = "") -> QLabel:
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setWordWrap(True)
    label.setMinimumWidth(1)  # a long path must not widen the dock
    label.setStyleSheet(f"QLabel {{ {style} }}")
    label.hide()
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


def guarded(function: Callable[..., Any], on_refusal: Callable[[CestError], Any]) -> Callable:
    """``function``, but it hands a refusal to ``on_refusal`` instead of raising it."""

    def call(*arguments: Any) -> None:
        try:
            function(*arguments)
        except CestError as refusal:
            on_refusal(refusal)

    return call
