"""The options of a denoiser or of a quantification method, which a recipe holds as a dictionary."""

from collections.abc import Callable
from functools import partial
from typing import Any

from napari_cest.data.errors import CestError
from napari_cest.data.options import Options
from napari_cest.gui.forms import Form
from napari_cest.gui.steps.step import Step


class EntryForm(Form):
    """``store`` receives the options after each edit. ``step`` shows refusals."""

    def __init__(
        self, options: type[Options], step: Step, store: Callable[[Options], None]
    ) -> None:
        super().__init__(options)
        self._declared, self._store = options, store
        self._stored: dict[str, Any] = {}
        self._attempt = step.attempt
        self.edited.connect(self._edit)

    def show_stored(self, stored: dict[str, Any]) -> None:
        self._stored = stored
        try:
            self.show_values(self._declared.parse(stored))
        except CestError:  # a recipe's faulty options: the run refuses them, in this step
            self.show_values(self._declared())

    def _edit(self, name: str, value: Any) -> None:
        self._attempt(partial(self._change, name, value))
        self.show_stored(self._stored)  # a refused entry goes back to the value in use

    def _change(self, name: str, value: Any) -> None:
        known = {k: v for k, v in self._stored.items() if k in self._declared.model_fields}
        self._store(self._declared.parse({**known, name: value}))
