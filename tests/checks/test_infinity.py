"""Runs that diverge: infinity counts in a condition, and never in a mean."""

import math
from itertools import count

import numpy as np
import pytest

from experiments import normal
from pytest_claims import ClaimError, recorded, trial
from pytest_claims.errors import StateError

pytestmark = pytest.mark.filterwarnings("error")


def loss(*, seed, mean, diverges_every=0, to=math.inf):
    if diverges_every and seed % diverges_every == 0:
        return to
    return normal(seed=seed, mean=mean, sd=0.1)


OURS = trial(loss, mean=1).named("ours")
RIVAL = trial(loss, mean=2, diverges_every=3).named("rival")


def test_a_diverged_rival_loses_and_gets_no_mean(claim):
    check = claim.usually(OURS < RIVAL, share=0.5, seeds=12)
    assert (check.verdict, check.verified, check.hits) == ("supported", True, 12)
    assert (check.condition.means[1], check.condition.infinite) == (None, [0, 4])
    assert "rival was infinite on 4" in repr(check)
    assert "average" not in repr(check)


@pytest.mark.parametrize(
    ("condition", "hits"),
    [
        (RIVAL < OURS, 0),
        (OURS - RIVAL < 0, 12),
        (RIVAL.log() > np.log(OURS), 12),
        (OURS / RIVAL < 0.1, 4),
        (math.inf > RIVAL, 8),
        (RIVAL < RIVAL + 1, 8),
        (RIVAL >= RIVAL + 1, 4),
        (np.isfinite(RIVAL), 8),
        ((RIVAL - OURS).map(math.isinf), 4),
        (np.all(np.stack([OURS, RIVAL]) < 5), 8),
    ],
    ids=str,
)
def test_infinity_is_beyond_every_number_and_ties_with_itself(claim, condition, hits):
    assert claim.usually(condition, share=0.5, seeds=12).hits == hits


def test_a_method_may_diverge_on_every_seed(claim):
    always = trial(loss, mean=1, diverges_every=1)
    assert claim.usually(always > 100, share=0.5).verdict == "supported"
    ignores_its_seed = trial(lambda seed: 0.5)
    assert claim.usually(ignores_its_seed < always, share=0.5).verdict == "inconclusive"


@pytest.mark.parametrize(
    "side", [RIVAL, OURS / RIVAL, np.exp(-RIVAL), np.maximum(RIVAL, 0)], ids=str
)
def test_a_mean_refuses_infinity_even_if_arithmetic_would_hide_it(claim, side):
    with pytest.raises(ClaimError, match=r"On seed 0, .* is inf.*claim\.usually"):
        claim.less(side, 9)


def test_a_cap_lets_a_diverged_run_count_in_a_mean(claim):
    for capped in (np.minimum(RIVAL, 7), np.clip(RIVAL, -10, 7)):
        assert claim.measure(capped, seeds=4).values[::3] == [7, 7]


def test_nan_is_refused_until_the_author_gives_it_a_value(claim):
    rival = trial(loss, mean=2, diverges_every=3, to=math.nan)
    for condition in (rival > OURS, RIVAL - RIVAL < 0):
        with pytest.raises(ClaimError, match=r"is nan.*q\.fillna\(math\.inf\)"):
            claim.usually(condition, share=0.5)
    check = claim.usually(np.where(np.isnan(rival), np.inf, rival) > OURS, share=0.5, seeds=12)
    assert (check.hits, check.verified) == (12, True)


def test_recorded_runs_may_be_infinite_in_a_condition(claim):
    runs = recorded({"ours": np.linspace(1, 2, 12), "rival": [3.1, 3.7, math.inf] * 4})
    check = claim.usually(runs["ours"] < runs["rival"], share=0.5)
    assert (check.verdict, check.condition.infinite) == ("supported", [0, 4])
    with pytest.raises(ClaimError, match="inf"):
        claim.less(runs["ours"], runs["rival"])


@pytest.mark.forks
def test_the_repeat_finds_state_behind_diverged_runs(claim):
    calls = count()

    def leaky(*, seed):
        return math.inf if next(calls) else 5 + seed

    with pytest.raises(StateError, match="State carries over"):
        claim.usually(trial(leaky) > 1, share=0.5)
