"""The interval of a score that is computed from a whole test set, such as an AUC or an F1.

The jackknife's plain interval, the score plus or minus some standard errors, fails in three ways.

- Near its limit, a score's error shrinks with its distance from that limit. A lucky test set then
  looks both better and more precise than it should. So the interval is drawn on the logit scale.
- A good score's error comes from its few bad rows. So the degrees of freedom follow the number of
  rows that matter, and not the number of rows.
- A score such as macro-F1 is biased on a finite test set. So the interval also spans the one around
  the jackknife's correction for that bias.

A user's function does not say what its limits are. They are guessed from its value, and believed
only as far as the rows bear them out: a score near a limit has a long tail of rows that pull it
away from that limit. A verdict must clear the plain interval as well, so a wrong guess can cost a
verdict but never gives one. Where the rows pull as normal values would, the interval is Student's.

Three words recur below.

- An observation's "shift" is how the estimate changes when that observation is left out.
- Its "pull" is what it adds to the estimate, and so has the opposite sign.
- A scale's "bend" is how much the error grows as the score rises. It is positive near a lower
  limit, negative near an upper one, and 0 on the plain scale, which has no limits.

An interval is "drawn on" a scale by going equally far each way on that scale, and converting the
ends back. On the logit scale, 0.98 with an error of 0.01 gets about 0.95 to 0.99, where the plain
scale gives 0.96 to 1.00. An interval's "reach" is how far its ends lie below and above the score.

A long tail of pulls points away from the limit, so the skew of the pulls has the sign of the bend.

Nothing here can allow for a kind of bad row that the test set has never met.
`benchmarks/scores.py` measures what is left.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pytest_claims.rules.estimate import (
    DistancesToEnds,
    Estimate,
    LeaveOutShifts,
    effective_count_of_squares,
    half_width,
)
from pytest_claims.rules.ranges import ErrorPart
from pytest_claims.rules.samples import Interval, Values

# Of n normal values, about n / 3 make up the variance in effect. Under n / 5 is a heavy tail.
_HEAVY_TAIL_DIVISOR = 5
# Where one or two rows make up the variance, the scale already widens the interval a hundredfold,
# and fewer degrees of freedom would leave no verdict. At this many, an AUC with 20 positives in
# 1,000 rows stays just under three times alpha.
LEAST_FREEDOM = 5
# The skew of an estimate bends its t statistic by about this much of itself (Hall, 1992).
BEND_PER_SKEW = 2 / 3
# Guessed limits may bend an interval by at most this many times the skew. The limits of a share
# bend it by once the skew, and a lucky sample of 20 positives shows as little as a third of that.
MOST_BEND_PER_SKEW = 3
# A skew within this many of its standard errors of 0 is put down to chance.
_SKEW_ERRORS_BY_CHANCE = 2
# Keeps the end of a hopelessly wide interval finite.
_LARGEST_EXPONENT = 50.0


class LogitScale(NamedTuple):
    """A scale that stretches distances near a score's limits, so that no interval passes a limit.

    The fields say how near the score is to each limit. A nearness is the standard error divided by
    the distance to the limit. A score of 0.9 with an error of 0.02 has a nearness of 0.02 / 0.1 =
    0.2 to an upper limit of 1.

    A side with no limit has a nearness of 0. With only one limit the scale is logarithmic, and with
    none it is plain.
    """

    nearness_to_lower: float = 0.0
    nearness_to_upper: float = 0.0

    @classmethod
    def with_bend(cls, bend: float) -> "LogitScale":
        """Make a scale that has this bend, and a limit on one side only.

        A bend of 0.2 gives a nearness of 0.2 to a lower limit, and -0.2 the same to an upper limit.
        """
        return cls(nearness_to_lower=max(bend, 0.0), nearness_to_upper=max(-bend, 0.0))

    @property
    def bend(self) -> float:
        """The share by which the error grows when the estimate rises by one standard error."""
        return self.nearness_to_lower - self.nearness_to_upper

    def to_plain_distance(self, distance: float) -> float:
        """Convert a distance from the estimate on this scale to a distance on the plain scale.

        Both are in standard errors, and are negative below the estimate. However large `distance`
        is, the result never passes a limit.

        With a nearness of 0.2 to an upper limit, 2 becomes 1.65 and -2 becomes -2.46.
        """
        lower = self.nearness_to_lower
        upper = self.nearness_to_upper
        total_nearness = lower + upper
        if not total_nearness:  # this is the plain scale
            return distance
        # The logit turns a plain distance p into
        #     distance = log((1 + lower * p) / (1 - upper * p)) / (lower + upper).
        # Solving for p, with e = exp((lower + upper) * distance), gives
        #     p = (e - 1) / (lower + upper * e).
        exponent = max(-_LARGEST_EXPONENT, min(total_nearness * distance, _LARGEST_EXPONENT))
        return math.expm1(exponent) / (lower + upper * math.exp(exponent))


PLAIN = LogitScale()


class Bends(NamedTuple):
    """How strongly an interval is bent in each direction. Both numbers are 0 or more.

    `down` comes from upper limits, and lengthens the interval below the score. `up` comes from
    lower limits, and lengthens it above the score.
    """

    down: float
    up: float


_NO_BENDS = Bends(down=0.0, up=0.0)


class _Term(NamedTuple):
    """A score that is used in arithmetic, as `auc_a` is in `100 * auc_a - auc_b`."""

    score: "Score"
    error: float  # what it contributes to the result's error: 100 times its own, in that example


@dataclass(frozen=True)
class Score(Estimate):
    """The estimate of a metric, or of arithmetic on metrics, with an interval that suits it.

    The interval allows for limits in one of two ways. A single score has a `scale`, and arithmetic
    on several scores has `bends_of_terms`. The other attribute stays at its neutral default.

    Attributes
    ----------
    scale
        For a single score, such as `auc` or `100 * auc`: the scale that its guessed limits give. It
        is plain for arithmetic on several scores, which has no limits of its own.
    bends_of_terms
        For arithmetic on several scores, such as `auc_a - auc_b`: how far their limits lengthen its
        interval. Either score may have been lucky, so there is a bend for each direction.
    """

    scale: LogitScale = PLAIN
    bends_of_terms: Bends = _NO_BENDS

    @classmethod
    def with_guessed_limits(cls, estimate: Estimate) -> "Score":
        """Make a score of a metric's estimate, by guessing the metric's limits from its value."""
        guess = _scale_of_usual_limits(estimate.value, estimate.error)
        skew = _skew_beyond_chance(estimate.shifts_by_sample)
        scale = _weakened_to_match_skew(guess, skew)
        return cls(estimate.value, estimate.shifts_by_sample, scale=scale)

    @classmethod
    def combined(cls, fn: Callable[..., Values], estimates: Sequence[Estimate]) -> Self:
        """Apply the arithmetic `fn` to estimates, and carry their limits over to the result.

        If the result depends on only one score, as in `100 * auc`, it is bent as that score is.
        If it depends on several, their bends are merged. If on none, it is not bent.
        """
        result = Estimate.combined(fn, estimates)
        if not result.error:  # an interval of no width has nothing to bend
            return cls(result.value, result.shifts_by_sample)
        terms = _terms_of(fn, estimates)
        if len(terms) == 1:
            only_score = terms[0].score
            scale, bends = only_score.scale, only_score.bends_of_terms
        else:
            scale, bends = PLAIN, _merged_bends(terms, result.error)
        return cls(result.value, result.shifts_by_sample, scale=scale, bends_of_terms=bends)

    def __rsub__(self, other: Estimate) -> Self:
        """Compute `other - self` as a score, even if `other` is a plain estimate.

        Python tries this before `Estimate.__sub__`, since `Score` is a subclass.
        """
        return self.combined(np.subtract, [other, self])

    def with_limits_swapped(self) -> Self:
        """Return this score with its lower and upper limits swapped, as for its negative."""
        scale = LogitScale(
            nearness_to_lower=self.scale.nearness_to_upper,
            nearness_to_upper=self.scale.nearness_to_lower,
        )
        bends = Bends(down=self.bends_of_terms.up, up=self.bends_of_terms.down)
        return replace(self, scale=scale, bends_of_terms=bends)

    @property
    def is_near_a_limit(self) -> bool:
        """Whether it is a single score whose guessed limits are borne out by its skew."""
        return bool(self.scale.bend)

    @property
    def uses_logit_scale(self) -> bool:
        """Whether the interval of a verdict is drawn on any scale but the plain one.

        It is so if the score is near a limit, is skewed, or is arithmetic on scores near limits.
        """
        return any(scale.bend for scale in self._scales_of_verdict)

    @cached_property
    def error_parts(self) -> list[ErrorPart]:
        """The parts of the error, with fewer degrees of freedom where a few rows dominate."""
        shifts_by_sample = {
            sample_id: _with_effective_freedom(shifts)
            for sample_id, shifts in self.shifts_by_sample.items()
        }
        # From here on, the parts are computed as for any plain estimate.
        return Estimate(self.value, shifts_by_sample).error_parts

    @cached_property
    def bias(self) -> float:
        """How much higher the score is than an infinitely large test set would give.

        This is the jackknife's estimate: a sample with n shifts adds n - 1 times their mean. That
        holds whether each shift comes from leaving out one row or a whole set of rows.
        """
        return sum((len(shifts) - 1) * float(shifts.mean()) for shifts in self.shift_arrays)

    def distances_to_ends(self, alpha: float) -> DistancesToEnds:
        """Return the distances from the value down and up to the ends of a verdict's interval.

        A score of 0.9 with the interval 0.85 to 0.93 reaches 0.05 below and 0.03 above.
        """
        return self._distances_allowing_for_bias(self._scales_of_verdict, alpha)

    def range(self, level: float) -> Interval:
        """Return the two-sided interval that reports quote, at a level such as 0.95."""
        below, above = self._distances_allowing_for_bias(self._scales_of_range, (1 - level) / 2)
        return self.value - below, self.value + above

    @cached_property
    def _scales_of_range(self) -> list[LogitScale]:
        """The scales on which the range is drawn. The furthest end on any of them counts.

        The score's own scale is always one. A metric can be skewed without being near a limit, so
        a scale that matches the skew is added if it is the more bent of the two.
        """
        skew = _skew_beyond_chance(self.shifts_by_sample)
        scale_of_skew = LogitScale.with_bend(BEND_PER_SKEW * skew)
        if abs(scale_of_skew.bend) <= abs(self.scale.bend):
            return [self.scale]
        return [self.scale, scale_of_skew]

    @property
    def _scales_of_verdict(self) -> list[LogitScale]:
        """The scales on which a verdict's interval is drawn. The furthest end on any counts."""
        return [
            PLAIN,  # so that a wrong guess of the limits never gives a verdict
            *self._scales_of_range,
            LogitScale.with_bend(-self.bends_of_terms.down),  # a downward bend is negative
            LogitScale.with_bend(self.bends_of_terms.up),
        ]

    def _distances_allowing_for_bias(
        self, scales: Sequence[LogitScale], alpha: float
    ) -> DistancesToEnds:
        """Return the furthest reach on any of these scales, lengthened on one side by the bias."""
        below, above = self._furthest_distances_on(scales, alpha)
        # A positive bias means that the truth is lower than the score, so it extends the lower end.
        # A negative bias extends the upper end.
        return DistancesToEnds(below + max(self.bias, 0.0), above + max(-self.bias, 0.0))

    def _furthest_distances_on(self, scales: Sequence[LogitScale], alpha: float) -> DistancesToEnds:
        """Draw an interval on each scale, and return the furthest that any reaches down and up."""
        # On its own scale, each interval is symmetric, and goes this many standard errors each way.
        errors_each_way = half_width(self.error_parts, alpha) / self.error if self.error else 0.0
        errors_down = -min(scale.to_plain_distance(-errors_each_way) for scale in scales)
        errors_up = max(scale.to_plain_distance(errors_each_way) for scale in scales)
        return DistancesToEnds(below=self.error * errors_down, above=self.error * errors_up)


