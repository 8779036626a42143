from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from napari_cest.study.comparisons import SubjectValue, compare_subjects
from napari_cest.study.record import Curve, Record
from napari_cest.study.spectra import mean_spectra
from napari_cest.study.statistics import TESTS, holm, run_test
from napari_cest.study.study import Row

# Student's sleep data, with the results that R prints for them.
DRUG_1 = np.array([0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0])
DRUG_2 = np.array([1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4])


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("paired-t", (-1.58, -2.4599, -0.7001, -4.0621, 9, 0.002833, -1.2846)),
        ("welch-t", (-1.58, -3.3655, 0.2055, -1.8608, 17.776, 0.07939, -0.7970)),
        ("student-t", (-1.58, -3.3639, 0.2039, -1.8608, 18, 0.07919, -0.7970)),
    ],
)
def test_t_tests_on_students_sleep_data(name, wanted):
    found = run_test(name, DRUG_1, DRUG_2)
    got = found.difference, found.ci_low, found.ci_high, found.t, found.df, found.p
    np.testing.assert_allclose((*got, found.effect_size), wanted, rtol=3e-4)


@pytest.mark.parametrize(
    ("name", "m", "n"),
    [("wilcoxon", n, n) for n in (6, 11, 30, 70)]
    + [("mann-whitney", *sizes) for sizes in ((6, 3), (4, 4), (8, 20), (30, 40))],
)
def test_rank_intervals_end_where_scipys_p_crosses_the_level(name, m, n):
    rng = np.random.default_rng(n)
    first, second = rng.normal(1, 1, m), rng.normal(0, 1, n)
    found = run_test(name, first, second)
    test = stats.wilcoxon if name == "wilcoxon" else stats.mannwhitneyu
    options = {"correction": True} if name == "wilcoxon" else {}
    for end, outwards in ((found.ci_low, -1e-9), (found.ci_high, 1e-9)):
        assert test(first - end - outwards, second, **options).pvalue <= 0.05
        assert test(first - end + outwards, second, **options).pvalue > 0.05
    assert found.p == test(first, second).pvalue
    assert found.ci_low < found.difference < found.ci_high
    assert 0 < found.effect_size <= 1


def test_five_pairs_have_no_rank_interval():
    found = run_test("wilcoxon", np.arange(1.0, 6), np.zeros(5))
    assert found.p == 0.0625
    assert np.isnan(found.ci_low)


@pytest.mark.parametrize("name", TESTS)
def test_one_subject_or_no_variation_gives_no_test(name):
    assert run_test(name, np.ones(1), np.zeros(1)) is None
    assert run_test(name, np.full(4, 1.7), np.full(4, 1.2)) is None


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, 0.01, 0.03, 0.005]), [0.06, 0.03, 0.06, 0.02])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_raw_and_bonferroni(p):
    adjusted = holm(p)
    assert (p <= adjusted).all()
    assert (adjusted <= np.minimum(1, np.multiply(p, len(p)))).all()
    assert (np.diff(adjusted[np.argsort(p)]) >= 0).all()


def value(subject, mean, roi="mask", group="", condition="", name="noe"):
    return SubjectValue(
        str(subject), group, condition, roi, name, "", "none", mean, 1, 100, 0, "none"
    )


def test_pairs_are_matched_by_subject_and_incomplete_ones_dropped():
    values = [value(s, x, "tumour") for s, x in enumerate(DRUG_1)]
    values += [value(s, x, "contralateral") for s, x in enumerate(DRUG_2)][::-1]
    values.append(value("lone", 99, "tumour"))
    tests = compare_subjects(values, ["noe"], unpaired=True)
    assert [test.test for test in tests] == ["paired-t", "wilcoxon", "student-t"]
    assert tests[0].n == 10
    assert tests[0].outcome.p == pytest.approx(stats.ttest_rel(DRUG_1, DRUG_2).pvalue)


def test_a_full_design_gives_each_comparison_and_holm_keeps_to_its_family():
    rng = np.random.default_rng(0)
    values = [
        value(f"{group}{subject}", rng.normal(), roi, group, condition)
        for group in "AB"
        for subject in range(4)
        for condition in ("1 µT", "2 µT")
        for roi in ("tumour", "contralateral")
    ]
    values += [replace(v, map="other", mean=rng.normal()) for v in values]
    tests = compare_subjects(values, ["noe"])
    paired = [test for test in tests if test.test == "paired-t" and test.is_main]
    assert [test.comparison.factor for test in paired] == ["roi"] * 4 + ["condition"] * 4
    assert {test.n for test in paired} == {4}
    np.testing.assert_allclose([t.p_holm for t in paired], holm([t.outcome.p for t in paired]))
    between = [test for test in tests if test.test == "welch-t" and test.is_main]
    assert [(t.comparison.sides, t.n, t.family_size) for t in between] == [(("A", "B"), 8, 4)] * 4


def test_about_five_percent_of_null_studies_are_significant():
    rng, p = np.random.default_rng(1), []
    for study in range(600):
        own = rng.normal(1, 0.1, 6)
        values = [
            value(subject, own[subject] + rng.normal(0, 0.03), roi, name=str(study))
            for subject in range(6)
            for roi in ("tumour", "contralateral")
        ]
        p.append(compare_subjects(values, [])[0].outcome.p)
    assert 0.03 < np.mean(np.array(p) < 0.05) < 0.07


def test_spectra_from_lists_in_hz_meet_at_their_offsets_and_count_subjects():
    def scan(subject, shift_ppm, z):
        curve = Curve(kind="z", roi="mask", offsets_ppm=[-1 + shift_ppm, 3.5], values=[z, z])
        return Row(subject, {}), Record.model_construct(curves=[curve])

    scans = [scan("a", 0.0004, 0.1), scan("a", 0, 0.3), scan("b", 0.0006, 0.6)]
    (spectrum,) = mean_spectra(scans)["z"].values()
    assert spectrum.n.tolist() == [2, 2]
    np.testing.assert_allclose(spectrum.mean, 0.4)
