"""The whole job beside SciPy's fit alone, and DICOM conversion beside dcm2niix."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import peers
import scans
from timing import beside, command, figure, print_header, print_row, seconds

import napari_cest as nc


def inputs_by_name(folder, data):
    for name, size in scans.SIZES.items():
        yield name, (inputs := scans.simulated(folder, *size))
    for slices in (32, 320):
        yield f"128 × 128 × {slices}, all tissue", scans.all_tissue(inputs, folder, slices)
    yield from scans.real(data).items() if data else ()


def whole_runs(folder, data):
    nc.run(**scans.simulated(folder, 32, 1))  # loads the kernels
    print_header("Scan", "Voxels", "SciPy's fit, s", "API, s", "Command, s", "Peak MB", "Data MB")
    for name, inputs in inputs_by_name(folder, data):
        options = inputs | {"denoise": "pca-median"}
        started = time.perf_counter()
        analysis = nc.run(**options).analysis
        api_s = time.perf_counter() - started
        peer_s = peers.fit_seconds(analysis.loaded.z, analysis.quantified.fit.model)
        voxels, data_bytes = analysis.z.inside.sum(), analysis.loaded.raw.values.nbytes
        del analysis
        command_s, peak = command("run", options.pop("cest"), out=f"{folder}/{name}", **options)
        times = figure(peer_s), beside(api_s, peer_s), beside(command_s, peer_s)
        print_row(name, f"{voxels:,}", *times, figure(peak / 1e6), figure(data_bytes / 1e6))


def conversions(folder, data):
    def convert(source):
        scan = nc.read_scan(source)
        nc.write_nifti(f"{folder}/api.nii.gz", scan.frames, scan.geometry)

    print()
    print_header("DICOM to NIfTI", "dcm2niix, s", "API, s", "Command, s")
    for name in (
        "siemens-phantom/aptw",
        "siemens-phantom/wasabi",
        "bruker-mouse-tumour/4/pdata/1/dicom",
    ):
        source = Path(data, name)
        peer_s = min(peers.dcm2niix_seconds(source, folder) for _ in range(3))
        api_s = min(seconds(convert, source) for _ in range(3))
        command_s, _ = command("convert", source, out=f"{folder}/own.nii.gz", overwrite=True)
        print_row(name, figure(peer_s), beside(api_s, peer_s), beside(command_s, peer_s))


if __name__ == "__main__":
    data = next(iter(sys.argv[1:]), None)
    with TemporaryDirectory() as folder:
        whole_runs(folder, data)
        if data:
            conversions(folder, data)
