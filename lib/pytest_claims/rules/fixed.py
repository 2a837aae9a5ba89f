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
- An `ErrorPart` is one of the independent contributions to a standard error, with its degrees of
  freedom. `half_width` turns a list of them into half the width of a t interval.
- A "shift" is how an estimate changes when one observation is left out.
- The skew `allowance` widens the interval that support needs, if the values have a long tail that
  points at a boundary of the region. A sample has usually met too little of such a tail.
- A conclusion's `detectable` is how far inside the region an estimate must lie to be supported.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from pytest_claims.rules.bisection import smallest_size
from pytest_claims.rules.estimate import Estimate, half_width
from pytest_claims.rules.exact import ExactPValues
from pytest_claims.rules.p_values import IntervalAt, p_value_of_interval, p_value_of_t_interval
from pytest_claims.rules.ranges import ErrorPart, exact_share_interval, t_quantile, welch_freedom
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


class _MeanInterval(NamedTuple):
    """The t interval around a mean, which can be drawn at any alpha."""

    mean: float
    error_parts: list[ErrorPart]
    allowance: float  # for skew, added on each side

    def distance_to_ends(self, alpha: float) -> float:
        """Return how far each end lies from the mean, with the allowance for skew."""
        return half_width(self.error_parts, alpha) + self.allowance

    def at(self, alpha: float) -> Interval:
        distance = self.distance_to_ends(alpha)
        return self.mean - distance, self.mean + distance

    def without_allowance(self) -> "_MeanInterval":
        return self._replace(allowance=0.0)


class _ScoreInterval(NamedTuple):
    """The interval around a metric's value, such as an AUC, which can be drawn at any alpha.

    A `Score` is the estimate of such a metric. It has an interval of its own, which may be
    lopsided: an AUC of 0.98 can be much lower, but hardly higher. The t interval allows for the
    resolution and for skew. To be safe, this interval covers both.
    """

    score: Score
    t_interval: _MeanInterval

    def at(self, alpha: float) -> Interval:
        """Return the interval at this alpha. Each end is the further of the two intervals' ends."""
        score_distances = self.score.distances_to_ends(alpha)
        t_distance = self.t_interval.distance_to_ends(alpha)
        low = self.score.value - max(score_distances.below, t_distance)
        high = self.score.value + max(score_distances.above, t_distance)
        return low, high

    def without_allowance(self) -> "_ScoreInterval":
        return _ScoreInterval(self.score, self.t_interval.without_allowance())


