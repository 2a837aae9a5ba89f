"""Exact tests and intervals for a yes or no: alone, in pairs, or in two independent samples.

The t test misjudges rare events, so these rest on the binomial distribution instead. For one share,
the p-value of "it is above p" is the chance that a beta(hits, misses + 1) variable is at most p.
That gives Clopper and Pearson's interval.

A difference involves two shares. Each gets such a beta variable, and the p-value is averaged over
the second. These are the "melded" intervals of Fay and Lumbard (2021) for pairs, and of Fay,
Proschan and Brittain (2015) for independent samples. At a margin of 0 they agree with McNemar's
exact test and with Fisher's. All of them are cautious, and hold for one look only.

The *plausible shares* for some hits and misses are many quantiles of their beta variable. For 30
hits and 70 misses, most lie near 0.3, and a few far from it. They are what is averaged over. As in
Clopper and Pearson's interval, one imagined observation is added to the counts, for caution.
"""

from typing import NamedTuple, Self

import numpy as np

from pytest_claims.rules.bisection import lower_end, upper_end
from pytest_claims.rules.samples import Interval, Values

# An average over a beta distribution is taken at these quantiles, with these weights. The levels
# are evenly spaced on the logit scale, and so dense in both tails, where small p-values come from.
_LEVELS = 1 / (1 + np.exp(-np.linspace(-30, 30, 601)))
_WEIGHTS = _LEVELS * (1 - _LEVELS) / (_LEVELS * (1 - _LEVELS)).sum()


class _WinLossTest:
    """Tests the mean of values that are each a win, a loss or a tie.

    A tie has the value `middle`, a win `half_span` more, and a loss `half_span` less. The
    differences of two paired sides are 1, -1 or 0, so their `middle` is 0 and their `half_span` is
    1. A single yes or no has only wins (1) and losses (0), so both are 0.5.
    """

    def __init__(self, wins: int, losses: int, ties: int, middle: float, half_span: float) -> None:
        self._wins = wins
        self._losses = losses
        self._middle = middle
        self._half_span = half_span
        # The plausible shares of values that are no tie, counting one imagined win or loss more.
        self._untied_shares = _beta_quantiles(wins + losses + 1, ties)

    def p_value_above(self, point: float) -> float:
        """Return the p-value of "the mean is above this point".

        Rescale the values, so that a win is 1 and a loss is -1. If a share d of them is no tie, and
        a share w of those is won, the mean is d (2w - 1). So the mean is above a point p exactly if
        w is above (1 + p / d) / 2. That claim on w is tested for each plausible d, and the p-values
        are averaged.
        """
        scaled_point = (point - self._middle) / self._half_span
        win_shares_needed = (1 + scaled_point / self._untied_shares) / 2
        return _average_p_value(self._wins, self._losses, win_shares_needed)


class _IndependentTest:
    """Tests the share of ones in a sample `a`, less that in an independent sample `b`."""

    def __init__(self, a: Values, b: Values) -> None:
        self._hits_a = round(a.sum())
        self._misses_a = len(a) - self._hits_a
        hits_b = round(b.sum())
        # The plausible shares of ones in `b`, with one imagined hit, which counts against `a`.
        self._shares_b = _beta_quantiles(hits_b + 1, len(b) - hits_b)

    def p_value_above(self, point: float) -> float:
        """Return the p-value of "a's share is above b's share plus this point"."""
        return _average_p_value(self._hits_a, self._misses_a, self._shares_b + point)


class ExactPValues(NamedTuple):
    """The p-values that a sample of yes or no gives for any claim about its mean.

    A test can only tell whether a mean is above a point. But a mean is below 0.3 exactly if the
    mean of the negated values is above -0.3. So a second, mirrored test is kept for those.
    """

    test: _WinLossTest | _IndependentTest
    mirrored_test: _WinLossTest | _IndependentTest  # the same test, on the negated values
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
        test = _WinLossTest(wins, losses, ties, middle, half_span)
        # Negating the values swaps wins and losses, and negates the middle.
        mirrored_test = _WinLossTest(losses, wins, ties, -middle, half_span)
        return cls(test, mirrored_test, bounds)

    @classmethod
    def of_independent(cls, a: Values, b: Values) -> Self:
        """Make the p-values for the share of ones in `a`, less that in the independent `b`."""
        return cls(_IndependentTest(a, b), _IndependentTest(b, a), (-1.0, 1.0))

    def above(self, point: float) -> float:
        """Return the p-value of "the mean is above this point"."""
        return self.test.p_value_above(point)

    def below(self, point: float) -> float:
        """Return the p-value of "the mean is below this point"."""
        return self.mirrored_test.p_value_above(-point)

    def p_value(self, region: Interval) -> float:
        """Return the p-value of "the mean is inside the region".

        The mean must be both above the region's low end and below its high end, so the larger of
        those two p-values counts. No mean can lie beyond the bounds. So an end that does, such as
        infinity, needs no test, and has a p-value of 0.
        """
        low, high = region
        least, greatest = self.bounds
        of_low_end = self.above(low) if low >= least else 0.0
        of_high_end = self.below(high) if high <= greatest else 0.0
        return max(of_low_end, of_high_end)

    def interval(self, alpha: float) -> Interval:
        """Return the interval for the mean. Each end is wrong with a chance of at most alpha."""
        low = lower_end(lambda point: self.above(point) < alpha, *self.bounds)
        high = upper_end(lambda point: self.below(point) < alpha, *self.bounds)
        return low, high


def _count_losses_ties_and_wins(x: Values, bounds: Interval) -> tuple[int, int, int]:
    """Count the values on the lower bound, those halfway between, and those on the upper bound."""
    low, high = bounds
    codes = np.rint(2 * (x - low) / (high - low)).astype(int)  # a loss is 0, a tie 1 and a win 2
    losses, ties, wins = np.bincount(codes, minlength=3)
    return losses, ties, wins


def _beta_quantiles(a: int, b: int) -> Values:
    """Return the quantiles of beta(a, b) at `_LEVELS`. With b = 0, that variable is always 1."""
    from scipy.special import betaincinv

    if b == 0:
        return np.ones(1)
    return np.asarray(betaincinv(a, b, _LEVELS))


def _average_p_value(hits: int, misses: int, limits: Values) -> float:
    """Return the p-value of "the true share of hits is above a limit", averaged over the limits.

    For one limit, it is the chance that a beta(hits, misses + 1) variable is at most that limit.
    There is a limit for each of `_LEVELS`, or one for all of them.
    """
    from scipy.special import betainc

    if hits == 0:  # the beta variable is then always 0
        is_at_most_limit = limits >= 0
        chances = is_at_most_limit.astype(float)
    else:
        chances = betainc(hits, misses + 1, limits.clip(0, 1))  # the beta distribution function
    return min(float((chances * _WEIGHTS).sum()), 1.0)  # rounding could take the sum over 1
