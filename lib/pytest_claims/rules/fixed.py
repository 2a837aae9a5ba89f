"""The rules for a sample whose size was fixed beforehand, and which is looked at once.

Only one end of an interval can cause a wrong support, so each end gets the whole alpha.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from pytest_claims.rules.estimate import ErrorPart, Estimate, half_width
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.ranges import binomial_ends, t_quantile, welch_freedom
from pytest_claims.rules.scores import Score
from pytest_claims.rules.sequences import (
    SKEW_ALLOWANCE,
    BettingSequence,
    Interval,
    Values,
    first,
    leans_out_of,
    mean_and_spread,
)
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


def _p_value(parts: list[ErrorPart], clearance: float) -> float:
    """The alpha at which the interval would just clear the margin."""
    from scipy.special import stdtr

    # It lies between those of each part's degrees of freedom, taken for the whole error.
    t = abs(clearance) / math.hypot(*(error for error, _ in parts))
    ends = [float(stdtr(freedom, -t)) for _, freedom in parts]
    low, high = max(min(ends), 1e-100), max(ends)
    while high > low * (1 + 1e-9):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if half_width(parts, middle) > abs(clearance) else (low, middle)
    return high if clearance > 0 else 1 - high


def _p_value_of_interval(interval_at: Callable[[float], Interval], region: Interval) -> float:
    """Find the alpha at which an interval of any shape would just fit into the region.

    If even the narrowest lies outside, it is one less the alpha at which it just reaches in.
    """
    from scipy.optimize import brentq

    def room_inside(log_alpha: float) -> float:
        low, high = interval_at(math.exp(log_alpha))
        return min(low - region[0], region[1] - high)

    def room_outside(log_alpha: float) -> float:
        low, high = interval_at(math.exp(log_alpha))
        return max(region[0] - high, low - region[1])

    widest, narrowest = math.log(1e-100), math.log(0.5)

    def alpha_without(room: Callable[[float], float]) -> float:
        if room(widest) >= 0:
            return math.exp(widest)
        return math.exp(brentq(room, widest, narrowest, disp=False))

    if room_inside(narrowest) > 0:
        return alpha_without(room_inside)
    if room_outside(narrowest) > 0:
        return 1 - alpha_without(room_outside)
    return 0.5


@dataclass(frozen=True)
class TTest:
    """Student's, for one sample or for differences, and its kin for two independent samples."""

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
        mean, allowance = mean_and_spread(x)[0], self._allowance(x)
        error = self._error(x)
        return self._test(mean, [(error, len(x) - 1)], allowance, rounding)

    def compare(self, a: Values, b: Values, rounding: float) -> Conclusion:
        """Welch's test for equal sizes. For others it is too bold, and Banerjee's never is."""
        if _is_constant(a, rounding) and _is_constant(b, rounding):
            return Conclusion("inconclusive", identical=True)
        errors = [self._error(a), self._error(b)]
        parts: list[ErrorPart] = [(errors[0], len(a) - 1), (errors[1], len(b) - 1)]
        if len(a) == len(b):
            parts = [(math.hypot(*errors), welch_freedom(errors, [len(a), len(b)]))]
        difference = mean_and_spread(a)[0] - mean_and_spread(b)[0]
        allowance = self._allowance(a) + self._allowance(-b)
        return self._test(difference, parts, allowance, rounding)

    def judge(self, estimate: Estimate, rounding: float) -> Conclusion:
        samples = [shifts.values for shifts in estimate.samples.values()]
        if all(_is_constant(x, rounding / len(x)) for x in samples):
            return Conclusion("inconclusive", identical=True)
        # Each observation's pull on the estimate stands where its value would in a mean.
        allowance = sum(self._allowance(x * (1 - len(x))) for x in samples if len(samples) <= 2)
        least = self.resolution / 2 / math.sqrt(sum(map(len, samples)))
        parts = [(error * max(least / estimate.error, 1), df) for error, df in estimate.parts]
        if isinstance(estimate, Score):
            return self._test_score(estimate, parts, allowance, rounding)
        return self._test(estimate.value, parts, allowance, rounding)

    def _error(self, x: Values) -> float:
        return max(
            mean_and_spread(x)[1] / math.sqrt(len(x) - 1), self.resolution / 2 / len(x) ** 0.5
        )

    def _allowance(self, x: Values) -> float:
        is_needed = leans_out_of(self.region, x)
        return mean_and_spread(x)[1] * SKEW_ALLOWANCE / len(x) if is_needed else 0.0

    def _test(
        self, mean: float, parts: list[ErrorPart], allowance: float, rounding: float
    ) -> Conclusion:
        """Only support has to clear the allowance for skew."""

        def interval(alpha: float, more: float = 0.0) -> Interval:
            half = half_width(parts, alpha) + more
            return mean - half, mean + half

        found = _judge(interval, self.region, self.alpha, rounding)
        if found.verdict != "refuted":
            found = _judge(partial(interval, more=allowance), self.region, self.alpha, rounding)
        clearance = min(mean - self.region[0], self.region[1] - mean) - allowance
        return found._replace(
            p_value=_p_value(parts, clearance),
            detectable=half_width(parts, self.alpha) + allowance,
            allows_for_skew=bool(allowance) and found.verdict != "refuted",
        )

    def _test_score(
        self, score: Score, parts: list[ErrorPart], allowance: float, rounding: float
    ) -> Conclusion:
        """Judge by an interval that spans the score's own and the one that a mean would get."""

        def interval(alpha: float, more: float = 0.0) -> Interval:
            as_a_mean = half_width(parts, alpha) + more
            below, above = score.reach(alpha)
            return score.value - max(below, as_a_mean), score.value + max(above, as_a_mean)

        for_support = partial(interval, more=allowance)
        found = _judge(interval, self.region, self.alpha, rounding)
        if found.verdict != "refuted":
            found = _judge(for_support, self.region, self.alpha, rounding)
        low, high = for_support(self.alpha)
        is_low_end_tighter = low - self.region[0] < self.region[1] - high
        needed = score.value - low if is_low_end_tighter else high - score.value
        is_widened = bool(allowance) or score.is_bent
        return found._replace(
            p_value=_p_value_of_interval(for_support, self.region),
            # On a bent scale a better score has another error, so its need can't be told.
            detectable=None if score.is_bent else needed,
            allows_for_skew=is_widened and found.verdict != "refuted",
        )


@dataclass(frozen=True)
class ExactTest:
    """For the mean of a yes or no, or for the difference of two."""

    bounds: Interval
    region: Interval
    alpha: float

    def fewest_seeds(self) -> int:
        return 2

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        return self._test(ExactPValues.of_sample(x, self.bounds))

    def compare(self, a: Values, b: Values, rounding: float) -> Conclusion:
        return self._test(ExactPValues.of_independent(a, b))

    def _test(self, counts: ExactPValues) -> Conclusion:
        found = _judge(counts.interval, self.region, self.alpha, 0.0)
        return found._replace(p_value=counts.p_value(self.region))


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

    def fewest_seeds(self) -> int | None:
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        if _is_constant(x, rounding):
            return Conclusion("inconclusive", identical=True)
        interval = partial(self.sequence.interval, x, n=len(x))
        found = _judge(interval, self.region, self.alpha, rounding)
        return found._replace(detectable=float(np.diff(found.interval)[0]) / 2)