def _terms_of(fn: Callable[..., Values], estimates: Sequence[Estimate]) -> list[_Term]:
    """Return the scores on which the result of the arithmetic `fn` depends, as terms.

    Plain estimates are left out, since they have no limits. So is a score with a slope of 0.
    """
    terms = []
    for estimate, slope in zip(estimates, _slopes(fn, estimates), strict=True):
        if slope and isinstance(estimate, Score):
            # If the result falls as a score rises, as in `1 - auc`, then the score's upper limit
            # is a lower limit of the result.
            score = estimate if slope > 0 else estimate.with_limits_swapped()
            terms.append(_Term(score, error=abs(slope) * estimate.error))
    return terms


def _merged_bends(terms: Sequence[_Term], result_error: float) -> Bends:
    """Return the bends of a result, such as `auc_a - auc_b`, from those of its terms.

    A term that adds little to the result's error can bend it only a little. So each term's bend is
    weighted by its share of the variance. The weighted bends are then joined as independent errors
    are: by the root of the sum of their squares.
    """
    bends_down = []
    bends_up = []
    for term in terms:
        # Paired scores partly cancel in a difference, so a term's error can exceed the result's.
        # Its share is then capped at 1.
        share_of_error = min(term.error / result_error, 1.0)
        share_of_variance = share_of_error**2
        bends = _bends_of(term.score)
        bends_down.append(bends.down * share_of_variance)
        bends_up.append(bends.up * share_of_variance)
    return Bends(down=math.hypot(*bends_down), up=math.hypot(*bends_up))


