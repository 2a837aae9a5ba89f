"""The fixed-size rules, against scipy and at their boundary."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from pytest_claims.rules.fixed import BinomialTest, TTest

ABOVE_ZERO = (0.0, math.inf)
alphas, sizes = st.sampled_from([0.05, 0.01, 0.001]), st.integers(2, 40)


@given(sizes, alphas, st.integers(0, 99))
def test_the_paired_interval_is_scipys(n, alpha, seed):
    a, b = np.random.default_rng(seed).normal([[1], [0]], 1, (2, n))
    found = TTest(ABOVE_ZERO, alpha).conclude(a - b, 0)
    assert found.interval == pytest.approx(stats.ttest_rel(a, b).confidence_interval(1 - 2 * alpha))
    assert found.p_value == pytest.approx(stats.ttest_rel(a, b, alternative="greater").pvalue)
    assert (found.verdict == "supported") == (found.p_value < alpha)


@given(sizes, sizes, alphas, st.integers(0, 99))
def test_two_samples_get_welchs_interval_or_for_unequal_sizes_a_wider_one(n, m, alpha, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(1, 3, n), rng.normal(0, 1, m)
    expected = stats.ttest_ind(a, b, equal_var=False).confidence_interval(1 - 2 * alpha)
    found = TTest(ABOVE_ZERO, alpha).compare(a, b, 0)
    if n == m:
        assert found.interval == pytest.approx(tuple(expected))
    else:
        assert found.interval[0] < expected.low < expected.high < found.interval[1]
    if 1e-9 < found.p_value < 0.49:
        assert TTest(ABOVE_ZERO, found.p_value).compare(a, b, 0).interval[0] == pytest.approx(
            0, abs=1e-6
        )


@pytest.mark.parametrize("spread", [0.25, 1, 4])
def test_three_runs_against_thirty_keep_alpha(spread):
    rng, rule = np.random.default_rng(0), TTest(ABOVE_ZERO, 0.01)
    found = (rule.compare(rng.normal(0, spread, 3), rng.normal(size=30), 0) for _ in range(1000))
    assert sum(each.verdict == "supported" for each in found) <= 15


@given(sizes, st.integers(0, 40), alphas, st.sampled_from([0.5, 0.75]))
def test_the_binomial_interval_is_scipys(n, hits, alpha, share):
    assume(hits <= n)
    found = BinomialTest(share, alpha).conclude((np.arange(n) < hits).astype(float), 0)
    expected = stats.binomtest(hits, n).proportion_ci(1 - 2 * alpha)
    assert found.interval == pytest.approx(expected, abs=1e-9)
    assert found.p_value == pytest.approx(stats.binomtest(hits, n, share, "greater").pvalue)
    assert (found.verdict == "supported") == (hits >= round(n * (share + found.detectable)))


@pytest.mark.parametrize("region", [ABOVE_ZERO, (0.0, 0.5), (0.0, 9.0)])
def test_at_a_boundary_neither_verdict_is_wrong_more_often_than_alpha(region):
    rule, samples = TTest(region, 0.05), np.random.default_rng(0).normal(size=(2000, 5))
    verdicts = [rule.conclude(x, 0).verdict for x in samples]
    most = stats.binom.isf(0.001, 2000, 0.05)
    assert verdicts.count("supported") <= most >= verdicts.count("refuted") > 0
