"""Every example of the README and the manual runs, and their links and metadata hold."""

import doctest
import inspect
import re
import shlex
import shutil
import tomllib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import yaml
from scanner_files import write_bruker

import napari_cest as nc
from napari_cest.cli.app import app, main
from napari_cest.quantify.pools import pool_model
from napari_cest.study import tutorial

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]
SIZE = 32
CHEAPER = {
    "simulate": {"--size": str(SIZE)},
    "run": {"--figures": "none"},
    "study": {"--figures": "none", "--workers": "0"},
}
OTHER_PROGRAMS = {"pip", "pytest", "zensical", "dask", "srun"}


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in fenced if language in languages]


def run_command(arguments):
    """In this process. What trains, opens a window or needs a cluster is only parsed."""
    command, *_ = app.parse_args(arguments, exit_on_error=False)
    if command.__name__ in ("train", "open_viewer") or "--scheduler" in arguments:
        return
    for flag, value in CHEAPER.get(command.__name__, {}).items():
        if flag not in arguments:
            arguments = [*arguments, flag, value]
    main(arguments)


def run_shell(text):
    for line in text.replace("\\\n", " ").splitlines():
        match shlex.split(line, comments=True):
            case ["napari-cest", *arguments]:
                run_command(arguments)
            case ["python", script, *_]:
                assert (ROOT / script).exists(), line
            case [program, *_]:
                assert program in OTHER_PROGRAMS or "=" in program, f"cannot test: {line}"


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The files that pages take for granted."""
    folder = tmp_path_factory.mktemp("examples")
    main(["simulate", "--out", str(folder), "--size", str(SIZE)])
    np.savetxt(folder / "offsets.txt", nc.load(folder / "cest.nii.gz").offsets_ppm)
    table = tutorial.write_tutorial_study(folder / "rats", rats=2, size=SIZE)
    nc.save_project(nc.study_from_table(table), folder / "rats.cest-project")

    hz = np.r_[-30_000, -1200:1201:75]
    bruker = write_bruker(folder / "study/4", np.ones((len(hz), 3, 4)), [(len(hz), "MOVIE")])
    listed = f"##$MT_Offsets_NoM0=( {len(hz)} )\n{' '.join(map(str, hz))}"
    method = "##TITLE=t", "##JCAMPDX=4.24", listed, "##$PVM_FrqWork=( 1 )\n300", "##END="
    (bruker / "method").write_text("\n".join(method))
    np.savetxt(folder / "offsets_hz.txt", hz)
    return folder


@pytest.fixture
def names(page, examples, tmp_path, monkeypatch):
    """Work in a copy of those files, with the variables that pages take for granted."""
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "work"))
    monkeypatch.setattr(nc, "run_study", partial(nc.run_study, workers=0, figures=()))
    small = partial(tutorial.write_tutorial_study, rats=3, size=SIZE)
    monkeypatch.setattr(tutorial, "write_tutorial_study", small)
    monkeypatch.setattr("bm3d.bm3d", lambda image, *_: image)  # alone, it would take a minute

    series = nc.load("cest.nii.gz")
    z, (labels, _) = nc.normalize(series), nc.read_labels("rois.nii.gz", series.geometry)
    if page.name == "offsets.md":  # its scans have 34 frames, and say nothing of themselves
        Path("cest.json").unlink()
        for name in ("cest.nii.gz", "next_scan.nii.gz"):
            nc.write_nifti(name, series.values[:34], series.geometry)
    for registry in (nc.DENOISERS, nc.METHODS):  # examples add to them
        monkeypatch.setattr(registry, "_entries", dict(registry))
    return {
        "__name__": "__main__",
        "nc": nc,
        "series": series,
        "z": z,
        "values": nc.mtr_asymmetry(z).values,
        "tumour": labels == 1,
        "contralateral": labels == 2,
    }


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python", "sh")], ids=lambda page: page.name
)
def test_the_examples_run(page, names):
    for language, text in blocks(page, "python", "sh"):
        if language == "sh":
            run_shell(text)
        else:
            exec(compile(text, page.name, "exec"), names)


@pytest.mark.parametrize("page", [ROOT / "docs/reference-python.md"])
@pytest.mark.parametrize("name", nc.__all__)
def test_a_public_name_is_documented_and_its_example_runs(name, page, names):
    public = getattr(nc, name)
    text = inspect.getdoc(public)
    assert text
    if inspect.isfunction(public):
        signature = inspect.signature(public)
        assert "Parameters\n---" in text and "Examples\n---" in text
        assert "Returns\n---" in text or signature.return_annotation is None
        assert not re.search(r"napari_cest[\w.]*\._", str(signature)), "a private type"
    examples = doctest.DocTestParser().get_doctest(text, {"nc": nc, "np": np}, name, None, 0)
    assert not doctest.DocTestRunner().run(examples).failed


def test_the_example_files_open(tmp_path):
    (_, recipe), (_, pools) = blocks(ROOT / "docs/commands.md", "toml")
    (tmp_path / "recipe").write_text(recipe)
    (tmp_path / "pools").write_text(pools)
    assert nc.read_recipe(tmp_path / "recipe").denoise_options == {"components": 6}
    assert pool_model(tmp_path / "pools").names == ["water", "creatine"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_example_escapes(page):
    text = page.read_text("utf-8")
    assert set(re.findall(r"```(\w+)", text)) <= {"python", "sh", "toml", "json", "csv", "text"}
    assert len(re.findall("```(?:python|sh)", text)) == len(blocks(page, "python", "sh"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_on_github_too(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_the_site_lists_every_page():
    listed = re.findall(r": ([\w-]+\.md)$", (ROOT / "mkdocs.yml").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in MANUAL)


def test_the_citation_agrees_with_the_package():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    for field in ("version", "license", "authors", "keywords"):
        assert citation[field] == project[field]
