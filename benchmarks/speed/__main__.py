"""Time every feature through the dock, the API and the command, beside a peer in the same run.

The dock needs a screen: on a server, run this under xvfb-run.
"""

import argparse
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PARTS = {
    **{name: HERE / f"{name}.py" for name in ("fits", "runs", "features", "start")},
    **{name: HERE.parent / f"{name}.py" for name in ("simulator", "study")},
}

parser = argparse.ArgumentParser(prog="python benchmarks/speed", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)}; by default all")
parser.add_argument("--data", help="the folder of real scans")
arguments = parser.parse_args()
for part in arguments.parts or PARTS:
    print(f"\n## {part}\n", flush=True)
    data = [arguments.data] if arguments.data and part in ("fits", "runs", "features") else []
    # Each in a process of its own, so that none warms the next.
    subprocess.run([sys.executable, PARTS[part], *data], check=True)
