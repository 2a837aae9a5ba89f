"""The rules for one look: a sample whose size was fixed beforehand, and which is judged once.

Each rule builds a confidence interval, and compares it with the claimed region. Only one end of an
interval can cause a wrong support, so each end gets the whole alpha. These rules are narrower than
the sequential ones, and become invalid if seeds are added until they pass.

Each class has the methods of `Rule`. `fewest_seeds` is the smallest sample that could give support,
and `conclude` gives the verdict. `is_decided` is always false, since a check may not stop early.

`TTest` and `ExactTest` also have `compare`, for two independent samples. `TTest` alone has
`conclude_estimate`, for an estimate such as a metric's.

A few names recur:

- `rounding` is how far each value may be off. Values that differ by no more count as identical.
  They are what an ignored seed looks like, so only a yes or no is decided on them.
- The "spread" of a sample is its standard deviation, dividing by n.
- `parts` are the independent parts of an error, each a standard error with its degrees of freedom.
  `half_width` turns them into half the width of a t interval.
- The skew `allowance` widens the interval that support needs, if the values have a long tail that
  points at a boundary of the region. A sample has usually met too little of such a tail.
- A conclusion's `detectable` is how far inside the region an estimate must lie to be supported.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial

from pytest_claims.rules.bisection import smallest_size
from pytest_claims.rules.estimate import Estimate, half_width
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.p_values import IntervalAt, p_value_of_clearance, p_value_of_interval
from pytest_claims.rules.ranges import ErrorPart, binomial_ends, t_quantile, welch_freedom
from pytest_claims.rules.samples import (
    SKEW_ALLOWANCE,
    Interval,
    Values,
    has_tail_towards_boundary,
    is_constant,
    mean_and_spread,
)
from pytest_claims.rules.scores import Score
from pytest_claims.rules.sequences import BettingSequence
from pytest_claims.rules.verdicts import Conclusion


@dataclass(frozen=True)
class TTest:
    """Student's t test, for one sample, for two independent ones, or for an `Estimate`."""

    region: Interval
    alpha: float
    # The step of a discrete metric. The spread counts as at least half of it.
    resolution: float = 0.0

    def fewest_seeds(self) -> int | None:
        """Return the fewest seeds that could give support, or None if no allowed number could.

        The spread counts as at least half the resolution. So even the narrowest interval has some
        width, and it must fit into the region.
        """
        room = self.region[1] - self.region[0]

        def could_fit(n: int) -> bool:
            least_spread = self.resolution / 2
            narrowest_width = 2 * least_spread * t_quantile(n - 1, self.alpha) / math.sqrt(n)
            return narrowest_width < room

        return smallest_size(could_fit, start=2)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Test the mean of one sample, or of the differences of two paired ones."""
        if is_constant(x, rounding):
            return Conclusion("inconclusive", identical=True)
        mean, _ = mean_and_spread(x)
        parts: list[ErrorPart] = [(self._standard_error(x), len(x) - 1)]
        return self._test_mean(mean, parts, self._skew_allowance(x), rounding)

    def compare(self, a: Values, b: Values, rounding: float) -> Conclusion:
        """Test the difference of the means of two independent samples."""
        if is_constant(a, rounding) and is_constant(b, rounding):
            return Conclusion("inconclusive", identical=True)
        parts = self._parts_of_difference(a, b)
        mean_a, _ = mean_and_spread(a)
        mean_b, _ = mean_and_spread(b)
        # `b` is subtracted, so its tail points the other way in the difference.
        allowance = self._skew_allowance(a) + self._skew_allowance(-b)
        return self._test_mean(mean_a - mean_b, parts, allowance, rounding)

    def _parts_of_difference(self, a: Values, b: Values) -> list[ErrorPart]:
        """Return the parts of the error of the difference of two independent means."""
        errors = [self._standard_error(a), self._standard_error(b)]
        if len(a) == len(b):  # Welch's test
            return [(math.hypot(*errors), welch_freedom(errors, [len(a), len(b)]))]
        # For unequal sizes Welch's test errs more often than alpha. So they get Banerjee's
        # interval, in which each sample's error has its own t quantile.
        return [(errors[0], len(a) - 1), (errors[1], len(b) - 1)]

    def conclude_estimate(self, estimate: Estimate, rounding: float) -> Conclusion:
        """Test an estimate whose error comes from the jackknife, such as a metric's.

        In place of raw values, each sample of the estimate has leave-one-out changes: how the
        estimate changes when each observation is left out. `Estimate` calls them shifts. If no
        sample varies, the result is inconclusive. A `Score`, which is the estimate of a metric such
        as an AUC, is judged by its own kind of interval, and any other estimate as a mean is.
        """
        changes_by_sample = [sample.values for sample in estimate.samples.values()]
        if _come_from_identical_values(changes_by_sample, rounding):
            return Conclusion("inconclusive", identical=True)
        allowance = self._skew_allowance_of_changes(changes_by_sample)
        observation_count = sum(len(changes) for changes in changes_by_sample)
        parts = self._parts_widened_to_resolution(estimate, observation_count)
        if isinstance(estimate, Score):
            return self._test_score(estimate, parts, allowance, rounding)
        return self._test_mean(estimate.value, parts, allowance, rounding)

    def _skew_allowance_of_changes(self, changes_by_sample: list[Values]) -> float:
        """Add up the skew allowances of an estimate's samples.

        The result is 0 if there are more than two samples, since their skews then average out.
        """
        if len(changes_by_sample) > 2:
            return 0.0
        # Leaving x out of a mean of n values changes it by (mean - x) / (n - 1). So the deviation
        # x - mean is that change times 1 - n.
        deviations_of_samples = [changes * (1 - len(changes)) for changes in changes_by_sample]
        return sum(self._skew_allowance(deviations) for deviations in deviations_of_samples)

    def _parts_widened_to_resolution(
        self, estimate: Estimate, observation_count: int
    ) -> list[ErrorPart]:
        """Return an estimate's parts, scaled up if its error is less than the resolution allows."""
        least_error = self.resolution / 2 / math.sqrt(observation_count)
        widening = max(least_error / estimate.error, 1)
        return [(error * widening, freedom) for error, freedom in estimate.parts]

    def _standard_error(self, x: Values) -> float:
        """Return the standard error of a sample's mean, or the least that the resolution allows."""
        _, spread = mean_and_spread(x)
        observed_error = spread / math.sqrt(len(x) - 1)  # n - 1, since the spread divides by n
        least_error = self.resolution / 2 / len(x) ** 0.5
        return max(observed_error, least_error)

    def _skew_allowance(self, x: Values) -> float:
        """Return how much wider the interval must be for support, if the sample is skewed."""
        if not has_tail_towards_boundary(self.region, x):
            return 0.0
        _, spread = mean_and_spread(x)
        return spread * SKEW_ALLOWANCE / len(x)

    def _test_mean(
        self, mean: float, parts: list[ErrorPart], allowance: float, rounding: float
    ) -> Conclusion:
        """Judge a mean by its t interval, and add the p-value and the detectable distance.

        Only support has to clear the skew `allowance`, so a refutation never reports one.
        """
        for_refutation = partial(_interval_of_mean, mean, parts, 0.0)
        for_support = partial(_interval_of_mean, mean, parts, allowance)
        conclusion = self._refute_or_support(for_refutation, for_support, rounding)
        low, high = self.region
        # How far inside the region the mean lies, from the nearer boundary and less the allowance.
        clearance = min(mean - low, high - mean) - allowance
        return conclusion._replace(
            p_value=p_value_of_clearance(parts, clearance),
            detectable=half_width(parts, self.alpha) + allowance,
            allows_for_skew=bool(allowance) and conclusion.verdict != "refuted",
        )

    def _test_score(
        self, score: Score, parts: list[ErrorPart], allowance: float, rounding: float
    ) -> Conclusion:
        """Judge a metric's score, and add the p-value and the detectable distance.

        Only support has to clear the skew `allowance`. Near a limit, such as an AUC of 1, the
        score's own interval is drawn on a logit scale. It then reaches further on the side of the
        long tail, which is another way of allowing for skew.
        """
        for_refutation = partial(_interval_of_score, score, parts, 0.0)
        for_support = partial(_interval_of_score, score, parts, allowance)
        conclusion = self._refute_or_support(for_refutation, for_support, rounding)
        distance_needed = self._distance_to_deciding_end(score.value, for_support(self.alpha))
        is_widened = bool(allowance) or score.uses_logit_scale
        return conclusion._replace(
            p_value=p_value_of_interval(for_support, self.region),
            # On a logit scale the error changes with the score, so this sample can't tell how far
            # inside the region a better score would have to lie.
            detectable=None if score.uses_logit_scale else distance_needed,
            allows_for_skew=is_widened and conclusion.verdict != "refuted",
        )

    def _distance_to_deciding_end(self, value: float, interval: Interval) -> float:
        """Return how far a value is from the end of its interval that decides support.

        That is the end with less room to its boundary of the region.
        """
        low, high = interval
        region_low, region_high = self.region
        room_below = low - region_low
        room_above = region_high - high
        return value - low if room_below < room_above else high - value

    def _refute_or_support(
        self, for_refutation: IntervalAt, for_support: IntervalAt, rounding: float
    ) -> Conclusion:
        """Refute by the first interval if it can. Otherwise judge by the second, which is wider."""
        conclusion = _compare_with_region(for_refutation, self.region, self.alpha, rounding)
        if conclusion.verdict == "refuted":
            return conclusion
        return _compare_with_region(for_support, self.region, self.alpha, rounding)


