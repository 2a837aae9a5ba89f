"""The rules for a sample whose size was fixed beforehand, and which is looked at once.

Only one end of an interval can cause a wrong support, so each end gets the whole alpha.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pytest_claims.rules.ranges import binomial_ends, t_quantile, welch_freedom
from pytest_claims.rules.sequences import BettingSequence, Interval, Values, first, mean_and_spread
from pytest_claims.rules.verdicts import Conclusion


def _judge(
    interval_at: Callable[[float], Interval], region: Interval, alpha: float, rounding: float
) -> Conclusion:
    low, high = region
    interval = interval_at(alpha)
    if low + rounding < interval[0] and interval[1] < high - rounding:
        return Conclusion("supported", interval)
    # Either end of a two-sided region can refute wrongly, so each gets half.
    wider = interval_at(alpha / 2) if math.isfinite(high - low) else interval
    if wider[1] < low - rounding or high + rounding < wider[0]:
        return Conclusion("refuted", wider)
    return Conclusion("inconclusive", interval)


def _is_constant(x: Values, rounding: float) -> bool:
    return float(x.max()) - float(x.min()) <= 2 * rounding


@dataclass(frozen=True)
class TTest:
    """Student's, for one sample or for differences. Welch's, for two independent samples."""

    region: Interval
    alpha: float
    resolution: float = 0.0

    def fewest_seeds(self) -> int | None:
        room = self.region[1] - self.region[0]
        return first(
            lambda n: self.resolution * t_quantile(n - 1, self.alpha) / math.sqrt(n) < room, 2
        )

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        if _is_constant(x, rounding):
            return Conclusion("inconclusive", identical=True)
        return self._test(mean_and_spread(x)[0], self._error(x), len(x) - 1, rounding)

    def compare(self, a: Values, b: Values, rounding: float, cautious: bool = False) -> Conclusion:
        """`cautious` takes the smaller sample's degrees of freedom, which keeps within alpha."""
        if _is_constant(a, rounding) and _is_constant(b, rounding):
            return Conclusion("inconclusive", identical=True)
        error = math.hypot(self._error(a), self._error(b))
        freedom = welch_freedom([self._error(a), self._error(b)], [len(a), len(b)])
        difference = mean_and_spread(a)[0] - mean_and_spread(b)[0]
        return self._test(
            difference, error, min(len(a), len(b)) - 1 if cautious else freedom, rounding
        )

    def _error(self, x: Values) -> float:
        return max(
            mean_and_spread(x)[1] / math.sqrt(len(x) - 1), self.resolution / 2 / len(x) ** 0.5
        )

    def _test(self, mean: float, error: float, freedom: float, rounding: float) -> Conclusion:
        from scipy.special import stdtr

        def interval(alpha: float) -> Interval:
            half = error * t_quantile(freedom, alpha)
            return mean - half, mean + half

        clearance = min(mean - self.region[0], self.region[1] - mean)
        return _judge(interval, self.region, self.alpha, rounding)._replace(
            p_value=float(stdtr(freedom, -clearance / error)),
            detectable=error * t_quantile(freedom, self.alpha),
        )


@dataclass(frozen=True)
class BinomialTest:
    """Exact, with Clopper and Pearson's interval."""

    share: float
    alpha: float

    def fewest_seeds(self) -> int | None:
        return first(lambda n: self.share**n < self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        from scipy.special import bdtrc

        n, hits = len(x), round(float(x.sum()))

        def interval(alpha: float) -> Interval:
            return binomial_ends(hits, n, alpha)

        def p_value(count: int) -> float:
            return float(bdtrc(count - 1, n, self.share))

        needed = bisect_left(range(n + 1), True, key=lambda count: p_value(count) < self.alpha)
        found = _judge(interval, (self.share, math.inf), self.alpha, 0.0)
        return found._replace(p_value=p_value(hits), detectable=needed / n - self.share)


@dataclass(frozen=True)
class BoundedTest:
    """The betting sequence's interval at the last value. It holds for any distribution."""

    sequence: BettingSequence
    region: Interval
    alpha: float
    needs_spread: bool = True

    def fewest_seeds(self) -> int | None:
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        if self.needs_spread and _is_constant(x, rounding):
            return Conclusion("inconclusive", identical=True)
        interval = partial(self.sequence.interval, x, n=len(x))
        found = _judge(interval, self.region, self.alpha, rounding)
        return found._replace(detectable=float(np.diff(found.interval)[0]) / 2)
