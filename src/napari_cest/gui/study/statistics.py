"""Choose the maps and the tests of a study."""

from collections.abc import Mapping

from qtpy.QtWidgets import QCheckBox, QLabel, QWidget

from napari_cest.data.options import words
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui.dialogs.dialog import Dialog
from napari_cest.gui.forms import Form
from napari_cest.gui.widgets import column, scrolling, tooltip
from napari_cest.study.options import StudyOptions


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
        return self._options.replace(**ticked, **self.form.values())

    def _add_list(self, field: str, labels: Mapping[str, str], tip: str) -> None:
        chosen = words(getattr(self._options, field))
        boxes = self.boxes[field] = {}
        for name in dict.fromkeys((*chosen, *labels)):
            boxes[name] = QCheckBox(labels.get(name, name), checked=name in chosen)
            boxes[name].setToolTip(tooltip(tip))
            boxes[name].setStyleSheet("QCheckBox { padding: 0 }")
        title = QLabel(StudyOptions.model_fields[field].title)
        self.content.addWidget(column(title, scrolling(*boxes.values(), spacing=1), spacing=6))
