"""Confidence sequences: intervals for a mean that hold at every sample size at once.

A check looks at its sample after every seed, and stops at the first clear answer. With an ordinary
interval, that would make wrong verdicts many times as likely as alpha. A confidence sequence is
wider, and in return stays valid however often it is looked at.

`TSequence` is for roughly normal values, and can be fooled by a rare failure that the sample has
not met. `BettingSequence` holds for any values within known bounds, but needs more seeds.

A method that takes `n` answers for a sample that looks like `x` but has n values. With n = len(x)
that is the sequence itself, and with a larger n it is a forecast.

A sample's "spread" is its standard deviation, dividing by n. An interval is `OPEN` if it runs from
minus to plus infinity, and so rules nothing out. `z` is a sample of bounded values, rescaled so
that its bounds are 0 and 1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pytest_claims.rules.bisection import lower_end, smallest_size, upper_end
from pytest_claims.rules.samples import (
    FIRST_LOOK,
    OPEN,
    SKEW_ALLOWANCE,
    Interval,
    Values,
    mean_and_spread,
)

_Counts = NDArray[np.integer[Any]]

# The betting sequence spreads a wealth of 1 over eleven gamblers. Ten of them start with 0.05, and
# stake 5%, 15%, ..., 95% of their wealth on each value. The last starts with 0.5 and stakes all,
# which is the quickest way to decide a sample in which no seed misses.
_STAKES = np.append(np.linspace(0.05, 0.95, 10), 1.0)
_LOG_STARTING_WEALTH = np.log(np.append(np.full(10, 0.05), 0.5))

# A plot shows the ends of a betting interval to one part in this many of the bounds.
_GRID_STEPS = 200


def t_half_width(n: int, alpha: float) -> float:
    """Return how far the t sequence extends each way after n values, in standard deviations.

    Each end is wrong with a chance of alpha. The width is infinite while n is too small: below the
    fixed minimum `FIRST_LOOK`, or too small for this alpha. The formula is Wang and Ramdas's
    (2023), with their tuning constant c set to 1:

        result² = (n + 1 - r) / (r - 1), where r = (n + 1) * (4 alpha² / (n + 1)) ** (1 / n)
    """
    if n < FIRST_LOOK:
        return math.inf
    log_of_base = math.log(4 / (n + 1)) + 2 * math.log(alpha)  # the log of 4 alpha² / (n + 1)
    r = (n + 1) * math.exp(log_of_base / n)
    if r <= 1:  # n is too small for this alpha
        return math.inf
    return math.sqrt((n + 1 - r) / (r - 1))


@dataclass(frozen=True)
class TSequence:
    """Wang and Ramdas's t confidence sequence, for the mean of roughly normal values."""

    # The step of a discrete metric. The spread counts as at least half of it, so that a few equal
    # values don't pass for precision.
    resolution: float = 0.0
    allows_for_skew: bool = False  # whether the interval is widened by the allowance for skew

    def interval(self, x: Values, alpha: float, n: int) -> Interval:
        """Return the interval for the mean of n values that look like `x`.

        The result is `OPEN`, and so rules nothing out, while the values are too few or all equal.
        """
        spreads_each_way = t_half_width(n, alpha) + self._extra_spreads_for_skew(x, n)
        if math.isinf(spreads_each_way):
            return OPEN
        mean, spread = mean_and_spread(x)
        if not spread:
            return OPEN
        half_width = max(spread, self.resolution / 2) * spreads_each_way
        return mean - half_width, mean + half_width

    def _extra_spreads_for_skew(self, x: Values, n: int) -> float:
        """Return how many spreads to add each way for skew, for n values that look like `x`."""
        if not self.allows_for_skew:
            return 0.0
        tied_among_n = _ties_at_an_extreme(x) * n // len(x)  # the same share as in `x`
        return float(_skew_allowance(n, tied_among_n))

    def above(self, x: Values, point: float, alpha: float, n: int) -> bool:
        """Say whether the evidence puts the mean above this point."""
        low, _ = self.interval(x, alpha, n)
        return low > point

    def below(self, x: Values, point: float, alpha: float, n: int) -> bool:
        """Say whether the evidence puts the mean below this point."""
        _, high = self.interval(x, alpha, n)
        return high < point

    def fewest_seeds(self, region: Interval, alpha: float) -> int | None:
        """Return the seeds after which the narrowest possible interval would fit the region.

        An interval is narrowest when the spread is at its floor, which is half the `resolution`.
        The answer is None if no number of seeds is enough.
        """
        region_width = region[1] - region[0]

        def could_fit(n: int) -> bool:
            spreads_each_way = t_half_width(n, alpha)
            if not math.isfinite(spreads_each_way):  # n values are too few for any interval
                return False
            least_spread = self.resolution / 2
            narrowest_width = 2 * least_spread * spreads_each_way
            return narrowest_width < region_width

        return smallest_size(could_fit)

    def trace(self, x: Values, alpha: float, counts: Sequence[int]) -> list[Interval]:
        """Return how the interval narrows, for a plot: the interval of `x[:n]` for each count n."""
        return [self.interval(x[:n], alpha, n) for n in counts]

    def running_intervals(self, samples: Values, alpha: float) -> tuple[Values, Values]:
        """Compute `interval` for many simulated samples at once, after each of their values.

        `samples` has a row for each sample. The results are an array of low ends and one of high
        ends. In both, the item [i, j] is for the first j + 1 values of row i.

        An open interval has infinite ends while the values are too few, and NaN while they are all
        equal. Neither kind of end is ever found to clear a boundary.
        """
        counts = np.arange(1, samples.shape[1] + 1)
        means, spreads = _running_means_and_spreads(samples)
        spreads_each_way = np.array([t_half_width(int(n), alpha) for n in counts])
        if self.allows_for_skew:
            tie_counts = _running_ties_at_an_extreme(samples)
            spreads_each_way = spreads_each_way + _skew_allowance(counts, tie_counts)
        half_widths = np.maximum(spreads, self.resolution / 2) * spreads_each_way
        return means - half_widths, means + half_widths


