"""The methods paragraph of a study, written from its recipe and from what was done."""

from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version

from napari_cest.denoisers.registry import DENOISERS
from napari_cest.study.checks import protocol_text
from napari_cest.study.results import StudyResult

_B0 = {
    "wassr": "a WASSR scan (Kim et al. 2009, Magnetic Resonance in Medicine 61:1441)",
    "wasabi": "a WASABI scan (Schuenke et al. 2017, Magnetic Resonance in Medicine 77:571)",
    "map": "a measured B0 map",
    "self": "the symmetry of each spectrum's water dip",
}
_COMPARED = {
    "roi": "Tumour and contralateral tissue were compared by the paired t-test and the Wilcoxon "
    "signed-rank test.",
    "group": "Groups were compared by Welch's and Student's t-tests and the Mann–Whitney U test.",
    "condition": "Conditions were compared within subjects by the paired t-test and the Wilcoxon "
    "signed-rank test.",
}
_SATURATION = {"field (T)": "{} T", "B1 (µT)": "B1 {} µT", "saturation time (s)": "saturation {} s"}


def methods_text(result: StudyResult) -> str:
    return " ".join((*_scans(result), *_processing(result), *_statistics(result)))


def _used(result: StudyResult, name: str) -> list[str]:
    texts = (protocol_text(name, record.protocol[name]) for _, record in result.analysed)
    return [text for text in dict.fromkeys(texts) if text != "unknown"]


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _scans(result: StudyResult) -> Iterator[str]:
    subjects = len({row.subject for row, _ in result.analysed})
    facts = [
        wording.format(" or ".join(used))
        for name, wording in (*_SATURATION.items(), ("offsets", "offsets: {}"))
        if (used := _used(result, name))
    ]
    scans = f"{_counted(len(result.analysed), 'CEST scan')} of {_counted(subjects, 'subject')}"
    yield f"We analysed {scans} ({'; '.join(facts)}) with napari-cest {version('napari-cest')}."
    if result.is_simulated:
        yield "They include simulated data."
    for status, verb in (("excluded", "Excluded"), ("failed", "Not analysable")):
        if count := sum(scan.status == status for scan in result.scans):
            yield f"{verb}: {_counted(count, 'further scan')}."


def _processing(result: StudyResult) -> Iterator[str]:
    recipes = [result.study.recipe_of(row) for row, _ in result.analysed]

    def share(count: int) -> str:
        return "" if count == len(recipes) else f" in {count} of the scans"

    if count := sum(recipe.motion for recipe in recipes):
        yield f"Frames were aligned rigidly{share(count)}."
    if count := sum(record.was_divided for _, record in result.analysed):
        yield f"Signals were divided by the unsaturated reference{share(count)}."
    denoisers = [(r.denoise, repr(r.denoise_options)) for r in recipes]
    for recipe in dict(zip(denoisers, recipes, strict=True)).values():
        denoiser = DENOISERS[recipe.denoise]
        options = (f"{k} = {v}" for k, v in denoiser.public(recipe.denoise_options).items())
        how = f"denoised by {denoiser.label} ({'; '.join((*options, denoiser.citation))})"
        count = denoisers.count((recipe.denoise, repr(recipe.denoise_options)))
        yield f"Z-spectra were {'not denoised' if recipe.denoise == 'none' else how}{share(count)}."
    sources = [record.protocol["B0 source"] for _, record in result.analysed]
    for source in dict.fromkeys(sources):
        how = f"corrected voxel by voxel from {_B0[source]}" if source in _B0 else "not corrected"
        yield f"B0 was {how}{share(sources.count(source))}."
    if count := sum(bool(recipe.b1_scans) for recipe in recipes):
        yield f"B1 was corrected from scans at several powers{share(count)}."
    sentences = Counter(text for _, record in result.analysed for text in record.sentences)
    for text, count in sentences.items():
        yield f"{text.removesuffix('.')}{share(count)}."
    for name in result.main_maps:
        formulas = (r.formulas[name] for _, r in result.analysed if name in r.formulas)
        yield f"{result.titles[name]} is {' or '.join(dict.fromkeys(formulas))}."


def _statistics(result: StudyResult) -> Iterator[str]:
    rois = {value.roi for value in result.values}
    where = "the whole mask" if rois == {"mask"} else "each region"
    yield f"Maps were averaged over {where}, giving one value per subject."
    if any(value.n_scans > 1 for value in result.values):
        yield "Repeated scans of a subject were averaged."
    if not result.tests:
        return
    factors = dict.fromkeys(test.comparison.factor for test in result.tests)
    yield from map(_COMPARED.__getitem__, factors)
    if result.study.options.unpaired and "roi" in factors:
        yield "The regions were also compared by Student's unpaired t-test."
    yield (
        f"Tests were two-sided (SciPy {version('scipy')}; Virtanen et al. 2020, Nature Methods "
        "17:261). For each kind of test, p values were adjusted over the main maps and all their "
        "comparisons by Holm's method (Holm 1979, Scandinavian Journal of Statistics 6:65)."
    )
    if others := [DENOISERS[name] for name in result.denoisers[1:]]:
        named = (f"{d.label} ({d.citation})" if d.citation else "no denoising" for d in others)
        yield f"All tests were repeated with {', and with '.join(named)}."
