"""Shrinks a yes-or-no sample in time to the number of independent rows that it is worth.

In time, a rare outcome comes in streaks. A sample that happens to miss them looks both better and
steadier than the truth, so the spread between its periods is too small just when it matters. With
the t test on periods alone, a false claim of a 95% share was supported 9% of the time.

So an exact test on fewer rows must agree. Their number is Korn and Graubard's (1998) effective
sample size, with a cap for samples that have seen too little of the rare outcome to show how long
its streaks are. Streaks that last a good part of a period still defeat it.
"""

import numpy as np

from pytest_claims.rules.estimate import Groups, count_groups, shifts_of_mean
from pytest_claims.rules.ranges import t_quantile
from pytest_claims.rules.samples import Values

# These two make the cap. Both were chosen by simulation, on rows whose correlation with the row
# before was up to 0.95. benchmarks/rows_in_time.py measures what they give.
_ROWS_OF_AN_UNSEEN_STREAK = 10
_LOWEST_CAP = 64


def thinned(values: Values, periods: Groups, alpha: float) -> Values:
    """Shrink a sample in time to the number of independent rows that it is worth.

    The share of each outcome stays about the same: if 950 ones and 50 zeros are worth 100 rows, the
    result has 95 ones and 5 zeros. `periods` has the period of each row, and `alpha` is that of the
    exact test to come.
    """
    kept_count = _effective_sample_size(values, periods, alpha)
    # Cut the sorted values into that many equal slices, and keep the middle value of each.
    middles = (np.arange(kept_count) + 0.5) * len(values) / kept_count
    return np.asarray(np.sort(values)[middles.astype(int)])


def _effective_sample_size(values: Values, periods: Groups, alpha: float) -> int:
    """Return how many independent rows say as much as these rows in time do.

    That is the number of independent rows that would give the same error, but no more than the cap
    for unseen streaks, or than the rows that there are. It is at least the number of periods, since
    those count as independent.
    """
    row_count = len(values)
    _, rows_per_outcome = np.unique(values, return_counts=True)
    rare_count = row_count - rows_per_outcome.max()  # the rows without the commonest outcome

    equivalent_rows = _rows_with_same_error(values, periods, alpha)
    cap = _cap_for_unseen_streaks(row_count, rare_count)
    size: int = round(min(equivalent_rows, cap, row_count))
    period_count = count_groups(periods)
    return max(size, period_count)


def _cap_for_unseen_streaks(row_count: int, rare_count: int) -> float:
    """Return the most independent rows that a sample may be worth, however steady it looks.

    A sample with few rows of the rare outcome can't show how long that outcome's streaks are. So
    the streaks are assumed to be 10 rows long, and 1,000 rows without the rare outcome are worth at
    most 100. Each of the `rare_count` rows that do have it raises the cap by one.
    """
    return max(_LOWEST_CAP, row_count / _ROWS_OF_AN_UNSEEN_STREAK) + rare_count


def _rows_with_same_error(values: Values, periods: Groups, alpha: float) -> float:
    """Return how many independent rows would give as wide an interval as these periods do."""
    row_count = len(values)
    # This has the mean's standard error and degrees of freedom, from leaving out each period.
    by_periods = shifts_of_mean(values, periods)
    discount = _discount_for_few_periods(row_count, by_periods.freedom, alpha)
    is_constant = values.min() == values.max()
    if is_constant or not by_periods.error:
        return row_count * discount  # there is no spread to go by
    # The mean of n independent rows has a squared error of variance / n. Solve that for n.
    equivalent_rows: float = values.var() / by_periods.error**2
    return equivalent_rows * discount


def _discount_for_few_periods(row_count: int, freedom: float, alpha: float) -> float:
    """Return the factor, below 1, by which to shrink a sample whose error is itself uncertain.

    The error comes from a few periods, with `freedom` degrees of freedom, but the exact test takes
    it as known. Fewer rows widen that test's interval by as much as the t test would.
    """
    ratio_of_widths = t_quantile(row_count - 1, alpha) / t_quantile(freedom, alpha)
    return ratio_of_widths**2  # an interval twice as wide takes a quarter of the rows
