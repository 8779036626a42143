"""The settings of a comparison. Importing them loads no numerical library."""

from napari_cest.data.options import Options, option


class CompareOptions(Options):
    truth: str | None = option(
        None,
        "Truth",
        "Noise-free Z-spectra, or a better scan of the same slices and offsets. "
        "Default: the truth of a simulated scan, else none.",
        file="scan",
    )
    lesion_ppm: float = option(
        3.5, "Lesion at", "The offset of the test lesion's peak.", unit="ppm", ge=-100, le=100
    )
    lesion_percent: float = option(
        2.0, "Lesion depth", "How far its peak lowers Z.", unit="% of S0", ge=0.1, le=20
    )
    lesion_voxels: int = option(8, "Lesion width", "Its diameter.", unit="voxels", ge=1, le=100)
