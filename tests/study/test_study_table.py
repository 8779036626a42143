import os
import re
from dataclasses import replace

import nibabel
import numpy as np
import pytest

from napari_cest.data.errors import CestError
from napari_cest.pipeline.recipe import Recipe
from napari_cest.study.comparable import require_clear_design
from napari_cest.study.discovery import with_folder
from napari_cest.study.study import Row, Study
from napari_cest.study.table import study_from_table
from napari_cest.study.tutorial import write_tutorial_study


@pytest.fixture
def read(tmp_path):
    def read(text):
        (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return study_from_table(path)

    return read


def test_cells_become_settings(read, tmp_path):
    (tmp_path / "list.txt").write_text("1 2")
    study = read(
        "Subject;CEST;MHz;Offsets;ROI;Motion;Unit;Exclude;Age\n"
        "a;rat 1\\z.nii;200,5;list.txt;NA;TRUE;Hz;no;3\n"
        f"b;D:\\data\\{tmp_path.name}\\b\\z.nii;;-300, -4:1:4;r.nii;;;moved\n"
    )
    first, second = study.rows
    assert first.settings == {
        "cest": str(tmp_path / "rat 1" / "z.nii"),
        "mhz": 200.5,
        "offsets": str(tmp_path / "list.txt"),
        "motion": True,
        "unit": "hz",
    }
    assert second.settings == {
        "cest": str(tmp_path / "b" / "z.nii"),
        "offsets": "-300, -4:1:4",
        "rois": str(tmp_path / "r.nii"),
    }
    assert (first.excluded, second.excluded) == ("", "moved")
    assert [note.text for note in study.notes] == ["The column age was ignored."]


def test_spellings_of_a_subject_are_one_subject_in_one_group(read):
    study = read("subject,cest,group\nRat 1,a,\nrat  1 ,b,ALS\nRat 2,c,als\n")
    assert [(row.subject, row.group) for row in study.rows] == [
        ("Rat 1", "ALS"),
        ("Rat 1", "ALS"),
        ("Rat 2", "ALS"),
    ]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no scan"),
        ("a,x,,\n,y,,", "Row 3 of “table.csv” has no subject"),
        ("a,x,,fast", "Row 2 of “table.csv”: mhz"),
        ("a,x,one,\nA,y,two,", "groups one and two"),
    ],
)
def test_refusals(read, rows, cause):
    with pytest.raises(CestError, match=cause):
        read(f"subject,cest,group,mhz\n{rows}")


def test_folders_are_safe_and_distinct():
    names = "../x", "<b>", "=1+1", "CON", "figures", "a", "a", "a_2", "a/b", "a:b", "..", "x" * 300
    folders = Study(tuple(Row(name, {}) for name in names)).folders
    assert len({folder.casefold() for folder in folders}) == len(names)
    assert all(folder.replace("-", "").replace("_", "").isalnum() for folder in folders)
    assert not {"CON", "figures"} & set(folders)
    assert max(map(len, folders)) < 64


def test_one_recipe_serves_all_but_images_and_acquisition_stay_with_their_scan():
    study = Study().with_scan("a", Recipe(cest="a", t1="t", denoise="nlm", mhz=200))
    study = study.with_scan("b", Recipe(cest="b", mhz=300))
    study = study.with_settings(1, {"model": "none", "mhz": 400, "skip_frames": "2"})
    a, b = map(study.recipe_of, study.rows)
    assert a == Recipe(cest="a", t1="t", denoise="nlm", mhz=200, model="none")
    assert b == Recipe(cest="b", denoise="nlm", mhz=400, model="none", skip_frames="2")


def test_subfolders_are_subjects_but_lend_no_name(tmp_path):
    write_tutorial_study(tmp_path, rats=2, size=16)
    study = with_folder(Study(), tmp_path)
    assert [row.subject for row in study.rows] == ["S01", "S02"]
    own = tmp_path / "simulated-rat-2"
    assert study.rows[1].settings == {n: str(own / f"{n}.nii.gz") for n in ("cest", "t1", "rois")}
    with pytest.raises(CestError, match="no CEST scan that the study lacks"):
        with_folder(study, tmp_path)


