"""How often the 95% range of a yes or no covers the truth, at worst over the rates."""

from collections import Counter

import numpy as np
from scipy.stats import binom

from pytest_claims.rules.exact import Counts

RATES, ROWS = (0.005, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 0.995), (25, 100, 1000, 5000)
DRAWS = 1000
rng = np.random.default_rng(0)


def covers(counts: Counts, truth: float) -> bool:
    """The range holds each value that neither of its one-sided tests rejects."""
    return min(counts.above(truth), counts.mirrored(-truth)) >= 0.025


def alone(rows: int, rate: float) -> float:
    """Computed exactly."""
    likely = range(int(binom.ppf(1e-9, rows, rate)), int(binom.isf(1e-9, rows, rate)) + 1)
    samples = {hits: Counts.of_sample(1.0 * (np.arange(rows) < hits), (0, 1)) for hits in likely}
    return sum(binom.pmf(k, rows, rate) for k, each in samples.items() if covers(each, rate))


def paired(rows: int, win: float, loss: float) -> float:
    drawn = Counter(map(tuple, rng.multinomial(rows, [win, loss, 1 - win - loss], DRAWS)))
    samples = {n: Counts.of_sample(np.repeat([1.0, -1.0, 0.0], n), (-1, 1)) for n in drawn}
    return sum(drawn[n] for n, each in samples.items() if covers(each, win - loss)) / DRAWS


# One model is right wherever the other is, or the two are right independently.
PAIRS = [(rate, 0.0) for rate in RATES]
PAIRS += [(a * (1 - b), b * (1 - a)) for a in RATES[::2] for b in RATES[::2] if b <= a]

print("| Rows | Alone | Paired |\n|--:|--:|--:|")
for rows in ROWS:
    worst = min(alone(rows, rate) for rate in RATES), min(paired(rows, *pair) for pair in PAIRS)
    print(f"| {rows:,} | {worst[0]:.1%} | {worst[1]:.1%} |", flush=True)
