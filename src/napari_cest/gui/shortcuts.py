"""The keyboard shortcuts. napari uses none of these keys, and on macOS Qt reads Ctrl as ⌘."""

from collections.abc import Callable
from functools import partial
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


def install_shortcuts(dock: Any) -> None:
    """Bind the keys of the workflow dock and of the spectrum."""
    from napari_cest.gui.spectrum import SpectrumDock
    from napari_cest.gui.window import main_window

    window, session = main_window(dock.workspace.viewer), dock.workspace.session
    _, _, denoise, _, regions, export = dock.steps

    def in_step(step: Any, function: Callable[[], Any] = lambda: None) -> None:
        if session.recipe.cest:
            step.reveal()
            step.attempt(function)

    def in_spectrum(function: Callable[[Any], None]) -> None:
        if spectrum := window.findChild(SpectrumDock):
            function(spectrum)

    actions: dict[str, Callable[[], Any]] = {
        "open": dock.opener.browse,
        "open folder": partial(dock.opener.browse, folder=True),
        **{f"step {step.index + 1}": partial(in_step, step) for step in dock.steps},
        "next map": partial(dock.shown.step, 1),
        "previous map": partial(dock.shown.step, -1),
        "next denoiser": partial(in_step, denoise, partial(denoise.method.step, 1)),
        "previous denoiser": partial(in_step, denoise, partial(denoise.method.step, -1)),
        "compare": partial(in_step, denoise, denoise.compare),
        "draw tumour": partial(in_step, regions, regions.draw_tumour),
        "mirror": partial(in_step, regions, dock.workspace.editor.mirror_tumour),
        "pin": partial(in_spectrum, lambda spectrum: spectrum.pin()),
        "unpin": partial(in_spectrum, lambda spectrum: spectrum.unpin()),
        "export": partial(in_step, export, export.export),
        "update": lambda: session.update() if session.out_of_date else None,
        "cancel": session.cancel,
    }
    for name, function in actions.items():
        bind(window, dock, name, function)
