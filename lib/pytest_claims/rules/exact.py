"""Exact tests and intervals for a yes or no: alone, in pairs, or in two independent samples.

Alone they are Clopper and Pearson's. The others are melded from two such intervals, after Fay and
Lumbard (2021) and Fay, Proschan and Brittain (2015). At a margin of 0 they agree with McNemar's
exact test and with Fisher's.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from pytest_claims.rules.sequences import Interval, Values, lower_end

# Levels at which a beta distribution is integrated over. They are dense in both tails.
_LEVELS = 1 / (1 + np.exp(-np.linspace(-30, 30, 601)))
_WEIGHTS = _LEVELS * (1 - _LEVELS) / (_LEVELS * (1 - _LEVELS)).sum()

PValue = Callable[[float], float]  # of "the mean is above this point"


class ExactPValues(NamedTuple):
    """The p-values that some counts give, for a mean that lies within `bounds`."""

    above: PValue
    mirrored: PValue  # the same for the values with their signs changed
    bounds: Interval

    @classmethod
    def of_sample(cls, x: Values, bounds: Interval) -> Self:
        """Each value is on a bound or, like a tie between two sides, halfway between them."""
        low, high = bounds
        losses, ties, wins = np.bincount(np.rint(2 * (x - low) / (high - low)).astype(int), None, 3)
        above, mirrored = _paired(wins, losses, ties), _paired(losses, wins, ties)
        middle, half = (low + high) / 2, (high - low) / 2
        return cls(
            lambda point: above((point - middle) / half),
            lambda point: mirrored((point + middle) / half),
            bounds,
        )

    @classmethod
    def of_independent(cls, a: Values, b: Values) -> Self:
        """For the share of ones in `a`, less that in `b`."""
        return cls(_independent(a, b), _independent(b, a), (-1.0, 1.0))

    def p_value(self, region: Interval) -> float:
        (low, high), (least, most) = region, self.bounds
        return max(
            self.above(low) if low >= least else 0.0, self.mirrored(-high) if high <= most else 0.0
        )

    def interval(self, alpha: float) -> Interval:
        """Each end is wrong with a chance of at most alpha."""
        low, high = self.bounds
        return (
            lower_end(lambda point: self.above(point) < alpha, low, high),
            0.0 - lower_end(lambda point: self.mirrored(point) < alpha, -high, -low),
        )


def _paired(wins: int, losses: int, ties: int) -> PValue:
    """The mean is the share that is no tie, times twice the wins' share of those, less one."""
    decided = _quantiles(wins + losses + 1, ties)
    return lambda point: _mean_chance(wins, losses + 1, (1 + point / decided) / 2)


def _independent(a: Values, b: Values) -> PValue:
    ours, theirs = round(a.sum()), round(b.sum())
    their_share = _quantiles(theirs + 1, len(b) - theirs)
    return lambda point: _mean_chance(ours, len(a) - ours + 1, their_share + point)


def _quantiles(a: int, b: int) -> Values:
    from scipy.special import betaincinv

    return np.asarray(betaincinv(a, b, _LEVELS)) if b else np.ones(1)


def _mean_chance(a: int, b: int, limits: Values) -> float:
    """That a beta(a, b) value is at most the limit, on average over `_quantiles`."""
    from scipy.special import betainc

    chances = betainc(a, b, limits.clip(0, 1)) if a else limits >= 0
    return min(float((chances * _WEIGHTS).sum()), 1.0)
