"""A yes or no gets exact rules and ranges, in rows and in trials, alone or paired."""

import math
from itertools import product

import numpy as np
import pytest
from scipy import stats

from pytest_claims import ClaimError, recorded, sampled_from, trial
from pytest_claims.rules.exact import ExactPValues


def rows(right, total, kind=float):
    return recorded({"id": range(total), "acc": [kind(n < right) for n in range(total)]}, by="id")[
        "acc"
    ]


def pairs(wins, losses, ties):
    table = recorded(
        {"a": [1] * wins + [0] * losses + [1] * ties, "b": [0] * wins + [1] * (losses + ties)}
    )
    return table["a"], table["b"]


@pytest.mark.parametrize("kind", [float, int, bool])
@pytest.mark.parametrize(
    ("verb", "right", "total", "level", "verdict"),
    [
        ("greater", 99, 100, 0.95, "inconclusive"),
        ("greater", 200, 200, 0.5, "supported"),
        ("less", 0, 5000, 0.01, "supported"),
        ("greater", 0, 50, 0.5, "refuted"),
    ],
)
def test_alone_it_is_the_binomial_test(by_default, kind, verb, right, total, level, verdict):
    check = getattr(by_default, verb)(rows(right, total, kind), level)
    exact = stats.binomtest(right, total, level, verb)
    assert (check.verdict, check.p_value) == (verdict, pytest.approx(exact.pvalue, rel=1e-6))
    ends = stats.binomtest(right, total).proportion_ci()
    assert [end + level for end in check.range] == pytest.approx(list(ends), abs=1e-9)


def test_the_number_may_stand_first(by_default):
    assert by_default.less(0.95, rows(99, 100)).p_value == pytest.approx(0.03708, rel=1e-3)


def test_in_pairs_it_is_mcnemars_test_and_in_two_samples_fishers(by_default):
    assert by_default.greater(*pairs(15, 2, 83)).p_value == pytest.approx(
        stats.binom.sf(14, 17, 0.5)
    )
    check = by_default.greater(recorded([1] * 18 + [0] * 2), recorded([1] * 9 + [0] * 21))
    fisher = stats.fisher_exact([[18, 2], [9, 21]], "greater").pvalue
    assert (check.verdict, check.p_value) == ("supported", pytest.approx(fisher, rel=1e-4))


def test_few_disagreements_do_not_show_that_there_is_no_loss(by_default):
    assert by_default.greater(*pairs(1, 0, 99), by=-0.025).verdict == "inconclusive"
    assert by_default.greater(*pairs(0, 0, 100), by=-0.025).p_value == pytest.approx(
        0.975**100, rel=0.01
    )
    assert by_default.greater(*pairs(0, 0, 1000), by=-0.025).verdict == "supported"
    ours, theirs = pairs(4, 0, 96)
    for difference in (ours - theirs, recorded([1] * 4 + [0] * 96)):
        assert by_default.greater(difference, 0).p_value == pytest.approx(1 / 16)


def answers(*, example, side):
    return example[side]


@pytest.mark.parametrize(("wins", "ties", "covered"), [(4, 96, 0), (11, 2, 0.5)])
def test_a_paired_range_stays_inside_what_is_possible(by_default, wins, ties, covered):
    listed = [(True, n >= wins, n) for n in range(wins + ties)]
    on_examples = (trial(answers, example=sampled_from(listed), side=side) for side in (0, 1))
    low, high = by_default.measure(*on_examples).interval
    assert -1 <= low <= covered < wins / (wins + ties) < high <= 1
    assert by_default.measure(*pairs(wins, 0, ties)).interval == pytest.approx((low, high))


def converges(*, seed, rate, kind):
    return kind(np.random.default_rng(seed).random() < rate)


@pytest.mark.parametrize("kind", [bool, float])
def test_over_seeds(by_default, kind):
    often, seldom = (trial(converges, rate=rate, kind=kind) for rate in (0.95, 0.1))
    paired, alone = by_default.greater(often, seldom), by_default.greater(often, 0.85, seeds=40)
    assert (paired.verdict, paired.rule, paired.size < 30) == ("supported", "betting", True)
    hits = round(40 * alone.means[0])
    assert alone.p_value == pytest.approx(stats.binom.sf(hits - 1, 40, 0.85))


def test_a_margin_that_no_yes_or_no_can_reach(by_default):
    with pytest.raises(ClaimError, match=r"can't fail.*as a fraction"):
        by_default.equal(rows(5, 20, bool), rows(15, 20, bool), within=2)
    counts = by_default.less(rows(5, 20), 3)
    assert (counts.verdict, counts.test) == ("supported", "t")


def test_the_paired_test_keeps_its_alpha_on_every_possible_sample():
    """All samples of 20 pairs, each weighted by its chance."""
    outcomes = [(w, x, 20 - w - x) for w, x in product(range(21), repeat=2) if w + x <= 20]
    counts = [ExactPValues.of_sample(np.repeat([1.0, -1, 0], each), (-1, 1)) for each in outcomes]
    for win, loss in [(0, 0.15), (0.05, 0), (0.1, 0.3), (0.4, 0.05), (0.5, 0.5), (0.8, 0.01)]:
        chances = stats.multinomial.pmf(outcomes, 20, [win, loss, max(1 - win - loss, 0)])
        p_values = np.array([each.p_value((win - loss, math.inf)) for each in counts])
        assert all(chances[p_values < alpha].sum() <= alpha for alpha in (0.001, 0.025))