def _skew_allowance(n: int | _Counts, tied: int | _Counts) -> Values:
    """Return what skew adds to half the width of an interval of n values, in standard deviations.

    `tied` is how many of the values share the maximum or the minimum, as when an accuracy is often
    100%. Those say nothing of the tail. So if over a quarter are tied, they count as one value.

    With arrays for `n` and `tied`, the result has an allowance for each of their items.
    """
    is_over_a_quarter_tied = 4 * tied > n
    informative_count = np.where(is_over_a_quarter_tied, n - tied + 1, n)
    return SKEW_ALLOWANCE / informative_count


def _ties_at_an_extreme(x: Values) -> int:
    """Count the values at the minimum and those at the maximum, and return the larger count."""
    return int(max(np.count_nonzero(x == x.min()), np.count_nonzero(x == x.max())))


def _running_ties_at_an_extreme(samples: Values) -> _Counts:
    """Compute `_ties_at_an_extreme` for each row, after each of its values."""
    ties_at_maximum = _ties_with_running_maximum(samples)
    ties_at_minimum = _ties_with_running_maximum(-samples)
    return np.asarray(np.maximum(ties_at_maximum, ties_at_minimum))


def _running_means_and_spreads(samples: Values) -> tuple[Values, Values]:
    """Return the mean and the spread of each row after each of its values.

    While the values are all equal, the spread is NaN. A spread of 0 would give an interval of no
    width, and so a verdict, whereas every comparison with NaN is false.
    """
    counts = np.arange(1, samples.shape[1] + 1)
    # Subtracting each row's first value, and scaling, keeps the running sums from losing precision.
    first_values = samples[:, :1]
    unit = float(np.abs(samples).max())
    scaled = (samples - first_values) / unit
    scaled_means = scaled.cumsum(axis=1) / counts
    # A variance is the mean of the squares less the square of the mean.
    means_of_squares = (scaled * scaled).cumsum(axis=1) / counts
    variances = means_of_squares - scaled_means * scaled_means
    scaled_spreads = np.sqrt(np.maximum(variances, 0))  # rounding can make a variance negative
    # Undo the subtraction and the scaling.
    means = first_values + scaled_means * unit
    spreads = np.where(scaled_spreads > 0, scaled_spreads * unit, np.nan)
    return means, spreads


