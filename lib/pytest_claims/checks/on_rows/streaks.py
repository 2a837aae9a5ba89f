"""Shrinks a yes-or-no sample in time to the number of independent rows that it is worth.

In time, a rare outcome comes in streaks. A sample that happens to miss them looks both better and
steadier than the truth, so the spread between its periods is too small just when it matters. With
the t test on periods alone, a false claim of a 95% share was supported 9% of the time.

So an exact test on fewer rows must agree. Their number is Korn and Graubard's (1998) effective
sample size, with a cap for samples that have seen too little of the rare outcome to show how long
its streaks are. Streaks that last a good part of a period still defeat it.
"""

import numpy as np

from pytest_claims.rules.estimate import Groups, shifts_of_mean
from pytest_claims.rules.ranges import t_quantile
from pytest_claims.rules.sequences import Values

# Both were chosen by simulation, on rows that each keep up to 0.95 of the last.
# benchmarks/rows_in_time.py measures what they give.
_ROWS_OF_AN_UNSEEN_STREAK = 10
_LOWEST_CAP = 64


def thinned(values: Values, periods: Groups, alpha: float) -> Values:
    """Give a smaller sample with about the same share of each outcome."""
    count = _rows_in_effect(values, periods, alpha)
    places = (np.arange(count) + 0.5) * len(values) / count
    return np.asarray(np.sort(values)[places.astype(int)])


def _rows_in_effect(values: Values, periods: Groups, alpha: float) -> int:
    count = len(values)
    rare = count - np.unique(values, return_counts=True)[1].max()
    cap = max(_LOWEST_CAP, count / _ROWS_OF_AN_UNSEEN_STREAK) + rare
    by_periods = shifts_of_mean(values, periods)
    worth = values.var() / by_periods.error**2 if rare and by_periods.error else count
    # The error is estimated from a few periods, and the exact test takes it as known.
    discount = (t_quantile(count - 1, alpha) / t_quantile(by_periods.freedom, alpha)) ** 2
    fewest = int(periods.max()) + 1
    return max(round(min(worth * discount, cap, count)), fewest)