def test_a_flat_folder_is_grouped_by_name(real_data):
    study = with_folder(Study(), real_data / "rat-muscle-4p7t")
    assert [row.subject for row in study.rows] == [f"S{n:02}" for n in range(1, 10)]
    for row in study.rows:
        assert row.settings["r1"] == row.settings["cest"].replace("_z.nii", "_r1.nii")


def test_two_powers_of_the_tubes_are_conditions_of_one_subject(real_data):
    study = with_folder(Study(), tubes := real_data / "tubes-3t")
    images = {"t1": str(tubes / "t1_ms.nii.gz"), "rois": str(tubes / "rois.nii.gz")}
    assert study.rows == (
        Row("S01", {"cest": str(tubes / "cest_0p5uT.nii.gz"), **images}, condition="0.5 µT"),
        Row("S01", {"cest": str(tubes / "cest_1p0uT.nii.gz"), **images}, condition="1 µT"),
    )
    assert not study.notes


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ("Doe_z Doe_t1_map Roe_z", "S01 Doe_z Doe_t1_map; S02 Roe_z"),
        ("cest_Doe t1_Doe cest_Roe t1_Roe", "S01 cest_Doe t1_Doe; S02 cest_Roe t1_Roe"),
        ("cest1 cest2 mask2", "S01 cest1; S02 cest2 mask2"),
        ("Doe_cest t1", "S01 Doe_cest t1"),
        ("Doe_cest Roe_cest t1", "S01 Doe_cest; S02 Roe_cest"),
        (
            "z_0.5uT z_2uT s0_0.5uT t1",
            "S01 (0.5 µT) z_0.5uT s0_0.5uT t1; S01 (2 µT) z_2uT t1",
        ),
        ("a/1uT/z a/2uT/z a/t1", "S01 (1 µT) a/1uT/z a/t1; S01 (2 µT) a/2uT/z a/t1"),
        ("a/z_05uT a/z_1uT a/t1", "S01 (1 µT) a/z_1uT; S01 a/z_05uT"),
        ("a/may/z a/june/z a/may/t1", "S01 a/june/z; S01 a/may/z"),
    ],
)
def test_files_find_their_subject_and_lend_it_no_name(tmp_path, files, wanted):
    for name in files.split():
        (path := tmp_path / f"{name}.nii.gz").parent.mkdir(parents=True, exist_ok=True)
        shape = (4, 4, 1, 9) if re.search("z|cest", name) else (4, 4, 1)
        nibabel.save(nibabel.Nifti1Image(np.ones(shape, np.float32), np.eye(4)), path)
    rows = with_folder(Study(), tmp_path).rows
    found = "; ".join(
        " ".join([row.title, *map(row.settings.get, sorted(row.settings))]) for row in rows
    )
    assert (
        found.replace(f"{tmp_path}{os.sep}", "").replace(".nii.gz", "").replace(os.sep, "/")
        == wanted
    )


def test_words_for_nothing_mean_nothing(read):
    study = read(
        "subject,group,condition,cest,t1,b1_scans,mhz,drift,denoise,model,b0,s0_frames\n"
        "a,NA,n/a,x,None,none,none,none,None,none,NONE,none\n"
        "b,none,-,y,NA\nc,null,,z\nNA,NA,NA,NA\n"
    )
    assert [(row.group, row.condition) for row in study.rows] == [("", ""), ("", ""), ("null", "")]
    shared = replace(study, recipe=Recipe(t1="t", mhz=200, denoise="nlm"))
    a, b, _ = map(shared.recipe_of, study.rows)
    words = dict.fromkeys(("denoise", "model", "b0", "s0_frames"), "none")
    assert a == Recipe(cest=a.cest, drift=False, **words)
    assert b.t1 == "t"
    assert [row.group for row in read("subject,cest,group\na,x,+\nb,y,-").rows] == ["+", "-"]


