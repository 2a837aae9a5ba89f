"""Cells that are no plain mean: published numbers, diverged runs, single runs and counts."""

import math

import numpy as np
import pytest

from experiments import normal
from pytest_claims import ClaimError, best_of, recorded, sampled_from, trial
from pytest_claims.record.files import dumps, loads

pytestmark = pytest.mark.filterwarnings("error")

OURS = recorded([0.90, 0.91, 0.92]).named("ours", unit="%")
BASE = recorded([0.60, 0.61, 0.63]).named("base", unit="%")


def loss(*, seed, mean, diverges_every=0, to=math.inf):
    if diverges_every and seed % diverges_every == 0:
        return to
    return normal(seed=seed, mean=mean, sd=0.1)


def column(**cells):
    return {row: {"x": cell} for row, cell in cells.items()}


def views(table):
    return [repr(table), table.to_markdown(), table.to_latex(), table._repr_html_()]


def test_a_published_number_is_marked_in_its_columns_unit_and_beats_nobody(claim):
    table = claim.table(column(ours=OURS, base=BASE, Smith=0.9913, Jones=np.float64(0.5)))
    assert table.to_frame("bold")["x"].tolist() == [True, False, False, False]
    assert table.to_frame("published")["x"].tolist() == [False, False, True, True]
    assert table.to_frame().loc["Smith", "x"] == 0.9913
    assert np.isnan(table.to_frame("sd").loc["Smith", "x"])
    assert "| Smith | 99.13 ‡ |\n| Jones | 50.0 ‡ |" in table.to_markdown()
    assert r"Smith & 99.13 \ddag{} \\" in table.to_latex()
    for view in views(table):
        assert "over 3 " in view
        assert "published, not measured here" in view


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (math.nan, "row 'b', column 'x'.*is nan. For a missing cell, give None"),
        ("0.9", "one published number or None"),
        (True, "one published number or None"),
        ([0.9, 0.8], r"give recorded\("),
        (91.3, "would be shown as 9,130.*Give it as 0.913"),
    ],
)
def test_what_is_no_published_number_is_an_error_even_if_caught(session, claim, content, message):
    with pytest.raises(ClaimError, match=message):
        claim.table(column(a=OURS, b=content))
    session.close()
    assert session.record.claims[0].verdict == "error"


def must_not_run(*, seed, rate=0):
    raise AssertionError("A trial has run.")


def test_a_published_per_cent_is_refused_before_any_trial_or_tuning(claim):
    plain = trial(must_not_run)
    tuned = best_of({rate: trial(must_not_run, rate=rate) for rate in (1, 2)}, seeds=2)
    cells = column(a=plain.named("a", unit="%"), b=tuned.named("b", unit="%"), Smith=82.4)
    with pytest.raises(ClaimError, match=r"Give it as 0\.824"):
        claim.table(cells, seeds=2)


def test_a_published_ratio_may_be_as_large_as_the_measured_ones(claim):
    ratio = (trial(loss, mean=8) / trial(loss, mean=1)).named("ratio", unit="%")
    assert claim.table(column(ours=ratio, Smith=7.5), seeds=3)["Smith", "x"].mean == 7.5


def test_only_a_wholly_published_row_gets_a_published_mean(claim):
    cells = {"ours": [OURS, BASE], "Smith": [0.9, 0.7], "mixed": [OURS, 0.7]}
    cells = {name: dict(zip("xy", row, strict=True)) for name, row in cells.items()}
    table = claim.table(cells, overall="mean")
    assert (table["Smith", "Mean"].kind, table["mixed", "Mean"]) == ("published", None)
    assert "| 80.0 ‡ |" in table.to_markdown()
    del cells["ours"]
    assert claim.table(cells, overall="iqm")["Smith", "IQM"] is None


