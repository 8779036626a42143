"""Forms show and return every option exactly, also those of a plug-in."""

from typing import Annotated, Literal

import pytest
from pydantic import Field
from qtpy.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from qtpy.QtGui import QDragEnterEvent, QDropEvent, QWheelEvent
from qtpy.QtWidgets import QApplication, QCheckBox, QComboBox, QLineEdit, QMenu, QPushButton

from napari_cest.comparison.options import CompareOptions
from napari_cest.data.options import Options, declared, option
from napari_cest.denoisers.registry import DENOISERS
from napari_cest.gui.forms import Form
from napari_cest.pipeline.recipe import Recipe
from napari_cest.pipeline.simulation_options import SimulationOptions
from napari_cest.pipeline.training_options import TrainingOptions
from napari_cest.study.options import StudyOptions

OURS = [Recipe, CompareOptions, SimulationOptions, StudyOptions, TrainingOptions]
OURS += dict.fromkeys(denoiser.options for denoiser in DENOISERS.values())
NO_BUTTON, NO_KEY = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier


class PluginOptions(Options):
    keep_mean: bool = True
    whiten: bool | None = None
    rounds: int = 3
    rank: int | None = None
    limit: Annotated[int, Field(gt=0)] | None = 5
    tolerance: float = 1e-4
    weight: float | None = Field(None, json_schema_extra={"group": "other"})
    name: str = "plain"
    comment: str | None = None
    mode: Literal["soft", "hard"] = "hard"
    order: Literal[0, 1, 2] | None = None
    threshold: Literal["auto"] | float = "auto"
    widths: tuple[float, ...] = (1.0, 2.5)
    levels: list[int] = Field(default_factory=lambda: [1, 2])
    scans: tuple[str, ...] = option((), "Scans", "Several images.", file="scan")
    table: str | None = option(None, "Table", "A list.", file="text")


@pytest.fixture
def form(qtbot):
    """A form that is wired as a step wires it. ``options`` are those in use."""
    form = Form(PluginOptions)
    form.options = PluginOptions()

    def change(name, value):
        form.options = form.options.replace(**{name: value})
        form.show_values(form.options)

    form.edited.connect(change)
    qtbot.addWidget(form)
    form.show()
    return form


def enter(qtbot, control, text):
    if isinstance(control, QCheckBox):
        control.click()
    elif isinstance(control, QComboBox):
        control.setCurrentIndex(control.findText(text))
    else:
        control.setText(text)
        qtbot.keyClick(control, Qt.Key.Key_Return)


@pytest.mark.parametrize("options", [*OURS, PluginOptions], ids=lambda options: options.__name__)
def test_an_untouched_form_gives_the_defaults(qtbot, options):
    form = Form(options, [name for name in options.model_fields if not name.endswith("_options")])
    qtbot.addWidget(form)
    with qtbot.assertNotEmitted(form.edited):
        form.show()
        for control in form.controls.values():
            qtbot.keyClick(control, Qt.Key.Key_Return)
    assert options.parse(form.values()) == options()
    assert not form.in_use


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("keep_mean", "", False),
        ("whiten", "no", False),
        ("rounds", "12345678", 12_345_678),
        ("rank", "0", 0),
        ("limit", "", None),
        ("tolerance", "1e-9", 1e-9),
        ("tolerance", "0,1234567890123", 0.1234567890123),
        ("weight", "-2", -2.0),
        ("name", "a, b.0", "a, b.0"),
        ("comment", "None", "None"),
        ("mode", "soft", "soft"),
        ("order", "0", 0),
        ("threshold", "0.5", 0.5),
        ("widths", "3 | 4,5", (3.0, 4.5)),
        ("levels", "7", [7]),
        ("scans", "a, b.nii | c.mat#x,y", ("a, b.nii", "c.mat#x,y")),
        ("table", '"C:\\my lists\\a.txt"', "C:\\my lists\\a.txt"),
    ],
)
def test_every_kind_of_value_goes_in_and_comes_back(qtbot, form, name, text, value):
    enter(qtbot, form.controls[name], text)
    assert form.options == PluginOptions(**{name: value})
    assert form.in_use == [name]

    other = Form(PluginOptions)
    qtbot.addWidget(other)
    for options in (form.options, PluginOptions()):
        with qtbot.assertNotEmitted(other.edited):
            other.show_values(options)
        assert PluginOptions.parse(other.values()) == options


def test_an_emptied_field_goes_back_to_its_default(qtbot, form):
    for name, text, empty in (("rounds", "9", ""), ("rank", "9", ""), ("order", "2", "automatic")):
        enter(qtbot, form.controls[name], text)
        assert form.in_use == [name]
        enter(qtbot, form.controls[name], empty)
        assert form.options == PluginOptions()
    assert form.controls["rounds"].text() == "3"


def test_plain_fields_get_titles_and_fitting_controls(form):
    controls = form.controls
    assert controls["keep_mean"].text() == "Keep mean"
    assert form.layout().labelForField(controls["rank"]).text() == "Rank"
    assert controls["limit"].placeholderText() == "automatic"
    assert isinstance(controls["threshold"], QLineEdit)
    assert [controls["whiten"].itemText(i) for i in range(3)] == ["automatic", "yes", "no"]
    assert not any("None" in control.toolTip() for control in controls.values())


def test_typing_is_announced_once_and_never_overwritten(qtbot, form):
    form.activateWindow()
    line = form.controls["rounds"]
    line.setFocus()
    qtbot.waitUntil(line.hasFocus)
    edits = []
    form.edited.connect(lambda *edit: edits.append(edit))
    line.selectAll()
    qtbot.keyClicks(line, "42")
    form.show_values(PluginOptions(rounds=7))
    assert (line.text(), edits) == ("42", [])
    qtbot.keyClick(line, Qt.Key.Key_Return)
    assert edits == [("rounds", "42")] and not line.hasFocus()


def test_scrolling_passes_over_a_dropdown(form):
    at, phase = QPointF(), Qt.ScrollPhase.NoScrollPhase
    up = QWheelEvent(at, at, QPoint(), QPoint(0, 120), NO_BUTTON, NO_KEY, phase, False)
    QApplication.sendEvent(form.controls["mode"], up)
    assert form.options.mode == "hard"


def test_paths_are_dropped_and_browsed_for(form, pick_file, tmp_path):
    first, second = str(tmp_path / "a.nii"), str(tmp_path / "folder")
    line, mime = form.controls["scans"], QMimeData()
    mime.setUrls([QUrl.fromLocalFile(first)])
    drag = Qt.DropAction.CopyAction, mime, NO_BUTTON, NO_KEY
    at = line.mapTo(form, line.rect().center())
    QApplication.sendEvent(form.windowHandle(), QDragEnterEvent(at, *drag))
    QApplication.sendEvent(form.windowHandle(), QDropEvent(QPointF(at), *drag))
    assert form.options.scans == (first,)

    pick_file(second)
    line.findChild(QMenu).actions()[1].trigger()
    form.controls["table"].parent().findChild(QPushButton).click()
    assert (form.options.scans, form.options.table) == ((first, second), second)
    assert second in line.toolTip()


def test_every_option_explains_itself_with_its_unit_and_range(qtbot):
    for options in OURS:
        qtbot.addWidget(form := Form(options))
        for name, field in options.model_fields.items():
            assert field.description and declared(field, "unit") in form.controls[name].toolTip()
    qtbot.addWidget(form := Form(Recipe))
    assert "In MHz, at least 1, at most 1,500." in form.controls["mhz"].toolTip()
