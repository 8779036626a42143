"""Each feature on each size of scan.

The API's time is that of the feature's own functions. The dock's runs from the change of setting
through all later steps. The command's is that of a whole run with the feature, without figures.
"""

import sys
from functools import cache, partial
from tempfile import TemporaryDirectory

import peers
import scans
from dock import Dock
from timing import beside, command, figure, print_header, print_row, seconds

import napari_cest as nc
from napari_cest.pipeline.preparation import prepare
from napari_cest.pipeline.uncertainty import bootstrap
from napari_cest.pipeline.work import Work

_MOST_VOXELS_IF_SLOW = 30_000


def features(analysis):
    """The name, the settings, the API's call, and the peer with its time."""
    raw, z, model = analysis.loaded.raw, analysis.loaded.z, analysis.quantified.fit.model
    fit = "SciPy loop", cache(partial(peers.fit_seconds, z, model))
    svd = "NumPy SVD", cache(partial(peers.svd_seconds, z))
    nlm = "scikit-image NLM", cache(partial(peers.nlm_seconds, z))
    bm3d = "`bm3d`", partial(peers.bm3d_seconds, z)
    is_small = z.inside.sum() <= _MOST_VOXELS_IF_SLOW
    yield (
        "Leave out a frame",
        {"skip_frames": "5"},
        partial(nc.normalize, raw, skip_frames="5"),
        None,
    )
    yield (
        "B0 correction",
        {"b0": "self" if analysis.fields.source != "self" else "none"},
        lambda: nc.correct_b0(z, nc.b0_from_spectra(z)),
        ("SciPy loop", partial(peers.b0_seconds, z)),
    )
    yield (
        "Motion",
        {"motion": True},
        partial(nc.correct_motion, raw),
        ("scikit-image shifts", partial(peers.motion_seconds, raw)),
    )
    for name, denoiser in nc.DENOISERS.items():
        if name != "none" and (denoiser.quick or is_small):
            peer = svd if name.startswith("pca") else bm3d if name == "bm3d" else nlm
            yield f"`{name}`", {"denoise": name}, partial(nc.denoise, z, name), peer
    yield "Pools", {"model": "five-pool"}, partial(nc.fit_lorentzian, z, model), fit
    yield "MTRasym", {"asym_ppm": "3:4"}, partial(nc.mtr_asymmetry, z, (3, 4)), None
    if is_small:
        repeats = prepare(analysis.recipe.inputs, work=Work()), analysis.recipe.settings
        yield (
            "Standard errors",
            {"uncertainty": True},
            partial(bootstrap, *repeats, progress=lambda fraction: None),
            ("SciPy loop", lambda: analysis.recipe.repeats * fit[1]()),
        )


def print_features(dock, inputs, out):
    def run(**settings):
        options = inputs | settings
        return command("run", options.pop("cest"), out=out, figures="none", **options)[0]

    print_header(
        "Feature", "Peer", "Peer, s", "API, s", "Dock: map, s", "Dock: all, s", "Command, s"
    )
    opened = figure(seconds(nc.run, **inputs)), *map(figure, dock.open(inputs)), figure(run())
    print_row("Open and analyse", "", "", *opened)
    for name, settings, call, peer in features(dock.session.analysis):
        if "denoise" in settings or "motion" in settings:
            call()  # a network adapts once to a protocol
        api_s, peer_s = seconds(call), peer[1]() if peer else None
        api = (peer[0], figure(peer_s), beside(api_s, peer_s)) if peer else ("", "", figure(api_s))
        print_row(name, *api, *map(figure, dock.change(**settings)), figure(run(**settings)))
    print_row("Spectrum under the cursor", *[""] * 4, figure(dock.cursor_seconds()), "")
    if "rois" in inputs:
        print_row("Table after a stroke", *[""] * 4, figure(dock.stroke_seconds()), "")


if __name__ == "__main__":
    dock = Dock()
    with TemporaryDirectory() as folder:
        dock.open(scans.simulated(folder, 32, 1))  # loads the kernels
        chosen = {name: scans.simulated(folder, *size) for name, size in scans.SIZES.items()}
        if len(sys.argv) > 1:
            chosen["Human brain"] = scans.real(sys.argv[1])["Human brain"]
        for name, inputs in chosen.items():
            print(f"\n### {name}\n")
            print_features(dock, inputs, f"{folder}/{name}")
