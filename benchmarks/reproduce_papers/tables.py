"""Methods by label, and Markdown tables."""

from napari_cest.denoisers.registry import DENOISERS, run_denoiser

NETWORKS = ("dcae", "dcae-cest", "unet", "unet direct", "resunet", "resunet direct", "decent")
_VARIANTS = {
    "direct": {"noise_estimation": False},
    "unguarded": {"safeguard": False},
    "alone": {"pca_guide": False},
    "k=89": {"components": 89},
    "frames": {"domain": "frames"},
    "k=12": {"components": 12},
    "min-max": {"range_normalisation": "min-max"},
}


def run(series, method):
    """``method`` is a denoiser's name, then any words of ``_VARIANTS``."""
    name, *variants = method.split()
    options = {key: value for word in variants for key, value in _VARIANTS[word].items()}
    return run_denoiser(series, name, options)


def chosen(methods, arguments):
    """Those of ``methods`` that were asked for and can run here."""
    return [
        method
        for method in methods
        if (not arguments.methods or method in arguments.methods)
        and not DENOISERS[method.split()[0]].unavailable()
    ]


def heading(title, *columns):
    print(f"\n{title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
