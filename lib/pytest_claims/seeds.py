"""Seed blocks: the fixed order in which a run consumes seeds."""

from collections.abc import Iterator

from pytest_claims.errors import ClaimError

MAX_SEEDS = 1_000_000

# Every seed fits a signed 32-bit integer, with room for `seed + fold`.
SEED_LIMIT = 2**31 - 2**16

# A block is a stretch of one shuffled circle of all seeds. This stride shares no factor with the
# circle's length, and keeps any thousand consecutive blocks more than MAX_SEEDS from each other.
_STRIDE = 2_000_003
_FACTORS = 0x2C1B3C6D, 0x297A2D39, 0x5851F42D
_INVERSES = [pow(odd, -1, 2**31) for odd in reversed(_FACTORS)]


def block_seeds(block: int, count: int) -> Iterator[int]:
    return (seed_at(block, position) for position in range(count))


def seed_at(block: int, position: int) -> int:
    """Block 0 counts from 0. In any other, `seed + 1` is another seed only by chance."""
    return _shuffled((block * _STRIDE + position) % SEED_LIMIT) if block else position


def position_in_block(block: int, seed: int) -> int:
    """The inverse of `seed_at`."""
    if block and seed >= SEED_LIMIT:
        raise ClaimError(f"{seed} is no seed of block {block}.")
    return (_unshuffled(seed) - block * _STRIDE) % SEED_LIMIT if block else seed


def _shuffled(number: int) -> int:
    """A permutation of range(SEED_LIMIT): each step is one of 31-bit numbers."""
    while True:
        for odd in _FACTORS:
            number = ((number ^ number >> 15) * odd + 1) % 2**31
        if number < SEED_LIMIT:
            return number


def _unshuffled(number: int) -> int:
    while True:
        for inverse in _INVERSES:
            number = (number - 1) * inverse % 2**31
            number ^= number >> 15 ^ number >> 30
        if number < SEED_LIMIT:
            return number


def random_block() -> int:
    from random import SystemRandom

    return SystemRandom().randrange(1, SEED_LIMIT)
