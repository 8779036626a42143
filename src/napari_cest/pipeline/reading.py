"""From a scan to its series. It stands apart from the analysis, which is slower to import."""

from napari_cest.data.acquisition import FACTS, Protocol
from napari_cest.data.scan import Scan
from napari_cest.data.series import CestSeries
from napari_cest.io.load import series_from_scan
from napari_cest.io.offsets.checks import given_protocol
from napari_cest.pipeline.recipe import ScanOptions


def stated_protocol(options: ScanOptions) -> Protocol:
    """What these options state of the acquisition."""
    given = {name: getattr(options, fact.option) for name, fact in FACTS.items()}
    return given_protocol("Settings", **given)


def read_series(scan: Scan, source: str, options: ScanOptions) -> CestSeries:
    """Join a scan with its acquisition, as ``options`` say."""
    return series_from_scan(
        scan,
        source,
        stated_protocol(options),
        offsets=options.offsets or None,
        unit=options.unit,
        frames=options.frames,
        flip_sign=options.flip_sign,
        override=options.override,
    )
