import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from adsh_cli.reports import build_report
from adsh_cli.reports.comparisons import friedman


def test_differences_are_paired_by_seed(records, cells):
    ours, theirs = [70, 75, 73, 80], [68, 71, 72.5]
    records.add_seeds("adsh", ours)
    records.add_seeds("fixmatch", theirs)
    records.add("fixmatch", 1, seed=3, split_seed=8)
    baseline, cell = cells("--against", "fixmatch")
    expected = stats.ttest_rel(ours[:3], theirs).confidence_interval(0.95)
    assert [float(cell["difference_low"]), float(cell["difference_high"])] == pytest.approx(list(expected), abs=1e-5)
    assert (float(cell["difference"]), cell["pairs"]) == (pytest.approx(6.5 / 3), "3")
    assert baseline["difference"] == ""


def test_one_pair_has_no_interval_and_a_crt_row_can_be_the_baseline(records, report):
    records.add_crt(records.add("adsh", 70), 74)
    assert "+4.00 (n=1)" in report("--against", "adsh")
    assert "-4.00 (n=1)" in report("--against", "adsh + crt")


def test_an_ambiguous_baseline_is_refused(records, adsh):
    records.add("adsh", 70, lr=0.1)
    records.add("adsh", 70, lr=0.2)
    outcome = adsh("report", "--against", "adsh")
    assert outcome.status == 2
    assert "Adsh (lr=0.1); Adsh (lr=0.2)" in outcome.err


@given(st.integers(3, 5).flatmap(lambda k: st.lists(st.tuples(*[st.integers(0, 4)] * k), min_size=2, max_size=9)))
def test_friedman_agrees_with_scipy_also_under_ties(scores):
    assume(any(len(set(row)) > 1 for row in scores))
    ranking, expected = friedman(pd.DataFrame(scores)), stats.friedmanchisquare(*zip(*scores, strict=True))
    assert (ranking.chi_square, ranking.p_value) == pytest.approx((expected.statistic, expected.pvalue), abs=1e-6)


def test_the_critical_difference_of_two_methods_is_the_normal_one():
    ranking = friedman(pd.DataFrame({"a": [2] * 9, "b": [1] * 9}))
    assert ranking.mean_ranks == {"a": 1, "b": 2}
    assert ranking.critical_difference == pytest.approx(stats.norm.ppf(0.975) / 3)


def test_the_critical_difference_of_four_methods_follows_the_studentized_range():
    ranking = friedman(pd.DataFrame([[1, 1, 1, 1]] * 14))
    quantile = ranking.critical_difference / (4 * 5 / (12 * 14)) ** 0.5
    assert stats.studentized_range.cdf(quantile, 4, 10**6) == pytest.approx(0.95, abs=1e-4)
    assert (ranking.chi_square, ranking.p_value) == (0, 1)


def test_ranks_need_several_data_sets_and_leave_out_gaps(records, report):
    scores = {"a": (60, 70, 80), "b": (60, 80, 70), "c": (65, 70, 90), "d": (99,)}
    for dataset, row in scores.items():
        for method, score in zip(("svc", "mmtsvm", "mtmmtsvm"), row, strict=False):
            records.add(method, score, dataset)
        assert ("Friedman" in report()) == (dataset != "a")
    ranking = build_report().sections[0].ranking
    assert ranking.mean_ranks == pytest.approx({"MTMMTSVM": 4 / 3, "MMTSVM": 5 / 3, "SVC": 3})
    assert "Not ranked, for missing cells: d." in report()


def test_a_data_set_counts_once_however_many_columns_it_has(records):
    for dataset, share, winner in (("a", 0.3, "svc"), ("a", 0.5, "svc"), ("a", 0.7, "svc"), ("b", 0.3, "mmtsvm")):
        for method in ("svc", "mmtsvm"):
            records.add(method, 80 if method == winner else 60, dataset, test_share=share)
    assert build_report().sections[0].ranking.mean_ranks == {"SVC": 1.5, "MMTSVM": 1.5}
