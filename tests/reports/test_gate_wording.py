"""What a reader is told about values that never vary, and about sides that disagree."""

import pytest

from experiments import returns
from pytest_claims import sampled_from, trial
from pytest_claims.reports import advice, sentences


def test_a_constant_difference_is_not_called_identical_values(claim):
    check = claim.greater(trial(returns, value=0.699), trial(returns, value=0.899))
    text = advice.advice_on(check)
    assert text.startswith("The difference between the two sides is the same for every seed,")
    assert "argument" not in text  # the sides differ, so their argument is not ignored


def test_only_sides_that_tie_are_said_to_ignore_an_argument(claim):
    tied = claim.greater(trial(returns, value=0.9), trial(lambda seed: 0.9))
    assert "the argument that tells the two sides apart" in advice.advice_on(tied)
    alone = claim.greater(trial(returns, value=0.9), 0.5)
    assert advice.advice_on(alone).startswith("The value is the same for every seed,")


def is_right(example, mistakes):
    return example not in mistakes


@pytest.mark.parametrize(("new_mistakes", "cancel"), [((1,), True), ((1, 2), False)])
def test_disagreements_are_counted(claim, new_mistakes, cancel):
    example = sampled_from(list(range(20)))
    new = trial(is_right, example=example, mistakes=new_mistakes).named("new")
    old = trial(is_right, example=example, mistakes=(0,)).named("old")
    check = claim.greater(new, old, by=-0.01)
    says_so = "disagree on 2 of them, which cancel out" in sentences.verdict_in_full(check)
    assert says_so == cancel
    counts = f"The yes came from new on 1, and from old on {len(new_mistakes)}."
    assert sentences.sentence_on_single_results(check).endswith(counts)