def test_exclude_keeps_leaves_out_or_asks(read):
    def reason(word):
        return read(f"subject;cest;exclude\na;x;{word}").rows[0].excluded

    assert not any(map(reason, ("none", "Keep", "OK", "0.0", "0,0", "NA", "FALSE", "include", "-")))
    assert all(map(reason, ("yes", "1.0", "X", "Moved", "not enough signal", "yes: no tumour")))
    for word in ("?", "maybe", "2", "✓", "no motion", "keep for now", "not excluded", "moved?"):
        with pytest.raises(CestError, match="may mean to keep"):
            reason(word)


@pytest.mark.parametrize(
    ("column", "cell", "meant"),
    [
        ("wasr", "x", "wassr"),
        ("T1 map", "t.nii", "t1"),
        ("t1map", "t.nii", "t1"),
        ("gruop", "a", "group"),
        ("Treatment group", "a", "group"),
        ("cond", "pre", "condition"),
        ("mzh", "200", "mhz"),
        ("B1 (uT)", "1", "b1"),
        ("include", "no", "exclude"),
        ("segmentation", "drawn.nii", "rois"),
        ("", "drawn.nii", "rois"),
    ],
)
def test_a_column_that_hides_an_input_or_a_factor_is_refused(read, tmp_path, column, cell, meant):
    (tmp_path / "drawn.nii").touch()
    with pytest.raises(CestError, match=rf"unknown column \w+\. .*\b{meant}\b"):
        read(f"subject,cest,{column}\na,x,{cell}")
    assert read(f"subject,cest,note {column}\na,x,{cell}").rows


def test_other_columns_are_ignored(read):
    columns = ",age,sex,mass,weight,dose,batch,date,day,site,cage,operator,id,strain,t2,time"
    study = read(f"subject,cest,{columns}\na,x{',3' * 16}\nb,y{',4' * 16}")
    assert [row.title for row in study.rows] == ["a", "b"]
    assert len(study.notes) == 16


@pytest.mark.parametrize(
    ("columns", "rows", "conditions"),
    [
        ("Time point", "pre|post", ["pre", "post"]),
        ("day,repeat", "1,yes|7,yes|7,yes", ["day 1", "day 7", "day 7"]),
        ("condition,visit", "low,1|low,2", ["low, visit 1", "low, visit 2"]),
        ("condition,day", "pre,3|post,9", ["pre", "post"]),
        ("day,exclude", "1,moved|2,", ["", ""]),
        ("repeat", "1|2|3", [""] * 3),
        ("repeat", "0|1|1", [""] * 3),
        ("repeat", "|TRUE", [""] * 2),
        ("repeat", "no|no", None),
        ("repeat", "NA|NA", None),
        ("repeat", "1|2|1|2", None),
        ("phase", "pre|post", None),
    ],
)
def test_scans_of_a_subject_are_told_apart_or_are_repeats(read, columns, rows, conditions):
    lines = (f"a,scan{n},{cells}" for n, cells in enumerate(rows.split("|")))
    study = read("\n".join([f"subject,cest,{columns}", *lines]))
    if conditions is None:
        with pytest.raises(CestError, match="Nothing tells the scans of a apart") as refusal:
            require_clear_design(study)
        study = study.with_answer(refusal.value.answers[0].settings)
    else:
        assert [row.condition for row in study.rows] == conditions
    require_clear_design(study)


def test_a_scan_that_joins_repeats_is_asked_about():
    rows = Row("a", {}, repeat="yes"), Row("a", {}, repeat="yes"), Row("b", {}, repeat="yes")
    assert Study(rows).with_row(2, subject="a").unexplained_repeats() == [[0, 1, 2]]
