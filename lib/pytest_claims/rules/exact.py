"""Exact tests and intervals for a yes or no: alone, in pairs, or in two independent samples.

The t test misjudges rare events, so these rest on the binomial distribution instead. For one share,
the p-value of "it is above p" is the chance that a beta(hits, misses + 1) variable is at most p.
That gives Clopper and Pearson's interval.

A difference involves two shares. Each gets such a beta variable, and the p-value is averaged over
the second. These are the "melded" intervals of Fay and Lumbard (2021) for pairs, and of Fay,
Proschan and Brittain (2015) for independent samples. At a margin of 0 they agree with McNemar's
exact test and with Fisher's. All of them are cautious, and hold for one look only.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from pytest_claims.rules.bisection import lower_end
from pytest_claims.rules.samples import Interval, Values

# An average over a beta distribution is taken at these quantiles, with these weights. The levels
# are evenly spaced on the logit scale, and so dense in both tails, where small p-values come from.
_LEVELS = 1 / (1 + np.exp(-np.linspace(-30, 30, 601)))
_WEIGHTS = _LEVELS * (1 - _LEVELS) / (_LEVELS * (1 - _LEVELS)).sum()

# Takes a point, and gives the p-value of "the mean is above this point".
PValue = Callable[[float], float]


class ExactPValues(NamedTuple):
    """The p-values that a sample of yes or no gives for any claim about its mean."""

    above: PValue
    mirrored: PValue  # the same for the negated values: `mirrored(-point)` tests "below the point"
    bounds: Interval  # the least and the greatest possible mean

    @classmethod
    def of_sample(cls, x: Values, bounds: Interval) -> Self:
        """Make the p-values for one sample, or for the differences of two paired ones.

        A value on the upper bound is a win, one on the lower a loss, and one halfway a tie. So
        differences of 1, -1 and 0 have all three, and a plain sample of 1 and 0 has no ties.
        """
        low, high = bounds
        losses, ties, wins = _count_losses_ties_and_wins(x, bounds)
        middle = (low + high) / 2
        half_span = (high - low) / 2
        return cls(
            above=_rescaled(_paired_p_value(wins, losses, ties), middle, half_span),
            # Negating the values swaps wins and losses, and negates the middle.
            mirrored=_rescaled(_paired_p_value(losses, wins, ties), -middle, half_span),
            bounds=bounds,
        )

    @classmethod
    def of_independent(cls, a: Values, b: Values) -> Self:
        """Make the p-values for the share of ones in `a`, less that in the independent `b`."""
        return cls(_independent_p_value(a, b), _independent_p_value(b, a), (-1.0, 1.0))

    def p_value(self, region: Interval) -> float:
        """Return the p-value of "the mean is inside the region".

        Each end of the region is tested, and the larger p-value counts. An end that lies beyond the
        bounds is cleared for certain, and has a p-value of 0.
        """
        low, high = region
        least, greatest = self.bounds
        of_low_end = self.above(low) if low >= least else 0.0
        of_high_end = self.mirrored(-high) if high <= greatest else 0.0
        return max(of_low_end, of_high_end)

    def interval(self, alpha: float) -> Interval:
        """Return the interval for the mean. Each end is wrong with a chance of at most alpha."""
        least, greatest = self.bounds
        # `lower_end` bisects for the highest point that the test rules out. The upper end is the
        # lower end of the negated values, negated again.
        low = lower_end(lambda point: self.above(point) < alpha, least, greatest)
        negated_high = lower_end(lambda point: self.mirrored(point) < alpha, -greatest, -least)
        return low, 0.0 - negated_high  # a plain minus could give -0.0


def _rescaled(p_value: PValue, middle: float, half_span: float) -> PValue:
    """Turn a p-value for values from -1 to 1 into one for values within `middle` ± `half_span`."""
    return lambda point: p_value((point - middle) / half_span)


def _count_losses_ties_and_wins(x: Values, bounds: Interval) -> tuple[int, int, int]:
    """Count the values on the lower bound, those halfway between, and those on the upper bound."""
    low, high = bounds
    codes = np.rint(2 * (x - low) / (high - low)).astype(int)  # a loss is 0, a tie 1 and a win 2
    losses, ties, wins = np.bincount(codes, minlength=3)
    return losses, ties, wins


def _paired_p_value(wins: int, losses: int, ties: int) -> PValue:
    """Make the p-value for the mean of pairs that score 1 for a win, -1 for a loss, 0 for a tie.

    If a share d of all pairs is decided, and a share w of those is won, the mean is d (2w - 1). So
    the mean is above a point exactly if w is above (1 + point / d) / 2. A pair is "decided" if it
    is no tie. Since d is unknown, the p-value for w is averaged over a beta variable for d.
    """
    # Each `+ 1` is Clopper and Pearson's caution: d gets an extra decided pair, w an extra loss.
    decided_shares = _beta_quantiles(wins + losses + 1, ties)

    def p_value(point: float) -> float:
        win_shares_needed = (1 + point / decided_shares) / 2
        return _average_beta_chance(wins, losses + 1, win_shares_needed)

    return p_value


def _independent_p_value(a: Values, b: Values) -> PValue:
    """Make the p-value for the share of ones in `a`, less that in `b`.

    The difference is above a point exactly if a's share is above b's share plus the point. Since
    b's share is unknown, the p-value for a's share is averaged over a beta variable for it.
    """
    hits_a = round(a.sum())
    hits_b = round(b.sum())
    # Each `+ 1` is Clopper and Pearson's caution: b gets an extra hit, and a an extra miss.
    shares_b = _beta_quantiles(hits_b + 1, len(b) - hits_b)
    misses_a = len(a) - hits_a
    return lambda point: _average_beta_chance(hits_a, misses_a + 1, shares_b + point)


def _beta_quantiles(a: int, b: int) -> Values:
    """Return the quantiles of beta(a, b) at `_LEVELS`. With b = 0, that variable is always 1."""
    from scipy.special import betaincinv

    if b == 0:
        return np.ones(1)
    return np.asarray(betaincinv(a, b, _LEVELS))


def _average_beta_chance(a: int, b: int, limits: Values) -> float:
    """Return the chance that a beta(a, b) variable is at most a limit, averaged over the limits.

    There is a limit for each of `_LEVELS`, or one for all. With a = 0, the variable is always 0.
    """
    from scipy.special import betainc

    if a == 0:
        is_at_most_limit = limits >= 0
        chances = is_at_most_limit.astype(float)
    else:
        chances = betainc(a, b, limits.clip(0, 1))  # the beta distribution function
    return min(float((chances * _WEIGHTS).sum()), 1.0)  # rounding could take the sum over 1
