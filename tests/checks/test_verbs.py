"""What each verb decides, and what its check then holds."""

import re
from typing import get_args

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from experiments import normal
from harness import ROOT
from pytest_claims import Claim, Session, trial
from pytest_claims.record import Check, Verb
from pytest_claims.reports.pooled import CONDITION_BY_VERB

standard, own_seed = trial(normal), trial(lambda seed: seed)


def test_greater(claim):
    check = claim.greater(trial(normal, mean=4), 0.5, by=1)
    assert (check.verb, check.verdict, check.region) == ("greater", "supported", (1, None))
    assert (check.alpha, check.max_seeds, check.rule) == (0.001, 128, "t")
    assert check.interval[0] > 1
    assert check.seeds == list(range(len(check.values)))
    assert check.estimate == pytest.approx(sum(check.values) / len(check.values))
    assert check.means == pytest.approx([check.estimate + 0.5, 0.5])


def test_less(claim):
    check = claim.less(standard, trial(normal, mean=3, sd=2), by=0.5)
    assert (check.verdict, check.region) == ("supported", (None, -0.5))


def test_equal(claim):
    assert claim.equal(standard, 0, within=1).verdict == "supported"
    assert claim.equal(standard, 5, within=1).verdict == "refuted"


def test_usually(claim):
    check = claim.usually(standard < 10, share=0.75)
    assert (check.verdict, check.values, check.max_seeds) == ("supported", [1] * 26, 128)


def test_bounds_select_the_betting_rule(claim):
    check = claim.greater(trial(normal, mean=0.8, sd=0.01), 0, by=0.4, bounds=(0, 1))
    assert (check.verdict, check.rule) == ("supported", "betting")


def test_reproduces(claim):
    check = claim.reproduces(own_seed, 4.4, seeds=[1, 9, 2], within=0.4)
    assert (check.verdict, check.values, check.rule) == ("supported", [1, 9, 2], None)
    assert claim.reproduces(own_seed, 2.5, within=0.4).verdict == "refuted"


def test_an_inconclusive_check_says_what_would_help(claim):
    assert re.search(r"about \d+ more seeds", str(claim.greater(standard + 0.4, 0, max_seeds=30)))
    assert "sits on the boundary" in str(claim.greater(trial(lambda seed: (-1) ** seed), 0))


def test_a_check_is_frozen(claim):
    check = claim.greater(standard, 3)
    assert isinstance(check, Check)
    with pytest.raises(AttributeError):
        check.verdict = "supported"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.floats(-2, 2), st.integers(8, 40), st.integers(1, 40))
def test_a_larger_budget_never_changes_a_verdict(claim, mean, budget, more):
    small, large = (claim.greater(standard + mean, 0, max_seeds=n) for n in (budget, budget + more))
    assert large.values[: len(small.values)] == small.values
    if small.verdict != "inconclusive":
        assert (large.verdict, large.interval) == (small.verdict, small.interval)


@pytest.mark.usefixtures("folder")
def test_a_check_overrules_the_settings():
    with Session(alpha=0.02, max_seeds=30) as session:
        claim = session.claim("It is small.")
        checks = claim.less(standard, 9), claim.less(standard, 9, alpha=0.01, max_seeds=20)
    assert [(check.alpha, check.max_seeds) for check in checks] == [(0.02, 30), (0.01, 20)]


# A new verb fails the next test until it has its arguments here, and a place in each list.
ARGUMENTS_OF_A_TRUE_CLAIM = {
    "greater": {"a": standard, "b": -3},
    "less": {"a": standard, "b": 3},
    "equal": {"a": standard, "b": 0, "within": 3},
    "usually": {"condition": standard < 5, "share": 0.5},
    "reproduces": {"a": standard, "figure": 0, "within": 3},
    "measure": {"a": standard, "seeds": 5},
}


@pytest.mark.parametrize("verb", get_args(Verb))
def test_each_verb_works_with_the_default_settings_and_is_listed(by_default, verb):
    check = getattr(by_default, verb)(**ARGUMENTS_OF_A_TRUE_CLAIM[verb])
    assert (check.verb, check.verdict) == (verb, "measured" if verb == "measure" else "supported")
    assert (verb in CONDITION_BY_VERB) == (check.rule == "t")
    assert verb in Claim.__doc__
    assert f"`{verb}`" in (ROOT / "docs/development.md").read_text(encoding="utf-8")
    assert f"claim.{verb}(" in (ROOT / "docs/reference/api.md").read_text(encoding="utf-8")
