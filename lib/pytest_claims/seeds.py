"""Seed blocks: the fixed order in which a run consumes seeds."""

MOST_SEEDS = 1_000_000

# Blocks start a golden-ratio stride apart on a circle, which keeps any thousand consecutive blocks
# more than MOST_SEEDS from each other. The circle leaves room for a whole block below 2**32.
_CIRCLE = 2**32 - 2**20 - 1
_STRIDE = 2_653_787_713


def block_seeds(block: int, count: int) -> range:
    start = block * _STRIDE % _CIRCLE
    return range(start, start + count)


def random_block() -> int:
    from random import SystemRandom

    return SystemRandom().randrange(1, _CIRCLE)
