"""``compute`` turns prepared data into maps. Previews, standard errors and Compare all call it."""

from collections.abc import Callable

from napari_cest.data.blas import serial_blas
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.processing import Processed, process_step
from napari_cest.pipeline.quantification import Quantified, chosen_methods, quantify_step
from napari_cest.pipeline.recipe import Settings
from napari_cest.pipeline.work import Work


@serial_blas()
def compute(
    prepared: Prepared,
    settings: Settings,
    *,
    work: Work,
    on_step: Callable[[Processed], None] = lambda result: None,
) -> tuple[Processed, Quantified]:
    """Denoise, correct and quantify. It reads no scan, and changes nothing in ``prepared``."""
    methods = chosen_methods(settings)
    all_powers = any("powers" in method.takes for method, _ in methods)
    processed = process_step(work, prepared, settings, all_powers=all_powers)
    on_step(processed)
    return processed, quantify_step(work, prepared, processed, settings, methods)
