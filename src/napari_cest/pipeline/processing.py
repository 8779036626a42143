"""Step 3: denoise, then apply the B0 and B1 corrections."""

from dataclasses import dataclass

from napari_cest.correct.b0 import correct_b0
from napari_cest.correct.b1 import correct_b1
from napari_cest.data.errors import Answer, CestError, Doubt
from napari_cest.data.series import CestSeries, Map, Note
from napari_cest.denoisers.registry import DENOISED, Denoised, run_denoiser
from napari_cest.pipeline.preparation import Prepared
from napari_cest.pipeline.recipe import Settings
from napari_cest.pipeline.work import Work

DENOISING = "Denoising"


@dataclass(frozen=True, eq=False)
class Processed:
    """``z`` holds the spectra that maps are made from; ``denoised`` those before B0 and B1.

    ``powers`` are the spectra at each power that is in use, corrected for B0 alone.
    """

    z: CestSeries
    denoised: Denoised
    powers: tuple[CestSeries, ...]
    b1_extrapolated: Map | None
    notes: tuple[Note, ...]

    @property
    def summary(self) -> str:
        return self.denoised.summary


def process_step(
    work: Work, prepared: Prepared, settings: Settings, *, all_powers: bool
) -> Processed:
    """Other powers are processed for B1 correction, or if a method asks for ``all_powers``."""
    all_powers |= prepared.b1 is not None
    if prepared.has_other_scans and not all_powers:
        raise CestError(
            "B1 correction needs a B1 map. Give one (b1_map), or a WASABI scan with its pulse's "
            "nominal amplitude (wasabi_b1)."
        )
    if len(prepared.z.names) > 1 and settings.denoise != "none" and not prepared.mixes_columns:
        raise Doubt(
            "A denoiser would mix the columns of this table, which are separate spectra. "
            "Choose none (denoise).",
            Answer("Do not denoise", {"denoise": "none"}),
            check="columns",
            anyway="They are voxels of one scan",
        )
    denoised = [
        work(DENOISING, run_denoiser, power.series, settings.denoise, settings.denoise_options)
        for power in (prepared.powers if all_powers else prepared.powers[:1])
    ]
    powers = tuple(result.series for result in denoised)
    if prepared.b0 is not None:
        powers = tuple(work("Correcting B0", correct_b0, z, prepared.b0) for z in powers)
    z, extrapolated = powers[0], None
    if len(powers) > 1 and prepared.b1 is not None:
        z, extrapolated = work("Correcting B1", correct_b1, powers, prepared.b1)
    # The step's summary already says how the spectra were denoised.
    notes = tuple(note for note in z.notes[len(prepared.z.notes) :] if note.code != DENOISED)
    return work("Checking", Processed, z, denoised[0], powers, extrapolated, notes)