@dataclass(frozen=True)
class ExactTest:
    """The exact test for the mean of a yes or no, or for the difference of two."""

    bounds: Interval  # the least and the greatest possible value
    region: Interval
    alpha: float

    def fewest_seeds(self) -> int:
        """Return only a lower bound: 2, which is also the least that the t test asks for.

        The true number depends on the region and alpha, and is not computed. So a larger sample
        that is still too small for support is tested, and not refused beforehand.
        """
        return 2

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Test the mean of one sample, or of the differences of two paired ones."""
        return self._test(ExactPValues.of_sample(x, self.bounds))

    def compare(self, a: Values, b: Values, rounding: float) -> Conclusion:
        """Test the difference of the shares in two independent samples."""
        return self._test(ExactPValues.of_independent(a, b))

    def _test(self, p_values: ExactPValues) -> Conclusion:
        """Judge by the exact interval, and add the p-value. Counts have no rounding."""
        conclusion = _compare_with_region(p_values.interval, self.region, self.alpha, rounding=0.0)
        return conclusion._replace(p_value=p_values.p_value(self.region))


@dataclass(frozen=True)
class BinomialTest:
    """The exact test of `usually`: whether a condition holds on over a `share` of all seeds."""

    share: float
    alpha: float

    def fewest_seeds(self) -> int | None:
        """Return the seeds that support would take if the condition held on every one.

        The p-value of n hits in n seeds is `share**n`. The result is None if no allowed number of
        seeds brings that below alpha.
        """
        return smallest_size(lambda n: self.share**n < self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Test a sample of ones and zeros, by Clopper and Pearson's interval."""
        from scipy.special import bdtrc

        n = len(x)
        hits = round(float(x.sum()))

        def p_value(count: int) -> float:
            """Return the chance of `count` or more hits, if the true share were the claimed one."""
            return float(bdtrc(count - 1, n, self.share))

        # Bisect for the fewest hits that would give support. That is n + 1 if no number would.
        hits_needed = bisect_left(range(n + 1), True, key=lambda count: p_value(count) < self.alpha)
        interval_at = partial(binomial_ends, hits, n)
        conclusion = _compare_with_region(
            interval_at, (self.share, math.inf), self.alpha, rounding=0.0
        )
        return conclusion._replace(p_value=p_value(hits), detectable=hits_needed / n - self.share)


