"""The study dock's questions."""

from collections.abc import Mapping

from qtpy.QtWidgets import QCheckBox, QLabel, QLineEdit, QScrollArea, QVBoxLayout, QWidget

from napari_cest.data.errors import CestError
from napari_cest.data.options import words
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui.dialogs.dialog import Dialog
from napari_cest.gui.forms import Form, tooltip
from napari_cest.study.options import StudyOptions


class TextDialog(Dialog):
    """Asks for one line. ``if_empty`` is the refusal of an empty one, if that is refused."""

    def __init__(self, parent: QWidget, title: str, hint: str, *, if_empty: str = "") -> None:
        super().__init__(parent, title, hint, title, "Apply it to the selected scans.")
        self.line, self._if_empty = QLineEdit(), if_empty
        self.line.setMinimumWidth(320)
        self.line.setToolTip(tooltip(hint))
        self.accept_button.setDefault(True)
        self.content.addWidget(self.line)
        self.line.setFocus()

    def choice(self) -> str:
        if not (text := self.line.text().strip()) and self._if_empty:
            raise CestError(self._if_empty)
        return text


class StatisticsDialog(Dialog):
    """``titles`` name the maps that the scans are known to have."""

    def __init__(self, parent: QWidget, options: StudyOptions, titles: Mapping[str, str]) -> None:
        hint = "With no map ticked, the main maps are APT, NOE and MTRasym."
        super().__init__(parent, "Statistics", hint, "Use", "They apply from the next Run.")
        self._options = options
        denoisers = {name: denoiser.label for name, denoiser in DENOISERS.items()}
        self.boxes: dict[str, dict[str, QCheckBox]] = {}
        self._add_list("maps", titles, "The study is about this map: it gets figures.")
        self._add_list("compare", denoisers, "Repeat every test with this denoiser.")
        self.form = Form(StudyOptions, ["unpaired", "accept"])
        self.form.show_values(options)
        self.buttons.insertWidget(0, self.form)
        self.resize(600, 520)

    def choice(self) -> StudyOptions:
        ticked = {
            field: ", ".join(name for name, box in boxes.items() if box.isChecked())
            for field, boxes in self.boxes.items()
        }
        unpaired, accept = self.form.controls["unpaired"], self.form.controls["accept"]
        return self._options.replace(**ticked, unpaired=unpaired.isChecked(), accept=accept.text())

    def _add_list(self, field: str, labels: Mapping[str, str], tip: str) -> None:
        chosen, page, scroll = words(getattr(self._options, field)), QWidget(), QScrollArea()
        self.boxes[field] = {
            n: QCheckBox(labels.get(n, n)) for n in dict.fromkeys((*chosen, *labels))
        }
        lines = QVBoxLayout(page)
        lines.setSpacing(1)
        for name, box in self.boxes[field].items():
            box.setChecked(name in chosen)
            box.setToolTip(tooltip(tip))
            box.setStyleSheet("QCheckBox { padding: 0 }")
            lines.addWidget(box)
        lines.addStretch()
        scroll.setWidget(page)
        scroll.setWidgetResizable(True)
        column = QVBoxLayout()
        column.addWidget(QLabel(StudyOptions.model_fields[field].title))
        column.addWidget(scroll)
        self.content.addLayout(column)
