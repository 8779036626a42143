"""Choose the variables of a MATLAB file."""

from qtpy.QtWidgets import QFormLayout, QWidget

from napari_cest.data.errors import CestError
from napari_cest.gui.dialogs.dialog import Dialog
from napari_cest.gui.widgets import Choice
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
        hint = "Which variable holds what?"
        super().__init__(parent, self._path.name, hint, "Open", "Read these.")
        self.accept_button.setDefault(True)
        lists: dict[str, str] = {}
        images: dict[str, str] = {}
        for name, shape in shapes.items():
            is_list = sum(size > 1 for size in shape) < 2
            (lists if is_list else images)[name] = f"{name}  ({' × '.join(map(str, shape))})"
        current = [*(selector or "").split(","), "", ""]
        form = QFormLayout()
        self.menus = []
        for position, (title, tip) in enumerate(_ROLES.items()):
            menu = Choice(tip)
            menu.offer({"": "–", **(lists if title == "Offsets" else images)}, current[position])
            self.menus.append(menu)
            form.addRow(title, menu)
        self.content.addLayout(form)
        self.resize(440, 200)

    def choice(self) -> str:
        images, offsets, s0 = (menu.currentData() or "" for menu in self.menus)
        if not images:
            raise CestError("Choose the variable that holds the images.")
        return f"{self._path}#{images},{offsets},{s0}".rstrip(",")
