"""The settings of a study's statistics. Importing them loads no numerical library."""

from napari_cest.data.options import Options, option


class StudyOptions(Options):
    maps: str = option(
        "",
        "Main maps",
        "The maps that the study is about, like apt_arex, noe_arex. They get figures, and their "
        "p values are adjusted together. Default: APT, NOE and MTRasym.",
    )
    compare: str = option(
        "", "Also test with", "Further denoisers to repeat every test with, like none, nlm."
    )
    unpaired: bool = option(
        False,
        "Add an unpaired t-test",
        "Also compare tumour and contralateral by Student's unpaired test, as some papers do.",
    )
    accept: str = option(
        "",
        "Accept",
        "What the study does on purpose, and is otherwise refused: differences between compared "
        "scans, like b1, model; or same-scan, if one scan serves several rows.",
    )
