"""How often the 95% range of a yes or no covers the truth, at worst. It is computed exactly."""

from bisect import bisect_left
from functools import cache

import numpy as np
from scipy.stats import binom

from pytest_claims.rules.exact import ExactPValues

RATES, ROWS = (0.005, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.995), (25, 100, 1000, 5000)


def likely(rows: int, rate: float) -> range:
    """Any other count is taken for a miss."""
    return range(int(binom.ppf(1e-4, rows, rate)), int(binom.isf(1e-4, rows, rate)) + 1)


def covers(counts: ExactPValues, truth: float) -> bool:
    """The range holds each value that neither of its one-sided tests rejects."""
    return min(counts.above(truth), counts.below(truth)) >= 0.025


def alone(rows: int, rate: float) -> float:
    samples = {
        hits: ExactPValues.of_sample(1.0 * (np.arange(rows) < hits), (0, 1))
        for hits in likely(rows, rate)
    }
    return sum(binom.pmf(k, rows, rate) for k, each in samples.items() if covers(each, rate))


def paired(rows: int, win: float, loss: float) -> float:
    """For each number of losses, the numbers of wins that cover the truth have no gaps."""
    chance, truth = 0.0, win - loss
    for losses in likely(rows, loss):
        rest, share = rows - losses, min(win / (1 - loss), 1)
        wins = likely(rest, share)

        @cache
        def counts(n: int, losses: int = losses, rest: int = rest) -> ExactPValues:
            return ExactPValues.of_sample(
                np.repeat([1.0, -1.0, 0.0], [n, losses, rest - n]), (-1, 1)
            )

        first = wins.start + bisect_left(wins, True, key=lambda n: counts(n).below(truth) >= 0.025)
        end = wins.start + bisect_left(wins, True, key=lambda n: counts(n).above(truth) < 0.025)
        inside = binom.cdf(end - 1, rest, share) - binom.cdf(first - 1, rest, share)
        chance += binom.pmf(losses, rows, loss) * max(inside, 0)
    return chance


# One model is right wherever the other is, or the two are right independently.
PAIRS = [(rate, 0.0) for rate in RATES]
PAIRS += [(a * (1 - b), b * (1 - a)) for a in RATES[::2] for b in RATES[::2] if b <= a]

print("| Rows | Alone | Paired |\n|--:|--:|--:|")
for rows in ROWS:
    worst = min(alone(rows, rate) for rate in RATES), min(paired(rows, *pair) for pair in PAIRS)
    print(f"| {rows:,} | {worst[0]:.1%} | {worst[1]:.1%} |", flush=True)
