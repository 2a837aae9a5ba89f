from hypothesis import given
from hypothesis import strategies as st

from pytest_claims.seeds import MOST_SEEDS, block_seeds


def test_block_zero_counts_from_zero():
    assert list(block_seeds(0, 3)) == [0, 1, 2]


@given(st.integers(0, 2**70), st.integers(1, 1000))
def test_neighbouring_blocks_are_apart_and_fit_32_bits(block, distance):
    ours, theirs = (block_seeds(b, MOST_SEEDS) for b in (block, block + distance))
    assert 0 <= ours[0] < ours[-1] < 2**32
    assert ours[-1] < theirs[0] or theirs[-1] < ours[0]
