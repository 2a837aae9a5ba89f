"""Seed blocks: the fixed sequences of seeds that checks read.

Block 0 is 0, 1, 2 and so on. That is easy to read, but many experiments derive further seeds, as
in `seed + fold`. Neighbouring seeds then share most of their randomness, their trials are not
independent, and a check gives wrong verdicts too often.

Every other block therefore has scattered seeds. Think of all valid seeds in one shuffled list that
wraps around at its end. Block b starts at index `b * _STRIDE` of that list and reads on from there,
so it never repeats a seed. The list is not stored: `_shuffle` computes the seed at an index, and
`_unshuffle` the index of a seed.

`best_of` chooses on the tuning seeds, which no block has: they lie above SEED_LIMIT, and far beyond
what a check can read of block 0. They count as the positions -1, -2 and so on of every block, so
that batches can be cut from them as from other seeds.

Records and printed commands name blocks by number, so the sequences must never change.
"""

from collections.abc import Iterator

from pytest_claims.errors import ClaimError

# The most seeds that one check may read.
MAX_SEEDS = 1_000_000

# Seeds lie below this, so that each fits a signed 32-bit integer with room for `seed + fold`.
SEED_LIMIT = 2**31 - 2**16

# The tuning seeds fill a stretch of this length, which lies midway between SEED_LIMIT and 2**31.
TUNING_SEED_COUNT = 2**15
_LOWEST_TUNING_SEED = SEED_LIMIT + 2**14
# The step from one tuning seed to the next, which wraps around within that stretch. It is odd, so
# no seed comes twice. It is 0.618 of the stretch, which keeps the first seeds the furthest apart.
_TUNING_STEP = 20_251
_INVERSE_TUNING_STEP = pow(_TUNING_STEP, -1, TUNING_SEED_COUNT)

# The distance between the starts of consecutive blocks. It shares no factor with SEED_LIMIT, so no
# two blocks below that limit start alike. It also keeps any thousand consecutive blocks more than
# MAX_SEEDS from each other, so they have no seed in common.
_STRIDE = 2_000_003

# The shuffle works on 31-bit numbers. Its multipliers are arbitrary, except that they are odd:
# only an odd number has an inverse modulo a power of two.
_MODULUS = 2**31
_MULTIPLIERS = (0x2C1B3C6D, 0x297A2D39, 0x5851F42D)
_INVERSE_MULTIPLIERS = [pow(multiplier, -1, _MODULUS) for multiplier in reversed(_MULTIPLIERS)]


def block_seeds(block: int, count: int) -> Iterator[int]:
    """Yield the first `count` seeds of a block."""
    return (seed_at(block, position) for position in range(count))


def seed_at(block: int, position: int) -> int:
    """Return the seed at a position of a block, where 0 is the position of the first seed.

    A negative position gives a tuning seed, whatever the block: -1 the first, -2 the second.
    """
    if position < 0:
        return tuning_seed_at(-position - 1)
    if block == 0:
        return position
    index = (block * _STRIDE + position) % SEED_LIMIT
    return _shuffle(index)


def position_in_block(block: int, seed: int) -> int:
    """Return the position at which a block has this seed. This is the inverse of `seed_at`.

    A tuning seed has a negative position: -1 for the first tuning seed, -2 for the second.
    """
    if is_tuning_seed(seed):
        return -_position_among_tuning_seeds(seed) - 1
    if block == 0:
        return seed
    if seed >= SEED_LIMIT:
        raise ClaimError(
            f"Seed block {block} has no seed {seed}, since its seeds are all below {SEED_LIMIT}. "
            "Choose a seed that a run on this block has used."
        )
    index = _unshuffle(seed)
    return (index - block * _STRIDE) % SEED_LIMIT


def tuning_seed_at(position: int) -> int:
    """Return the tuning seed at this position, counting from 0."""
    return _LOWEST_TUNING_SEED + (position * _TUNING_STEP) % TUNING_SEED_COUNT


def is_tuning_seed(seed: int) -> bool:
    """Tell whether the seed is one of those that are kept for `best_of`."""
    return _LOWEST_TUNING_SEED <= seed < _LOWEST_TUNING_SEED + TUNING_SEED_COUNT


def _position_among_tuning_seeds(seed: int) -> int:
    """Return the position of a tuning seed. This is the inverse of `tuning_seed_at`."""
    offset = seed - _LOWEST_TUNING_SEED
    # The offset is the position times the step. Multiplying by the step's inverse divides that out.
    return (offset * _INVERSE_TUNING_STEP) % TUNING_SEED_COUNT


def random_block() -> int:
    """Choose a block other than 0 at random, whatever the user's code has seeded."""
    from random import SystemRandom

    return SystemRandom().randrange(1, SEED_LIMIT)


def _shuffle(index: int) -> int:
    """Return the seed at this index of the shuffled list. Both lie below SEED_LIMIT.

    `_scramble` may give any number of 31 bits, and a few of those are too large for a seed. Such a
    number is scrambled again. This is known as cycle walking, and keeps the mapping one to one.
    """
    seed = _scramble(index)
    while seed >= SEED_LIMIT:
        seed = _scramble(seed)
    return seed


def _unshuffle(seed: int) -> int:
    """Return the index of this seed in the shuffled list. This is the inverse of `_shuffle`."""
    index = _unscramble(seed)
    while index >= SEED_LIMIT:
        index = _unscramble(index)
    return index


def _scramble(number: int) -> int:
    """Map a number of 31 bits to another, one to one, so that neighbours land far apart."""
    for multiplier in _MULTIPLIERS:
        number ^= number >> 15  # mixes the upper half of the bits into the lower half
        number = (number * multiplier + 1) % _MODULUS  # mixes the lower bits into the upper ones
    return number


def _unscramble(number: int) -> int:
    """Undo `_scramble`, by undoing each of its steps in reverse order."""
    for inverse in _INVERSE_MULTIPLIERS:
        number = ((number - 1) * inverse) % _MODULUS
        # This undoes y = x ^ (x >> 15). In y ^ (y >> 15) ^ (y >> 30), all terms cancel except
        # x ^ (x >> 45). That is x itself, since x has only 31 bits.
        number ^= (number >> 15) ^ (number >> 30)
    return number
