import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pytest_claims.rules.sequences import t_half_width
from pytest_claims.seeds import _STRIDE, MAX_SEEDS, SEED_LIMIT, block_seeds


def test_block_zero_counts_from_zero():
    assert list(block_seeds(0, 3)) == [0, 1, 2]


@given(st.integers(1, 2**70), st.integers(1, 1000))
def test_other_blocks_are_distinct_scattered_and_fit_31_bits(block, distance):
    seeds = sorted([*block_seeds(block, 200), *block_seeds(block + distance, 200)])
    assert 0 <= seeds[0] < seeds[-1] < 2**31 - 2**16
    assert len(set(seeds)) == 400
    assert np.median(np.diff(seeds)) > 10**6


def test_a_thousand_blocks_have_room_for_their_budgets():
    assert MAX_SEEDS < _STRIDE < (SEED_LIMIT - MAX_SEEDS) / 1000
    assert math.gcd(_STRIDE, SEED_LIMIT) == 1


def test_folds_derived_from_the_seed_overlap_only_on_block_zero():
    """1,000 checks at their boundary, each on the mean of score(seed + fold) over 10 folds."""
    n = np.arange(1, 65)
    widths = np.array([min(t_half_width(k, 0.001), 1e9) for k in n])

    def supported(block):
        folds = np.array(list(block_seeds(block, 64)))[:, None] + np.arange(10)
        distinct, index = np.unique(folds, return_inverse=True)
        scores = np.random.default_rng(0).normal(size=(1000, len(distinct)))
        x = scores[:, index.reshape(64, 10)].mean(axis=2)
        mean = x.cumsum(axis=1) / n
        spread = np.sqrt(np.maximum((x**2).cumsum(axis=1) / n - mean**2, 1e-12))
        return (mean > widths * spread).any(axis=1).sum()

    assert supported(0) > 100
    assert supported(1) <= 4
