"""The keyboard shortcuts. napari uses none of these keys, and on macOS Qt reads Ctrl as ⌘."""

from collections.abc import Callable
from typing import Any

from qtpy.QtGui import QAction, QKeySequence
from qtpy.QtWidgets import QWidget

# No Alt: it types characters on macOS, and with Ctrl on European keyboards.
KEYS = {
    "open": "Ctrl+L",
    "open folder": "Ctrl+Shift+L",
    **{f"step {number}": f"Ctrl+{number}" for number in range(1, 7)},
    "next map": ".",
    "previous map": ",",
    "next denoiser": "N",
    "previous denoiser": "Shift+N",
    "compare": "Ctrl+K",
    "draw tumour": "Ctrl+D",
    "mirror": "Ctrl+Shift+D",
    "pin": "K",
    "unpin": "Shift+K",
    "export": "Ctrl+Shift+E",
    "update": "Ctrl+Return",
    "cancel": "Ctrl+.",
    "next scan": "J",
    "previous scan": "Shift+J",
}


def key_text(keys: str) -> str:
    """A name in ``KEYS``, or keys like ``Ctrl+Z``, as this system writes them."""
    return QKeySequence(KEYS.get(keys, keys)).toString(QKeySequence.SequenceFormat.NativeText)


def bind(window: QWidget, owner: QWidget, name: str, function: Callable[[], Any]) -> None:
    """Call ``function`` on that key anywhere in ``window``, for as long as ``owner`` is in it."""

    def trigger() -> None:
        if owner is window or owner in window.findChildren(type(owner)):
            function()

    for earlier in window.actions():  # a closed dock's: Qt obeys neither of two equal shortcuts
        if earlier.objectName() == f"napari-cest {name}":
            window.removeAction(earlier)
    action = QAction(owner)
    action.setObjectName(f"napari-cest {name}")
    action.setShortcut(QKeySequence(KEYS[name]))
    action.setAutoRepeat(False)
    action.triggered.connect(trigger)
    window.addAction(action)
