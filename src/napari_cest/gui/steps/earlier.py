"""The buttons that bring back an earlier drawing."""

from functools import partial
from pathlib import Path

from qtpy.QtWidgets import QMenu, QWidget

from napari_cest.gui.backups import Backup
from napari_cest.gui.drawing import Drawing
from napari_cest.gui.messages import say, text_label
from napari_cest.gui.painted_mask import PaintedMask
from napari_cest.gui.steps.step import Step
from napari_cest.gui.widgets import menu_button, row, stack
from napari_cest.study.project import is_drawing


class Earlier(QWidget):
    """Shows only if there are other versions of ``drawn``, which ``noun`` names.

    ``offer`` is the last of them, where the user may miss it.
    """

    def __init__(self, step: Step, drawn: Drawing | PaintedMask, noun: str) -> None:
        super().__init__(step)
        self._step, self._drawn, self._noun = step, drawn, noun
        self.offer: Backup | None = None
        self.offered, self.menu = text_label(), QMenu(self)
        tip = "What is shown now stays among the earlier versions."
        self._restore = step.action(f"Restore the {noun}", self._take_offer, tip)
        buttons = row(self._restore, menu_button(f"Earlier {noun} ▾", self.menu, tip))
        stack(self, self.offered, buttons, spacing=2)
        self.menu.aboutToShow.connect(self._fill_menu)
        drawn.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        backups, shown = self._drawn.backups, self._drawn.labels
        self.offer = None
        if backups is None or shown is None:
            self.hide()
            return
        self.offer = backups.offer(shown, self._step.session.project)
        text = f"Not in use: the {self._noun} of {_describe(self.offer)}." if self.offer else None
        say(self.offered, text)
        self._restore.setVisible(self.offer is not None)
        self.setVisible(bool(backups.others(shown)))

    def _fill_menu(self) -> None:
        backups, shown = self._drawn.backups, self._drawn.labels
        self.menu.clear()
        if backups is not None and shown is not None:
            backups.look_again()
            for backup in backups.others(shown):
                restore = partial(self._step.attempt, self._drawn.restore, backup)
                self.menu.addAction(_describe(backup).replace("&", "&&"), restore)

    def _take_offer(self) -> None:
        if self.offer is not None:
            self._drawn.restore(self.offer)


def _describe(backup: Backup) -> str:
    saved = backup.saved.astimezone()
    when = f"{saved.day} {saved:%b %Y, %H:%M}"
    size = f"{backup.voxels:,}\u00a0voxels" if backup.content else "could not be read"
    if is_drawing(backup.source):
        return f"From “{Path(backup.source).parent.name}”, until {when} ({size})"
    if backup.source:
        return f"As in “{Path(backup.source).name}”"
    where = f", in “{backup.project}”" if backup.project else ""
    return f"{when}{where} ({size})"
