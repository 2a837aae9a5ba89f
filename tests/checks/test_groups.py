"""Rows and examples that come in groups, and the question about groups that nobody named."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from experiments import log_call
from harness import calls
from pytest_claims import ClaimError, recorded, sampled_from, trial
from pytest_claims.reports import sentences


def passages(sizes, gain=0.0, seed=0):
    rng, passage = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    old = rng.normal(size=len(passage))
    new = old + rng.normal(gain, 1, len(sizes))[passage] + rng.normal(0, 0.3, len(passage))
    return pd.DataFrame({"question": range(len(old)), "passage": passage, "new": new, "old": old})


def compare(claim, table, **options):
    rows = recorded(table, **options)
    return claim.greater(rows["new"], rows["old"])


def test_equal_groups_give_students_interval_on_their_means(claim):
    table = passages([20] * 12, gain=2)
    check = compare(claim, table, by="question", group="passage")
    means = (table.new - table.old).groupby(table.passage).mean()
    assert check.range == pytest.approx(tuple(stats.ttest_1samp(means, 0).confidence_interval()))
    assert check.p_value == pytest.approx(stats.ttest_1samp(means, 0).pvalue / 2)
    assert "240 questions in 12 passages" in repr(check)


def test_unequal_groups_keep_the_mean_and_agree_with_the_cluster_robust_interval(claim):
    table = passages(np.random.default_rng(1).integers(5, 40, 60))
    check, x = (
        compare(claim, table.sample(frac=1, random_state=0), group="passage"),
        table.new - table.old,
    )
    sums = (x - x.mean()).groupby(table.passage).sum()
    half = stats.t.ppf(0.975, 59) * math.sqrt(60 / 59 * (sums**2).sum()) / len(x)
    assert (check.mean, check.range[1] - check.mean) == (
        pytest.approx(x.mean()),
        pytest.approx(half, rel=0.03),
    )


def test_independent_samples_each_have_their_groups(claim):
    a, b = passages([10] * 8, gain=5), passages([10] * 8, seed=1)
    check = claim.greater(*(recorded(t, group="passage")["new"] for t in (a, b)))
    welch = stats.ttest_ind(*(t.new.groupby(t.passage).mean() for t in (a, b)), equal_var=False)
    assert check.range == pytest.approx(tuple(welch.confidence_interval()))


@pytest.mark.parametrize(
    ("sizes", "message"), [([9] * 4, "has 4 passages"), ([900, *[2] * 9], "One passage has")]
)
def test_too_few_groups(claim, sizes, message):
    with pytest.raises(ClaimError, match=message):
        compare(claim, passages(sizes), group="passage")


@pytest.mark.parametrize("by", ["question", ["passage", "question"], None])
def test_a_group_that_would_change_the_verdict_is_asked_about(claim, by):
    table = passages([40] * 10, gain=0.5)
    with pytest.raises(ClaimError, match=r"group='passage'.*across\('passage'\).*independent=True"):
        compare(claim, table, by=by)
    assert compare(claim, table, by=by, group="passage").verdict == "inconclusive"
    assert compare(claim, table, by=by, independent=True).verdict == "supported"
    with pytest.raises(ClaimError, match="range would be over twice as wide"):
        claim.measure(recorded(table)["new"])


@pytest.mark.parametrize(
    "table",
    [
        passages([40] * 10, gain=9),
        passages([40] * 10, gain=0.5).rename(columns={"passage": "class"}),
        passages([80] * 5, gain=0.7).rename(columns={"passage": "topic"}),
        passages([1] * 400, gain=0.2).assign(passage=np.arange(400) % 10),
    ],
    ids=["the same verdict", "classes", "few values", "no clustering"],
)
def test_other_columns_are_not(claim, table):
    assert compare(claim, table, by="question").verdict == "supported"


def test_a_yes_or_no_in_groups_is_never_easier_than_without(claim):
    nearly = recorded(
        {"passage": np.arange(100) // 5, "right": np.arange(100) > 0}, group="passage"
    )
    assert claim.greater(nearly["right"], 0.95).verdict == "inconclusive"
    assert claim.measure(nearly["right"]).interval == pytest.approx((0.9455, 1), abs=1e-3)
    copies = recorded({"text": np.arange(300) // 10, "right": [1] * 300}, group="text")["right"]
    for check in (claim.greater(copies, 0.7), claim.usually(copies == 1, share=0.7)):
        assert (check.verdict, check.p_value) == ("supported", pytest.approx(0.7**30))


def test_in_a_table_rows_are_compared_by_their_groups(claim):
    table = passages([40] * 10, gain=0.3)
    for options, bold in (({"group": "passage"}, True), ({"independent": True}, False)):
        rows = recorded(table, **options)
        assert (
            claim.table({name: {"x": rows[name]} for name in ("new", "old")})["old", "x"].bold
            == bold
        )


@pytest.mark.parametrize(
    "options",
    [{}, {"by": ["repeat", "fold"]}, {"by": "repeat", "average": True}, {"group": "repeat"}],
)
def test_folds_are_refused_without_their_correction(claim, options):
    table = (
        passages([10] * 10).rename(columns={"passage": "repeat"}).assign(fold=np.arange(100) % 10)
    )
    with pytest.raises(ClaimError, match="folds=10"):
        compare(claim, table, **options)
    assert compare(claim, table, by=["repeat", "fold"], folds=10).folds == 10
    sets = table.rename(columns={"repeat": "dataset"})
    assert "speaks of data sets like these" in repr(
        compare(claim, sets, by="dataset", average=True)
    )


@pytest.mark.parametrize("options", [{}, {"by": "task", "average": True}])
def test_averages_over_different_members_are_refused(claim, options):
    rng = np.random.default_rng(0)
    rows = [
        {
            "model": model,
            "task": task,
            "part": part,
            "x": rng.normal(part, 0.1),
            "noise": rng.normal(),
        }
        for model, parts in (("new", (2, 3)), ("old", range(4)))
        for task in range(10)
        for part in parts
    ]
    new, old = (recorded(rows, **options).where(model=model) for model in ("new", "old"))
    with pytest.raises(ClaimError, match="lacks rows with part=0"):
        claim.greater(new["x"], old["x"])
    assert claim.greater(new["noise"], old["noise"]).verdict == "inconclusive"


def scored(*, example):
    log_call(example["passage"])
    return example["new"]


@pytest.mark.parametrize("group", ["passage", lambda example: example["passage"]])
@pytest.mark.parametrize("form", [lambda table: table, lambda table: table.to_dict("records")])
def test_examples_are_drawn_in_whole_groups_that_count_once(claim, group, form):
    table = passages([2, 7, 3] * 4, gain=9)
    check = claim.greater(
        trial(scored, example=sampled_from(form(table), group=group)), 0, min_seeds=12
    )
    assert sorted(check.values) == pytest.approx(sorted(table.new.groupby(table.passage).mean()))
    noun = "passages" if group == "passage" else "groups"
    assert (check.verdict, sentences.what_was_read(check)) == (
        "supported",
        [f"Read 12 of 12 {noun}."],
    )


def test_a_budget_counts_groups_and_no_other_is_called(session, claim, folder):
    examples = sampled_from(passages([3] * 30, gain=9), group="passage")
    assert claim.measure(trial(scored, example=examples).local(), seeds=4).size == 4
    assert (len(calls(folder)), len(set(calls(folder)))) == (12, 4)
    assert claim.usually(trial(scored, example=examples) > 0, share=0.5).size == 11


def test_examples_without_a_group_or_all_in_one(claim):
    with pytest.raises(ClaimError, match="has one passage"):
        claim.measure(trial(scored, example=sampled_from(passages([9]), group="passage")))
    with pytest.raises(ClaimError, match="Example 1 has no group 'passage'"):
        sampled_from([{"passage": 1}, {}], group="passage")


@pytest.mark.parametrize("form", [lambda table: table, lambda table: table.to_dict("records")])
def test_exact_copies_count_once(claim, form):
    table = pd.concat([passages([1] * 20, gain=9)] * 9, ignore_index=True)
    check = claim.greater(trial(scored, example=sampled_from(form(table))), 0, min_seeds=128)
    assert (check.verdict, check.size, check.mean) == (
        "supported",
        20,
        pytest.approx(table.new.mean()),
    )
