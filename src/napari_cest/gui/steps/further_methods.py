"""A tick box for each quantification method beyond the standard ones, with its options below."""

from functools import partial

from qtpy.QtWidgets import QCheckBox, QWidget

from napari_cest.data.options import Options, words
from napari_cest.gui.forms import EntryForm
from napari_cest.gui.messages import SMALL_STYLE, say, text_label
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import stack, tooltip
from napari_cest.quantify.registry import METHODS, STANDARD


class FurtherMethods(QWidget):
    """A method that this scan cannot support is greyed out, and a line says what it needs."""

    def __init__(self, step: Step) -> None:
        super().__init__()
        self._step, self._session = step, step.session
        self.boxes: dict[str, QCheckBox] = {}
        self.forms: dict[str, EntryForm] = {}
        self.needs = text_label(SMALL_STYLE)
        rows: list[QWidget] = []
        for name in (name for name in METHODS if name not in STANDARD):
            method = METHODS[name]
            box = self.boxes[name] = QCheckBox(method.label.replace("&", "&&"))
            box.setToolTip(tooltip(f"Add the maps of {method.label}.\n{method.citation}".strip()))
            box.setMinimumWidth(1)  # a long label must not widen the dock
            box.clicked.connect(partial(self._tick, name))
            self.forms[name] = EntryForm(method.options, step.attempt, partial(self._store, name))
            rows += box, self.forms[name]
        stack(self, *rows, self.needs, spacing=3)
        self._session.recipe_changed.connect(self._refresh)
        self._session.results_changed.connect(self._refresh)
        self._refresh()

    def _tick(self, name: str, ticked: bool) -> None:
        others = [other for other in words(self._session.recipe.quantify) if other != name]
        self._step.workspace.display.show_method(name if ticked else None)
        self._step.change(quantify=[*others, name] if ticked else others)

    def _store(self, name: str, options: Options) -> None:
        self._session.change(quantify_options={name: options.model_dump(exclude_unset=True)})

    def _refresh(self) -> None:
        recipe, analysis = self._session.recipe, self._session.analysis
        lines = list(METHODS.broken.values())
        for name, box in self.boxes.items():
            is_on = name in words(recipe.quantify)
            lack = (
                METHODS[name].why_unsupported(analysis.quantified.available) if analysis else None
            )
            box.setChecked(is_on)
            box.setEnabled(is_on or not lack)
            lines += [lack] if lack else []
            self.forms[name].setVisible(is_on)
            self.forms[name].show_stored(recipe.quantify_options.get(name, {}))
        say(self.needs, "\n".join(lines))
        self.setVisible(bool(self.boxes or lines))
