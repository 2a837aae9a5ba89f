"""Mean ranks, Wilcoxon's test and the bars of a diagram, against scipy and against brute force."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pytest_claims.rules.ranks import (
    columns_needed,
    holm_corrected,
    joined_sets,
    rank_rows,
    signed_rank_p_value,
)

SEEDS = st.integers(0, 10**6)


def p_value(a, b):
    return signed_rank_p_value(a, b, roundings=np.zeros(len(a)))


@pytest.mark.parametrize("size", [1, 6, 20, 50])
def test_few_columns_get_scipys_exact_p_value(size):
    a, b = np.random.default_rng(size).normal(size=(2, size))
    assert p_value(a + 0.4, b) == pytest.approx(stats.wilcoxon(a + 0.4, b, method="exact").pvalue)


def test_many_columns_with_ties_get_scipys_approximation():
    a, b = np.random.default_rng(0).integers(0, 9, size=(2, 128)).astype(float)
    assert p_value(a + 1, b) == pytest.approx(stats.wilcoxon(a + 1, b).pvalue)


@given(seed=SEEDS)
def test_few_columns_with_ties_get_the_share_of_all_changes_of_sign(seed):
    differences = np.random.default_rng(seed).integers(-2, 5, size=9).astype(float)
    nonzero = differences[differences != 0]
    ranks = stats.rankdata(np.abs(nonzero))
    sums = np.array(list(product([-1, 1], repeat=len(ranks)))) @ ranks
    expected = np.mean(np.abs(sums) >= abs(np.sign(nonzero) @ ranks))
    assert p_value(differences, np.zeros(9)) == pytest.approx(expected)


def test_holms_correction():
    corrected = holm_corrected(np.array([0.04, 0.01, 0.035, 0.005, 0.7, 0.6]))
    assert corrected == pytest.approx([0.14, 0.05, 0.14, 0.03, 1, 1])


@given(seed=SEEDS, rows=st.integers(2, 6))
def test_mean_ranks_average_their_ties(seed, rows):
    scores = np.random.default_rng(seed).integers(0, 3, size=(rows, 8)).astype(float)
    ranked = rank_rows(scores, np.zeros_like(scores), alpha=0.05)
    assert ranked.mean_ranks == pytest.approx(stats.rankdata(-scores, axis=0).mean(axis=1))


@pytest.mark.parametrize(("rows", "alpha"), [(2, 0.05), (3, 0.05), (10, 0.05), (4, 0.001)])
def test_the_columns_needed_are_just_enough_to_part_two_rows(rows, alpha):
    def parts_any(columns):
        scores = np.arange(rows)[:, None] * np.arange(1.0, columns + 1)
        return rank_rows(scores, np.zeros_like(scores), alpha).told_apart.any()

    needed = columns_needed(rows, alpha)
    assert (parts_any(needed - 1), parts_any(needed)) == (False, True)


@given(seed=SEEDS, rows=st.integers(2, 9), share=st.floats(0, 1))
def test_two_rows_share_a_bar_exactly_if_they_are_not_told_apart(seed, rows, share):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((rows, rows)) < share, k=1)
    told_apart = upper | upper.T
    bars = [set(bar) for bar in joined_sets(rng.permutation(rows).tolist(), told_apart)]
    for a, b in combinations(range(rows), 2):
        assert any({a, b} <= bar for bar in bars) != told_apart[a, b]
    assert not any(one <= other or other <= one for one, other in combinations(bars, 2))