def _bends_of(score: Score) -> Bends:
    """Return how far a score's limits, or else those of its terms, bend it down and up."""
    if score.scale.bend < 0:  # a single score near an upper limit
        return Bends(down=-score.scale.bend, up=0.0)
    if score.scale.bend > 0:  # a single score near a lower limit
        return Bends(down=0.0, up=score.scale.bend)
    return score.bends_of_terms


def _slopes(fn: Callable[..., Values], estimates: Sequence[Estimate]) -> list[float]:
    """Return how fast `fn` rises with each estimate, or 0 for an estimate that has no error.

    For `100 * a - b`, the slopes are 100 and -1. Each is found by moving one estimate a little, and
    dividing the change in the result by that move.
    """
    # Each estimate is moved by one of its own shifts, since `fn` is known to work on such values.
    largest_shifts = [_largest_shift(estimate) for estimate in estimates]
    arguments = _with_each_moved_in_turn(estimates, largest_shifts)
    # `fn` works element by element, so one call gives the result with nothing moved, and then the
    # result with each estimate moved.
    unmoved_result, *moved_results = fn(*arguments).tolist()
    slopes = []
    for result, shift in zip(moved_results, largest_shifts, strict=True):
        slopes.append((result - unmoved_result) / shift if shift else 0.0)
    return slopes


