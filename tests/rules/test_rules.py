"""The sequential rules: the design's figures, and properties that must hold for any sample."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_claims.rules.sequences import BettingSequence, TSequence, t_half_width
from pytest_claims.rules.verdicts import SequentialRule

ABOVE_ZERO = (0.0, math.inf)


def decide(test, values):
    for n in range(1, len(values) + 1):
        if verdict := test.verdict(values[:n]):
            return verdict, n
    return None, len(values)


def share_test(share, alpha=0.001):
    return SequentialRule(BettingSequence(), (share, math.inf), alpha, needs_spread=False)


@pytest.mark.parametrize(("d", "seeds"), [(0.5, 72), (1, 23), (2, 11.4), (4, 8.4), (10, 8)])
def test_mean_seeds_of_the_t_rule(d, seeds):
    rng = np.random.default_rng(0)
    test = SequentialRule(TSequence(), ABOVE_ZERO, 0.001)
    spent = [decide(test, rng.normal(d, 1, 256))[1] for _ in range(500)]
    assert np.mean(spent) == pytest.approx(seeds, rel=0.07)


def test_wrong_verdicts_of_the_t_rule():
    """Vectorised to afford 100,000 runs; the rule itself then confirms the wrong ones."""
    rng, n = np.random.default_rng(1), np.arange(1, 257)
    widths = np.array([min(t_half_width(k, 0.001), 1e9) for k in n])
    test, wrong = SequentialRule(TSequence(), ABOVE_ZERO, 0.001), 0
    for _ in range(10):
        x = rng.normal(size=(10_000, 256))
        mean = x.cumsum(axis=1) / n
        spread = np.sqrt(np.maximum((x**2).cumsum(axis=1) / n - mean**2, 1e-12))
        flagged = (mean > widths * spread).any(axis=1)
        assert all(decide(test, row)[0] == "supported" for row in x[flagged])
        assert not any(decide(test, row)[0] == "supported" for row in x[~flagged][:10])
        wrong += flagged.sum()
    assert wrong / 100_000 == pytest.approx(0.0006, abs=0.00025)


@pytest.mark.parametrize(("share", "seeds"), [(0.5, 11), (0.75, 26), (0.9, 71)])
def test_seeds_that_a_share_needs(share, seeds):
    test = share_test(share)
    assert decide(test, np.ones(128)) == ("supported", seeds)
    assert test.fewest_seeds() == seeds


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_wrong_verdicts_of_the_betting_rule(share):
    """Exact, by following the chance of every count of hits through 128 seeds."""
    test, chances, wrong = share_test(share), {0: 1.0}, {"supported": 0, "refuted": 0}
    for n in range(1, 129):
        stepped = dict.fromkeys(range(n + 1), 0.0)
        for hits, chance in chances.items():
            stepped[hits] += chance * (1 - share)
            stepped[hits + 1] += chance * share
        chances = {}
        for hits, chance in stepped.items():
            if chance and (verdict := test.verdict((np.arange(n) < hits).astype(float))):
                wrong[verdict] += chance
            elif chance:
                chances[hits] = chance
    assert all(0.0002 < chance <= 0.001 for chance in wrong.values())


def test_the_interval_is_the_published_formula():
    x = np.random.default_rng(0).normal(size=20)
    r = 21 * (4 * 0.001**2 / 21) ** (1 / 20)
    half = x.std() * math.sqrt((21 - r) / (r - 1))
    assert TSequence().interval(x, 0.001, 20) == pytest.approx((x.mean() - half, x.mean() + half))
    assert TSequence(100).interval(x, 0.001, 20)[1] == pytest.approx(x.mean() + half * 50 / x.std())


def test_refuting_two_sides_takes_half_the_alpha():
    x = np.random.default_rng(0).normal(5, 1, 12)
    edge = np.mean([TSequence().interval(x, alpha, 12)[0] for alpha in (0.001, 0.0005)])
    assert SequentialRule(TSequence(), (-math.inf, edge), 0.001).verdict(x) == "refuted"
    assert SequentialRule(TSequence(), (-edge, edge), 0.001).verdict(x) is None


def test_the_forecast_of_seeds_is_about_right():
    x = np.random.default_rng(0).normal(size=64)
    test = SequentialRule(TSequence(), ABOVE_ZERO, 0.001)
    shifted = x - x.mean() + 0.3
    assert test.verdict(shifted) is None
    assert 128 < test.seeds_to_decide(shifted) <= 256
    assert test.verdict(np.tile(shifted, 2)) is None
    assert test.verdict(np.tile(shifted, 4)) == "supported"
    assert test.seeds_to_decide(x - x.mean() + 0.01) is None


samples = st.builds(
    lambda seed, mean: np.random.default_rng(seed).normal(mean, 1, 40).clip(-5, 5),
    st.integers(0, 2**32),
    st.floats(-4, 4),
)
regions = st.sampled_from([(0.3, math.inf), (-math.inf, -0.5), (-2.0, 2.0)])
kinds = st.sampled_from(["t", "t with resolution", "betting"])


def make(kind, region, unit=1.0, offset=0.0):
    rule = {
        "t": TSequence(),
        "t with resolution": TSequence(2.5 * unit),
        "betting": BettingSequence(-6 * unit + offset, 6 * unit + offset),
    }[kind]
    return SequentialRule(rule, tuple(end * unit + offset for end in region), 0.001)


@given(samples, regions, kinds, st.sampled_from([1e-200, 1e-19, 0.01, 1e21, 1e200]), st.booleans())
def test_a_change_of_unit_changes_no_verdict(x, region, kind, unit, shifted):
    offset = 1e8 * unit * shifted
    scaled = decide(make(kind, region, unit, offset), x * unit + offset)
    assert scaled == decide(make(kind, region), x)


@given(samples, regions, kinds)
def test_greater_mirrors_less(x, region, kind):
    assert decide(make(kind, region), x) == decide(make(kind, (-region[1], -region[0])), -x)


@given(samples, regions, kinds)
def test_the_interval_shows_the_verdict(x, region, kind):
    test = make(kind, region)
    verdict, n = decide(test, x)
    low, high = test.conclude(x[:n], 0).interval
    assert (region[0] < low and high < region[1]) == (verdict == "supported")
    if verdict == "refuted":
        assert high < region[0] or low > region[1]


@given(samples)
def test_the_plotted_betting_interval_just_covers_the_true_one(x):
    rule = BettingSequence(-6, 6)
    for n, (low, high) in zip([5, 40], rule.trace(x, 0.001, [5, 40]), strict=True):
        exact = rule.interval(x[:n], 0.001, n)
        assert -1e-9 <= exact[0] - low <= 0.061
        assert -1e-9 <= high - exact[1] <= 0.061
