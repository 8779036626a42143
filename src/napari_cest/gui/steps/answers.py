"""The buttons with which a question is answered."""

from collections.abc import Sequence
from functools import partial

from qtpy.QtCore import Signal
from qtpy.QtWidgets import QPushButton, QSizePolicy, QVBoxLayout, QWidget

from napari_cest.data.errors import Answer
from napari_cest.gui.forms import button


class Answers(QWidget):
    """``chosen`` gives the settings of the answer that was clicked."""

    chosen = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.buttons: list[QPushButton] = []
        self._answers: Sequence[Answer] = ()
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 4)
        self._column.setSpacing(3)
        self.hide()

    def offer(self, answers: Sequence[Answer]) -> None:
        if answers == self._answers:
            return
        for old in self.buttons:
            old.hide()
            old.deleteLater()
        self._answers, self.buttons = answers, []
        for answer in answers:
            choose = partial(self.chosen.emit, answer.settings)
            tip = f"{answer.label}. The recipe keeps this answer."
            self.buttons.append(button(answer.label.replace("&", "&&"), choose, tip))
            # A long file name must not widen the dock.
            self.buttons[-1].setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self._column.addWidget(self.buttons[-1])
            self.buttons[-1].show()
        self.setVisible(bool(answers))