def _with_each_moved_in_turn(estimates: Sequence[Estimate], moves: list[float]) -> list[Values]:
    """Return an array for each estimate, such that each column after the first moves just one.

    For two estimates a and b, the arrays are

        [a, a + move of a, a            ]
        [b, b,             b + move of b]
    """
    arrays = []
    for index, estimate in enumerate(estimates):
        array = np.full(len(estimates) + 1, estimate.value)
        array[index + 1] += moves[index]
        arrays.append(array)
    return arrays


def _largest_shift(estimate: Estimate) -> float:
    """Return the estimate's shift that is furthest from 0, with its sign, or 0 if it has none."""
    shifts = np.concatenate([[0.0], *estimate.shift_arrays])  # the 0 serves if there is no sample
    return float(shifts[np.abs(shifts).argmax()])


def _weakened_to_match_skew(guess: LogitScale, skew: float) -> LogitScale:
    """Weaken a guessed scale until the skew of the pulls justifies its bend.

    If an AUC of 0.98 is truly near an upper limit, a few rows pull it far down. The bend and the
    skew are then both negative. Without such skew, the scale is plain.
    """
    have_same_sign = guess.bend * skew > 0
    if not have_same_sign:
        return PLAIN
    greatest_bend = MOST_BEND_PER_SKEW * abs(skew)
    trust = min(greatest_bend / abs(guess.bend), 1.0)
    return LogitScale(guess.nearness_to_lower * trust, guess.nearness_to_upper * trust)