@dataclass(frozen=True)
class TTest:
    """Student's t test, for one sample, for two independent ones, or for an `Estimate`."""

    region: Interval
    alpha: float
    # The step of a discrete metric. The spread counts as at least half of it.
    resolution: float = 0.0

    @property
    def _least_spread(self) -> float:
        """The spread that a sample is taken to have even if its values vary less."""
        return self.resolution / 2

    def fewest_seeds(self) -> int | None:
        """Return the fewest seeds that could give support, or None if no allowed number could.

        The spread counts as at least half the resolution. So even the narrowest interval has some
        width, and it must fit into the region.
        """
        region_low, region_high = self.region

        def could_fit(n: int) -> bool:
            """Say whether the narrowest interval that n seeds can give fits into the region."""
            narrowest_width = 2 * self._least_spread * t_quantile(n - 1, self.alpha) / math.sqrt(n)
            return narrowest_width < region_high - region_low

        return smallest_size(could_fit, start=2)

    def is_decided(self, x: Values, rounding: float) -> bool:
        return False

    def conclude(self, x: Values, rounding: float) -> Conclusion:
        """Test the mean of one sample, or of the differences of two paired ones."""
        if is_constant(x, rounding):
            return Conclusion("inconclusive", identical=True)
        mean, _ = mean_and_spread(x)
        error = ErrorPart(self._standard_error(x), freedom=len(x) - 1)
        return self._test_mean(_MeanInterval(mean, [error], self._skew_allowance(x)), rounding)

    def compare(self, a: Values, b: Values, rounding: float) -> Conclusion:
        """Test the difference of the means of two independent samples."""
        if is_constant(a, rounding) and is_constant(b, rounding):
            return Conclusion("inconclusive", identical=True)
        parts = self._parts_of_difference(a, b)
        mean_a, _ = mean_and_spread(a)
        mean_b, _ = mean_and_spread(b)
        # `b` is subtracted, so its tail points the other way in the difference.
        allowance = self._skew_allowance(a) + self._skew_allowance(-b)
        return self._test_mean(_MeanInterval(mean_a - mean_b, parts, allowance), rounding)

    def _parts_of_difference(self, a: Values, b: Values) -> list[ErrorPart]:
        """Return the parts of the error of the difference of two independent means."""
        errors = [self._standard_error(a), self._standard_error(b)]
        if len(a) == len(b):  # Welch's test
            return [ErrorPart(math.hypot(*errors), welch_freedom(errors, [len(a), len(b)]))]
        # For unequal sizes Welch's test errs more often than alpha. So they get Banerjee's
        # interval, in which each sample's error has its own t quantile.
        return [ErrorPart(errors[0], len(a) - 1), ErrorPart(errors[1], len(b) - 1)]

    def conclude_estimate(self, estimate: Estimate, rounding: float) -> Conclusion:
        """Test an estimate whose error comes from the jackknife, as for groups or for a metric.

        Every estimate gets a t interval. A `Score`, which is the estimate of a metric such as an
        AUC, also has an interval of its own, and is judged by one that covers both.
        """
        if _were_all_values_alike(estimate, rounding):
            return Conclusion("inconclusive", identical=True)
        t_interval = _MeanInterval(
            estimate.value,
            self._parts_widened_to_resolution(estimate),
            self._skew_allowance_of_estimate(estimate),
        )
        if isinstance(estimate, Score):
            return self._test_score(_ScoreInterval(estimate, t_interval), rounding)
        return self._test_mean(t_interval, rounding)

    def _skew_allowance_of_estimate(self, estimate: Estimate) -> float:
        """Add up the skew allowances of the one or two samples that an estimate rests on.

        An estimate on more samples, such as a mean across tasks, gets none, since their skews
        average out.
        """
        if len(estimate.shift_arrays) > 2:
            return 0.0
        return sum(
            self._skew_allowance(_deviations_behind(shifts)) for shifts in estimate.shift_arrays
        )

    def _parts_widened_to_resolution(self, estimate: Estimate) -> list[ErrorPart]:
        """Return the parts of an estimate's error, scaled up if the error is implausibly small.

        The whole error must be at least that of a mean of equally many values with the least
        spread. If it is only half of that, every part is doubled.
        """
        observation_count = sum(len(shifts) for shifts in estimate.shift_arrays)
        least_error = self._least_spread / math.sqrt(observation_count)
        widening = max(least_error / estimate.error, 1)
        return [ErrorPart(part.error * widening, part.freedom) for part in estimate.error_parts]

    def _standard_error(self, x: Values) -> float:
        """Return the standard error of a sample's mean, or the least that the resolution allows."""
        _, spread = mean_and_spread(x)
        observed_error = spread / math.sqrt(len(x) - 1)  # n - 1, since the spread divides by n
        least_error = self._least_spread / len(x) ** 0.5
        return max(observed_error, least_error)

    def _skew_allowance(self, x: Values) -> float:
        """Return the distance to add on each side of the interval, if the sample is skewed.

        It is `SKEW_ALLOWANCE` standard deviations divided by n, so it fades as the sample grows. It
        is 0 unless a long tail points at a boundary of the region.
        """
        if not has_tail_towards_boundary(self.region, x):
            return 0.0
        _, spread = mean_and_spread(x)
        return spread * SKEW_ALLOWANCE / len(x)

    def _test_mean(self, interval: _MeanInterval, rounding: float) -> Conclusion:
        """Judge a mean by its t interval, and add the p-value and the detectable distance."""
        conclusion = self._refute_or_support(interval, rounding)
        low, high = self.region
        distance_inside_region = min(interval.mean - low, high - interval.mean)
        # The allowance is the same at every alpha. What remains is the room for the t interval.
        room_for_t_interval = distance_inside_region - interval.allowance
        return conclusion._replace(
            p_value=p_value_of_t_interval(interval.error_parts, clearance=room_for_t_interval),
            detectable=interval.distance_to_ends(self.alpha),
            # A refutation rests on the interval without the allowance.
            allows_for_skew=bool(interval.allowance) and conclusion.verdict != "refuted",
        )

    def _test_score(self, interval: _ScoreInterval, rounding: float) -> Conclusion:
        """Judge a metric's score, and add the p-value and the detectable distance."""
        conclusion = self._refute_or_support(interval, rounding)
        has_allowance = bool(interval.t_interval.allowance)
        # A lopsided interval reaches further on the side of a long tail, so it too allows for skew.
        is_lopsided = interval.score.uses_logit_scale
        return conclusion._replace(
            p_value=p_value_of_interval(interval.at, self.region),
            detectable=self._detectable_of_score(interval),
            # A refutation rests on the interval without the allowance.
            allows_for_skew=(has_allowance or is_lopsided) and conclusion.verdict != "refuted",
        )

    def _detectable_of_score(self, interval: _ScoreInterval) -> float | None:
        """Return how far inside the region a score must lie for support, or None if unknown.

        That is the distance from the score to one end of its interval: the end that comes nearest
        to leaving the region. For the claim "above 0.8", it is the low end.

        A lopsided interval gives None. Its width depends on where the score lies, so this sample
        can't tell how wide it would be around a better score.
        """
        score = interval.score
        is_lopsided = score.uses_logit_scale
        if is_lopsided:
            return None
        low, high = interval.at(self.alpha)
        region_low, region_high = self.region
        room_below = low - region_low
        room_above = region_high - high
        return score.value - low if room_below < room_above else high - score.value

    def _refute_or_support(
        self, interval: _MeanInterval | _ScoreInterval, rounding: float
    ) -> Conclusion:
        """Give the verdict: refute by the plain interval, but support only by the widened one.

        The allowance for skew guards against a wrong support. So it is left out when asking whether
        the claim is refuted.
        """
        plain_interval = interval.without_allowance()
        by_plain_interval = _judge_interval(plain_interval.at, self.region, self.alpha, rounding)
        if by_plain_interval.verdict == "refuted":
            return by_plain_interval
        return _judge_interval(interval.at, self.region, self.alpha, rounding)


