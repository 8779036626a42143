"""The list of commands. Each is imported only when it is called, so that --help is instant."""

import gc
import io
import sys
from typing import Annotated

from cyclopts import App, Parameter

from napari_cest.data.errors import CestError

# At Python's default, collecting garbage is a fifth of the time that the imports take.
_OBJECTS_PER_COLLECTION = 100_000
_COMMANDS = {
    "commands:run": "The whole analysis of one scan.",
    "commands:info": "Say what a scan or a study folder holds, and where its offsets come from.",
    "commands:convert": "Write a scan's scaled frames as NIfTI, with a JSON sidecar. "
    "Needs no offsets.",
    "commands:simulate": "Write a simulated scan with its truth.",
    "commands:train": "Train a network on simulated tissue.",
    "commands:denoisers": "List the denoisers and their options.",
    "commands:methods": "List the quantification methods, their options and what they need.",
    "commands:compare": "Score denoisers on this scan, without its truth, and recommend one.",
    "study:study": "Many scans, and the tests across subjects. Run it again to resume or update.",
    "study:tutorial": "Write the tutorial study: six simulated rats whose tumours have less NOE.",
}

app = App(
    name="napari-cest",
    help="CEST MRI analysis. With no command, opens napari with the docks.",
    help_format="plaintext",
    result_action="return_none",
)
for path, summary in _COMMANDS.items():
    app.command(f"napari_cest.cli.{path}", name=path.partition(":")[2], help=summary)


@app.default
def open_viewer(*paths: str, sample: Annotated[bool, Parameter(negative=())] = False) -> None:
    """Open napari with the docks.

    Parameters
    ----------
    paths
        Scans, a study folder or a recipe to open.
    sample
        Open the simulated tumour phantom.
    """
    from napari_cest.io.scans import split_source

    for path in paths:
        if not split_source(path)[0].exists():
            raise CestError(f"{path} is neither a command nor a file. See napari-cest --help.")
    from napari_cest.gui.launch import launch

    launch(paths, sample=sample)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe has no − or µ
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        app(arguments)
    except CestError as refusal:
        sys.exit(f"napari-cest: {refusal}")
    except MemoryError:
        sys.exit("napari-cest: Out of memory. Close other programs, or crop the scan or its mask.")
