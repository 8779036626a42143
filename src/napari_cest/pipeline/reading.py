"""From a scan to its series. It stands apart from the analysis, which is slower to import."""

from napari_cest.data.scan import Scan
from napari_cest.data.series import CestSeries
from napari_cest.io.load import series_from_scan
from napari_cest.pipeline.recipe import ScanOptions


def read_series(scan: Scan, source: str, options: ScanOptions) -> CestSeries:
    """Join a scan with its acquisition, as ``options`` say."""
    return series_from_scan(
        scan,
        source,
        options.protocol,
        offsets=options.offsets or None,
        unit=options.unit,
        frames=options.frames,
        flip_sign=options.flip_sign,
        override=options.override,
    )