@pytest.mark.parametrize("to", [math.inf, -math.inf, math.nan])
def test_a_cell_of_trials_counts_its_diverged_runs_and_has_no_mean(session, claim, to):
    wild = trial(loss, mean=0, diverges_every=4, to=to)
    cells = column(ours=trial(loss, mean=1), wild=wild)
    table = claim.table(cells, seeds=10, best="lowest", overall="mean", label="t")
    cell = table["wild", "x"]
    assert (cell.mean, cell.sd, cell.diverged, cell.count, cell.bold) == (None, None, 3, 10, False)
    assert (table["ours", "x"].bold, table["wild", "Mean"]) == (True, None)
    assert table.to_frame("diverged")["x"].tolist() == [0, 3]
    assert np.isnan(table.to_frame().loc["wild", "x"])
    assert all("3 of 10 diverged" in view for view in views(table))
    session.close()
    entry = loads(dumps(session.record)).claims[0]
    assert (entry.verdict, entry.tables[0].cells) == ("measured", table.cells)
    labels = ["t: ours, x", "t: wild, x: diverged", "t: ours, Mean"]
    assert [(check.label, check.verified) for check in entry.checks] == [(x, True) for x in labels]


def test_all_runs_of_a_cell_may_diverge(session, claim):
    table = claim.table(column(wild=trial(loss, mean=0, diverges_every=1, to=math.nan)), seeds=5)
    assert "5 of 5 diverged" in repr(table)
    session.close()
    assert session.record.claims[0].checks[0].notes == []


def test_diverged_examples_are_counted(claim):
    scores = trial(lambda item: item, item=sampled_from([1.5, 2.5, math.inf, 4.5]))
    assert "1 of 4 diverged" in repr(claim.table(column(a=scores)))


def test_a_recorded_infinity_has_diverged_and_a_recorded_nan_needs_the_authors_word(claim):
    runs = recorded({"inf": [1.0, math.inf, 2.0], "nan": [1.0, math.nan, math.nan]})
    table = claim.table(column(a=runs["inf"], b=runs["nan"].fillna(math.inf)))
    assert table.to_frame("diverged")["x"].tolist() == [1, 2]
    with pytest.raises(ClaimError, match="empty or NaN"):
        claim.table(column(b=runs["nan"]))


def test_an_infinity_that_arithmetic_hides_is_still_an_error(claim):
    with pytest.raises(ClaimError, match="is inf"):
        claim.table(column(a=1 / trial(loss, mean=1, diverges_every=4)), seeds=5)


def test_a_single_run_is_shown_as_one_and_is_not_tested(claim):
    once = recorded([0.99]).named("once", unit="%")
    table = claim.table(column(ours=OURS, once=once), overall="mean")
    assert (table["ours", "x"].bold, table["once", "x"].bold) == (True, False)
    assert "| once | 99.0 (1 row) | n/a |" in table.to_markdown()
    with pytest.raises(ClaimError, match="has 1 run"):
        claim.measure(once)


def test_a_table_of_trials_may_have_one_seed(session, claim):
    table = claim.table(column(a=trial(loss, mean=1)), seeds=1)
    assert (table["a", "x"].mean, table["a", "x"].sd) == (loss(seed=0, mean=1), None)
    assert "Each measured cell is a single run" in repr(table)
    session.close()
    assert session.record.claims[0].checks[0].notes == []


def test_a_count_that_never_varies_has_all_its_digits_and_no_spread(claim):
    large, small = recorded([2_000_000] * 3), recorded([1_234_567] * 3)
    table = claim.table(column(large=large, pruned=recorded([1000, 1100, 1200]), Smith=30_000_001))
    for view in views(table):
        assert "2,000,000" in view
        assert "2,000,000 ±" not in view
    assert "| pruned | 1,100 ± 100 |\n| Smith | 30,000,001 ‡ |" in table.to_markdown()
    assert "2,000,000" in repr(claim.measure(large))
    both = recorded({"large": [2_000_000] * 3, "small": [1_234_567] * 3})
    sentence = repr(claim.measure(both["large"], both["small"]))
    assert all(count in sentence for count in ("2,000,000", "1,234,567", "765,433 more"))
    assert "1,234,567" in repr(claim.greater(small, 1000))


def test_a_perfect_score_among_others_is_no_count(claim):
    table = claim.table(column(a=recorded([1.0] * 3), b=recorded([0.90, 0.91, 0.92])))
    assert "1.000 ± 0.000" in repr(table)
