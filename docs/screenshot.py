"""Renew the manual's pictures by following its tutorial on the simulated sample.

It needs a screen: on a server, run it under xvfb-run -s "-screen 0 1920x1080x24".
"""

from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import napari
import numpy as np
from napari.settings import get_settings
from PIL import Image
from platformdirs import PlatformDirs
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QPushButton, QWidget

from napari_cest.gui.jobs import Runner
from napari_cest.gui.launch import open_docks
from napari_cest.gui.window import main_window
from napari_cest.report.figures import map_figure, render

IMAGES = Path(__file__).parent / "images"


def save(image: Image.Image, name: str) -> None:
    """Without loss, as a palette would put false bands in the maps."""
    image.convert("RGB").save(IMAGES / name, optimize=True, lossless=True)


def wait(*runners: Runner) -> None:
    QTest.qWait(500)
    while any(runner.busy for runner in runners):
        QTest.qWait(500)
    QTest.qWait(500)


def click(text: str, within: QWidget) -> None:
    next(button for button in within.findChildren(QPushButton) if button.text() == text).click()


def main() -> None:
    viewer = napari.Viewer(title="napari-cest")
    main_window(viewer).resize(1366, 740)
    dock = open_docks(viewer)
    workspace, session = dock.workspace, dock.workspace.session

    def photograph(name: str) -> None:
        wait(session.runner, session.file_runner)
        workspace.hovered.emit(session.loaded.z.geometry.voxel_at_upright((0, 41, 27)))
        wait()
        save(Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)), name)

    dock.opener.open_sample()
    photograph("tutorial-open.webp")

    denoise = dock.steps[2]
    denoise.header.click()
    session.change(denoise="subspace-net")
    wait(session.runner)
    click("Compare", denoise)
    wait(denoise.compare_window.comparer.runner)
    save(Image.fromqpixmap(denoise.compare_window.grab()), "tutorial-compare.webp")
    denoise.compare_window.close()

    dock.steps[4].header.click()
    click("Draw tumour", dock)
    turn = np.linspace(0, 2 * np.pi, 24)
    outline = np.c_[0 * turn, 48 + 10 * np.sin(turn), 29 + 9.6 * np.cos(turn)]
    workspace.display.layers.get("rois").paint_polygon(outline, 1)
    click("Mirror", dock)
    photograph("dock.png")

    figure = map_figure(session.analysis, ["apt_arex", "noe_arex", "b0"], workspace.drawing.labels)
    save(Image.open(BytesIO(render(figure, "png"))), "tutorial-maps.webp")
    viewer.close()


if __name__ == "__main__":
    # Apart from the user's folders, so that their theme and regions neither show nor change.
    with TemporaryDirectory() as home:
        PlatformDirs.user_data_dir = home
        get_settings(Path(home) / "napari.yaml")
        main()