def _ties_with_running_maximum(samples: Values) -> _Counts:
    """Count, for each row and after each of its values, how many so far equal the greatest so far.

    For the row 1, 3, 3, 2, 5 the counts are 1, 1, 2, 2, 1. It is a quick form of this loop:

        for j in range(len(row)):
            so_far = row[: j + 1]
            counts[j] = sum(so_far == max(so_far))
    """
    running_maximum = np.maximum.accumulate(samples, axis=1)  # 1, 3, 3, 3, 5
    times_at_any_maximum = (samples == running_maximum).cumsum(axis=1)  # 1, 2, 3, 3, 4
    # That also counts values which were the maximum in their time, but have since been beaten.
    # Those are the ones counted before the maximum last rose: 0, 1, 1, 1, 3.
    times_at_beaten_maxima = _count_before_latest_rise(times_at_any_maximum, running_maximum)
    return np.asarray(times_at_any_maximum - times_at_beaten_maxima)


def _count_before_latest_rise(running_count: _Counts, running_maximum: Values) -> _Counts:
    """Return, at each position, what the count was just before the maximum last rose.

    For the counts 1, 2, 3, 3, 4 and the maxima 1, 3, 3, 3, 5, that is 0, 1, 1, 1, 3.
    """
    rises = np.diff(running_maximum, axis=1, prepend=-np.inf) > 0  # yes, yes, no, no, yes
    # The value that raises the maximum is counted itself, so the count before it was 1 less.
    count_before_rise = np.where(rises, running_count - 1, 0)  # 0, 1, 0, 0, 3
    return np.maximum.accumulate(count_before_rise, axis=1)  # carried on until the next rise


@dataclass(frozen=True)
class BettingSequence:
    """Waudby-Smith and Ramdas's betting confidence sequence, for any values from `low` to `high`.

    To test whether the mean is above a point, gamblers bet on each value at odds that would be fair
    if the mean were that point. If it is no higher, their wealth reaches 1 / alpha with a chance of
    at most alpha, whenever they stop. So such wealth is evidence that the mean is higher.
    """

    low: float = 0.0
    high: float = 1.0

    def above(self, x: Values, point: float, alpha: float, n: int) -> bool:
        """Say whether the evidence puts the mean above this point."""
        span = self.high - self.low
        return _mean_exceeds((x - self.low) / span, (point - self.low) / span, alpha, n)

    def below(self, x: Values, point: float, alpha: float, n: int) -> bool:
        """Say whether the evidence puts the mean below this point."""
        return self._for_negated_values().above(-x, -point, alpha, n)

    def interval(self, x: Values, alpha: float, n: int) -> Interval:
        """Return the interval of the means that neither `above` nor `below` rules out."""
        # Each end is found by bisection, as the point at which the test's answer changes.
        low = lower_end(lambda point: self.above(x, point, alpha, n), self.low, self.high)
        high = upper_end(lambda point: self.below(x, point, alpha, n), self.low, self.high)
        return low, high

    def fewest_seeds(self, region: Interval, alpha: float) -> int | None:
        """Return a number of seeds below which support is impossible, or None if it always is.

        Each end of the region is tried on the sample that suits it best: all values at `high` to
        clear the region's low end, and all values at `low` to clear its high end.
        """
        best_for_low_end = np.array([self.high])
        best_for_high_end = np.array([self.low])

        def could_clear_both_ends(n: int) -> bool:
            # Given one value and `n`, `above` and `below` answer for n copies of that value.
            clears_low = self.above(best_for_low_end, region[0], alpha, n)
            return clears_low and self.below(best_for_high_end, region[1], alpha, n)

        return smallest_size(could_clear_both_ends)

    def trace(self, x: Values, alpha: float, counts: Sequence[int]) -> list[Interval]:
        """Return a rough interval after each of these numbers of seeds, which must ascend."""
        lows = self._rough_lower_ends(x, alpha, counts)
        negated_highs = self._for_negated_values()._rough_lower_ends(-x, alpha, counts)
        return [(low, -high) for low, high in zip(lows, negated_highs, strict=True)]

    def _for_negated_values(self) -> "BettingSequence":
        """Return the sequence for the negated values, whose lower end is this one's upper end."""
        return BettingSequence(-self.high, -self.low)

    def _rough_lower_ends(self, x: Values, alpha: float, counts: Sequence[int]) -> list[float]:
        """Return the interval's lower end for `x[:count]`, for each count, rounded down to a grid.

        The grid has evenly spaced points between the bounds. The gamblers bet that the mean is
        above each point, and the end is the highest point at which they have become rich enough.
        This is quicker than a bisection for each count, since the gains carry over to the next
        count.
        """
        span = self.high - self.low
        scaled = (x - self.low) / span  # between 0 and 1
        grid = np.arange(1.0, _GRID_STEPS) / _GRID_STEPS  # the means that are bet against
        log_gains_so_far = np.zeros((len(grid), len(_STAKES)))  # by point of the grid, and by stake
        values_read = 0
        ends = []
        for count in counts:
            new_values = scaled[values_read:count]
            values_read = count
            log_gains_so_far += _log_gains_of_bets(new_values, grid)
            # The points that are ruled out are the lowest ones, so their number gives the end.
            points_ruled_out = int(_is_rich_enough(log_gains_so_far, alpha).sum())
            ends.append(self.low + span * points_ruled_out / _GRID_STEPS)
        return ends


