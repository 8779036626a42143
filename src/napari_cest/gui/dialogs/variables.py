"""Choose the variables of a MATLAB file."""

from qtpy.QtWidgets import QFormLayout, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.dialogs.dialog import Dialog
from napari_cest.gui.forms import Choice
from napari_cest.io.matlab import matlab_variables
from napari_cest.io.scans import split_source

_ROLES = {
    "Images": "The saturated frames.",
    "Offsets": "One for each frame, in ppm or Hz. Without it, give them in the Data step.",
    "S0": "The reference image, if it is not among the frames.",
}


class VariablesDialog(Dialog):
    def __init__(self, source: str, parent: QWidget) -> None:
        self._path, selector = split_source(source)
        shapes = matlab_variables(self._path)
        super().__init__(
            parent, self._path.name, "Which variable holds what?", "Open", "Read these."
        )
        self.accept_button.setDefault(True)
        labels = {
            name: f"{name}  ({' × '.join(map(str, shape))})" for name, shape in shapes.items()
        }
        current = [*(selector or "").split(","), "", ""]
        form = QFormLayout()
        self.menus = []
        for position, (title, tip) in enumerate(_ROLES.items()):
            is_list = title == "Offsets"
            fitting = {
                n: labels[n] for n in shapes if (sum(s > 1 for s in shapes[n]) < 2) == is_list
            }
            self.menus.append(menu := Choice(tip))
            menu.offer({"": "–", **fitting}, current[position])
            form.addRow(title, menu)
        self.content.addLayout(form)
        self.resize(440, 200)

    def choice(self) -> str:
        images, offsets, s0 = (menu.currentData() or "" for menu in self.menus)
        if not images:
            raise CestError("Choose the variable that holds the images.")
        return f"{self._path}#{images},{offsets},{s0}".rstrip(",")
