"""Score subspace-net against the other denoisers. Prints the tables of docs/subspace-net.md."""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from measures import VOLUME_EVERY, real_measures, simulated_measures
from real import ANATOMY, scan_names
from scenes import CASES

from napari_cest.data.errors import CestError
from napari_cest.denoisers.registry import DENOISERS, denoise

TUNING_SEED, FINAL_SEED = 1, 2027
OURS, BASELINE = "subspace-net", "pca-median"
FRAMES = ":frames"


def denoiser(method):
    options = {"domain": "frames"} if method.endswith(FRAMES) else {}
    return partial(denoise, name=method.removesuffix(FRAMES), **options)


def print_table(title, columns, rows, digits=2):
    print(f"\n{title}\n\n| Method | {' | '.join(columns)} |\n|{'---|' * (1 + len(columns))}")
    for method, figures in rows.items():
        print(f"| `{method}` | {' | '.join(f'{figure:.{digits}f}' for figure in figures)} |")


def print_measure(name, figures, *, tuning):
    figures = {method: np.array(values) for method, values in figures.items()}

    def gains(mse):
        """Median PCA's MSE over each method's; then their geometric mean."""
        ratios = {method: mse[BASELINE] / values for method, values in mse.items()}
        return {method: [*row, np.exp(np.log(row).mean())] for method, row in ratios.items()}

    title = f"{name}: Median PCA's MSE over the method's"
    if name == "lesion":
        overall = gains({method: values[:, 0] for method, values in figures.items()})
        rows = {
            method: [overall[method][-1], kept.mean(), kept.min(), false.max()]
            for method, (_, kept, false) in ((m, values.T) for m, values in figures.items())
        }
        print_table(name, ["MSE gain", "Kept, mean", "Kept, least", "False lesion"], rows)
    elif name == "agent":
        rows = {method: values.mean(axis=0) for method, values in figures.items()}
        print_table("agent: share kept", ["All", "4.2 ppm", "5.5 ppm"], rows)
    elif name == "shift":
        print_table("shift: share of the limit", scan_names(tuning=tuning), figures)
    elif name == "repeats":
        print_table(title, [*"1234", "Mean"], gains(figures), digits=3)
    elif name.startswith("anatomy"):
        scans = [scan for scan in scan_names(tuning=tuning) if scan in ANATOMY]
        by_scan = {m: np.exp(np.log(v).reshape(len(scans), -1).mean(1)) for m, v in figures.items()}
        print_table(title, [*scans, "Mean"], gains(by_scan))
    else:
        step = VOLUME_EVERY if name == "volumes" else 1
        numbers = map(str, range(1, len(CASES) + 1, step))
        print_table(title, [*numbers, "Mean"], gains(figures))


def main():
    usable = [name for name, entry in DENOISERS.items() if not entry.unavailable()]
    everything = usable + [name + FRAMES for name in ("nlm", "bm3d") if name in usable]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of public real scans")
    parser.add_argument("--methods", nargs="+", default=everything)
    parser.add_argument("--measures", nargs="+", help="default: all")
    parser.add_argument("--tuning", action="store_true", help="other seeds and other real scans")
    parser.add_argument("--results", type=Path, help="a JSON file that keeps finished figures")
    arguments = parser.parse_args()
    seed = TUNING_SEED if arguments.tuning else FINAL_SEED
    measures = simulated_measures(seed)
    if arguments.data:
        measures |= real_measures(seed, arguments.data, tuning=arguments.tuning)
    kept = arguments.results
    results = json.loads(kept.read_text()) if kept and kept.exists() else {}
    for name in arguments.measures or measures:
        figures = results.setdefault(f"{name}, seed {seed}", {})
        for method in dict.fromkeys([BASELINE, *arguments.methods]):
            try:
                figures[method] = figures.get(method) or measures[name](denoiser(method))
            except CestError as refusal:
                print(f"{method} refused {name}: {refusal}")
            if kept:
                kept.write_text(json.dumps(results))
        print_measure(name, figures, tuning=arguments.tuning)


if __name__ == "__main__":
    main()