def _mean_exceeds(z: Values, point: float, alpha: float, n: int) -> bool:
    """Say whether bets on n values like `z` put the mean above a point.

    Both `z` and the point have been rescaled, so that the bounds of the values are 0 and 1.
    """
    if point < 0:  # every possible mean is above it
        return True
    if point == 0:  # a single positive value proves that the mean is positive
        return bool(z.any())
    if point >= 1:  # no possible mean is above it
        return False
    if _cannot_be_rich_enough(z, point, alpha, n):  # a shortcut, which ends most looks
        return False
    repetitions = n / len(z)  # how often `z` must be repeated to give n values
    log_gains = _log_gains_of_bets(z, np.array([point])) * repetitions
    [is_rich_enough] = _is_rich_enough(log_gains, alpha)  # one answer, for the one point
    return bool(is_rich_enough)


def _cannot_be_rich_enough(z: Values, point: float, alpha: float, n: int) -> bool:
    """Say whether it is certain, without computing the bets, that no gambler gains 1 / alpha.

    This uses an upper bound on the gain that needs only two sums. False means that the bets have to
    be computed.
    """
    excesses = z - point
    total = float(excesses.sum())
    if total <= 0:  # the sample's mean is not above the point, so no stake gains
        return True
    sum_of_squares = float(np.einsum("i,i", excesses, excesses))
    # With a stake s, a value multiplies the wealth by 1 + y, where y = s * excess / point.
    # Since y <= 1 / point - 1, we have log(1 + y) <= y - point * y² / 2. Summed over `z`:
    #     log gain <= (s * total - s² * sum_of_squares / 2) / point.
    # That is greatest at s = total / sum_of_squares, which gives:
    #     log gain <= total² / (2 * point * sum_of_squares).
    # The divisor may round to 0, so the comparison multiplies by it instead.
    bound_numerator = total * total * n / len(z)  # as if there were n such values
    bound_divisor = 2 * point * sum_of_squares
    log_gain_needed = -math.log(alpha)
    return bound_numerator < bound_divisor * log_gain_needed


def _log_gains_of_bets(z: Values, points: Values) -> Values:
    """Return the logarithm of the factor by which betting on all of `z` multiplies a wealth.

    The result has a row for each point that the mean is bet to exceed, and a column for each stake.
    """
    # These shapes make `factors` an array that is indexed by [point, stake, value].
    point_axis = points[:, None, None]
    stake_axis = _STAKES[:, None]
    with np.errstate(divide="ignore", over="ignore"):
        # Each unit that is staked pays back z / point, which is fair if the mean is the point.
        profit_per_unit = z / point_axis - 1
        factors = 1 + stake_axis * profit_per_unit
        # Losing all gives a logarithm of minus infinity, which is right.
        return np.asarray(np.log(factors).sum(axis=-1))


def _is_rich_enough(log_gains: Values, alpha: float) -> NDArray[np.bool_]:
    """Say, for each row of gains, whether the gamblers' total wealth has reached 1 / alpha."""
    # This is the sum of starting wealth times gain over all gamblers, computed in logarithms.
    log_wealth = np.logaddexp.reduce(log_gains + _LOG_STARTING_WEALTH, axis=-1)
    return np.asarray(log_wealth >= -math.log(alpha))