@dataclass(frozen=True)
class BoundedTest:
    """The test for a mean with `bounds=`, which holds for any distribution.

    A `BettingSequence` gives an interval that is valid after any number of bounded values. This
    test asks it only once, after the last value.
    """

    sequence: BettingSequence
    region: Interval
    alpha: float

    def fewest_seeds(self) -> int | None:
        return self.sequence.fewest_seeds(self.region, self.alpha)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Test the mean of a sample by the betting interval, unless its values are identical."""
        if is_constant(x, rounding):
            return Conclusion("inconclusive", identical=True)
        interval_at = partial(self.sequence.interval, x, n=len(x))
        conclusion = _compare_with_region(interval_at, self.region, self.alpha, rounding)
        low, high = conclusion.interval
        # For support, an estimate must lie about half an interval's width inside the region.
        return conclusion._replace(detectable=(high - low) / 2)


def _come_from_identical_values(changes_by_sample: list[Values], rounding: float) -> bool:
    """Say whether each sample's values were identical, judging by their leave-one-out changes.

    Values count as identical if they differ by no more than `rounding`.
    """
    # A change is about 1 / n of a value's deviation from the mean, and so is its rounding.
    return all(is_constant(changes, rounding / len(changes)) for changes in changes_by_sample)


def _interval_of_mean(
    mean: float, parts: list[ErrorPart], allowance: float, alpha: float
) -> Interval:
    """Return the t interval around a mean, with the skew `allowance` added on each side."""
    distance = half_width(parts, alpha) + allowance
    return mean - distance, mean + distance


def _interval_of_score(
    score: Score, parts: list[ErrorPart], allowance: float, alpha: float
) -> Interval:
    """Return a score's own interval, extended wherever that of a mean would reach further."""
    reach_of_mean = half_width(parts, alpha) + allowance
    below, above = score.reach(alpha)
    return score.value - max(below, reach_of_mean), score.value + max(above, reach_of_mean)


def _compare_with_region(
    interval_at: IntervalAt, region: Interval, alpha: float, rounding: float
) -> Conclusion:
    """Support if the interval is inside the region, refute if it is outside, or else do neither.

    It must clear the boundary by more than `rounding`. The conclusion holds the interval at alpha,
    except that a refutation of a two-sided region holds the wider one that it rests on.
    """
    region_low, region_high = region
    interval = interval_at(alpha)
    low, high = interval
    if region_low + rounding < low and high < region_high - rounding:
        return Conclusion("supported", interval)

    # Either end of a two-sided region can refute wrongly, so there each gets half of alpha.
    is_two_sided = math.isfinite(region_high - region_low)
    low, high = interval_at(alpha / 2) if is_two_sided else interval
    if high < region_low - rounding or region_high + rounding < low:
        return Conclusion("refuted", (low, high))
    return Conclusion("inconclusive", interval)
