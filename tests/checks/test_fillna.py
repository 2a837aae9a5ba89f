"""`fillna` gives a value to the runs that have diverged to NaN."""

import math

import pytest

from experiments import normal
from pytest_claims import ClaimError, across, trial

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