@dataclass(frozen=True)
class ExactTest:
    """The exact test for the mean of a yes or no, or for the difference of two."""

    bounds: Interval  # the least and the greatest possible value
    region: Interval
    alpha: float

    def fewest_seeds(self) -> int:
        """Return 2, the least sample that the t test also asks for.

        The exact test may need more for support, depending on the region and alpha, but that number
        is not computed. A sample that falls short of it is simply tested, and gets no support.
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
        conclusion = _judge_interval(p_values.interval, self.region, self.alpha, rounding=0.0)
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
        n = len(x)
        hits = round(float(x.sum()))
        interval_at = partial(exact_share_interval, hits, n)
        region = (self.share, math.inf)
        conclusion = _judge_interval(interval_at, region, self.alpha, rounding=0.0)
        # Support of "over 80%" might take 28 hits in 30, or 93%. So `detectable` is 0.13.
        share_needed = self._hits_needed(n) / n
        return conclusion._replace(
            p_value=self._p_value(hits, n), detectable=share_needed - self.share
        )

    def _p_value(self, hits: int, n: int) -> float:
        """Return the chance of so many hits or more in n, if the true share were `share`."""
        from scipy.special import bdtrc

        # `bdtrc(k, ...)` is the chance of more than k hits.
        return float(bdtrc(hits - 1, n, self.share))

    def _hits_needed(self, n: int) -> int:
        """Bisect for the fewest hits in n that would give support, or n + 1 if none would."""
        return bisect_left(range(n + 1), True, key=lambda hits: self._p_value(hits, n) < self.alpha)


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
        conclusion = _judge_interval(interval_at, self.region, self.alpha, rounding)
        low, high = conclusion.interval
        # For support, an estimate must lie about half an interval's width inside the region.
        return conclusion._replace(detectable=(high - low) / 2)


def _deviations_behind(shifts: Values) -> Values:
    """Recover each value's deviation from its mean, given how the mean shifts without that value.

    Leaving x out of a mean of n values shifts it by (mean - x) / (n - 1). So the deviation
    x - mean is that shift times 1 - n.
    """
    return shifts * (1 - len(shifts))


def _were_all_values_alike(estimate: Estimate, rounding: float) -> bool:
    """Say whether each sample behind an estimate had the same value throughout.

    An estimate keeps only its shifts, but those are all equal if the values were. A shift is about
    1 / n of a value's deviation from the mean, so it is allowed only 1 / n of the `rounding`.
    """
    return all(is_constant(shifts, rounding / len(shifts)) for shifts in estimate.shift_arrays)


def _judge_interval(
    interval_at: IntervalAt, region: Interval, alpha: float, rounding: float
) -> Conclusion:
    """Support if the interval is inside the region, refute if it is outside, or else do neither.

    `interval_at` draws the interval at a given alpha. It must clear a boundary by more than
    `rounding`. The conclusion holds the interval that its verdict rests on.
    """
    region_low, region_high = region
    interval = interval_at(alpha)
    low, high = interval
    is_inside = region_low + rounding < low and high < region_high - rounding
    if is_inside:
        return Conclusion("supported", interval)

    # A region with two boundaries can be wrongly refuted on either side, so each gets alpha / 2.
    region_width = region_high - region_low
    has_two_boundaries = math.isfinite(region_width)
    refuting_low, refuting_high = interval_at(alpha / 2) if has_two_boundaries else interval
    is_outside = refuting_high < region_low - rounding or region_high + rounding < refuting_low
    if is_outside:
        return Conclusion("refuted", (refuting_low, refuting_high))
    return Conclusion("inconclusive", interval)
