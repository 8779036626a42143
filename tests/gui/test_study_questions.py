import json

import pandas as pd
from qtpy.QtWidgets import QPushButton

from napari_cest.gui.launch import CestDock
from napari_cest.gui.study.dock import StudyDock
from napari_cest.gui.window import main_window
from napari_cest.gui.workflow import WorkflowDock
from napari_cest.study.tutorial import write_tutorial_study


def test_the_dock_asks_before_it_averages_or_compares_unlike_scans(user, tmp_path):
    def wait():
        user.qtbot.waitUntil(lambda: not dock.state.runner.busy, timeout=300_000)
        user.wait()
        dock.refresh()

    def click(text):
        user.click(text, dock)
        wait()

    table = write_tutorial_study(tmp_path / "lab", rats=3, size=24)
    columns = {"subject": list("aab"), "model": "none", "asym_ppm": [3, 3, 3.5]}
    pd.read_csv(table).assign(**columns).to_csv(table, index=False)
    user.open(table)
    dock = user.window.findChild(StudyDock)
    wait()
    assert dock.subjects.item(1, 5).text() == "simulated-rat-2/cest"
    click("Run")
    assert "Nothing tells the scans of a apart" in dock.error.text()
    click("They are repeats: average them")
    assert "differ in MTRasym offset" in dock.error.text()

    dock.state.check()  # as on reopening: it finds every scan analysed
    wait()
    dock.attempt(lambda: None)
    wait()
    assert dock.state.outcomes.result and not dock.results.isVisible()
    click("Run")
    click("Compare them all the same")
    assert dock.results.isVisible() and not dock.error.isVisible()
    values = dock.state.outcomes.result.values
    assert {(v.subject, v.n_scans) for v in values} == {
        ("a", 2),
        ("b", 1),
    }


def test_an_answer_is_one_rows_own_and_a_dropped_recipe_is_the_studys(user, tmp_path):
    table = write_tutorial_study(tmp_path / "lab", rats=2, size=24)
    sidecar = table.parent / "simulated-rat-1/cest.json"
    facts = json.loads(sidecar.read_text())
    sidecar.write_text(json.dumps(facts | {"offsets_ppm": [-x for x in facts["offsets_ppm"]]}))
    user.open(table)
    state = user.window.findChild(StudyDock).state
    user.qtbot.waitUntil(lambda: state.current == 0 and not state.runner.busy, timeout=300_000)
    user.wait()
    user.click("Flip the sign")
    assert [state.study.recipe_of(row).flip_sign for row in state.study.rows] == [True, False]

    state.open_row(1)
    user.wait()
    user.draw_tumour([(8, 8), (8, 12), (12, 12), (12, 8)])
    drawn = user.workspace.drawing.labels.copy()
    (recipe := tmp_path / "lab.toml").write_text('format_version = 2\ndenoise = "pca-median"\n')
    user.open(recipe)
    assert state.current == 1 and state.study.denoisers == ["pca-median"]
    assert (user.workspace.drawing.labels == drawn).all()


def test_a_study_dock_by_itself_brings_the_workflow_and_asks_before_replacing(
    viewer, qtbot, tmp_path
):
    def click(text):
        (button,) = (b for b in dock.findChildren(QPushButton) if b.text() == text)
        assert button.isVisible()
        button.click()
        qtbot.waitUntil(lambda: not dock.state.runner.busy, timeout=300_000)

    table = write_tutorial_study(tmp_path / "lab", rats=2, size=24)
    pd.read_csv(table).assign(model="none").to_csv(table, index=False)
    window = main_window(viewer)
    _, dock = viewer.window.add_plugin_dock_widget("napari-cest", "CEST study")
    dock.commands.add_table(table)
    qtbot.waitUntil(lambda: window.findChild(WorkflowDock) is not None, timeout=60_000)
    qtbot.waitUntil(lambda: not dock.state.runner.busy, timeout=60_000)
    click("▶")
    (workflow,) = window.findChildren(CestDock)
    qtbot.waitUntil(lambda: workflow.height() > 0.7 * window.height())
    assert window.width() <= 1366 and not dock.visibleRegion().isEmpty()

    dock.state.out.mkdir()
    (report := dock.state.out / "report.html").write_text("my own")
    click("Run")
    assert report.read_text() == "my own"
    click("Replace them and run")
    assert report.stat().st_size > 1000 and dock.error.isHidden()
