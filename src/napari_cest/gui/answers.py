"""The buttons with which a question is answered."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QBoxLayout, QPushButton, QSizePolicy, QVBoxLayout, QWidget

from napari_cest.data.errors import Answer
from napari_cest.gui.widgets import button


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
