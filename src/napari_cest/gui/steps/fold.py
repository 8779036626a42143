"""Settings that few need, folded away."""

from qtpy.QtWidgets import QWidget

from napari_cest.gui.forms import Form
from napari_cest.gui.widgets import button, stack


class Fold(QWidget):
    """Its header counts the settings inside that are in use, so that none acts unseen."""

    def __init__(self, title: str, form: Form, tip: str) -> None:
        super().__init__()
        self._title, self.form = title, form
        self.header = button("", lambda: self.expand(form.isHidden()), tip)
        self.header.setStyleSheet(
            "QPushButton { text-align: left; background: transparent; padding: 1px }"
        )
        form.layout().setContentsMargins(10, 4, 0, 4)
        stack(self, self.header, form)
        form.values_shown.connect(self._show_header)
        self.expand(False)

    def expand(self, expanded: bool) -> None:
        self.form.setVisible(expanded)
        self._show_header()

    def _show_header(self) -> None:
        arrow = "▸" if self.form.isHidden() else "▾"
        count = f"  ({len(self.form.in_use)} set)" if self.form.in_use else ""
        self.header.setText(f"{arrow} {self._title}{count}")
