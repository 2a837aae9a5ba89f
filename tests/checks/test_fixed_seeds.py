"""`seeds=N`: exactly so many seeds, and one look."""

import pytest
from scipy import stats

from experiments import normal
from pytest_claims import ClaimError, trial
from pytest_claims.reports import pages, sentences

calls = []


def counted(*, seed):
    calls.append(seed)
    return normal(seed=seed)


def refactored(*, seed):
    return 0.0 + normal(seed=seed)


@pytest.mark.parametrize("n", [2, 5, 30])
def test_exactly_so_many_seeds_and_a_t_test(claim, n):
    check = claim.greater(trial(normal, mean=50), 0, seeds=n, alpha=0.05)
    expected = stats.ttest_1samp(check.values, 0).confidence_interval(0.9)
    assert (check.verdict, check.seeds, check.test) == ("supported", list(range(n)), "t")
    assert (check.interval, check.verified) == (pytest.approx(expected), True)
    assert "<img" in pages.notebook_check(check)


def test_a_share_is_an_exact_binomial(claim):
    check = claim.usually(trial(normal, mean=9) > 0, 0.5, seeds=5, alpha=0.05)
    assert (check.verdict, check.p_value) == ("supported", pytest.approx(1 / 32))
    assert sentences.brief(check).startswith(
        "normal(mean=9) above 0 on 5 of 5 seeds (95% range 48% to 100%)"
    )


def test_too_few_to_decide_is_said_before_any_trial(claim):
    calls.clear()
    with pytest.raises(ClaimError, match=r"seeds=5 can never support .* at least 10 runs"):
        claim.usually(trial(counted) > -9, 0.5, seeds=5)
    with pytest.raises(ClaimError, match="seeds=3 can never support"):
        claim.equal(trial(counted), 0, within=0.01, resolution=0.1, seeds=3)
    assert calls == []


def test_an_inconclusive_check_says_what_these_seeds_could_have_shown(claim):
    check = claim.greater(trial(normal), 0, seeds=5, alpha=0.05)
    half = (check.interval[1] - check.interval[0]) / 2
    assert f"With 5 seeds and alpha 0.05, this check needs a value above {half:.3g}." in str(check)
    share = claim.usually(trial(normal) > 0, 0.5, seeds=10, alpha=0.05)
    assert "this check needs it to hold on 9." in str(share)
    same = claim.equal(trial(normal), 0, within=0.1, seeds=5)
    assert "needs a margin of at least" in str(same)


def test_two_functions_that_agree_pass_a_gate_once_that_is_most_seeds(claim):
    sides = trial(refactored), trial(normal)
    verdicts = [claim.greater(*sides, by=-0.01, seeds=n, alpha=0.05).verdict for n in (4, 5)]
    assert verdicts == ["inconclusive", "supported"]


@pytest.mark.parametrize("given", [{"seeds": 1}, {"seeds": range(5)}, {"seeds": 9, "max_seeds": 9}])
def test_misuse(claim, given):
    with pytest.raises(ClaimError, match="seeds"):
        claim.greater(trial(normal), 0, **given)
