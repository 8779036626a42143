"""A collapsible step: its one-line result, its controls, and its errors and notes."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QHBoxLayout, QLabel, QPushButton, QWidget
from superqt import QElidingLabel

from napari_cest.data.errors import CestError
from napari_cest.data.series import Note
from napari_cest.gui import messages
from napari_cest.gui.forms import Fold, Form
from napari_cest.gui.jobs import guarded
from napari_cest.gui.messages import Answers, error_label, say, text_label
from napari_cest.gui.widgets import button, choose_target, column, row, stack, tooltip
from napari_cest.gui.workspace import Workspace
from napari_cest.pipeline.analysis import headline
from napari_cest.pipeline.recipe import Recipe


class Step(QWidget):
    """Subclasses ``add`` their controls, and override ``refresh``."""

    toggled = Signal()

    def __init__(self, workspace: Workspace, index: int, title: str, purpose: str) -> None:
        super().__init__()
        self.workspace, self.session, self.index = workspace, workspace.session, index
        self._title, self._purpose = f"{index + 1}  {title}", purpose
        self._folds: list[Fold] = []
        self._view_buttons: dict[str, QPushButton] = {}
        self._forms: list[Form] = []
        self._refusal: Exception | None = None

        self.header = QPushButton(accessibleName=title)
        self.header.setFixedHeight(26)
        self.header.clicked.connect(self.toggled)
        self._name, self.summary = QLabel(), QElidingLabel()
        self._name.setFixedWidth(self.fontMetrics().horizontalAdvance("▸ 4  Quantify") + 24)
        self.summary.setTextFormat(Qt.TextFormat.PlainText)
        heading = QHBoxLayout(self.header)
        heading.setContentsMargins(6, 0, 6, 0)
        for label, weight in ((self._name, "bold"), (self.summary, "normal")):
            label.setStyleSheet(f"background: transparent; font-weight: {weight}")
            label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
            heading.addWidget(label, int(label is self.summary))

        self.error, self.warnings = error_label(), text_label(messages.WARNING_STYLE)
        self.notes = text_label(messages.SMALL_STYLE)
        self.answers = Answers()
        self.answers.chosen.connect(partial(self.attempt, self.session.answer))
        self._page = column(spacing=4)
        parts = self.error, self.answers, self.warnings, self._page, self.notes
        self.body = column(*parts, spacing=6)
        self.body.setContentsMargins(6, 4, 2, 6)
        stack(self, self.header, self.body)
        self.expand(False)
        self.session.recipe_changed.connect(self._show_recipe)
        self.session.results_changed.connect(self.refresh)
        workspace.display.changed.connect(self._enable_views)  # a lambda would outlive the dock

    def expand(self, expanded: bool) -> None:
        self.body.setVisible(expanded)
        self._name.setText(f"{'▾' if expanded else '▸'} {self._title}")

    def reveal(self) -> None:
        if self.body.isHidden():
            self.header.setFocus()  # lest it pass to a text field, which would take the next key
            self.toggled.emit()

    def add(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self._page.layout().addWidget(widget)

    def form(self, *names: str) -> Form:
        """Controls that follow, and change, these settings of the recipe."""
        form = Form(Recipe, names)
        form.edited.connect(lambda name, value: self.change(**{name: value}))
        self._forms.append(form)
        form.show_values(self.session.recipe)
        return form

    def more(self, title: str, tip: str, *names: str) -> Fold:
        """A ``form`` that is folded away."""
        self._folds.append(fold := Fold(title, self.form(*names), tip))
        return fold

    def action(self, text: str, function: Callable[[], Any], tip: str, *keys: str) -> QPushButton:
        """A button whose refusals show in this step."""
        return button(text, partial(self.attempt, function), tip, *keys)

    def choose_target(self, title: str, name: str, pattern: str) -> Path | None:
        return choose_target(self, title, str(self.beside_scan / name), pattern)

    @property
    def beside_scan(self) -> Path:
        """Where file dialogs start."""
        return Path(self.session.recipe.cest or "").parent

    def view_buttons(self, *views: tuple[str, str, str]) -> QWidget:
        """A row of buttons. Each has a text, the name of the map or frames it shows, and a tip."""
        for text, name, tip in views:
            self._view_buttons[name] = button(text, partial(self.workspace.display.show, name), tip)
        self._enable_views()
        return row(*self._view_buttons.values())

    def change(self, **changes: Any) -> None:
        self.attempt(partial(self.session.change, **changes))
        for form in self._forms:  # a refused entry goes back to the value in use
            form.show_values(self.session.recipe)

    def attempt(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.refuse(None)
        guarded(function, self.refuse)(*arguments)

    def refuse(self, refusal: Exception | None) -> None:
        self._refusal = refusal
        self._show_error()

    def refresh(self) -> None:
        """Show the session's result for this step."""
        results = self.session.results
        if self.index < len(results):
            self.report(results[self.index].summary, results[self.index].notes)
        else:
            self.report(self.waiting_text, ())

    @property
    def question(self) -> CestError | None:
        """What this step asks until it is answered, apart from a failed analysis."""
        return None

    @property
    def has_failed(self) -> bool:
        return bool(self.session.error) and self.index == self.session.failed_step

    @property
    def waiting_text(self) -> str:
        if self.has_failed:
            return "✖ Needs your attention"
        return "Out of date" if self.session.out_of_date else ""

    def report(self, summary: str, notes: Iterable[Note]) -> None:
        notes = [note for note in dict.fromkeys(notes) if note.text != str(self.question)]
        warnings = [note.text for note in notes if note.warning]
        summary = headline(summary, notes)
        self.summary.setText(f"⚠ {summary}" if warnings else summary)
        tip = "\n".join(filter(None, [self._purpose, summary, *(f"⚠ {w}" for w in warnings)]))
        self.header.setToolTip(tooltip(tip, f"step {self.index + 1}"))
        say(self.warnings, "\n".join(warnings))
        say(self.notes, "\n".join(f"• {note.text}" for note in notes if not note.warning))
        self._show_error()

    def _enable_views(self) -> None:
        choices = self.workspace.display.choices if self._view_buttons else {}
        for name, widget in self._view_buttons.items():
            widget.setEnabled(name in choices)

    def _show_error(self) -> None:
        """The settings that it names are outlined, and unfolded."""
        refusal = self._refusal or self.question
        text, answers = str(refusal or ""), getattr(refusal, "answers", ())
        if not text and self.has_failed:
            text, answers = str(self.session.error), self.session.answers
        say(self.error, text)
        self.answers.offer(answers)
        named = messages.named_options(text)
        for form in self._forms:
            form.mark(named)
        for fold in self._folds:
            if named & fold.form.controls.keys() and not answers:
                fold.expand(True)

    def _show_recipe(self) -> None:
        self._refusal = None
        for form in self._forms:
            form.show_values(self.session.recipe)
