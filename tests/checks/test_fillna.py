"""`fillna` gives a value to the runs that have diverged to NaN."""

import math

import pytest

from experiments import normal
from pytest_claims import ClaimError, across, recorded, trial

pytestmark = pytest.mark.filterwarnings("error")


def loss(*, seed, mean, diverges_every=0, to=math.nan):
    if diverges_every and seed % diverges_every == 0:
        return to
    return normal(seed=seed, mean=mean, sd=0.1)


OURS = trial(loss, mean=1).named("ours")
RIVAL = trial(loss, mean=2, diverges_every=3).named("rival", unit="nats")


def test_a_run_that_is_filled_with_infinity_loses_a_comparison(claim):
    check = claim.usually(RIVAL.fillna(math.inf) > OURS, share=0.5, seeds=12)
    assert (check.verdict, check.hits, check.condition.infinite) == ("supported", 12, [4, 0])
    assert claim.usually(RIVAL.fillna(-math.inf) > OURS, share=0.5, seeds=12).hits == 8


def test_a_finite_value_takes_part_in_a_mean_and_the_name_and_unit_stay(claim):
    check = claim.measure(RIVAL.fillna(7), seeds=4)
    assert check.values == [7, loss(seed=1, mean=2), loss(seed=2, mean=2), 7]
    assert (check.names, check.unit) == (["rival"], "nats")
    assert check.sides == ["loss(mean=2, diverges_every=3).fillna(7)"]


def test_nan_is_filled_after_arithmetic_and_in_arrays(claim):
    assert claim.measure((RIVAL.log() - OURS).fillna(5), seeds=4).values[::3] == [5, 5]
    losses = trial(lambda seed: [seed, math.nan])
    assert claim.measure(losses.fillna(10) @ [1, 1], seeds=2).values == [10, 11]


def test_infinity_still_has_no_mean(claim):
    infinite = trial(loss, mean=2, diverges_every=3, to=math.inf)
    for side in (RIVAL.fillna(math.inf), infinite.fillna(0)):
        with pytest.raises(ClaimError, match=r"is inf\. Infinity has no mean"):
            claim.less(side, 9)


@pytest.mark.parametrize("value", [math.nan, None, "0", [0], OURS], ids=repr)
def test_the_value_must_be_a_number(value):
    with pytest.raises(ClaimError, match="fillna takes the number"):
        RIVAL.fillna(value)


def test_a_summary_is_filled_part_by_part():
    with pytest.raises(ClaimError, match="each of its parts"):
        across({"a": RIVAL, "b": OURS}).fillna(0)


RUNS = {
    "seed": [0, 1, 2, 3],
    "ours": [1.0, 1.5, 1.25, 1.75],
    "rival": [2.0, None, math.nan, 3.0],
}


def test_empty_recorded_cells_count_and_the_report_says_so(claim):
    runs = recorded(RUNS, by="seed")
    with pytest.raises(ClaimError, match=r"empty or NaN.*\.fillna\(value\)"):
        claim.measure(runs["rival"])
    check = claim.measure(runs["rival"].fillna(9))
    assert (check.values, check.names) == ([2, 9, 9, 3], ["rival"])
    assert any("2 rows" in note and "fillna" in note for note in check.notes)
    assert claim.measure((runs["rival"] - runs["ours"]).fillna(9)).values == [1, 9, 9, 1.25]
    assert claim.usually(runs["ours"] < runs["rival"].fillna(math.inf), share=0.1).hits == 4


def test_of_dropna_and_fillna_the_first_decides(claim):
    runs = recorded(RUNS)
    assert claim.measure(runs["rival"].dropna().fillna(9)).values == [2, 3]
    assert claim.measure(runs.dropna()["rival"].fillna(9)).values == [2, 3]
    assert claim.measure(runs["rival"].fillna(9).dropna()).values == [2, 3, 9, 9]
    assert claim.measure(runs["rival"].fillna(9).fillna(0)).values == [2, 3, 9, 9]


def test_a_column_is_filled_before_its_rows_are_averaged(claim):
    runs = recorded(RUNS | {"task": list("aabb")}, by="task", average=True)
    assert claim.measure(runs["rival"].fillna(9)).values == [5.5, 6]


def test_a_failed_run_without_a_value_counts_as_the_author_says(claim):
    runs = recorded(RUNS | {"status": ["finished", "failed", "failed", "finished"]}, by="seed")
    assert claim.measure(runs["rival"].fillna(9)).values == [2, 9, 9, 3]
    with pytest.raises(ClaimError, match="failed"):
        claim.measure(runs["ours"].fillna(9))