def _scale_of_usual_limits(value: float, error: float) -> LogitScale:
    """Guess a score's scale: from 0 to 1, or else from 0 to 100, or the negative of either.

    So 0.9 is taken for a share, 90 for a percentage, and -0.9 for a negated share. A value on a
    limit, or beyond 100, has no place on a logit scale, and gets the plain one.
    """
    magnitude = abs(value)
    if magnitude in (0, 1) or magnitude >= 100:
        return PLAIN
    outer_limit = 1 if magnitude < 1 else 100  # the other limit is 0
    nearness_to_zero = error / magnitude
    nearness_to_limit = error / (outer_limit - magnitude)
    if value > 0:
        return LogitScale(nearness_to_lower=nearness_to_zero, nearness_to_upper=nearness_to_limit)
    return LogitScale(nearness_to_lower=nearness_to_limit, nearness_to_upper=nearness_to_zero)


def _pulls(shifts: LeaveOutShifts) -> Values:
    """Return what each observation adds to the estimate: its shift, centred and negated.

    The pulls are scaled so that their squares sum to the jackknife's variance, which is (n - 1) / n
    times the sum of the squares of the centred shifts.
    """
    count = len(shifts.values)
    centre = float(shifts.values.sum()) / count
    return (centre - shifts.values) * math.sqrt((count - 1) / count)


def _skew_beyond_chance(samples: Mapping[Hashable, LeaveOutShifts]) -> float:
    """Return the skewness of the estimate, or 0 if normal values could well have shown as much."""
    if not samples:  # the estimate is a constant
        return 0.0
    pulls = np.concatenate([_pulls(shifts) for shifts in samples.values()])
    if not pulls.any():  # nothing varies
        return 0.0
    skew = _skew_of_sum(pulls)  # the estimate behaves like the sum of its pulls
    count = len(pulls)
    # The skewness of n normal values has a variance of 6 (n - 2) / ((n + 1) (n + 3)). `skew` is a
    # skewness divided by the root of n, so its variance is n times smaller than that.
    error_if_normal = math.sqrt(6 * (count - 2) / (count * (count + 1) * (count + 3)))
    is_beyond_chance = abs(skew) > _SKEW_ERRORS_BY_CHANCE * error_if_normal
    return skew if is_beyond_chance else 0.0


def _skew_of_sum(pulls: Values) -> float:
    """Return the skewness of the sum of the pulls: sum(pull**3) / sum(pull**2) ** 1.5.

    For n pulls, that is their own skewness divided by the root of n.
    """
    scaled = pulls / np.abs(pulls).max()  # so that no cube underflows
    squares = scaled * scaled
    sum_of_cubes = squares @ scaled
    return float(sum_of_cubes / squares.sum() ** 1.5)


def _with_effective_freedom(shifts: LeaveOutShifts) -> LeaveOutShifts:
    """Lower a sample's degrees of freedom if under a fifth of its observations make its variance.

    If 10 rows of 1,000 have equally large pulls and the rest have none, the error is known only as
    well as from 10 rows, so the freedom becomes 10. It is not lowered below `LEAST_FREEDOM`, and is
    never raised.
    """
    count_that_matter = effective_count_of_squares(_pulls(shifts))  # 0 if nothing varies
    has_heavy_tail = 0 < count_that_matter < len(shifts.values) / _HEAVY_TAIL_DIVISOR
    if not has_heavy_tail:
        return shifts
    lowered_freedom = max(count_that_matter, LEAST_FREEDOM)
    return shifts._replace(freedom=min(shifts.freedom, lowered_freedom))
